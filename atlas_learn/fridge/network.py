"""The graph of the fridge's policy: networks like the walker's, between two look-ups in the lift.

The network is shown how the robot departs from the animation, dressed up as a departure from
standing with empty hands. So the walker's weights keep it upright from the first sample on.
"""

import math

import array_api_compat.numpy as xp
import numpy as np
import torch
from torch import Tensor

from atlas_core.arrays import Floats
from atlas_core.robot import Robot
from atlas_data.motion.clip import about
from atlas_learn import RATE
from atlas_learn.fridge.lift import DOWN, RISEN, TURNED, Lift
from atlas_learn.networks import add_tables
from atlas_learn.walk.interface import ACTION_SCALE
from atlas_learn.walk.network import FORWARD, MarchingNetwork
from atlas_policy.contract import Contract
from atlas_policy.observer import Observer
from atlas_policy.terms import Senses

PHASE, OWN_TERMS = 2, 3  # the width of the first term, and the terms before the walker's
UPPER_REACH = 0.08  # rad for an output of 1; the legs have the walker's scale
LEAD = 3  # frames by which targets run ahead, since the joints lag them
TWIST = "waist_yaw"
MAX_OUTPUT = 10.0
MARKS = (TURNED, 2.6, DOWN, 4.1, 5.0, 5.8, 6.7, 7.7, RISEN)  # s, each with a cue that peaks there
OBEDIENCE = 40.0  # the march never stops under a command
CUES = 2 * len(MARKS)
NEGLIGIBLE = 0.001  # rad
URGE = 2.3  # times the forward command: under load, the same stride covers less ground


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
        playback[:, legs] = (lift.targets - lift.standing_targets)[:, legs] / ACTION_SCALE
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
        add_tables(self, tables)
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
        ahead = self.frame(observation) + LEAD * observation[:, 1].long()
        playback = self.playback[ahead.clamp(0, self._last_frame)]
        return playback + output.clamp(-MAX_OUTPUT, MAX_OUTPUT) @ self.spread


class Specialists(torch.nn.Module):
    """One network for the squat, and one for the carry. In one alone, all that standing still
    wears the walk away within a million steps.

    Of the carry's, only the last layer is trained. With the others, it soon forgets how to stride.
    """

    urge: Tensor

    def __init__(self, inputs: int, contract: Contract, hidden: list[int]) -> None:
        super().__init__()
        self.squat, self.carry = (
            MarchingNetwork(inputs, contract, hidden, OBEDIENCE) for _ in range(2)
        )
        self.carry.requires_grad_(False).mlp[-1].requires_grad_()
        self.register_buffer("urge", torch.ones(inputs), persistent=False)
        self.urge[FORWARD] = URGE

    def forward(self, features: Tensor) -> Tensor:
        risen = features[:, len(MARKS) - 1 : len(MARKS)]
        output: Tensor = self.squat(features).lerp(self.carry(self.urge * features), risen)
        return output


class Carrier(torch.nn.Module):
    """The exported graph. It adds the lift's `lowering`, and hides that from the network.

    Training goes without it, since the rewards for following the animation would undo it.
    """

    lowering: Tensor
    spread: Tensor
    echo: Tensor

    def __init__(
        self, guide: Guide, network: torch.nn.Module, lift: Lift, contract: Contract
    ) -> None:
        super().__init__()
        self.guide, self.network = guide, network
        moved = np.flatnonzero(np.abs(lift.lowering).max(axis=0) > NEGLIGIBLE)
        spread = np.eye(len(contract.joints))[moved]
        last_action = contract.observations[OWN_TERMS - 1]
        seen = spread[:, last_action.select] * last_action.scale
        width = seen.shape[1]  # of the upper body's positions too, which come before it
        echo = np.zeros((len(moved), PHASE + len(guide.columns)))
        echo[:, PHASE + width : PHASE + 2 * width] = seen
        tables = {
            "lowering": lift.lowering[:, moved] / ACTION_SCALE,
            "spread": spread,
            "echo": echo,
        }
        add_tables(self, tables)
        self.to(guide.playback.device)

    def forward(self, observation: Tensor) -> Tensor:
        frame, down = self.guide.frame(observation), (observation[:, 1:PHASE] < 0).float()
        now, before = (down * self.lowering[(frame - n).clamp(min=0)] for n in (LEAD, LEAD - 1))
        output = self.network(self.guide.features(observation - before @ self.echo))
        return self.guide.action(output, observation) + now @ self.spread


def _shifts(
    observer: Observer, robot: Robot, lift: Lift, playback: Floats, standing_height: float
) -> Floats:
    """For each frame: what is observed on the animation, less what the network is to see there."""
    zeros = np.zeros((lift.frames, 3))

    def observed(joints: Floats, pitch: Floats, action: Floats) -> Floats:
        speeds, height = RATE * np.gradient(joints, axis=0), zeros[:, :1] + standing_height
        spin, down = RATE * np.gradient(pitch)[:, None] * [0, 1, 0], -about("y", pitch)[:, 2]
        senses = Senses(joints, speeds, spin, down, None, zeros, height, action, zeros[:, :1])
        senses.lift_phase = zeros[:, :PHASE]
        return observer.frame(senses)

    animated = observed(lift.pose[:, 7:], lift.pitch, playback)
    standing = np.where(np.array(robot.joints) == TWIST, lift.pose[:, 7:], robot.home)
    plain = observed(standing, 0 * lift.pitch, 0 * playback)
    plain[:, : sum(observer.term_widths[:OWN_TERMS])] = 0
    return animated - plain
