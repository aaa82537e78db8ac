"""The joints of a contract, with the robot's own home pose and gains."""

from collections.abc import Iterable

from atlas_core.robot import Robot
from atlas_policy.contract import DrivenJoint


def driven_joints(
    robot: Robot, names: Iterable[str], scale: float, wheel_scale: float = 1.0
) -> list[DrivenJoint]:
    """The scales are the rad, and a wheel's rad/s, for an action of 1."""
    return [
        DrivenJoint(
            name=robot.joints[i],
            default=robot.home[i],
            scale=scale if robot.kp[i] else wheel_scale,
            kp=robot.kp[i],
            kd=robot.kd[i],
            target="position" if robot.kp[i] else "velocity",
        )
        for i in robot.indices(names)
    ]
