"""`atlas collect`."""

import argparse
from dataclasses import replace
from pathlib import Path

from atlas_bringup.commands.common import (
    Commands,
    add_command,
    add_options,
    at_least,
    finite,
    progress,
    report,
)
from atlas_bringup.options import Options
from atlas_core.errors import AtlasError, unknown


def register(commands: Commands) -> None:
    parser = add_command(commands, "collect", collect, reports=True)
    add = parser.add_argument
    add("tasks", nargs="+", metavar="TASK", help="legs, plates, parts, or a steered behavior")
    add("-o", "--output", type=Path, required=True, metavar="DIR", help="a dataset, new or not")
    add("--episodes", type=at_least(1), default=10, metavar="N", help="to add; tasks take turns")
    add(
        "--knocked",
        type=finite,
        default=0.2,
        metavar="SHARE",
        help="in which the thing is knocked from the hand; default: 0.2",
    )
    add_options(parser, "robot", "policy", "seed")


def collect(arguments: argparse.Namespace) -> None:
    """Record scripted demonstrations, or a policy's rollouts, as a LeRobot dataset."""
    from atlas_bringup.collecting import demonstrate, roll_out
    from atlas_bringup.preflight import preflight
    from atlas_data.dataset.layout import INFO
    from atlas_data.dataset.reader import Dataset
    from atlas_sim.chores import CHORES

    tasks, folder, options = arguments.tasks, arguments.output, Options.from_values(vars(arguments))
    if not 0 <= arguments.knocked <= 1:
        raise AtlasError("--knocked is a share, from 0 to 1")
    if scripted := tasks[0] in CHORES:
        options = replace(options, configuration="test_stand", scene="workshop")
    stack = preflight(options)
    steered = [name for name, b in stack.behaviors.items() if b.balances and b.policy_groups]
    for task in tasks:
        if task not in (CHORES if scripted else steered):
            if task in (*CHORES, *steered):
                raise AtlasError("chores and rollouts need a dataset each")
            raise AtlasError(unknown("task", task, [*CHORES, *steered]))
    first, failures = len(Dataset(folder).episodes) if (folder / INFO).exists() else 0, {}
    for count, index in enumerate(range(first, first + arguments.episodes), 1):
        asked = stack, folder, tasks[index % len(tasks)], options.seed, index
        if failure := demonstrate(*asked, arguments.knocked) if scripted else roll_out(*asked):
            failures[str(index)] = failure
        progress(f"episode {count} of {arguments.episodes}, {asked[2]}: {failure or 'succeeded'}")
    data = {"dataset": str(folder), "episodes": first + arguments.episodes, "failures": failures}
    text = f"{folder} has {data['episodes']} episodes; of the new ones, {len(failures)} failed"
    report(arguments, data, text)
