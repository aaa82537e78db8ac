"""Records episodes in lockstep: scripted demonstrations, and rollouts of a velocity policy."""

from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TypeAlias

import numpy as np

from atlas_core.errors import AtlasError, naming, unknown
from atlas_core.msgs import topics
from atlas_core.msgs.command_columns import Columns
from atlas_core.msgs.task_command import CommandSender, Proprioception, command_columns
from atlas_core.timing import Every
from atlas_data.dataset.recording import EpisodeRecorder
from atlas_sim.tasks import TASKS, is_task, task_sequence
from atlas_sim.tasks.demonstrator import Demonstrator, Script
from atlas_sim.tasks.judge import SETTLING_TIME, VERDICT_DELAY, TaskJudge
from atlas_sim.tasks.script import load_script
from atlas_stack.lbm import behavior_following
from atlas_stack.lockstep import Lockstep
from atlas_stack.options import Options
from atlas_stack.preflight import preflight
from atlas_stack.stack import Stack
from atlas_stack.task_stack import stack_for_task
from atlas_stack.world import tasks_in_play

ROLLOUT_TIME = 5.0  # s
COLLECTING = 1  # in every seed, so that no trial starts as a demonstration did
PROMPTED_VELOCITIES = {  # forward, sideways and turn
    "go forward": (0.6, 0, 0),
    "go backward": (-0.4, 0, 0),
    "turn left": (0, 0, 0.7),
    "turn right": (0, 0, -0.7),
}


Episodes: TypeAlias = Generator[tuple[str, str], None, None]  # a name, and what went wrong


@dataclass(frozen=True)
class Collection:
    """Says where episodes are recorded, with which cameras, and how often they are disturbed."""

    folder: Path
    cameras: Sequence[str]  # all, if empty
    disturbed: float  # the chance of a disturbance, in a task that can recover from one
    joints: Sequence[str] = ()  # patterns of the joints to command, in place of the task's


def recorders(
    tasks: Sequence[str], options: Options, into: Collection
) -> list[Callable[[int], Episodes]]:
    """Return a function for each task that records episodes, given the index of the first."""
    scripted = [task for task in tasks if is_task(task)]
    if len(scripted) == len(tasks):
        return [_scripted(task, options, into) for task in tasks]
    stack = preflight(options)
    locomotion = [name for name, b in stack.behaviors.items() if b.balances and b.policy_groups]
    for task in tasks:
        if task not in (*scripted, *locomotion):
            raise AtlasError(unknown("task", task, [*TASKS, *locomotion]))
    if into.joints:
        raise AtlasError("--joints is for tasks; a rollout records the base's command")
    if scripted:
        raise AtlasError("scripted tasks and rollouts need a dataset each")
    return [partial(_roll_out, stack, into, task) for task in tasks]


def _scripted(names: str, options: Options, into: Collection) -> Callable[[int], Episodes]:
    """Loads and checks all that the tasks need, before anything is recorded."""
    stack, tasks = stack_for_task(names, options), task_sequence(names)
    robot, scripts = stack.robot, {name: load_script(task) for name, task in tasks.items()}
    if not robot.file.cameras:
        raise AtlasError(f"{robot.path}: a demonstration needs 'cameras' in the robot file")
    joints = tuple(into.joints) or next(iter(tasks.values())).joints
    if not into.joints and any(task.joints != joints for task in tasks.values()):
        raise AtlasError(f"{names}: tasks in a row must have the same 'joints'")
    with naming(f"{names}: joints" if joints else names):
        columns = command_columns(robot, walking=robot.file.floating, joints=joints)
        behavior = behavior_following(stack, columns.names)
    return partial(_demonstrate, stack, replace(into, joints=joints), scripts, columns, behavior)


def _demonstrate(
    stack: Stack,
    into: Collection,
    scripts: Mapping[str, Callable[[Demonstrator], Script]],
    columns: Columns,
    behavior: str,
    index: int,
) -> Episodes:
    rng = _randomness(stack, index)
    run = Lockstep(stack, int(rng.integers(2**31)), mapping=False)
    state, send = Proprioception(stack.robot, columns, run.bus), CommandSender(columns, run.bus)
    truth = run.truth
    with _recording(run, into, behavior, walking=bool(columns.base)) as recorder:
        for name, task in task_sequence(stack.options.task).items():
            judge, disturbance = TaskJudge(task, truth, tasks_in_play(stack.options)), "none"
            if task.disturbances and rng.random() < into.disturbed:
                disturbance = str(rng.choice(list(task.disturbances)))
                run.disturb(task.disturbances[disturbance], task.thing)
            recorder.begin(str(rng.choice(task.prompts)))
            due = Every(1 / topics.FRAME_RATE)
            for command in scripts[name](Demonstrator(columns, state, truth, rng)):
                while not due(run.time):
                    run.step()
                send(run.time, command)
                recorder.step()
                judge.watch()
            for _ in range(round(VERDICT_DELAY * topics.FRAME_RATE)):
                run.run(1 / topics.FRAME_RATE)
                judge.watch()
            outcome = "failure" if (failure := judge.failure()) else "success"
            recorder.keep("scripted", outcome, chore=name, disturbance=disturbance)
            yield name, failure or ""
            if failure:
                return


def _roll_out(stack: Stack, into: Collection, behavior: str, index: int) -> Episodes:
    rng = _randomness(stack, index)
    run = Lockstep(stack, int(rng.integers(2**31)), mapping=False)
    prompt = str(rng.choice(list(PROMPTED_VELOCITIES)))
    velocity = np.array(PROMPTED_VELOCITIES[prompt]) * rng.uniform(0.8, 1.2)
    fell = False
    with _recording(run, into, behavior, walking=True) as recorder:
        recorder.begin(prompt)
        run.add("recorder", recorder.step)
        for frame in range(round(ROLLOUT_TIME * topics.FRAME_RATE)):
            moving = frame < (ROLLOUT_TIME - 1) * topics.FRAME_RATE
            run.send_velocity(velocity * moving)
            run.run(1 / topics.FRAME_RATE)
            fell |= run.truth.has_fallen()
        recorder.keep("policy", "failure" if fell else "success", policy=behavior)
    yield behavior, "fell" * fell


def _randomness(stack: Stack, index: int) -> np.random.Generator:
    return np.random.default_rng([stack.options.seed, index, COLLECTING])


@contextmanager
def _recording(
    run: Lockstep, into: Collection, behavior: str, *, walking: bool
) -> Iterator[EpisodeRecorder]:
    robot = run.stack.robot
    with EpisodeRecorder(
        into.folder, robot, run.bus, walking=walking, joints=into.joints, only=into.cameras
    ) as recorder:
        run.start(behavior)
        run.run(SETTLING_TIME)
        yield recorder
