"""What good walking is, as a table of weighted terms."""

import math

import torch
from torch import Tensor, exp

from atlas_learn.rewards import Rewards
from atlas_learn.steered.stride import Stride, turn_error, velocity_error
from atlas_learn.walk.interface import GAIT_PERIOD, LIFT_THRESHOLD
from atlas_learn.worlds import squares

STEP_HEIGHT = 0.09  # m
STANCE_WIDTH = 0.28  # m


def footwork(s: Stride) -> Tensor:
    """March to the clock under a command. Without one, stand; while unsettled, either will do."""

    def following(swing: Tensor) -> Tensor:
        on_time = (s.contact == (swing == 0)).float().mean(dim=1)
        clearance = exp(-squares(s.foot_height - STEP_HEIGHT * swing) / 0.002)
        return (on_time + clearance) / 2

    wave = torch.sin(math.tau / GAIT_PERIOD * s.clock)
    # For each foot: 0 when it is due on the floor, and 1 at the top of its step.
    swing = (torch.stack([wave, -wave], dim=1) - LIFT_THRESHOLD).relu() / (1 - LIFT_THRESHOLD)
    marching, standing = following(swing), following(torch.zeros_like(swing))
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


REWARDS: Rewards[Stride] = {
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

POLISH: Rewards[Stride] = {
    "action_change": (-0.02, lambda s: squares(s.action_change)),
    "action_jerk": (-0.006, lambda s: squares(s.action_jerk)),
}
