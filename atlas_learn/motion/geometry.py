"""Vectors and rotation matrices, over any leading axes. Quaternions are wxyz."""

import numpy as np

from atlas_core.arrays import Floats
from atlas_data.motion.bvh import about

X, Y, Z = np.eye(3)
_NEXT, _LAST = np.array([1, 2, 0]), np.array([2, 0, 1])


def length(vectors: Floats) -> Floats:
    """The Euclidean norm along the last axis."""
    return np.sqrt((vectors * vectors).sum(-1))


def unit(vectors: Floats) -> Floats:
    """Normalise vectors along the last axis. A zero vector stays zero."""
    return vectors / np.maximum(length(vectors), 1e-12)[..., None]


def cross(a: Floats, b: Floats) -> Floats:
    """The cross product, several times as fast as NumPy's on a few vectors."""
    return a.take(_NEXT, -1) * b.take(_LAST, -1) - a.take(_LAST, -1) * b.take(_NEXT, -1)


def rotated(rotations: Floats, vectors: Floats) -> Floats:
    """Apply each rotation matrix to its vector."""
    return (rotations @ vectors[..., None])[..., 0]


def inverse(rotations: Floats) -> Floats:
    """Invert rotation matrices, by transposing them."""
    return np.swapaxes(rotations, -1, -2)


def frame(up: Floats, left: Floats) -> Floats:
    """The rotation whose z axis is `up`, and whose y axis is as near `left` as can be."""
    up = unit(up)
    ahead = unit(cross(left, up))
    return np.stack([ahead, cross(up, ahead), up], axis=-1)


def nearest_axis(vector: Floats, within: float = np.pi) -> Floats:
    """The coordinate axis nearest to a direction, if it is within this angle; else itself."""
    vector = unit(vector)
    i = np.abs(vector).argmax()
    return np.eye(3)[i] * np.sign(vector[i]) if abs(vector[i]) > np.cos(within) else vector


def yaw_of(rotations: Floats) -> Floats:
    """The yaw of rotation matrices, read from the y axis so that any pitch leaves it unchanged."""
    return np.arctan2(-rotations[..., 0, 1], rotations[..., 1, 1])


def from_angles(angles: Floats) -> Floats:
    """Convert roll, pitch and yaw, as URDF defines them, to rotation matrices."""
    return about("z", angles[..., 2]) @ about("y", angles[..., 1]) @ about("x", angles[..., 0])


def from_quaternions(quaternions: Floats) -> Floats:
    """Convert quaternions of any length to rotation matrices."""
    quaternions = unit(quaternions)[..., None, :]
    w, axis = quaternions[..., :1], quaternions[..., 1:]
    twice = 2 * cross(axis, np.eye(3))
    return inverse(np.eye(3) + w * twice + cross(axis, twice))


def to_quaternions(rotations: Floats) -> Floats:
    """Convert a sequence of matrices (T, 3, 3) to quaternions, without flips of sign."""
    trace = np.trace(rotations, axis1=1, axis2=2)
    outer = np.empty((len(rotations), 4, 4))  # 4 q qᵀ, whose largest row is the best conditioned
    outer[:, 0, 0] = 1 + trace
    outer[:, 0, 1:] = outer[:, 1:, 0] = (rotations - inverse(rotations))[:, _LAST, _NEXT]
    outer[:, 1:, 1:] = rotations + inverse(rotations) + (1 - trace)[:, None, None] * np.eye(3)
    rows = outer.diagonal(axis1=1, axis2=2).argmax(1)
    return unflipped(unit(outer[np.arange(len(outer)), rows]))


def unflipped(quaternions: Floats) -> Floats:
    """Choose the signs of a sequence of quaternions so that it can be interpolated."""
    agreement = np.r_[quaternions[0, 0], (quaternions[1:] * quaternions[:-1]).sum(1)]
    return quaternions * np.cumprod(np.where(agreement < 0, -1.0, 1.0))[:, None]
