"""Keeps the posture's movements from driving the robot into itself, with velocity dampers.

A gap d, beyond its margin, may close at no more than APPROACH · d. The guard finds the joint
velocities nearest to the wanted ones that respect this for every pair of parts that are near.
"""

from contextlib import suppress

import numpy as np

from atlas_control.whole_body.active_set import HARD, SOFT
from atlas_control.whole_body.clearance import Clearance
from atlas_control.whole_body.obstacles import LIMB_APART, MARGIN_PER_JOINT, MAX_PAIRS, SELF_MARGIN
from atlas_control.whole_body.problem import (
    NO_LIMIT,
    NoSolution,
    add_constraints,
    add_variable_task,
    empty_qp,
    problem_of,
    set_bounds,
    solve,
)
from atlas_core.arrays import Floats, Mask
from atlas_core.robot import Robot

APPROACH = 8.0  # 1/s
# A gait's jolts swing the limbs. In m, for parts a limb apart, and for each joint between others.
BALANCING_MARGINS = 0.03, 0.008
SLACK = 0.005  # m inside a margin, from which a part retreats
RETREAT = 0.3  # m/s at most
MIN_LEVER = 0.01  # m/rad; joints with less than this cannot be said to change a gap


class CollisionGuard:
    """Slows or stops joints before parts meet, or before one enters the space that legs sweep."""

    def __init__(self, robot: Robot) -> None:
        self._clearance = clearance = Clearance(robot, leg_sweep=robot.file.floating)
        joints = clearance.joints_between
        is_apart = (joints >= LIMB_APART) | clearance.is_sweep
        self._margins = [  # without and with balancing
            clearance.allowing_home(np.where(is_apart, apart, per_joint * joints))
            for apart, per_joint in ((SELF_MARGIN, MARGIN_PER_JOINT), BALANCING_MARGINS)
        ]

    def crowded(self, position: Floats) -> set[int]:
        """The pairs of parts that are inside the margins of a robot that is not balancing."""
        gaps = self._clearance.near(position)
        inside = gaps.pairs[gaps.distances < self._margins[False][gaps.pairs]]
        return set(inside[~self._clearance.is_sweep[inside]].tolist())

    def safe_velocity(
        self,
        position: Floats,
        wanted: Floats,
        bounds: tuple[Floats, Floats],
        retreating: Mask,
        *,
        balancing: bool,
        stepping: bool,
    ) -> Floats | None:
        """Returns a velocity within `bounds` to use in place of `wanted`, or None if that is safe.

        The joints that are `retreating` also move their parts out of a margin that they are in.
        """
        gaps, moving = self._clearance.near(position), bounds[0] < bounds[1]
        levers = np.abs(gaps.jacobian)
        matter = levers[:, moving].max(axis=1, initial=0) > MIN_LEVER
        if not stepping:
            matter &= ~self._clearance.is_sweep[gaps.pairs]
        spare = gaps.distances - self._margins[balancing][gaps.pairs]
        retreat = np.clip(APPROACH * (-spare - SLACK), 0, RETREAT)
        retreat *= levers[:, retreating].max(axis=1, initial=0) > MIN_LEVER
        slowest = (retreat - APPROACH * np.maximum(spare, 0))[matter]
        rows = gaps.jacobian[matter][:, moving]
        if (rows @ wanted[moving] >= slowest).all():
            return None
        qp, tightest = empty_qp(rows.shape[1]), np.argsort(-slowest)[:MAX_PAIRS]
        add_variable_task(qp, 0, wanted[moving], np.ones(rows.shape[1]))
        set_bounds(qp, 0, bounds[0][moving], bounds[1][moving], HARD)
        add_constraints(qp, 0, rows[tightest], slowest[tightest], NO_LIMIT, SOFT)
        velocity = np.zeros(len(wanted))
        with suppress(NoSolution):  # then it stays where it is
            velocity[moving] = solve(problem_of(qp))
        return velocity
