"""A quadratic program: putting it together, and solving it."""

import math
from dataclasses import dataclass

import daqp
import numpy as np
from numpy.typing import NDArray

from atlas_core.arrays import Floats
from atlas_core.errors import AtlasError

HARD, EQUAL, SOFT = 0, 5, 8  # the kinds of constraint, as daqp numbers them
UNBOUNDED = 1e30
SOFTNESS = 1e-4  # a soft constraint gives way by this share of what it holds back
MAX_LIMITS = 256  # variables and constraints together
MAX_ITERATIONS = 300
FAILURES = {-1: "its constraints contradict each other", -4: "it takes too many iterations"}
_NO_LOWER, _NO_UPPER = np.full(MAX_LIMITS, -UNBOUNDED), np.full(MAX_LIMITS, UNBOUNDED)
_ALL_HARD = np.full(MAX_LIMITS, HARD, dtype=np.intc)


@dataclass(frozen=True, slots=True)
class Problem:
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
        self.problem = problem


def solve(problem: Problem) -> Floats:
    """Return the minimiser, found by the dual active-set solver DAQP, or raise `NoSolution`."""
    solution, _, outcome, _ = daqp.solve(
        problem.hessian,
        problem.gradient,
        problem.rows,
        problem.upper,
        problem.lower,
        problem.kinds,
        rho_soft=SOFTNESS,
        iter_limit=MAX_ITERATIONS,
    )
    if outcome <= 0:
        raise NoSolution(problem, FAILURES.get(outcome, f"daqp gives up with code {outcome}"))
    if not math.isfinite(solution.dot(solution)):
        raise NoSolution(problem, "it holds a number that is not finite")
    return solution


class QpBuilder:
    """Gathers the tasks and constraints of one problem. Rows may leave out trailing variables."""

    def __init__(self, size: int) -> None:
        self.size = self._end = size  # of the bounds and constraints so far
        self._tasks: list[tuple[Floats, Floats, Floats]] = []
        self._weights, self._pulls = np.zeros(size), np.zeros(size)
        self._rows: list[tuple[Floats, int]] = []
        self._lower, self._upper, self._kinds = _NO_LOWER.copy(), _NO_UPPER.copy(), _ALL_HARD.copy()

    def add_task(self, rows: Floats, wanted: Floats, weights: Floats) -> None:
        """Add Σ weights · (rows x - wanted)² to the cost. All such rows are of one length."""
        self._tasks.append((rows, wanted, weights))

    def add_variable_task(self, variables: slice, wanted: Floats, weights: Floats | float) -> None:
        """Add Σ weights · (x - wanted)² to the cost."""
        self._weights[variables] += weights
        self._pulls[variables] -= weights * wanted

    def bound(
        self, variables: slice, lower: Floats | float, upper: Floats | float, kind: int
    ) -> None:
        self._lower[variables], self._upper[variables], self._kinds[variables] = lower, upper, kind

    def add_constraint(
        self, rows: Floats, lower: Floats | float, upper: Floats | float, kind: int, first: int = 0
    ) -> None:
        """Require lower ≤ rows x[first:] ≤ upper."""
        start, self._end = self._end, self._end + len(rows)
        self._rows.append((rows, first))
        self.bound(slice(start, self._end), lower, upper, kind)

    def problem(self) -> Problem:
        size, end, start = self.size, self._end, 0
        hessian, gradient = np.zeros((size, size)), self._pulls.copy()
        if self._tasks:
            rows, wanted, weights = map(np.concatenate, zip(*self._tasks, strict=True))
            weighted, width = rows.T * weights, rows.shape[1]
            hessian[:width, :width] = weighted.dot(rows)
            gradient[:width] -= weighted.dot(wanted)
        hessian.ravel()[:: size + 1] += self._weights
        constraints = np.zeros((end - size, size))
        for rows, first in self._rows:
            height, width = rows.shape
            constraints[start : start + height, first : first + width] = rows
            start += height
        limits = self._lower[:end], self._upper[:end], self._kinds[:end]
        return Problem(hessian, gradient, constraints, *limits)
