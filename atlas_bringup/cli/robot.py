"""`atlas robot`."""

import argparse
from pathlib import Path

from atlas_bringup.cli.common import Commands, add_command, assignments, progress, report

OUTPUT = "robot.yaml"


def register(commands: Commands) -> None:
    """Add `atlas robot init` to the command line."""
    group = commands.add_parser("robot", help="Describe a robot of your own.")
    subcommands = group.add_subparsers(title="commands", metavar="COMMAND", required=True)
    parser = add_command(subcommands, "init", init)
    add = parser.add_argument
    add("model", type=Path, metavar="MODEL", help="a URDF, xacro or MJCF file")
    add("-o", "--output", type=Path, default=OUTPUT, metavar="FILE", help=f"default: {OUTPUT}")
    add("--arg", action="append", default=[], metavar="NAME=VALUE", help="a xacro file's argument")
    add("--keyframe", metavar="NAME", help="the MJCF keyframe that is the home pose")
    add("--fixed", action="store_true", help="the base is bolted down")
    add("--force", action="store_true", help="replace FILE if it exists")


def init(arguments: argparse.Namespace) -> None:
    """Write a robot file from a model, and mark what had to be guessed."""
    from atlas_learn.robot_init.generate import (
        check_output,
        draft_robot_file,
        stands_unaided,
        write_robot_file,
    )

    output: Path = arguments.output
    check_output(output, force=arguments.force)
    given = dict(assignments("--arg", arguments.arg))
    result = draft_robot_file(
        arguments.model, output, given, arguments.keyframe, fixed=arguments.fixed
    )
    robot = write_robot_file(result, output)
    for warning in result.warnings:
        progress(f"atlas: warning: {warning}")
    stands = stands_unaided(robot) if robot.file.floating else None
    groups = {name: len(joints) for name, joints in robot.groups.items()}
    sizes = ", ".join(f"{name} {count}" for name, count in groups.items())
    lines = [f"{output}: {len(robot.joints)} joints ({sizes})"]
    lines += [f"  guessed {key:14} {reason}" for key, reason in result.guesses.items()]
    if stands is not None:
        how = "stands on its gains alone" if stands else "needs a policy to stay up"
        lines.append(f"At home it {how}.")
    data = {"file": str(output), "groups": groups, "guesses": result.guesses}
    report(arguments, data | {"warnings": result.warnings, "stands": stands}, "\n".join(lines))
