"""Carries an IMU's readings from one link to another, through the joints between them."""

from typing import NamedTuple, Self

import numpy as np
from transforms3d.quaternions import mat2quat, quat2mat

from atlas_core.arrays import Floats
from atlas_core.msgs.types import ImuSample, JointState
from atlas_core.robot import Robot


class RelativeMotion(NamedTuple):
    """How a frame lies and moves relative to the base, in the base's axes."""

    position: Floats  # m
    rotation: Floats
    velocity: Floats  # m/s
    spin: Floats  # rad/s


class Mount:
    """The place of an IMU on the robot. It `moves` if joints lie between it and the base."""

    def __init__(self, robot: Robot, frame: str) -> None:
        robot.check_links([frame])
        self.at_zero = RelativeMotion(*robot.urdf.placement(frame), np.zeros(3), np.zeros(3))
        self.moves = bool(joints := robot.urdf.joints_above(frame))
        if self.moves:
            from atlas_core.robot.rigid_body import RigidBody  # spares other robots pinocchio

            self._body = RigidBody(robot, floating=False, joints=joints)
            self._frame = frame

    def __deepcopy__(self, _: object) -> Self:
        return self  # nothing carries over from one call to the next

    def motion(self, position: Floats, velocity: Floats) -> RelativeMotion:
        """Return its motion at these positions and velocities of the robot's joints."""
        if not self.moves:
            return self.at_zero
        return RelativeMotion(*self._body.link_motion(self._frame, position, velocity))

    def on_base(self, state: JointState, imu: ImuSample) -> ImuSample:
        """Return what this IMU would read if its joints stayed at zero, as part of the base.

        `robot.imu_position` and `robot.imu_rotation` describe that place. The acceleration is only
        rotated, so it still holds that of the joints themselves.
        """
        if not self.moves:
            return imu
        _, rotation, _, spin = self.motion(state.position, state.velocity)
        home = self.at_zero.rotation
        turn = home.T @ rotation
        orientation = mat2quat(quat2mat(imu.orientation.tolist()) @ turn.T)
        gyro = turn @ imu.angular_velocity - spin @ home
        return ImuSample(imu.stamp, imu.frame, orientation, gyro, turn @ imu.acceleration)


def frame_on_base(robot: Robot) -> str | None:
    """Name a frame with the axes of `robot.imu_rotation`, if the robot has one on its base.

    The base comes first, since the robot's other models have that too.
    """
    if np.allclose(robot.imu_rotation, np.eye(3)):
        return robot.urdf.base
    frame = robot.file.imu.frame
    return None if robot.urdf.joints_above(frame) else frame
