"""Inverse kinematics: Gauss-Newton steps, each a small quadratic program."""

from collections.abc import Collection, Mapping, Sequence

import daqp
import mujoco
import numpy as np

from atlas_core.arrays import Floats
from atlas_learn.motion.ik.tasks import Goal
from atlas_learn.motion.kinematic_model import KinematicModel

CLEARANCE = 0.015  # m kept between links, where the home pose has as much
APART, ABOVE_FLOOR = 150.0, 1000.0  # weights of falling short of the clearance, and of sinking
RESTING = -100.0  # as the height that a body must keep: its gap to the floor is never heeded
MAX_STEP = 0.25  # rad or m in one iteration
MAX_GAPS = 48  # the narrowest are heeded
DAMPING = 0.3  # a weight on each iteration's step, which leaves the solution where it is
CONVERGED = 0.004  # rad; the error left after such a step is about its square


class Solver:
    """Keeps joints in range and links apart and above the floor. Goals give way to that."""

    def __init__(self, kinematics: KinematicModel, joints: Collection[str]) -> None:
        """It moves the base, if that floats, and these joints."""
        robot, self._kinematics = kinematics.robot, kinematics
        self._joints = robot.indices(name for name in robot.joints if name in joints)
        self._base = 6 * kinematics.floating
        self._dofs = np.r_[np.arange(self._base), kinematics.dof_of[self._joints]]
        self.lower, self.upper = robot.lower.copy(), robot.upper.copy()
        moved = kinematics.moved_by[:, self._dofs]
        self._separable = (moved[:, None] != moved).any(-1)
        self._clearances = np.full(self._separable.shape, CLEARANCE)
        kinematics.set_qpos(kinematics.home)
        gaps = kinematics.near_contacts()
        np.minimum.at(self._clearances, tuple(np.sort(gaps.bodies).T), gaps.widths - CLEARANCE / 2)

    def solve(
        self,
        start: Floats,
        goals: Sequence[Goal],
        posture: Floats,
        stiffness: Floats,
        lifts: Mapping[int, float],
        iterations: int,
    ) -> Floats:
        """`stiffness` weighs each dof's distance from the configuration `posture`. `lifts` has
        the height that a body must keep above the floor, or RESTING if the goals see to that.
        The kinematic model is left in the configuration returned."""
        kinematics, qpos = self._kinematics, start.copy()
        away, step = np.zeros((2, kinematics.model.nv))
        squares = stiffness[self._dofs] ** 2
        nothing = np.zeros((0, kinematics.model.nv)), np.zeros(0)
        self._clearances[0] = 0
        self._clearances[0, list(lifts)] = list(lifts.values())
        reach = MAX_STEP
        kinematics.set_qpos(qpos)
        for _ in range(iterations):
            jacobians, errors = zip(
                nothing, *(goal.rows(kinematics) for goal in goals), strict=True
            )
            jacobian = np.concatenate(jacobians)[:, self._dofs]
            mujoco.mj_differentiatePos(kinematics.model, away, 1.0, posture, qpos)
            hessian = jacobian.T @ jacobian + np.diag(squares + DAMPING**2)
            gradient = squares * away[self._dofs] - jacobian.T @ np.concatenate(errors)
            ahead = self._step(qpos, hessian, gradient, reach)
            if ahead @ step[self._dofs] < -0.5 * ahead @ ahead:  # it overshot, and would swing on
                reach = np.abs(ahead).max() / 2
            step[self._dofs] = ahead
            mujoco.mj_integratePos(kinematics.model, qpos, step, 1.0)
            kinematics.set_qpos(qpos)
            if np.abs(step).max() < CONVERGED:
                break
        return qpos

    def _step(self, qpos: Floats, hessian: Floats, gradient: Floats, reach: float) -> Floats:
        """Each gap has a slack variable of its own, so that there is always a solution."""
        rates, shortfalls = self._gaps()
        size, slacks = len(gradient), len(shortfalls)
        angles = qpos[self._kinematics.qpos_of[self._joints]]
        room = np.tile([[-reach], [reach]], size)
        room[:, self._base :] = np.array([self.lower, self.upper])[:, self._joints] - angles
        room = room.clip(-reach, reach)
        cost = np.eye(size + slacks)
        cost[:size, :size] = hessian
        solution, _, status, _ = daqp.solve(
            cost,
            np.r_[gradient, np.zeros(slacks)],
            np.hstack([rates, np.eye(slacks)]),
            np.r_[room[1], np.full(slacks, 1e30)],
            np.r_[room[0], shortfalls],
        )
        if status < 0:  # too ill-conditioned for the solver: do without the gaps for one step
            solution = np.linalg.solve(hessian, -gradient)
        return solution[:size].clip(*room)

    def _gaps(self) -> tuple[Floats, Floats]:
        """How fast each dof widens each narrow gap, and by how much it must. Both are weighted."""
        bodies, widths, points, normals = self._kinematics.near_contacts()
        first, second = bodies.T
        floor = bodies.min(1) == 0
        shortfalls = self._clearances[bodies.min(1), bodies.max(1)] - widths
        heeded = np.flatnonzero(self._separable[first, second] & (shortfalls > RESTING / 2))
        heeded = heeded[np.argsort(-shortfalls[heeded])[:MAX_GAPS]]
        rates = self._kinematics.jacobian_along(second[heeded], points[heeded], normals[heeded])
        rates -= self._kinematics.jacobian_along(first[heeded], points[heeded], normals[heeded])
        weights = np.where(floor[heeded], ABOVE_FLOOR, APART)
        return weights[:, None] * rates[:, self._dofs], weights * shortfalls[heeded]
