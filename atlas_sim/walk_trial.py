"""The trial of walking or driving: what is asked and done to the robot, and how it is judged."""

import math
from dataclasses import dataclass

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat

from atlas_core.arrays import Floats
from atlas_core.files import Record
from atlas_core.robot import Robot
from atlas_sim.ground_truth import GroundTruth

SLOWEST = (-0.8, -0.4, -1.0)  # forward and sideways in m/s, turn in rad/s
FASTEST = (1.2, 0.4, 1.0)
COMMAND_TIME = 5.0  # s for which each random command holds
POSE_TIME = 2.0  # s between new targets for the upper body
PATCH_TIME = 2.0  # s for which a slippery patch is under the feet: about a metre of a walk


@dataclass(frozen=True)
class CommandRanges:
    """What random commands ask of a robot."""

    slowest: tuple[float, float, float]
    fastest: tuple[float, float, float]
    settling_time: float  # s after a new command that do not count as steady
    max_sideways: float = math.inf  # m/s², of a turn
    shove_below: float = math.inf  # m/s; a shove waits until the robot is this slow

    def command(self, rng: np.random.Generator) -> Floats:
        while True:
            velocity = rng.uniform(self.slowest, self.fastest)
            if abs(velocity[0] * velocity[2]) <= self.max_sideways:
                return velocity


WALKING = CommandRanges(SLOWEST, FASTEST, settling_time=1.5)
# Reversing from full speed takes a balancing robot about three seconds.
DRIVING = CommandRanges(
    (-2.5, 0, -2.0), (2.5, 0, 2.0), settling_time=3.5, max_sideways=2.5, shove_below=2
)


def command_ranges(robot: Robot) -> CommandRanges:
    has_wheels = not robot.kp[robot.indices(robot.leg_joints)].all()
    return DRIVING if has_wheels else WALKING


class WalkSettings(Record):
    """What `atlas eval --set` can change."""

    duration: float = Field(default=20.0, gt=WALKING.settling_time, le=3600)  # s
    payload: NonNegativeFloat = 10.0  # kg at most, shared between the hands
    shove: NonNegativeFloat = 40.0  # N·s, once, level, on the heaviest link
    arms: NonNegativeFloat = 1.0  # rad at most by which each arm joint leaves its home
    lean: NonNegativeFloat = 0.0  # rad at most, of the waist's pitch
    twist: NonNegativeFloat = 0.0  # rad at most, of the waist's yaw
    crouch: NonNegativeFloat = 0.0  # m at most below standing height
    patch: PositiveFloat | None = None  # the friction of a patch, met once and without warning
    launch: PositiveFloat | None = None  # m/s; the time to this forward speed is measured


UNDISTURBED = {"payload": 0.0, "shove": 0.0, "arms": 0.0}


class WalkJudge:
    """Success is staying up. The steady error of a command is that of the mean velocity."""

    def __init__(self, ranges: CommandRanges = WALKING, launch: float | None = None) -> None:
        self.fell, self._ranges, self._launch = False, ranges, launch
        self._start: Floats | None = None
        self._extremes = {"travel": 0.0}
        self._spells: list[tuple[Floats, list[Floats]]] = []
        self._steady_from = 0.0

    def commanded(self, time: float, velocity: Floats) -> None:
        self._spells.append((velocity, []))
        self._steady_from = time + self._ranges.settling_time

    def watch(self, time: float, truth: GroundTruth) -> None:
        self.fell |= truth.has_fallen()
        position, velocity = truth.base.position, truth.base_velocity
        self._start = position if self._start is None else self._start
        away = math.hypot(*(position - self._start)[:2])
        self._extremes["travel"] = max(self._extremes["travel"], away)
        if self._launch and velocity[0] >= self._launch:
            self._extremes.setdefault("launch_time", time)
        if time >= self._steady_from and not self.fell:
            self._spells[-1][1].append(velocity)

    def metrics(self) -> dict[str, float]:
        steady = [(command, np.mean(seen, axis=0)) for command, seen in self._spells if seen]
        if not steady:
            return self._extremes
        commands, velocities = np.array(steady).transpose(1, 0, 2)
        errors = velocities - commands
        return {
            "velocity_error": float(np.linalg.norm(errors[:, :2], axis=1).mean()),
            "turn_error": float(np.abs(errors[:, 2]).mean()),
            "forward_speed": float(velocities[:, 0].mean()),
        } | self._extremes
