"""The workshop, as a bench round the test stand, and as an aisle that a biped walks along.

From right to left: a shelf, a cart with a folded robot leg, a bench with a face plate and a sliding
bin below it, a blue bin with a lid and a part, and a tilt truck. Lengths are metres.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import mujoco
import numpy as np

from atlas_core.arrays import Floats
from atlas_sim.scenes import furniture
from atlas_sim.scenes.furniture import DARK, RED, Colour, Cuboid, Place, Scene, add_cuboid


@dataclass(frozen=True)
class LooseObject:
    """A loose box at a station. Its long side is its y axis, across a hand that points along x."""

    station: str
    size: tuple[float, float, float]
    mass: float  # kg
    colour: Colour
    place: tuple[float, float]
    yaw: float


TOP = 1.11  # of cart, bench and blue bin
# Each as it is seen from where the robot stands to work at it. A bin is given by its inside.
STATIONS = {
    "shelf": Cuboid((-0.24, 0.20), (-1.00, -0.68), (1.16, 1.18)),
    "cart": Cuboid((0.23, 0.70), (-0.72, -0.22), (TOP - 0.02, TOP)),
    "bench": Cuboid((0.27, 0.70), (-0.20, 0.24), (TOP - 0.02, TOP)),
    "low_bin": Cuboid((0.26, 0.50), (0.08, 0.29), (0.84, 0.93)),
    "blue_bin": Cuboid((0.20, 0.66), (0.26, 0.70), (TOP, TOP + 0.045)),
    "truck": Cuboid((-0.26, 0.18), (0.66, 1.10), (0.55, 0.95)),
}
OBJECTS = {
    "leg": LooseObject("cart", (0.045, 0.26, 0.05), 1.2, furniture.YELLOW, (0.40, -0.47), -0.3),
    "plate": LooseObject("bench", (0.06, 0.10, 0.025), 0.3, furniture.CYAN, (0.41, 0.08), -0.2),
    "part": LooseObject("blue_bin", (0.04, 0.08, 0.04), 0.25, furniture.ORANGE, (0.41, 0.48), 0.3),
}
HANDLE = Cuboid((0.185, 0.215), (0.10, 0.27), (0.94, 0.98))  # of the low bin
SLIDE, TRAVEL = "low_bin", 0.19  # its joint, and how far that lets it come
LID, LID_OPEN, LID_LENGTH = "lid", 1.75, 0.54  # its joint, rad and m
HINGE = (0.67, 0.48, TOP + 0.052)
LID_SPRING, LID_WIND = 0.75, 20.0  # N·m and rad; it opens the lid by itself from about 45°


@dataclass(frozen=True)
class Workshop(Scene):
    """The scene `workshop`. Its layouts differ in how far each station is moved from `STATIONS`."""

    offsets: Mapping[str, Place]  # of the stations

    def offset(self, station: str) -> Floats:
        return np.array(self.offsets.get(station, (0.0, 0.0, 0.0)))

    def cuboid(self, station: str) -> Cuboid:
        return STATIONS[station].moved(self.offset(station))

    def usual_place(self, item: str) -> Floats:
        kind = OBJECTS[item]
        return np.array([*kind.place, TOP + kind.size[2] / 2]) + self.offset(kind.station)

    def build(self, spec: mujoco.MjSpec) -> None:
        room = spec.worldbody.add_body(name="furniture")
        tables = {"shelf": furniture.STEEL, "cart": furniture.GREEN, "bench": furniture.WOOD}
        for station, colour in tables.items():
            furniture.add_table(room, self.cuboid(station), colour)
        for station, colour in (("blue_bin", furniture.BLUE), ("truck", DARK)):
            furniture.add_bin(room, self.cuboid(station), colour)
            furniture.add_legs(room, self.cuboid(station))
        low_shelf = Cuboid((0.27, 0.56), (0.04, 0.33), (0.80, 0.82)).moved(self.offset("low_bin"))
        add_cuboid(room, low_shelf, furniture.STEEL, solid=False)
        self._add_low_bin(spec)
        self._add_lid(spec)
        for name, item in OBJECTS.items():
            body = furniture.add_loose(spec, name)
            add_cuboid(body, Cuboid.sized(*item.size), item.colour).mass = item.mass
        knee = Cuboid((-0.024, 0.024), (0.085, 0.132), (-0.024, 0.027))
        fold = Cuboid((-0.023, 0.023), (-0.131, 0.085), (-0.002, 0.002))
        for trim in (knee, fold):
            add_cuboid(spec.body("leg"), trim, DARK, solid=False)

    def reset(self, data: mujoco.MjData, rng: np.random.Generator) -> None:
        data.joint(LID).qpos = LID_OPEN
        for name, item in OBJECTS.items():
            furniture.scatter(data, name, self.usual_place(name), item.yaw, rng)

    def _add_low_bin(self, spec: mujoco.MjSpec) -> None:
        body, inside = spec.worldbody.add_body(name=SLIDE, pos=self.offset(SLIDE)), STATIONS[SLIDE]
        slide = body.add_joint(name=SLIDE, type=mujoco.mjtJoint.mjJNT_SLIDE, axis=[-1, 0, 0])
        slide.range, slide.frictionloss, slide.armature = [0, TRAVEL], 4.0, 1.0  # m, N and kg
        furniture.add_bin(body, inside, RED)
        add_cuboid(body, HANDLE, furniture.PURPLE)
        for y in HANDLE.y:
            bracket = Cuboid((HANDLE.x[0], inside.x[0]), (y - 0.005, y + 0.005), (0.92, 0.95))
            add_cuboid(body, bracket, RED, solid=False)

    def _add_lid(self, spec: mujoco.MjSpec) -> None:
        body = spec.worldbody.add_body(name=LID, pos=self.offset("blue_bin") + HINGE)
        hinge = body.add_joint(name=LID, axis=[0, 1, 0])
        radian = math.degrees(1) if spec.compiler.degree else 1  # as the robot's model has it
        hinge.range, hinge.springref = [0, LID_OPEN * radian], LID_WIND * radian
        hinge.stiffness[0], hinge.damping[0] = LID_SPRING / LID_WIND, 0.2
        hinge.solref_limit = [0.005, 1]  # s; a soft stop would let it through the bin's rim
        board = Cuboid((-LID_LENGTH, 0), (-0.22, 0.22), (-0.004, 0.006))
        add_cuboid(body, board, (0.45, 0.62, 0.95)).mass = 0.4


BENCH = Workshop({})
AISLE = Workshop(
    {
        "shelf": (0.5, -1.0, 0.0),
        "cart": (0.5, -0.45, 0.0),
        "bench": (0.5, 0.0, 0.0),
        "low_bin": (0.7, 0.04, -0.17),
        "blue_bin": (0.5, 0.45, 0.0),
        "truck": (0.5, 1.0, 0.0),
    }
)
