"""Linear inverted pendulum MPC of the centre of mass c, where c'' = ω² (c - p).

The capture point ξ = c + c'/ω runs away from the centre of pressure p. The robot comes to rest
exactly if ξ = ∫ ω exp(-ω t) p(t) dt over all the future, which is linear in a stepwise p. A small
QP finds the p under the feet, and the next foothold, that meet this and stray least from the plan.
"""

import cmath
import math
from collections.abc import Sequence
from functools import cache
from threading import get_ident
from typing import NamedTuple, TypeAlias

import numpy as np

from atlas_control.kernels import OutIntegers, OutMatrix, OutVector, Vector, in_kernels, kernel
from atlas_control.whole_body.active_set import EQUAL, HARD
from atlas_control.whole_body.footsteps import LEFT, Foothold, mean_yaw
from atlas_control.whole_body.problem import UNBOUNDED, Problem, solve

# Shares of a phase, between which p is steady.
FIRST_KNOTS = np.array([0.0, 0.05, 0.2, 0.55, 1.0])
LATER_KNOTS, FOR_EVER = np.array([0.0, 0.4, 1.0]), np.array([0.0, 1.0])
SOLE_AREA = 0.8  # of a sole's length and width that p may use
LATER_AREA = 0.45  # the same after a step, so that something is left for surprises
SHARE_COST = 0.01  # m²: moving all weight to the other foot costs as much as 0.1 m along a sole
REST_COST = 3.0  # s, for which straying at the end counts
MISS_COST = 1e4  # s

Arrays: TypeAlias = tuple[OutMatrix, OutVector, OutMatrix, OutVector, OutVector, OutIntegers]


class CapturePoint(NamedTuple):
    """The capture point (or divergent component of motion), and the pendulum's frequency."""

    point: complex  # ξ
    omega: float  # 1/s


class Support(NamedTuple):
    """One support phase of the plan: the footholds, and how the weight moves between them."""

    duration: float  # s; the last phase lasts for ever
    feet: Sequence[Foothold]
    shares: tuple[float, float]  # of the weight that is on the left foot, at its start and end
    both_down: bool
    offset: complex = 0j  # m, of p from the line between the feet


class LandingBounds(NamedTuple):
    """How the foothold that ends a swing may be moved."""

    side: int
    phase: int  # the first in which it bears weight
    ahead: complex  # the x axis of the bounds
    lowest: complex  # m
    highest: complex
    cost: float  # s; the larger, the more the soles do first


NO_LANDING = LandingBounds(LEFT, 0, 1 + 0j, 0j, 0j, 1.0)


class MpcSolution(NamedTuple):
    """What the MPC asks for now, and how far it moves the next foothold."""

    cop: complex  # p, now
    share: float  # of the weight that is on the left foot, now
    offset: complex  # m, of p from the middle of each sole
    shift: complex  # m, of the landing
    miss: float  # m by which the capture point is beyond all that the plan can do


def solve_mpc(
    capture: CapturePoint,
    half_size: complex,
    phases: Sequence[Support],
    landing: LandingBounds | None = None,
) -> MpcSolution:
    """Find the centre of pressure and the landing that bring the capture point to rest.

    Each interval has three variables: p along the sole, across it, and towards the left foot. Four
    more are the landing's shift, and the miss.
    """
    knots = [FIRST_KNOTS, *[LATER_KNOTS] * (len(phases) - 2), FOR_EVER]
    size = 3 * (sum(map(len, knots)) - len(knots)) + 4
    problem, last = _blank(size, get_ident()), len(phases) if landing is None else landing.phase
    landing, unmet, landed, start, first = landing or NO_LANDING, capture.point, 0.0, 0.0, 0
    for index, (duration, (left, right), shares, both_down, offset) in enumerate(phases):
        yaw = mean_yaw(left.yaw, right.yaw) if both_down else (left if shares[0] else right).yaw
        area, freedom = (LATER_AREA, 0.5) if index >= last else (SOLE_AREA, 1.0)
        feet = right.place, left.place - right.place, cmath.rect(1.0, yaw)
        room = offset, half_size * area, both_down * freedom
        timing = knots[index], start, duration, capture.omega, shares[0], shares[1]
        planned, *loads = _add_phase(problem[:], first, *timing, *feet, *room)
        if index == 0:
            (origin, span, ahead), progress = feet, knots[0].item(1) / 2
            share = shares[0] + (shares[1] - shares[0]) * progress
        landed += loads[landing.side] * (index >= last)
        unmet, start, first = unmet - planned, start + duration, first + 3 * len(knots[index]) - 3
    _add_landing(
        problem[:], landed * landing.ahead, landing.lowest, landing.highest, landing.cost, unmet
    )
    x = solve(problem).tolist()
    offset, share = phases[0].offset + complex(x[0], x[1]) * ahead, share + x[2]
    shift, miss = complex(x[-4], x[-3]) * landing.ahead, math.hypot(x[-2], x[-1])
    return MpcSolution(origin + share * span + offset, share, offset, shift, miss)


@cache
def _blank(size: int, _thread: int) -> Problem:
    """Return the arrays that a thread fills for each MPC of this size.

    Its two equations say that the variables' effects on ξ add up to what the plan leaves.
    """
    kinds = np.array([HARD] * size + [EQUAL] * 2, np.intc)
    lower, upper = np.zeros((2, size + 2))
    return Problem(np.eye(size), np.zeros(size), np.zeros((2, size)), lower, upper, kinds)


@in_kernels
def _set_variable(
    problem: Arrays, i: int, effect: complex, cost: float, lowest: float, highest: float
) -> None:
    hessian, _, rows, lower, upper, _ = problem
    hessian[i, i], rows[0, i], rows[1, i] = cost, effect.real, effect.imag
    lower[i], upper[i] = lowest, highest


@in_kernels
def _set_point(
    problem: Arrays, i: int, effect: complex, cost: float, lowest: complex, highest: complex
) -> None:
    _set_variable(problem, i, effect, cost, lowest.real, highest.real)
    _set_variable(problem, i + 1, effect * 1j, cost, lowest.imag, highest.imag)


@kernel
def _add_phase(
    problem: Arrays,
    first: int,
    knots: Vector,
    start: float,
    duration: float,
    omega: float,
    share_from: float,
    share_to: float,
    right: complex,
    span: complex,
    ahead: complex,
    offset: complex,
    room: complex,
    freedom: float,
) -> tuple[complex, float, float]:
    """Return the phase's planned effect on ξ, and what each foot's place counts for in that."""
    planned, on_left, on_right, for_ever = 0j, 0.0, 0.0, len(knots) == len(FOR_EVER)
    for k in range(len(knots) - 1):
        early = math.exp(-omega * (start + knots[k] * duration))
        late = 0.0 if for_ever else math.exp(-omega * (start + knots[k + 1] * duration))
        share = share_from + (share_to - share_from) * (knots[k] + knots[k + 1]) / 2
        weight, i = early - late, first + 3 * k
        # Straying later costs more, so that an error fades at twice the rate ω.
        cost = (1 / late - 1 / early) / omega if late else REST_COST / early
        _set_point(problem, i, weight * ahead, cost, -room - offset / ahead, room - offset / ahead)
        lowest, highest = -share * freedom, (1 - share) * freedom
        _set_variable(problem, i + 2, weight * span, cost * SHARE_COST, lowest, highest)
        planned += weight * (right + share * span + offset)
        on_left, on_right = on_left + weight * share, on_right + weight * (1 - share)
    return planned, on_left, on_right


@kernel
def _add_landing(
    problem: Arrays, effect: complex, lowest: complex, highest: complex, cost: float, unmet: complex
) -> None:
    _, gradient, _, lower, upper, _ = problem
    size, far = len(gradient), complex(UNBOUNDED, UNBOUNDED)
    _set_point(problem, size - 4, effect, cost, lowest, highest)
    _set_point(problem, size - 2, 1 + 0j, MISS_COST, -far, far)
    lower[size] = upper[size] = unmet.real
    lower[size + 1] = upper[size + 1] = unmet.imag
