"""A pool of worker processes that end with their parent."""

import logging
import multiprocessing
import signal
from collections.abc import Iterator
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from contextlib import contextmanager

from atlas_core.errors import AtlasError
from atlas_core.realtime import end_with_parent


@contextmanager
def worker_pool(count: int, *, quiet: bool = False) -> Iterator[ProcessPoolExecutor]:
    """Work that has not begun is dropped on leaving. `quiet` workers log nothing."""
    spawn = multiprocessing.get_context("spawn")
    pool = ProcessPoolExecutor(count, spawn, _become_worker, (quiet,))
    try:
        yield pool
    except BrokenProcessPool:
        raise AtlasError(
            "a worker process crashed or was killed; "
            "if memory ran out, give the command fewer cores, as with `taskset -c 0,1`"
        ) from None
    finally:
        pool.shutdown(cancel_futures=True)


def _become_worker(quiet: bool) -> None:
    end_with_parent()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if quiet:
        logging.disable()
