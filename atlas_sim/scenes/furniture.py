"""The base class of scenes, and the parts that they are built from. Lengths are metres."""

import math
from dataclasses import dataclass
from typing import Self, TypeAlias

import mujoco
import numpy as np

from atlas_core.arrays import Floats
from atlas_core.robot import Robot
from atlas_core.robot.specs import FLOOR

Span: TypeAlias = tuple[float, float]
Colour: TypeAlias = tuple[float, float, float]
Place: TypeAlias = tuple[float, float, float] | Floats

SHIFT, TURN = 0.10, math.radians(30)  # by which each loose item's place varies, either way
WALL = 0.01
NOSLIP_ITERATIONS = 3  # without them, a pinched part creeps out at 1 mm/s
STEEL, WOOD, DARK = (0.62, 0.64, 0.67), (0.72, 0.58, 0.40), (0.16, 0.17, 0.19)
BLUE, GREEN, RED = (0.10, 0.28, 0.80), (0.20, 0.50, 0.30), (0.80, 0.15, 0.12)
YELLOW, ORANGE = (0.95, 0.78, 0.10), (1.0, 0.45, 0.05)
CYAN, PURPLE = (0.10, 0.80, 0.85), (0.55, 0.20, 0.75)


class Scene:
    """A world round the robot. This base class is the bare floor.

    Only `qpos` changes at a reset, so that the cameras can draw any layout from one model.
    """

    def fitted(self, robot: Robot, seed: int) -> "Scene":
        """Returns the scene for this robot and seed, if its fixed parts depend on them."""
        return self

    def build(self, spec: mujoco.MjSpec) -> None:
        """Adds the scene's bodies to a model that has the robot and the floor."""

    def reset(self, data: mujoco.MjData, rng: np.random.Generator) -> None:
        """Puts the scene's loose objects in new random places."""


@dataclass(frozen=True)
class Cuboid:
    """An axis-aligned box, given by its span on each axis. It is a shape or a region of space."""

    x: Span
    y: Span
    z: Span

    @classmethod
    def sized(cls, *edges: float) -> Self:
        """Returns a cuboid with these edges, centred on the origin."""
        return cls(*((-edge / 2, edge / 2) for edge in edges))

    @property
    def centre(self) -> Floats:
        return np.mean([self.x, self.y, self.z], axis=1)

    @property
    def half(self) -> Floats:
        return np.ptp([self.x, self.y, self.z], axis=1) / 2

    def holds(self, point: Floats) -> bool:
        return bool((np.abs(point - self.centre) <= self.half).all())

    def moved(self, by: Place) -> "Cuboid":
        spans = zip((self.x, self.y, self.z), by, strict=True)
        return Cuboid(*((low + step, high + step) for (low, high), step in spans))

    def above(self, height: float) -> "Cuboid":
        """Returns the space of this height on top of the cuboid."""
        return Cuboid(self.x, self.y, (self.z[1], self.z[1] + height))


def flat(spec: mujoco.MjSpec) -> None:
    """Adds an endless level floor, a sky and a light, unless the model has a floor of its own."""
    if spec.geom(FLOOR):
        return
    spec.add_texture(
        name="sky",
        type=mujoco.mjtTexture.mjTEXTURE_SKYBOX,
        builtin=mujoco.mjtBuiltin.mjBUILTIN_GRADIENT,
        rgb1=[0.45, 0.56, 0.70],
        rgb2=[0.80, 0.84, 0.88],
        width=32,
        height=32,
    )
    spec.add_texture(
        name="tiles",
        type=mujoco.mjtTexture.mjTEXTURE_2D,
        builtin=mujoco.mjtBuiltin.mjBUILTIN_CHECKER,
        rgb1=[0.40, 0.44, 0.49],
        rgb2=[0.35, 0.39, 0.44],
        width=128,
        height=128,
    )
    tiles = spec.add_material(name="tiles", texrepeat=[2, 2], texuniform=True)
    tiles.textures[mujoco.mjtTextureRole.mjTEXROLE_RGB] = "tiles"
    plane = mujoco.mjtGeom.mjGEOM_PLANE
    floor = spec.worldbody.add_geom(name=FLOOR, type=plane, size=[0, 0, 1], material="tiles")
    floor.friction[0] = 0.9
    floor.priority = 1  # so that a slippery floor is slippery under any sole
    spec.visual.headlight.ambient = [0.35] * 3
    spec.visual.headlight.diffuse = [0.35] * 3
    spec.worldbody.add_light(
        type=mujoco.mjtLightType.mjLIGHT_DIRECTIONAL,
        mode=mujoco.mjtCamLight.mjCAMLIGHT_TRACKCOM,
        pos=[1.5, 1, 4],
        dir=[-0.4, -0.25, -1],
        diffuse=[0.55] * 3,
    )


def add_cuboid(
    body: mujoco.MjsBody, cuboid: Cuboid, colour: Colour, *, solid: bool = True
) -> mujoco.MjsGeom:
    """Adds a box geom to a body. One that is not solid is only drawn, and has no mass."""
    box = mujoco.mjtGeom.mjGEOM_BOX
    geom = body.add_geom(type=box, pos=cuboid.centre, size=cuboid.half, rgba=[*colour, 1])
    if not solid:
        geom.contype = geom.conaffinity = geom.density = 0
    return geom


def add_bin(body: mujoco.MjsBody, inside: Cuboid, colour: Colour) -> None:
    """Adds an open bin with a bottom and four walls. `inside` is the space within."""
    add_cuboid(body, Cuboid(inside.x, inside.y, (inside.z[0] - 2 * WALL, inside.z[0])), colour)
    for side in (0, 1):
        x, y = (span[side] + WALL * (side - 1) for span in (inside.x, inside.y))
        add_cuboid(body, Cuboid((x, x + WALL), inside.y, inside.z), colour)
        add_cuboid(body, Cuboid(inside.x, (y, y + WALL), inside.z), colour)


def add_legs(body: mujoco.MjsBody, top: Cuboid) -> None:
    """Adds four legs under a top. They are only drawn, and nothing collides with them."""
    for x in (top.x[0] + 0.05, top.x[1] - 0.05):
        for y in (top.y[0] + 0.01, top.y[1] - 0.03):
            leg = Cuboid((x, x + 0.02), (y, y + 0.02), (0, top.z[0] - 0.01))
            add_cuboid(body, leg, STEEL, solid=False)


def add_table(body: mujoco.MjsBody, top: Cuboid, colour: Colour) -> None:
    """Adds a solid table top on four legs."""
    add_cuboid(body, top, colour)
    add_legs(body, top)


def add_loose(spec: mujoco.MjSpec, name: str) -> mujoco.MjsBody:
    """Adds an empty body with a free joint of the same name, for an object that is handled."""
    spec.option.noslip_iterations = NOSLIP_ITERATIONS
    body = spec.worldbody.add_body(name=name)
    body.add_freejoint(name=name)
    return body


def scatter(
    data: mujoco.MjData, name: str, place: Place, yaw: float, rng: np.random.Generator
) -> None:
    """Stands a loose object at a random offset from this place and yaw."""
    x, y, turn = rng.uniform(-1, 1, 3) * [SHIFT, SHIFT, TURN]
    upright = math.cos((yaw + turn) / 2), 0, 0, math.sin((yaw + turn) / 2)
    data.joint(name).qpos = *np.add(place, (x, y, 0)), *upright
