"""Linear inverted pendulum MPC of the centre of mass c, where c'' = ω² (c - p).

The capture point ξ = c + c'/ω runs away from the centre of pressure p. The robot comes to rest
exactly if ξ = ∫ ω exp(-ω t) p(t) dt over all the future, which is linear in a stepwise p. A small
QP finds the p under the feet, and the next foothold, that meet this and stray least from the plan.
"""

import cmath
import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from atlas_control.whole_body.footsteps import LEFT, Foothold, mean_yaw
from atlas_control.whole_body.problem import EQUAL, UNBOUNDED, Problem, solve

FIRST_KNOTS = (0.0, 0.05, 0.2, 0.55, 1.0)  # shares of the present phase, between which p is steady
LATER_KNOTS = (0.0, 0.4, 1.0)
SOLE_AREA = 0.8  # of a sole's length and width that p may use
LATER_AREA = 0.45  # the same after a step, so that something is left for surprises
SHARE_COST = 0.01  # m²: moving all weight to the other foot costs as much as 0.1 m along a sole
REST_COST = 3.0  # s, for which straying at the end counts
MISS_COST = 1e4  # s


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

    Each interval has three variables: p along the sole, across it, and towards the left foot.
    """
    omega = capture.omega
    effects: list[complex] = []  # of each variable on ξ
    costs: list[float] = []
    lower: list[float] = []
    upper: list[float] = []
    planned, landed, start, now = 0j, 0.0, 0.0, None
    for index, phase in enumerate(phases):
        (left, right), (first, last) = phase.feet, phase.shares
        span = left.place - right.place
        yaw = mean_yaw(left.yaw, right.yaw) if phase.both_down else (left if first else right).yaw
        ahead, after = cmath.rect(1.0, yaw), landing is not None and index >= landing.phase
        room = half_size * (LATER_AREA if after else SOLE_AREA)
        for_ever = index == len(phases) - 1
        knots = (0.0, 1.0) if for_ever else LATER_KNOTS if index else FIRST_KNOTS
        for begin, end in pairwise(knots):
            early = math.exp(-omega * (start + begin * phase.duration))
            late = 0.0 if for_ever else math.exp(-omega * (start + end * phase.duration))
            weight, share = early - late, first + (last - first) * (begin + end) / 2
            cop = right.place + share * span + phase.offset
            planned += weight * cop
            now = now or (cop, share, ahead, span)
            if landing and after:
                landed += weight * (share if landing.side == LEFT else 1 - share)
            # Straying later costs more, so that an error fades at twice the rate ω.
            cost = REST_COST / early if for_ever else (1 / late - 1 / early) / omega
            offset, free = phase.offset / ahead, phase.both_down * (0.5 if after else 1.0)
            effects += weight * ahead, weight * ahead * 1j, weight * span
            costs += cost, cost, cost * SHARE_COST
            lower += -room.real - offset.real, -room.imag - offset.imag, -share * free
            upper += room.real - offset.real, room.imag - offset.imag, (1 - share) * free
        start += phase.duration

    # Four more variables: the landing's shift, and the miss.
    landing = landing or LandingBounds(LEFT, 0, 1 + 0j, 0j, 0j, 1.0)
    effects += landed * landing.ahead, landed * landing.ahead * 1j, 1, 1j
    costs += landing.cost, landing.cost, MISS_COST, MISS_COST
    lower += landing.lowest.real, landing.lowest.imag, -UNBOUNDED, -UNBOUNDED
    upper += landing.highest.real, landing.highest.imag, UNBOUNDED, UNBOUNDED
    unmet = capture.point - planned  # the two equations: the effects add up to this
    lower += unmet.real, unmet.imag
    upper += unmet.real, unmet.imag
    rows, kinds = np.array(effects), np.zeros(len(lower), dtype=np.intc)
    kinds[-2:] = EQUAL
    limits = np.array([rows.real, rows.imag]), np.array(lower), np.array(upper), kinds
    x = solve(Problem(np.diag(costs), np.zeros(len(costs)), *limits)).tolist()

    assert now is not None
    cop, share, ahead, span = now
    stray = complex(x[0], x[1]) * ahead
    shift = complex(x[-4], x[-3]) * landing.ahead
    return MpcSolution(
        cop + stray + x[2] * span,
        share + x[2],
        phases[0].offset + stray,
        shift,
        math.hypot(x[-2], x[-1]),
    )
