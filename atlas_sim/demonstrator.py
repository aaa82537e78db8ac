"""Scripted demonstrations of the chores. They read the simulator, and give task-space commands."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TypeAlias

import numpy as np

from atlas_core.arrays import Floats
from atlas_core.command_columns import Columns
from atlas_core.rotations import turned
from atlas_core.topics import FRAME_RATE
from atlas_sim.chores import Bench
from atlas_sim.workshop import HANDLE, SHELF, THINGS, TOP, TRAVEL, TRUCK

Script: TypeAlias = Iterator[Floats]  # a command for each frame
Place: TypeAlias = Sequence[float] | Floats

PALM_DOWN = np.array([0, 1, 0, -1]) / math.sqrt(2)  # with the fingers along +x
OPEN = {"finger_a_base": -1.05, "finger_b_base": -1.05, "thumb_base": -2.05}
OPEN |= {"finger_a_tip": 0.0, "finger_b_tip": 0.0}
CLOSED = {"finger_a_base": -1.95, "finger_b_base": -1.95, "thumb_base": -1.15}
NECK_PITCH, NECK_SHARE = 0.6, 0.7  # rad, and of a bearing: further, and the body is in the way
FINGERTIPS = 0.038  # m from the hand's frame to a surface that they just clear
HOVER = 0.12  # m above a grasp
SPEED, SPIN, SQUEEZE_TIME = 0.45, 1.6, 0.65  # m/s and rad/s on average, and s
SLOPPINESS = 0.015  # m by which it misses places on the way, so that there is something to correct
ATTEMPTS = 3


class Arm:
    """Moves one hand, its fingers and the head. The rest of the command stays."""

    def __init__(
        self, side: str, columns: Columns, command: Floats, bench: Bench, rng: np.random.Generator
    ) -> None:
        self._side, self._columns, self._row = side, columns, command.copy()
        self._hand, self._rng, self.bench = columns.poses[f"{side}_hand"], rng, bench
        self.outward = 1 if side == "left" else -1

    def move(
        self,
        place: Place | None = None,
        yaw: float | None = None,
        fingers: Mapping[str, float] | None = None,
        *,
        look: Place | None = None,
        exact: bool = False,
        seconds: float = 0.3,
    ) -> Script:
        """Takes at least `seconds`."""
        start, goal, joints = self._row, self._row.copy(), self._columns.joints
        before, after = start[self._hand], goal[self._hand]
        if place is not None:
            after[:3] = place + self._rng.uniform(-1, 1, 3) * (0 if exact else SLOPPINESS)
        if yaw is not None:
            after[3:] = turned(PALM_DOWN, np.array(yaw))
            after[3:] *= math.copysign(1, after[3:] @ before[3:])
        for name, angle in (fingers or {}).items():
            goal[joints[f"{self._side}_{name}"]] = angle
        if look is not None:
            x, y = look[:2]
            neck = [joints["neck_yaw"], joints["neck_pitch"]]
            goal[neck] = NECK_SHARE * math.atan2(y, x), NECK_PITCH
        angle = 2 * math.acos(min(float(after[3:] @ before[3:]), 1))
        seconds = max(seconds, math.dist(before[:3], after[:3]) / SPEED, angle / SPIN)
        frames = round(FRAME_RATE * seconds * self._rng.uniform(0.95, 1.1))
        for share in np.arange(1, frames + 1) / frames:
            self._row = start + share**2 * (3 - 2 * share) * (goal - start)
            self._row[self._hand][3:] /= np.linalg.norm(self._row[self._hand][3:])
            yield self._row

    def rise(self, thing: str, yaw: float) -> Script:
        """From below the furniture to above it, by the lane at the robot's side."""
        station = (*THINGS[thing].place[:2], TOP)
        yield from self.move((0.05, 0.52 * self.outward, 1.27), yaw, OPEN, look=station)

    def pick(self, thing: str) -> Script:
        """It tries again if it has missed the thing, or dropped it."""
        for _ in range(ATTEMPTS):
            yield from self.move(
                self._grasp(thing) + np.array([0, 0, HOVER]), self._yaw(thing), OPEN
            )
            yield from self.move(self._grasp(thing), self._yaw(thing), exact=True, seconds=0.6)
            yield from self.move(fingers=CLOSED, seconds=SQUEEZE_TIME)
            yield from self.move(self._row[self._hand][:3] + np.array([0, 0, HOVER]), seconds=0.6)
            if self.bench.is_lifted(thing):
                return
            yield from self.move(fingers=OPEN, seconds=SQUEEZE_TIME)

    def let_go(self) -> Script:
        yield from self.move(fingers=OPEN, seconds=SQUEEZE_TIME)

    def _grasp(self, thing: str) -> Floats:
        return np.array([*self.bench.position(thing)[:2], TOP + FINGERTIPS])

    def _yaw(self, thing: str) -> float:
        """Across its length, whichever way up and round it lies."""
        x, y, _ = self.bench.plant.data.body(thing).xmat[1::3]
        return (math.atan2(y, x) % math.pi) - math.pi / 2


def legs(arm: Arm) -> Script:
    yield from arm.rise("leg", -0.5)
    yield from arm.pick("leg")
    shelved = np.array([0.0, -0.79, SHELF.z[1] + FINGERTIPS + 0.004])
    yield from arm.move((0.32, -0.60, 1.32), -0.7, look=(0.2, -0.65, TOP))
    yield from arm.move(shelved + np.array([0, 0, 0.08]), -math.pi / 2, look=shelved)
    yield from arm.move(shelved, exact=True, seconds=0.5)
    yield from arm.let_go()
    yield from arm.move(shelved + np.array([0, 0.04, 0.1]), seconds=0.5)


def plates(arm: Arm) -> Script:
    grip, back = HANDLE.centre + np.array([0, 0, 0.015]), np.array([0.01 - TRAVEL, 0, 0])
    above, low = np.array([0, 0, 0.07]), (0.25, 0.15, 0.95)
    yield from arm.move((0.10, 0.28, 1.05), -0.3, OPEN, look=low)
    yield from arm.move(grip + above, exact=True)
    yield from arm.move(grip, exact=True, seconds=0.5)
    yield from arm.move(fingers=CLOSED, seconds=SQUEEZE_TIME)
    yield from arm.move(grip + back, exact=True, seconds=0.8)
    yield from arm.let_go()
    yield from arm.move(grip + back + above, exact=True)
    yield from arm.move((0.08, 0.46, 1.25), 0.0, look=(*THINGS["plate"].place[:2], TOP))
    yield from arm.move((0.32, 0.30, 1.28), -0.3)
    yield from arm.pick("plate")
    yield from arm.move((0.22, 0.20, 1.22), -0.9, look=low)
    yield from arm.move((0.16, 0.19, 1.14), exact=True)
    yield from arm.move((0.155, 0.18, 0.99), exact=True, seconds=0.5)
    yield from arm.let_go()
    yield from arm.move((0.12, 0.22, 1.06), seconds=0.6)


def parts(arm: Arm) -> Script:
    yield from arm.rise("part", 0.5)
    yield from arm.pick("part")
    yield from arm.move((0.02, 0.79, 1.20), 1.3, look=TRUCK.centre + np.array([0.1, 0, 0.3]))
    yield from arm.let_go()
    yield from arm.move((0.08, 0.70, 1.27), seconds=0.7)


SCRIPTS: dict[str, tuple[str, Callable[[Arm], Script]]] = {
    "legs": ("right", legs),
    "plates": ("left", plates),
    "parts": ("left", parts),
}


def demonstration(
    chore: str, columns: Columns, command: Floats, bench: Bench, rng: np.random.Generator
) -> Script:
    """`command` is the one that stands as it begins."""
    side, script = SCRIPTS[chore]
    return script(Arm(side, columns, command, bench, rng))
