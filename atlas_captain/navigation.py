"""Steering to a pose on the floor, by odometry and `cmd_vel` alone."""

import cmath
import math
from collections.abc import Mapping
from typing import NamedTuple, Self

from atlas_core.behavior import Behavior
from atlas_core.msgs.types import MODES, Odometry
from atlas_core.rotations import heading, wrap

TOLERANCE = 0.04, math.radians(4)  # m and rad, at rest
CARRYING_TOLERANCE = 0.24, math.radians(24)  # since a load cannot be borne for long
AIM = 0.5  # of the tolerance, within which it stops and looks where it comes to rest
CLOSE = 0.02, math.radians(2)  # m and rad, within which the commands fade out
SETTLE_TIME = 1.5  # s
FAR = 0.8  # m beyond which it faces the way that it goes
SPEED, NEAR_SPEED, TURN_RATE = 0.7, 0.3, 0.8  # m/s, m/s and rad/s at most
GAIN, TURN_GAIN = 1.2, 1.5  # 1/s
LEAST_SPEED, LEAST_TURN_RATE = 0.12, 0.15  # a gait takes less than these for standing
STILL = 0.08, 0.15  # m/s and rad/s, under which the robot has ignored a command
REACTION_TIME = 0.8  # s for which it may do so, before the least commands are raised
BOOST_STEP, MAX_BOOST = 1.6, 4.0
PROGRESS = 0.03, math.radians(3)  # m or rad to be gained within the patience
PATIENCE, NEAR_PATIENCE = 10.0, 30.0  # s; the last few centimetres can take many tries
NEAR_GOAL = 0.15  # m
DETOUR_PROGRESS = 0.3  # m to be covered within the patience, on a way that is not straight
SIDESTEP_TRIAL = 0.3  # m sideways that it asks for, before it concludes that it is on wheels
SIDESTEP_SHARE = 0.15  # of which a robot that can sidestep does at least this much

Velocity = tuple[float, float, float]
STAND = (0.0, 0.0, 0.0)


def follows_cmd_vel(behavior: Behavior) -> bool:
    """Whether a behavior can be steered by velocity commands."""
    return (behavior.balances or behavior.load is not None) and behavior.name not in MODES


def gaits(records: Mapping[str, Behavior]) -> list[str]:
    """The behaviors that can be steered with empty arms."""
    return [name for name, each in records.items() if follows_cmd_vel(each) and not each.load]


def climber_for(gait: Behavior, records: Mapping[str, Behavior]) -> Behavior | None:
    """The gait that takes stairs in place of this one. None can, if the arms are in use."""
    if gait.load or gait.whole_body_groups:
        return None
    return next(
        (records[name] for name in (gait.name, *gaits(records)) if records[name].climbs), None
    )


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


class GaitResponse:
    """Finds out how a gait answers velocity commands: which it ignores, and if it can sidestep."""

    def __init__(self) -> None:
        self.boost = 1.0  # times the least speed and turn rate, to get past the gait's dead band
        self.rolls = False
        self._last: tuple[float, Velocity] | None = None  # the stamp, and what was asked then
        self._moved_at = 0.0
        self._asked = self._done = 0.0  # m sideways

    def pause(self) -> None:
        self._last = None

    def observe(self, odometry: Odometry, asking: Velocity) -> None:
        now, (forward, sideways, _) = odometry.stamp, odometry.linear_velocity
        spin = abs(odometry.angular_velocity[2])
        if self._last is None or math.hypot(forward, sideways) > STILL[0] or spin > STILL[1]:
            self._moved_at = now
        if self._last:
            self._asked += self._last[1][1] * (now - self._last[0])
            self._done += sideways * (now - self._last[0])
        self._last = now, asking
        if now - self._moved_at > REACTION_TIME and self.boost < MAX_BOOST:
            self.boost, self._moved_at = min(self.boost * BOOST_STEP, MAX_BOOST), now
            self._asked = self._done = 0.0
        elif abs(self._asked) > SIDESTEP_TRIAL:
            if self._done / self._asked < SIDESTEP_SHARE:
                self.rolls, self.boost = True, 1.0
            self._asked = self._done = 0.0


class Navigator:
    """A proportional go-to-pose controller, which adapts to the gait and notices a stall."""

    def __init__(
        self, goal: Pose2D, tolerance: tuple[float, float] = TOLERANCE, *, corrects: bool = True
    ) -> None:
        """Unless it `corrects`, it ends wherever the robot first comes to rest."""
        self.goal, self._tolerance, self._response = goal, tolerance, GaitResponse()
        self._resting_since: float | None = None
        self._corrects, self._on_the_spot = corrects, False
        self._best, self._gained_at = (math.inf, math.inf), 0.0  # its least errors, and when
        self._passed = complex(math.inf)  # where it last made progress on a detour
        self.is_stalled = False

    def steer(self, odometry: Odometry, waypoint: complex | None = None) -> Velocity | None:
        """Return the next velocity command, or None once the robot rests at the goal.

        A `waypoint`, as x + jy in `odom`, is to be headed for in place of the goal.
        """
        here, now, response = Pose2D.of(odometry), odometry.stamp, self._response
        if waypoint is not None:
            return self._detour(here, now, waypoint)
        distance, angle = self.goal.errors(here)
        miss, misturn = distance / self._tolerance[0], angle / self._tolerance[1]
        self._watch_progress(now, distance, angle)
        if self._resting_since is not None:
            if now - self._resting_since < SETTLE_TIME:
                return STAND
            if max(miss, misturn) < 1 or not self._corrects:
                return None
            self._resting_since, self._on_the_spot = None, False
        way, turn = here.way_to(self.goal), wrap(self.goal.yaw - here.yaw)
        self._on_the_spot |= response.rolls and miss < AIM
        if misturn < AIM and (miss < AIM or self._on_the_spot):
            self._resting_since = now
            response.pause()
            return STAND
        least, is_boosted = response.boost * LEAST_SPEED, response.boost > 1
        if self._on_the_spot:
            velocity = 0.0, 0.0, self._turning(turn)
        elif response.rolls or (distance > FAR and not is_boosted):
            velocity = self._facing(way)
        else:
            step = cmath.rect(max(min(GAIN * distance, NEAR_SPEED), least), cmath.phase(way))
            if not is_boosted:  # otherwise it treads about the goal, since it may turn only so
                step *= min(distance / CLOSE[0], 1.0)
            velocity = step.real, step.imag, self._turning(turn)
        response.observe(odometry, velocity)
        return velocity

    def _detour(self, here: Pose2D, now: float, waypoint: complex) -> Velocity:
        if abs((place := complex(here.x, here.y)) - self._passed) > DETOUR_PROGRESS:
            self._passed, self._gained_at, self._best = place, now, (math.inf, math.inf)
        self.is_stalled = now - self._gained_at > PATIENCE
        self._response.pause()  # the map may slow the robot, which says nothing of its gait
        yaw_error = cmath.phase(here.way_to(Pose2D(waypoint.real, waypoint.imag, 0.0)))
        speed = _clamp(abs(waypoint - place), NEAR_SPEED, SPEED)
        return speed * max(math.cos(yaw_error), 0) ** 6, 0.0, self._turning(yaw_error)

    def _watch_progress(self, now: float, distance: float, angle: float) -> None:
        if distance < self._best[0] - PROGRESS[0]:
            self._best, self._gained_at = (distance, angle), now
        elif angle < self._best[1] - PROGRESS[1]:
            self._best, self._gained_at = (self._best[0], angle), now
        is_near = distance < NEAR_GOAL + self._tolerance[0]
        self.is_stalled = now - self._gained_at > (NEAR_PATIENCE if is_near else PATIENCE)

    def _facing(self, way: complex) -> Velocity:
        """Turn towards the goal, and go faster the better it is faced. It backs to a near one."""
        direction = -1 if way.real < 0 and abs(way) < FAR else 1
        yaw_error = cmath.phase(way * direction)
        speed = _clamp(GAIN * abs(way), self._response.boost * LEAST_SPEED, SPEED)
        return direction * speed * max(math.cos(yaw_error), 0) ** 6, 0.0, self._turning(yaw_error)

    def _turning(self, angle: float) -> float:
        least = self._response.boost * LEAST_TURN_RATE * min(abs(angle) / CLOSE[1], 1.0)
        return math.copysign(_clamp(TURN_GAIN * abs(angle), least, TURN_RATE), angle)


def _clamp(value: float, lowest: float, highest: float) -> float:
    return min(max(value, lowest), highest)
