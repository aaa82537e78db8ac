"""The graph of the fridge's policy: networks like the walker's, between two look-ups in the lift.

The network is shown how the robot departs from the animation, dressed up as a departure from a
plain crouch with empty hands. So the walker's weights keep it upright from the first sample on.
"""

import math

import array_api_compat.numpy as xp
import numpy as np
import torch
from torch import Tensor

from atlas_core.arrays import Floats
from atlas_core.robot import Robot
from atlas_data.motion.clip import about
from atlas_learn.batch_plant import RATE
from atlas_learn.fridge.lift import DOWN, RISEN, TURNED, TWIST, Lift
from atlas_learn.walk.interface import ACTION_SCALE
from atlas_learn.walk.network import MarchingNetwork
from atlas_policy.contract import Contract
from atlas_policy.observer import Observer
from atlas_policy.terms import Senses

PHASE, OWN_TERMS = 2, 3  # the width of the first term, and the terms before the walker's
UPPER_REACH = 0.08  # rad for an output of 1; the legs have the walker's scale
LEAD = 3  # frames by which targets run ahead, since the joints lag them
# rad for each metre of crouch. Shown this, the walker shifts its weight away from the fridge.
FEIGNED_LEAN = {"waist_pitch": -1.2}
# It does so by pitching its base less, and these targets make up for that.
TRIM = {"waist_pitch": -0.55, "*_shoulder_pitch": -0.2}
MAX_OUTPUT = 10.0
MARKS = (TURNED, 2.8, DOWN, 4.2, 5.4, 6.2, 6.9, 7.8, RISEN)  # s, each with a cue that peaks there
OBEDIENCE = 40.0  # the march never stops under a command
CUES = 2 * len(MARKS)


class Guide(torch.nn.Module):
    """All of the graph that is not learned. Outputs are the upper body's, then the legs'."""

    shifts: Tensor
    cues: Tensor
    turns: Tensor
    playback: Tensor
    spread: Tensor
    wrapped: Tensor
    is_rate: Tensor
    ages: Tensor
    columns: Tensor

    def __init__(self, contract: Contract, walker: Contract, robot: Robot, lift: Lift) -> None:
        super().__init__()
        observer = Observer(contract, robot, robot.joints, xp)
        upper, legs = robot.indices(walker.watched), robot.indices(walker.driven)
        playback = (lift.targets - robot.home) / ACTION_SCALE
        playback[:, legs] = (lift.targets - lift.crouched_targets)[:, legs] / ACTION_SCALE
        playback += lift.crouch[:, None] * robot.posed(TRIM) / ACTION_SCALE
        reach = np.ones(len(robot.joints))
        reach[upper] = UPPER_REACH / ACTION_SCALE
        shifts = _shifts(observer, robot, lift, playback, contract.commands.height[1])

        ages, columns = np.array(observer.layout.order()[PHASE:]).T
        inputs = [observer.layout.columns[column] for column in columns]
        terms = [column.observation.term for column in inputs]
        ages = ages + (1 - LEAD) * np.isin(terms, ["last_action"])
        wrapped = np.zeros(len(inputs))
        wrapped[list(walker.watched).index(TWIST)] = math.tau * inputs[0].scale
        self._vectors = terms.index("angular_velocity"), terms.index("joint_position", len(upper))
        times, pitch = np.arange(lift.frames) / RATE, lift.pitch
        tables = {
            "shifts": shifts.ravel(),
            "cues": np.column_stack([np.interp(times, MARKS, row) for row in np.eye(len(MARKS))]),
            "turns": about("y", -pitch),
            "playback": playback,
            "spread": np.diag(reach)[np.r_[upper, legs]],
            "wrapped": wrapped,
            "is_rate": np.isin(terms, ["angular_velocity", "joint_velocity"]),
        }
        for name, table in tables.items():
            self.register_buffer(name, torch.tensor(table, dtype=torch.float32))
        self.register_buffer("ages", torch.from_numpy(ages))
        self.register_buffer("columns", torch.from_numpy(columns))
        self._last_frame, self._width = lift.frames - 1, shifts.shape[1]

    def frame(self, observation: Tensor) -> Tensor:
        return (observation[:, 0] * RATE + 0.5).clamp(0, self._last_frame).long()

    def features(self, observation: Tensor) -> Tensor:
        frame, direction = self.frame(observation), observation[:, 1:PHASE]
        then = (frame[:, None] - direction.long() * self.ages).clamp(0, self._last_frame)
        shift = self.shifts[then * self._width + self.columns]
        seen = observation[:, PHASE:] - shift * (1 + self.is_rate * (direction - 1))
        seen = seen - self.wrapped * (seen / self.wrapped.clamp(min=1)).round()
        first, last = self._vectors  # of the IMU, which pitches with the base
        level = seen[:, first:last].reshape(-1, (last - first) // 3, 3) @ self.turns[frame]
        cues = self.cues[frame]
        parts = cues, cues * direction, seen[:, :first], level.flatten(1), seen[:, last:]
        return torch.cat(parts, dim=1)

    def action(self, output: Tensor, observation: Tensor) -> Tensor:
        ahead = (self.frame(observation) + LEAD * observation[:, 1].long()).clamp(
            0, self._last_frame
        )
        return self.playback[ahead] + output.clamp(-MAX_OUTPUT, MAX_OUTPUT) @ self.spread


class Specialists(torch.nn.Module):
    """One network for the squat, and one for the carry. In one alone, all that standing still
    wears the walk away within a million steps.

    The carry's is not trained: under these rewards it soon trades its stride for a shuffle.
    """

    def __init__(self, inputs: int, contract: Contract, hidden: list[int]) -> None:
        super().__init__()
        self.squat, self.carry = (
            MarchingNetwork(inputs, contract, hidden, OBEDIENCE) for _ in range(2)
        )
        self.carry.requires_grad_(False)

    def forward(self, features: Tensor) -> Tensor:
        risen = features[:, len(MARKS) - 1 : len(MARKS)]
        output: Tensor = (1 - risen) * self.squat(features) + risen * self.carry(features)
        return output


class Carrier(torch.nn.Module):
    def __init__(self, guide: Guide, network: torch.nn.Module) -> None:
        super().__init__()
        self.guide, self.network = guide, network

    def forward(self, observation: Tensor) -> Tensor:
        output = self.network(self.guide.features(observation))
        return self.guide.action(output, observation)


def _shifts(
    observer: Observer, robot: Robot, lift: Lift, playback: Floats, standing_height: float
) -> Floats:
    """For each frame: what is observed on the animation, less what the network is to see there."""
    zeros = np.zeros((lift.frames, 3))

    def observed(joints: Floats, pitch: Floats, crouch: Floats, action: Floats) -> Floats:
        speeds, height = RATE * np.gradient(joints, axis=0), standing_height - crouch[:, None]
        spin, down = RATE * np.gradient(pitch)[:, None] * [0, 1, 0], -about("y", pitch)[:, 2]
        senses = Senses(joints, speeds, spin, down, None, zeros, height, action, zeros[:, :1])
        senses.lift_phase = zeros[:, :PHASE]
        return observer.frame(senses)

    animated = observed(lift.pose[:, 7:], lift.pitch, 0 * lift.crouch, playback)
    leaning = lift.crouched + lift.crouch[:, None] * robot.posed(FEIGNED_LEAN)
    plain = observed(leaning, 0 * lift.pitch, lift.crouch, 0 * playback)
    plain[:, : sum(observer.term_widths[:OWN_TERMS])] = 0
    return animated - plain
