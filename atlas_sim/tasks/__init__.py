"""The manipulation tasks of the LBM, each with its prompts, success check and scripted demo."""

from atlas_core.errors import AtlasError, unknown
from atlas_sim.tasks import stool, tyre, workshop
from atlas_sim.tasks.task import ManipulationTask

TASKS: dict[str, ManipulationTask] = workshop.TASKS | stool.TASKS | tyre.TASKS


def task_sequence(task: str, *, on_foot: bool) -> dict[str, ManipulationTask]:
    """Looks up the tasks in a name such as `parts` or `legs+parts`, which must share a scene."""
    names = task.split("+")
    for name in names:
        if name not in TASKS:
            raise AtlasError(unknown("task", name, TASKS))
        if on_foot and not TASKS[name].on_foot:
            raise AtlasError(f"{name} is a task for the test stand")
    if len(set(names)) < len(names) or len({TASKS[name].scene for name in names}) > 1:
        raise AtlasError(f"{task}: tasks in a row must differ, and be in one scene")
    return {name: TASKS[name] for name in names}
