"""Reads a policy's height scan from the elevation map, in place of training's rays from above."""

import cmath
import math

import numpy as np

from atlas_core.arrays import Floats
from atlas_core.errors import naming
from atlas_core.msgs.types import JointState
from atlas_core.robot import Robot
from atlas_core.robot.imu import Mount
from atlas_perception.ground import HeightMap
from atlas_policy.contract import HeightScan


class HeightScanner:
    """Gives a link's height above the ground, at each point of a level grid that turns with it.

    Where the map has no height, or there is no map, the ground is level with the lowest foot.
    """

    def __init__(self, scan: HeightScan, robot: Robot) -> None:
        from atlas_core.robot.rigid_body import BaseHeight  # spares other policies pinocchio

        with naming("height_scan: link"):
            self._link = Mount(robot, scan.link or robot.urdf.base)
        self._points, self._base_height = scan.points @ [1, 1j], BaseHeight(robot)

    def __call__(
        self, state: JointState, rotation: Floats, position: Floats, ground: HeightMap | None
    ) -> Floats:
        """`rotation` and `position` are the base's, in `odom`."""
        link = self._link.motion(state.position, state.velocity)
        place, ahead = position + rotation @ link.position, rotation @ link.rotation[:, 0]
        points = complex(*place[:2]) + self._points * cmath.rect(1, math.atan2(ahead[1], ahead[0]))
        heights = ground.heights_at(points) if ground else np.full(len(points), np.nan)
        if (unseen := np.isnan(heights)).any():
            heights[unseen] = position[2] - self._base_height(state.position, rotation[2])
        return np.asarray(place[2] - heights)
