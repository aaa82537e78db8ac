"""The table of RL tasks: the built-in ones by name, and any other by a recipe's file."""

from functools import partial
from pathlib import Path

from atlas_core.errors import AtlasError, unknown
from atlas_core.files import read_yaml
from atlas_core.robot import Robot
from atlas_learn.rl.task import TaskBuilder, TaskSpec
from atlas_learn.tasks.carrying.lift import Lift
from atlas_learn.tasks.carrying.recipe import (
    CARRYING_RECIPES,
    TASK,
    CarryingRecipe,
    read_carrying_recipe,
)
from atlas_learn.tasks.carrying.task import CarryingTask
from atlas_learn.tasks.tracking.general_task import GeneralTrackingTask, observes_a_reference
from atlas_learn.tasks.tracking.recipe import Recipe, read_recipe, recipe_for
from atlas_learn.tasks.tracking.task import TrackingTask
from atlas_learn.tasks.velocity.gait import Gait
from atlas_learn.tasks.velocity.recipe import (
    BUILT_IN,
    GaitRecipe,
    is_gait_recipe,
    later_stages,
    read_gait_recipe,
)
from atlas_learn.tasks.velocity.task import VelocityTask, check_tables
from atlas_policy.library import shipped_for, shipped_records

MOTION_SUFFIXES = (".bvh", ".csv", ".npz", ".pkl", ".mcap", ".db3")  # a folder is a flight log


def find_task(source: str, robot: str = "", warm_start: Path | None = None) -> TaskSpec:
    """Look up a built-in task, or read a recipe or a motion.

    `robot` replaces the recipe's. So does `warm_start` in tracking, where it decides the policy's
    kind; the other tasks get it from the run.
    """
    built_in = BUILT_IN | CARRYING_RECIPES
    path = built_in.get(source, Path(source))
    if not path.suffix and not path.exists():
        raise AtlasError(unknown("task", source, built_in) + ", or a recipe's file")
    data = None if path.is_dir() or path.suffix.lower() in MOTION_SUFFIXES else read_yaml(path)
    if data is not None and data.get("task") == TASK:
        return _carrying(path, robot)
    if data is not None and is_gait_recipe(data):
        return _velocity(path, robot)
    recipe = recipe_for(path) if data is None or "keys" in data else read_recipe(path)
    return _tracking(
        recipe.model_copy(update={"warm_start": warm_start or recipe.warm_start}), robot
    )


def _velocity(path: Path, robot: str) -> TaskSpec:
    recipe = read_gait_recipe(path)
    body = Robot(robot or recipe.robot)

    def builder(stage: GaitRecipe) -> TaskBuilder:
        check_tables(stage)
        return partial(VelocityTask, Gait(stage, body))

    return TaskSpec(
        recipe.name,
        body,
        builder(recipe),
        recipe.steps,
        simulations=512,
        balances=True,
        warm_start=_weights(recipe.warm_start, body),
        compression=2.0,  # a beginner that meets the hardest pushes learns only to hardly move
        stages=tuple((after, builder(stage)) for after, stage in later_stages(recipe, path)),
    )


def _weights(source: Path | None, robot: Robot) -> Path | None:
    """A built-in recipe's name stands for the weights that ship for this robot, if any do."""
    if (name := str(source)) not in BUILT_IN:
        return source
    return shipped_records(robot)[name].with_suffix(".onnx") if name in shipped_for(robot) else None


def _carrying(path: Path, robot: str) -> TaskSpec:
    recipe = read_carrying_recipe(path)
    body = Robot(robot or recipe.robot)

    def builder(stage: CarryingRecipe) -> TaskBuilder:
        return partial(CarryingTask, Lift(stage, body))

    stages = later_stages(recipe, path, weighted="touches")
    return TaskSpec(
        recipe.name,
        body,
        builder(recipe),
        recipe.steps,
        warm_start=_weights(recipe.warm_start, body),
        records=(recipe.name,),
        stages=tuple((after, builder(stage)) for after, stage in stages),
    )


def _tracking(recipe: Recipe, robot: str) -> TaskSpec:
    body = Robot(robot or recipe.robot)
    is_general = recipe.library or (recipe.warm_start and observes_a_reference(recipe.warm_start))
    return TaskSpec(
        recipe.name,
        body,
        partial(GeneralTrackingTask if is_general else TrackingTask, recipe, body),
        recipe.steps,
        trials=0 if recipe.library else 20,
        warm_start=recipe.warm_start,
        records=(recipe.name, recipe.mirror) if recipe.mirror else (recipe.name,),
    )
