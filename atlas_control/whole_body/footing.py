"""Places on the floor, and the legs that reach them. A point on the floor is x + iy, in metres."""

import cmath
import math
from typing import NamedTuple

import numpy as np
import pinocchio

from atlas_control.whole_body.dynamics import Dynamics
from atlas_control.whole_body.goals import FEET
from atlas_core.arrays import Floats
from atlas_core.errors import AtlasError
from atlas_core.robot import Robot
from atlas_core.rotations import wrap

LEFT, RIGHT = 0, 1
STRIDE, STRADDLE, LIFT = 0.55, 0.68, 0.45  # of the base's height: the most that feet are apart
SPLAY = 0.9  # rad at most between the feet
FOOT_GAP = 0.04  # m at least between the soles
SOLE_TOLERANCE = 0.01  # m


class Foothold(NamedTuple):
    place: complex
    yaw: float

    @classmethod
    def under(cls, position: Floats, rotation: Floats) -> "Foothold":
        return cls(complex(position[0], position[1]), yaw_of(rotation))

    @property
    def ahead(self) -> complex:
        return cmath.rect(1.0, self.yaw)

    def is_near(self, other: "Foothold", distance: float, angle: float) -> bool:
        return abs(self.place - other.place) < distance and abs(wrap(self.yaw - other.yaw)) < angle


def yaw_of(rotation: Floats) -> float:
    """The turn about the vertical that is left once a tilt is undone by the shortest way."""
    return math.atan2(rotation[1, 0] - rotation[0, 1], rotation[0, 0] + rotation[1, 1])


def level(yaw: float) -> Floats:
    cos, sin = math.cos(yaw), math.sin(yaw)
    return np.array([[cos, -sin, 0.0], [sin, cos, 0.0], [0.0, 0.0, 1.0]])


def mean_yaw(first: float, second: float) -> float:
    return first + wrap(second - first) / 2


def clamp(point: complex, lowest: complex, highest: complex) -> complex:
    x, y = max(point.real, lowest.real), max(point.imag, lowest.imag)
    return complex(min(x, highest.real), min(y, highest.imag))


class Legs:
    """The measures of a pair of like legs, taken from the model at its home pose."""

    def __init__(self, robot: Robot, dynamics: Dynamics) -> None:
        left, right = (foot.position for foot in dynamics.feet)
        self.height = -float(left[2])  # m, of the base above the floor
        self.width = float(left[1] - right[1])  # m between the feet
        self.half_size = _half_size(robot, dynamics)  # of a sole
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
        stride, outer = reach * STRIDE * self.height, reach * STRADDLE * self.height
        low, high = (inner, outer) if side == LEFT else (-outer, -inner)
        return complex(-stride, low), complex(stride, high)

    def nearest(self, side: int, wish: Foothold, other: Foothold) -> Foothold:
        """The foothold within reach of the other foot that is nearest to a wish."""
        turn = min(max(wrap(wish.yaw - other.yaw), -SPLAY), SPLAY)
        offset = clamp((wish.place - other.place) / other.ahead, *self.region(side, turn))
        return Foothold(other.place + offset * other.ahead, other.yaw + turn)

    def beside(self, side: int, other: Foothold) -> Foothold:
        outwards = 1j if side == LEFT else -1j
        return Foothold(other.place + outwards * self.width * other.ahead, other.yaw)

    def height_over(self, left: Foothold, right: Foothold) -> float:
        """How high the base can be while its weight passes from one foothold to the other (m)."""
        across = 1j * self.width * cmath.rect(1.0, mean_yaw(left.yaw, right.yaw))
        slant = min(0.8 * abs(left.place - right.place - across), 0.7 * self.length)
        return self.height - self.length + math.sqrt(self.length**2 - slant**2)


def _half_size(robot: Robot, dynamics: Dynamics) -> complex:
    link, model, data = robot.target_frames[FEET[LEFT]], dynamics.body.model, dynamics.body.data
    above = robot.urdf.joints_above(link)
    feet = [foot for foot in robot.file.feet if robot.urdf.joints_above(foot) == above]
    if feet:
        foot = pinocchio.updateFramePlacement(
            model, data, model.getFrameId(feet[0], pinocchio.BODY)
        )
        in_sole, spheres = (
            dynamics.feet[LEFT].pose.actInv(foot),
            robot.urdf.contact_spheres(feet[0]),
        )
        points = spheres[:, :3] @ in_sole.rotation.T + in_sole.translation
        heights = points[:, 2] - spheres[:, 3]
        sole = points[heights < heights.min() + SOLE_TOLERANCE, :2]
        half = np.minimum(sole.max(axis=0), -sole.min(axis=0))
        if abs(heights.min()) < SOLE_TOLERANCE and half.min() > SOLE_TOLERANCE:
            return complex(*half)
    raise AtlasError(f"{robot.path}: the target frame '{link}' is not in the middle of a flat sole")
