"""Mishaps that a task must recover from. Each happens once, and is stepped at every tick."""

from collections.abc import Callable

from atlas_sim.scenes.workshop import LID
from atlas_sim.tasks.truth import Truth

KNOCK = 150.0  # N downwards, until the thing is down or for a moment out of touch
SLAM, SHUT = 2.0, 0.6  # N·m on the lid, until it is within this many rad of shut


class Knock:
    """Knocks a thing out of the hand as it is lifted."""

    def __init__(self, thing: str, truth: Truth) -> None:
        self._thing, self._truth, self._begun, self._over = thing, truth, False, False

    def __call__(self) -> None:
        truth, thing = self._truth, self._thing
        if self._over:
            return
        self._begun |= truth.is_lifted(thing)
        self._over = self._begun and (truth.rise(thing) < 0.01 or not truth.is_touched(thing))
        truth.plant.data.body(thing).xfrc_applied[2] = -KNOCK * (self._begun and not self._over)


class Slam:
    """Shuts the blue bin's lid as the robot sets out."""

    def __init__(self, _: str, truth: Truth) -> None:
        self._truth, self._over = truth, False

    def __call__(self) -> None:
        self._over |= self._truth.opening(LID) < SHUT
        self._truth.plant.data.joint(LID).qfrc_applied = -SLAM * (not self._over)


DISTURBANCES: dict[str, Callable[[str, Truth], Callable[[], None]]] = {"knock": Knock, "lid": Slam}
