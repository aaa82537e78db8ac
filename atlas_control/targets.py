"""Pose targets from the bus: checked, and filtered into smooth references for the QP."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np
import pinocchio

from atlas_control.whole_body.dynamics import Pose
from atlas_control.whole_body.tasks import Goals
from atlas_core.arrays import Floats
from atlas_core.msgs.bus import Bus
from atlas_core.msgs.topics import FEET, HANDS, POSE_TARGETS
from atlas_core.msgs.types import HEADING, ODOM, PoseTarget

LAG = 0.08  # s behind a steady stream, which is what hides the steps of one at 30 Hz

REPEAT_TIME = 1.5  # s within which the same foot target again means the same place


@dataclass(frozen=True, slots=True)
class RateLimits:
    """Bounds on a reference's motion, in metres or radians."""

    speed: float
    acceleration: float
    lead: float  # by which the reference may be ahead of a part that cannot follow it


LINEAR, ANGULAR = RateLimits(1.0, 4.0, 0.2), RateLimits(2.5, 12.0, 0.8)


class ReferenceFilter:
    """Smooths a pose target with a critically damped filter, limited in speed and acceleration.

    Its poses and its twist are all in one frame.
    """

    def __init__(self, pose: Pose) -> None:
        self._position: Floats = pose.translation.copy()
        self._rotation: Floats = pose.rotation.copy()
        self.twist: Floats = np.zeros(6)

    def step(self, elapsed: float, goal: Pose, measured: Pose) -> Pose:
        """Advance the reference towards `goal`, never far ahead of the `measured` pose."""
        position, rotation, twist = self._position, self._rotation, self.twist.tolist()
        way, lead = goal.translation - position, position - measured.translation
        linear = _next_velocity(twist[:3], way.tolist(), lead.tolist(), LINEAR, elapsed)
        way = pinocchio.log3(goal.rotation.dot(rotation.T))
        lead = pinocchio.log3(rotation.dot(measured.rotation.T))
        angular = _next_velocity(twist[3:], way.tolist(), lead.tolist(), ANGULAR, elapsed)
        self.twist = np.array(linear + angular)
        travel = elapsed * self.twist
        self._position = position + travel[:3]
        self._rotation = pinocchio.exp3(travel[3:]).dot(rotation)
        return pinocchio.SE3(self._rotation, self._position)


def _next_velocity(
    velocity: list[float], way: list[float], lead: list[float], limits: RateLimits, elapsed: float
) -> list[float]:
    """The next velocity. Plain floats are five times as fast as numpy at this size."""
    distance, ahead = math.hypot(*way) + 1e-12, math.hypot(*lead)
    speed = min(distance / LAG, limits.speed, math.sqrt(limits.acceleration * distance))
    wanted = [speed / distance * x for x in way]
    if ahead > limits.lead / 2:  # it slides round the part towards the goal, and gets no further
        outward = max(sum(w * x for w, x in zip(wanted, lead, strict=True)), 0.0) / ahead**2
        outward *= min(2 * ahead / limits.lead - 1, 1.0)
        wanted = [w - outward * x for w, x in zip(wanted, lead, strict=True)]
    change = math.dist(wanted, velocity) + 1e-12
    share = min(elapsed * min(4 / LAG, limits.acceleration / change), 1.0)
    return [v + share * (w - v) for v, w in zip(velocity, wanted, strict=True)]


class Targets:
    """Holds the latest pose target of each hand, foot and the torso, and makes goals of them.

    A target stands until the next one, so a stream that stops leaves its part where it was sent. On
    a robot that walks, references are kept in `heading`, and so come along. Otherwise they are kept
    in `odom`, and a target in `heading` is placed there when it arrives.
    """

    def __init__(self, bus: Bus) -> None:
        self._readers = {part: bus.reader(topic) for part, topic in POSE_TARGETS.items()}
        self.problems: dict[str, str] = {}  # by part: why its last target was ignored
        self._frame = ODOM  # of the references
        self._goals: dict[str, tuple[str, Pose]] = {}
        self._filters: dict[str, ReferenceFilter] = {}
        self._references: dict[str, Pose] = {}
        self._last_step: dict[str, tuple[float, str, Pose]] = {}

    def forget(self) -> None:
        for table in (self._goals, self._filters, self._references, self._last_step):
            table.clear()

    def discard_unread(self, why: str = "") -> None:
        """Drop the targets that are waiting, so that none acts long after it was sent."""
        unread = [part for part, read in self._readers.items() if read()]
        self.problems = dict.fromkeys(unread, why) if why else {}

    def keep_in(self, frame: str, heading: Pose) -> None:
        """Change the references' frame. The hands stay in place, and other targets are dropped."""
        change = heading.inverse() if frame == HEADING else heading
        hands = {part: pose for part, pose in self._references.items() if part in HANDS}
        if frame != self._frame:
            hands = {part: change * pose for part, pose in hands.items()}
        self.forget()
        self._frame = frame
        for part, pose in hands.items():
            self._goals[part], self._filters[part] = (frame, pose), ReferenceFilter(pose)

    def listen(self, time: float, parts: Collection[str], heading: Pose) -> None:
        """Take the new targets of `parts`, and note why any other was ignored."""
        for part, read in self._readers.items():
            if (target := read()) is None:
                continue
            if part not in parts:
                self.problems[part] = f"here, only these take targets: {', '.join(parts)}"
            elif flaw := target.flaw():
                self.problems[part] = flaw
            else:
                self._take(time, part, target.frame, _pose_of(target), heading)
                self.problems.pop(part, None)

    def goals(self, elapsed: float, measured: Mapping[str, Pose], heading: Pose) -> Goals:
        poses, twists, targets, walking = {}, {}, {}, self._frame == HEADING
        for part, (frame, goal) in self._goals.items():
            if part in FEET:
                poses[part] = goal
                continue
            now = heading.actInv(measured[part]) if walking else measured[part]
            if part not in self._filters:
                self._filters[part] = ReferenceFilter(now)
            smoother = self._filters[part]
            goal = goal if frame == self._frame else heading.actInv(goal)
            poses[part] = self._references[part] = smoother.step(elapsed, goal, now)
            twists[part] = smoother.twist
            if part in HANDS:
                targets[part] = heading * goal if walking else goal
            if walking:
                poses[part] = heading * poses[part]
                twists[part] = smoother.twist.reshape(2, 3).dot(heading.rotation.T).ravel()
        return Goals(poses, twists, targets=targets)

    def _take(self, time: float, part: str, frame: str, pose: Pose, heading: Pose) -> None:
        if part in FEET:  # or a repeated "0.3 m ahead" would run away, as the base follows
            heard, *before = self._last_step.get(part, (-math.inf, None, None))
            self._last_step[part] = time, frame, pose
            if time - heard < REPEAT_TIME and before == [frame, pose]:
                return
        if frame == HEADING and self._frame == ODOM:
            frame, pose = ODOM, heading * pose
        self._goals[part] = frame, pose


def _pose_of(target: PoseTarget) -> Pose:
    norm = math.hypot(*target.orientation)
    rotation = pinocchio.Quaternion(*(target.orientation / norm).tolist()).matrix()
    return pinocchio.SE3(rotation, np.asarray(target.position, dtype=float))
