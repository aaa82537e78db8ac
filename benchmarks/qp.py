"""Whole-body control's speed: a QP tick beside placo's, and the stack as real processes."""

import argparse
import gc
import importlib.util
import math
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
from rig import cores_used, live_stack, show, show_cores, show_latency, show_rates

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
RATES = {"sim": 500, "controller": 500}  # Hz
PALMS_INWARDS = (0.5, 0.5, -0.5, -0.5), (0.5, -0.5, -0.5, 0.5)


def ticks() -> None:
    """In trials of `reach`, each state and goal goes to both, in turns of who is first."""
    times, unsolved = defaultdict[str, list[float]](list), []
    has_peer = importlib.util.find_spec("placo") is not None

    class Timed(WholeBodyController):
        def __init__(self, robot: Robot, *, legs: bool) -> None:
            super().__init__(robot, legs=legs)
            if has_peer:
                from qp_placo import Placo

                self._peer = Placo(robot, self.columns)

        def start(self, state: JointState, estimator: StateEstimator, last: Floats | None) -> None:
            super().start(state, estimator, last)
            self._estimator = estimator

        def step(self, state: JointState, goals: Goals) -> Floats:
            if not goals.poses.keys() >= set(HANDS):
                return super().step(state, goals)
            base = self._estimator.odometry()
            calls: dict[str, Any] = {"ours": lambda: WholeBodyController.step(self, state, goals)}
            if has_peer:
                calls["placo"] = lambda: self._peer.step(state, base, goals)
            results = {}
            for name in sorted(calls, reverse=bool(len(times["ours"]) % 2)):
                started = time.thread_time()
                results[name] = calls[name]()
                times[name].append(1000 * (time.thread_time() - started))
            unsolved.append(results.get("placo", 0) is None)
            return results["ours"]

    trial = trial_for(EvalRequest("reach", Options()))
    with patch("atlas_control.task_space.WholeBodyController", Timed):
        for index in range(TRIALS):
            gc.disable()  # as in the controller's process
            trial.run(0, index)
            gc.enable()
    print(f"{len(times['ours'])} ticks of reaching, in CPU time")
    for label, percentile, limit in (("median", 50, 1.0), ("99th percentile", 99, 2.0)):
        ours = float(np.percentile(times["ours"], percentile))
        show(f"QP tick, {label}", ours, "ms", limit)
        if has_peer:
            show("    beside placo's", ours, "ms", float(np.percentile(times["placo"], percentile)))
    print(
        f"placo left {sum(unsolved)} unsolved"
        if has_peer
        else "for the peer, `pip install placo`, in an environment of its own"
    )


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
    arguments = parser.parse_args()
    if arguments.only != "live":
        ticks()
    if arguments.only != "ticks":
        live("biped", "whole_body", arguments.seconds)
        live("biped", "walk_and_reach", arguments.seconds)
        live("test_stand", "whole_body", arguments.seconds)
