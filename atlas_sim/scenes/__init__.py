"""The worlds that a robot can be put in."""

from atlas_core.errors import AtlasError, unknown
from atlas_core.robot import Robot
from atlas_core.robot.specs import FLOOR
from atlas_sim.scenes.fridge import FridgeScene
from atlas_sim.scenes.furniture import Scene, flat
from atlas_sim.scenes.stool import StoolScene
from atlas_sim.scenes.terrain import RoughScene
from atlas_sim.scenes.tyre import TyreScene
from atlas_sim.scenes.workshop import AISLE, BENCH

__all__ = ["FLOOR", "SCENES", "flat", "scene_for"]

# For a robot on a stand, and for one that gets about.
SCENES: dict[str, tuple[Scene, Scene]] = {
    "flat": (Scene(),) * 2,
    "rough": (RoughScene(),) * 2,
    "workshop": (BENCH, AISLE),
    "stool": (StoolScene(),) * 2,
    "tyre": (TyreScene(),) * 2,
    "fridge": (FridgeScene(),) * 2,
}


def scene_for(robot: Robot, name: str, seed: int = 0) -> Scene:
    """Returns the scene of this name, in its layout for a fixed or a floating robot."""
    if name not in SCENES:
        raise AtlasError(unknown("scene", name, SCENES))
    return SCENES[name][robot.file.floating].fitted(robot, seed)
