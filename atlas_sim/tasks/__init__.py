"""What an LBM can be asked for: each chore's prompts, judge and scripted demonstration."""

from atlas_core.errors import AtlasError, unknown
from atlas_sim.tasks import stool, tyre, workshop
from atlas_sim.tasks.task import Chore

CHORES: dict[str, Chore] = workshop.CHORES | stool.CHORES | tyre.CHORES


def in_a_row(task: str, *, on_foot: bool) -> dict[str, Chore]:
    """The chores of a task such as `parts` or `legs+parts`, which share a scene."""
    names = task.split("+")
    for name in names:
        if name not in CHORES:
            raise AtlasError(unknown("task", name, CHORES))
        if on_foot and not CHORES[name].on_foot:
            raise AtlasError(f"{name} is a task for the test stand")
    if len(set(names)) < len(names) or len({CHORES[name].scene for name in names}) > 1:
        raise AtlasError(f"{task}: chores in a row must differ, and be in one scene")
    return {name: CHORES[name] for name in names}
