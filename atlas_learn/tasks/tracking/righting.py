"""The opening of a behavior that starts from a fall: it brings the robot to where it can begin.

It is played, not learned. A robot that lies as the reference begins goes to the first pose and
waits there. Any other plays the righting's keys, such as a roll, until it does lie so.
"""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from atlas_core.arrays import Floats
from atlas_core.errors import naming
from atlas_core.robot import Robot
from atlas_data.motion.animation import read_animation
from atlas_learn import RATE
from atlas_learn.motion.keyframes.poses import written_poses
from atlas_learn.motion.signals import sample_times, spline
from atlas_learn.tasks.residual_policy import add_tables
from atlas_learn.tasks.tracking.network import TrackingPolicy

SPEED = 4.0  # rad/s at most, of a target
ALIKE = 0.7  # the cosine of the angle within which it lies as the reference begins


def righting_poses(path: Path, robot: Robot) -> Floats:
    """A row a frame. Of the animation's keys, only the times and the joints count."""
    animation = read_animation(path)
    with naming(path):
        poses = written_poses(animation, robot)
        times = np.array([key.time for key in animation.keys])
        return spline(times, poses, sample_times(times[-1], None, None))[:-1]


class RightingPolicy(torch.nn.Module):
    actions: Tensor
    down: Tensor

    def __init__(self, tracker: TrackingPolicy, actions: Floats, down: Floats) -> None:
        """`down` is the gravity that the IMU feels in the reference's first frame."""
        super().__init__()
        self.tracker, self._frames = tracker, len(actions)
        add_tables(self, {"actions": actions, "down": down})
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
