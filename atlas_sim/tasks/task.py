"""The definition of a manipulation task, and its judge."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import TypeAlias

from atlas_sim.ground_truth import MAX_BENT_TILT, GroundTruth
from atlas_sim.tasks.demonstrator import Demonstrator, Script

SETTLING_TIME = 0.3  # s from the behavior's start to the first task
RESTING_TIME, VERDICT_DELAY = 0.3, 1.3  # s; the second is from the robot's end to the verdict

Check: TypeAlias = Callable[[GroundTruth], bool]


@dataclass(frozen=True)
class ManipulationTask:
    """Something that the LBM can be asked to do with one object in a scene."""

    scene: str
    item: str
    prompts: tuple[str, ...]  # for demonstrations; trials use the first
    rewordings: tuple[str, ...]  # never used in a demonstration
    is_done: Check
    script: Callable[[Demonstrator], Script]
    before: Mapping[str, Check] = field(default_factory=dict)  # milestones before it is touched
    after: Mapping[str, Check] = field(default_factory=dict)  # and after it is lifted
    disturbances: tuple[str, ...] = ()  # that its script recovers from
    on_foot: bool = False  # whether a biped can do it too

    @property
    def milestones(self) -> dict[str, Check]:
        """The checks that a successful attempt passes, in their order."""
        return {
            **self.before,
            "touched": lambda truth: truth.is_touched(self.item),
            "lifted": lambda truth: truth.is_lifted(self.item),
            **self.after,
            "placed": self.is_done,
        }


class TaskJudge:
    """Judges one attempt at a task from the ground truth.

    Success is the object at rest in its place and let go of, with every other task as it was. The
    milestones before touching it must have been reached, and a robot that has legs must not fall.
    """

    def __init__(
        self, task: ManipulationTask, truth: GroundTruth, every: Iterable[ManipulationTask]
    ) -> None:
        self._task, self._truth, self._milestones = task, truth, task.milestones
        here = [other for other in every if other.scene == task.scene and other is not task]
        self._others = [(other, other.is_done(truth)) for other in here]
        self.reached = dict.fromkeys(self._milestones, False)
        self.fell = self._strayed = False
        self._unsettled_at = truth.time

    def watch(self) -> None:
        truth = self._truth
        self.fell = self.fell or truth.has_fallen(MAX_BENT_TILT)
        self._strayed |= any(truth.is_lifted(other.item) for other, _ in self._others)
        for name, is_reached in self._milestones.items():
            self.reached[name] = self.reached[name] or is_reached(truth)
        if not self._task.is_done(truth):
            self._unsettled_at = truth.time

    def obeyed(self) -> bool:
        """Returns whether the object that was asked for has been lifted, and no other."""
        return self.reached["lifted"] and not self._strayed

    def failure(self) -> str | None:
        if self.fell:
            return "the robot fell"
        for other, was_done in self._others:
            if other.is_done(self._truth) != was_done:
                deed = "disturbed" if was_done else "delivered"
                return f"it {deed} the {other.item}, which was not asked for"
        missed = next((name for name, reached in self.reached.items() if not reached), None)
        settled = self._truth.time - self._unsettled_at >= RESTING_TIME
        if settled and missed not in self._task.before:
            return None
        return f"never {missed}" if missed else f"the {self._task.item} is not in its place"
