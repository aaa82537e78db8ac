"""Judged trials of a behavior that lifts the fridge, is steered, and sets it down."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from atlas_core.arrays import Floats
from atlas_core.behavior import Behavior
from atlas_core.errors import AtlasError
from atlas_core.msgs import topics
from atlas_core.msgs.types import Mode
from atlas_eval.trial import TRIAL_PERIOD, EvalRequest, TrialResult, Watcher
from atlas_sim import fridge_trial
from atlas_sim.fridge_trial import FridgeJudge, FridgeSettings
from atlas_sim.perturbations import Perturbations, Shove
from atlas_sim.props import PROP
from atlas_sim.scenes.fridge import Fridge
from atlas_stack.lockstep import Lockstep
from atlas_stack.stack import Stack

SETTLING_TIME = 1.0  # s of standing before the start
TURN_RATE, LATEST_TURN = 0.6, 2.0  # rad/s, and s into the walk by which the turn begins
MARGIN = 1.08  # the operator goes this much further than the judge asks
PATIENCE = 3.0  # times as long as the way would take at full speed
KNOCK_WINDOW = 6.0  # s of the walk, within which the fridge is shoved


@dataclass(frozen=True)
class FridgeTrial:
    stack: Stack
    behavior: Behavior
    settings: FridgeSettings

    units = {"distance": "m", "turn": "rad", "landing_speed": "m/s", "on_chest": "of the carry"}
    units |= {f"{part}_torque": "N·m at most" for part in fridge_trial.STRAINED}
    units |= {f"{part}_temperature": "°C at most" for part in fridge_trial.STRAINED}

    @classmethod
    def of(cls, stack: Stack, request: EvalRequest) -> Self:
        if stack.options.scene != "flat":
            raise AtlasError("this trial sets out a fridge of its own: leave out --scene")
        if Mode.BALANCE not in stack.behaviors:
            raise AtlasError("this trial starts and ends in balance: give a policy with --standby")
        return cls(stack, stack.given[0], request.settings(FridgeSettings))

    def run(self, seed: int, index: int, watch: Watcher = lambda _: None) -> TrialResult:
        assert self.behavior.load
        rng, settings = np.random.default_rng([seed, index]), self.settings
        fridge, lift_time = Fridge.drawn(rng), self.behavior.load.lift_time
        if settings.mass:
            fridge = replace(fridge, mass=settings.mass, loose=settings.loose)
        run = Lockstep(self.stack, int(rng.integers(2**31)), fridge.build)
        perturbations, supervisor = Perturbations(run.plant), run.controller.controller.supervisor
        perturbations.randomize_link_masses(rng, settings.mass_error)
        perturbations.set_friction(settings.friction + rng.uniform(0, 0.5))
        shove = Shove.drawn(rng, settings.shove, 2 * lift_time + KNOCK_WINDOW)
        knock = Shove.drawn(rng, settings.shove / 2, KNOCK_WINDOW)
        run.start(Mode.BALANCE)
        run.run(SETTLING_TIME)
        judge, send = FridgeJudge(run.truth), run.bus.publisher(topics.VELOCITY_COMMAND)
        if not (reply := run.bus.call(topics.start_service(self.behavior.name))).success:
            return TrialResult(reply.message, {})

        for step, velocity in enumerate(self._operate(run, judge, lift_time, rng)):
            time = step * TRIAL_PERIOD
            if velocity is not None:
                send(velocity)
            perturbations.push(shove.force(time))
            run.plant.data.body(PROP).xfrc_applied[:3] = knock.force(time - lift_time)
            run.run(TRIAL_PERIOD)
            watch(run.plant)
            failure = judge.watch(carrying=velocity is not None)
            status = run.bus.latest[topics.BEHAVIOR_STATUS.name]
            if failure or supervisor.faults or status.values["state"] == "failed":
                failure = failure or "; ".join(supervisor.faults.values()) or status.message
                return TrialResult(f"{failure}, after {time:.1f} s", judge.metrics())
        if run.mode != (self.behavior.successor or Mode.BALANCE):
            return TrialResult(f"it ended in the mode {run.mode}", judge.metrics())
        return TrialResult(judge.verdict(), judge.metrics())

    def _operate(
        self, run: Lockstep, judge: FridgeJudge, lift_time: float, rng: np.random.Generator
    ) -> Iterator[Floats | None]:
        """A person who watches the fridge: for each period, their command while it is carried."""
        speed, side, turn_at = self.settings.speed, rng.choice([-1, 1]), rng.uniform(0, LATEST_TURN)
        yield from [None] * math.ceil(lift_time / TRIAL_PERIOD)
        patience = PATIENCE * (fridge_trial.DISTANCE / speed + fridge_trial.TURN / TURN_RATE)
        for time in np.arange(0, patience, TRIAL_PERIOD):
            has_turned = abs(judge.turn) >= MARGIN * fridge_trial.TURN
            if has_turned and judge.distance >= MARGIN * fridge_trial.DISTANCE:
                break
            yield np.array([speed, 0, side * TURN_RATE * (time >= turn_at and not has_turned)])
        run.start(Mode.SET_DOWN)
        yield from [None] * math.ceil((lift_time + fridge_trial.STANDING_TIME) / TRIAL_PERIOD)
