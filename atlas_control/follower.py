"""Turns a target that jumps into a reference that moves smoothly, at a limited speed."""

import math
from dataclasses import dataclass

import numpy as np
import pinocchio

from atlas_control.whole_body.goals import Pose
from atlas_core.arrays import Floats

LAG = 0.08  # s behind a steady stream, which is what hides the steps of one at 30 Hz


@dataclass(frozen=True, slots=True)
class Limits:
    """In metres or radians."""

    speed: float
    acceleration: float
    lead: float  # by which the reference may be ahead of a part that cannot follow it


LINEAR, ANGULAR = Limits(1.0, 4.0, 0.2), Limits(2.5, 12.0, 0.8)


class Follower:
    """A critically damped filter. Its poses and its twist are all in one frame."""

    def __init__(self, pose: Pose) -> None:
        self._position: Floats = pose.translation.copy()
        self._rotation: Floats = pose.rotation.copy()
        self.twist: Floats = np.zeros(6)

    def step(self, elapsed: float, goal: Pose, measured: Pose) -> Pose:
        position, rotation, twist = self._position, self._rotation, self.twist.tolist()
        way, lead = goal.translation - position, position - measured.translation
        linear = _steered(twist[:3], way.tolist(), lead.tolist(), LINEAR, elapsed)
        way = pinocchio.log3(goal.rotation.dot(rotation.T))
        lead = pinocchio.log3(rotation.dot(measured.rotation.T))
        angular = _steered(twist[3:], way.tolist(), lead.tolist(), ANGULAR, elapsed)
        self.twist = np.array(linear + angular)
        travel = elapsed * self.twist
        self._position = position + travel[:3]
        self._rotation = pinocchio.exp3(travel[3:]).dot(rotation)
        return pinocchio.SE3(self._rotation, self._position)


def _steered(
    velocity: list[float], way: list[float], lead: list[float], limits: Limits, elapsed: float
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
