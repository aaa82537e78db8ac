"""Footsteps: where a foot can land, and its swing there. A point on the floor is x + iy (m)."""

import cmath
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from atlas_control.whole_body.dynamics import Dynamics
from atlas_core.arrays import Floats
from atlas_core.msgs.topics import FEET
from atlas_core.robot import Robot
from atlas_core.rotations import matrix_yaw, wrap

LEFT, RIGHT = 0, 1
MAX_STEP_LENGTH, MAX_STEP_WIDTH = 0.48, 0.64  # of the base's height
HOVER, LIFT = 0.3, 0.35  # of that height: how far from its place a foot is held, and how high
RAISED = 0.03  # m; a lower goal is on the floor
TOE_IN, TOE_OUT = 0.75, 0.9  # rad at most between the feet
PUSH_MARGIN = 1.5  # a push may not be over, so the foot is chosen for one that much harder
FOOT_GAP = 0.04  # m at least between the soles

APEX_AT, ARRIVE_AT = 0.5, 0.92  # shares of a swing: at its highest, and above the foothold
SINK = 0.006  # m below the floor that a foot aims for
SHORTEST = 0.07  # s; a nearer deadline would ask for more than a tick can follow
HOVER_TIME, HOVER_SPEED = 0.35, 0.5  # s and m/s, with which a raised foot follows its goal


class Foothold(NamedTuple):
    """A foot's position (m) and yaw (rad) on the floor."""

    place: complex
    yaw: float

    @classmethod
    def under(cls, position: Floats, rotation: Floats) -> "Foothold":
        return cls(complex(position[0], position[1]), matrix_yaw(rotation))

    @property
    def ahead(self) -> complex:
        return cmath.rect(1.0, self.yaw)

    def is_near(self, other: "Foothold", distance: float, angle: float) -> bool:
        return abs(self.place - other.place) < distance and abs(wrap(self.yaw - other.yaw)) < angle


class FootTarget(NamedTuple):
    """Where a foot is asked to be: on a foothold, or held above it."""

    foothold: Foothold
    height: float  # m above it


def mean_yaw(first: float, second: float) -> float:
    """Return the yaw halfway between two, by the shorter way round."""
    return first + wrap(second - first) / 2


def clamp(point: complex, lowest: complex, highest: complex) -> complex:
    """Return the nearest point within the rectangle that has these corners."""
    x, y = max(point.real, lowest.real), max(point.imag, lowest.imag)
    return complex(min(x, highest.real), min(y, highest.imag))


class LegGeometry:
    """Says where the legs can place the feet. It measures a symmetric pair at the home pose."""

    def __init__(self, robot: Robot, dynamics: Dynamics) -> None:
        left, right = (foot.position for foot in dynamics.feet)
        self.height = -float(left[2])  # m, of the base above the floor
        self.width = float(left[1] - right[1])  # m between the feet
        self.half_size = dynamics.soles[FEET[LEFT]].half_size
        self.joints, self.knees, self.ankles = [], [], []  # indices into `dynamics.joints`
        model, data = dynamics.body.model, dynamics.body.data
        for foot in FEET:
            chain = robot.urdf.joints_above(robot.target_frames[foot])[::-1]
            origins = np.array([data.oMi[model.getJointId(name)].translation for name in chain])
            from_hip, from_ankle = (np.linalg.norm(origins - origins[i], axis=1) for i in (0, -1))
            joints = [dynamics.joints.index(name) for name in chain]
            knee = int(np.minimum(from_hip, from_ankle).argmax())
            self.joints.append(joints)
            self.knees.append(joints[knee])
            self.ankles.append(joints[knee + 1 :])
        self.length = float(from_hip[-1])  # m from hip to ankle

    def region(self, side: int, turn: float, reach: float = 1.0) -> tuple[complex, complex]:
        """The corners of where a foot, turned by so much, can land. In the other foot's frame."""
        length, width = self.half_size.real, self.half_size.imag
        inner = FOOT_GAP + width * (1 + math.cos(turn)) + length * abs(math.sin(turn))
        stride, outer = reach * MAX_STEP_LENGTH * self.height, reach * MAX_STEP_WIDTH * self.height
        low, high = (inner, outer) if side == LEFT else (-outer, -inner)
        return complex(-stride, low), complex(stride, high)

    def nearest(self, side: int, target: FootTarget, other: Foothold) -> FootTarget:
        """Return the nearest that a foot can come to `target` while the other stays."""
        outwards, (place, yaw), height = 1 if side == LEFT else -1, *target
        turn = outwards * min(max(outwards * wrap(yaw - other.yaw), -TOE_IN), TOE_OUT)
        height = min(height, LIFT * self.height) if height > RAISED else 0.0
        beside, (lowest, highest) = outwards * 1j * self.width, self.region(side, turn)
        away = (place - other.place) / other.ahead - beside
        ahead, aside = highest.real, MAX_STEP_WIDTH * self.height - self.width
        if height:
            ahead, aside = HOVER * self.height, min(aside, HOVER * self.height)
        away = clamp(away, lowest - beside, highest - beside)
        away /= max(math.hypot(away.real / ahead, away.imag / aside), 1.0)
        offset = clamp(beside + away, lowest, highest)
        return FootTarget(Foothold(other.place + offset * other.ahead, other.yaw + turn), height)

    def recovery_foot(self, feet: Sequence[Foothold], capture: complex) -> int:
        """Choose the foot for a recovery step: the far one, unless it would cross the other."""
        near = min((LEFT, RIGHT), key=lambda side: abs(capture - feet[side].place))
        stance, middle = feet[near], (feet[LEFT].place + feet[RIGHT].place) / 2
        beyond = (middle + PUSH_MARGIN * (capture - middle) - stance.place) / stance.ahead
        outwards = beyond.imag if near == LEFT else -beyond.imag
        return near if outwards > self.half_size.imag else 1 - near

    def splay(self, left: Foothold, right: Foothold) -> complex:
        """By how much two footholds are not side by side (m)."""
        across = 1j * self.width * cmath.rect(1.0, mean_yaw(left.yaw, right.yaw))
        return left.place - right.place - across

    def beside(self, side: int, other: Foothold) -> Foothold:
        """Return the foothold of `side` that is next to `other`, as in the home pose."""
        outwards = 1j if side == LEFT else -1j
        return Foothold(other.place + outwards * self.width * other.ahead, other.yaw)

    def height_over(self, left: Foothold, right: Foothold) -> float:
        """How high the base can be while its weight passes from one foothold to the other (m)."""
        slant = min(0.8 * abs(self.splay(left, right)), 0.7 * self.length)
        return self.height - self.length + math.sqrt(self.length**2 - slant**2)


class SwingTrajectory:
    """A lifted foot's minimum-jerk trajectory, replanned each tick so that its end may move.

    Its arrays hold x, y, z (m) and yaw (rad).
    """

    def __init__(self, start: Foothold) -> None:
        self.position = np.array([start.place.real, start.place.imag, 0.0, start.yaw])
        self.velocity, self.acceleration = np.zeros((2, 4))

    @property
    def yaw(self) -> float:
        return float(self.position[3])

    def land(
        self, goal: Foothold, apex: float, age: float, duration: float, elapsed: float
    ) -> None:
        """Advance a swing that began `age` seconds ago."""
        rising = age < APEX_AT * duration
        across, upright = ARRIVE_AT * duration - age, (APEX_AT if rising else 1.0) * duration - age
        left = np.maximum([across, across, upright, across], SHORTEST)
        self._advance(self._error(goal, apex if rising else -SINK), left, elapsed)

    def hover(self, goal: Foothold, height: float, elapsed: float) -> None:
        """Advance towards a pose that is `height` above `goal`."""
        error = self._error(goal, height)
        across = max(HOVER_TIME, float(np.abs(error[:2]).max()) / HOVER_SPEED)
        upright = max(HOVER_TIME, abs(error[2]) / HOVER_SPEED)
        self._advance(error, np.array([across, across, upright, 2 * across]), elapsed)

    def _error(self, goal: Foothold, height: float) -> Floats:
        error = np.array([goal.place.real, goal.place.imag, height, goal.yaw]) - self.position
        error[3] = wrap(error[3])
        return error

    def _advance(self, error: Floats, left: Floats, elapsed: float) -> None:
        """Along the quintic that comes to rest at the goal in the time that is left."""
        jerk = ((60 * error / left - 36 * self.velocity) / left - 9 * self.acceleration) / left
        self.acceleration += jerk * elapsed
        self.velocity += self.acceleration * elapsed
        self.position += self.velocity * elapsed
