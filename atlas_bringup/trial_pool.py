"""Spreads trials over the machine's cores. A trial depends only on its seed and its index."""

import logging
import multiprocessing
import os
import signal
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial

from atlas_bringup.evaluation import Evaluation, Outcome
from atlas_bringup.options import Options
from atlas_bringup.stack import Stack
from atlas_core.realtime import end_with_parent
from atlas_sim.walk_trial import WalkSettings

TRIALS_PER_WORKER = 2  # at least, since a worker takes about half a trial's time to start


def run_trials(evaluation: Evaluation, seed: int, indices: range) -> Iterator[Outcome]:
    workers = min(len(os.sched_getaffinity(0)), len(indices) // TRIALS_PER_WORKER)
    if workers < 2:
        yield from (evaluation.trial(seed, index) for index in indices)
        return
    trial = partial(
        _trial, evaluation.stack.options, evaluation.settings, evaluation.velocity, seed
    )
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _become_worker)
    try:
        yield from pool.map(trial, indices)
    finally:
        pool.shutdown(cancel_futures=True)


def _become_worker() -> None:
    end_with_parent()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    logging.disable()  # the parent has shown the warnings, and outcomes name the faults


_stack = cache(Stack)


def _trial(
    options: Options,
    settings: WalkSettings,
    velocity: Sequence[float] | None,
    seed: int,
    index: int,
) -> Outcome:
    stack = _stack(options)
    return Evaluation(stack, stack.given[0], settings, velocity).trial(seed, index)
