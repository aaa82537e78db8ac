"""The velocity commands that trials give a walking robot, and a wheeled one."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from atlas_core.arrays import Floats
from atlas_core.robot import Robot


@dataclass(frozen=True)
class CommandRanges:
    """The bounds of random velocity commands, and how long a robot may take to follow one."""

    slowest: tuple[float, float, float]  # forward and sideways in m/s, yaw rate in rad/s
    fastest: tuple[float, float, float]
    settling_time: float  # s after a new command that do not count as steady
    averaging_time: float  # s at least, of a mean velocity that the gait's sway does not spoil
    max_sideways: float = math.inf  # m/s², of a turn

    def sample(self, rng: np.random.Generator) -> Floats:
        """Draws a command uniformly, among those within the limit of sideways acceleration."""
        while True:
            velocity = rng.uniform(self.slowest, self.fastest)
            if abs(velocity[0] * velocity[2]) <= self.max_sideways:
                return velocity

    def at_pace(self, pace: float) -> Self:
        """Returns these ranges for another body, whose speeds go with its `BodyPlan.pace`."""
        slowest, fastest = ((pace * x, pace * y, yaw) for x, y, yaw in (self.slowest, self.fastest))
        return replace(self, slowest=slowest, fastest=fastest)


WALKING = CommandRanges((-0.8, -0.4, -1.0), (1.2, 0.4, 1.0), settling_time=1.5, averaging_time=1.0)
# Reversing from full speed takes a balancing robot about three seconds.
DRIVING = CommandRanges(
    (-2.5, 0, -2.0), (2.5, 0, 2.0), settling_time=3.5, averaging_time=0.4, max_sideways=2.5
)


def command_ranges(robot: Robot) -> CommandRanges:
    """Returns `DRIVING` if a leg has a wheel (a joint without stiffness), or else `WALKING`."""
    has_wheels = not robot.kp[robot.indices(robot.leg_joints)].all()
    return DRIVING if has_wheels else WALKING
