"""The workshop, laid out as a bench within reach of the test stand.

From right to left: a shelf, a cart with a folded robot leg, a bench with a face plate and a sliding
bin below it, a blue bin with a part, and a tilt truck. Lengths are metres.
"""

import math
from dataclasses import dataclass
from typing import TypeAlias

import mujoco
import numpy as np

from atlas_core.arrays import Floats

Span: TypeAlias = tuple[float, float]
Colour: TypeAlias = tuple[float, float, float]

SHIFT, TURN = 0.10, math.radians(30)  # by which each object's place varies, either way
WALL = 0.01
STEEL, WOOD, DARK = (0.62, 0.64, 0.67), (0.72, 0.58, 0.40), (0.16, 0.17, 0.19)
BLUE, GREEN, RED = (0.10, 0.28, 0.80), (0.20, 0.50, 0.30), (0.80, 0.15, 0.12)
YELLOW, ORANGE, WHITE = (0.95, 0.78, 0.10), (1.0, 0.45, 0.05), (0.95, 0.95, 0.97)


@dataclass(frozen=True)
class Block:
    x: Span
    y: Span
    z: Span

    @property
    def centre(self) -> Floats:
        return np.mean([self.x, self.y, self.z], axis=1)

    @property
    def half(self) -> Floats:
        return np.ptp([self.x, self.y, self.z], axis=1) / 2

    def holds(self, point: Floats) -> bool:
        return bool((np.abs(point - self.centre) <= self.half).all())


@dataclass(frozen=True)
class Thing:
    """It lies across the way of a hand that points along its x."""

    size: tuple[float, float, float]
    mass: float  # kg
    colour: Colour
    place: tuple[float, float, float]  # x, y and yaw


TOP = 1.11  # of cart, bench and blue bin
CART = Block((0.23, 0.70), (-0.72, -0.22), (TOP - 0.02, TOP))
BENCH = Block((0.27, 0.70), (-0.20, 0.24), (TOP - 0.02, TOP))
SHELF = Block((-0.24, 0.20), (-1.00, -0.68), (1.16, 1.18))
BLUE_BIN = Block((0.20, 0.66), (0.26, 0.70), (TOP, TOP + 0.04))
TRUCK = Block((-0.26, 0.18), (0.66, 1.10), (0.55, 0.95))
LOW_BIN = Block((0.26, 0.50), (0.08, 0.29), (0.84, 0.93))
HANDLE = Block((0.18, 0.22), (0.165, 0.205), (0.93, 0.98))
SLIDE, TRAVEL = "low_bin", 0.19  # its joint, and how far that lets it come
THINGS = {
    "leg": Thing((0.045, 0.26, 0.05), 1.2, YELLOW, (0.40, -0.47, -0.3)),
    "plate": Thing((0.07, 0.10, 0.025), 0.3, WHITE, (0.41, 0.08, -0.2)),
    "part": Thing((0.04, 0.08, 0.04), 0.25, ORANGE, (0.41, 0.48, 0.3)),
}


def furnish(spec: mujoco.MjSpec) -> None:
    spec.option.noslip_iterations = 3  # or a pinched part creeps out at about 1 mm/s
    room = spec.worldbody.add_body(name="furniture")
    for top, colour in ((CART, GREEN), (BENCH, WOOD), (SHELF, STEEL)):
        _add(room, top, colour)
        _add_legs(room, top)
    for tub, colour in ((BLUE_BIN, BLUE), (TRUCK, DARK)):
        _add_tub(room, tub, colour)
        _add_legs(room, tub)
    _add(room, Block((0.27, 0.56), (0.04, 0.33), (0.81, 0.83)), STEEL, solid=False)

    low_bin = spec.worldbody.add_body(name=SLIDE)
    slide = low_bin.add_joint(name=SLIDE, type=mujoco.mjtJoint.mjJNT_SLIDE, axis=[-1, 0, 0])
    slide.range, slide.frictionloss, slide.armature = [0, TRAVEL], 4.0, 1.0  # m, N and kg
    _add_tub(low_bin, LOW_BIN, RED)
    _add(low_bin, HANDLE, DARK)
    _add(low_bin, Block((HANDLE.x[0], LOW_BIN.x[0]), HANDLE.y, (0.91, 0.93)), RED, solid=False)

    for name, thing in THINGS.items():
        body = spec.worldbody.add_body(name=name)
        body.add_freejoint(name=name)
        spans = [(-edge / 2, edge / 2) for edge in thing.size]
        _add(body, Block(*spans), thing.colour).mass = thing.mass
    knee = Block((-0.024, 0.024), (0.085, 0.132), (-0.024, 0.027))
    fold = Block((-0.023, 0.023), (-0.131, 0.085), (-0.002, 0.002))
    for trim in (knee, fold):
        _add(spec.body("leg"), trim, DARK, solid=False)


def arrange(data: mujoco.MjData, rng: np.random.Generator) -> None:
    for name, thing in THINGS.items():
        x, y, yaw = thing.place + rng.uniform(-1, 1, 3) * [SHIFT, SHIFT, TURN]
        upright = math.cos(yaw / 2), 0, 0, math.sin(yaw / 2)
        data.joint(name).qpos = x, y, TOP + thing.size[2] / 2, *upright


def _add(body: mujoco.MjsBody, block: Block, colour: Colour, solid: bool = True) -> mujoco.MjsGeom:
    box = mujoco.mjtGeom.mjGEOM_BOX
    geom = body.add_geom(type=box, pos=block.centre, size=block.half, rgba=[*colour, 1])
    if not solid:
        geom.contype = geom.conaffinity = geom.density = 0
    return geom


def _add_tub(body: mujoco.MjsBody, tub: Block, colour: Colour) -> None:
    """`tub` is its inside."""
    _add(body, Block(tub.x, tub.y, (tub.z[0] - 2 * WALL, tub.z[0])), colour)
    for side in (0, 1):
        x, y = (span[side] + WALL * (side - 1) for span in (tub.x, tub.y))
        _add(body, Block((x, x + WALL), tub.y, tub.z), colour)
        _add(body, Block(tub.x, (y, y + WALL), tub.z), colour)


def _add_legs(body: mujoco.MjsBody, top: Block) -> None:
    """For the eye alone."""
    for x in (top.x[0] + 0.05, top.x[1] - 0.05):
        for y in (top.y[0] + 0.01, top.y[1] - 0.03):
            leg = Block((x, x + 0.02), (y, y + 0.02), (0, top.z[0] - 0.01))
            _add(body, leg, STEEL, solid=False)
