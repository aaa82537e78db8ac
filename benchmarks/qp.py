"""Whole-body control's speed: a QP tick beside placo's, and the stack as real processes."""

import argparse
import gc
import importlib.util
import math
import tempfile
import time
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
from rig import (
    add_beside,
    cores_used,
    figures_of,
    live_stack,
    show,
    show_cores,
    show_latency,
    show_rates,
)

from atlas_control.state_estimator import StateEstimator
from atlas_control.whole_body.control import WholeBodyController
from atlas_control.whole_body.tasks import Goals
from atlas_core.arrays import Floats
from atlas_core.msgs.topics import HANDS
from atlas_core.msgs.types import JointState
from atlas_core.robot import Robot
from atlas_eval.evaluation import trial_for
from atlas_eval.trial import EvalRequest
from atlas_stack.options import Options

TRIALS = 2
PERCENTILES = "median", "99th percentile"
RATES = {"sim": 500, "controller": 500}  # Hz
PALMS_INWARDS = (0.5, 0.5, -0.5, -0.5), (0.5, -0.5, -0.5, 0.5)


def timed_ticks(*, beside_placo: bool) -> dict[str, Floats]:
    """Percentiles (ms of CPU) of the ticks in trials of `reach`, in which both hands have goals.

    Beside placo, each tick goes to both by turns, and ours avoids no obstacles and plans no paths.
    """
    times = defaultdict[str, list[float]](list)

    class Timed(WholeBodyController):
        def __init__(self, robot: Robot, *, legs: bool) -> None:
            super().__init__(robot, legs=legs)
            if beside_placo:
                from qp_placo import Placo

                self._peer, self._obstacles = Placo(robot, self.columns), ()  # type: ignore[assignment]

        def start(self, state: JointState, estimator: StateEstimator, last: Floats | None) -> None:
            super().start(state, estimator, last)
            self._estimator = estimator

        def step(self, state: JointState, goals: Goals) -> Floats:
            if not goals.poses.keys() >= set(HANDS):
                return super().step(state, goals)
            calls: dict[str, Any] = {"ours": lambda: WholeBodyController.step(self, state, goals)}
            if beside_placo:
                base, goals = self._estimator.odometry(), replace(goals, targets={})
                calls["placo"] = lambda: self._peer.step(state, base, goals)
            results = {}
            for name in sorted(calls, reverse=bool(len(times["ours"]) % 2)):
                started = time.thread_time()
                results[name] = calls[name]()
                if results[name] is not None:
                    times[name].append(1000 * (time.thread_time() - started))
            return results["ours"]

    trial = trial_for(EvalRequest("reach", Options()))
    with patch("atlas_control.task_space.WholeBodyController", Timed):
        for index in range(TRIALS):
            gc.disable()  # as in the controller's process
            trial.run(0, index)
            gc.enable()
    print(", ".join(f"{name}: {len(each)} ticks solved" for name, each in times.items()))
    return {name: np.percentile(each, [50, 99]) for name, each in times.items()}


def ticks(checkout: Path | None) -> None:
    ours = timed_ticks(beside_placo=False)["ours"]
    theirs = figures_of(checkout, "qp", "--only", "ticks") if checkout else {}
    for label, figure, limit in zip(PERCENTILES, ours, (1.0, 2.0), strict=True):
        show(f"QP tick, {label}", figure, "ms", limit)
        if theirs:
            show("    beside half of theirs", figure, "ms", theirs[f"QP tick, {label}"] / 2)
    if importlib.util.find_spec("placo") is None:
        print("for the peer, `pip install placo`, in an environment of its own")
        return
    both = timed_ticks(beside_placo=True)
    for label, figure, limit in zip(PERCENTILES, both["ours"], both["placo"], strict=True):
        show(f"beside placo, {label}", figure, "ms", limit)


def live(configuration: str, behavior: str, seconds: float) -> None:
    """Both hands go round circles, on targets at 30 Hz, with the flight log on."""
    with tempfile.TemporaryDirectory() as logs:
        with live_stack(Options(configuration, logs=logs)) as (runner, client):

            def wave(seconds: float) -> None:
                end = time.monotonic() + seconds
                while (now := time.monotonic()) < end:
                    x, z = 0.4 + 0.1 * math.cos(2 * now), 1.25 + 0.15 * math.sin(2 * now)
                    for hand, y, turn in zip(HANDS, (0.3, -0.3), PALMS_INWARDS, strict=True):
                        client.place(hand, (x, y, z), turn)
                    client.drive((0.4, 0.0, 0.3))  # which only the mixed mode heeds
                    time.sleep(1 / 30)

            client.start(behavior)
            wave(3.0)
            first = client.nodes()
            pids = {name: child.pid for name, child in runner.children.items()}
            cores = cores_used(pids, lambda: wave(seconds))
            last = client.nodes()
        scheduler = last["controller"].values["scheduler"]
        print(f"{configuration}, {behavior}: {seconds:g} s; scheduler: {scheduler}")
        show_rates(RATES, first, last)
        show_cores(cores, 2)
        show_latency(Path(logs))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["ticks", "live"])
    parser.add_argument("--seconds", type=float, default=30.0, help="of each live run")
    add_beside(parser)
    arguments = parser.parse_args()
    if arguments.only != "live":
        ticks(arguments.beside)
    if arguments.only != "ticks":
        live("biped", "whole_body", arguments.seconds)
        live("biped", "walk_and_reach", arguments.seconds)
        live("test_stand", "whole_body", arguments.seconds)
