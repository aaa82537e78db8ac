"""Judges whether a robot follows its commands for velocity and height."""

import math
from dataclasses import dataclass, field

import numpy as np

from atlas_core.arrays import Floats
from atlas_sim.body_plan import BodyPlan
from atlas_sim.command_ranges import CommandRanges
from atlas_sim.ground_truth import GroundTruth

# A mean may miss its command by this share of the command, or by the tolerance if that is more.
TOLERATED_SHARE = 0.5
SPEED_TOLERANCE, TURN_TOLERANCE, HEIGHT_TOLERANCE = 0.2, 0.25, 0.1  # m/s, rad/s and m
RECOVERY_TIME = 2.0  # s after a disturbance that are not held against the robot


@dataclass
class HeldCommand:
    """One command, and the samples from the time in which the robot should have settled on it."""

    start: float  # s
    velocity: Floats
    crouch: float  # m below standing height
    settled: list[Floats] = field(default_factory=list)  # velocities
    undisturbed: list[Floats] = field(default_factory=list)  # those outside any recovery
    crouches: list[float] = field(default_factory=list)  # at the same times, if heights are judged


class VelocityJudge:
    """Compares each command with the robot's mean motion once that has settled.

    It is shown the robot every `period` s. Heights are judged only if `standing_height` is given.
    """

    units = {"velocity_error": "m/s", "velocity_ripple": "m/s", "turn_error": "rad/s"}
    units |= {"height_error": "m", "forward_speed": "m/s"}

    def __init__(
        self, ranges: CommandRanges, plan: BodyPlan, period: float, standing_height: float | None
    ) -> None:
        self._ranges, self._plan, self._standing_height = ranges, plan, standing_height
        self._fewest = round(ranges.averaging_time / period)
        self._commands: list[HeldCommand] = []
        self._recovered_at = -math.inf

    def commanded(self, time: float, velocity: Floats, crouch: float = 0.0) -> None:
        """Notes that a new command begins at this time."""
        self._commands.append(HeldCommand(time, velocity, crouch))

    def disturbed(self, time: float) -> None:
        """Notes that the robot is being shoved, or is on a slippery patch."""
        self._recovered_at = time + RECOVERY_TIME

    def watch(self, time: float, truth: GroundTruth) -> None:
        command, velocity = self._commands[-1], truth.base_velocity
        if time < command.start + self._ranges.settling_time:
            return
        command.settled.append(velocity)
        if time >= self._recovered_at:
            command.undisturbed.append(velocity)
            if self._standing_height:
                command.crouches.append(self._standing_height - truth.height(truth.base.position))

    def verdict(self) -> str | None:
        """Describes the first command that the robot did not follow, if there is one."""
        if not (judged := self._judged()):
            return "too little of the trial is steady to tell whether it follows: set a duration"
        for command in judged:
            mean, asked = np.mean(command.undisturbed, axis=0), command.velocity
            checks = [
                ("moved at", mean[:2], asked[:2], SPEED_TOLERANCE * self._plan.pace, "m/s"),
                ("turned at", mean[2:], asked[2:], TURN_TOLERANCE, "rad/s"),
            ]
            if command.crouches:
                depth, goal = np.array([[np.mean(command.crouches)], [command.crouch]])
                checks.append(("crouched by", depth, goal, HEIGHT_TOLERANCE * self._plan.size, "m"))
            for verb, actual, wanted, tolerance, unit in checks:
                if math.dist(actual, wanted) > max(
                    tolerance, TOLERATED_SHARE * math.hypot(*wanted)
                ):
                    did, told = (", ".join(f"{v:.2f}" for v in row) for row in (actual, wanted))
                    return f"{verb} {did} {unit} for {told}, commanded at {command.start:.0f} s"
        return None

    def metrics(self) -> dict[str, float]:
        """Returns means over the commands. The errors include disturbances, and the ripple not."""
        figures = {}
        if settled := [command for command in self._commands if command.settled]:
            velocities = np.array([np.mean(command.settled, axis=0) for command in settled])
            errors = velocities - [command.velocity for command in settled]
            figures["velocity_error"] = np.linalg.norm(errors[:, :2], axis=1)
            figures["turn_error"] = np.abs(errors[:, 2])
            figures["forward_speed"] = velocities[:, 0]
        if judged := self._judged():
            spreads = np.array([np.std(command.undisturbed, axis=0) for command in judged])
            figures["velocity_ripple"] = np.linalg.norm(spreads[:, :2], axis=1)
            if self._standing_height:
                figures["height_error"] = np.abs([np.mean(c.crouches) - c.crouch for c in judged])
        return {name: float(figures[name].mean()) for name in self.units if name in figures}

    def _judged(self) -> list[HeldCommand]:
        return [command for command in self._commands if len(command.undisturbed) >= self._fewest]
