"""Where things start: the robot clear of its scene, and loose things scattered at random."""

import math
from collections.abc import Mapping, Sequence
from typing import Self

import mujoco
import numpy as np
from pydantic import Field, NonNegativeFloat, model_validator
from transforms3d.euler import euler2quat
from transforms3d.quaternions import qmult

from atlas_core.arrays import Floats
from atlas_core.errors import AtlasError
from atlas_core.files import Range, Record
from atlas_core.robot import Robot
from atlas_core.robot.specs import FLOOR
from atlas_sim.model import at_pose, standing_height
from atlas_sim.scenes.terrain import GROUND, ground_geoms, ground_level

OVERLAP = 0.002  # m by which two shapes may start inside each other
FOOT_CLEARANCE = 0.02  # m under the feet of a robot whose base is fixed
MAX_DRAWS = 100
HULL = ". A mesh collides as its convex hull, so make terrain a height field"


class Scatter(Record):
    """How a body's start varies about the scene's pose for it. Each draw is uniform."""

    x: NonNegativeFloat = 0.0  # m either way, along the world's axes
    y: NonNegativeFloat = 0.0
    yaw_degrees: float = Field(default=0.0, ge=0, le=180)  # either way
    joint: Range | None = None  # rad or m, for a body on a hinge or a slide

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        if self.joint and (self.x or self.y or self.yaw_degrees):
            raise ValueError("a body on a joint cannot also be shifted or turned")
        return self


def starting_height(model: mujoco.MjModel, robot: Robot) -> float:
    """Returns the height of the base at which the feet stand on the ground, or hang above it."""
    data, ground = at_pose(model, robot, robot.home), ground_geoms(model)
    corners = [
        data.body(foot).xpos + data.body(foot).xmat.reshape(3, 3) @ sphere[:3]
        for foot in robot.file.feet
        for sphere in robot.urdf.contact_spheres(foot)
    ]
    level = max((ground_level(model, data, ground, corner) for corner in corners), default=0.0)
    standing = standing_height(model, robot, robot.home) + round(level, 9)
    if robot.file.floating:
        return standing
    return max(standing + FOOT_CLEARANCE, float(model.body(robot.urdf.base).pos[2]))


def check_clear(model: mujoco.MjModel, robot: Robot, scene_geoms: Sequence[int]) -> None:
    """Refuses a scene that the robot starts inside of, or in which it has nothing to stand on.

    Distances are measured, since MuJoCo makes no contacts between a fixed base and furniture.
    """
    data = at_pose(model, robot, robot.home)
    solid = (model.geom_contype | model.geom_conaffinity) > 0
    solid[[*model.pair_geom1, *model.pair_geom2]] = True
    ours = model.body_rootid[model.geom_bodyid] == model.body(robot.urdf.base).rootid
    meshes = model.geom_type == mujoco.mjtGeom.mjGEOM_MESH  # as ground, it may be hollow
    obstacles = solid & (meshes | ~ground_geoms(model))
    obstacles &= np.isin(np.arange(model.ngeom), scene_geoms)
    for part, obstacle in np.argwhere(np.outer(solid & ours, obstacles)).tolist():
        if (depth := -mujoco.mj_geomDistance(model, data, part, obstacle, 0, None)) > OVERLAP:
            raise AtlasError(
                f"{_described(model, obstacle)} overlaps the robot's {_owner(model, part)} by "
                f"{100 * depth:.1f} cm. The robot starts at the origin, facing +x, on the floor or "
                f"a body named '{GROUND}'" + (HULL if meshes[obstacle] else "")
            )
    if robot.file.floating and robot.file.feet:
        data.joint(model.body(robot.urdf.base).jntadr[0]).qpos[2] -= FOOT_CLEARANCE
        mujoco.mj_fwdPosition(model, data)
        if not (ours[data.contact.geom].sum(axis=1) == 1).any():
            raise AtlasError(
                f"the robot would fall through: the geom '{FLOOR}' must reach under the origin, "
                "with a contype or a conaffinity that meets the robot's"
            )


def scatter(
    model: mujoco.MjModel,
    data: mujoco.MjData,
    ranges: Mapping[str, Scatter],
    rng: np.random.Generator,
) -> None:
    """Draws new starts for these bodies, until none is inside anything that it was clear of."""
    if not ranges:
        return
    usual, given = data.qpos.copy(), _overlaps(model, data)
    for _ in range(MAX_DRAWS):
        data.qpos = usual
        for name in sorted(ranges, key=lambda name: model.body(name).id):
            _draw(data.joint(model.body(name).jntadr[0]).qpos, ranges[name], rng)
        if not (new := _overlaps(model, data) - given):
            return
    first, second = (model.body(body).name for body in min(new))
    raise AtlasError(
        f"scatter: things overlapped in each of {MAX_DRAWS} layouts, such as '{first}' and "
        f"'{second}'; narrow the ranges"
    )


def _draw(qpos: Floats, ranges: Scatter, rng: np.random.Generator) -> None:
    if ranges.joint:
        qpos[0] = rng.uniform(*ranges.joint)
        return
    x, y, yaw = rng.uniform(-1, 1, 3) * [ranges.x, ranges.y, math.radians(ranges.yaw_degrees)]
    qpos[:2] += x, y
    qpos[3:] = qmult(euler2quat(0, 0, yaw), qpos[3:])


def _overlaps(model: mujoco.MjModel, data: mujoco.MjData) -> set[tuple[int, ...]]:
    mujoco.mj_fwdPosition(model, data)
    deep = data.contact.geom[data.contact.dist < -OVERLAP]
    return {tuple(sorted(pair)) for pair in model.geom_bodyid[deep].tolist()}


def _described(model: mujoco.MjModel, geom: int) -> str:
    if model.geom_bodyid[geom] and (body := _owner(model, geom)):
        return f"the body '{body}'"
    if name := model.geom(geom).name:
        return f"the geom '{name}'"
    return "a geom without a name"


def _owner(model: mujoco.MjModel, geom: int) -> str:
    return str(model.body(model.geom_bodyid[geom]).name)
