"""A loose object for the robot to handle. Contact alone moves it."""

from typing import Self

import mujoco
from pydantic import NonNegativeFloat, PositiveFloat, model_validator

from atlas_core.arrays import Floats
from atlas_core.files import Range, Record

PROP = "prop"
NOSLIP_ITERATIONS = 3  # without them, a pinched part creeps out at 1 mm/s


class Box(Record):
    """A box for the robot to handle. Training and trials draw uniformly from its ranges."""

    size: tuple[PositiveFloat, PositiveFloat, PositiveFloat]  # m, the whole edges
    mass: Range  # kg
    friction: Range = (0.7, 1.1)
    shift: NonNegativeFloat = 0.02  # m at most from its place, along and across the floor
    turn: NonNegativeFloat = 0.05  # rad at most, about the vertical

    @model_validator(mode="after")
    def _is_physical(self) -> Self:
        if min(self.mass[0], self.friction[0]) <= 0:
            raise ValueError("mass and friction must be above 0")
        return self


def add_box(spec: mujoco.MjSpec, box: Box, mass: float, friction: float, pose: Floats) -> None:
    """Adds a free box named `PROP`. `pose` is the position of its centre, then wxyz."""
    body = spec.worldbody.add_body(name=PROP, pos=pose[:3], quat=pose[3:])
    body.simple = False  # so that its centre of mass may be moved later
    body.add_freejoint(name=PROP)
    geom = body.add_geom(name=PROP, type=mujoco.mjtGeom.mjGEOM_BOX, mass=mass, priority=1)
    geom.size, geom.rgba = [edge / 2 for edge in box.size], [0.85, 0.6, 0.25, 1]
    geom.friction[0] = friction


def pad_box(spec: mujoco.MjSpec) -> None:
    """Make the box's contacts like those of rubber pads: round friction cones, and well damped.

    With MuJoCo's defaults they chatter, and a heavy box ratchets out of any grip at 4 cm/s.
    """
    spec.option.cone, geom = mujoco.mjtCone.mjCONE_ELLIPTIC, spec.geom(PROP)
    geom.solref, geom.solimp[:2] = (0.01, 2), 0.96
