"""`atlas eval backflip`, `get_up` and any other behavior that tracks a reference motion.

The robot starts out balancing, or fallen if the motion begins on the floor. It is judged by the
`Course` in the policy's file, and must be standing afterwards.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from typing import Self

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat

from atlas_core.arrays import Floats
from atlas_core.errors import AtlasError, naming
from atlas_core.files import Record, decode_json, parse
from atlas_core.msgs import topics
from atlas_core.msgs.types import Mode
from atlas_core.rotations import (
    angle_between,
    gravity_in_body,
    in_heading_frame,
    quaternion_yaw,
    rotate_about_z,
)
from atlas_eval.trial import TRIAL_PERIOD, EvalRequest, TrialResult
from atlas_policy.blend import remaining
from atlas_sim.command_ranges import command_ranges
from atlas_sim.course import COURSE_KEY, Course
from atlas_sim.criteria import MEASURES, TrialSample, measured, unmet
from atlas_sim.ground_truth import GroundTruth
from atlas_sim.perturbations import Shove, randomize_masses
from atlas_sim.plant import SpecEdit
from atlas_sim.props import PROP, add_box
from atlas_stack.lockstep import Lockstep, Watcher
from atlas_stack.stack import Stack

MAX_ANGLE = 0.6  # rad, of the base or the box from the course's, heading included
MAX_HEIGHT_ERROR = 0.2  # m
MAX_LIMB_ERROR, MAX_MEAN_LIMB_ERROR = 0.3, 0.1  # m, of feet and hands, from the base
MAX_BOX_ERROR = 0.25  # m, from the base
MAX_DRIFT, DRIFT_SHARE = 0.3, 0.15  # m, and the share of the way so far: no sensor tells position
MIN_FLIGHT, AIRBORNE_SHARE = 0.2, 0.6  # s; of a flight this long, the robot must fly this share
STANDING_TIME = 3.0  # s after the end

SETTLING_TIME = 2.5  # s of standing before the start
TOPPLING_FORCE = (0.5, 1.0)  # of the robot's weight, kept up until the controller sees the fall
TOPPLING_SPREAD = math.radians(50)  # at most, from straight ahead or straight back
TOPPLING_TIME, LYING_TIME = 3.0, 3.0  # s at most of that force, and s on the floor before `reset`


class TrialConditions(Record):
    """How the trials of a motion vary."""

    stroll: float = Field(default=1.0, ge=0, le=60)  # s of walking first, which varies the stance
    mass_error: float = Field(default=0.1, ge=0, lt=1)  # share; see `randomize_masses`
    friction: PositiveFloat = 0.6  # at least, of the floor; at most 0.5 more
    shove: NonNegativeFloat = 20.0  # N·s, once, level, on the heaviest link


class TrackingSettings(TrialConditions):
    """The `--set` keys of the tracking trial."""

    mass: PositiveFloat | None = None  # kg of the box, in place of its range


class DrivePeaks:
    """Keeps each drive's peak speed, torque and temperature. The fingers' drives count too."""

    def __init__(self, truth: GroundTruth) -> None:
        self._truth, self._peaks = truth, np.zeros((3, len(truth.robot.joints)))

    def watch(self) -> None:
        np.maximum(self._peaks, np.abs(self._truth.drives()), out=self._peaks)

    def metrics(self) -> dict[str, float]:
        robot, (speed, torque, temperature) = self._truth.robot, self._peaks
        return {
            "peak_torque": float((torque / robot.peak_torque).max()),
            "peak_speed": float((speed / robot.no_load_speed).max()),
            "peak_temperature": float(temperature.max()),
        }


class CriteriaJudge:
    """Judges a trial by the course's criteria, and by standing once the behavior is over."""

    def __init__(self, course: Course, truth: GroundTruth) -> None:
        self._course, self._truth = course, truth
        self._samples = [self._sample(0.0)]

    def watch(self, time: float) -> str | None:
        """Takes a sample at this time from the start, and returns a failure if there is one."""
        self._samples.append(self._sample(time))
        return self._truth.fall() if time > self._course.duration else None

    def breaches(self) -> list[str]:
        return []  # a criterion is about the whole trial

    def verdict(self) -> str | None:
        return unmet(self._course.criteria, self._samples)

    def metrics(self) -> dict[str, float]:
        figures = measured(self._course.criteria, self._samples)
        return {name: float(row.mean()) for name, row in figures.items() if np.isfinite(row).all()}

    def _sample(self, time: float) -> TrialSample:
        truth, base = self._truth, self._truth.base
        return TrialSample(
            time=time,
            position=base.position,
            speed=truth.base_speed,
            relative_height=truth.height(base.position) / truth.standing_height,
            orientation=base.orientation,
            link_orientations={n: truth.frame_pose(n).orientation for n in self._course.links},
            on_floor=truth.links_on_floor(),
            slip=truth.slip(),
        )


class TrackingJudge:
    """Judges a trial by its errors from the course, which starts where the robot stands now.

    An error beyond its limit fails the trial but does not end it, so the figures cover the motion.
    """

    _max_limb_error = MAX_LIMB_ERROR

    def __init__(self, course: Course, truth: GroundTruth, blend: float = 0.0) -> None:
        """`blend` is the time (s) in which the limbs are to go from their stance to the course."""
        self._course, self._truth, base = course, truth, truth.base
        self._origin = base.position * [1, 1, 0]
        self._yaw = np.asarray(quaternion_yaw(base.orientation))
        self._may_touch = truth.welded_to(course.contacts)
        steps = np.linalg.norm(np.diff(course.position, axis=0)[:, :2], axis=1)
        self._path_length = np.r_[0, steps].cumsum()
        self._blend, self._stance = blend, self._limb_offsets(0)
        self._errors: list[tuple[float, float, float, float, float]] = []
        self._breaches: dict[tuple[str, str], list[tuple[float, float]]] = {}  # times and errors
        self._airborne: set[int] = set()  # frames

    def watch(self, time: float) -> str | None:
        """Compares the robot with the course at this time. Returns a fall after its end."""
        course, truth, base = self._course, self._truth, self._truth.base
        if link := truth.stray_contact(self._may_touch):
            self._breaches.setdefault((link, ""), [(time, 0.0)])
        if time > course.duration:
            return truth.fall()
        frame = min(round(time * course.rate), len(course.position) - 1)
        if not truth.links_on_floor():
            self._airborne.add(frame)
        drift, max_drift = self._drift(frame)
        angle = self._angle(base.orientation, course.orientation[frame])
        left = remaining(time, np.array(self._blend)) if self._blend else 0.0
        limbs = np.linalg.norm(self._limb_offsets(frame) - left * self._stance, axis=1)
        self._errors.append((limbs.mean(), limbs.max(), angle, drift, frame))

        height_error = abs(base.position[2] - course.position[frame][2])
        checks = [
            ("the base's orientation", angle, MAX_ANGLE, "rad"),
            ("the base's height", height_error, MAX_HEIGHT_ERROR, "m"),
            *((n, e, self._max_limb_error, "m") for n, e in zip(course.limbs, limbs, strict=True)),
            ("the base's position", drift, max_drift, "m"),
        ]
        if course.box:
            box, pose = truth.frame_pose(PROP), np.array(course.box_pose[frame])
            from_base = pose[:3] - course.position[frame]
            miss = self._in_course_frame(box.position - base.position) - from_base
            checks.append(("the box", math.hypot(*miss), MAX_BOX_ERROR, "m"))
            checks.append(("the box", self._angle(box.orientation, pose[3:]), MAX_ANGLE, "rad"))
        for check in checks:
            self._check(time, *check)
        return None

    def breaches(self) -> list[str]:
        """Describes each limit that was passed so far: when it first was, and by how much."""
        return [
            f"{name} is off by {seen[0][1]:.2f} {unit} after {seen[0][0]:.1f} s, and by up to "
            f"{max(error for _, error in seen):.2f}"
            if unit
            else f"{name} touches the floor after {seen[0][0]:.1f} s"
            for (name, unit), seen in self._breaches.items()
        ]

    def verdict(self) -> str | None:
        """Returns all that is wrong with the whole course, its mean error and flights included."""
        found = self.breaches()
        if (mean := self.metrics()["limb_error"]) > MAX_MEAN_LIMB_ERROR:
            found.append(f"feet and hands are off by {mean:.2f} m on average")
        grounded = np.any(list(self._course.contacts.values()), axis=0)
        for on_floor, run in groupby(range(len(grounded)), key=lambda frame: grounded[frame]):
            frames, rate = list(run), self._course.rate
            share = len(self._airborne.intersection(frames)) / len(frames)
            if not on_floor and len(frames) >= MIN_FLIGHT * rate and share < AIRBORNE_SHARE:
                found.append(f"it flies for {share:.0%} of the flight at {frames[0] / rate:.1f} s")
        return "; ".join(found) or None

    def metrics(self) -> dict[str, float]:
        if not self._errors:
            return {}
        limbs, worst_limb, angle, drift, frame = np.array(self._errors).T
        return {
            "limb_error": float(limbs.mean()),
            "orientation_error": float(angle.mean()),
            "max_limb_error": float(worst_limb.max()),
            "max_angle_error": float(angle.max()),
            "final_drift": float(drift[-1]),
            "completed": float(frame[-1] / (len(self._course.position) - 1)),
        }

    def _check(self, time: float, name: str, error: float, limit: float, unit: str) -> None:
        if not error <= limit:
            self._breaches.setdefault((name, unit), []).append((time, error))

    def _drift(self, frame: int) -> tuple[float, float]:
        """How far the base is from its place over the floor, and how far it may be."""
        position = self._in_course_frame(self._truth.base.position - self._origin)
        offset = position - self._course.position[frame]
        return math.hypot(*offset[:2]), MAX_DRIFT + DRIFT_SHARE * self._path_length[frame]

    def _limb_offsets(self, frame: int) -> Floats:
        """How far each foot and hand is from its place in this frame, as seen from the base."""
        limbs, truth = self._course.limbs, self._truth
        actual = np.array([truth.position(link) for link in limbs]) - truth.base.position
        return self._in_course_frame(actual) - np.array([rows[frame] for rows in limbs.values()])

    def _in_course_frame(self, vector_world: Floats) -> Floats:
        return in_heading_frame(vector_world, self._yaw)

    def _angle(self, orientation: Floats, wanted: object) -> float:
        return float(angle_between(rotate_about_z(orientation, -self._yaw), np.array(wanted)))


@dataclass(frozen=True)
class TrackingTrial:
    """Plays the stack's first behavior once, with randomized masses and friction and a shove."""

    stack: Stack
    course: Course
    settings: TrackingSettings
    prepare: Callable[[Lockstep], None] | None = None  # changes a run after it is randomized

    units = {
        "limb_error": "m",
        "orientation_error": "rad",
        "max_limb_error": "m",
        "max_angle_error": "rad",
        "final_drift": "m",
        "completed": "of the motion",
        "peak_torque": "of the limit",
        "peak_speed": "of the limit",
        "peak_temperature": "°C",
        "face_up": "of the falls",
    } | {name: measure.unit for name, measure in MEASURES.items()}

    @classmethod
    def of(cls, stack: Stack, request: EvalRequest) -> Self:
        policy = stack.loaded[topics.POLICY][0].policy
        lacking = f"{policy.path}: holds no course to judge it by"
        stored = decode_json(policy.metadata.get(COURSE_KEY, ""), lacking)
        course = parse(Course, stored, policy.path)
        with naming(policy.path):
            stack.robot.check_links(course.links)
        if Mode.BALANCE not in stack.behaviors:
            raise AtlasError("this trial starts and ends in balance: give a policy with --standby")
        return cls(stack, course, request.settings(TrackingSettings))

    def run(self, seed: int, index: int, watch: Watcher | None = None) -> TrialResult:
        rng, settings = np.random.default_rng([seed, index]), self.settings
        edit = randomize_masses(self.stack.robot, settings.mass_error, rng, self._box_edit(rng))
        run = Lockstep(self.stack, int(rng.integers(2**31)), edit)
        name = self.stack.given[0].name
        run.perturbations.set_friction(settings.friction + rng.uniform(0, 0.5))
        if self.prepare:
            self.prepare(run)
        shove = Shove.sample(rng, settings.shove, self.course.duration)
        self._come_to_a_stand(run, rng)
        starts_fallen = self.course.righting_time > 0
        fall = knock_over(run, rng, backwards=index % 2 == 1) if starts_fallen else {}
        if not (reply := run.try_start(name)).success:
            return TrialResult(reply.message, fall)

        judge = self._judge(run)
        peaks, failure = DrivePeaks(run.truth), None
        run.add("drive peaks", peaks.watch)
        run.observe(watch)
        for step in range(1, round((self.course.duration + STANDING_TIME) / TRIAL_PERIOD) + 1):
            time = step * TRIAL_PERIOD
            run.perturbations.push(shove.force(time))
            run.run(TRIAL_PERIOD)
            failure = judge.watch(time)
            if run.faults:
                failure = "; ".join(f"{fault}: {cause}" for fault, cause in run.faults.items())
            if failure:
                failure = "; ".join([f"{failure}, after {time:.1f} s", *judge.breaches()])
                break
        failure = failure or judge.verdict() or self._missed_successor(run)
        return TrialResult(failure, fall | judge.metrics() | peaks.metrics())

    def _judge(self, run: Lockstep) -> CriteriaJudge | TrackingJudge:
        if self.course.criteria:
            return CriteriaJudge(self.course, run.truth)
        policy = self.stack.loaded[topics.POLICY][0].policy
        stance = run.plant.position[run.robot.indices(policy.joints)]
        blend = policy.blend.duration(stance) if policy.blend else 0.0
        return TrackingJudge(self.course, run.truth, blend)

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
        """Walks a little to vary the stance, unless a box is set out, and then stands."""
        loaded = self.stack.loaded[topics.POLICY]
        walkers = [each.behavior.name for each in loaded if each.behavior.balances]
        run.start(walkers[0] if walkers else Mode.BALANCE)
        if walkers and not self.course.box:
            stroll(run, rng, self.settings.stroll)
        run.run(SETTLING_TIME)


def stroll(run: Lockstep, rng: np.random.Generator, seconds: float) -> None:
    """Walks in a random way for this long, and then commands a stand."""
    if seconds:
        velocity = 0.5 * command_ranges(run.robot).sample(rng)
        for _ in range(math.ceil(seconds / TRIAL_PERIOD)):
            run.send_velocity(velocity)
            run.run(TRIAL_PERIOD)
        run.send_velocity(np.zeros(3))


def knock_over(run: Lockstep, rng: np.random.Generator, *, backwards: bool) -> dict[str, float]:
    """Pushes the robot over, lets it lie, and resets the fault. Returns the metric `face_up`."""
    direction = math.pi * backwards + rng.uniform(-TOPPLING_SPREAD, TOPPLING_SPREAD)
    direction += quaternion_yaw(run.truth.base.orientation)
    weight = run.truth.weight
    force = np.array([weight * rng.uniform(*TOPPLING_FORCE), 0, 0])
    run.perturbations.push(in_heading_frame(force, np.asarray(-direction)))
    deadline = run.time + TOPPLING_TIME
    while run.mode != Mode.PASSIVE and run.time < deadline:
        run.run(TRIAL_PERIOD)
    run.perturbations.push(np.zeros(3))
    run.run(LYING_TIME)
    run.call(topics.RESET)
    return {"face_up": float(gravity_in_body(run.truth.base.orientation)[0] < 0)}
