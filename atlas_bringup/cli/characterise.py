"""`atlas characterise`."""

import argparse
from datetime import UTC, datetime
from pathlib import Path

from atlas_bringup.cli.common import (
    Commands,
    add_command,
    comma_separated,
    positive,
    progress,
    report,
)
from atlas_core import CONFIGURATIONS
from atlas_stack.options import Options

HARDWARE_EFFORT = 0.3


def register(commands: Commands) -> None:
    """Add `atlas characterise` to the command line."""
    parser = add_command(
        commands,
        "characterise",
        characterise,
        ["robot", "driver", "interface", "seed", "cpus", "namespace", "discovery"],
    )
    add = parser.add_argument
    add("configuration", nargs="?", choices=CONFIGURATIONS, default="biped")
    add(
        "--joints",
        nargs="+",
        action="extend",
        metavar="NAME",
        help="names or patterns (default: a heavy and a light joint for each type of drive)",
    )
    add(
        "--effort",
        type=positive,
        metavar="SHARE",
        help=f"the share of each limit to use; default: 1, or {HARDWARE_EFFORT} with a driver",
    )
    add("-o", "--output", type=Path, metavar="DIR", help="default: motors-DATE-TIME")
    add("--plant", metavar="FILE", help="simulate this robot, unknown to the controller")
    add("--hoisted", action="store_true", help="the real robot hangs, with room for every limb")


def characterise(arguments: argparse.Namespace) -> None:
    """Put joints through speed sweeps, chirps and steps, one at a time, and log it.

    It brings up a stack of its own: in simulation, unless a driver is named.
    """
    from atlas_bringup import characterisation

    options = Options.from_values(vars(arguments))
    effort = arguments.effort or (HARDWARE_EFFORT if options.driver else 1.0)
    folder = arguments.output or Path(f"motors-{datetime.now(UTC):%Y%m%d-%H%M%S}")
    patterns, plant = comma_separated(arguments.joints), arguments.plant
    log, joints = characterisation.characterise(
        options, patterns, effort, folder, plant, progress, hoisted=arguments.hoisted
    )
    data = {"log": str(log), "joints": joints, "effort": effort}
    report(arguments, data, f"logged {', '.join(joints)}\nNext: atlas identify {folder}")
