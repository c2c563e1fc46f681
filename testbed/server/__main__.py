"""Runs one shell script in an emulated machine, with `spinwatt` on its PATH."""

import argparse
import sys
from contextlib import closing
from pathlib import Path

from server.guest import Guest
from server.machines import MACHINES
from server.tools import ServerError

SERVER_FAILED = 125


def main() -> int:
    status = f"The exit status is the script's, or {SERVER_FAILED} if the machine itself failed."
    parser = argparse.ArgumentParser("python -m server", description=__doc__, epilog=status)
    parser.add_argument("binary", type=Path, help="spinwatt, built for the machine")
    parser.add_argument("out", type=Path, help="a new folder, for the files that the script leaves")
    parser.add_argument("script")
    parser.add_argument("--machine", choices=MACHINES, default="server")
    parser.add_argument("--timeout", type=int, default=600, metavar="SECONDS")
    arguments = parser.parse_args()
    if not arguments.binary.is_file():
        parser.error(f"there is no file {arguments.binary}")
    if arguments.out.exists():
        parser.error(f"{arguments.out} exists already")
    try:
        with closing(Guest(MACHINES[arguments.machine], arguments.binary)) as guest:
            finished = guest.run(arguments.script, arguments.out, arguments.timeout)
    except ServerError as error:
        print(f"error: {error}", file=sys.stderr)
        return SERVER_FAILED
    print(finished.output, end="")
    return finished.status


if __name__ == "__main__":
    sys.exit(main())
