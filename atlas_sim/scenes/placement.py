"""Where things start: the robot clear of its scene, and loose things scattered at random."""

import math
from collections.abc import Mapping, Sequence
from typing import Annotated, Self

import mujoco
import numpy as np
from pydantic import AfterValidator, Field, NonNegativeFloat, model_validator
from transforms3d.euler import euler2mat, euler2quat
from transforms3d.quaternions import qmult

from atlas_core.arrays import Floats
from atlas_core.errors import AtlasError
from atlas_core.files import Range, Record
from atlas_core.robot import Robot
from atlas_core.robot.specs import FLOOR
from atlas_sim.deformables import Deformable, cloth, deformables_of, flex_name, rope
from atlas_sim.model import at_pose, standing_height
from atlas_sim.scenes.terrain import GROUND, ground_geoms, ground_level

OVERLAP = 0.002  # m by which two shapes may start inside each other
FOOT_CLEARANCE = 0.02  # m under the feet of a robot whose base is fixed
MAX_DRAWS = 100
HULL = ". A mesh collides as its convex hull, so make terrain a height field"
MAX_SHARE = 0.7  # of a cloth's width, that is folded over or pushed together


def _are_shares(shares: Range) -> Range:
    if shares[0] < 0 or shares[1] > MAX_SHARE:
        raise ValueError(f"give shares of the cloth's width, from 0 to {MAX_SHARE}")
    return shares


Shares = Annotated[Range, AfterValidator(_are_shares)]


class Scatter(Record):
    """How a thing's start varies about the scene's pose for it. Each draw is uniform."""

    x: NonNegativeFloat = 0.0  # m either way, along the world's axes
    y: NonNegativeFloat = 0.0
    yaw_degrees: float = Field(default=0.0, ge=0, le=180)  # either way
    joint: Range | None = None  # rad or m, for a body on a hinge or a slide
    fold: Shares | None = None  # of a cloth
    bunch: Shares | None = None  # with `fold` too, each start has one of the two
    bend_degrees: float = Field(default=0.0, ge=0, le=180)  # of a rope's heading, either way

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
    for contact in data.contact:
        part, flex = contact.geom.max(), contact.flex.max()
        if min(part, flex) >= 0 and ours[part] and contact.dist < -OVERLAP:
            raise AtlasError(
                f"the flex '{flex_name(model, flex)}' overlaps the robot's "
                f"{_owner(model, part)}. The robot starts at the origin, facing +x"
            )
    if robot.file.floating and robot.file.feet:
        data.joint(model.body(robot.urdf.base).jntadr[0]).qpos[2] -= FOOT_CLEARANCE
        mujoco.mj_fwdPosition(model, data)
        pairs = data.contact.geom[(data.contact.geom >= 0).all(axis=1)]
        if not (ours[pairs].sum(axis=1) == 1).any():
            raise AtlasError(
                f"the robot would fall through: the geom '{FLOOR}' must reach under the origin, "
                "with a contype or a conaffinity that meets the robot's"
            )


def loose_things(model: mujoco.MjModel, robot: Robot) -> dict[str, int]:
    """By name, where in `qpos` each of the scene's bodies with a free joint has its pose."""
    free = np.flatnonzero(model.jnt_type == mujoco.mjtJoint.mjJNT_FREE)
    things = {model.body(model.jnt_bodyid[i]).name: int(model.jnt_qposadr[i]) for i in free}
    return {name: address for name, address in things.items() if name != robot.urdf.base}


def scatter(
    model: mujoco.MjModel,
    data: mujoco.MjData,
    ranges: Mapping[str, Scatter],
    rng: np.random.Generator,
) -> None:
    """Draws new starts for these things, until none is inside anything that it was clear of."""
    if not ranges:
        return
    usual, given = data.qpos.copy(), _overlaps(model, data)
    deformables = {name: each for name, each in deformables_of(model).items() if name in ranges}
    for _ in range(MAX_DRAWS):
        data.qpos = usual
        for name in sorted(ranges.keys() - deformables, key=lambda name: model.body(name).id):
            _draw(data.joint(model.body(name).jntadr[0]).qpos, ranges[name], rng)
        for name, deformable in deformables.items():
            deformable.lay_out(data, _draw_shape(deformable, ranges[name], rng))
        if not (new := _overlaps(model, data) - given):
            return
    first, second = (
        flex_name(model, thing - model.nbody) if thing >= model.nbody else model.body(thing).name
        for thing in min(new)
    )
    raise AtlasError(
        f"scatter: things overlapped in each of {MAX_DRAWS} layouts, such as '{first}' and "
        f"'{second}'; narrow the ranges"
    )


def _draw(qpos: Floats, ranges: Scatter, rng: np.random.Generator) -> None:
    if ranges.joint:
        qpos[0] = rng.uniform(*ranges.joint)
        return
    x, y, yaw = _draw_pose(ranges, rng)
    qpos[:2] += x, y
    qpos[3:] = qmult(euler2quat(0, 0, yaw), qpos[3:])


def _draw_pose(ranges: Scatter, rng: np.random.Generator) -> Floats:
    return rng.uniform(-1, 1, 3) * [ranges.x, ranges.y, math.radians(ranges.yaw_degrees)]


def _draw_shape(thing: Deformable, ranges: Scatter, rng: np.random.Generator) -> Floats:
    """One that is tied down turns about that point."""
    points = rest = thing.rest_points
    if ranges.bend_degrees:
        points = rope.bent(rest, math.radians(ranges.bend_degrees), rng)
    if ranges.fold or ranges.bunch:
        edge = np.linalg.norm(np.diff(rest[thing.elements], axis=1), axis=2).min(axis=1).mean()
        direction = rng.uniform(0, math.tau)
        if ranges.fold and (not ranges.bunch or rng.random() < 0.5):
            points = cloth.folded(rest, direction, rng.uniform(*ranges.fold), edge)
        elif ranges.bunch:
            points = cloth.bunched(rest, direction, rng.uniform(*ranges.bunch), edge, rng)
    x, y, yaw = _draw_pose(ranges, rng)
    origin = pivot = rest.mean(axis=0)
    if thing.pin is not None:
        origin, pivot = points[thing.pin], rest[thing.pin]
    return (points - origin) @ euler2mat(0, 0, yaw).T + pivot + (x, y, 0)


def _overlaps(model: mujoco.MjModel, data: mujoco.MjData) -> set[tuple[int, ...]]:
    """The pairs of things that are inside each other. Flexes are numbered after the bodies."""
    mujoco.mj_fwdPosition(model, data)
    geoms, flexes = data.contact.geom, data.contact.flex
    things = np.where(geoms < 0, model.nbody + flexes, model.geom_bodyid[geoms])
    return {tuple(sorted(pair)) for pair in things[data.contact.dist < -OVERLAP].tolist()}


def _described(model: mujoco.MjModel, geom: int) -> str:
    if model.geom_bodyid[geom] and (body := _owner(model, geom)):
        return f"the body '{body}'"
    if name := model.geom(geom).name:
        return f"the geom '{name}'"
    return "a geom without a name"


def _owner(model: mujoco.MjModel, geom: int) -> str:
    return str(model.body(model.geom_bodyid[geom]).name)
