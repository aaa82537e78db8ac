"""The graphs that a tracking run exports: the policy, with righting before it, and mirrored."""

import mujoco
import torch
from torch import Tensor

from atlas_core.arrays import Floats
from atlas_learn import RATE
from atlas_learn.rl.symmetry import joint_mirror, observation_mirror
from atlas_learn.tasks.residual_policy import table
from atlas_learn.tasks.tracking.feed_forward import TrackingFeedForward
from atlas_policy.contract import Contract

SPEED = 4.0  # rad/s at most, of a target while righting
ALIKE = 0.7  # the cosine of the angle within which the robot lies as the reference begins


class TrackingPolicy(torch.nn.Module):
    """Maps an observation to an action, through the feed-forward and the learned residual."""

    def __init__(self, feed_forward: TrackingFeedForward, network: torch.nn.Module) -> None:
        super().__init__()
        self.feed_forward, self.network = feed_forward, network

    def forward(self, observation: Tensor) -> Tensor:
        frame = self.feed_forward.frame(observation)
        features = self.feed_forward.features(observation, frame)
        return self.feed_forward.action(self.network(features), features, frame)


class RightingPolicy(torch.nn.Module):
    """Opens a behavior that starts from a fall with a scripted righting, and then tracks.

    A robot that lies as the reference begins goes to the first pose and waits there. Any other
    plays the righting's keys, such as a roll, until it does lie so.
    """

    def __init__(self, tracker: TrackingPolicy, actions: Floats, down: Floats) -> None:
        """`down` is the gravity that the IMU feels in the reference's first frame."""
        super().__init__()
        self.tracker, self._frames = tracker, len(actions)
        self.actions, self.down = table(actions), table(down)
        self.to(tracker.feed_forward.actions.device)

    def forward(self, observation: Tensor) -> Tensor:
        feed_forward, frames = self.tracker.feed_forward, self._frames
        frame, later = observation[:, -1] * RATE + 0.5, observation[:, -1:] - frames / RATE
        is_ready = observation[:, feed_forward.newest["gravity"]] @ self.down[:, None] > ALIKE
        played = self.actions[frame.clamp(0, frames - 1).long()]
        last = observation[:, feed_forward.newest["last_action"]]
        change = torch.where(is_ready, feed_forward.actions[:1], played) - last
        righting = last + change.clamp(-SPEED / RATE, SPEED / RATE)
        tracking = self.tracker(torch.cat([observation[:, :-1], later], dim=1))
        return torch.where(frame[:, None] < frames, righting, tracking)


class MirroredPolicy(torch.nn.Module):
    """Mirrors a policy's observation and action, so that it does its motion to the other side."""

    def __init__(self, graph: torch.nn.Module, model: mujoco.MjModel, contract: Contract) -> None:
        super().__init__()
        self.graph = graph
        inputs = observation_mirror(model, contract, history=True)
        outputs = joint_mirror(model, contract.driven)
        self.inputs, self.input_signs = table(inputs.source, int), table(inputs.sign)
        self.outputs, self.output_signs = table(outputs.source, int), table(outputs.sign)

    def forward(self, observation: Tensor) -> Tensor:
        action: Tensor = self.graph(observation[:, self.inputs] * self.input_signs)
        return action[:, self.outputs] * self.output_signs
