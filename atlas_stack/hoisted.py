"""A robot that hangs clear of the floor, and finding the robot that a log was made on."""

import copy
import os
from pathlib import Path

import mujoco

from atlas_core import CONFIGURATIONS
from atlas_core.errors import naming
from atlas_core.files import read_yaml, write_yaml
from atlas_core.robot import Robot
from atlas_core.robot.file import BUILT_IN, TargetFrames, parent_name
from atlas_data.flight_log.reader import FlightLog
from atlas_sim.plant import Plant

HOISTED = "hoisted.yaml"
HOIST_HEIGHT = 3.0  # m


def hanging_plant(robot: Robot, seed: int = 0) -> Plant:
    """A simulated robot whose base is fixed in the air."""

    def hoist(spec: mujoco.MjSpec) -> None:
        spec.body(robot.urdf.base).pos[2] = HOIST_HEIGHT

    fixed = copy.copy(robot)
    fixed.file = robot.file.model_copy(update={"floating": False})
    return Plant(fixed, seed=seed, edit_spec=hoist)


def write_hoisted(robot: Robot, folder: Path) -> Path:
    """Write a robot file with a fixed base, on which nothing tries to balance."""
    changes = {
        "extends": parent_name(robot.path),
        "configuration": "hoisted",
        "floating": False,
        "targets": dict.fromkeys(TargetFrames.model_fields),
    }
    write_yaml(folder / HOISTED, changes)
    return folder.absolute() / HOISTED


def is_hoisted(log: FlightLog) -> bool:
    """Whether a log was recorded on a hoisted robot."""
    return Path(_named_in(log)).name == HOISTED


def logged_robot(log: FlightLog, instead: str = "") -> Robot:
    """The robot that a log was recorded on, with its own base if it was hoisted."""
    if instead:
        return Robot(instead)
    named = _named_in(log)
    source = named if named in CONFIGURATIONS else Path(log.run.directory, named)
    with naming("cannot load the log's robot (see --robot)"):
        if is_hoisted(log):  # the file lies beside the run, wherever both have been moved
            beside = log.files[0].absolute().parents[1] / HOISTED
            parent = str(read_yaml(beside if beside.exists() else Path(source)).get("extends"))
            source = parent if os.path.isabs(parent) else BUILT_IN / f"{parent}.yaml"
        return Robot(source)


def _named_in(log: FlightLog) -> str:
    return str(log.run.options.get("robot") or log.run.options.get("configuration", "biped"))
