"""Inverse kinematics by damped Gauss-Newton steps, each a quadratic program solved with DAQP.

A step d from the configuration q minimises

    Σ |J d - e|² + |K (q + d - posture)|² + DAMPING² |d|² + |s|²

over the tasks' weighted Jacobians J and errors e, within the joint limits and a trust region. Each
near contact adds a constraint that pushes its geoms apart, softened by a slack in s. That is why
mink is not used: its collision limit stops an approach but does not undo an overlap, and smoothed
or interpolated poses start with overlaps.
"""

from collections.abc import Collection, Mapping, Sequence

import daqp
import mujoco
import numpy as np

from atlas_core.arrays import Floats
from atlas_learn.motion.ik.tasks import IkTask
from atlas_learn.motion.kinematic_model import KinematicModel

CLEARANCE = 0.015  # m kept between links, where the home pose has as much
SELF_COLLISION = 150.0  # weight of falling short of the clearance
FLOOR_COLLISION = 1000.0  # weight of sinking into the floor
RESTING = -100.0  # as the height that a body must keep: its gap to the floor is ignored
MAX_STEP = 0.25  # rad or m in one iteration
MAX_GAPS = 48  # the narrowest are constrained
DAMPING = 0.3  # a weight on each iteration's step, which leaves the solution where it is
CONVERGED = 0.004  # rad; the error left after such a step is about its square


class IkSolver:
    """Solves weighted tasks, with joints in range and links apart and above the floor."""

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
        tasks: Sequence[IkTask],
        posture: Floats,
        stiffness: Floats,
        min_heights: Mapping[int, float],
        iterations: int,
    ) -> Floats:
        """Iterate from `start`, and leave the kinematic model in the configuration returned.

        `stiffness` weighs each dof's distance from `posture`. `min_heights` gives the height that a
        body must keep above the floor, or RESTING if a task holds it there.
        """
        kinematics, qpos = self._kinematics, start.copy()
        posture_error, step = np.zeros((2, kinematics.model.nv))
        squares = stiffness[self._dofs] ** 2
        self._clearances[0] = 0
        self._clearances[0, list(min_heights)] = list(min_heights.values())
        trust_radius = MAX_STEP
        kinematics.set_qpos(qpos)
        for _ in range(iterations):
            rows = [task.linearise(kinematics) for task in tasks]
            jacobians, errors = zip(*rows, strict=True)
            jacobian = np.concatenate(jacobians)[:, self._dofs]
            mujoco.mj_differentiatePos(kinematics.model, posture_error, 1.0, posture, qpos)
            hessian = jacobian.T @ jacobian + np.diag(squares + DAMPING**2)
            gradient = squares * posture_error[self._dofs] - jacobian.T @ np.concatenate(errors)
            proposal = self._step(qpos, hessian, gradient, trust_radius)
            if proposal @ step[self._dofs] < -0.5 * proposal @ proposal:  # it overshot
                trust_radius = np.abs(proposal).max() / 2
            step[self._dofs] = proposal
            mujoco.mj_integratePos(kinematics.model, qpos, step, 1.0)
            kinematics.set_qpos(qpos)
            if np.abs(step).max() < CONVERGED:
                break
        return qpos

    def _step(self, qpos: Floats, hessian: Floats, gradient: Floats, trust_radius: float) -> Floats:
        """Each gap has a slack variable of its own, so that there is always a solution."""
        rates, shortfalls = self._gaps()
        size, slacks = len(gradient), len(shortfalls)
        angles = qpos[self._kinematics.qpos_of[self._joints]]
        room = np.tile([[-trust_radius], [trust_radius]], size)
        room[:, self._base :] = np.array([self.lower, self.upper])[:, self._joints] - angles
        room = room.clip(-trust_radius, trust_radius)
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
        active = np.flatnonzero(self._separable[first, second] & (shortfalls > RESTING / 2))
        active = active[np.argsort(-shortfalls[active])[:MAX_GAPS]]
        rates = self._kinematics.jacobian_along(second[active], points[active], normals[active])
        rates -= self._kinematics.jacobian_along(first[active], points[active], normals[active])
        weights = np.where(floor[active], FLOOR_COLLISION, SELF_COLLISION)
        return weights[:, None] * rates[:, self._dofs], weights * shortfalls[active]
