"""Manipulation tasks. Each is a YAML file, and those in this folder are known by name."""

from collections.abc import Iterable
from pathlib import Path

from atlas_core.errors import AtlasError, naming, unknown
from atlas_sim.tasks.file import ManipulationTask

TASKS = {f.stem: ManipulationTask.read(f) for f in sorted(Path(__file__).parent.glob("*.yaml"))}


def is_task(text: str) -> bool:
    """Whether this is meant as a task or as several in a row, and not as a behavior's name."""
    return text in TASKS or "+" in text or bool(Path(text).suffix)


def load_task(source: str, folder: Path = Path()) -> ManipulationTask:
    """Returns the built-in task of this name, or else the one in this file."""
    if source in TASKS:
        return TASKS[source]
    if not Path(source).suffix:
        raise AtlasError(unknown("task", source, [*TASKS, "FILE.yaml"]))
    return ManipulationTask.read(folder / Path(source).expanduser())


def task_sequence(text: str) -> dict[str, ManipulationTask]:
    """Loads the tasks in a text such as `mug.yaml` or `legs+parts`, which must share a scene."""
    sources = [text] if Path(text).is_file() else text.split("+")
    tasks = {task.name: task for task in map(load_task, sources)}
    if len(tasks) < len(sources) or len({task.scene for task in tasks.values()}) > 1:
        raise AtlasError(f"{text}: tasks in a row must differ, and be in one scene")
    return tasks


def with_others(tasks: Iterable[ManipulationTask]) -> list[ManipulationTask]:
    """Returns these tasks, and then those that they name under `others`."""
    found = {task.path.resolve(): task for task in tasks}
    for task in list(found.values()):
        with naming(f"{task.path}: others"):
            for other in (load_task(source, task.path.parent) for source in task.others):
                found.setdefault(other.path.resolve(), other)
    return list(found.values())
