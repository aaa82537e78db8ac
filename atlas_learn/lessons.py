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
from atlas_learn.steered.task import SteeredTask
from atlas_learn.task import Task
from atlas_learn.track.recipe import read_recipe
from atlas_learn.track.task import TrackTask
from atlas_learn.walk import WALK
from atlas_policy.library import SHIPPED


@dataclass(frozen=True)
class Lesson:
    name: str
    robot: Robot
    task: Callable[[int, Backend, int], Task]  # of the number of simulations, and a seed
    steps: int  # on a CPU
    simulations: int  # on a CPU
    trials: int = 0  # with which a run ends
    warm_start: Path | None = None
    twins: tuple[str, ...] = ()  # the other behaviors that a run writes


GAITS = {"walk": (WALK, 42_000_000), "drive": (DRIVE, 19_000_000)}  # with their steps
FRIDGE_STEPS = 6_000_000


def find_lesson(source: str, robot: str = "") -> Lesson:
    """`robot` is a configuration or a robot file, in place of the lesson's own."""
    if source in GAITS:
        gait, steps = GAITS[source]
        body = Robot(robot or gait.configuration)
        return Lesson(gait.name, body, partial(SteeredTask, gait, body), steps, 512)
    if source == FridgeTask.name:
        body, walker = Robot(robot or WALK.configuration), SHIPPED / f"{WALK.name}.onnx"
        return Lesson(source, body, partial(FridgeTask, body), FRIDGE_STEPS, 256, 0, walker)
    path = Path(source)
    if not path.suffix and not path.is_file():
        raise AtlasError(
            unknown("task", source, [*GAITS, FridgeTask.name]) + ", or a recipe's file"
        )
    recipe = read_recipe(path)
    body = Robot(robot or recipe.robot)
    task = partial(TrackTask, recipe, body)
    twins = (recipe.mirror,) if recipe.mirror else ()
    return Lesson(recipe.name, body, task, recipe.steps, 256, 20, recipe.warm_start, twins)
