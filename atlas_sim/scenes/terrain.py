"""Ground that is not level, made of long boxes that lie across the floor. Lengths are metres.

Two sets of such strips cross at right angles, and the ground is whichever is higher. So a field
takes few boxes, and is nowhere steeper, nor has a higher step, than one strip.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import mujoco
import numpy as np
from transforms3d.euler import euler2quat

from atlas_core.arrays import Floats, Mask
from atlas_core.robot import Robot
from atlas_core.robot.specs import FLOOR
from atlas_sim.body_plan import BodyPlan
from atlas_sim.command_ranges import command_ranges

GROUND = "ground"  # the body whose geoms count as floor
GROUND_BIT = 1 << 29  # of contact types, for a geom that meets the floor through a pair
UP, SKY = np.array([0.0, 0.0, 1.0]), 10.0  # m above a point, from where the ground is sought
THICKNESS = 0.2  # of a box, under its top
LANDING = 1.2  # between two flights of stairs
EARTH, ICE = (0.52, 0.46, 0.38), (0.70, 0.86, 0.95)

# Of the scene `rough`. Its lengths are for a body whose `size` is 1.
MAX_SLOPE, MAX_STEP, MAX_HILL = math.radians(15), 0.08, 0.4
PATCH_FRICTION, PATCH_HEIGHT = (0.25, 0.4), 0.01
CLEARING = 0.45  # either side of the origin, where the robot starts
TREAD = 0.5  # of the terraces round the field
CROSSING_TIME = 25.0  # s from the origin to the field's edge, at a trial's fastest command


class Strip(NamedTuple):
    """A box's top in cross-section: from `start` to `end`, each a distance and a height."""

    start: tuple[float, float]
    end: tuple[float, float]
    friction: float | None = None  # the floor's, if left out


class Staircase(NamedTuple):
    """Wide stairs that lead up to a landing and down again, in the direction `yaw` (rad)."""

    start: float = 2.0  # from the origin to the first riser
    rise: float = 0.15
    tread: float = 0.3
    steps: int = 10  # of each flight
    yaw: float = 0.0

    @property
    def end(self) -> float:
        return self.start + 2 * (self.steps - 1) * self.tread + LANDING

    def whereabouts(self, distance: float) -> str:
        """Says on which step a place is, at this distance along the stairs."""
        up, down = (math.ceil(d / self.tread) for d in (distance - self.start, self.end - distance))
        if min(up, down) >= self.steps:
            return "on the landing"
        if min(up, down) < 1:
            return "before the stairs" if up < 1 else "beyond the stairs"
        return f"on step {up} up" if up < down else f"on step {self.steps - down} down"


def hill(edges: Floats, angle: float) -> list[Strip]:
    """Returns a slope up, a level top and a slope down, between four distances."""
    height = (edges[1] - edges[0]) * math.tan(angle)
    corners = list(zip(edges, (0, height, height, 0), strict=True))
    return [Strip(corners[i], corners[i + 1]) for i in range(3)]


def add_ramp(spec: mujoco.MjSpec, edges: Floats, angle: float) -> None:
    """Adds a wide ramp that rises and falls along x, with its edges at these four distances."""
    ground = _add_ground(spec, 0.0)
    for strip in hill(edges, angle):
        _add_strip(spec, ground, strip, 0.0, 50.0)


def add_stairs(spec: mujoco.MjSpec, stairs: Staircase) -> None:
    """Adds stairs, of one box for each level."""
    ground = _add_ground(spec, stairs.yaw)
    for level in range(stairs.steps):
        inset, z = level * stairs.tread, (level + 1) * stairs.rise
        strip = Strip((stairs.start + inset, z), (stairs.end - inset, z))
        _add_strip(spec, ground, strip, 0.0, stairs.end + LANDING)


def add_rough(spec: mujoco.MjSpec, robot: Robot, seed: int) -> None:
    """Adds the scene `rough`: hills, bumps, steps and slippery patches, laid out by the seed."""
    rng, ranges = np.random.default_rng(seed), command_ranges(robot)
    scale = BodyPlan(robot).size if robot.file.floating else 1.0
    reach = CROSSING_TIME * ranges.fastest[0] * math.sqrt(scale)
    ground, levels = _add_ground(spec, rng.uniform(0, math.tau)), round(MAX_HILL / MAX_STEP)
    rim = reach + levels * TREAD
    for yaw in np.arange(4) * math.pi / 2:
        for strip in _random_strips(reach / scale, rng):
            start, end = ((scale * x, scale * z) for x, z in (strip.start, strip.end))
            _add_strip(spec, ground, Strip(start, end, strip.friction), yaw, rim)
        for level in range(1, levels + 1):  # a terraced rim buries the strips' ends
            half, z = (levels + 1 - level) * TREAD, level * MAX_STEP * scale
            _add_strip(spec, ground, Strip((rim - half, z), (rim + half, z)), yaw, rim + half)


def share_floor_contacts(spec: mujoco.MjSpec) -> None:
    """Lets the geoms that collide with the floor through explicit pairs meet the whole scene."""
    for pair in spec.pairs:
        if FLOOR in (names := {pair.geomname1, pair.geomname2}):
            spec.geom((names - {FLOOR}).pop()).contype |= GROUND_BIT


def ground_geoms(model: mujoco.MjModel) -> Mask:
    """Returns a mask of the geoms that a robot may stand on: the floor, and any terrain."""
    terrain = model.geom_bodyid == mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_BODY, GROUND)
    terrain |= model.geom_type == mujoco.mjtGeom.mjGEOM_HFIELD
    return np.asarray(terrain | (np.arange(model.ngeom) == model.geom(FLOOR).id))


def ground_level(model: mujoco.MjModel, data: mujoco.MjData, ground: Mask, point: Floats) -> float:
    """Returns the height (m) of the top of these geoms at a point's x and y, or 0 beside them."""
    kinds, sky = mujoco.mjtGeom, point + SKY * UP

    def hit(geom: int) -> float:
        if (kind := model.geom_type[geom]) == kinds.mjGEOM_HFIELD:
            return mujoco.mj_rayHfield(model, data, geom, sky, -UP)
        if kind == kinds.mjGEOM_MESH:
            return mujoco.mj_rayMesh(model, data, geom, sky, -UP)
        place = data.geom_xpos[geom], data.geom_xmat[geom]
        return mujoco.mju_rayGeom(*place, model.geom_size[geom], sky, -UP, kind)

    hits = map(hit, np.flatnonzero(ground).tolist())
    return float(max((sky[2] - distance for distance in hits if distance >= 0), default=0.0))


def _random_strips(reach: float, rng: np.random.Generator) -> Iterator[Strip]:
    """Yields features from the clearing outwards. Every four have one of each kind."""
    x = CLEARING
    while True:
        for kind in rng.permutation(["hill", "step", "bumps", "patch"]):
            share = min(rng.uniform(0.3, 1.2), 1)  # of the worst, which so comes now and then
            if kind == "hill":
                run, top = rng.uniform(0.8, MAX_HILL / math.tan(MAX_SLOPE)), rng.uniform(0.3, 0.8)
                strips = hill(x + np.cumsum([0, run, top, run]), share * MAX_SLOPE)
            elif kind == "step":
                strips = [_level(x, rng.uniform(0.6, 1.2), share * MAX_STEP)]
            elif kind == "bumps":
                heights = rng.uniform(0.25, share, 3) * MAX_STEP
                strips = [
                    _level(x + 0.5 * i, rng.uniform(0.1, 0.3), z) for i, z in enumerate(heights)
                ]
            else:
                friction = rng.uniform(*PATCH_FRICTION)
                strips = [_level(x, rng.uniform(0.6, 1.0), PATCH_HEIGHT, friction)]
            yield from (strips if strips[-1].end[0] <= reach else ())
            if (x := strips[-1].end[0] + rng.uniform(0.4, 1.0)) > reach:
                return


def _level(start: float, width: float, height: float, friction: float | None = None) -> Strip:
    return Strip((start, height), (start + width, height), friction)


def _add_ground(spec: mujoco.MjSpec, yaw: float) -> mujoco.MjsBody:
    ground = spec.worldbody.add_body(name=GROUND, quat=euler2quat(0, 0, yaw))
    # MuJoCo's bounding boxes lie along the inertial axes, so these must be those of the strips.
    ground.explicitinertial, ground.mass, ground.inertia = True, 1, [1, 1, 1]
    ground.ipos = [0, 0, 0]
    return ground


def _add_strip(
    spec: mujoco.MjSpec, ground: mujoco.MjsBody, strip: Strip, yaw: float, half_length: float
) -> None:
    """Adds a box whose cross-section runs in the direction `yaw`, with the floor's surface."""
    start, end, floor = complex(*strip.start), complex(*strip.end), spec.geom(FLOOR)
    along = (end - start) / abs(end - start)
    middle = (start + end) / 2 - 1j * along * THICKNESS / 2
    box = ground.add_geom(
        type=mujoco.mjtGeom.mjGEOM_BOX,
        size=[abs(end - start) / 2, half_length, THICKNESS / 2],
        pos=[middle.real * math.cos(yaw), middle.real * math.sin(yaw), middle.imag],
        quat=euler2quat(0, -math.atan2(along.imag, along.real), yaw),
        rgba=[*(ICE if strip.friction else np.multiply(EARTH, min(0.85 + middle.imag, 1.8))), 1],
    )
    for name in ("friction", "solref", "solimp", "priority", "contype"):
        setattr(box, name, getattr(floor, name))
    box.condim, box.conaffinity = max(floor.condim, 3), floor.conaffinity | GROUND_BIT
    if strip.friction:  # it overrules any sole's
        box.friction[0], box.priority = strip.friction, 100
