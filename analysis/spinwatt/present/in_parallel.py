"""Runs jobs on several CPUs. matplotlib draws in Python, so threads would not help."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor, wait

_MOST_PROCESSES = 4
_jobs: list[Callable[[], None]] = []
"""In a worker, all the jobs. It inherits them, so they need not be pickled."""


def in_parallel(jobs: Sequence[Callable[[], None]]) -> None:
    """A job must not call polars, whose threads a fork loses. A new interpreter would import too slowly."""
    processes = min(len(os.sched_getaffinity(0)), _MOST_PROCESSES)
    reader, writer = multiprocessing.Pipe(duplex=False)

    def start_worker() -> None:
        # The parent handles Ctrl-C. A worker ends with the pipe: when the parent fails, or is killed.
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        writer.close()
        threading.Thread(target=lambda: reader.poll(None) and os._exit(1), daemon=True).start()
        _jobs.extend(jobs)

    with ProcessPoolExecutor(processes, multiprocessing.get_context("fork"), start_worker) as pool, writer:
        for future in [pool.submit(_run, index) for index in range(len(jobs))]:
            # polars makes SIGINT restart system calls, so only a wait that ends by itself lets Ctrl-C in.
            while not future.done():
                wait([future], timeout=0.1)
            future.result()


def _run(index: int) -> None:
    _jobs[index]()
