"""`atlas characterise`."""

import argparse
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from atlas_bringup.cli.common import (
    Commands,
    add_command,
    add_options,
    positive,
    progress,
    report,
)
from atlas_core import CONFIGURATIONS
from atlas_core.errors import AtlasError, missing_extra
from atlas_stack.options import NO_CONSOLE, NO_STANDBY, Options

HARDWARE_EFFORT, MIN_EFFORT = 0.3, 0.05
MAX_JOINTS = 20  # so that `atlas identify` reads the whole log


def register(commands: Commands) -> None:
    parser = add_command(commands, "characterise", characterise, reports=True)
    parser.add_argument("configuration", nargs="?", choices=CONFIGURATIONS, default="biped")
    parser.add_argument(
        "--joints",
        nargs="+",
        action="extend",
        metavar="NAME",
        help="names or patterns (default: a heavy and a light joint for each type of drive)",
    )
    parser.add_argument(
        "--effort",
        type=positive,
        metavar="SHARE",
        help=f"of torque, speed and travel (default: 1, or {HARDWARE_EFFORT} with a driver)",
    )
    parser.add_argument(
        "-o", "--output", type=Path, metavar="DIR", help="default: motors-DATE-TIME"
    )
    parser.add_argument(
        "--plant", default="", metavar="FILE", help="simulate this robot, unknown to the controller"
    )
    parser.add_argument(
        "--hoisted", action="store_true", help="the real robot hangs, with room for every limb"
    )
    add_options(parser, "robot", "driver", "interface", "seed", "cpus", "namespace", "discovery")


def characterise(arguments: argparse.Namespace) -> None:
    """Put joints through speed sweeps, chirps and steps, one at a time, and log it.

    It brings up a stack of its own: in simulation, unless a driver is named.
    """
    from atlas_bringup.characterisation import play_in_simulation, play_on_hardware
    from atlas_control.hardware.registry import load_driver
    from atlas_core.robot import Robot
    from atlas_data.flight_log.reader import find_log
    from atlas_learn.identify.excitation import Planner
    from atlas_stack.hoisted import write_hoisted

    try:
        from atlas_learn.identify.playback import write_behavior
    except ModuleNotFoundError:
        raise missing_extra("characterising", "identify") from None

    options = Options.from_values(vars(arguments))
    robot = Robot(options.robot_source)
    effort = arguments.effort or (HARDWARE_EFFORT if options.driver else 1.0)
    folder = arguments.output or Path(f"motors-{datetime.now(UTC):%Y%m%d-%H%M%S}")
    _check(arguments, options, effort, folder, floating=robot.file.floating)
    plant = Robot(arguments.plant) if arguments.plant else robot
    if (plant.joints, plant.period) != (robot.joints, robot.period):
        raise AtlasError(f"{plant.path}: a plant must have the robot's joints and rate")
    if options.driver:
        load_driver(options.driver, robot, options.interface)
    planner = Planner(robot)
    patterns = [name for word in arguments.joints or [] for name in word.split(",") if name]
    joints = robot.matching(patterns) if patterns else planner.telling_joints()
    if not 0 < len(joints) <= MAX_JOINTS:
        raise AtlasError(f"one run takes 1 to {MAX_JOINTS} --joints, not {len(joints)}")
    programmes = [planner.programme(joint, effort) for joint in joints]

    records = [folder.absolute() / f"characterise_{i}.yaml" for i in range(len(joints))]
    for programme, record in zip(programmes, records, strict=True):
        write_behavior(programme, robot, record)
    options = replace(
        options,
        robot=str(write_hoisted(robot, folder)),
        policy=tuple(map(str, records)),
        standby=NO_STANDBY,
        console=NO_CONSOLE,
        logs=str(folder.absolute()),
    )
    behaviors = {record.stem: joint for record, joint in zip(records, joints, strict=True)}
    if options.driver:
        play_on_hardware(options, behaviors, progress)
    else:
        play_in_simulation(options, plant, behaviors, progress)
    data = {"log": str(find_log(folder)), "joints": joints, "effort": effort}
    report(arguments, data, f"logged {', '.join(joints)}\nNext: atlas identify {folder}")


def _check(
    arguments: argparse.Namespace, options: Options, effort: float, folder: Path, *, floating: bool
) -> None:
    if not MIN_EFFORT <= effort <= 1:
        raise AtlasError(f"the effort must be from {MIN_EFFORT:g} to 1")
    if options.driver and arguments.plant:
        raise AtlasError("--plant is for simulation, not for a driver")
    if options.driver and floating and not arguments.hoisted:
        raise AtlasError(
            "nothing will balance the robot, and its limbs will swing: "
            "hang it clear of the floor, then say so with --hoisted"
        )
    if folder.exists() and not (folder.is_dir() and not any(folder.iterdir())):
        raise AtlasError(f"{folder}: exists already; name a new --output")
