"""Assembles the stack that a manipulation task is demonstrated or judged on."""

from dataclasses import replace

from atlas_core.errors import AtlasError
from atlas_sim.tasks import task_sequence
from atlas_stack.options import NO_LBM, Options
from atlas_stack.preflight import preflight
from atlas_stack.stack import Stack


def stack_for_task(task: str, options: Options) -> Stack:
    """Loads a stack in the task's scene, without an LBM. The default robot is the test stand."""
    stack = preflight(replace(options, configuration="test_stand", task=task, lbm=NO_LBM))
    configuration = stack.robot.file.configuration
    for name, each in task_sequence(task).items():
        if each.configurations and configuration not in each.configurations:
            suited = " or ".join(each.configurations)
            raise AtlasError(
                f"{name} is a task for a {suited}, and this robot is a {configuration}"
            )
    return stack
