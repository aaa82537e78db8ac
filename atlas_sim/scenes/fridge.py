"""A mini-fridge on the floor, and the ranges within which fridges differ."""

import math
from dataclasses import dataclass
from typing import Self

import mujoco
import numpy as np

from atlas_core.robot import GRAVITY
from atlas_sim.props import PROP, Box, add_box, pad_box
from atlas_sim.scenes import furniture
from atlas_sim.scenes.furniture import Cuboid, Scene

FRIDGE = Box(
    size=(0.45, 0.45, 0.65), mass=(23, 32), friction=(0.8, 1.2), shift=0.05, turn=math.radians(10)
)
SIZE_ERROR = (0.02, 0.02, 0.03)  # m at most, of its depth, width and height
CENTRE_SHIFT = 0.02  # m at most, of its centre of mass on each axis
BEHIND = 0.49  # m from the ankles back to its centre, for a lift
PLACE = (1.0, 0.8, -math.pi / 2)  # x, y and yaw in the scene
UPRIGHT = math.radians(3)  # of tilt at most, for it to count as standing upright
SLIDE, SHELF_FRICTION = 0.14, 0.15  # of the loose contents: m either way, and on their shelf


@dataclass(frozen=True)
class Fridge:
    """One fridge's size, mass and place. Its door faces along its x axis, towards the robot."""

    place: tuple[float, float, float]  # x, y and yaw
    size: tuple[float, float, float] = FRIDGE.size
    mass: float = sum(FRIDGE.mass) / 2  # kg, with the contents
    friction: float = sum(FRIDGE.friction) / 2
    centre: tuple[float, float, float] = (0.0, 0.0, 0.0)  # of mass, without the loose contents
    loose: float = 0.0  # kg that slide about on a shelf

    @classmethod
    def sample(cls, rng: np.random.Generator) -> Self:
        """Draws a random fridge that stands behind a robot at the origin, ready to be lifted."""
        x, y, yaw = rng.uniform(-1, 1, 3) * [FRIDGE.shift, FRIDGE.shift, FRIDGE.turn]
        return cls(
            place=(x - BEHIND, y, yaw),
            size=tuple(FRIDGE.size + rng.uniform(-1, 1, 3) * SIZE_ERROR),
            mass=rng.uniform(*FRIDGE.mass),
            friction=rng.uniform(*FRIDGE.friction),
            centre=tuple(rng.uniform(-CENTRE_SHIFT, CENTRE_SHIFT, 3)),
        )

    def build(self, spec: mujoco.MjSpec) -> None:
        (x, y, yaw), size, mass = self.place, np.array(self.size), self.mass - self.loose
        pose = np.array([x, y, size[2] / 2, math.cos(yaw / 2), 0, 0, math.sin(yaw / 2)])
        add_box(spec, FRIDGE.model_copy(update={"size": self.size}), mass, self.friction, pose)
        pad_box(spec)
        spec.option.noslip_iterations = furniture.NOSLIP_ITERATIONS
        spec.geom(PROP).rgba = [*furniture.RED, 1]
        body = spec.body(PROP)
        body.explicitinertial, body.mass, body.ipos = True, mass, self.centre
        body.inertia = mass * (size @ size - size**2) / 12
        front, side, top = size / 2
        door = Cuboid(
            (front - 0.002, front + 0.002), (0.01 - side, side - 0.01), (-0.28, top - 0.02)
        )
        handle = Cuboid((front, front + 0.006), (side - 0.06, side - 0.04), (-0.05, 0.2))
        furniture.add_cuboid(body, door, furniture.STEEL, solid=False)
        furniture.add_cuboid(body, handle, furniture.DARK, solid=False)
        if self.loose:
            self._add_contents(body)

    def _add_contents(self, fridge: mujoco.MjsBody) -> None:
        contents = fridge.add_body(name="contents")
        cuboid = furniture.add_cuboid(
            contents, Cuboid.sized(*[0.12] * 3), furniture.BLUE, solid=False
        )
        cuboid.mass = self.loose
        for axis in np.eye(3)[:2]:
            joint = contents.add_joint(type=mujoco.mjtJoint.mjJNT_SLIDE, axis=axis)
            joint.range = -SLIDE, SLIDE
            joint.frictionloss = SHELF_FRICTION * GRAVITY * self.loose


class FridgeScene(Scene):
    """The scene `fridge`: an average fridge that stands a short walk away."""

    def build(self, spec: mujoco.MjSpec) -> None:
        Fridge(PLACE).build(spec)
