"""`atlas run`."""

import argparse
import math
import signal
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from atlas_bringup.cli.common import Commands, add_command, connected, progress, report
from atlas_core import CONFIGURATIONS
from atlas_core.errors import AtlasError
from atlas_stack.options import Options

if TYPE_CHECKING:
    from atlas_captain.mission.run import StepReport

SIMULATED = ("robot", "policy", "standby", "lbm", "scene", "task", "seed")


def register(commands: Commands) -> None:
    """Add `atlas run` to the parser."""
    parser = add_command(commands, "run", run, ["namespace", "discovery", *SIMULATED])
    parser.add_argument("mission", type=Path, help="a YAML file")
    parser.add_argument("--check", action="store_true", help="check it, and move nothing")
    parser.add_argument(
        "--lockstep",
        nargs="?",
        const="biped",
        choices=CONFIGURATIONS,
        help="rehearse it on a simulated stack of its own, as fast as that goes",
    )


def run(arguments: argparse.Namespace) -> None:
    """Carry out a mission: behaviors, prompts, waits and poses to go to."""
    from atlas_bringup.scripting import simulate
    from atlas_captain.mission.file import read_mission
    from atlas_captain.mission.run import check_mission, run_mission

    mission, options = read_mission(arguments.mission), Options.from_values(vars(arguments))
    given = {name: value for name, value in vars(arguments).items() if name in SIMULATED}
    if given and not arguments.lockstep:
        raise AtlasError(f"--{next(iter(given))} needs --lockstep: a running stack has its own")
    with (
        simulate(arguments.lockstep, **given) if arguments.lockstep else connected(options)
    ) as client:
        if arguments.check:
            check_mission(mission, client)
            count = len(mission.steps)
            report(arguments, {"steps": count}, f"{mission.path}: all {count} steps can be done")
            return
        endings = signal.SIGINT, signal.SIGTERM, signal.SIGHUP  # each must stop the robot
        handlers = {number: signal.signal(number, signal.default_int_handler) for number in endings}
        try:
            outcome = run_mission(mission, client, tell_step)
        finally:
            for number, handler in handlers.items():
                signal.signal(number, handler)
    failed = outcome.failed
    data = {"succeeded": not failed, **asdict(outcome)}
    report(arguments, data, "the mission failed" if failed else "the mission succeeded")
    if failed:
        raise AtlasError(f"{mission.path}, line {failed.line}: {failed.failure}")


def tell_step(done: "StepReport") -> None:
    """Print how a mission's step ended."""
    result = f"FAILED: {done.failure}"
    if done.pose:
        x, y, yaw = done.pose
        result = f"{done.seconds:5.1f} s   at {x:5.2f}, {y:5.2f}, {math.degrees(yaw):4.0f}°"
    progress(f"line {done.line:<4}{done.step:32}{result}")
