"""What good walking is, as a table of weighted terms."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, exp

from atlas_learn.worlds import squares

STEP_HEIGHT = 0.09  # m
STANCE_WIDTH = 0.28  # m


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
    swing: Tensor  # of each foot: 0 when due on the floor, 1 at the top of its step
    contact: Tensor
    foot_height: Tensor  # m above where it is when planted
    foot_velocity: Tensor
    foot_tilt: Tensor  # squared sine
    foot_gap: Tensor  # from the right foot to the left
    capture_point: Tensor  # from midway between the feet
    hip_offsets: Tensor  # rad, of the roll and yaw joints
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


def footwork(s: Stride) -> Tensor:
    """March to the clock under a command. Without one, stand; while unsettled, either will do."""

    def following(swing: Tensor) -> Tensor:
        on_time = (s.contact == (swing == 0)).float().mean(dim=1)
        clearance = exp(-squares(s.foot_height - STEP_HEIGHT * swing) / 0.002)
        return (on_time + clearance) / 2

    marching, standing = following(s.swing), following(torch.zeros_like(s.swing))
    return torch.where(s.commanded, marching, torch.maximum(standing, 0.9 * marching * s.unsettled))


def untidy_stance(s: Stride) -> Tensor:
    offset = s.foot_gap[:, 0] ** 2 + (s.foot_gap[:, 1] - STANCE_WIDTH) ** 2
    return torch.where(s.commanded, 0.0, offset.clamp(max=0.1))


def steadiness(s: Stride) -> Tensor:
    """Sharp at zero, or the clock leaves a sway that costs too little to be unlearned."""
    speed = torch.sqrt(squares(s.velocity[:, :2]))
    return s.resting * (exp(-speed / 0.08) + exp(-torch.abs(s.spin[:, 2]) / 0.25)) / 2


def hard_landing(s: Stride) -> Tensor:
    return squares((s.foot_velocity[..., 2] + 0.3).clamp(max=0) * (s.foot_height < 0.025))


REWARDS: dict[str, tuple[float, Callable[[Stride], Tensor]]] = {
    "alive": (2.6, lambda s: torch.ones_like(s.climb)),
    "velocity": (1.0, lambda s: exp(-squares((s.velocity - s.command)[:, :2]) / 0.25)),
    "mean_velocity": (1.2, lambda s: exp(-velocity_error(s) / 0.25)),
    # The two above go flat far from the command, where the policy would settle for a stroll.
    "shortfall": (-3.0, lambda s: velocity_error(s).clamp(max=1.2)),
    "turn": (0.7, lambda s: exp(-((s.velocity - s.command)[:, 2] ** 2) / 0.25)),
    "mean_turn": (0.5, lambda s: exp(-turn_error(s) / 0.25)),
    "turn_shortfall": (-1.0, lambda s: turn_error(s).clamp(max=1.0)),
    "height": (0.7, lambda s: exp(-((s.height_error / 0.06) ** 2))),
    "upright": (0.5, lambda s: exp(-squares(s.gravity[:, :2]) / 0.02)),
    "footwork": (1.5, footwork),
    "stillness": (0.3, lambda s: s.resting * exp(-squares(s.joint_velocity) / 4)),
    "steadiness": (1.5, steadiness),
    "fidgeting": (-0.5, lambda s: s.resting * squares(s.spin).clamp(max=0.5)),
    "off_centre": (-8.0, lambda s: s.resting * squares(s.capture_point)),
    "untidy_stance": (-3.0, untidy_stance),
    # Most falls begin with one foot catching the other.
    "narrow_stance": (-14.0, lambda s: (0.24 - s.foot_gap[:, 1]).relu()),
    "slip": (-0.3, lambda s: (squares(s.foot_velocity[..., :2]) * s.contact).sum(dim=1)),
    "hard_landing": (-0.5, hard_landing),
    "foot_tilt": (-1.0, lambda s: s.foot_tilt.sum(dim=1)),
    "hip_offsets": (-0.7, lambda s: squares(s.hip_offsets)),
    "rocking": (-0.05, lambda s: squares(s.spin[:, :2])),
    "bouncing": (-0.3, lambda s: s.climb**2),
    "end_stops": (-3.0, lambda s: (0.15 - s.end_stop_gap).relu().sum(dim=1)),
    "heat": (-0.03, lambda s: squares(s.load)),
}

# These grow with the curriculum: at full weight from the start they would stifle exploration.
POLISH: dict[str, tuple[float, Callable[[Stride], Tensor]]] = {
    "action_change": (-0.02, lambda s: squares(s.action_change)),
    "action_jerk": (-0.006, lambda s: squares(s.action_jerk)),
}
