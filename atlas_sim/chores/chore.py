"""A thing that can be asked for, and the judge of it, which reads the simulator."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import TypeAlias

from atlas_sim.chores.demonstrator import Demonstrator, Script
from atlas_sim.chores.truth import Truth

RESTING_TIME, AFTERMATH = 0.3, 1.3  # s; the second is from the robot's end to the verdict

Check: TypeAlias = Callable[[Truth], bool]


@dataclass(frozen=True)
class Chore:
    scene: str
    thing: str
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
        return {
            **self.before,
            "touched": lambda truth: truth.is_touched(self.thing),
            "lifted": lambda truth: truth.is_lifted(self.thing),
            **self.after,
            "placed": self.is_done,
        }


class ChoreJudge:
    """Success is the thing at rest in its place and let go of, with nothing else delivered.

    A robot that has legs must not have fallen.
    """

    def __init__(self, chore: Chore, truth: Truth, every: Iterable[Chore]) -> None:
        self._chore, self._truth, self._milestones = chore, truth, chore.milestones
        here = [other for other in every if other.scene == chore.scene and other is not chore]
        self._unasked = [other for other in here if not other.is_done(truth)]
        self.reached = dict.fromkeys(self._milestones, False)
        self.fell, self._unsettled_at = False, truth.plant.time

    def watch(self) -> None:
        truth = self._truth
        self.fell = self.fell or truth.has_fallen()
        for name, is_reached in self._milestones.items():
            self.reached[name] = self.reached[name] or is_reached(truth)
        if not self._chore.is_done(truth):
            self._unsettled_at = truth.plant.time

    def obeyed(self) -> bool:
        """Whether the thing that was asked for has been touched, and no other delivered."""
        return self.reached["touched"] and not self._misdelivered()

    def failure(self) -> str | None:
        if self.fell:
            return "the robot fell"
        if thing := self._misdelivered():
            return f"it delivered the {thing}, which was not asked for"
        if self._truth.plant.time - self._unsettled_at >= RESTING_TIME:
            return None
        missed = next((name for name, reached in self.reached.items() if not reached), None)
        return f"never {missed}" if missed else f"the {self._chore.thing} is not in its place"

    def _misdelivered(self) -> str | None:
        return next((other.thing for other in self._unasked if other.is_done(self._truth)), None)
