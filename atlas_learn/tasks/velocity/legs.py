"""Works out how a robot's legs fold and stride, by inverse kinematics from its home pose."""

from collections.abc import Sequence

import mujoco
import numpy as np

from atlas_core.arrays import Floats
from atlas_core.robot import GRAVITY
from atlas_sim.body_plan import BodyPlan
from atlas_sim.model import joint_addresses

IK_STEPS, IK_DAMPING, IK_MAX_STEP, IK_TOLERANCE = 40, 1e-3, 0.2, 1e-6
REACHED = 0.01  # m
STOP_MARGIN = 0.1  # rad that a crouch keeps from the end stops
ORIENTATION_WEIGHT = 0.2  # m for each rad; a leg of five joints cannot meet all six coordinates
UP = np.array([0.0, 0, 1, 0, 0, 0])


class Legs:
    """Moves each foot, and gives the change in each of `joints`. The left leg comes first.

    A foot's displacement is a translation and then a rotation vector, along the base's axes.
    """

    def __init__(self, body: BodyPlan, joints: Sequence[str]) -> None:
        self._body, self._columns = body, body.robot.indices(joints)
        self._angled = [[joint for joint in leg if joint not in body.wheels] for leg in body.legs]

    def moved(self, displacement: Floats) -> Floats:
        """Return a row for each leg: the change from home that displaces its foot so."""
        home = self._body.robot.home
        return np.array(
            [(self._solve(side, displacement)[0] - home)[self._columns] for side in (0, 1)]
        )

    def can_fold(self, height: float) -> bool:
        """Whether each foot can rise this far and stay level, clear of the end stops."""
        robot = self._body.robot
        for side, leg in enumerate(self._angled):
            pose, error = self._solve(side, height * UP)
            gaps = np.minimum(pose - robot.lower, robot.upper - pose)[robot.indices(leg)]
            if error > REACHED or gaps.min() < STOP_MARGIN:
                return False
        return True

    def strain(self, crouch: float) -> float:
        """Return the largest share of a peak torque that holding the weight on one leg takes."""
        body, leg = self._body, self._angled[0]
        lever = self._jacobian(0, body.posed(self._solve(0, crouch * UP)[0]))[2]
        peak = body.robot.peak_torque[body.robot.indices(leg)]
        return float((np.abs(lever) * body.mass * GRAVITY / peak).max())

    def _solve(self, side: int, displacement: Floats) -> tuple[Floats, float]:
        """Damped least squares. Returns the robot's pose, and the foot's distance from its goal."""
        body, robot = self._body, self._body.robot
        rows, foot = robot.indices(self._angled[side]), body.feet[side]
        weights = np.repeat([1, ORIENTATION_WEIGHT], 3)
        weights[4] *= not body.wheels  # a wheel's pitch is free
        pose, start, error = robot.home.copy(), body.data.body(foot), np.zeros(6)
        for _ in range(IK_STEPS):
            now = (data := body.posed(pose)).body(foot)
            mujoco.mju_subQuat(error[3:], now.xquat, start.xquat)
            error[:3], error[3:] = now.xpos - start.xpos, start.xmat.reshape(3, 3) @ error[3:]
            error = weights * (displacement - error)
            jacobian = weights[:, None] * self._jacobian(side, data)
            normal = jacobian.T @ jacobian + IK_DAMPING * np.eye(len(rows))
            step = np.linalg.solve(normal, jacobian.T @ error).clip(-IK_MAX_STEP, IK_MAX_STEP)
            pose[rows] = (pose[rows] + step).clip(robot.lower[rows], robot.upper[rows])
            if np.abs(step).max() < IK_TOLERANCE:
                break
        return pose, float(np.linalg.norm(error[:3]))

    def _jacobian(self, side: int, data: mujoco.MjData) -> Floats:
        model, jacobian = self._body.model, np.empty((6, self._body.model.nv))
        foot = model.body(self._body.feet[side]).id
        mujoco.mj_jacBody(model, data, jacobian[:3], jacobian[3:], foot)
        return jacobian[:, joint_addresses(model, tuple(self._angled[side]))[1]]
