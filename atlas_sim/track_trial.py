"""The tracking trial: the course that a policy claims to follow, and how it is judged."""

import math
from collections.abc import Sized
from itertools import groupby
from typing import Literal, Self

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat, model_validator

from atlas_core.arrays import Floats
from atlas_core.files import Record
from atlas_core.rotations import angle_between, in_heading_frame, quaternion_yaw, rotate_about_z
from atlas_sim.criteria import Criteria, TrialSample, measured, unmet
from atlas_sim.ground_truth import MAX_TILT, GroundTruth
from atlas_sim.props import PROP, Box

COURSE_KEY = "atlas_course"  # in the metadata of the policy's file
MAX_ANGLE = 0.6  # rad, of the base or the box from the course's, heading included
MAX_HEIGHT_ERROR = 0.2  # m
MAX_LIMB_ERROR, MAX_MEAN_LIMB_ERROR = 0.3, 0.1  # m, of feet and hands, from the base
MAX_BOX_ERROR = 0.25  # m, from the base
MAX_DRIFT, DRIFT_SHARE = 0.3, 0.15  # m, and the share of the way so far: no sensor tells position
MIN_FLIGHT, AIRBORNE_SHARE = 0.2, 0.6  # s; of a flight this long, the robot must fly this share
STANDING_TIME = 3.0  # s after the end

Vector = tuple[float, float, float]


class TrackingSettings(Record):
    """What `atlas eval --set` can change."""

    stroll: float = Field(default=1.0, ge=0, le=60)  # s of walking first, which varies the stance
    mass_error: float = Field(default=0.1, ge=0, lt=1)  # share at most, of each link
    friction: PositiveFloat = 0.6  # at least, of the floor; at most 0.5 more
    shove: NonNegativeFloat = 20.0  # N·s, once, level, on the heaviest link
    mass: PositiveFloat | None = None  # kg of the box, in place of its range


class Course(Record):
    """A reference, as far as a judge needs it. Lists have a row a frame, from x = y = yaw = 0."""

    version: Literal[1]
    rate: PositiveFloat  # Hz
    position: list[Vector] = Field(min_length=2)
    orientation: list[tuple[float, float, float, float]]
    limbs: dict[str, list[Vector]] = Field(min_length=1)  # from the base, along the world's axes
    contacts: dict[str, list[bool]] = Field(min_length=1)  # the links that may touch the floor
    box: Box | None = None
    box_pose: list[tuple[float, float, float, float, float, float, float]] = []
    criteria: Criteria = {}  # if there are any, it is judged by them, and not by the rows above
    righting_time: NonNegativeFloat = 0.0  # s before the first row, if it starts from a fall

    @model_validator(mode="after")
    def _has_a_row_for_each_frame(self) -> Self:
        lists: list[Sized] = [self.orientation, *self.limbs.values(), *self.contacts.values()]
        if any(
            len(rows) != len(self.position) for rows in lists + [self.box_pose] * bool(self.box)
        ):
            raise ValueError("its lists differ in length")
        return self

    @property
    def duration(self) -> float:
        return self.righting_time + (len(self.position) - 1) / self.rate

    @property
    def links(self) -> list[str]:
        named = [link for criterion in self.criteria.values() for link in criterion.links]
        return [*self.limbs, *self.contacts, *named]


class Effort:
    """The most that any drive has done, as a share of its limit. Finger-sized ones count too."""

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
    """Holds a trial to the course's criteria, and to standing once the behavior is over."""

    def __init__(self, course: Course, truth: GroundTruth) -> None:
        self._course, self._feet = course, set(truth.robot.file.feet)
        self._truth = truth
        self._samples = [self._sample(0.0)]

    def watch(self, time: float) -> str | None:
        self._samples.append(sample := self._sample(time))
        if time <= self._course.duration:
            return None
        if stray := sample.on_floor - self._feet:
            return f"{min(stray)} touches the floor"
        return "it fell" if sample.tilt > MAX_TILT else None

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
            stature=base.position[2] / truth.standing_height,
            orientation=base.orientation,
            link_orientations={n: truth.frame_pose(n).orientation for n in self._course.links},
            on_floor=truth.links_on_floor(),
            slip=truth.slip(),
        )


class TrackingJudge:
    """Lays the course on the floor where the robot stands now, and reads the simulator."""

    def __init__(self, course: Course, truth: GroundTruth) -> None:
        self._course, self._truth, base = course, truth, truth.base
        self._origin = base.position * [1, 1, 0]
        self._yaw = np.asarray(quaternion_yaw(base.orientation))
        self._may_touch = truth.welded_to(course.contacts)
        self._way = np.r_[
            0, np.linalg.norm(np.diff(course.position, axis=0)[:, :2], axis=1)
        ].cumsum()
        self._errors: list[tuple[float, float, float]] = []
        self._airborne: set[int] = set()  # frames

    def watch(self, time: float) -> str | None:
        """Why the trial has failed at this time from the start, if it has."""
        course, truth, base = self._course, self._truth, self._truth.base
        if link := truth.stray_contact(self._may_touch):
            return f"{link} touches the floor"
        if time > course.duration:
            return "it fell" if truth.tilt > MAX_TILT else None
        frame = min(round(time * course.rate), len(course.position) - 1)
        if not truth.links_on_floor():
            self._airborne.add(frame)
        offset = self._seen(base.position - self._origin) - course.position[frame]
        drift = math.hypot(*offset[:2])
        angle = self._angle(base.orientation, course.orientation[frame])
        wanted = [rows[frame] for rows in course.limbs.values()]
        limbs = np.linalg.norm(
            self._seen(np.array([truth.position(link) for link in course.limbs]) - base.position)
            - wanted,
            axis=1,
        )
        self._errors.append((limbs.mean(), angle, drift))

        checks = [
            ("the base's orientation", angle, MAX_ANGLE, "rad"),
            ("the base's height", abs(offset[2]), MAX_HEIGHT_ERROR, "m"),
            (list(course.limbs)[limbs.argmax()], limbs.max(), MAX_LIMB_ERROR, "m"),
            ("the base's position", drift, MAX_DRIFT + DRIFT_SHARE * self._way[frame], "m"),
        ]
        if course.box:
            box, pose = truth.frame_pose(PROP), np.array(course.box_pose[frame])
            miss = self._seen(box.position - base.position) - (pose[:3] - course.position[frame])
            checks.append(("the box", math.hypot(*miss), MAX_BOX_ERROR, "m"))
            checks.append(("the box", self._angle(box.orientation, pose[3:]), MAX_ANGLE, "rad"))
        for name, error, limit, unit in checks:
            if not error <= limit:
                return f"{name} is off by {error:.2f} {unit}"
        return None

    def verdict(self) -> str | None:
        """What only the whole course shows."""
        if (mean := self.metrics()["limb_error"]) > MAX_MEAN_LIMB_ERROR:
            return f"feet and hands are off by {mean:.2f} m on average"
        grounded = np.any(list(self._course.contacts.values()), axis=0)
        for on_floor, run in groupby(range(len(grounded)), key=lambda frame: grounded[frame]):
            frames, rate = list(run), self._course.rate
            share = len(self._airborne.intersection(frames)) / len(frames)
            if not on_floor and len(frames) >= MIN_FLIGHT * rate and share < AIRBORNE_SHARE:
                return f"it flies for {share:.0%} of the flight at {frames[0] / rate:.1f} s"
        return None

    def metrics(self) -> dict[str, float]:
        if not self._errors:
            return {}
        limbs, angle, drift = np.array(self._errors).T
        return {
            "limb_error": float(limbs.mean()),
            "orientation_error": float(angle.mean()),
            "final_drift": float(drift[-1]),
        }

    def _seen(self, vector_world: Floats) -> Floats:
        return in_heading_frame(vector_world, self._yaw)

    def _angle(self, orientation: Floats, wanted: object) -> float:
        return float(angle_between(rotate_about_z(orientation, -self._yaw), np.array(wanted)))
