"""The walking trial: what is asked of the robot, what is done to it, and how it is judged."""

import math
from dataclasses import dataclass

import numpy as np
from pydantic import Field, NonNegativeFloat

from atlas_core.arrays import Floats
from atlas_core.files import Record

SLOWEST = (-0.8, -0.4, -1.0)  # forward and sideways in m/s, turn in rad/s
FASTEST = (1.2, 0.4, 1.0)
COMMAND_TIME = 5.0  # s for which each random command holds
SETTLING_TIME = 1.5  # s after a new command that do not count as steady
POSE_TIME = 2.0  # s between new targets for the upper body
SHOVE_TIME = 0.1  # s over which the impulse arrives
MAX_TILT = math.radians(60)


class WalkSettings(Record):
    """What `atlas eval --set` can change."""

    duration: float = Field(default=20.0, gt=SETTLING_TIME, le=3600)  # s
    payload: NonNegativeFloat = 10.0  # kg at most, shared between the hands
    shove: NonNegativeFloat = 40.0  # N·s, once, level, on the heaviest link
    arms: NonNegativeFloat = 1.0  # rad at most by which each arm joint leaves its home
    lean: NonNegativeFloat = 0.0  # rad at most, of the waist's pitch
    twist: NonNegativeFloat = 0.0  # rad at most, of the waist's yaw
    crouch: NonNegativeFloat = 0.0  # m at most below standing height


UNDISTURBED = {"payload": 0.0, "shove": 0.0, "arms": 0.0}


@dataclass(frozen=True)
class Truth:
    """What the simulator knows of the robot at one moment."""

    velocity: Floats  # of the base in its heading frame: forward, sideways, turn
    tilt: float  # rad from upright
    grounded: bool  # something other than a foot touches the floor


class WalkJudge:
    """Success is staying up. The steady error of a command is that of the mean velocity."""

    def __init__(self) -> None:
        self.fell = False
        self._spells: list[tuple[Floats, list[Floats]]] = []
        self._steady_from = 0.0

    def commanded(self, time: float, velocity: Floats) -> None:
        self._spells.append((velocity, []))
        self._steady_from = time + SETTLING_TIME

    def watch(self, time: float, truth: Truth) -> None:
        self.fell |= truth.grounded or truth.tilt > MAX_TILT
        if time >= self._steady_from and not self.fell:
            self._spells[-1][1].append(truth.velocity)

    def metrics(self) -> dict[str, float]:
        steady = [(command, np.mean(seen, axis=0)) for command, seen in self._spells if seen]
        if not steady:
            return {}
        commands, velocities = np.array(steady).transpose(1, 0, 2)
        errors = velocities - commands
        return {
            "velocity_error": float(np.linalg.norm(errors[:, :2], axis=1).mean()),
            "turn_error": float(np.abs(errors[:, 2]).mean()),
            "forward_speed": float(velocities[:, 0].mean()),
        }
