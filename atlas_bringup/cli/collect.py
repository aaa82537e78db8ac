"""`atlas collect`."""

import argparse
import itertools
from contextlib import closing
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
        help="a task file; legs, plates, parts, stool or tyre; some in a row, as legs+parts; "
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


def collect(arguments: argparse.Namespace) -> None:
    """Record scripted demonstrations, or a policy's rollouts, as a LeRobot dataset.

    Tasks are done on the test stand, unless --robot names another.
    """
    from atlas_data.dataset.layout import INFO
    from atlas_data.dataset.reader import Dataset
    from atlas_learn.lbm.collect import Collection, recorders

    folder, options = arguments.output, Options.from_values(vars(arguments))
    if not 0 <= arguments.disturbed <= 1:
        raise AtlasError("--disturbed is a share, from 0 to 1")
    into = Collection(folder, arguments.cameras, arguments.disturbed, arguments.joints)
    each = recorders(arguments.tasks, options, into)
    first = index = len(Dataset(folder).episodes) if (folder / INFO).exists() else 0
    turns = itertools.islice(itertools.cycle(each), first % len(each), None)
    end, failures = first + arguments.episodes, {}
    while index < end:
        with closing(next(turns)(index)) as episodes:
            for name, failure in itertools.islice(episodes, end - index):
                if failure:
                    failures[str(index)] = failure
                index += 1
                outcome = failure or "succeeded"
                progress(f"episode {index - first} of {arguments.episodes}, {name}: {outcome}")
    text = f"{folder} has {end} episodes; of the new ones, {len(failures)} failed"
    report(arguments, {"dataset": str(folder), "episodes": end, "failures": failures}, text)
