"""Judged trials of a behavior that follows a reference, from balancing and back to balancing."""

import json
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from atlas_bringup.lockstep import Lockstep
from atlas_bringup.stack import Stack
from atlas_bringup.trials.trial import TRIAL_PERIOD, Outcome, Request, Watcher
from atlas_core import topics
from atlas_core.errors import AtlasError, unknown
from atlas_core.files import parse
from atlas_core.messages import Mode
from atlas_core.rotations import turned
from atlas_sim.meddler import Meddler, Shove
from atlas_sim.plant import Furnisher
from atlas_sim.props import add_box
from atlas_sim.track_trial import COURSE_KEY, STANDING_TIME, Course, TrackJudge, TrackSettings
from atlas_sim.walk_trial import MAX_TILT, regime_of

SETTLING_TIME = 2.5  # s of standing before the start


@dataclass(frozen=True)
class TrackTrial:
    stack: Stack
    course: Course
    settings: TrackSettings
    prepare: Callable[[Lockstep], None] | None = None  # has the last word on the conditions

    units = {
        "limb_error": "m",
        "orientation_error": "rad",
        "final_drift": "m",
        "peak_torque": "of the limit",
        "peak_speed": "of the limit",
        "peak_temperature": "°C",
    }

    @classmethod
    def of(cls, stack: Stack, request: Request) -> Self:
        policy, links = stack.skills[topics.POLICY][0].policy, stack.robot.urdf.links
        try:
            course = parse(Course, json.loads(policy.metadata[COURSE_KEY]), policy.path)
        except (KeyError, ValueError, RecursionError):
            raise AtlasError(f"{policy.path}: holds no course to judge it by") from None
        for link in (*course.limbs, *course.contacts):
            if link not in links:
                raise AtlasError(f"{policy.path}: {unknown('link', link, links)}")
        if Mode.BALANCE not in stack.behaviors:
            raise AtlasError("this trial starts and ends in balance: give a policy with --standby")
        return cls(stack, course, request.settings(TrackSettings))

    def run(self, seed: int, index: int, watch: Watcher = lambda _: None) -> Outcome:
        rng, settings = np.random.default_rng([seed, index]), self.settings
        run = Lockstep(self.stack, int(rng.integers(2**31)), self._furnisher(rng))
        meddler, name = Meddler(run.plant), self.stack.given[0].name
        meddler.vary(rng, settings.mass_error)
        meddler.pave(settings.friction + rng.uniform(0, 0.5))
        if self.prepare:
            self.prepare(run)
        shove = Shove.drawn(rng, settings.shove, self.course.duration)
        self._come_to_a_stand(run, rng)
        if not (reply := run.bus.call(topics.start_service(name))).success:
            return Outcome(reply.message, {})

        judge, duration = TrackJudge(self.course, run.plant), self.course.duration
        for step in range(1, round((duration + STANDING_TIME) / TRIAL_PERIOD) + 1):
            time = step * TRIAL_PERIOD
            meddler.push(shove.force(time))
            run.run(TRIAL_PERIOD)
            watch(run.plant)
            failure = judge.watch(time) if time <= duration else judge.stray_contact()
            if time > duration and meddler.truth().tilt > MAX_TILT:
                failure = "it fell"
            if faults := run.controller.controller.supervisor.faults:
                failure = "; ".join(f"{fault}: {cause}" for fault, cause in faults.items())
            if failure:
                return Outcome(f"{failure}, after {time:.1f} s", judge.metrics())
        return Outcome(judge.verdict(), judge.metrics())

    def _furnisher(self, rng: np.random.Generator) -> Furnisher | None:
        if (box := self.course.box) is None:
            return None
        pose = np.array(self.course.box_pose[0])
        pose[:2] += rng.uniform(-box.shift, box.shift, 2)
        pose[3:] = turned(pose[3:], np.asarray(rng.uniform(-box.turn, box.turn)))
        mass, friction = self.settings.mass or rng.uniform(*box.mass), rng.uniform(*box.friction)
        return partial(add_box, box=box, mass=mass, friction=friction, pose=pose)

    def _come_to_a_stand(self, run: Lockstep, rng: np.random.Generator) -> None:
        """It stays on the spot where a box is set out for it."""
        walkers = [s.behavior.name for s in self.stack.skills[topics.POLICY] if s.behavior.balances]
        if walkers and not self.course.box and self.settings.stroll:
            run.start(walkers[0])
            velocity = 0.5 * regime_of(self.stack.robot).command(rng)
            for _ in range(math.ceil(self.settings.stroll / TRIAL_PERIOD)):
                run.bus.publisher(topics.VELOCITY_COMMAND)(velocity)
                run.run(TRIAL_PERIOD)
        run.start(Mode.BALANCE)
        run.run(SETTLING_TIME)
