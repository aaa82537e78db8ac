"""The robot's own shape, as one box for each link, to take it out of a point cloud."""

from itertools import product

import numpy as np
import pinocchio

from atlas_core.arrays import Floats, Mask
from atlas_core.robot import Robot
from atlas_core.robot.rigid_body import RigidBody

PADDING = 0.06  # m, for noise, covers and cables
CORNERS = np.array(list(product((-1.0, 1.0), repeat=3)))


class SelfFilter:
    """Poses the robot's links, and tells which points lie on them. It starts upright, at home."""

    def __init__(self, robot: Robot) -> None:
        self._body, corners = RigidBody(robot, floating=False), {}
        for link in robot.urdf.links:
            if solids := robot.urdf.solids(link):
                each = [s.position + (CORNERS * s.half_size) @ s.rotation.T for s in solids]
                corners[link] = np.concatenate(each)
        self._frames = [self._body.model.getFrameId(link, pinocchio.BODY) for link in corners]
        bounds = np.array([[c.min(axis=0), c.max(axis=0)] for c in corners.values()])
        self._offsets, self._half_sizes = bounds.mean(axis=1), np.ptp(bounds, axis=1) / 2
        self.pose(robot.home, np.eye(4))
        lowest, highest = self.bounds
        self.height = float(highest[2] - lowest[2])  # m, at home
        self.base_height = -float(lowest[2])
        self.radius = float(np.abs([lowest[:2], highest[:2]]).max())  # m, from the base

    def pose(self, joint_position: Floats, base: Floats) -> None:
        """`base` is the base's homogeneous transform in the frame of the points."""
        body, self._base = self._body, base
        pinocchio.framesForwardKinematics(body.model, body.data, body.configuration(joint_position))
        placements = body.data.oMf
        links = base @ np.array([placements[frame].homogeneous for frame in self._frames])
        self._axes = links[:, :3, :3]
        self._centres = links[:, :3, 3] + (self._axes @ self._offsets[..., None])[..., 0]
        reach = (np.abs(self._axes) @ self._half_sizes[..., None])[..., 0]
        self.bounds = (self._centres - reach).min(axis=0), (self._centres + reach).max(axis=0)

    def placement(self, link: str) -> Floats:
        """A link's homogeneous transform."""
        frame = self._body.model.getFrameId(link, pinocchio.BODY)
        return np.asarray(self._base @ self._body.data.oMf[frame].homogeneous)

    def contains(self, points: Floats) -> Mask:
        (lowest, highest), base = self.bounds, self._base[:3, 3]
        near = ((points > lowest - PADDING) & (points < highest + PADDING)).all(axis=1)
        nearby = (points[near] - base).astype(np.float32)
        inside = np.ones((len(nearby), len(self._frames)), bool)
        for axis in range(3):
            normals = self._axes[:, :, axis]
            middles = ((self._centres - base) * normals).sum(axis=1).astype(np.float32)
            distances = np.abs(nearby @ normals.T.astype(np.float32) - middles)
            inside &= distances < (self._half_sizes[:, axis] + PADDING).astype(np.float32)
        near[near] = inside.any(axis=1)
        return np.asarray(near)
