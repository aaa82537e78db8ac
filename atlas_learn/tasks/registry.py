"""The table of RL tasks: the built-in ones by name, and tracking by a recipe's file."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from atlas_core.errors import AtlasError, unknown
from atlas_core.robot import Robot
from atlas_learn.rl.task import TaskSpec
from atlas_learn.tasks.fridge.task import FridgeTask
from atlas_learn.tasks.tracking.recipe import Recipe, read_recipe
from atlas_learn.tasks.tracking.task import TrackingTask
from atlas_learn.tasks.velocity.config import VelocityConfig
from atlas_learn.tasks.velocity.drive import DRIVE
from atlas_learn.tasks.velocity.task import VelocityTask
from atlas_learn.tasks.velocity.walk import WALK
from atlas_policy.library import SHIPPED


def _velocity(config: VelocityConfig, robot: str, *, steps: int) -> TaskSpec:
    body = Robot(robot or config.configuration)
    return TaskSpec(config.name, body, partial(VelocityTask, config, body), steps, simulations=512)


def _fridge(robot: str) -> TaskSpec:
    name, body = FridgeTask.name, Robot(robot or WALK.configuration)
    task, walker = partial(FridgeTask, body), SHIPPED / f"{WALK.name}.onnx"
    return TaskSpec(name, body, task, steps=6_000_000, warm_start=walker, records=(name,))


def _tracking(recipe: Recipe, robot: str) -> TaskSpec:
    body = Robot(robot or recipe.robot)
    return TaskSpec(
        recipe.name,
        body,
        partial(TrackingTask, recipe, body),
        recipe.steps,
        trials=20,
        warm_start=recipe.warm_start,
        records=(recipe.name, recipe.mirror) if recipe.mirror else (recipe.name,),
    )


BUILT_IN: dict[str, Callable[[str], TaskSpec]] = {
    WALK.name: partial(_velocity, WALK, steps=42_000_000),
    DRIVE.name: partial(_velocity, DRIVE, steps=19_000_000),
    FridgeTask.name: _fridge,
}


def find_task(source: str, robot: str = "") -> TaskSpec:
    """Look up a built-in task or read a recipe. `robot`, if given, replaces the task's own."""
    if source in BUILT_IN:
        return BUILT_IN[source](robot)
    path = Path(source)
    if not path.suffix and not path.is_file():
        raise AtlasError(unknown("task", source, BUILT_IN) + ", or a recipe's file")
    return _tracking(read_recipe(path), robot)
