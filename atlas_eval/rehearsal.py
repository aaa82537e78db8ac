"""Rehearses a motion in lockstep, on a copy of the stack that is to play it."""

import json
import logging
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from atlas_captain.client import Client
from atlas_captain.playback import MotionSource, RehearsedMotion
from atlas_core.errors import AtlasError
from atlas_core.msgs.topics import POLICY
from atlas_core.realtime import end_with_parent
from atlas_core.robot.file import parent_name
from atlas_data.motion import write_motion
from atlas_eval.scenarios.tracker import TrackerTrial
from atlas_eval.scenarios.tracking import TrialConditions
from atlas_stack.options import Options
from atlas_stack.stack import Stack
from atlas_stack.sweep import sweep_along

TRIALS, SEED = 3, 0  # each must succeed
# Scales the limits on lagging behind the motion. Free space is checked along the trials' own paths.
LEEWAY = 2.0


def rehearse_for(source: MotionSource, client: Client) -> RehearsedMotion:
    """Rehearse with the robot file and the policies that a client's stack has loaded."""
    return rehearse(source, Options.from_values(client.stack_files()))


def rehearse(source: MotionSource, options: Options) -> RehearsedMotion:
    """Retarget a motion and play it on a level floor, or refuse it with the way to train it."""
    trial, errors = TrackerTrial(Stack(options), source, TrialConditions(shove=0), LEEWAY), []
    for index in range(TRIALS):
        with _unlogged():
            result = trial.run(SEED, index)
        if result.failure:
            raise AtlasError(
                f"{source.file.name} failed its rehearsal, so it is not played: {result.failure}. "
                f"To train a behavior for it: {_training_command(source, trial)}"
            )
        errors.append(result.metrics["limb_error"])
    limbs = np.array(list(trial.course.limbs.values()))
    sweep = sweep_along(trial.paths, reach=np.linalg.norm(limbs[..., :2], axis=-1).max())
    return RehearsedMotion(trial.motion, sweep, float(np.mean(errors)))


@contextmanager
def _unlogged() -> Iterator[None]:
    """A rehearsal's faults would read as the robot's own."""
    before = logging.root.manager.disable
    logging.disable()
    try:
        yield
    finally:
        logging.disable(before)


def _training_command(source: MotionSource, trial: TrackerTrial) -> str:
    """Only a tracker that Atlas trained has weights that a recipe can start from."""
    stack, file, commands = trial.stack, str(source.file), []
    name = parent_name(stack.robot.path)
    robot = ["--robot", name] * (name != "biped")
    if flags := source.flags():
        file = f"{source.file.stem}_retargeted.npz"
        commands.append(["atlas", "retarget", str(source.file), "-o", file, *flags, *robot])
    policy = next(each.policy for each in stack.loaded[POLICY] if each.behavior.tracks)
    warm = ["--warm-start", str(policy.path)] * ("task" in policy.contract.provenance)
    standby = ["--standby", stack.options.standby] * bool(stack.options.standby)
    commands.append(["atlas", "train", file, *robot, *standby, *warm])
    return " && ".join(map(shlex.join, commands))


def _main(source: str, options: str, motion_file: str, verdict_file: str) -> None:
    """The process that `atlas_bringup.rehearsal_process` starts, with two JSON arguments."""
    end_with_parent()
    try:
        stack = Options.from_values(json.loads(options))
        rehearsed = rehearse(MotionSource.model_validate_json(source), stack)
        write_motion(rehearsed.motion, Path(motion_file))
        verdict = {"sweep": rehearsed.sweep, "limb_error": rehearsed.limb_error}
    except AtlasError as error:
        verdict = {"refusal": str(error)}
    Path(verdict_file).write_text(json.dumps(verdict))


if __name__ == "__main__":
    _main(*sys.argv[1:])
