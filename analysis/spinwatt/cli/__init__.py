"""The subcommands that the `spinwatt` binary hands to Python."""

import os
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from types import FrameType

from polars.exceptions import PanicException

from spinwatt.cli.arguments import parser
from spinwatt.errors import BadInput, Failure


def main(argv: Sequence[str]) -> int:
    """Runs the subcommand that `argv` starts with, and returns the exit status."""
    # Raised as an exception, the signal lets a half-written folder be removed.
    previous_handler = signal.signal(signal.SIGTERM, _terminate)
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
    finally:
        signal.signal(signal.SIGTERM, previous_handler)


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


def _terminate(number: int, _frame: FrameType | None) -> None:
    raise SystemExit(128 + number)


def _discard_stdout() -> None:
    with suppress(OSError):
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _report(message: str, status: int) -> int:
    print(f"error: {message}", file=sys.stderr)
    return status
