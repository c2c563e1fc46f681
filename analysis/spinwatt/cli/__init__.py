"""The subcommands that the `spinwatt` binary hands to Python."""

import os
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress

from polars.exceptions import PanicException

from spinwatt.cli.arguments import parser
from spinwatt.cli.signals import stopping_by_exception
from spinwatt.model.errors import BadInput, Failure


def main(argv: Sequence[str]) -> int:
    """Runs the subcommand that `argv` starts with, and returns the exit status."""
    for stream in (sys.stdout, sys.stderr):
        if reconfigure := getattr(stream, "reconfigure", None):
            reconfigure(errors="backslashreplace")
    try:
        status = _dispatch(argv)
        sys.stdout.flush()
        return status
    except BrokenPipeError:
        # The reader has seen enough. Python would complain when it flushes stdout at exit.
        _discard_stdout()
        return 0
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except BadInput as error:
        return _report(str(error), 2)
    except Failure as error:
        return _report(str(error), 1)
    except OSError as error:
        _discard_stdout()
        return _report(str(error), 1)
    except (Exception, PanicException) as error:
        return _report(f"{type(error).__name__}: {error}", 1)


@stopping_by_exception()
def _dispatch(argv: Sequence[str]) -> int:
    try:
        if argv and argv[0] == "campaign":
            from spinwatt.campaign import main as campaign

            return campaign(list(argv[1:]))
        arguments = parser().parse_args(argv)
        arguments.command(arguments)
    except SystemExit as stop:
        return int(stop.code or 0)
    return 0


def _discard_stdout() -> None:
    with suppress(OSError):
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _report(message: str, status: int) -> int:
    print(f"error: {message}", file=sys.stderr)
    return status
