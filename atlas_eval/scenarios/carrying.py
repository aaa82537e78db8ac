"""`atlas eval fridge`, `box_hug` and the like: a load is lifted, carried and set down.

A load file in `atlas_sim/loads/` configures each, and `load_judge.py` is their judge.
"""

import cmath
import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import Literal, Self

import numpy as np
from pydantic import Field, NonNegativeFloat, model_validator

from atlas_captain.approach import pickup_of
from atlas_captain.navigation import gaits
from atlas_core.arrays import Floats
from atlas_core.errors import AtlasError
from atlas_core.files import Record, decode_json, parse
from atlas_core.msgs.topics import POLICY
from atlas_core.msgs.types import EndedBy, Mode
from atlas_core.rotations import heading, wrap
from atlas_eval.load_judge import LoadJudge
from atlas_eval.trial import TRIAL_PERIOD, EvalRequest, TrialFailure, TrialResult
from atlas_policy.library import shipped_records
from atlas_policy.policy import Policy
from atlas_sim.ground_truth import GroundTruth
from atlas_sim.loads import METADATA_KEY, read_load
from atlas_sim.loads.file import LoadFile
from atlas_sim.loads.placed import PlacedLoad
from atlas_sim.perturbations import Shove, randomize_masses
from atlas_sim.props import PROP
from atlas_stack.lockstep import Lockstep, Watcher
from atlas_stack.lockstep_link import LockstepLink
from atlas_stack.preflight import preflight
from atlas_stack.stack import Stack

SETTLING_TIME, STANDING_TIME = 1.0, 2.0  # s of standing before the start, and after the set-down
HOLDING_TIME = 3.0  # s for which a load is held that need not go anywhere
TURN_RATE, LATEST_TURN = 0.6, 2.0  # rad/s, and s into the walk by which the turn begins
MARGIN = 1.08  # the operator goes this much further than the judge asks
PATIENCE = 3.0  # times as long as the way would take at full speed
KNOCK_WINDOW = 6.0  # s of the walk, within which the load is shoved
STEERING, SLOWEST = 1.5, 0.08  # 1/s, and m/s at least, on the way to a point of a route
PASSING, ARRIVING, FACING = 0.15, 0.04, 0.05  # m from a point, m from the last one, and rad
PACE, STEADY_AFTER = 0.9, 2.0  # share of the commanded speed, from so many s of one command on


class CarryingSettings(Record):
    """The `--set` keys of the carrying trials."""

    policy: str | None = None  # a behavior's record, in place of the shipped one of that name
    range: Literal["full", "narrow"] = "full"  # of the load file
    mass: float | None = Field(default=None, ge=1, le=500)  # kg in all; else as in training
    loose: NonNegativeFloat = 5.0  # kg of a `mass` that is set
    min_yaw: float = Field(default=0.0, ge=0, le=180)  # degrees by which it is turned, either way
    max_yaw: float | None = Field(default=None, ge=0, le=180)
    may_decline: bool = False  # a behavior may give the load up, if the robot stays on its feet
    carry: float | None = Field(default=None, ge=3, le=100)  # m, at pace and without derating
    mass_error: float = Field(default=0.1, ge=0, lt=1)  # share; see `randomize_masses`
    friction: float = Field(default=0.6, gt=0)  # of the floor, and up to 0.5 more
    shove: NonNegativeFloat = 20.0  # N·s on the torso, and half of that on the load
    speed: float = Field(default=0.5, gt=0)  # m/s
    distance: float | None = Field(default=None, ge=1, le=8)  # m to a load that it must find

    @model_validator(mode="after")
    def _is_possible(self) -> Self:
        if self.mass is not None and self.loose >= self.mass:
            raise ValueError(f"mass must be more than the {self.loose:g} kg that are loose")
        if self.min_yaw > (self.max_yaw or 0):
            raise ValueError("min_yaw needs a max_yaw that is no less")
        return self


class CarryingTrial:
    """Puts a randomized load in its place, and plays the operator who steers the carry.

    With `distance`, the load is at any bearing and yaw, and `approach` must first get there.
    """

    def __init__(self, stack: Stack, request: EvalRequest, file: LoadFile | None = None) -> None:
        """Without a `file`, the load is the one that the behavior was trained on."""
        self.stack, self.behavior = stack, stack.given[0]
        self.settings = settings = request.settings(CarryingSettings)
        if Mode.BALANCE not in stack.behaviors:
            raise AtlasError("this trial starts and ends in balance: give a policy with --standby")
        if not (self.behavior.load and self.behavior.way_out):
            raise AtlasError(f"{self.behavior.name} carries nothing: its record has no 'load'")
        if settings.policy and not file:
            raise AtlasError("--set policy goes with the name of a load, and not with a file")
        self._lift_time = self.behavior.way_out.rewind
        self.file = self._as_set(file or _trained_on(stack.loaded[POLICY][0].policy))
        self.units = LoadJudge.units(self.file) | {"speed": "m/s", "declined": "of the trials"}
        self.units |= {"approach_time": "s", "approach_miss": "m", "approach_misturn": "rad"}
        if settings.distance:
            pickup_of(self.behavior.name, stack.behaviors)
            if not (gaits(stack.behaviors) and stack.robot.file.range_sensors):
                raise AtlasError("distance needs range_sensors, and a behavior that walks")

    @classmethod
    def named(cls, request: EvalRequest) -> Self:
        """The trial of a built-in load, for the behavior that ships for it or for `policy`."""
        name, policy = request.name, request.settings(CarryingSettings).policy
        if not policy and name not in shipped_records():
            raise AtlasError(
                f"no policy ships for {name}: run `atlas train {name}`, and then give "
                f"--set policy=runs/{name}/{name}.yaml"
            )
        stack = preflight(replace(request.options, policy=(policy or name,)))
        return cls(stack, request, read_load(name))

    def run(self, seed: int, index: int, watch: Watcher | None = None) -> TrialResult:
        rng, settings = np.random.default_rng([seed, index]), self.settings
        load = PlacedLoad.sample(self.file, self.file.box, rng, math.radians(settings.min_yaw))
        if settings.mass:
            load = replace(load, mass=settings.mass, loose=settings.loose)
        if settings.distance:
            bearing, yaw = rng.uniform(-math.pi, math.pi, 2)
            place = cmath.rect(settings.distance, bearing)
            load = replace(load, place=(place.real, place.imag, yaw))
        edit = randomize_masses(self.stack.robot, settings.mass_error, rng, then=load.build)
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

    def _as_set(self, file: LoadFile) -> LoadFile:
        settings, delivery = self.settings, file.delivery
        if (box := file.narrow if settings.range == "narrow" else file.box) is None:
            raise AtlasError(f"range: the {file.name} has no narrow one")
        if (settings.carry or settings.distance) and (file.supports or not delivery.distance):
            raise AtlasError("carry and distance are for a load that is carried across the floor")
        if settings.max_yaw is not None:
            box = box.model_copy(update={"turn": math.radians(settings.max_yaw)})
        delivery = delivery.model_copy(update={"distance": settings.carry or delivery.distance})
        return file.model_copy(update={"box": box, "delivery": delivery})

    def _approach(self, run: Lockstep) -> dict[str, float]:
        """Measures where the load truly is from the ankles, against where the lift expects it."""
        truth, client, began = run.truth, LockstepLink(run).client(), run.time

        def judge() -> None:
            touched = f"the robot touched the {self.file.name}"
            if failure := touched if truth.is_handled(PROP) else truth.fall():
                raise TrialFailure(f"{failure}, after {run.time - began:.1f} s")

        run.add("judge", judge)
        client.start(gaits(self.stack.behaviors)[0])
        client.approach(self.behavior.name)
        run.add("judge", lambda: None)
        (position, orientation), yaw = truth.frame_pose(PROP), truth.planar_pose[2]
        seen = (complex(*position[:2]) - _ankles(truth)) * cmath.rect(1, -yaw)
        return {
            "approach_time": run.time - began,
            "approach_miss": abs(seen - complex(*self.file.position)),
            "approach_misturn": abs(wrap(4 * (float(heading(orientation)) - yaw))) / 4,
        }

    def _carry(self, run: Lockstep, rng: np.random.Generator) -> TrialResult:
        judge, speeds = LoadJudge(run.truth, self.file), list[float]()
        if not (reply := run.try_start(self.behavior.name)).success:
            return TrialResult(reply.message, {})
        failure, declined = self._watch(run, judge, speeds, rng), self._has_declined(run)
        metrics = judge.metrics() | ({"speed": float(np.mean(speeds))} if speeds else {})
        if self.settings.may_decline:
            metrics["declined"] = float(declined)
        successor = None if declined else self.behavior.successor
        if not failure and run.mode != (successor or Mode.BALANCE):
            failure = f"it ended in the mode {run.mode}"
        failure = failure or judge.verdict(declined=declined)
        speed = metrics.get("speed", 0.0)
        if self.settings.carry and not declined and speed < PACE * self.settings.speed:
            failure = failure or f"the robot walked at only {speed:.2f} m/s"
        return TrialResult(failure, metrics)

    def _watch(
        self, run: Lockstep, judge: LoadJudge, speeds: list[float], rng: np.random.Generator
    ) -> str | None:
        """Runs the trial to its end or its first failure, and notes its steady forward `speeds`."""
        settings, lift_time, steady_for = self.settings, self._lift_time, 0.0
        shove = Shove.sample(rng, settings.shove, 2 * lift_time + KNOCK_WINDOW)
        knock = Shove.sample(rng, settings.shove / 2, KNOCK_WINDOW)
        for step, velocity in enumerate(self._operate(run, judge, rng)):
            time = step * TRIAL_PERIOD
            if velocity is not None:
                run.send_velocity(velocity)
            run.perturbations.push(shove.force(time))
            run.perturbations.push(knock.force(time - lift_time), PROP)
            run.run(TRIAL_PERIOD)
            is_straight = velocity is not None and np.allclose(velocity, [settings.speed, 0, 0])
            if (steady_for := (steady_for + TRIAL_PERIOD) * is_straight) > STEADY_AFTER:
                speeds.append(run.truth.base_velocity[0])
            declined = self._has_declined(run)
            failure = judge.watch(carrying=velocity is not None and not declined)
            failure = failure or "; ".join(run.faults.values())
            if not failure and not declined and (failed := run.failed_behavior):
                failure = failed.message
            if not failure and settings.carry and run.is_derated:
                failure = "a drive was derated"
            if failure:
                return f"{failure}, after {time:.1f} s"
        return None

    def _has_declined(self, run: Lockstep) -> bool:
        failed = run.failed_behavior if self.settings.may_decline else None
        return failed is not None and failed.values["ended_by"] == EndedBy.LOAD

    def _operate(
        self, run: Lockstep, judge: LoadJudge, rng: np.random.Generator
    ) -> Iterator[Floats | None]:
        """Yields the operator's velocity for each period: `None` during lift and set-down."""
        side, turn_at = rng.choice([-1, 1]), rng.uniform(0, LATEST_TURN)
        asked, waiting = self.file.delivery, [None] * math.ceil(self._lift_time / TRIAL_PERIOD)
        steering: Iterator[Floats] = iter([np.zeros(3)] * round(HOLDING_TIME / TRIAL_PERIOD))
        if asked.route:
            steering = self._along_route(run.truth)
        elif asked.distance or asked.turn:
            steering = self._round_corner(judge, side, turn_at)
        for velocity in chain(waiting, steering):
            if self._has_declined(run):
                break
            yield velocity
        if not self._has_declined(run):
            run.start(Mode.SET_DOWN)
        yield from [None] * math.ceil((self._lift_time + STANDING_TIME) / TRIAL_PERIOD)

    def _round_corner(self, judge: LoadJudge, side: int, turn_at: float) -> Iterator[Floats]:
        speed, asked = self.settings.speed, self.file.delivery
        patience = PATIENCE * (asked.distance / speed + asked.turn / TURN_RATE)
        for time in np.arange(0, patience, TRIAL_PERIOD):
            has_turned = abs(judge.turn) >= MARGIN * asked.turn
            if has_turned and judge.distance >= MARGIN * asked.distance:
                return
            yield np.array([speed, 0, side * TURN_RATE * (time >= turn_at and not has_turned)])

    def _along_route(self, truth: GroundTruth) -> Iterator[Floats]:
        """Steers by what it sees, as a person would who must put the load on a table."""
        speed, route = self.settings.speed, self.file.delivery.route
        for index, (x, y, yaw) in enumerate(route):
            near = ARRIVING if index == len(route) - 1 else PASSING
            usual = abs(complex(x, y) - _ankles(truth)) / speed + math.pi / TURN_RATE
            for _ in range(math.ceil(PATIENCE * usual / TRIAL_PERIOD)):
                facing = truth.planar_pose[2]
                way = (complex(x, y) - _ankles(truth)) * cmath.rect(1, -facing)
                if abs(turn := wrap(yaw - facing)) < FACING and abs(way) < near:
                    break
                step = cmath.rect(min(max(STEERING * abs(way), SLOWEST), speed), cmath.phase(way))
                yield np.array(
                    [step.real, step.imag, np.clip(STEERING * turn, -TURN_RATE, TURN_RATE)]
                )


def _ankles(truth: GroundTruth) -> complex:
    """Returns the point midway between the ankles, as x + jy."""
    return complex(*np.mean([truth.position(foot)[:2] for foot in truth.robot.file.feet], axis=0))


def _trained_on(policy: Policy) -> LoadFile:
    """A policy that does not say is from before load files, when there was only the fridge."""
    if METADATA_KEY not in policy.metadata:
        return read_load("fridge")
    damaged = f"{policy.path}: the load inside it is not valid JSON"
    return parse(LoadFile, decode_json(policy.metadata[METADATA_KEY], damaged), policy.path)
