"""The fridge's residual policy: two networks like the walker's correct a feed-forward lift.

The networks observe the robot's deviation from the animation as if it were a deviation from
standing with empty hands. So the walker's weights keep it upright from the first sample on.
"""

import math
from collections.abc import Sequence

import array_api_compat.numpy as xp
import numpy as np
import torch
from torch import Tensor
from torch.nn import Module

from atlas_core.arrays import Floats
from atlas_core.robot import Robot
from atlas_learn import RATE
from atlas_learn.motion.geometry import about
from atlas_learn.tasks.fridge.contract import ACTION_SCALE
from atlas_learn.tasks.fridge.lift import DOWN, RISEN, TURNED, Lift
from atlas_learn.tasks.residual_policy import table
from atlas_learn.tasks.velocity.gait import Gait
from atlas_learn.tasks.velocity.stepping import FORWARD, SteppingNetwork
from atlas_policy.contract import Contract
from atlas_policy.observations import ObservationBuilder
from atlas_policy.terms import Senses

PHASE, OWN_TERMS = 2, 3  # the width of the first term, and the terms before the walker's
UPPER_REACH = 0.08  # rad for an output of 1; the legs have the walker's scale
LEAD = 3  # frames by which targets run ahead, since the joints lag them
WAIST_YAW = "waist_yaw"
MAX_OUTPUT = 10.0
MARKS = (TURNED, 2.6, DOWN, 4.1, 5.0, 5.8, 6.7, 7.7, RISEN)  # s, each with a cue that peaks there
CUES = 2 * len(MARKS)
NEGLIGIBLE = 0.001  # rad
COMMAND_GAIN = 2.3  # times the forward command: under load, the same stride covers less ground


class LiftFeedForward(Module):
    """The fixed part of the policy: it makes the features, and adds the lift's targets."""

    def __init__(self, contract: Contract, walker: Contract, robot: Robot, lift: Lift) -> None:
        super().__init__()
        observer = ObservationBuilder(contract, robot, robot.joints, xp)
        upper, legs = robot.indices(walker.watched), robot.indices(walker.driven)
        actions = (lift.targets - robot.home) / ACTION_SCALE
        actions[:, legs] = (lift.targets - lift.standing_targets)[:, legs] / ACTION_SCALE
        reach = np.ones(len(robot.joints))
        reach[upper] = UPPER_REACH / ACTION_SCALE
        shifts = _shifts(observer, robot, lift, actions, contract.commands.height[1])

        ages, columns = np.array(observer.order()[PHASE:]).T
        inputs = [observer.columns[column] for column in columns]
        terms = [column.observation.term for column in inputs]
        ages = ages + (1 - LEAD) * np.isin(terms, ["last_action"])
        wrapped = np.zeros(len(inputs))
        wrapped[list(walker.watched).index(WAIST_YAW)] = math.tau * inputs[0].scale
        self._vectors = terms.index("angular_velocity"), terms.index("joint_position", len(upper))
        times = np.arange(lift.frames) / RATE
        self.shifts, self.actions = table(shifts.ravel()), table(actions)
        self.cues = table(np.stack([np.interp(times, MARKS, x) for x in np.eye(len(MARKS))], 1))
        self.turns, self.wrapped = table(about("y", -lift.pitch)), table(wrapped)
        self.spread = table(np.diag(reach)[np.r_[upper, legs]])
        self.is_rate = table(np.isin(terms, ["angular_velocity", "joint_velocity"]))
        self.ages, self.columns = table(ages, int), table(columns, int)
        self._last_frame, self._width = lift.frames - 1, shifts.shape[1]

    def frame(self, observation: Tensor) -> Tensor:
        return (observation[:, 0] * RATE + 0.5).clamp(0, self._last_frame).long()

    def features(self, observation: Tensor) -> Tensor:
        """Subtract the animation from the observation, and prepend cues for the lift's phase."""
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
        """Add the network's output, the upper body's and then the legs', to the lift's targets."""
        ahead = self.frame(observation) + LEAD * observation[:, 1].long()
        actions = self.actions[ahead.clamp(0, self._last_frame)]
        return actions + output.clamp(-MAX_OUTPUT, MAX_OUTPUT) @ self.spread


class PhaseExperts(Module):
    """Blends one expert for the squat and one for the carry, by the phase of the lift.

    A single network forgets how to walk within a million steps of standing. The carry's expert
    would forget too, so only its last layer is trained.
    """

    def __init__(self, inputs: int, gait: Gait, hidden: Sequence[int]) -> None:
        super().__init__()
        self.squat, self.carry = (
            SteppingNetwork(inputs, gait, hidden, len(gait.upper)) for _ in range(2)
        )
        self.carry.requires_grad_(False).mlp[-1].requires_grad_()
        self.command_gain = table(np.ones(inputs), persistent=False)
        self.command_gain[FORWARD] = COMMAND_GAIN

    def forward(self, features: Tensor) -> Tensor:
        risen = features[:, len(MARKS) - 1 : len(MARKS)]
        output: Tensor = self.squat(features).lerp(self.carry(self.command_gain * features), risen)
        return output


class FridgePolicy(Module):
    """The exported graph. It adds the lift's `lowering`, and hides that from the network.

    Training goes without it, since the rewards for following the animation would undo it.
    """

    def __init__(
        self, feed_forward: LiftFeedForward, network: Module, lift: Lift, contract: Contract
    ) -> None:
        super().__init__()
        self.feed_forward, self.network = feed_forward, network
        moved = np.flatnonzero(np.abs(lift.lowering).max(axis=0) > NEGLIGIBLE)
        spread = np.eye(len(contract.joints))[moved]
        last_action = contract.observations[OWN_TERMS - 1]
        seen = spread[:, last_action.select] * last_action.scale
        width = seen.shape[1]  # of the upper body's positions too, which come before it
        echo = np.zeros((len(moved), PHASE + len(feed_forward.columns)))
        echo[:, PHASE + width : PHASE + 2 * width] = seen
        self.lowering = table(lift.lowering[:, moved] / ACTION_SCALE)
        self.spread, self.echo = table(spread), table(echo)
        self.to(feed_forward.actions.device)

    def forward(self, observation: Tensor) -> Tensor:
        frame, down = self.feed_forward.frame(observation), (observation[:, 1:PHASE] < 0).float()
        now, before = (down * self.lowering[(frame - n).clamp(min=0)] for n in (LEAD, LEAD - 1))
        output = self.network(self.feed_forward.features(observation - before @ self.echo))
        return self.feed_forward.action(output, observation) + now @ self.spread


def _shifts(
    observer: ObservationBuilder, robot: Robot, lift: Lift, actions: Floats, standing_height: float
) -> Floats:
    """For each frame: what is observed on the animation, less what the network is to see there."""
    zeros = np.zeros((lift.frames, 3))

    def observed(joints: Floats, pitch: Floats, action: Floats) -> Floats:
        speeds, height = RATE * np.gradient(joints, axis=0), zeros[:, :1] + standing_height
        spin, down = RATE * np.gradient(pitch)[:, None] * [0, 1, 0], -about("y", pitch)[:, 2]
        senses = Senses(joints, speeds, spin, down, None, zeros, height, action, zeros[:, :1])
        senses.lift_phase = zeros[:, :PHASE]
        return observer.frame(senses)

    animated = observed(lift.pose[:, 7:], lift.pitch, actions)
    standing = np.where(np.array(robot.joints) == WAIST_YAW, lift.pose[:, 7:], robot.home)
    plain = observed(standing, 0 * lift.pitch, 0 * actions)
    plain[:, : sum(observer.term_widths[:OWN_TERMS])] = 0
    return animated - plain
