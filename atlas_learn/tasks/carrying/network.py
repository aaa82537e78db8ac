"""A carrying policy: two networks like the walker's add a residual to a feed-forward lift.

The networks observe the robot's deviation from the reference as if it were a deviation from
standing with empty hands. So the walker's weights keep it upright from the first sample on.
"""

import math

import array_api_compat.numpy as xp
import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch import Tensor
from torch.nn import Module

from atlas_core.arrays import Floats
from atlas_learn import RATE
from atlas_learn.motion.geometry import from_quaternions
from atlas_learn.tasks.carrying.contract import ACTION_SCALE
from atlas_learn.tasks.carrying.lift import Lift
from atlas_learn.tasks.residual_policy import table
from atlas_learn.tasks.velocity.legs import UP
from atlas_learn.tasks.velocity.stepping import FORWARD, SteppingNetwork
from atlas_policy.contract import Contract
from atlas_policy.observations import ObservationBuilder
from atlas_policy.terms import Senses

PHASE, OWN_TERMS = 2, 3  # the width of the first term, and the terms before the walker's
UPPER_REACH = 0.08  # rad for an output of 1; the legs have the walker's scale
LEAD = 3  # frames by which targets run ahead, since the joints lag them
MAX_OUTPUT = 10.0
WALKER_SAG = 0.03  # m by which it stands below the home pose; the lift is not to sink so
MARKS = 9  # times from the reach to the stand, each with a cue that peaks there
CUES = 2 * MARKS


class LiftFeedForward(Module):
    """The fixed part of the policy: it makes the features, and adds the lift's targets."""

    def __init__(self, contract: Contract, lift: Lift) -> None:
        super().__init__()
        robot, walker, phases = lift.robot, lift.gait.contract, lift.recipe.phases
        observer = ObservationBuilder(contract, robot, robot.joints, xp)
        upper, legs = robot.indices(walker.watched), robot.indices(walker.driven)
        actions = (lift.targets - robot.home) / ACTION_SCALE
        actions[:, legs] = (lift.targets - lift.standing_targets)[:, legs] / ACTION_SCALE
        actions[:, legs] -= _sag(lift) / ACTION_SCALE
        reach = np.ones(len(robot.joints))
        reach[upper] = UPPER_REACH / ACTION_SCALE
        shifts = _shifts(observer, lift, actions, contract.commands.height[1])

        ages, columns = np.array(observer.order()[PHASE:]).T
        inputs = [observer.columns[column] for column in columns]
        terms = [column.observation.term for column in inputs]
        ages = ages + (1 - LEAD) * np.isin(terms, ["last_action"])
        wrapped = np.zeros(len(inputs))
        wrapped[: len(upper)] = math.tau * inputs[0].scale * robot.continuous[upper]
        self._vectors = terms.index("angular_velocity"), terms.index("joint_position", len(upper))
        marks = np.linspace(phases.reach, phases.stand, MARKS)
        self.shifts, self.actions = table(shifts.ravel()), table(actions)
        self.cues = table(np.stack([np.interp(lift.times, marks, x) for x in np.eye(MARKS)], 1))
        self.turns, self.wrapped = (
            table(from_quaternions(lift.pose[:, 3:7]).swapaxes(1, 2)),
            table(wrapped),
        )
        self.spread = table(np.diag(reach)[np.r_[upper, legs]])
        self.is_rate = table(np.isin(terms, ["angular_velocity", "joint_velocity"]))
        self.ages, self.columns = table(ages, int), table(columns, int)
        self._last_frame, self._width = lift.frames - 1, shifts.shape[1]

    def frame(self, observation: Tensor) -> Tensor:
        return (observation[:, 0] * RATE + 0.5).clamp(0, self._last_frame).long()

    def features(self, observation: Tensor) -> Tensor:
        """Subtract the reference from the observation, and prepend cues for the lift's phase."""
        frame, direction = self.frame(observation), observation[:, 1:PHASE]
        then = (frame[:, None] - direction.long() * self.ages).clamp(0, self._last_frame)
        shift = self.shifts[then * self._width + self.columns]
        seen = observation[:, PHASE:] - shift * (1 + self.is_rate * (direction - 1))
        seen = seen - self.wrapped * (seen / self.wrapped.clamp(min=1)).round()
        first, last = self._vectors  # of the IMU, which turns with the base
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

    A single network forgets how to walk within a million steps of standing.
    """

    def __init__(self, inputs: int, lift: Lift) -> None:
        super().__init__()
        gait, hidden = lift.gait, lift.recipe.ppo.hidden
        self.squat, self.carry = (
            SteppingNetwork(inputs, gait, hidden, len(gait.upper)) for _ in range(2)
        )
        self.command_gain = table(np.ones(inputs), persistent=False)
        self.command_gain[FORWARD] = lift.recipe.command_gain

    def forward(self, features: Tensor) -> Tensor:
        risen = features[:, MARKS - 1 : MARKS]
        output: Tensor = self.squat(features).lerp(self.carry(self.command_gain * features), risen)
        return output


class CarryingPolicy(Module):
    """The exported graph, which is what acts in training, less the exploration noise."""

    def __init__(self, feed_forward: LiftFeedForward, network: Module) -> None:
        super().__init__()
        self.feed_forward, self.network = feed_forward, network

    def forward(self, observation: Tensor) -> Tensor:
        output = self.network(self.feed_forward.features(observation))
        return self.feed_forward.action(output, observation)


def _sag(lift: Lift) -> Floats:
    """The angles from home at which the walker keeps its legs."""
    sag: Floats = lift.gait.legs.moved(WALKER_SAG * UP).sum(axis=0)
    return sag


def _shifts(
    observer: ObservationBuilder, lift: Lift, actions: Floats, standing_height: float
) -> Floats:
    """For each frame: what is observed on the reference, less what the network is to see there."""
    robot, zeros = lift.robot, np.zeros((lift.frames, 3))

    def observed(joints: Floats, base: Rotation, action: Floats) -> Floats:
        speeds, height = RATE * np.gradient(joints, axis=0), zeros[:, :1] + standing_height
        spin = np.pad(RATE * (base[:-1].inv() * base[1:]).as_rotvec(), [(0, 1), (0, 0)])
        down = -base.as_matrix()[:, 2]
        senses = Senses(joints, speeds, spin, down, None, zeros, height, action, zeros[:, :1])
        senses.lift_phase = zeros[:, :PHASE]
        return observer.frame(senses)

    base = Rotation.from_matrix(from_quaternions(lift.pose[:, 3:7]))
    twists = np.isin(robot.joints, lift.gait.joints_of(["twist"]))  # the walker knows any twist
    standing = np.where(twists, lift.pose[:, 7:], robot.home)
    standing[:, robot.indices(lift.gait.driven)] += _sag(lift)
    plain = observed(standing, Rotation.identity(lift.frames), 0 * actions)
    plain[:, : sum(observer.term_widths[:OWN_TERMS])] = 0
    return observed(lift.pose[:, 7:], base, actions) - plain
