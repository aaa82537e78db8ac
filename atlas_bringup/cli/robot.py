"""`atlas robot`."""

import argparse
import os
from pathlib import Path

from atlas_bringup.cli.common import Commands, add_command, assignments, progress, report
from atlas_core.errors import AtlasError


def register(commands: Commands) -> None:
    group = commands.add_parser("robot", help="Describe a robot of your own")
    subcommands = group.add_subparsers(title="commands", metavar="COMMAND", required=True)
    parser = add_command(subcommands, "init", init, reports=True)
    parser.add_argument("model", type=Path, metavar="MODEL", help="a URDF, xacro or MJCF file")
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        default="robot.yaml",
        metavar="FILE",
        help="default: robot.yaml",
    )
    parser.add_argument(
        "--arg",
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="an argument of a xacro file",
    )
    parser.add_argument(
        "--keyframe", metavar="NAME", help="the MJCF keyframe that is the home pose"
    )
    parser.add_argument("--fixed", action="store_true", help="the base is bolted down")
    parser.add_argument("--force", action="store_true", help="replace FILE if it exists")


def init(arguments: argparse.Namespace) -> None:
    """Write a robot file from a model, and mark what had to be guessed."""
    from atlas_learn.robot_init.draft import draft, stands_unaided, write

    output: Path = arguments.output
    if output.suffix.lower() not in (".yaml", ".yml"):  # so that a slip never overwrites the model
        raise AtlasError(f"{output}: a robot file's name must end in .yaml")
    if os.path.lexists(output) and not arguments.force:
        raise AtlasError(f"{output} exists; --force replaces it")
    given = dict(assignments("--arg", arguments.arg))
    result = draft(arguments.model, output, given, arguments.keyframe, fixed=arguments.fixed)
    robot = write(result, output)
    for warning in result.warnings:
        progress(f"atlas: warning: {warning}")
    stands = stands_unaided(robot) if robot.file.floating else None
    groups = {name: len(joints) for name, joints in robot.groups.items()}
    sizes = ", ".join(f"{name} {count}" for name, count in groups.items())
    lines = [f"{output}: {len(robot.joints)} joints ({sizes})"]
    lines += [f"  guessed {key:14} {reason}" for key, reason in result.guesses.items()]
    if stands is not None:
        lines.append(
            f"At home it {'stands on its gains alone' if stands else 'needs a policy to stay up'}."
        )
    data = {"file": str(output), "groups": groups, "guesses": result.guesses}
    report(arguments, data | {"warnings": result.warnings, "stands": stands}, "\n".join(lines))
