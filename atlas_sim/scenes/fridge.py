"""The ranges within which fridges differ, for training and trials. Scenes have the average one."""

import math
from dataclasses import dataclass
from typing import Self

import mujoco
import numpy as np

from atlas_core.robot import GRAVITY
from atlas_sim.props import NOSLIP_ITERATIONS, PROP, Box, add_box, pad_box

FRIDGE = Box(
    size=(0.45, 0.45, 0.65), mass=(23, 32), friction=(0.8, 1.2), shift=0.05, turn=math.radians(10)
)
SIZE_ERROR = (0.02, 0.02, 0.03)  # m at most, of its depth, width and height
CENTRE_SHIFT = 0.02  # m at most, of its centre of mass on each axis
BEHIND = 0.49  # m from the ankles back to its centre, for a lift
UPRIGHT = math.radians(3)  # of tilt at most, for it to count as standing upright
SLIDE, SHELF_FRICTION = 0.14, 0.15  # of the loose contents: m either way, and on their shelf
RED, STEEL, DARK = (0.8, 0.15, 0.12, 1), (0.62, 0.64, 0.67, 1), (0.16, 0.17, 0.19, 1)
DRAWN = {"type": mujoco.mjtGeom.mjGEOM_BOX, "contype": 0, "conaffinity": 0, "density": 0}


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
        spec.option.noslip_iterations = NOSLIP_ITERATIONS
        spec.geom(PROP).rgba = RED
        body = spec.body(PROP)
        body.explicitinertial, body.mass, body.ipos = True, mass, self.centre
        body.inertia = mass * (size @ size - size**2) / 12
        front, side, top = size / 2
        door = [front, 0, top / 2 - 0.15], [0.002, side - 0.01, top / 2 + 0.13], STEEL
        handle = [front + 0.003, side - 0.05, 0.075], [0.003, 0.01, 0.125], DARK
        for position, half_size, colour in (door, handle):
            body.add_geom(pos=position, size=half_size, rgba=colour, **DRAWN)
        if self.loose:
            self._add_contents(body)

    def _add_contents(self, fridge: mujoco.MjsBody) -> None:
        contents = fridge.add_body(name="contents")
        contents.add_geom(size=[0.06] * 3, mass=self.loose, **DRAWN)
        for axis in np.eye(3)[:2]:
            joint = contents.add_joint(type=mujoco.mjtJoint.mjJNT_SLIDE, axis=axis)
            joint.range = -SLIDE, SLIDE
            joint.frictionloss = SHELF_FRICTION * GRAVITY * self.loose
