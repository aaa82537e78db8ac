"""`atlas eval fridge`: a behavior lifts the fridge, carries it round a corner and sets it down."""

import cmath
import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import Self

import numpy as np
from pydantic import Field, NonNegativeFloat, model_validator

from atlas_captain.approach import pickup_of
from atlas_captain.navigation import gaits
from atlas_core.arrays import Floats
from atlas_core.errors import AtlasError
from atlas_core.files import Record
from atlas_core.msgs.types import Mode
from atlas_core.rotations import heading, wrap
from atlas_eval.trial import TRIAL_PERIOD, EvalRequest, TrialFailure, TrialResult
from atlas_sim.ground_truth import MAX_BENT_TILT, GroundTruth
from atlas_sim.perturbations import Shove, randomize_masses
from atlas_sim.props import PROP
from atlas_sim.scenes.fridge import BEHIND, UPRIGHT, Fridge
from atlas_stack.lockstep import Lockstep, Watcher
from atlas_stack.lockstep_link import LockstepLink
from atlas_stack.stack import Stack

CLEAR = 0.10  # m of its lowest corner above the floor, for it to be lifted
DISTANCE = 3.0  # m in a straight line, and
TURN = math.pi / 2  # rad, both while it is lifted
GENTLE = 0.4  # m/s at most, of a corner that comes down: a drop of 8 mm
NEAR = 0.01  # m from the floor, within which that counts
STANDING_TILT, STANDING_HEIGHT = 0.3, 0.85  # rad at most, and share of its first height at least
STANDING_TIME = 2.0  # s after the set-down
CHEST = "chest_pad"
STRAINED = ("knee", "waist", "shoulder")

SETTLING_TIME = 1.0  # s of standing before the start
TURN_RATE, LATEST_TURN = 0.6, 2.0  # rad/s, and s into the walk by which the turn begins
MARGIN = 1.08  # the operator goes this much further than the judge asks
PATIENCE = 3.0  # times as long as the way would take at full speed
KNOCK_WINDOW = 6.0  # s of the walk, within which the fridge is shoved


class FridgeSettings(Record):
    """The `--set` keys of the fridge trial."""

    mass: float | None = Field(default=None, ge=1, le=500)  # kg in all; else as in training
    loose: NonNegativeFloat = 5.0  # kg of a `mass` that is set
    mass_error: float = Field(default=0.1, ge=0, lt=1)  # share; see `randomize_masses`
    friction: float = Field(default=0.6, gt=0)  # of the floor, and up to 0.5 more
    shove: NonNegativeFloat = 20.0  # N·s on the torso, and half of that on the fridge
    speed: float = Field(default=0.5, gt=0)  # m/s
    distance: float | None = Field(default=None, ge=1, le=8)  # m to a fridge that it must find

    @model_validator(mode="after")
    def _holds_its_contents(self) -> Self:
        if self.mass is not None and self.loose >= self.mass:
            raise ValueError(f"mass must be more than the {self.loose:g} kg that are loose")
        return self


class FridgeJudge:
    """Judges the lift, the carry and the landing from the fridge's true motion."""

    def __init__(self, truth: GroundTruth) -> None:
        self._truth, self._fridge, self._chest = truth, truth.geom(PROP), truth.geom(CHEST)
        self._corners = np.array(list(product((-1, 1), repeat=3))) * truth.half_size(PROP)
        self._standing_height = truth.base.position[2]
        self._lifted_at: Floats | None = None
        self._yaw = float(heading(truth.frame_pose(PROP).orientation))
        self._has_landed = False
        self.distance = self.turn = self._landing_speed = 0.0
        self._hugging: list[bool] = []
        self._peaks = np.zeros_like(truth.drives())

    def watch(self, *, carrying: bool) -> str | None:
        """A failure, if there is one. Call it at least every 20 ms.

        While `carrying`, from the end of the lift until the command to set down, the fridge must
        be off the floor.
        """
        truth, (position, orientation) = self._truth, self._truth.frame_pose(PROP)
        self._peaks = np.maximum(self._peaks, np.abs(truth.drives()))
        levers = self._corners @ truth.axes(PROP)
        heights, yaw = position[2] + levers[:, 2], float(heading(orientation))
        if heights.min() > CLEAR and not self._has_landed:
            if self._lifted_at is None:
                self._lifted_at = position[:2]
            self.distance = math.dist(position[:2], self._lifted_at)
            self.turn += wrap(yaw - self._yaw)
        elif self._lifted_at is not None:
            self._has_landed |= truth.touches(self._fridge, truth.floor)
            self._landing_speed = max(self._landing_speed, self._fall_speed(levers, heights))
        self._yaw = yaw
        if truth.has_fallen(MAX_BENT_TILT):
            return "the robot fell"
        if carrying and heights.min() <= CLEAR:
            return "the fridge was not lifted" if self._lifted_at is None else "the fridge slipped"
        if carrying:
            self._hugging.append(truth.touches(self._fridge, self._chest))
        return None

    def verdict(self) -> str | None:
        """Returns the first condition of success that is unmet at the end of the trial."""
        truth = self._truth
        is_low = truth.base.position[2] < STANDING_HEIGHT * self._standing_height
        failures = {
            "the fridge was not lifted": self._lifted_at is None,
            f"the fridge went only {self.distance:.2f} m": self.distance < DISTANCE,
            f"the fridge turned only {abs(self.turn):.2f} rad": abs(self.turn) < TURN,
            "the fridge is not on the floor": not truth.touches(self._fridge, truth.floor),
            "the fridge is not upright": truth.axes(PROP)[2, 2] < math.cos(UPRIGHT),
            f"the fridge landed at {self._landing_speed:.2f} m/s": self._landing_speed > GENTLE,
            "the robot still touches the fridge": truth.touches(self._fridge, truth.robot_geoms),
            "the robot is not standing": is_low or truth.tilt > STANDING_TILT,
        }
        return next((failure for failure, holds in failures.items() if holds), None)

    def metrics(self) -> dict[str, float]:
        robot, (_, torques, temperatures) = self._truth.robot, self._peaks
        found = {"distance": self.distance, "turn": abs(self.turn)}
        if self._has_landed:
            found["landing_speed"] = self._landing_speed
        if self._hugging:
            found["on_chest"] = float(np.mean(self._hugging))
        for part in STRAINED:
            joints = [i for i, name in enumerate(robot.joints) if part in name]
            found[f"{part}_torque"] = float(torques[joints].max())
            found[f"{part}_temperature"] = float(temperatures[joints].max())
        return found

    def _fall_speed(self, levers: Floats, heights: Floats) -> float:
        """Returns the fastest descent of a corner that is near the floor, or is about to be."""
        linear, angular = self._truth.velocity(PROP)
        falling = -(linear[2] + np.cross(angular, levers)[:, 2])
        return float(falling[heights < NEAR + 0.02 * falling].max(initial=0.0))


class FridgeTrial:
    """Puts a randomized fridge behind the robot, and plays the operator who steers the carry.

    With `distance`, the fridge is at any bearing and yaw, and `approach` must first get there.
    """

    units = {"distance": "m", "turn": "rad", "landing_speed": "m/s", "on_chest": "of the carry"}
    units |= {"approach_time": "s", "approach_miss": "m", "approach_misturn": "rad"}
    units |= {f"{part}_torque": "N·m at most" for part in STRAINED}
    units |= {f"{part}_temperature": "°C at most" for part in STRAINED}

    def __init__(self, stack: Stack, request: EvalRequest) -> None:
        if Mode.BALANCE not in stack.behaviors:
            raise AtlasError("this trial starts and ends in balance: give a policy with --standby")
        self.stack, self.behavior = stack, stack.given[0]
        self.settings = request.settings(FridgeSettings)
        if self.settings.distance:
            pickup_of(self.behavior.name, stack.behaviors)
            if not (gaits(stack.behaviors) and stack.robot.file.range_sensors):
                raise AtlasError("distance needs range_sensors, and a behavior that walks")

    def run(self, seed: int, index: int, watch: Watcher | None = None) -> TrialResult:
        rng, settings = np.random.default_rng([seed, index]), self.settings
        fridge = Fridge.sample(rng)
        if settings.mass:
            fridge = replace(fridge, mass=settings.mass, loose=settings.loose)
        if settings.distance:
            bearing, yaw = rng.uniform(-math.pi, math.pi, 2)
            place = cmath.rect(settings.distance, bearing)
            fridge = replace(fridge, place=(place.real, place.imag, yaw))
        edit = randomize_masses(self.stack.robot, settings.mass_error, rng, then=fridge.build)
        run = Lockstep(
            self.stack, int(rng.integers(2**31)), edit, mapping=bool(settings.distance) or None
        )
        run.perturbations.set_friction(settings.friction + rng.uniform(0, 0.5))
        run.start(Mode.BALANCE)
        run.run(SETTLING_TIME)
        run.observe(watch)
        try:
            found = self._approach(run) if settings.distance else {}
        except (AtlasError, TrialFailure) as error:
            return TrialResult(f"approach: {error}", {})
        result = self._carry(run, rng)
        return replace(result, metrics=found | result.metrics)

    def _approach(self, run: Lockstep) -> dict[str, float]:
        """Measures where the fridge truly is from the ankles, against where the lift expects it."""
        truth, client, began = run.truth, LockstepLink(run).client(), run.time

        def judge() -> None:
            if (
                failure := "the robot touched the fridge"
                if truth.is_handled(PROP)
                else truth.fall()
            ):
                raise TrialFailure(f"{failure}, after {run.time - began:.1f} s")

        run.add("judge", judge)
        client.start(gaits(self.stack.behaviors)[0])
        client.approach(self.behavior.name)
        run.add("judge", lambda: None)
        ankles = np.mean([truth.position(foot) for foot in run.robot.file.feet], axis=0)
        (position, orientation), yaw = truth.frame_pose(PROP), truth.planar_pose[2]
        seen = complex(*(position - ankles)[:2]) * cmath.rect(1, -yaw)
        return {
            "approach_time": run.time - began,
            "approach_miss": abs(seen + BEHIND),
            "approach_misturn": abs(wrap(4 * (float(heading(orientation)) - yaw))) / 4,
        }

    def _carry(self, run: Lockstep, rng: np.random.Generator) -> TrialResult:
        assert self.behavior.way_out
        settings, lift_time = self.settings, self.behavior.way_out.rewind
        shove = Shove.sample(rng, settings.shove, 2 * lift_time + KNOCK_WINDOW)
        knock = Shove.sample(rng, settings.shove / 2, KNOCK_WINDOW)
        judge = FridgeJudge(run.truth)
        if not (reply := run.try_start(self.behavior.name)).success:
            return TrialResult(reply.message, {})

        for step, velocity in enumerate(self._operate(run, judge, lift_time, rng)):
            time = step * TRIAL_PERIOD
            if velocity is not None:
                run.send_velocity(velocity)
            run.perturbations.push(shove.force(time))
            run.perturbations.push(knock.force(time - lift_time), PROP)
            run.run(TRIAL_PERIOD)
            failure = judge.watch(carrying=velocity is not None) or "; ".join(run.faults.values())
            if not failure and (failed := run.failed_behavior):
                failure = failed.message
            if failure:
                return TrialResult(f"{failure}, after {time:.1f} s", judge.metrics())
        if run.mode != (self.behavior.successor or Mode.BALANCE):
            return TrialResult(f"it ended in the mode {run.mode}", judge.metrics())
        return TrialResult(judge.verdict(), judge.metrics())

    def _operate(
        self, run: Lockstep, judge: FridgeJudge, lift_time: float, rng: np.random.Generator
    ) -> Iterator[Floats | None]:
        """Yields the operator's velocity for each period: `None` during lift and set-down."""
        speed, side, turn_at = self.settings.speed, rng.choice([-1, 1]), rng.uniform(0, LATEST_TURN)
        yield from [None] * math.ceil(lift_time / TRIAL_PERIOD)
        patience = PATIENCE * (DISTANCE / speed + TURN / TURN_RATE)
        for time in np.arange(0, patience, TRIAL_PERIOD):
            has_turned = abs(judge.turn) >= MARGIN * TURN
            if has_turned and judge.distance >= MARGIN * DISTANCE:
                break
            yield np.array([speed, 0, side * TURN_RATE * (time >= turn_at and not has_turned)])
        run.start(Mode.SET_DOWN)
        yield from [None] * math.ceil((lift_time + STANDING_TIME) / TRIAL_PERIOD)
