"""The demo of the fridge: a mission, and where the simulator shows the fridge to be after it."""

import math
from collections.abc import Callable
from pathlib import Path

from atlas_captain.client import Client
from atlas_captain.mission.file import read_mission
from atlas_captain.mission.run import StepReport, run_mission
from atlas_core.errors import AtlasError
from atlas_core.rotations import tilt_of
from atlas_sim.loads.placed import UPRIGHT
from atlas_sim.scene_copy import SceneCopy
from atlas_stack.stack import Stack
from atlas_stack.world import plant_for

MISSION = Path(__file__).with_suffix(".yaml")


def deliver(stack: Stack, client: Client, tell: Callable[[StepReport], None]) -> float:
    """Run the mission, check that the fridge is upright, and return how far it moved (m)."""
    scene = SceneCopy(plant_for(stack.robot, stack.options), client.bus)
    if failed := run_mission(read_mission(MISSION), client, tell).failed:
        raise AtlasError(f"{failed.step}: {failed.failure}")
    pose = scene.latest().data.joint("fridge").qpos
    if tilt_of(pose[3:]) > UPRIGHT:
        raise AtlasError("the mission has ended, but the fridge is not upright")
    return math.dist(pose[:2], scene.plant.model.body("fridge").pos[:2])
