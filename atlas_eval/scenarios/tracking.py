"""Judged trials of a behavior that follows a reference, from balancing and back to balancing."""

import json
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from atlas_core.errors import AtlasError, unknown
from atlas_core.files import parse
from atlas_core.msgs import topics
from atlas_core.msgs.types import Mode
from atlas_core.rotations import gravity_in_body, in_heading_frame, quaternion_yaw, rotate_about_z
from atlas_eval.trial import TRIAL_PERIOD, EvalRequest, TrialResult, Watcher
from atlas_sim.criteria import MEASURES
from atlas_sim.perturbations import Perturbations, Shove
from atlas_sim.plant import SpecEdit
from atlas_sim.props import add_box
from atlas_sim.track_trial import (
    COURSE_KEY,
    STANDING_TIME,
    Course,
    CriteriaJudge,
    Effort,
    TrackingJudge,
    TrackingSettings,
)
from atlas_sim.walk_trial import command_ranges
from atlas_stack.lockstep import Lockstep
from atlas_stack.stack import Stack

SETTLING_TIME = 2.5  # s of standing before the start
FELLING_FORCE = (0.5, 1.0)  # of the robot's weight, kept up until the controller sees the fall
FELLING_SPREAD = math.radians(50)  # at most, from straight ahead or straight back
FELLING_TIME, LYING_TIME = 3.0, 3.0  # s at most of that force, and s on the floor before `reset`


@dataclass(frozen=True)
class TrackingTrial:
    stack: Stack
    course: Course
    settings: TrackingSettings
    prepare: Callable[[Lockstep], None] | None = None  # has the last word on the conditions

    units = {
        "limb_error": "m",
        "orientation_error": "rad",
        "final_drift": "m",
        "peak_torque": "of the limit",
        "peak_speed": "of the limit",
        "peak_temperature": "°C",
        "face_up": "of the falls",
    } | {name: measure.unit for name, measure in MEASURES.items()}

    @classmethod
    def of(cls, stack: Stack, request: EvalRequest) -> Self:
        policy, links = stack.skills[topics.POLICY][0].policy, stack.robot.urdf.links
        try:
            course = parse(Course, json.loads(policy.metadata[COURSE_KEY]), policy.path)
        except (KeyError, ValueError, RecursionError):
            raise AtlasError(f"{policy.path}: holds no course to judge it by") from None
        for link in course.links:
            if link not in links:
                raise AtlasError(f"{policy.path}: {unknown('link', link, links)}")
        if Mode.BALANCE not in stack.behaviors:
            raise AtlasError("this trial starts and ends in balance: give a policy with --standby")
        return cls(stack, course, request.settings(TrackingSettings))

    def run(self, seed: int, index: int, watch: Watcher = lambda _: None) -> TrialResult:
        rng, settings = np.random.default_rng([seed, index]), self.settings
        run = Lockstep(self.stack, int(rng.integers(2**31)), self._box_edit(rng))
        perturbations, name = Perturbations(run.plant), self.stack.given[0].name
        perturbations.randomize_link_masses(rng, settings.mass_error)
        perturbations.set_friction(settings.friction + rng.uniform(0, 0.5))
        if self.prepare:
            self.prepare(run)
        shove = Shove.drawn(rng, settings.shove, self.course.duration)
        self._come_to_a_stand(run, rng)
        starts_fallen = self.course.righting_time > 0
        fall = (
            knock_over(run, perturbations, rng, backwards=index % 2 == 1) if starts_fallen else {}
        )
        if not (reply := run.bus.call(topics.start_service(name))).success:
            return TrialResult(reply.message, fall)

        judge = (CriteriaJudge if self.course.criteria else TrackingJudge)(self.course, run.truth)
        effort, failure = Effort(run.truth), None
        run.add("effort", effort.watch)
        for step in range(1, round((self.course.duration + STANDING_TIME) / TRIAL_PERIOD) + 1):
            time = step * TRIAL_PERIOD
            perturbations.push(shove.force(time))
            run.run(TRIAL_PERIOD)
            watch(run.plant)
            failure = judge.watch(time)
            if faults := run.controller.controller.supervisor.faults:
                failure = "; ".join(f"{fault}: {cause}" for fault, cause in faults.items())
            if failure:
                failure += f", after {time:.1f} s"
                break
        failure = failure or judge.verdict() or self._missed_successor(run)
        return TrialResult(failure, fall | judge.metrics() | effort.metrics())

    def _missed_successor(self, run: Lockstep) -> str | None:
        successor = self.stack.behaviors.get(self.stack.given[0].successor or "")
        if successor and successor.balances and run.mode != successor.name:
            return f"it ended in {run.mode}, and not in {successor.name}"
        return None

    def _box_edit(self, rng: np.random.Generator) -> SpecEdit | None:
        if (box := self.course.box) is None:
            return None
        pose = np.array(self.course.box_pose[0])
        pose[:2] += rng.uniform(-box.shift, box.shift, 2)
        pose[3:] = rotate_about_z(pose[3:], np.asarray(rng.uniform(-box.turn, box.turn)))
        mass, friction = self.settings.mass or rng.uniform(*box.mass), rng.uniform(*box.friction)
        return partial(add_box, box=box, mass=mass, friction=friction, pose=pose)

    def _come_to_a_stand(self, run: Lockstep, rng: np.random.Generator) -> None:
        """It stays on the spot where a box is set out for it."""
        walkers = [s.behavior.name for s in self.stack.skills[topics.POLICY] if s.behavior.balances]
        run.start(walkers[0] if walkers else Mode.BALANCE)
        if walkers and not self.course.box and self.settings.stroll:
            velocity = 0.5 * command_ranges(self.stack.robot).command(rng)
            for _ in range(math.ceil(self.settings.stroll / TRIAL_PERIOD)):
                run.bus.publisher(topics.VELOCITY_COMMAND)(velocity)
                run.run(TRIAL_PERIOD)
            run.bus.publisher(topics.VELOCITY_COMMAND)(np.zeros(3))
        run.run(SETTLING_TIME)


def knock_over(
    run: Lockstep, perturbations: Perturbations, rng: np.random.Generator, *, backwards: bool
) -> dict[str, float]:
    """Push the robot over, let it lie, and clear the fault as its captain would."""
    plant = run.plant
    bearing = math.pi * backwards + rng.uniform(-FELLING_SPREAD, FELLING_SPREAD)
    bearing += quaternion_yaw(plant.true_odometry().orientation)
    weight = -plant.model.opt.gravity[2] * plant.model.body(plant.robot.urdf.base).subtreemass[0]
    force = np.array([weight * rng.uniform(*FELLING_FORCE), 0, 0])
    perturbations.push(in_heading_frame(force, np.asarray(-bearing)))
    deadline = run.time + FELLING_TIME
    while run.mode != Mode.PASSIVE and run.time < deadline:
        run.run(TRIAL_PERIOD)
    perturbations.push(np.zeros(3))
    run.run(LYING_TIME)
    run.bus.call(topics.RESET)
    return {"face_up": float(gravity_in_body(plant.true_odometry().orientation)[0] < 0)}
