"""A dual active-set solver for strictly convex QPs (Goldfarb and Idnani, 1983).

With H = Uᵀ U and u = U x, the QP seeks the point nearest to the unconstrained minimum. From there,
the solver takes in the most violated constraint, and drops those whose multipliers fall to zero.
A constraint is transformed only when it enters. Few ever do, so a solver that transforms them all
takes four times as long. Soft constraints are as in DAQP (Arnström, Bemporad and Axehill, 2022).
"""

import math

import numpy as np

from atlas_control.kernels import OutIntegers, OutMatrix, OutVector, in_kernels, kernel
from atlas_control.linalg import assign, dot, norm
from atlas_core.arrays import Floats, Mask

HARD, EQUAL, SOFT = 0, 5, 8  # the kinds of constraint, with DAQP's numbers
SOLVED, INFEASIBLE, TOO_LONG, ILL_FORMED = range(4)
SOFTNESS = 1e-4  # a soft constraint gives way by this share of what it holds back
TOLERANCE, BROKEN = 1e-6, 1e-2  # of a constraint, in its own unit: it is met, and it is not
NEGLIGIBLE = 3e-6  # the length in u under which a row is zero but for rounding
DEPENDENT = 1e-11  # the squared sine of the angle under which a normal lies in the span of others
MAX_ITERATIONS = 1000


@in_kernels
def _factor(matrix: OutMatrix) -> None:
    """Overwrite the upper triangle with the Cholesky factor U."""
    for k in range(len(matrix)):
        pivot = matrix[k, k:]
        pivot *= 1 / math.sqrt(pivot[0])
        for i in range(1, len(pivot)):
            share = pivot[i]
            if share != 0:
                row, rest = matrix[k + i, k + i :], pivot[i:]
                for j in range(len(rest)):
                    row[j] -= share * rest[j]


@in_kernels
def _forward(factor: OutMatrix, vector: OutVector) -> None:
    """Overwrite `vector` with U⁻ᵀ vector."""
    for k in range(len(vector)):
        vector[k] = share = vector[k] / factor[k, k]
        if share != 0:
            row, rest = factor[k, k + 1 :], vector[k + 1 :]
            for j in range(len(rest)):
                rest[j] -= share * row[j]


@in_kernels
def _backward(factor: OutMatrix, vector: OutVector) -> None:
    """Overwrite `vector` with U⁻¹ vector."""
    for k in range(len(vector) - 1, -1, -1):
        vector[k] = (vector[k] - dot(vector[k + 1 :], factor[k, k + 1 :])) / factor[k, k]


@in_kernels
def _extend(gram: OutMatrix, normals: OutMatrix, k: int, kind: int) -> Floats:
    """Add the normal `k` to the factor of the Gram matrix. Returns its column over the diagonal."""
    column = np.empty(k)
    for i in range(k):
        column[i] = dot(normals[i], normals[k])
    _forward(gram, column)
    assign(gram[:, k], column)
    rest = dot(normals[k], normals[k]) + SOFTNESS * (kind == SOFT) - dot(column, column)
    gram[k, k] = math.sqrt(max(rest, 0.0))
    return column


@in_kernels
def _most_violated(
    x: OutVector, rows: OutMatrix, lower: OutVector, upper: OutVector, among: Mask, most: float
) -> int:
    """The constraint that is off by the most, if that is over `most`, or else -1."""
    worst = -1
    for i in range(len(lower)):
        if among[i]:
            value = x[i] if i < len(x) else dot(x, rows[i - len(x)])
            excess = max(value - upper[i], lower[i] - value)
            if excess > most:
                worst, most = i, excess
    return worst


@in_kernels
def _outcome(
    x: OutVector, rows: OutMatrix, lower: OutVector, upper: OutVector, kinds: OutIntegers
) -> int:
    """Check the end, since the search sees neither crossed bounds nor its own rounding."""
    is_finite = math.isfinite(norm(x) + norm(rows.ravel()))
    if not is_finite or math.isnan(norm(lower) + norm(upper)):
        return ILL_FORMED
    return (
        SOLVED if _most_violated(x, rows, lower, upper, kinds != SOFT, BROKEN) < 0 else INFEASIBLE
    )


@kernel
def minimize(
    x: OutVector,
    hessian: OutMatrix,
    gradient: OutVector,
    rows: OutMatrix,
    lower: OutVector,
    upper: OutVector,
    kinds: OutIntegers,
) -> int:
    """Fill `x` with the solution of a `Problem`, and return the outcome."""
    size, total, factor, nearest = len(x), len(lower), hessian.copy(), -gradient
    _factor(factor)
    _forward(factor, nearest)
    # The active set: unit normals in u, their Gram matrix's factor, multipliers and constraints.
    normals, gram = np.empty((total + 1, size)), np.empty((total + 1, total + 1))
    multipliers, active, count = np.empty(total + 1), np.empty(total + 1, np.intp), 0
    idle, equalities, iterations = np.ones(total, np.bool_), 0, 0
    while True:
        assign(x, nearest)
        for k in range(count):
            for j in range(size):
                x[j] -= multipliers[k] * normals[k, j]
        _backward(factor, x)
        while equalities < total and kinds[equalities] != EQUAL:
            equalities += 1
        new = (
            equalities
            if equalities < total
            else _most_violated(x, rows, lower, upper, idle, TOLERANCE)
        )
        if new < 0:
            return _outcome(x, rows, lower, upper, kinds)
        equalities, idle[new], normal = equalities + 1, False, normals[count]
        for j in range(size):
            normal[j] = rows[new - size, j] if new >= size else j == new
        value = dot(normal, x)
        sign, excess = (1, value - upper[new]) if value > upper[new] else (-1, lower[new] - value)
        _forward(factor, normal)
        length = norm(normal) + 1e-30
        normal *= 0.0 if length < NEGLIGIBLE and new >= size else sign / length
        active[count], multipliers[count], excess = new, 0.0, excess / length

        while True:  # raise its multiplier until it holds, or until another's reaches zero
            iterations += 1
            column = _extend(gram, normals, count, kinds[new])
            curvature = gram[count, count] ** 2
            if curvature <= DEPENDENT and excess * length <= TOLERANCE and multipliers[count] == 0:
                break  # the others imply it
            _backward(gram, column)
            step, blocking = excess / curvature if curvature > DEPENDENT else math.inf, -1
            for k in range(count):
                if (
                    kinds[active[k]] != EQUAL
                    and column[k] > 0
                    and multipliers[k] < step * column[k]
                ):
                    step, blocking = multipliers[k] / column[k], k
            if math.isnan(excess + curvature):
                return ILL_FORMED
            if step == math.inf or iterations > MAX_ITERATIONS:
                return INFEASIBLE if step == math.inf else TOO_LONG
            for k in range(count):
                multipliers[k] -= step * column[k]
            multipliers[count] += step
            if blocking < 0:
                count += 1
                break
            excess, idle[active[blocking]], count = excess - step * curvature, True, count - 1
            for k in range(blocking, count + 1):
                active[k], multipliers[k] = active[k + 1], multipliers[k + 1]
                assign(normals[k], normals[k + 1])
                _extend(gram, normals, k, kinds[active[k]])
