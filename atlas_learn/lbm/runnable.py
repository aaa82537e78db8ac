"""Opens a run's datasets, and says before the training whether its result could run."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from atlas_control.posture import TARGET_SPEED
from atlas_core import CONFIGURATIONS
from atlas_core.errors import AtlasError, naming
from atlas_core.msgs.command_columns import FRAME, Columns
from atlas_core.msgs.task_command import robot_type
from atlas_data.dataset.layout import read_info
from atlas_learn.lbm.episodes import UsableEpisodes
from atlas_policy.lbm.contract import Embodiment
from atlas_policy.lbm.embodiment import check_embodiment, check_reach
from atlas_policy.lbm.mapping import MappingFile
from atlas_policy.lbm.text import normalise_prompt
from atlas_sim.tasks import task_sequence
from atlas_stack.lbm import behavior_following
from atlas_stack.options import NO_STANDBY, Options
from atlas_stack.stack import Stack

BUILT_IN = {f"atlas_{configuration}": configuration for configuration in CONFIGURATIONS}
CHECKED_EPISODES = 20
TOO_FAST = 0.05  # the share of the frames in which a joint may outrun `targets/joints` unremarked


def open_datasets(
    folders: Sequence[Path],
    mappings: Sequence[Path | None],
    robot: str,
    report: Callable[[str], None],
) -> list[UsableEpisodes]:
    """Refuse a mix of which no dataset could run. The others only help to train the network.

    A dataset is `robot`'s, unless it has no mapping and is of a built-in robot.
    """
    sources, problems = list[UsableEpisodes](), list[str]()
    given = _stack(robot) if robot else None
    for folder, path in zip(folders, mappings, strict=True):
        named = read_info(folder).robot_type or "unknown"
        if path and not robot:
            raise AtlasError("--mapping needs --robot, the robot that it maps to")
        stack = given
        if not (path or (given and robot_type(given.robot) == named)) and named in BUILT_IN:
            stack = _stack(BUILT_IN[named])
        mapping = MappingFile.read(path) if path else None
        episodes = UsableEpisodes(folder, stack.robot if stack else None, mapping)
        try:
            with naming(f"a model of {folder} could not run"):
                for remark in _check(episodes, stack) if stack else _unchecked(episodes.embodiment):
                    report(f"{folder}: {remark}")
        except AtlasError as error:
            if path:
                raise
            problems.append(
                f"{error}. A mapping ties a dataset to a robot: see --mapping and --robot"
            )
            episodes = UsableEpisodes(folder)
        sources.append(episodes)
    if len(problems) == len(sources):
        raise AtlasError(problems[0])
    for problem in problems:
        report(f"{problem}. It is trained on all the same")
    return sources


def check_taught(tasks: str, sources: Sequence[UsableEpisodes]) -> None:
    """Refuse data that lacks the prompt with which one of these tasks is judged."""
    taught = {prompt for each in sources for prompt in each.prompts}
    for name, task in task_sequence(tasks).items():
        if normalise_prompt(task.prompts[0]) not in taught:
            raise AtlasError(f"no usable episode has the prompt of {name}, '{task.prompts[0]}'")


def _stack(robot: str) -> Stack:
    return Stack(Options(robot=robot, standby=NO_STANDBY))


def _unchecked(embodiment: Embodiment) -> list[str]:
    named = embodiment.robot_type
    if embodiment.state[-len(FRAME) :] != FRAME:
        raise AtlasError(f"Atlas did not record it, and knows no robot '{named}'")
    return [f"give --robot to check now that the model will run on {named}"]


def _check(episodes: UsableEpisodes, stack: Stack) -> list[str]:
    """Raise if the robot could not follow the actions, and return what would only hamper it."""
    robot, embodiment, remarks = stack.robot, episodes.embodiment, list[str]()
    check_embodiment(embodiment, robot)
    if not any(episode.prompt.strip() for episode in episodes.episodes):
        raise AtlasError("its episodes have no prompt; give them one with `atlas dataset review`")
    columns = Columns(embodiment.action)
    if robot.file.floating and not any(each.balances for each in stack.behaviors.values()):
        if legs := [name for name in columns.joints if name in robot.leg_joints]:
            raise AtlasError(f"a walker must drive {legs[0]}, so map its action to null")
        remarks.append("the robot comes with no walker, so give `atlas up` one with --policy")
    else:
        behavior_following(stack, embodiment.action)
    steps = list[np.ndarray]()
    for episode in episodes.episodes[:CHECKED_EPISODES]:
        state, action = episodes.rows(episode.index)
        check_reach(Columns(embodiment.state), state, robot)
        check_reach(columns, action, robot)
        steps.append(np.diff(action[:, [columns.joints[n] for n in embodiment.relative]], axis=0))
    speeds = np.abs(np.concatenate(steps)).max(axis=1, initial=0) * embodiment.rate
    if (share := np.sum(speeds > TARGET_SPEED) / max(len(speeds), 1)) > TOO_FAST:
        remarks.append(
            f"in {share:.0%} of its frames a joint moves at over {TARGET_SPEED} rad/s, "
            "where the robot will lag behind"
        )
    return remarks
