"""Linear algebra for use inside kernels. At these sizes plain loops are quicker than BLAS."""

import math

import numpy as np

from atlas_control.kernels import in_kernels
from atlas_core.arrays import Floats


@in_kernels
def dot(first: Floats, second: Floats) -> float:
    """Return the inner product, over the length of `first`."""
    total = 0.0
    for i in range(len(first)):
        total += first[i] * second[i]
    return total


@in_kernels
def norm(vector: Floats) -> float:
    """Return the Euclidean length."""
    return math.sqrt(dot(vector, vector))


@in_kernels
def matvec(matrix: Floats, vector: Floats) -> Floats:
    """Return `matrix @ vector`."""
    product = np.empty(len(matrix))
    for row in range(len(matrix)):
        product[row] = dot(matrix[row], vector)
    return product


@in_kernels
def matmul(first: Floats, second: Floats) -> Floats:
    """Return `first @ second`."""
    product = np.empty((len(first), second.shape[1]))
    for row in range(len(first)):
        for column in range(second.shape[1]):
            product[row, column] = dot(first[row], second[:, column])
    return product


@in_kernels
def cross(first: Floats, second: Floats) -> tuple[float, float, float]:
    """Return the cross product as a tuple, which needs no memory."""
    x, y, z, u, v, w = first[0], first[1], first[2], second[0], second[1], second[2]
    return y * w - z * v, z * u - x * w, x * v - y * u


@in_kernels
def clamp(value: float, lowest: float, highest: float) -> float:
    """Return the nearest value within the bounds. Not-a-number stays so."""
    return lowest if value < lowest else highest if value > highest else value


@in_kernels
def exp3(turn: Floats) -> Floats:
    """Return the matrix of a rotation vector, by Rodrigues' formula."""
    angle, rotation = norm(turn) + 1e-30, np.empty((3, 3))
    along, across = 2 * (math.sin(angle / 2) / angle) ** 2, math.sin(angle) / angle
    for i in range(3):
        j, k = (i + 1) % 3, (i + 2) % 3
        rotation[i, i] = along * turn[i] ** 2 + math.cos(angle)
        rotation[j, k] = along * turn[j] * turn[k] - across * turn[i]
        rotation[k, j] = along * turn[j] * turn[k] + across * turn[i]
    return rotation


@in_kernels
def quaternion(rotation: Floats) -> Floats:
    """Return a matrix's unit quaternion as xyzw, by Shepperd's method, which is sound near π."""
    r, q, i = rotation, np.empty(4), 0
    trace = r[0, 0] + r[1, 1] + r[2, 2]
    for axis in range(3):
        j, k = (axis + 1) % 3, (axis + 2) % 3
        q[axis], i = r[k, j] - r[j, k], axis if r[axis, axis] > r[i, i] else i
    q[3] = 1 + trace
    if r[i, i] > trace:
        q[3], j, k = q[i], (i + 1) % 3, (i + 2) % 3
        q[i], q[j], q[k] = 1 + 2 * r[i, i] - trace, r[i, j] + r[j, i], r[i, k] + r[k, i]
    return q / norm(q)


@in_kernels
def log3(rotation: Floats) -> Floats:
    """Return a matrix's rotation vector."""
    q = quaternion(rotation)
    sine = norm(q[:3]) + 1e-30
    return q[:3] * math.copysign(2 * math.atan2(sine, abs(q[3])) / sine, q[3])


@in_kernels
def assign(target: Floats, values: Floats) -> None:
    """Copy `values` to the start of `target`. A slice assignment takes seconds to compile."""
    for index in np.ndindex(values.shape):
        target[index] = values[index]
