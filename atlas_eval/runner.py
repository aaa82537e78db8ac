"""Spreads trials over the machine's cores. A trial depends only on its seed and its index."""

import os
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from typing import TypeVar

from atlas_core.workers import worker_pool
from atlas_eval.evaluation import trial_for
from atlas_eval.trial import EvalRequest, Trial, TrialResult

TRIALS_PER_WORKER = 2  # at least, since a worker takes about half a trial's time to start

T = TypeVar("T")
U = TypeVar("U")


def run_trials(
    request: EvalRequest, trial: Trial, seed: int, indices: range
) -> Iterator[TrialResult]:
    """Yields the trials' results in order. A few run here, on `trial`; more run in workers."""
    if _cores() < 2 or len(indices) < 2 * TRIALS_PER_WORKER:
        return (trial.run(seed, index) for index in indices)
    return spread(partial(_run, request, seed), indices)


def spread(work: Callable[[T], U], items: Sequence[T]) -> Iterator[U]:
    """Maps `work` over the items in worker processes, in order. Both must be picklable."""
    workers = min(_cores(), len(items) // TRIALS_PER_WORKER)
    if workers < 2:
        yield from map(work, items)
        return
    # The parent has shown the warnings, and outcomes name the faults.
    with worker_pool(workers, quiet=True) as pool:
        yield from pool.map(work, items)


def _cores() -> int:
    return len(os.sched_getaffinity(0))


_trial_for = cache(trial_for)


def _run(request: EvalRequest, seed: int, index: int) -> TrialResult:
    return _trial_for(request).run(seed, index)
