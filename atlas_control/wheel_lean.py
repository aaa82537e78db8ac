"""Makes a robot on wheels tip forward as it settles, and never onto its back."""

import numpy as np
import pinocchio

from atlas_core.arrays import Floats
from atlas_core.robot import Robot
from atlas_core.robot.rigid_body import RigidBody

LEAN = 0.05  # rad by which the centre of mass is kept ahead of the axles
GAIN = 80.0  # rad/s of a wheel, for each rad of error in the lean
LEAN_TIME = 0.8  # s from the start of settling, by when the robot is low and its arms are out
UP = np.array([0.0, 0.0, 1.0])


class WheelLean:
    """A proportional controller of the lean, which slows a topple while the posture sinks."""

    def __init__(self, robot: Robot) -> None:
        names = [name for name in robot.leg_joints if robot.kp[robot.joints.index(name)] == 0]
        self.wheels = robot.indices(names)
        if names:
            self._body = RigidBody(robot, floating=False)
            self._ids = [self._body.model.getJointId(name) for name in names]

    def speeds(self, position: Floats, base_rotation: Floats) -> Floats:
        """Returns each wheel's velocity target (rad/s), for a base that is turned so."""
        body, speeds = self._body, []
        model, data, configuration = body.model, body.data, body.configuration(position)
        pinocchio.computeJointJacobians(model, data, configuration)
        # Pinocchio leaves the links of a fixed base out of the centre of mass.
        moving, base = pinocchio.centerOfMass(model, data, configuration), model.inertias[0]
        centre = (data.mass[0] * moving + base.mass * base.lever) / (data.mass[0] + base.mass)
        for joint, row in zip(self._ids, body.velocity_rows[self.wheels], strict=True):
            rolling = np.cross(base_rotation @ data.J[3:, row], UP)  # the way that it would go
            offset = base_rotation @ (centre - data.oMi[joint].translation)
            lean = np.arctan2(offset @ rolling, offset[2])
            speeds.append(GAIN * (lean - LEAN * np.sign(rolling @ base_rotation[:, 0])))
        return np.array(speeds)
