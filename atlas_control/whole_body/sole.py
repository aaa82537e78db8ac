"""The flat underside of a foot, found from its collision shapes."""

from typing import NamedTuple

import numpy as np
import pinocchio

from atlas_core.errors import AtlasError
from atlas_core.robot import Robot
from atlas_core.robot.rigid_body import RigidBody

FLAT = 0.005  # m within which points are of one sole, and that it must extend to each side


class Sole(NamedTuple):
    frame: str
    half_size: complex  # m: half its length + i half its width


def add_sole(robot: Robot, body: RigidBody, link: str) -> Sole:
    """Give the model a frame in the middle of the sole of the foot with `link`, in its axes."""
    model, above = body.model, robot.urdf.joints_above(link)
    target, points = model.frames[model.getFrameId(link, pinocchio.BODY)], [np.empty((0, 3))]
    for foot in robot.file.feet:
        if robot.urdf.joints_above(foot) == above:
            placement = model.frames[model.getFrameId(foot, pinocchio.BODY)].placement
            pose, spheres = target.placement.actInv(placement), robot.urdf.contact_spheres(foot)
            centres = spheres[:, :3] @ pose.rotation.T + pose.translation
            points.append(centres - np.outer(spheres[:, 3], [0, 0, 1]))
    corners = np.concatenate(points)
    corners = corners[corners[:, 2] < corners[:, 2].min(initial=np.inf) + FLAT]
    if not len(corners) or np.ptp(corners, axis=0)[:2].min() < 2 * FLAT:
        raise AtlasError(f"{robot.path}: the target '{link}' is on none of 'feet' with a flat sole")
    lowest, highest = corners.min(axis=0), corners.max(axis=0)
    middle = np.array([*(lowest + highest)[:2] / 2, lowest[2]])
    name, placement = f"sole under {link}", target.placement * pinocchio.SE3(np.eye(3), middle)
    model.addFrame(pinocchio.Frame(name, target.parentJoint, 0, placement, pinocchio.BODY))
    body.data = model.createData()
    return Sole(name, complex(*(highest - lowest)[:2] / 2))
