"""Judges an attempt at a manipulation task from the ground truth."""

from collections.abc import Callable, Iterable
from typing import TypeAlias

from atlas_sim.ground_truth import MAX_BENT_TILT, GroundTruth
from atlas_sim.tasks.conditions import Goal, shortfall
from atlas_sim.tasks.file import ManipulationTask

SETTLING_TIME = 0.3  # s from the behavior's start to the first task
RESTING_TIME, VERDICT_DELAY = 0.3, 1.3  # s; the second is from the robot's end to the verdict

Check: TypeAlias = Callable[[GroundTruth], bool]


def is_done(task: ManipulationTask, truth: GroundTruth) -> bool:
    """Whether the task's conditions of success hold at this instant."""
    return shortfall(task.success, truth) is None


def touches_anything(truth: GroundTruth) -> bool:
    """Whether the robot touches something other than the floor and itself."""
    return truth.touches(truth.robot_geoms, ~(truth.robot_geoms | truth.floor))


def milestones(task: ManipulationTask) -> dict[str, Check]:
    """The checks that a successful attempt passes, in their order."""

    def holds(goal: Goal) -> Check:
        return lambda truth: shortfall(goal, truth) is None

    checks = {name: holds(goal) for name, goal in task.before.items()}
    checks["touched"] = lambda truth: truth.is_touched(task.thing)
    if not task.success[task.thing].is_about_a_joint:
        checks["lifted"] = lambda truth: truth.is_lifted(task.thing)
    checks |= {name: holds(goal) for name, goal in task.after.items()}
    return checks | {"placed": holds(task.success)}


class TaskJudge:
    """Judges one attempt at a task. Call `watch` at least at the frame rate.

    Its conditions of success must have held for `RESTING_TIME`, and its milestones under `before`
    must have been reached. The tasks about other things must be as they were, and a robot that has
    legs must not fall.
    """

    def __init__(
        self, task: ManipulationTask, truth: GroundTruth, in_play: Iterable[ManipulationTask]
    ) -> None:
        self._task, self._truth, self._milestones = task, truth, milestones(task)
        others = [other for other in in_play if other.thing not in task.success]
        self._others = [(other, is_done(other, truth)) for other in others]
        self.reached = dict.fromkeys(self._milestones, False)
        self.fell = self._strayed = False
        self._unsettled_at = truth.time

    def watch(self) -> None:
        truth = self._truth
        self.fell = self.fell or truth.has_fallen(MAX_BENT_TILT)
        self._strayed |= any(truth.is_lifted(other.thing) for other, _ in self._others)
        for name, is_reached in self._milestones.items():
            self.reached[name] = self.reached[name] or is_reached(truth)
        if not is_done(self._task, truth):
            self._unsettled_at = truth.time

    def obeyed(self) -> bool:
        """Returns whether the thing that was asked for has been handled, and no other lifted."""
        return self.reached.get("lifted", self.reached["touched"]) and not self._strayed

    def failure(self) -> str | None:
        task, truth = self._task, self._truth
        if self.fell:
            return "the robot fell"
        for other, was_done in self._others:
            if is_done(other, truth) != was_done:
                deed = "disturbed" if was_done else "delivered"
                return f"it {deed} the {other.thing}, which was not asked for"
        missed = next((name for name, reached in self.reached.items() if not reached), None)
        if truth.time - self._unsettled_at >= RESTING_TIME and missed not in task.before:
            return None
        if missed not in (None, "placed"):
            return f"never {missed}"
        return shortfall(task.success, truth) or f"the {task.thing} has not settled"
