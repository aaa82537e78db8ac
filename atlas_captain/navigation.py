"""Steering to a pose on the floor, by odometry and `cmd_vel` alone."""

import cmath
import math
from typing import NamedTuple, Self

from atlas_core.behavior import Behavior
from atlas_core.msgs.types import MODES, Odometry
from atlas_core.rotations import heading, wrap

TOLERANCE = 0.04, math.radians(4)  # m and rad, at rest
AIM = 0.02, math.radians(2)  # within these it stops, and looks where it comes to rest
CARRYING_SLACK = 6.0  # times both of these, since a load cannot be borne for long
SETTLE_TIME = 1.5  # s
FAR = 0.8  # m beyond which it faces the way that it goes
SPEED, NEAR_SPEED, TURN_RATE = 0.7, 0.3, 0.8  # m/s, m/s and rad/s at most
GAIN, TURN_GAIN = 1.2, 1.5  # 1/s
LEAST_SPEED, LEAST_TURN_RATE = 0.12, 0.15  # a gait takes less than these for standing
SIDESTEP_TRIAL = 0.3  # m sideways that it asks for, before it concludes that it is on wheels
SIDESTEP_SHARE = 0.15  # of which a robot that can sidestep does at least this much

Velocity = tuple[float, float, float]
STAND = (0.0, 0.0, 0.0)


def follows_cmd_vel(behavior: Behavior) -> bool:
    """Whether a behavior can be steered by velocity commands."""
    return (behavior.balances or behavior.load is not None) and behavior.name not in MODES


class Pose2D(NamedTuple):
    """A position and a yaw on the floor."""

    x: float  # m
    y: float
    yaw: float  # rad

    @classmethod
    def of(cls, odometry: Odometry) -> Self:
        x, y, _ = odometry.position.tolist()
        return cls(x, y, float(heading(odometry.orientation)))

    def moved(self, by: "Pose2D") -> "Pose2D":
        """Return the pose that `by` describes in this pose's own frame."""
        way = complex(by.x, by.y) * cmath.rect(1, self.yaw)
        return Pose2D(self.x + way.real, self.y + way.imag, self.yaw + by.yaw)

    def way_to(self, other: "Pose2D") -> complex:
        """Return the offset to `other` in this pose's frame, as ahead + j * left."""
        return complex(other.x - self.x, other.y - self.y) * cmath.rect(1, -self.yaw)

    def errors(self, other: "Pose2D") -> tuple[float, float]:
        """Return the distance (m) and the difference in yaw (rad) to `other`."""
        return abs(self.way_to(other)), abs(wrap(other.yaw - self.yaw))


class Navigator:
    """A proportional go-to-pose controller, which finds out whether the robot can sidestep."""

    def __init__(self, goal: Pose2D, slack: float = 1.0) -> None:
        self.goal, self._slack = goal, slack
        self._resting_since: float | None = None
        self._last: tuple[float, float] | None = None  # stamp, and sideways speed asked for
        self._asked = self._done = 0.0  # m sideways
        self._rolls = self._on_the_spot = False

    def steer(self, odometry: Odometry) -> Velocity | None:
        """Return the next velocity command, or None once the robot rests at the goal."""
        here, now = Pose2D.of(odometry), odometry.stamp
        distance, angle = self.goal.errors(here)
        miss, misturn = distance / self._slack, angle / self._slack
        if self._resting_since is not None:
            if now - self._resting_since < SETTLE_TIME:
                return STAND
            if miss < TOLERANCE[0] and misturn < TOLERANCE[1]:
                return None
            self._resting_since, self._last, self._on_the_spot = None, None, False
        way, turn = here.way_to(self.goal), wrap(self.goal.yaw - here.yaw)
        self._on_the_spot |= self._rolls and miss < AIM[0]
        if misturn < AIM[1] and (miss < AIM[0] or self._on_the_spot):
            self._resting_since = now
            return STAND
        if self._on_the_spot:
            velocity = 0.0, 0.0, _turning(turn)
        elif distance > FAR or self._rolls:
            velocity = _facing(way)
        else:
            step = cmath.rect(_clamp(GAIN * distance, LEAST_SPEED, NEAR_SPEED), cmath.phase(way))
            step *= min(distance / AIM[0], 1.0)
            velocity = step.real, step.imag, _turning(turn)
        self._learn_whether_it_sidesteps(odometry, velocity[1])
        return velocity

    def _learn_whether_it_sidesteps(self, odometry: Odometry, asking: float) -> None:
        if self._last:
            elapsed, asked = odometry.stamp - self._last[0], self._last[1]
            self._asked += abs(asked) * elapsed
            self._done += odometry.linear_velocity[1] * elapsed * ((asked > 0) - (asked < 0))
        self._last = odometry.stamp, asking
        if self._asked > SIDESTEP_TRIAL:
            self._rolls = self._done < SIDESTEP_SHARE * self._asked
            self._asked = self._done = 0.0


def _facing(way: complex) -> Velocity:
    """Turn towards the goal, and go faster the better it is faced. A near one may be backed to."""
    direction = -1 if way.real < 0 and abs(way) < FAR else 1
    yaw_error = cmath.phase(way * direction)
    speed = _clamp(GAIN * abs(way), LEAST_SPEED, SPEED) * max(math.cos(yaw_error), 0) ** 6
    return direction * speed, 0.0, _turning(yaw_error)


def _turning(angle: float) -> float:
    least = LEAST_TURN_RATE * min(abs(angle) / AIM[1], 1.0)
    return math.copysign(_clamp(TURN_GAIN * abs(angle), least, TURN_RATE), angle)


def _clamp(value: float, lowest: float, highest: float) -> float:
    return min(max(value, lowest), highest)
