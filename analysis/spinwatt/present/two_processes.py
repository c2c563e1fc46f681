"""Runs two jobs at once. matplotlib draws in Python, so threads would not help."""

import os
import signal
import sys
import warnings
from collections.abc import Callable


def run_both(own: Callable[[], None], forked: Callable[[], None]) -> None:
    """`forked` must only write files, be safe to repeat, and not call polars, whose threads a fork loses.

    A fresh interpreter would spend on imports most of what it saves.
    """
    child = _start(forked)
    try:
        own()
    except BaseException:
        if child:
            os.kill(child, signal.SIGKILL)
        raise
    finally:
        succeeded = child is not None and os.waitpid(child, 0)[1] == 0
    if not succeeded:
        forked()  # Whatever stopped the child, such as a full disk, is raised here.


def _start(job: Callable[[], None]) -> int | None:
    """The child's process id, or None where a second process is unsafe, useless or refused."""
    if sys.platform != "linux" or len(os.sched_getaffinity(0)) < 2:
        return None
    if signal.getsignal(signal.SIGCHLD) == signal.SIG_IGN:  # The child's exit status would be lost.
        return None
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Python warns of any fork beside other threads.
            child = os.fork()
    except OSError:
        return None
    if child:
        return child
    try:
        for stop in (signal.SIGINT, signal.SIGTERM):
            signal.signal(stop, signal.SIG_DFL)
        job()
        os._exit(0)
    finally:
        os._exit(1)
