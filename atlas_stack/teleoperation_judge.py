"""Judges teleoperated episodes by a task's file, from what the simulator publishes."""

from atlas_core.errors import AtlasError, unknown
from atlas_core.msgs.bus import Bus
from atlas_core.robot import Robot
from atlas_sim.ground_truth import GroundTruth
from atlas_sim.scene_copy import SceneCopy
from atlas_sim.tasks import task_sequence
from atlas_sim.tasks.judge import TaskJudge
from atlas_stack.options import Options
from atlas_stack.world import plant_for, tasks_in_play


class TeleoperationJudge:
    """Judges each episode as an attempt at the options' task. Of several, its prompt says which."""

    def __init__(self, options: Options, robot: Robot, bus: Bus) -> None:
        self._tasks, self._in_play = task_sequence(options.task), tasks_in_play(options)
        self._scene = SceneCopy(plant_for(robot, options), bus)
        self._task = next(iter(self._tasks.values()))
        self._judge: TaskJudge | None = None
        self.usual_prompt = self._task.prompts[0]

    @property
    def task(self) -> str:
        return self._task.name

    def begin(self, prompt: str) -> None:
        tasks = self._tasks.values()
        if len(tasks) > 1:
            known = {text.casefold(): t for t in tasks for text in (*t.prompts, *t.rewordings)}
            if prompt.casefold() not in known:
                raise AtlasError(unknown("prompt", prompt, known))
            self._task = known[prompt.casefold()]
        self._judge = None

    def watch(self) -> None:
        if self._scene.follow():
            plant = self._scene.plant
            self._judge = self._judge or TaskJudge(self._task, GroundTruth(plant), self._in_play)
            self._judge.watch()

    def failure(self) -> str | None:
        return self._judge.failure() if self._judge else "the simulator published no state"
