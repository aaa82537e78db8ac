"""Records episodes in lockstep: scripted demonstrations, and rollouts of a steered policy."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from atlas_bringup.lockstep import Lockstep
from atlas_bringup.stack import Stack
from atlas_core import topics
from atlas_core.messages import Mode
from atlas_core.task_command import CommandSender, Proprioception, at_rest, command_columns
from atlas_core.timing import Every
from atlas_data.dataset.recording import EpisodeRecorder
from atlas_sim.chores import CHORES, Bench, ChoreJudge, Knock
from atlas_sim.demonstrator import demonstration
from atlas_sim.meddler import Meddler
from atlas_sim.walk_trial import WalkJudge

SETTLING_TIME, ROLLOUT_TIME = 0.3, 5.0  # s
COLLECTING = 1  # in every seed, so that no trial starts as a demonstration did
ERRANDS = {  # forward, sideways and turn
    "go forward": (0.6, 0, 0),
    "go backward": (-0.4, 0, 0),
    "turn left": (0, 0, 0.7),
    "turn right": (0, 0, -0.7),
}


def demonstrate(stack: Stack, folder: Path, task: str, seed: int, index: int, knock: float) -> str:
    """Returns what went wrong, if anything. `knock` is the chance of a disturbance."""
    rng, chore = np.random.default_rng([seed, index, COLLECTING]), CHORES[task]
    run, columns = Lockstep(stack, int(rng.integers(2**31))), command_columns(stack.robot)
    senses, send = Proprioception(stack.robot, columns, run.bus), CommandSender(columns, run.bus)
    judge = ChoreJudge(chore, bench := Bench(run.plant))
    if knocked := rng.random() < knock:
        run.add("knock", Knock(chore.thing, bench).step)
    with _recording(run, folder, Mode.WHOLE_BODY, walking=False) as recorder:
        measured, due = senses.row(), Every(1 / topics.FRAME_RATE)
        assert measured is not None
        recorder.begin(str(rng.choice(chore.prompts)))
        for command in demonstration(task, columns, at_rest(columns, measured), bench, rng):
            while not due(run.time):
                run.step()
            send(run.time, command)
            recorder.step()
            judge.watch()
        failure = judge.failure()
        labels = {"chore": task, "disturbance": "knocked" if knocked else "none"}
        recorder.keep("scripted", "failure" if failure else "success", **labels)
    return failure or ""


def roll_out(stack: Stack, folder: Path, behavior: str, seed: int, index: int) -> str:
    rng = np.random.default_rng([seed, index, COLLECTING])
    run, errand = Lockstep(stack, int(rng.integers(2**31))), str(rng.choice(list(ERRANDS)))
    velocity = np.array(ERRANDS[errand]) * rng.uniform(0.8, 1.2)
    meddler, judge = Meddler(run.plant), WalkJudge()
    judge.commanded(0, velocity)
    with _recording(run, folder, behavior, walking=True) as recorder:
        recorder.begin(errand)
        run.add("recorder", recorder.step)
        for frame in range(round(ROLLOUT_TIME * topics.FRAME_RATE)):
            moving = frame < (ROLLOUT_TIME - 1) * topics.FRAME_RATE
            run.bus.publisher(topics.VELOCITY_COMMAND)(velocity * moving)
            run.run(1 / topics.FRAME_RATE)
            judge.watch(0, meddler.truth())
        recorder.keep("policy", "failure" if judge.fell else "success", policy=behavior)
    return "fell" * judge.fell


@contextmanager
def _recording(
    run: Lockstep, folder: Path, behavior: str, *, walking: bool
) -> Iterator[EpisodeRecorder]:
    with EpisodeRecorder(folder, run.stack.robot, run.bus, walking=walking) as recorder:
        run.start(behavior)
        run.run(SETTLING_TIME)
        yield recorder
