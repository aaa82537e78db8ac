"""Assembles the stack that a manipulation task is demonstrated or judged on."""

from dataclasses import replace

from atlas_core.errors import AtlasError
from atlas_core.msgs.topics import FEET
from atlas_sim.tasks import task_sequence
from atlas_stack.options import NO_LBM, Options
from atlas_stack.preflight import preflight
from atlas_stack.stack import Stack


def stack_for_task(task: str, options: Options) -> Stack:
    """Loads a stack in the task's scene, without an LBM. The default robot is the test stand."""
    first, *_ = task_sequence(task, on_foot=False).values()
    stack = preflight(replace(options, configuration="test_stand", scene=first.scene, lbm=NO_LBM))
    if stack.robot.file.floating and not stack.robot.target_frames.keys() >= set(FEET):
        raise AtlasError(f"{stack.robot.path}: tasks are for the test stand or the biped")
    task_sequence(task, on_foot=stack.robot.file.floating)
    return stack
