"""Records episodes in lockstep: scripted demonstrations, and rollouts of a velocity policy."""

import itertools
import math
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeAlias

import mujoco
import numpy as np

from atlas_core.errors import AtlasError, naming, unknown
from atlas_core.msgs import topics
from atlas_core.msgs.command_columns import Columns
from atlas_core.msgs.task_command import command_columns, robot_type
from atlas_data.dataset.layout import ACTION, INFO, STATE
from atlas_data.dataset.reader import Dataset
from atlas_data.dataset.recording import SIZE, EpisodeRecorder
from atlas_data.dataset.writer import DatasetWriter
from atlas_learn.lbm.demonstration import ScriptRunner
from atlas_learn.lbm.rendering import REPLAY, CollectionSettings, EpisodeRenderer
from atlas_learn.lbm.replays import robot_positions
from atlas_learn.lbm.verdicts import THING_IN_IMAGE, image_columns
from atlas_policy.lbm.contract import TaskVerdict
from atlas_sim.plant import build_model
from atlas_sim.scenes.placement import scatter
from atlas_sim.tasks import TASKS, is_task, task_sequence
from atlas_sim.tasks.demonstrator import Demonstrator, Script
from atlas_sim.tasks.judge import SETTLING_TIME, touches_anything
from atlas_sim.tasks.script import load_script
from atlas_stack.lbm import behavior_following
from atlas_stack.lockstep import Lockstep
from atlas_stack.options import Options
from atlas_stack.preflight import preflight
from atlas_stack.stack import Stack
from atlas_stack.task_stack import stack_for_task
from atlas_stack.world import scene_of

RETRIED = 0.7  # of the share of outcomes: the runs whose last task is undone, and done again
RETRY_FRAMES = 6  # at a retry's start, which still show the attempt that failed
ROOM = 0.3  # m from each hand to the thing, without which a script's first move may knock it
ROLLOUT_TIME = 5.0  # s
COLLECTING = 1  # in every seed, so that no trial starts as a demonstration did
PROMPTED_VELOCITIES = {  # forward, sideways and turn
    "go forward": (0.6, 0, 0),
    "go backward": (-0.4, 0, 0),
    "turn left": (0, 0, 0.7),
    "turn right": (0, 0, -0.7),
}


Episodes: TypeAlias = Generator[tuple[str, str, int], None, None]  # task, failure and index


def recorders(
    tasks: Sequence[str], options: Options, into: CollectionSettings
) -> list[Callable[[int], Episodes]]:
    """Return a function for each task that records episodes, given the index of the first."""
    if into.elsewhere and not into.outcomes:
        raise AtlasError("--elsewhere is for the replays that --outcomes adds")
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
    if into.outcomes or into.appearance != "usual":
        raise AtlasError("--appearance and --outcomes are for tasks")
    if scripted:
        raise AtlasError("scripted tasks and rollouts need a dataset each")
    return [partial(_roll_out, stack, into, task) for task in tasks]


def demonstrations_in(folder: Path) -> int:
    """Count the episodes that a dataset has so far, without their replays."""
    episodes = Dataset(folder).episodes if (folder / INFO).exists() else []
    return sum(episode.source != REPLAY for episode in episodes)


def record(each: Sequence[Callable[[int], Episodes]], first: int, end: int) -> Episodes:
    """Let the recorders take turns at the episodes from `first` to `end`."""
    turns = itertools.islice(itertools.cycle(each), first % len(each), None)
    while first < end:
        with closing(next(turns)(first)) as episodes:
            for episode in itertools.islice(episodes, end - first):
                first += 1
                yield episode


def _scripted(names: str, options: Options, into: CollectionSettings) -> Callable[[int], Episodes]:
    """Loads and checks all that the tasks need, before anything is recorded."""
    stack, tasks = stack_for_task(names, options), task_sequence(names)
    robot, scripts = stack.robot, {name: load_script(task) for name, task in tasks.items()}
    if not robot.file.cameras:
        raise AtlasError(f"{robot.path}: a demonstration needs 'cameras' in the robot file")
    for name in set(into.cameras) - robot.file.cameras.keys():
        raise AtlasError(unknown("camera", name, robot.file.cameras))
    cameras = [name for name in robot.file.cameras if name in into.cameras or not into.cameras]
    elsewhere = [scene for scene in into.elsewhere if scene != scene_of(stack.options)]
    for scene in elsewhere:
        build_model(robot, scene)
    first = next(iter(tasks.values()))
    joints = tuple(into.joints) or first.joints
    if any(
        t.walks != first.walks or not (into.joints or t.joints == joints) for t in tasks.values()
    ):
        raise AtlasError(f"{names}: tasks in a row must have the same 'joints' and 'walks'")
    with naming(f"{names}: joints" if joints else names):
        columns = command_columns(robot, walking=robot.file.floating and first.walks, joints=joints)
        behavior = behavior_following(stack, columns.names)
    into = replace(into, cameras=cameras, elsewhere=elsewhere)
    return partial(_demonstrate, stack, into, scripts, columns, behavior)


def _demonstrate(
    stack: Stack,
    into: CollectionSettings,
    scripts: Mapping[str, Callable[[Demonstrator], Script]],
    columns: Columns,
    behavior: str,
    index: int,
) -> Episodes:
    rng = _randomness(stack, index)
    run = Lockstep(stack, int(rng.integers(2**31)), mapping=False)
    runner = ScriptRunner(run, columns, glances=into.outcomes > 0)
    tasks = list(task_sequence(stack.options.task).items())
    is_retried = into.outcomes > 0 and rng.random() < RETRIED * into.outcomes
    sightings = {THING_IN_IMAGE: tuple(image_columns(into.cameras))} if into.outcomes else {}
    with DatasetWriter(
        into.folder,
        fps=topics.FRAME_RATE,
        robot_type=robot_type(stack.robot),
        vectors={STATE: runner.state_names, ACTION: columns.names} | sightings,
        cameras=dict.fromkeys(into.cameras, SIZE),
    ) as writer:
        renderer = EpisodeRenderer(writer, stack, into, rng.spawn(1)[0])
        run.start(behavior)
        run.run(SETTLING_TIME)
        for turn, (name, task) in enumerate(tasks + tasks[-1:] * is_retried):
            if (is_retry := turn == len(tasks)) and not _lay_out_again(run, task.thing, rng):
                return
            disturbance = "none"
            if task.disturbances and rng.random() < into.disturbed:
                disturbance = str(rng.choice(list(task.disturbances)))
                run.disturb(task.disturbances[disturbance], task.thing)
            prompt = str(rng.choice(task.prompts))
            taken = runner.demonstrate(task, scripts[name], rng)
            if is_retry:
                taken.verdicts[:RETRY_FRAMES] = [TaskVerdict.FAILED] * len(
                    taken.verdicts[:RETRY_FRAMES]
                )
            kept = renderer.write(taken, task.thing, prompt, chore=name, disturbance=disturbance)
            yield name, taken.failure, kept
            if taken.failure:
                return


def _lay_out_again(run: Lockstep, thing: str, rng: np.random.Generator) -> bool:
    """Undo the robot's work, as if it had failed. Returns whether the robot is clear of it all."""
    plant, theirs = run.plant, ~robot_positions(run.plant)
    plant.data.qpos[theirs] = plant.model.qpos0[theirs]
    scatter(plant.model, plant.data, plant.scattered, rng)
    mujoco.mj_step1(plant.model, plant.data)
    run.run(1 / topics.FRAME_RATE)  # until the cameras have it
    truth = run.truth
    gaps = [math.dist(truth.position(h), truth.centre_of_mass(thing)) for h in run.robot.file.hands]
    return min(gaps) > ROOM and not touches_anything(truth)


def _roll_out(stack: Stack, into: CollectionSettings, behavior: str, index: int) -> Episodes:
    rng = _randomness(stack, index)
    run = Lockstep(stack, int(rng.integers(2**31)), mapping=False)
    prompt = str(rng.choice(list(PROMPTED_VELOCITIES)))
    velocity = np.array(PROMPTED_VELOCITIES[prompt]) * rng.uniform(0.8, 1.2)
    fell = False
    with EpisodeRecorder(
        into.folder, stack.robot, run.bus, walking=True, only=into.cameras
    ) as recorder:
        run.start(behavior)
        run.run(SETTLING_TIME)
        recorder.begin(prompt)
        run.add("recorder", recorder.step)
        for frame in range(round(ROLLOUT_TIME * topics.FRAME_RATE)):
            moving = frame < (ROLLOUT_TIME - 1) * topics.FRAME_RATE
            run.send_velocity(velocity * moving)
            run.run(1 / topics.FRAME_RATE)
            fell |= run.truth.has_fallen()
        kept = recorder.keep("policy", "failure" if fell else "success", policy=behavior)
    yield behavior, "fell" * fell, kept


def _randomness(stack: Stack, index: int) -> np.random.Generator:
    return np.random.default_rng([stack.options.seed, index, COLLECTING])
