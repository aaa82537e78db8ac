"""`atlas play`."""

import argparse
from pathlib import Path

from atlas_bringup.cli.common import (
    Commands,
    add_command,
    connected,
    finite,
    positive,
    progress,
    report,
)
from atlas_core import CONFIGURATIONS
from atlas_core.errors import AtlasError
from atlas_stack.options import Options

SIMULATED = ("robot", "policy", "standby", "scene", "seed")


def register(commands: Commands) -> None:
    """Add `atlas play` to the parser."""
    add = add_command(commands, "play", play, ["namespace", "discovery", *SIMULATED]).add_argument
    add("file", type=Path, metavar="MOTION", help="anything that `atlas retarget` reads")
    add("--start", type=finite, metavar="SECONDS", help="leave out what comes before")
    add("--end", type=finite, metavar="SECONDS", help="leave out what comes after")
    add("--motion-rate", type=positive, metavar="HZ", help="frames a second, which a CSV lacks")
    add("--source-robot", metavar="ROBOT", help="that it was made for; default: this or a G1")
    add("--check", action="store_true", help="rehearse it, and move nothing")
    add(
        "--lockstep",
        nargs="?",
        const="biped",
        choices=CONFIGURATIONS,
        help="play it on a simulated stack of its own, as fast as that goes",
    )
    add("--video", type=Path, metavar="FILE", help="with --lockstep, film it, as .mp4")


def play(arguments: argparse.Namespace) -> None:
    """Retarget a motion, rehearse it, and have the general tracker perform it."""
    from atlas_bringup.scripting import simulate
    from atlas_captain.playback import MotionSource
    from atlas_core.files import parse

    values = vars(arguments)
    source = parse(MotionSource, {key: values[key] for key in MotionSource.model_fields}, "")
    given = {name: values[name] for name in (*SIMULATED, "video") if values.get(name)}
    if given and not arguments.lockstep:
        raise AtlasError(f"--{next(iter(given))} needs --lockstep: a running stack has its own")
    with (
        simulate(arguments.lockstep, **given)
        if arguments.lockstep
        else connected(Options.from_values(values))
    ) as client:
        progress(f"rehearsing {source.file}" + " before playing it" * (not arguments.check))
        if not arguments.check:
            client.play(**dict(source))
        rehearsed = client.rehearse(**dict(source))  # which `play` has remembered
    seconds, error = rehearsed.motion.duration, rehearsed.limb_error
    data = {"played": not arguments.check, "duration": seconds, "limb_error": error}
    done = "can be played" if arguments.check else "was played"
    report(
        arguments,
        data,
        f"{source.file} {done}; its rehearsals had a mean limb error of {error:.3f} m",
    )
