"""What can be asked for in the workshop, and the judge of it, which reads the simulator."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from atlas_core.arrays import Floats
from atlas_sim import workshop
from atlas_sim.plant import Plant
from atlas_sim.witness import Witness
from atlas_sim.workshop import LOW_BIN, SHELF, SLIDE, THINGS, TOP, TRUCK, Block

LIFTED, PULLED = 0.05, 0.12  # m
RESTING_SPEED, RESTING_TIME = 0.03, 0.3  # m/s and s
KNOCK = 150.0  # N downwards, which no pinch holds


class Bench:
    """The truth about the workshop."""

    def __init__(self, plant: Plant) -> None:
        self.plant, self.witness = plant, Witness(plant)
        self._hands = np.any(self.witness.hands, axis=0)

    def position(self, thing: str) -> Floats:
        return self.plant.data.body(thing).xpos.copy()

    def is_touched(self, thing: str) -> bool:
        model = self.plant.model
        return self.witness.touches(self._hands, model.geom_bodyid == model.body(thing).id)

    def is_lifted(self, thing: str) -> bool:
        underside = self.position(thing)[2] - THINGS[thing].size[2] / 2
        return bool(underside > TOP + LIFTED) and self.is_touched(thing)

    def rests_in(self, thing: str, place: Block, shift: float = 0.0) -> bool:
        speed = np.linalg.norm(self.plant.data.joint(thing).qvel[:3])
        inside = place.holds(self.position(thing) + np.array([shift, 0, 0]))
        return bool(inside and speed < RESTING_SPEED and not self.is_touched(thing))

    def pulled(self) -> float:
        return float(self.plant.data.joint(SLIDE).qpos[0])


@dataclass(frozen=True)
class Chore:
    thing: str
    prompts: tuple[str, ...]  # for demonstrations; trials use the first
    rewordings: tuple[str, ...]  # never used in a demonstration
    is_done: Callable[[Bench], bool]
    first: Mapping[str, Callable[[Bench], bool]] | None = None  # milestones before the thing's own

    @property
    def milestones(self) -> dict[str, Callable[[Bench], bool]]:
        return {
            **(self.first or {}),
            "touched": lambda bench: bench.is_touched(self.thing),
            "lifted": lambda bench: bench.is_lifted(self.thing),
            "placed": self.is_done,
        }


ON_THE_SHELF = Block(SHELF.x, SHELF.y, (SHELF.z[1], SHELF.z[1] + 0.06))
CHORES = {
    "legs": Chore(
        "leg",
        (
            "move the robot leg from the cart to the shelf",
            "put the leg on the shelf",
            "take the folded leg off the cart and shelve it",
            "unload the cart onto the shelf",
        ),
        ("store that yellow leg on the rack", "please shelve the leg that is lying on the cart"),
        lambda bench: bench.rests_in("leg", ON_THE_SHELF),
    ),
    "plates": Chore(
        "plate",
        (
            "pull out the low bin and put the face plate in it",
            "put the face plate in the bin under the bench",
            "stow the plate in the red bin",
            "clear the face plate off the bench",
        ),
        ("the white plate goes into the drawer", "tidy the face plate away in the lower bin"),
        lambda bench: bench.rests_in("plate", LOW_BIN, bench.pulled()),
        {"pulled": lambda bench: bench.pulled() > PULLED},
    ),
    "parts": Chore(
        "part",
        (
            "move the part from the blue bin into the tilt truck",
            "throw the part in the truck",
            "empty the blue bin into the truck",
            "take the orange part and drop it in the tilt truck",
        ),
        ("toss what is in the blue bin into the truck", "that orange part belongs in the truck"),
        lambda bench: bench.rests_in("part", TRUCK),
    ),
}


class ChoreJudge:
    """Success is the thing at rest in its place, let go of, and no other thing delivered."""

    def __init__(self, chore: Chore, bench: Bench) -> None:
        self._chore, self._bench = chore, bench
        self.reached = dict.fromkeys(chore.milestones, False)
        self._unsettled_at = bench.plant.time

    def watch(self) -> None:
        for name, is_reached in self._chore.milestones.items():
            self.reached[name] = self.reached[name] or is_reached(self._bench)
        if not self._chore.is_done(self._bench):
            self._unsettled_at = self._bench.plant.time

    def failure(self) -> str | None:
        for chore in CHORES.values():
            if chore is not self._chore and chore.is_done(self._bench):
                return f"it delivered the {chore.thing}, which was not asked for"
        if self._bench.plant.time - self._unsettled_at >= RESTING_TIME:
            return None
        missed = next((name for name, reached in self.reached.items() if not reached), None)
        return f"never {missed}" if missed else f"the {self._chore.thing} is not in its place"


class Knock:
    """Knocks a thing out of the hand, once, as it is lifted."""

    def __init__(self, thing: str, bench: Bench) -> None:
        self._thing, self._bench, self._begun, self._over = thing, bench, False, False

    def step(self) -> None:
        bench, thing = self._bench, self._thing
        self._begun |= bench.is_lifted(thing)
        low = bench.position(thing)[2] < workshop.TOP + THINGS[thing].size[2] / 2 + 0.01
        self._over |= self._begun and (low or not bench.is_touched(thing))
        bench.plant.data.body(thing).xfrc_applied[2] = -KNOCK * (self._begun and not self._over)
