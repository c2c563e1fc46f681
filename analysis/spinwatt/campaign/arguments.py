"""The command line of `spinwatt campaign`."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from spinwatt.campaign import commands
from spinwatt.campaign.folder import Campaign

SUMMARIES = {
    "start": "Submit one exclusive job for each node; options of `measure` follow --",
    "status": "Show how far each node is",
    "resume": "Submit a job again for each node that is neither complete nor queued",
    "wait": "Follow the jobs, resume those that time out, then compare",
    "cancel": "Stop the jobs; finished rounds are kept",
    "compare": "Compare the complete runs, and name the other nodes",
}


def main(argv: Sequence[str]) -> int:
    """Returns the exit status. Raises `BadInput` or `Failure`."""
    own = list(argv[: argv.index("--")] if "--" in argv else argv)
    measure_options = list(argv[len(own) + 1 :])
    parser = _parser()
    args = parser.parse_args(own)
    if measure_options and args.action != "start":
        parser.error("only `start` takes options of `measure`: a campaign keeps its plan")

    if args.action == "start":
        campaign = commands.create(
            args.folder,
            nodes=args.nodes,
            partitions=args.partition,
            plan=args.plan,
            measure_options=measure_options,
            binaries=args.binary,
            check=not args.no_check,
        )
    else:
        campaign = Campaign.open(args.folder)

    match args.action:
        case "start" | "resume":
            campaign = campaign.with_job_options(args.time, args.sbatch)
            status = commands.submit_unfinished(campaign)
            return commands.wait(campaign) if args.wait else status
        case "status":
            return commands.show_status(campaign, as_json=args.json)
        case "wait":
            return commands.wait(campaign)
        case "cancel":
            return commands.cancel(campaign)
        case _:
            return commands.compare(campaign)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="spinwatt campaign",
        description="Measure one plan on many Slurm nodes, and compare them.",
        epilog="example: spinwatt campaign start study --nodes icx01,zen[1-2] --plan paper --wait",
    )
    choices = parser.add_subparsers(dest="action", required=True, metavar="ACTION")
    actions = {
        name: choices.add_parser(name, help=text, description=text) for name, text in SUMMARIES.items()
    }
    for action in actions.values():
        action.add_argument("folder", type=Path, metavar="DIR", help="on a file system that the nodes share")

    start = actions["start"]
    start.add_argument(
        "--nodes", required=True, metavar="LIST", help="a Slurm host list, such as a1,b[01-04]"
    )
    start.add_argument("--plan", metavar="NAME|FILE", help="as for `measure`")
    start.add_argument("--partition", metavar="LIST", help="default: a partition that holds the node")
    start.add_argument(
        "--binary",
        type=Path,
        action="append",
        default=[],
        metavar="FILE",
        help="a spinwatt binary for nodes of its architecture; repeatable (default: this one)",
    )
    start.add_argument("--no-check", action="store_true", help="skip the dry run of the plan on this host")
    for action in (start, actions["resume"]):
        action.add_argument("--time", metavar="LIMIT", help="each job's time limit, as sbatch spells it")
        action.add_argument(
            "--sbatch",
            action="append",
            metavar="OPTION",
            help="passed to sbatch, as in --sbatch=--account=lab; repeatable",
        )
        action.add_argument("--wait", action="store_true", help="go on as `campaign wait`")
    actions["status"].add_argument("--json", action="store_true", help="print a JSON list")
    return parser
