"""The robot's collision shapes, as the collision library takes them."""

from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import product
from typing import Any

import coal
import numpy as np
import pinocchio

from atlas_core.arrays import Floats
from atlas_core.robot import Robot
from atlas_core.robot.rigid_body import RigidBody
from atlas_core.robot.urdf import Solid

CORNERS = np.array(list(product([-1.0, 1.0], repeat=3)))
REFIT_ANGLE = 0.03  # rad by which a finger moves before its hull is made anew


@dataclass(slots=True, eq=False)
class Shape:
    name: str
    joint: int  # pinocchio's, which carries it
    placement: Any  # SE3, in that joint's frame
    geometry: Any
    corners: Floats  # of a box around it, in that joint's frame

    @property
    def reach(self) -> float:
        return float(np.linalg.norm(self.corners, axis=1).max())


class Fingers:
    """One convex hull round all fingers of a hand, which makes a tenth of the pairs."""

    def __init__(self, name: str, wrist: int, phalanges: list[Shape], body: RigidBody) -> None:
        self._phalanges, self._data = phalanges, body.data
        self.shape = Shape(name, wrist, pinocchio.SE3.Identity(), None, np.empty((0, 3)))
        self.refit()

    def refit(self) -> None:
        """To the pose that pinocchio last computed."""
        frames, corners = self._data.oMi, []
        wrist = frames[self.shape.joint]
        for phalanx in self._phalanges:
            pose = wrist.actInv(frames[phalanx.joint])
            corners.append(phalanx.corners @ pose.rotation.T + pose.translation)
        self.shape.corners = np.concatenate(corners)
        points = coal.StdVec_Vec3s()
        points.extend(list(self.shape.corners))
        self.shape.geometry = coal.ConvexBase.convexHull(points, False, "")


def shapes_of(robot: Robot, body: RigidBody) -> list[Shape]:
    shapes = []
    for link in robot.urdf.links:
        frame = body.model.frames[body.model.getFrameId(link, pinocchio.BODY)]
        for solid in robot.urdf.solids(link):
            placement = frame.placement * pinocchio.SE3(solid.rotation, solid.position)
            geometry, half_size = _geometry(robot, solid)
            corners = CORNERS * half_size @ placement.rotation.T + placement.translation
            shapes.append(Shape(link, frame.parentJoint, placement, geometry, corners))
    return shapes


def _geometry(robot: Robot, solid: Solid) -> tuple[Any, Floats]:
    """Rounded as the robot file's `surfaces` say, with the half size of the box around it."""
    kind, half_size = solid.kind, solid.half_size
    for pattern, surface in robot.file.surfaces.items():
        if surface.shape and fnmatchcase(solid.name, pattern):
            kind = surface.shape
    radius, length = half_size[0], 2 * half_size[2]
    if kind == "box":
        return coal.Box(*2 * half_size), half_size
    if kind == "sphere":
        return coal.Sphere(radius), half_size
    if kind == "ellipsoid":
        return coal.Ellipsoid(*half_size), half_size
    if kind == "cylinder" and not robot.urdf.from_mjcf:  # whose capsules are restated as cylinders
        return coal.Cylinder(radius, length), half_size
    return coal.Capsule(radius, length), half_size + np.array([0, 0, radius])
