"""Runs a task's script in lockstep, and keeps what is needed to draw it afterwards."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from atlas_core.arrays import Floats
from atlas_core.msgs import topics
from atlas_core.msgs.command_columns import Columns
from atlas_core.msgs.task_command import CommandSender, Proprioception
from atlas_core.timing import Every
from atlas_policy.lbm.contract import UNKNOWN, TaskVerdict
from atlas_sim.tasks.conditions import shortfall
from atlas_sim.tasks.demonstrator import Demonstrator, Script
from atlas_sim.tasks.file import ManipulationTask
from atlas_sim.tasks.judge import VERDICT_DELAY, TaskJudge, touches_anything
from atlas_stack.lockstep import Lockstep
from atlas_stack.world import tasks_in_play

GLANCE_TIME = 0.5  # s for which a script's end is followed by a look at the outcome
GLANCE_FRAMES = round(GLANCE_TIME * topics.FRAME_RATE)


@dataclass
class Trajectory:
    """An episode before it is drawn. Each list has an entry for each frame."""

    states: list[Floats] = field(default_factory=list)
    actions: list[Floats] = field(default_factory=list)
    scenes: list[Floats] = field(default_factory=list)  # MuJoCo's qpos, as the cameras had it
    verdicts: list[int] = field(default_factory=list)
    first_contact: int | None = None  # the frame at which the robot first touched anything
    failure: str = ""

    def part(self, frames: slice) -> "Trajectory":
        rows = self.states[frames], self.actions[frames], self.scenes[frames]
        return Trajectory(*rows, self.verdicts[frames])


class ScriptRunner:
    """Sends the commands of one script after another to a stack, and judges each attempt."""

    def __init__(self, run: Lockstep, columns: Columns, *, glances: bool) -> None:
        """With `glances`, the robot turns to the outcome as the task's `glance` says."""
        self._run, self._columns, self._glances = run, columns, glances
        self._state = Proprioception(run.robot, columns, run.bus)
        self._send = CommandSender(columns, run.bus)
        self.state_names = self._state.names

    def demonstrate(
        self,
        task: ManipulationTask,
        script: Callable[[Demonstrator], Script],
        rng: np.random.Generator,
    ) -> Trajectory:
        run, truth, taken = self._run, self._run.truth, Trajectory()
        judge = TaskJudge(task, truth, tasks_in_play(run.stack.options))
        robot = Demonstrator(self._columns, self._state, truth, rng)
        due = Every(1 / topics.FRAME_RATE)
        # One image cannot show that a thing is at rest.
        goal = {name: c.model_copy(update={"at_rest": None}) for name, c in task.success.items()}
        glance = {name: x for name, x in task.glance.items() if name in self._columns.joints}

        def commands() -> Script:
            for command in script(robot):
                yield command
                if self._glances and taken.verdicts[-1] == TaskVerdict.DONE:
                    robot.set_joints(glance)
            if self._glances:
                yield from robot.move_joints(glance, GLANCE_TIME)

        for command in commands():
            while not due(run.time):
                run.step()
            self._send(run.time, command)
            judge.watch()
            if taken.first_contact is None and touches_anything(truth):
                taken.first_contact = len(taken.states)
            state = self._state.row()
            assert state is not None, "the stack is up before a script begins"
            taken.states.append(state)
            taken.actions.append(command)
            taken.scenes.append(run.bus.latest[topics.SCENE_STATE.name].qpos)
            taken.verdicts.append(
                TaskVerdict.UNDER_WAY if shortfall(goal, truth) else TaskVerdict.DONE
            )
        for _ in range(round(VERDICT_DELAY * topics.FRAME_RATE)):
            if self._glances and not judge.failure():
                break  # the glance has been the wait
            run.run(1 / topics.FRAME_RATE)
            judge.watch()
        taken.failure = judge.failure() or ""
        if taken.failure:  # only its end is sure to show that
            end = UNKNOWN if taken.verdicts[-1:] == [TaskVerdict.DONE] else TaskVerdict.FAILED
            unsure = max(len(taken.verdicts) - GLANCE_FRAMES, 0)
            taken.verdicts = [UNKNOWN] * unsure + [end] * (len(taken.verdicts) - unsure)
        return taken
