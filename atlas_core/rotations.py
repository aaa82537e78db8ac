"""Rotations that the control loops need, over any leading axes. Quaternions are wxyz."""

import math

from atlas_core.arrays import Array, namespace_of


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


def heading(orientation: Array) -> Array:
    """The angle of a body's x axis about the vertical."""
    w, x, y, z = (orientation[..., i] for i in range(4))
    return namespace_of(orientation).atan2(2 * (w * z + x * y), 1 - 2 * (y * y + z * z))


def in_heading_frame(vector_world: Array, yaw: Array) -> Array:
    """A world vector as seen from the level frame that is turned by `yaw`."""
    xp = namespace_of(vector_world)
    cos, sin = xp.cos(yaw), xp.sin(yaw)
    x, y, z = (vector_world[..., i] for i in range(3))
    return xp.stack([cos * x + sin * y, cos * y - sin * x, z], axis=-1)
