"""Turns a stream of pose targets into a smooth reference, with velocity feed-forward."""

import math
from collections import deque
from dataclasses import dataclass

import numpy as np
import pinocchio

from atlas_control.whole_body.dynamics import PERIOD
from atlas_control.whole_body.frames import Pose
from atlas_core.arrays import Floats
from atlas_core.msgs.speed_limit import DEFAULT, speed_up

LAG = 0.08  # s behind a steady stream, which is what hides the steps of one at 30 Hz
FEED_FORWARD = 0.5  # of a stream's velocity; more would trail less, and overshoot more at its end
BASELINE = 0.025  # s at least over which a velocity is measured, since arrivals jitter
LONGEST_GAP = 0.07  # s between the targets of a stream that has a velocity


@dataclass(frozen=True, slots=True)
class RateLimits:
    """Bounds on a reference's motion, in metres or radians."""

    speed: float
    acceleration: float
    lead: float  # by which the reference may be ahead of a part that cannot follow it


LINEAR, ANGULAR = RateLimits(DEFAULT, 4.0, 0.2), RateLimits(2.5, 12.0, 0.8)


class TargetStream:
    """A part's latest targets in one frame, whose velocity is found by finite differences."""

    def __init__(self, time: float, frame: str, pose: Pose) -> None:
        self.frame, self.pose = frame, pose
        self._recent = deque([(time, pose)], maxlen=math.ceil(BASELINE / PERIOD) + 1)
        self._interval = 0.0  # s from one target to the next

    def hear(self, time: float, pose: Pose) -> None:
        """Take a target. A repeat is no news: its sender may be quicker than its source."""
        if pose == self.pose:
            return
        recent, self.pose = self._recent, pose
        if time - recent[-1][0] > LONGEST_GAP:
            recent.clear()
        while len(recent) > 1 and time - recent[1][0] >= BASELINE:
            recent.popleft()
        self._interval = (time - recent[0][0]) / len(recent) if recent else 0.0
        recent.append((time, pose))

    def extrapolated(self, time: float, share: float) -> tuple[Pose, Floats | None]:
        """Return where the stream should be by now, and its twist, by this share of its motion.

        Once the next target is overdue, that is the last one, at rest.
        """
        (first, before), (last, pose) = self._recent[0], self._recent[-1]
        if not (share and self._interval and time - last <= self._interval + PERIOD):
            return pose, None
        turn = pinocchio.log3(pose.rotation.dot(before.rotation.T))
        twist = np.concatenate((pose.translation - before.translation, turn))
        twist *= share / max(last - first, BASELINE)
        travel = twist * (time - last)
        rotation = pinocchio.exp3(travel[3:]).dot(pose.rotation)
        return pinocchio.SE3(rotation, pose.translation + travel[:3]), twist


class ReferenceFilter:
    """Smooths a pose target with a critically damped filter, limited in speed and acceleration.

    Its poses and its twists are all in one frame.
    """

    def __init__(self, pose: Pose) -> None:
        self._position: Floats = pose.translation.copy()
        self._rotation: Floats = pose.rotation.copy()
        self.twist: Floats = np.zeros(6)

    def step(
        self,
        elapsed: float,
        goal: Pose,
        measured: Pose,
        speed_limit: float = DEFAULT,
        goal_twist: Floats | None = None,
    ) -> Pose:
        """Advance the reference towards `goal`, never far ahead of the `measured` pose."""
        position, rotation, twist = self._position, self._rotation, self.twist.tolist()
        fed = [0.0] * 6 if goal_twist is None else (FEED_FORWARD * goal_twist).tolist()
        way, lead = goal.translation - position, position - measured.translation
        linear = _next_velocity(twist[:3], fed[:3], way, lead, LINEAR, speed_limit, elapsed)
        way = pinocchio.log3(goal.rotation.dot(rotation.T))
        lead = pinocchio.log3(rotation.dot(measured.rotation.T))
        angular = _next_velocity(twist[3:], fed[3:], way, lead, ANGULAR, speed_limit, elapsed)
        self.twist = np.array(linear + angular)
        travel = elapsed * self.twist
        self._position = position + travel[:3]
        self._rotation = pinocchio.exp3(travel[3:]).dot(rotation)
        return pinocchio.SE3(self._rotation, self._position)


def _next_velocity(
    velocity: list[float],
    fed: list[float],
    to_goal: Floats,
    from_part: Floats,
    limits: RateLimits,
    speed_limit: float,
    elapsed: float,
) -> list[float]:
    """The next velocity. Plain floats are five times as fast as numpy at this size."""
    way, lead, pace = to_goal.tolist(), from_part.tolist(), speed_up(speed_limit)
    fastest, acceleration = limits.speed * speed_limit / DEFAULT, limits.acceleration * pace**2
    distance, ahead, lag = math.hypot(*way) + 1e-12, math.hypot(*lead), LAG / math.sqrt(pace)
    speed = min(distance / lag, fastest, math.sqrt(acceleration * distance))
    wanted = [speed / distance * x for x in way]
    if any(fed):
        wanted = [w + f for w, f in zip(wanted, fed, strict=True)]
        allowed = fastest / max(math.hypot(*wanted), fastest)
        wanted = [allowed * w for w in wanted]
    if ahead > limits.lead / 2:  # it slides round the part towards the goal, and gets no further
        outward = max(sum(w * x for w, x in zip(wanted, lead, strict=True)), 0.0) / ahead**2
        outward *= min(2 * ahead / limits.lead - 1, 1.0)
        wanted = [w - outward * x for w, x in zip(wanted, lead, strict=True)]
    change = math.dist(wanted, velocity) + 1e-12
    share = min(elapsed * min(4 / lag, acceleration / change), 1.0)
    return [v + share * (w - v) for v, w in zip(velocity, wanted, strict=True)]
