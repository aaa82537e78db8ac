"""One load out of a file's ranges, and how it is built into a model."""

import math
from dataclasses import dataclass
from typing import Self

import mujoco
import numpy as np

from atlas_core.arrays import Array
from atlas_core.robot import GRAVITY
from atlas_sim.loads.file import LoadFile, LoadRange
from atlas_sim.props import NOSLIP_ITERATIONS, PROP, add_box, pad_box

SUPPORTS = "supports"  # the body of the tables or the rack
UPRIGHT = math.radians(3)  # of tilt at most, for a load to count as standing upright
FOOT_ROOM = 0.15  # m from the ankles to a load on the floor, at least: the feet are there
SLIDE, SHELF_FRICTION = 0.14, 0.15  # of the loose contents: m either way, and on their shelf
DRAWN = {"type": mujoco.mjtGeom.mjGEOM_BOX, "contype": 0, "conaffinity": 0, "density": 0}


def nearest_centre(depth: Array, width: Array, cos: Array, sin: Array) -> Array:
    """How near (m) to the ankles the centre of a box can be, given its edges and its yaw."""
    return FOOT_ROOM + (depth * abs(cos) + width * abs(sin)) / 2


@dataclass(frozen=True)
class PlacedLoad:
    """One load's size, mass and place."""

    file: LoadFile
    place: tuple[float, float, float]  # x, y and yaw
    size: tuple[float, float, float]
    mass: float  # kg, with the contents
    friction: float
    centre: tuple[float, float, float] = (0.0, 0.0, 0.0)  # of mass, without the loose contents
    loose: float = 0.0  # kg that slide about on a shelf

    @classmethod
    def average(cls, file: LoadFile, place: tuple[float, float, float] | None = None) -> Self:
        """The load in the middle of the file's narrowest ranges."""
        box = file.narrow or file.box
        place = place or (*file.position, 0.0)
        return cls(file, place, box.size, sum(box.mass) / 2, sum(box.friction) / 2)

    @classmethod
    def sample(
        cls, file: LoadFile, box: LoadRange, rng: np.random.Generator, least_turn: float = 0.0
    ) -> Self:
        """Draws a random load. One that would stand on the robot's feet is moved out from them."""
        x, y, turn = rng.uniform(-1, 1, 3) * [box.shift, box.shift, box.turn - least_turn]
        x, y = x + file.position[0], y + file.position[1]
        yaw = turn + math.copysign(least_turn, turn)
        size = box.size + rng.uniform(-1, 1, 3) * box.size_error
        if not file.height:
            nearest = nearest_centre(size[0], size[1], math.cos(yaw), math.sin(yaw))
            x = math.copysign(max(abs(x), nearest), x)
        return cls(
            file,
            place=(x, y, yaw),
            size=tuple(size),
            mass=rng.uniform(*box.mass),
            friction=rng.uniform(*box.friction),
            centre=tuple(rng.uniform(-box.centre_shift, box.centre_shift, 3)),
        )

    def build(self, spec: mujoco.MjSpec) -> None:
        """Adds the load, as the body `PROP`, and its supports."""
        file, (x, y, yaw), size = self.file, self.place, np.array(self.size)
        mass, z = self.mass - self.loose, file.height + size[2] / 2
        pose = np.array([x, y, z, math.cos(yaw / 2), 0, 0, math.sin(yaw / 2)])
        add_box(spec, file.box.model_copy(update={"size": self.size}), mass, self.friction, pose)
        pad_box(spec)
        spec.option.noslip_iterations = NOSLIP_ITERATIONS
        spec.geom(PROP).rgba = (*file.colour, 1)
        body = spec.body(PROP)
        body.explicitinertial, body.mass, body.ipos = True, mass, self.centre
        body.inertia = mass * (size @ size - size**2) / 12
        for mark in file.markings:
            position, half_size = size / 2 * [mark.position, mark.size]
            body.add_geom(pos=position, size=half_size, rgba=(*mark.colour, 1), **DRAWN)
        if self.loose:
            self._add_contents(body)
        if file.supports:
            furniture = spec.worldbody.add_body(name=SUPPORTS)
            for support in file.supports:
                support.add_to(furniture)

    def _add_contents(self, load: mujoco.MjsBody) -> None:
        contents = load.add_body(name="contents")
        contents.add_geom(size=[0.06] * 3, mass=self.loose, **DRAWN)
        for axis in np.eye(3)[:2]:
            joint = contents.add_joint(type=mujoco.mjtJoint.mjJNT_SLIDE, axis=axis)
            joint.range = -SLIDE, SLIDE
            joint.frictionloss = SHELF_FRICTION * GRAVITY * self.loose
