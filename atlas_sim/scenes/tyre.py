"""A tyre that stands on a table ahead, and a cart to the right."""

import math

import mujoco
import numpy as np
from transforms3d.euler import euler2quat

from atlas_sim.scenes import furniture
from atlas_sim.scenes.furniture import Cuboid, Scene

TYRE, MASS = "tyre", 9.9  # kg
RADIUS, HOLE, WIDTH = 0.28, 0.18, 0.14  # m; its axis is its x
SEGMENTS = 14  # boxes, since MuJoCo's shapes are convex
ROLLING_RESISTANCE = 0.01  # m, as of soft rubber; without it the tyre rocks on and on
TABLE = Cuboid((0.24, 0.80), (-0.54, 0.10), (0.90, 0.92))
CART = Cuboid((-0.34, 0.22), (-1.10, -0.58), (0.90, 0.92))
PLACE = (0.50, -0.24, TABLE.z[1] + RADIUS)


class TyreScene(Scene):
    """The scene `tyre`: the tyre is a ring of boxes, so that a hand can pass through it."""

    def build(self, spec: mujoco.MjSpec) -> None:
        room = spec.worldbody.add_body(name="furniture")
        furniture.add_table(room, TABLE, furniture.WOOD)
        furniture.add_table(room, CART, furniture.GREEN)
        tyre, chord = furniture.add_loose(spec, TYRE), 2 * RADIUS * math.tan(math.pi / SEGMENTS)
        for angle in np.arange(SEGMENTS) * math.tau / SEGMENTS:
            tread = Cuboid.sized(WIDTH, chord, RADIUS - HOLE)
            segment = furniture.add_cuboid(tyre, tread, furniture.DARK)
            segment.pos = (RADIUS + HOLE) / 2 * np.array([0, math.sin(angle), -math.cos(angle)])
            segment.quat, segment.mass = euler2quat(angle, 0, 0), MASS / SEGMENTS
            segment.condim, segment.friction[2] = 6, ROLLING_RESISTANCE

    def reset(self, data: mujoco.MjData, rng: np.random.Generator) -> None:
        furniture.scatter(data, TYRE, PLACE, 0.0, rng)
