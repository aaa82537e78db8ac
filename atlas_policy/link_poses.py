"""Where some links are in the base frame, for given joint positions."""

from collections.abc import Sequence
from typing import Self

import numpy as np
import pinocchio

from atlas_core.arrays import Floats
from atlas_core.robot import Robot
from atlas_core.robot.rigid_body import RigidBody


class LinkPoses:
    """Forward kinematics of a few named links, relative to the base."""

    def __init__(self, robot: Robot, links: Sequence[str]) -> None:
        robot.check_links(links)
        self._body = RigidBody(robot, floating=False)
        self._frames = [self._body.model.getFrameId(link, pinocchio.BODY) for link in links]

    def __deepcopy__(self, _: object) -> Self:
        return self  # nothing carries over from one call to the next

    def __call__(self, joint_position: Floats) -> list[tuple[Floats, Floats]]:
        """The position and the rotation matrix of each link."""
        model, data = self._body.model, self._body.data
        pinocchio.forwardKinematics(model, data, self._body.configuration(joint_position))
        poses = [pinocchio.updateFramePlacement(model, data, frame) for frame in self._frames]
        return [(np.array(pose.translation), np.array(pose.rotation)) for pose in poses]
