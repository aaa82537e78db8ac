"""What `atlas train` can be asked for: a built-in task by its name, or a recipe by its file."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from atlas_core.errors import AtlasError, unknown
from atlas_core.robot import Robot
from atlas_learn.drive import DRIVE
from atlas_learn.fridge.task import FridgeTask
from atlas_learn.physics.backend import Backend
from atlas_learn.steered.gait import Gait
from atlas_learn.steered.task import SteeredTask
from atlas_learn.task import Task
from atlas_learn.track.recipe import Recipe, read_recipe
from atlas_learn.track.task import TrackTask
from atlas_learn.walk import WALK
from atlas_policy.library import SHIPPED


@dataclass(frozen=True)
class Lesson:
    name: str
    robot: Robot
    task: Callable[[int, Backend, int], Task]  # of the number of simulations, and a seed
    steps: int  # on a CPU
    simulations: int = 256  # on a CPU
    trials: int = 0  # with which a run ends
    warm_start: Path | None = None
    records: tuple[str, ...] = ()  # the behaviors whose records a run writes


def _steered(gait: Gait, robot: str, *, steps: int) -> Lesson:
    body = Robot(robot or gait.configuration)
    return Lesson(gait.name, body, partial(SteeredTask, gait, body), steps, simulations=512)


def _fridge(robot: str) -> Lesson:
    name, body = FridgeTask.name, Robot(robot or WALK.configuration)
    task, walker = partial(FridgeTask, body), SHIPPED / f"{WALK.name}.onnx"
    return Lesson(name, body, task, steps=6_000_000, warm_start=walker, records=(name,))


def _tracking(recipe: Recipe, robot: str) -> Lesson:
    body = Robot(robot or recipe.robot)
    return Lesson(
        recipe.name,
        body,
        partial(TrackTask, recipe, body),
        recipe.steps,
        trials=20,
        warm_start=recipe.warm_start,
        records=(recipe.name, recipe.mirror) if recipe.mirror else (recipe.name,),
    )


BUILT_IN: dict[str, Callable[[str], Lesson]] = {
    WALK.name: partial(_steered, WALK, steps=42_000_000),
    DRIVE.name: partial(_steered, DRIVE, steps=19_000_000),
    FridgeTask.name: _fridge,
}


def find_lesson(source: str, robot: str = "") -> Lesson:
    """`robot` is a configuration or a robot file, in place of the lesson's own."""
    if source in BUILT_IN:
        return BUILT_IN[source](robot)
    path = Path(source)
    if not path.suffix and not path.is_file():
        raise AtlasError(unknown("task", source, BUILT_IN) + ", or a recipe's file")
    return _tracking(read_recipe(path), robot)
