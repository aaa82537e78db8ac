"""The demo of the fridge: a mission, and where the simulator shows the fridge to be after it."""

import math
from collections.abc import Callable
from pathlib import Path

from atlas_bringup.stack import Stack
from atlas_captain.client import Client
from atlas_captain.mission.file import read_mission
from atlas_captain.mission.run import Done, run_mission
from atlas_core import topics
from atlas_core.errors import AtlasError
from atlas_core.rotations import gravity_in_body
from atlas_sim.fridge_trial import UPRIGHT
from atlas_sim.plant import Plant
from atlas_sim.props import PROP
from atlas_sim.scenes.fridge import PLACE

MISSION = Path(__file__).with_suffix(".yaml")


def deliver(stack: Stack, client: Client, tell: Callable[[Done], None]) -> float:
    """Returns the metres by which the fridge was moved, if it stands upright."""
    scenes = client.bus.reader(topics.SCENE_STATE)
    if failed := run_mission(read_mission(MISSION), client, tell).failed:
        raise AtlasError(f"{failed.step}: {failed.failure}")
    if (scene := scenes()) is None:
        raise AtlasError("the simulator published no state of its scene")
    data = Plant(stack.robot, stack.options.scene).data
    data.qpos = scene.qpos
    pose = data.joint(PROP).qpos
    if -gravity_in_body(pose[3:])[2] < math.cos(UPRIGHT):
        raise AtlasError("the mission has ended, but the fridge is not upright")
    return math.dist(pose[:2], PLACE[:2])
