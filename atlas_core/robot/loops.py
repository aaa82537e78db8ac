"""Closed kinematic loops, which an MJCF model states as equality constraints."""

import copy
from collections.abc import Collection, Sequence

import mujoco
import numpy as np

from atlas_core.arrays import Floats

STRIDE = 0.15  # rad that a joint moves between two solutions, so that a linkage keeps its branch
ITERATIONS, CLOSED = 8, 1e-5  # of Newton's method at most, and the step in rad at which it ends
SINGULAR = 1e-6  # of the largest singular value; a rod between two balls is free to spin


class Loops:
    """Finds where the passive joints of closed loops are, for given positions of the others.

    A joint with a spring counts as rigid. Poses have an entry for each of `joints`.
    """

    def __init__(
        self, model: mujoco.MjModel, joints: Sequence[str], dependent: Collection[str]
    ) -> None:
        """`dependent` names the joints to solve for, which may include ball joints."""
        self._model = model = copy.copy(model)
        model.opt.jacobian = mujoco.mjtJacobian.mjJAC_DENSE
        model.opt.disableflags = int(mujoco.mjtDisableBit.mjDSBL_CONTACT)
        self._data, self._joints = mujoco.MjData(model), joints
        ids = [model.joint(name).id for name in joints]
        self._positions, self._dofs = model.jnt_qposadr[ids], model.jnt_dofadr[ids]
        self._is_given = ~np.isin(joints, list(dependent))
        self._solved = np.isin(model.dof_jntid, [model.joint(name).id for name in dependent])
        self._balls = [name for name in dependent if name not in joints]

    def solving_for(self, dependent: Collection[str]) -> "Loops":
        """Return the same loops, with these joints and the ball joints as the dependent ones."""
        return Loops(self._model, self._joints, [*dependent, *self._balls])

    def closed(self, pose: Floats, *, onwards: bool = False) -> Floats:
        """Return the pose with every loop closed.

        It is reached from the model's own assembly, or `onwards` from the last pose.
        """
        model, data, given = self._model, self._data, self._positions[self._is_given]
        if not onwards:
            data.qpos[:] = model.qpos0
        start, goal, step = data.qpos[given], pose[self._is_given], np.zeros(model.nv)
        for waypoint in np.linspace(start, goal, 2 + int(np.abs(goal - start).max() / STRIDE))[1:]:
            data.qpos[given] = waypoint
            for _ in range(ITERATIONS):
                gaps, jacobian = self._gaps()
                step[self._solved] = -np.linalg.lstsq(jacobian[:, self._solved], gaps, SINGULAR)[0]
                largest = np.abs(step).max()
                mujoco.mj_integratePos(model, data.qpos, step, STRIDE / max(largest, STRIDE))
                if largest < CLOSED:
                    break
        return data.qpos[self._positions]

    def ball_joints(self, pose: Floats) -> dict[str, Floats]:
        """Return the quaternion of each ball joint in this pose."""
        self.closed(pose)
        return {name: self._data.joint(name).qpos.copy() for name in self._balls}

    def coupling(self, pose: Floats) -> Floats:
        """Return G of q̇ = G q̇, in which the columns of the dependent joints are zero."""
        self.closed(pose, onwards=True)
        jacobian, given = self._gaps()[1], self._dofs[self._is_given]
        rates = np.eye(self._model.nv)[:, self._dofs] * self._is_given
        inverse = np.linalg.pinv(jacobian[:, self._solved], SINGULAR)
        rates[np.ix_(self._solved, self._is_given)] = -inverse @ jacobian[:, given]
        return rates[self._dofs]

    def _gaps(self) -> tuple[Floats, Floats]:
        """The residuals of the equality constraints, and their Jacobian."""
        model, data = self._model, self._data
        for stage in (mujoco.mj_kinematics, mujoco.mj_comPos, mujoco.mj_tendon):
            stage(model, data)
        mujoco.mj_makeConstraint(model, data)
        return data.efc_pos[: data.ne], data.efc_J.reshape(-1, model.nv)[: data.ne]
