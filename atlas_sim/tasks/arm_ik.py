"""Inverse kinematics for a demonstrator that gives a hand's pose and must send joint targets."""

import math
from collections.abc import Collection

import mujoco
import numpy as np

from atlas_core.arrays import Floats
from atlas_core.msgs.task_command import seen_from
from atlas_core.robot.end_stops import MARGIN
from atlas_sim.ground_truth import GroundTruth, Pose, frame_pose
from atlas_sim.model import joint_addresses

ITERATIONS, MAX_STEP = 4, 0.1  # for each frame, and rad in each
WEIGHTS = np.array([1, 1, 1, 0.2, 0.2, 0.2])  # of the errors in m and in rad
DAMPING, HOMING = 0.02, 0.02  # m, and the share of the way home that a spare freedom takes
FOLLOWING = 0.04  # of the way, a frame; an arm that fights the trunk's sway makes it worse


class ArmIk:
    """Damped least squares over the joints that move one hand and not the other.

    Poses are relative to `anchor`: the x, y and yaw where the robot stands, which may change in
    place. Joint targets get no feed-forward torque, so each leads its angle by the arm's weight
    over the joint's stiffness.
    """

    def __init__(
        self, truth: GroundTruth, part: str, allowed: Collection[str], anchor: Floats
    ) -> None:
        robot = truth.robot
        self._truth, self._frame = truth, robot.target_frames[part]
        others = [frame for name, frame in robot.target_frames.items() if name != part]
        shared = {joint for frame in others for joint in robot.urdf.joints_above(frame)}
        chain = robot.urdf.joints_above(self._frame)
        self.joints = tuple(name for name in chain if name in allowed and name not in shared)
        self._model, self._data = truth.copy_of_simulation()
        self._positions, self._dofs = joint_addresses(self._model, self.joints)
        own = robot.indices(self.joints)
        self._limits = robot.lower[own] + MARGIN, robot.upper[own] - MARGIN
        self._home, self._kp = robot.home[own], np.maximum(robot.kp[own], 1.0)
        self._angles, self._anchor = self._home.copy(), anchor
        self._trunk = self._configuration()  # low-passed, of which the arm's own part is not used

    def follow(self) -> None:
        """Call it once a frame, to keep up with the rest of the robot."""
        self._trunk += FOLLOWING * (self._configuration() - self._trunk)

    def start_from(self, angles: Floats) -> Pose:
        """Makes these angles the first guess, and returns the hand's pose there."""
        self._angles = angles.copy()
        return self._pose()

    def targets(self, goal: Pose) -> Floats:
        """Returns the joint targets that bring the hand as near to a pose as its arm can."""
        model, data = self._model, self._data
        jacobian, turn = np.empty((6, model.nv)), np.empty(3)
        is_body = mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_BODY, self._frame) >= 0
        body = model.body(self._frame).id if is_body else model.site(self._frame).bodyid[0]
        for _ in range(ITERATIONS):
            position, orientation = self._pose()
            mujoco.mj_jac(model, data, jacobian[:3], jacobian[3:], position, body)
            mujoco.mju_subQuat(turn, goal.orientation, orientation)  # in the hand's frame
            mujoco.mju_rotVecQuat(turn, turn.copy(), orientation)
            error = WEIGHTS * np.r_[goal.position - position, turn]
            step = self._step(WEIGHTS[:, None] * jacobian[:, self._dofs], error)
            self._angles = np.clip(self._angles + step, *self._limits)
        weight = np.empty(model.nv)
        mujoco.mj_rne(model, data, 0, weight)
        return np.clip(self._angles + weight[self._dofs] / self._kp, *self._limits)

    def _step(self, jacobian: Floats, error: Floats) -> Floats:
        """A joint that would pass its end stop is left out, so that the others make up for it."""
        (lowest, highest), free = self._limits, np.ones(len(self.joints), bool)
        for _ in range(2):
            moving, homing = jacobian * free, HOMING * free * (self._home - self._angles)
            normal = moving @ moving.T + DAMPING**2 * np.eye(6)
            step = homing + moving.T @ np.linalg.solve(normal, error - moving @ homing)
            free &= np.where(step > 0, self._angles < highest, self._angles > lowest)
        return step / max(np.abs(step).max() / MAX_STEP, 1.0)

    def _configuration(self) -> Floats:
        qpos, robot = self._truth.configuration, self._truth.robot
        if robot.file.floating:
            base = qpos[self._model.jnt_qposadr[self._model.body(robot.urdf.base).jntadr[0]] :][:7]
            base[:] = seen_from(self._anchor, base)
            base[3:] *= math.copysign(1, base[3])
        return qpos

    def _pose(self) -> Pose:
        model, data = self._model, self._data
        data.qpos = self._trunk
        data.qpos[self._positions] = self._angles
        mujoco.mj_kinematics(model, data)
        mujoco.mj_comPos(model, data)
        return frame_pose(model, data, self._frame)
