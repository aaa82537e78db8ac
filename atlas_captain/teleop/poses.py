"""The few operations on poses that teleoperation needs. Every frame here has z up."""

import math
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
import pinocchio

from atlas_core.arrays import Floats
from atlas_core.msgs.types import FARTHEST

Pose: TypeAlias = pinocchio.SE3


def pose_of(numbers: Sequence[float] | Floats) -> Pose | None:
    """Make a pose from xyz and wxyz, or return None if those numbers are not a valid one."""
    position, quaternion = np.array(numbers[:3], dtype=float), list(map(float, numbers[3:]))
    if not (math.hypot(*position) < FARTHEST and 1e-6 < math.hypot(*quaternion) < 1e6):
        return None
    return Pose(pinocchio.Quaternion(*quaternion).normalized().matrix(), position)


def quaternion_of(pose: Pose) -> Floats:
    """Return a pose's orientation as a quaternion, wxyz."""
    return np.roll(pinocchio.Quaternion(pose.rotation).coeffs(), 1)


def pose_distance(first: Pose, second: Pose) -> tuple[float, float]:
    """Return the distance (m) and the angle (rad) between two poses."""
    turn = pinocchio.log3(first.rotation @ second.rotation.T)
    return math.dist(first.translation, second.translation), math.hypot(*turn)


def displaced(pose: Pose, shift: Floats, turn: Floats, axes: Floats) -> Pose:
    """Shift a pose, and rotate it about its own origin. Both are along the columns of `axes`."""
    return Pose(axes @ turn @ axes.T @ pose.rotation, pose.translation + axes @ shift)
