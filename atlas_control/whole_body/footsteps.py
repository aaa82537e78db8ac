"""Places on the floor, and the legs that reach them. A point on the floor is x + iy, in metres."""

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
MAX_STEP_LENGTH, MAX_STEP_WIDTH = (
    0.48,
    0.64,
)  # of the base's height: the most that feet are apart, each way
HOVER, LIFT = 0.3, 0.35  # of that height: how far from its place a foot is held, and how high
RAISED = 0.03  # m; a lower goal is on the floor
TOE_IN, TOE_OUT = 0.75, 0.9  # rad at most between the feet
PUSH_MARGIN = 1.5  # a push may not be over, so the foot is chosen for one that much harder
FOOT_GAP = 0.04  # m at least between the soles


class Foothold(NamedTuple):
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
    foothold: Foothold
    height: float  # m above it


def yaw_rotation(yaw: float) -> Floats:
    cos, sin = math.cos(yaw), math.sin(yaw)
    return np.array([[cos, -sin, 0.0], [sin, cos, 0.0], [0.0, 0.0, 1.0]])


def mean_yaw(first: float, second: float) -> float:
    return first + wrap(second - first) / 2


def clamp(point: complex, lowest: complex, highest: complex) -> complex:
    x, y = max(point.real, lowest.real), max(point.imag, lowest.imag)
    return complex(min(x, highest.real), min(y, highest.imag))


class LegGeometry:
    """The measures of a pair of like legs, taken from the model at its home pose."""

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
        """The nearest that a foot can come to a wish while the other stays."""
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
        """The one further from a fall, unless it would have to cross the other."""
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
        outwards = 1j if side == LEFT else -1j
        return Foothold(other.place + outwards * self.width * other.ahead, other.yaw)

    def height_over(self, left: Foothold, right: Foothold) -> float:
        """How high the base can be while its weight passes from one foothold to the other (m)."""
        slant = min(0.8 * abs(self.splay(left, right)), 0.7 * self.length)
        return self.height - self.length + math.sqrt(self.length**2 - slant**2)
