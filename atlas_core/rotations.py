"""Rotations that the control loops need, over any leading axes. Quaternions are wxyz."""

import math

import numpy as np
from numpy.typing import ArrayLike

from atlas_core.arrays import Array, Floats, namespace_of


def wrap(angle: Array) -> Array:
    """The equivalent angle in [-π, π)."""
    return (angle + math.pi) % math.tau - math.pi


def wrap_where(continuous: Array, angle: Array) -> Array:
    """Like `wrap`, for the entries where `continuous` is 1; those where it is 0 stay."""
    return angle - continuous * math.tau * ((angle + math.pi) // math.tau)


def gravity_in_body(orientation: Array) -> Array:
    """The unit vector that points down, in the frame of a body with this orientation."""
    w, x, y, z = (orientation[..., i] for i in range(4))
    down = [2 * (w * y - x * z), -2 * (y * z + w * x), 2 * (x * x + y * y) - 1]
    return namespace_of(orientation).stack(down, axis=-1)


def roll_pitch(down: Array) -> Array:
    """A body's roll and pitch as ZYX Euler angles, from the direction of gravity in its frame."""
    xp, (x, y, z) = namespace_of(down), (down[..., i] for i in range(3))
    return xp.stack([xp.atan2(-y, -z), xp.atan2(x, xp.hypot(y, z))], axis=-1)


def tilt_of(orientation: Array) -> Array:
    """The angle of a body's z axis from the vertical."""
    xp = namespace_of(orientation)
    return xp.acos(xp.clip(-gravity_in_body(orientation)[..., 2], -1.0, 1.0))


def pitch_of(orientation: Array) -> Array:
    """A body's pitch, as the angle of gravity about its y axis. It spans ±π, for flips."""
    down = gravity_in_body(orientation)
    return namespace_of(orientation).atan2(down[..., 0], -down[..., 2])


def heading(orientation: Array) -> Array:
    """The angle of a body's x axis about the vertical."""
    w, x, y, z = (orientation[..., i] for i in range(4))
    return namespace_of(orientation).atan2(2 * (w * z + x * y), 1 - 2 * (y * y + z * z))


def quaternion_yaw(orientation: Array) -> Array:
    """The yaw of a swing-twist decomposition about z. Unlike `heading`, it suits a lying body."""
    return 2 * namespace_of(orientation).atan2(orientation[..., 3], orientation[..., 0])


def matrix_yaw(rotation: Floats) -> float:
    """The same as `quaternion_yaw`, for one rotation matrix and within ±π."""
    return math.atan2(rotation[1, 0] - rotation[0, 1], rotation[0, 0] + rotation[1, 1])


def yaw_rotation(yaw: float) -> Floats:
    """The matrix of a rotation by `yaw` about z."""
    cos, sin = math.cos(yaw), math.sin(yaw)
    return np.array([[cos, -sin, 0.0], [sin, cos, 0.0], [0.0, 0.0, 1.0]])


def world_x_in_body(orientation: Array) -> Array:
    """The world's x axis, in the frame of a body with this orientation."""
    w, x, y, z = (orientation[..., i] for i in range(4))
    ahead = [1 - 2 * (y * y + z * z), 2 * (x * y - w * z), 2 * (x * z + w * y)]
    return namespace_of(orientation).stack(ahead, axis=-1)


def rotation_matrix(orientation: Array) -> Array:
    """The matrix of a quaternion: its columns are a body's axes in the world."""
    xp = namespace_of(orientation)
    ahead, up = world_x_in_body(orientation), -gravity_in_body(orientation)
    return xp.stack([ahead, xp.linalg.cross(up, ahead), up], axis=-2)


def rotate_about_z(orientation: Array, yaw: Array) -> Array:
    """The orientation after a rotation by `yaw` about the world's z axis."""
    xp = namespace_of(orientation)
    cos, sin = xp.cos(yaw / 2), xp.sin(yaw / 2)
    w, x, y, z = (orientation[..., i] for i in range(4))
    parts = [cos * w - sin * z, cos * x - sin * y, cos * y + sin * x, cos * z + sin * w]
    return xp.stack(parts, axis=-1)


def angle_between(first: Array, second: Array) -> Array:
    """The size of the smallest rotation from one orientation to the other."""
    xp = namespace_of(first)
    return 2 * xp.acos(xp.clip(xp.abs(xp.sum(first * second, axis=-1)), max=1.0))


def unflipped(quaternions: Floats, before: ArrayLike = (1, 0, 0, 0)) -> Floats:
    """Choose the signs of a sequence that follows `before`, so that it can be interpolated."""
    agreement = (quaternions * np.vstack([before, quaternions[:-1]])).sum(axis=1)
    return quaternions * np.cumprod(np.where(agreement < 0, -1.0, 1.0))[:, None]


def in_heading_frame(vector_world: Array, yaw: Array) -> Array:
    """A world vector as seen from the level frame that is turned by `yaw`."""
    xp = namespace_of(vector_world)
    cos, sin = xp.cos(yaw), xp.sin(yaw)
    x, y, z = (vector_world[..., i] for i in range(3))
    return xp.stack([cos * x + sin * y, cos * y - sin * x, z], axis=-1)
