"""`atlas refine`."""

import argparse
import math
from pathlib import Path

from atlas_bringup.cli.common import Commands, add_command, at_least, progress, report
from atlas_core import CONFIGURATIONS
from atlas_core.errors import AtlasError, missing_extra

LISTED = 6  # misses, in the text


def register(commands: Commands) -> None:
    """Add `atlas refine` to the command line."""
    add = add_command(commands, "refine", refine).add_argument
    add("animation", type=Path, metavar="FILE", help="keyframes with 'rehearsed: true'")
    add("-o", "--output", type=Path, required=True, metavar="FILE", help="a new .yaml")
    add("--robot", default="biped", help=f"{', '.join(CONFIGURATIONS)} or a robot file")
    add(
        "--rounds",
        type=at_least(1),
        default=100,
        metavar="N",
        help="CMA-ES generations, of 32 rollouts each; default: 100",
    )
    add(
        "--spread",
        type=at_least(1),
        default=9,
        metavar="DEGREES",
        help="the first round's standard deviation; default: 9, but use about 3 to fine-tune",
    )
    add("--seed", type=at_least(0), default=0, metavar="S", help="the seed of the search")


def refine(arguments: argparse.Namespace) -> None:
    """Adjust a rehearsed animation's angles until the simulated robot does what its keys say."""
    if (output := arguments.output).exists():
        raise AtlasError(f"{output}: exists already; name a new file")
    try:
        from atlas_learn.motion.keyframes.refine import refine_animation
    except ModuleNotFoundError:
        raise missing_extra("refining", "train") from None
    from atlas_core.robot import Robot

    search = arguments.rounds, math.radians(arguments.spread), arguments.seed
    misses = refine_animation(
        arguments.animation, output, Robot(arguments.robot), *search, progress
    )
    worst = sorted(misses, key=lambda name: -abs(misses[name]))[:LISTED]
    lines = [f"{name}: {misses[name]:+.1f} tolerances" for name in worst if abs(misses[name]) > 1]
    text = "\n".join([*(lines or ["every aim is met"]), f"wrote {output}"])
    report(arguments, {"output": str(output), "misses": misses}, text)
