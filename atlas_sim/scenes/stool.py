"""A stool of 2 kg on a table. It has a round seat, one column, and a cross for a foot."""

import mujoco
import numpy as np

from atlas_sim.scenes import furniture
from atlas_sim.scenes.furniture import Cuboid, Scene, add_cuboid

STOOL, HEIGHT = "stool", 0.36  # m
TABLE = Cuboid((0.20, 0.80), (-0.55, 0.35), (1.10, 1.12))
PLACE = (0.46, -0.12, TABLE.z[1] + HEIGHT / 2)


class StoolScene(Scene):
    """The scene `stool`: a stool stands upright on a table in front of the robot."""

    def build(self, spec: mujoco.MjSpec) -> None:
        furniture.add_table(spec.worldbody.add_body(name="furniture"), TABLE, furniture.WOOD)
        stool, kinds = furniture.add_loose(spec, STOOL), mujoco.mjtGeom
        seat = stool.add_geom(type=kinds.mjGEOM_CYLINDER, size=[0.13, 0.015, 0], mass=0.8)
        seat.pos, seat.rgba = [0, 0, HEIGHT / 2 - 0.015], [*furniture.RED, 1]
        column = stool.add_geom(type=kinds.mjGEOM_CAPSULE, size=[0.02, HEIGHT / 2 - 0.025, 0])
        column.mass, column.rgba = 0.4, [*furniture.YELLOW, 1]
        for edges in ((0.28, 0.04), (0.04, 0.28)):
            foot = Cuboid.sized(*edges, 0.02).moved((0, 0, 0.01 - HEIGHT / 2))
            add_cuboid(stool, foot, furniture.BLUE).mass = 0.4

    def reset(self, data: mujoco.MjData, rng: np.random.Generator) -> None:
        furniture.scatter(data, STOOL, PLACE, 0.0, rng)
