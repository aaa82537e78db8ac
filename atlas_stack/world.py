"""The simulated world that a stack's options describe: its scene, and the tasks in it."""

from atlas_core.errors import AtlasError
from atlas_core.robot import Robot
from atlas_sim.plant import Plant, SpecEdit
from atlas_sim.tasks import TASKS, task_sequence, with_others
from atlas_sim.tasks.file import ManipulationTask
from atlas_stack.options import Options


def scene_of(options: Options) -> str:
    """The scene that is named, or else that of the task."""
    if options.task and options.scene == Options.scene:
        return next(iter(task_sequence(options.task).values())).scene
    return options.scene


def tasks_in_play(options: Options) -> list[ManipulationTask]:
    """The tasks that are named, with their `others`; or else those that come with the scene."""
    if options.task:
        return with_others(task_sequence(options.task).values())
    return [task for task in TASKS.values() if task.scene == options.scene]


def plant_for(
    robot: Robot, options: Options, seed: int | None = None, edit_spec: SpecEdit | None = None
) -> Plant:
    """A plant in the options' scene, whose things are scattered as its tasks say."""
    if options.task and not robot.file.hands:
        raise AtlasError(f"{robot.path}: a task needs 'hands' in the robot file")
    plant = Plant(robot, scene_of(options), options.seed if seed is None else seed, edit_spec)
    if tasks := tasks_in_play(options):
        for task in reversed(tasks):  # so that the first has the last word
            task.check(plant.model, robot)
            plant.scattered |= task.scatter
        plant.reset()
    return plant
