"""The space that a gait's legs sweep, which the rest of the robot must keep out of."""

from collections.abc import Iterator
from itertools import product

import numpy as np
import pinocchio

from atlas_core.arrays import Floats
from atlas_core.robot import Robot
from atlas_core.robot.rigid_body import RigidBody

# How far a foot goes from its home: ahead, outwards and up, in lengths of the leg. The first two
# are the ends of a stride, and the others those of a shorter one in a crouch.
FOOT_OFFSETS = np.array([[0.4, 0.2, 0.1], [-0.4, 0.2, 0.1], [0.2, 0.15, 0.45], [-0.2, 0.15, 0.45]])
FLOOR_DEPTH = 0.55  # lengths of the leg under the base: a deep crouch, and some sway of the base
IK_STEPS, IK_DAMPING, IK_MAX_STEP = 12, 1e-3, 0.3  # the last in rad
TURN_WEIGHTS = np.array([0.01, 0.01, 0.2])  # m for a radian of the foot's roll, pitch and yaw


def crouched_floor(robot: Robot, body: RigidBody) -> Floats:
    """Returns the corners of a slab whose top is as near to the base as the floor may come."""
    pinocchio.framesForwardKinematics(body.model, body.data, body.configuration(robot.home))
    feet = (body.model.getFrameId(foot, pinocchio.BODY) for foot in robot.file.feet)
    length = max((-body.data.oMf[foot].translation[2] for foot in feet), default=1.0)
    return float(length) * np.array([*product((-2, 2), (-2, 2), (-2, -FLOOR_DEPTH))])


def gait_poses(robot: Robot, body: RigidBody) -> Iterator[Floats]:
    """Yields home, and each leg's poses at the extremes of a gait, by damped least squares."""
    yield robot.home
    model, data = body.model, body.data
    for foot in robot.file.feet:
        frame = model.getFrameId(foot, pinocchio.BODY)
        pinocchio.framesForwardKinematics(model, data, body.configuration(robot.home))
        home = data.oMf[frame].copy()
        _, side, depth = home.translation
        for offset in FOOT_OFFSETS * [1, np.sign(side), 1] * abs(depth):
            position = robot.home
            for _ in range(IK_STEPS):
                jacobian = pinocchio.computeFrameJacobian(
                    model, data, body.configuration(position), frame, pinocchio.LOCAL_WORLD_ALIGNED
                ).reshape(6, -1)[:, body.velocity_rows]
                pose = pinocchio.updateFramePlacement(model, data, frame)
                turn = TURN_WEIGHTS * pinocchio.log3(home.rotation @ pose.rotation.T)
                error = np.r_[home.translation + offset - pose.translation, turn]
                jacobian[3:] *= TURN_WEIGHTS[:, None]
                normal = jacobian @ jacobian.T + IK_DAMPING * np.eye(6)
                step = jacobian.T @ np.linalg.solve(normal, error)
                step *= IK_MAX_STEP / max(np.abs(step).max(), IK_MAX_STEP)
                position = np.clip(position + step, robot.lower, robot.upper)
            yield position
