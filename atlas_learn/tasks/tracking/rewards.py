"""The tracking task's reward table and its early termination."""

from dataclasses import dataclass

import torch
from torch import Tensor

from atlas_learn.envs.batch import squares
from atlas_learn.rl.task import Reward


@dataclass(frozen=True)
class TrackingErrors:
    """The true state less the reference's: a row a simulation, vectors along the world's axes."""

    height: Tensor  # m
    drift: Tensor  # m over the floor, of which the old part is forgotten: no sensor tells it
    angle: Tensor  # rad, of the base, its heading included
    velocity: Tensor  # m/s
    spin: Tensor  # rad/s
    joints: Tensor  # rad, of the learned ones
    limbs: Tensor  # m, of feet and hands from the base
    contacts: Tensor  # 1 for a link that is on the floor out of turn, -1 for one that is off it
    object_position: Tensor  # m, from the base; zero without an object
    object_angle: Tensor  # rad
    slip: Tensor  # m/s, of each foot that is on the floor
    end_stop_gap: Tensor  # rad
    load: Tensor  # torque over continuous torque
    output_change: Tensor


def _near(squared: Tensor, width: float) -> Tensor:
    """1 without error. Its long tail keeps a slope where the policy is still far off."""
    return 1 / (1 + squared / width**2)


REWARDS: dict[str, Reward[TrackingErrors]] = {
    "alive": Reward(1.0, lambda e: torch.ones_like(e.height)),
    "limbs": Reward(1.5, lambda e: _near(squares(e.limbs), 0.08).mean(dim=1)),
    "joints": Reward(0.8, lambda e: _near((e.joints**2).mean(dim=1), 0.15)),
    "orientation": Reward(1.0, lambda e: _near(e.angle**2, 0.15)),
    "height": Reward(0.6, lambda e: _near(e.height**2, 0.05)),
    "drift": Reward(1.0, lambda e: _near(squares(e.drift), 0.1)),
    "velocity": Reward(0.8, lambda e: _near(squares(e.velocity), 0.35)),
    "spin": Reward(0.3, lambda e: _near(squares(e.spin), 1.2)),
    "contacts": Reward(0.8, lambda e: 1 - e.contacts.abs().mean(dim=1)),
    "object_position": Reward(1.5, lambda e: _near(squares(e.object_position), 0.08)),
    "object_orientation": Reward(0.5, lambda e: _near(e.object_angle**2, 0.25)),
    "slip": Reward(-0.3, lambda e: squares(e.slip).clamp(max=2).sum(dim=1)),
    "end_stops": Reward(-2.0, lambda e: (0.08 - e.end_stop_gap).relu().sum(dim=1)),
    "heat": Reward(-0.03, lambda e: squares(e.load)),
    "action_change": Reward(-0.015, lambda e: squares(e.output_change)),
}


def is_lost(e: TrackingErrors, leeway: float) -> Tensor:
    """Choose the episodes that end early, since little is learned so far from the reference."""
    shares = [
        e.height.abs() / 0.2,
        e.angle / 0.6,
        e.limbs.norm(dim=2).amax(dim=1) / 0.3,
        e.drift.norm(dim=1) / 0.45,
        e.object_position.norm(dim=1) / 0.25,
    ]
    return torch.stack(shares).amax(dim=0) > leeway
