"""`atlas collect`."""

import argparse
from pathlib import Path

from atlas_bringup.cli.common import Commands, add_command, at_least, finite, progress, report
from atlas_core.errors import AtlasError
from atlas_stack.options import Options


def register(commands: Commands) -> None:
    """Add `atlas collect` to the parser."""
    parser = add_command(commands, "collect", collect, ["robot", "policy", "scene", "seed"])
    add = parser.add_argument
    add(
        "tasks",
        nargs="+",
        metavar="TASK",
        help="a built-in task, such as legs, or a task file; some in a row, as legs+parts; "
        "or a behavior",
    )
    add(
        "-o",
        "--output",
        type=Path,
        required=True,
        metavar="DIR",
        help="the dataset to create or add to",
    )
    add(
        "--episodes",
        type=at_least(1),
        default=10,
        metavar="N",
        help="the episodes to add, among which the tasks take turns; default: 10",
    )
    add(
        "--disturbed",
        type=finite,
        default=0.2,
        metavar="SHARE",
        help="the share of episodes with one of the task's disturbances; default: 0.2",
    )
    add(
        "--cameras",
        nargs="+",
        default=(),
        metavar="NAME",
        help="the cameras to record; default: all",
    )
    add(
        "--joints",
        nargs="+",
        default=(),
        metavar="PATTERN",
        help="command and record these joints in place of poses; default: the task's 'joints'",
    )
    add(
        "--appearance",
        choices=("usual", "random"),
        default="usual",
        help="random draws the light, textures, clutter and cameras' poses anew for each image",
    )
    add(
        "--outcomes",
        type=finite,
        default=0.0,
        metavar="SHARE",
        help="label how the task stands, and replay this share with the thing absent and as failed",
    )
    add(
        "--elsewhere",
        nargs="+",
        default=(),
        metavar="SCENE",
        help="other scenes, in which some of the replays without the thing are drawn",
    )


def collect(arguments: argparse.Namespace) -> None:
    """Record scripted demonstrations, or a policy's rollouts, as a LeRobot dataset.

    Tasks are done on the test stand, unless --robot names another.
    """
    from atlas_learn.lbm.collect import demonstrations_in, record, recorders
    from atlas_learn.lbm.rendering import CollectionSettings

    folder, options = arguments.output, Options.from_values(vars(arguments))
    for share in ("disturbed", "outcomes"):
        if not 0 <= getattr(arguments, share) <= 1:
            raise AtlasError(f"--{share} is a share, from 0 to 1")
    names = "cameras", "disturbed", "joints", "appearance", "outcomes", "elsewhere"
    into = CollectionSettings(folder, **{name: getattr(arguments, name) for name in names})
    each, first = recorders(arguments.tasks, options, into), demonstrations_in(folder)
    end, failures = first + arguments.episodes, {}
    for count, (name, failure, index) in enumerate(record(each, first, end), 1):
        if failure:
            failures[str(index)] = failure
        progress(f"episode {count} of {arguments.episodes}, {name}: {failure or 'succeeded'}")
    kind = "demonstrations" if into.outcomes else "episodes"
    text = f"{folder} has {end} {kind}; of the new ones, {len(failures)} failed"
    report(arguments, {"dataset": str(folder), "episodes": end, "failures": failures}, text)
