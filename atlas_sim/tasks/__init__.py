"""What an LBM can be asked for: each task's prompts, judge and scripted demonstration."""

from atlas_core.errors import AtlasError, unknown
from atlas_sim.tasks import stool, tyre, workshop
from atlas_sim.tasks.task import ManipulationTask

TASKS: dict[str, ManipulationTask] = workshop.TASKS | stool.TASKS | tyre.TASKS


def task_sequence(task: str, *, on_foot: bool) -> dict[str, ManipulationTask]:
    """The tasks of a task such as `parts` or `legs+parts`, which share a scene."""
    names = task.split("+")
    for name in names:
        if name not in TASKS:
            raise AtlasError(unknown("task", name, TASKS))
        if on_foot and not TASKS[name].on_foot:
            raise AtlasError(f"{name} is a task for the test stand")
    if len(set(names)) < len(names) or len({TASKS[name].scene for name in names}) > 1:
        raise AtlasError(f"{task}: tasks in a row must differ, and be in one scene")
    return {name: TASKS[name] for name in names}
