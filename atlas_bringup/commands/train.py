"""`atlas train`."""

import argparse
import os
from pathlib import Path

from atlas_bringup.commands.common import (
    Commands,
    add_command,
    add_options,
    at_least,
    progress,
    report,
)
from atlas_bringup.options import Options
from atlas_core.errors import missing_extra


def register(commands: Commands) -> None:
    parser = add_command(commands, "train", train, reports=True)
    parser.add_argument("task", metavar="TASK", help="walk")
    add_options(parser, "robot")
    parser.add_argument("-o", "--output", type=Path, metavar="DIR", help="default: runs/TASK")
    parser.add_argument(
        "--steps", type=at_least(1), default=42_000_000, help="in all; default: 42e6"
    )
    parser.add_argument(
        "--simulations", type=at_least(2), default=512, metavar="N", help="default: 512"
    )
    parser.add_argument(
        "--threads", type=at_least(1), default=len(os.sched_getaffinity(0)), metavar="N"
    )
    parser.add_argument("--seed", type=at_least(0), default=0, metavar="S")


def train(arguments: argparse.Namespace) -> None:
    """Train a policy and export it. Run it again to resume."""
    os.environ.setdefault(
        "OMP_WAIT_POLICY", "PASSIVE"
    )  # torch's threads would spin on MuJoCo's cores
    from atlas_core.robot import Robot

    try:
        from atlas_learn import train as trainer
    except ModuleNotFoundError:
        raise missing_extra("training", "train") from None

    options = Options.from_values(vars(arguments))
    folder = arguments.output or Path("runs") / arguments.task
    run = trainer.Run(
        arguments.task,
        folder,
        arguments.steps,
        arguments.simulations,
        arguments.threads,
        options.seed,
    )
    policy = trainer.train(run, Robot(options.robot or options.configuration), progress)
    hints = f"Judge it: atlas eval {policy}\nCurves:   tensorboard --logdir {folder}"
    report(arguments, {"policy": str(policy)}, hints)
