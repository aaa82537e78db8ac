"""What good driving is: walking's table without the footwork, and with these changes."""

import torch
from torch import Tensor, exp

from atlas_core.robot import GRAVITY
from atlas_learn.drive.interface import TRACK
from atlas_learn.rewards import Rewards
from atlas_learn.steered.stride import Stride, turn_error, velocity_error
from atlas_learn.walk import rewards as walk
from atlas_learn.worlds import squares

KEPT = ["velocity", "mean_velocity", "turn", "mean_turn", "rocking", "bouncing"]
KEPT += ["end_stops", "heat"]


def leaning(s: Stride) -> Tensor:
    """Into the turn, as a rider does. Pitch is freer, since launching and braking need it."""
    roll_error = s.gravity[:, 1] - s.velocity[:, 0] * s.velocity[:, 2] / GRAVITY
    return exp(-(roll_error**2) / 0.02 - s.gravity[:, 0] ** 2 / 0.3)


def shortfall(s: Stride) -> Tensor:
    """It keeps a slope right across a reversal at full speed."""
    return velocity_error(s).clamp(max=4) + 5 * velocity_error(s).clamp(max=0.4)


def splay(s: Stride) -> Tensor:
    return (s.foot_gap[:, 0].abs() + (s.foot_gap[:, 1] - TRACK).abs()).clamp(max=0.5)


REWARDS: Rewards[Stride] = {name: walk.REWARDS[name] for name in KEPT} | {
    "alive": (9.0, lambda s: torch.ones_like(s.climb)),
    "shortfall": (-1.5, shortfall),
    "turn_shortfall": (-3.0, lambda s: turn_error(s).clamp(max=1.0)),
    "height": (0.7, lambda s: exp(-((s.height_error / 0.08) ** 2))),
    "leaning": (0.6, leaning),
    "on_the_floor": (1.5, lambda s: s.contact.all(dim=1).float()),
    "holding_still": (0.8, lambda s: ~s.commanded * exp(-squares(s.velocity) / 0.01)),
    "splay": (-2.0, splay),
    "hip_offsets": (-2.5, lambda s: squares(s.hip_offsets)),
    "posture": (-1.2, lambda s: squares(s.upper_offsets)),
}
POLISH = walk.POLISH
