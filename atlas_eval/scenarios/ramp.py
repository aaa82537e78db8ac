"""`atlas eval walk --set ramp=15`: up a ramp and down its far side, at one steady command."""

import math

import numpy as np
from pydantic import Field, NonNegativeFloat

from atlas_core.errors import AtlasError
from atlas_core.files import Record, parse
from atlas_eval.scenarios.walk import steered_commands
from atlas_eval.trial import TRIAL_PERIOD, EvalRequest, TrialResult
from atlas_sim.body_plan import BodyPlan
from atlas_sim.scenes.terrain import add_ramp
from atlas_stack.lockstep import Lockstep, Watcher
from atlas_stack.stack import Stack

SPEED = 0.7  # m/s, on the built-in body
RUN_UP = (1.0, 1.6)  # m before the ramp; it varies, so that the feet meet the edges differently
SLOPE_LENGTH, LEVEL_LENGTH = 3.0, 1.0  # m in plan: of each slope, and of the top and the run-out
SHARES = (0.7, 1.5)  # of the commanded speed, between which the speed on a slope must be
PATIENCE = 2.5  # times as long as the way takes at the commanded speed


class RampSettings(Record):
    """The `--set` keys of the ramp trial."""

    ramp: float = Field(gt=0, le=45)  # degrees
    payload: NonNegativeFloat = 0.0  # kg, shared between the hands


class RampTrial:
    """Sends the stack's first behavior over a ramp, and times it on each slope."""

    units = {"uphill_speed": "of the command", "downhill_speed": "of the command"}

    def __init__(self, stack: Stack, request: EvalRequest) -> None:
        self._stack, offered = stack, steered_commands(stack)
        self._settings = parse(RampSettings, dict(request.changes), "--set")
        self._scale = BodyPlan(stack.robot).size
        self._velocity = np.array(request.velocity or (SPEED * math.sqrt(self._scale), 0, 0))
        self._speed = float(offered.shaped(self._velocity, offered.height[1])[0])
        if self._speed < 0.1:
            raise AtlasError("the ramp lies ahead, so it needs 0.1 m/s forward or more")
        if stack.options.scene != "flat":
            raise AtlasError("the ramp stands on a bare floor, so it takes no --scene")

    def run(self, seed: int, index: int, watch: Watcher | None = None) -> TrialResult:
        rng, angle = np.random.default_rng([seed, index]), math.radians(self._settings.ramp)
        lengths = [rng.uniform(*RUN_UP), *[SLOPE_LENGTH, LEVEL_LENGTH] * 2]
        marks = self._scale * np.cumsum(lengths)  # m: the ramp's four edges, and the finish
        run = Lockstep(
            self._stack, int(rng.integers(2**31)), lambda s: add_ramp(s, marks[:4], angle)
        )
        run.observe(watch)
        run.perturbations.add_payload(self._settings.payload)
        run.start(self._stack.given[0].name)
        start, times, failure = run.time, list[float](), None
        while not failure and len(times) < len(marks):
            run.send_velocity(self._velocity)
            run.run(TRIAL_PERIOD)
            time, reached = run.time - start, run.truth.base.position[0]
            if reached >= marks[len(times)]:
                times.append(time)
            if run.truth.has_fallen():
                failure = f"fell after {time:.1f} s"
            elif failed := run.failed_behavior:
                failure = failed.message
            elif time > PATIENCE * marks[-1] / self._speed:
                failure = f"came only {reached:.1f} m of {marks[-1]:.1f} in {time:.0f} s"
        on_slopes = np.diff(times)[::2]
        shares = self._scale * SLOPE_LENGTH / on_slopes / self._speed
        metrics = dict(zip(self.units, shares.tolist(), strict=False))
        for name, share in metrics.items():
            if not failure and not SHARES[0] <= share <= SHARES[1]:
                failure = f"{name} is {share:.0%} of the command"
        return TrialResult(failure, metrics)
