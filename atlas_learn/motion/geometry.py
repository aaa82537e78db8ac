"""Vectors and rotation matrices, one or a sequence of them. Quaternions are wxyz.

The conversions are SciPy's. Ubuntu 24.04 has SciPy 1.11, whose `Rotation` takes only xyzw and at
most one leading axis.
"""

import warnings

import numpy as np
from scipy.spatial.transform import Rotation

from atlas_core.arrays import Floats
from atlas_core.rotations import unflipped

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


def about(axis: str, angles: Floats) -> Floats:
    """Make the matrices that rotate by these angles about "x", "y" or "z"."""
    rotations = Rotation.from_euler(axis, np.array(angles).reshape(-1, 1))
    return rotations.as_matrix().reshape(*np.shape(angles), 3, 3)


def from_angles(angles: Floats) -> Floats:
    """Convert roll, pitch and yaw, as URDF defines them, to rotation matrices."""
    return Rotation.from_euler("xyz", angles).as_matrix()


def to_angles(rotations: Floats) -> Floats:
    """Convert rotation matrices to roll, pitch and yaw. In gimbal lock the yaw is 0."""
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return Rotation.from_matrix(rotations).as_euler("xyz")


def from_quaternions(quaternions: Floats) -> Floats:
    """Convert quaternions of any length to rotation matrices. Four zeros mean no rotation."""
    xyzw = np.roll(quaternions, -1, axis=-1)
    xyzw[..., 3] += ~xyzw.any(-1)
    return Rotation.from_quat(xyzw).as_matrix()


def to_quaternions(rotations: Floats) -> Floats:
    """Convert a sequence of matrices (T, 3, 3) to quaternions, without flips of sign."""
    return unflipped(np.roll(Rotation.from_matrix(rotations).as_quat(), 1, axis=-1))
