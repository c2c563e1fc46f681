"""Turns SIGTERM into an exception, as Python does SIGINT, so that a half-written folder gets removed."""

import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

RESEND_AFTER_S = 0.02


@contextmanager
def stopping_by_exception() -> Iterator[None]:
    usual_hook = sys.unraisablehook

    def resend(lost: "sys.UnraisableHookArgs") -> None:
        # An exception that is raised inside a finalizer goes nowhere, and matplotlib runs many of those.
        if number := {KeyboardInterrupt: signal.SIGINT, SystemExit: signal.SIGTERM}.get(lost.exc_type):
            timer = threading.Timer(RESEND_AFTER_S, os.kill, (os.getpid(), number))
            timer.daemon = True
            timer.start()
        else:
            usual_hook(lost)

    usual_handler = signal.signal(signal.SIGTERM, _terminate)
    sys.unraisablehook = resend
    try:
        yield
    finally:
        sys.unraisablehook = usual_hook
        signal.signal(signal.SIGTERM, usual_handler)


def _terminate(number: int, _frame: FrameType | None) -> None:
    raise SystemExit(128 + number)
