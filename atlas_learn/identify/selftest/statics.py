"""What gravity asks of a hanging robot's joints, for the guards of a self-test."""

import numpy as np
import pinocchio

from atlas_core.arrays import Floats
from atlas_core.robot import GRAVITY, Robot
from atlas_core.robot.rigid_body import RigidBody

LOAD_MARGIN = 1.4  # times gravity's torque, for wrong masses and zeros
SPARE_TORQUE = 0.08  # of peak torque, for friction and acceleration
TORQUE_PER_FORCE = 0.02  # m: a joint with a shorter lever says nothing of a force on the foot


class Statics:
    """Gravity torques. `up` is the IMU's specific force in the base frame (m/s²)."""

    def __init__(self, robot: Robot) -> None:
        self._robot, self._body = robot, RigidBody(robot, floating=False)

    def torque_limit(self, pose: Floats, up: Floats) -> Floats:
        """The most that a slow, free joint needs here, even if any one joint is reversed."""
        poses = [pose, *(pose * (1 - 2 * np.eye(len(pose))))]
        load = np.max([np.abs(self._gravity(each, up)) for each in poses], axis=0)
        robot = self._robot
        spare = SPARE_TORQUE * robot.peak_torque + 2 * robot.friction
        return LOAD_MARGIN * load / robot.torque_constant_ratio + spare

    def weight_on_feet(self, pose: Floats, torque: Floats, up: Floats) -> float:
        """The share of the robot's weight on the floor, going by the least loaded foot.

        Each foot's wrench comes from its leg's torques, by damped least squares.
        """
        robot, body, forces = self._robot, self._body, []
        model, data, axes = body.model, body.data, pinocchio.LOCAL_WORLD_ALIGNED
        outside, q = self._gravity(pose, up) - torque, body.configuration(pose)
        for foot in robot.file.feet:
            frame = model.getFrameId(foot, pinocchio.BODY)
            jacobian = pinocchio.computeFrameJacobian(model, data, q, frame, axes)
            jacobian = jacobian[:, body.velocity_rows]
            normal = jacobian @ jacobian.T + TORQUE_PER_FORCE**2 * np.eye(6)
            forces.append(np.linalg.solve(normal, jacobian @ outside)[:3] @ up / GRAVITY)
        mass = sum(inertia.mass for inertia in model.inertias)
        return float(len(forces) * min(forces) / (mass * GRAVITY))

    def _gravity(self, pose: Floats, up: Floats) -> Floats:
        body = self._body
        body.model.gravity.linear = -up
        q = body.configuration(pose)
        return pinocchio.computeGeneralizedGravity(body.model, body.data, q)[body.velocity_rows]
