"""What a steered task's rewards are made of."""

from dataclasses import dataclass

import torch
from torch import Tensor

from atlas_learn.worlds import squares


@dataclass(frozen=True)
class Stride:
    """The true state after a step: a row a simulation, vectors in the heading frame."""

    command: Tensor  # forward, sideways, turn
    velocity: Tensor  # forward, sideways, turn
    smooth_velocity: Tensor  # without the sway of the gait
    climb: Tensor  # m/s
    height_error: Tensor  # m
    gravity: Tensor
    spin: Tensor  # rad/s
    commanded: Tensor  # asked to move
    unsettled: Tensor  # lately moving or off balance, so that steps are in order
    clock: Tensor  # s
    contact: Tensor
    foot_height: Tensor  # m above where it is when planted
    foot_velocity: Tensor
    foot_tilt: Tensor  # squared sine
    foot_gap: Tensor  # from the right foot to the left
    capture_point: Tensor  # from midway between the feet
    hip_offsets: Tensor  # rad, of the roll and yaw joints
    upper_offsets: Tensor  # rad, of the driven joints above the legs
    joint_velocity: Tensor
    end_stop_gap: Tensor  # rad
    load: Tensor  # torque over continuous torque
    action_change: Tensor
    action_jerk: Tensor

    @property
    def resting(self) -> Tensor:
        return ~self.unsettled


def velocity_error(s: Stride) -> Tensor:
    return torch.sqrt(squares(s.smooth_velocity[:, :2] - s.command[:, :2]))


def turn_error(s: Stride) -> Tensor:
    return torch.abs(s.smooth_velocity[:, 2] - s.command[:, 2])
