"""A quadratic program: putting it together, and solving it."""

from copy import deepcopy
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from atlas_control.kernels import (
    Matrix,
    OutIntegers,
    OutMatrix,
    OutVector,
    Vector,
    in_kernels,
    kernel,
)
from atlas_control.linalg import assign
from atlas_control.whole_body.active_set import HARD, ILL_FORMED, INFEASIBLE, TOO_LONG, minimize
from atlas_core.arrays import Floats
from atlas_core.errors import AtlasError

UNBOUNDED = 1e30
MAX_LIMITS = 256  # variables and constraints together
ZEROS, NO_LIMIT = np.zeros(MAX_LIMITS), np.full(MAX_LIMITS, UNBOUNDED)  # for rows of any number
FAILURES = {
    INFEASIBLE: "its constraints contradict each other",
    TOO_LONG: "it takes too many iterations",
    ILL_FORMED: "it holds a number that is not finite",
}


class Problem(NamedTuple):
    """Minimise ½ xᵀ hessian x + gradientᵀ x, subject to lower ≤ (x, rows x) ≤ upper."""

    hessian: Floats
    gradient: Floats
    rows: Floats
    lower: Floats
    upper: Floats
    kinds: NDArray[np.intc]


class NoSolution(AtlasError):
    """The QP is infeasible or ill-formed. It carries the problem, so that this can be saved."""

    def __init__(self, problem: Problem, reason: str) -> None:
        super().__init__(f"the whole-body QP has no solution: {reason}")
        self.problem = deepcopy(problem)


def solve(problem: Problem) -> Floats:
    """Return the minimiser, or raise `NoSolution`."""
    solution = np.empty(len(problem.gradient))
    if outcome := minimize(solution, *problem):
        raise NoSolution(problem, FAILURES[outcome])
    return solution


# A problem that is being put together: the arrays of `Problem`, and its count of constraints.
# It is a plain tuple, since that passes into a kernel the most quickly.
Qp: TypeAlias = tuple[
    OutMatrix, OutVector, OutMatrix, OutVector, OutVector, OutIntegers, OutIntegers
]


def empty_qp(size: int) -> Qp:
    """Return a problem of `size` variables, without tasks or constraints."""
    hessian, gradient, rows = np.zeros((size, size)), np.zeros(size), np.zeros((MAX_LIMITS, size))
    kinds, count = np.full(MAX_LIMITS, HARD, np.intc), np.zeros(1, np.intc)
    return hessian, gradient, rows, -NO_LIMIT, NO_LIMIT.copy(), kinds, count


def problem_of(qp: Qp) -> Problem:
    """Return what has been gathered, as views that last until `clear`."""
    hessian, gradient, rows, lower, upper, kinds, count = qp
    end = len(gradient) + count.item()
    return Problem(hessian, gradient, rows[: count.item()], lower[:end], upper[:end], kinds[:end])


@in_kernels
def bound(qp: Qp, variable: int, lowest: float, highest: float, kind: int) -> None:
    """Require lowest ≤ x[variable] ≤ highest."""
    _, _, _, lower, upper, kinds, _ = qp
    lower[variable], upper[variable], kinds[variable] = lowest, highest, kind


@kernel
def set_bounds(qp: Qp, first: int, lower: Vector, upper: Vector, kind: int) -> None:
    """Require lower ≤ x[first:] ≤ upper."""
    for i in range(len(lower)):
        bound(qp, first + i, lower[i], upper[i], kind)


@kernel
def clear(qp: Qp) -> None:
    """Begin a new problem in the memory of the last."""
    hessian, gradient, _, _, _, _, count = qp
    hessian.fill(0.0)
    for variable in range(len(gradient)):
        gradient[variable] = count[0] = 0
        bound(qp, variable, -UNBOUNDED, UNBOUNDED, HARD)


@kernel
def add_task(qp: Qp, rows: Matrix, wanted: Vector, weights: Vector) -> None:
    """Add Σ weights · (rows x - wanted)² to the cost. Rows may leave out trailing variables."""
    hessian, gradient = qp[:2]
    for task in range(len(rows)):
        row = rows[task].copy()  # contiguous, for SIMD
        for i in range(len(row)):
            weighted = weights[task] * row[i]
            if weighted != 0:  # most joints do not move a frame
                gradient[i] -= weighted * wanted[task]
                for j in range(len(row)):
                    hessian[i, j] += weighted * row[j]


@kernel
def add_variable_task(qp: Qp, first: int, wanted: Vector, weights: Vector) -> None:
    """Add Σ weights · (x[first:] - wanted)² to the cost."""
    hessian, gradient = qp[:2]
    for i in range(len(weights)):
        hessian[first + i, first + i] += weights[i]
        gradient[first + i] -= weights[i] * wanted[i]


@kernel
def add_constraints(
    qp: Qp, first: int, rows: Matrix, lower: Vector, upper: Vector, kind: int
) -> None:
    """Require lower ≤ rows x[first:] ≤ upper. Rows may leave out trailing variables."""
    _, gradient, table, _, _, _, count = qp
    if len(gradient) + count[0] + len(rows) > MAX_LIMITS:
        raise ValueError("the QP has too many constraints")
    for i in range(len(rows)):
        table[count[0]].fill(0.0)
        assign(table[count[0], first:], rows[i])
        bound(qp, len(gradient) + count[0], lower[i], upper[i], kind)
        count[0] += 1
