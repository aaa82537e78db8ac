"""The terms that a recipe's `rewards` and `terminations` may name, and those of other packages.

A term takes a `LocomotionState`, and returns a value for each simulation.
"""

import inspect
import math
from collections.abc import Callable, Mapping
from functools import partial
from importlib.metadata import entry_points

import torch
from torch import Tensor, exp

from atlas_core.errors import AtlasError, unknown
from atlas_core.robot import GRAVITY
from atlas_learn.envs.batch import squares
from atlas_learn.rl.task import Reward
from atlas_learn.tasks.velocity.recipe import RewardRow
from atlas_learn.tasks.velocity.state import LocomotionState

GROUP = "atlas_humanoid.rewards"  # the entry points of other packages' terms
EDGE = 0.03  # m by which the ground under a foot differs, from which that is an edge and no slope


def velocity_error(s: LocomotionState) -> Tensor:
    """Return the distance in m/s between the planar velocity and its command, smoothed."""
    return torch.sqrt(squares(s.mean_error[:, :2]))


def turn_error(s: LocomotionState) -> Tensor:
    """Return the difference in rad/s between the yaw rate and its command, smoothed."""
    return s.mean_error[:, 2].abs()


def footwork(s: LocomotionState, lowering: float = 0.0) -> Tensor:
    """Reward steps in time with the clock under a command, and standing without one.

    While the robot is unsettled, either is rewarded. A foot may step higher than the pattern.
    A crouch leaves less room to lift it, so a step may lose the share `lowering` for each m.
    """
    on_time = (s.contact == (s.swing == 0)).float().mean(dim=1)
    wanted = s.swing * (1 - lowering * s.crouch[:, None])
    clearance = exp(-squares((wanted - s.foot_height).relu() * (s.swing > 0)) / 0.002)
    marching, standing = (on_time + clearance) / 2, s.contact.float().mean(dim=1)
    return torch.where(s.commanded, marching, torch.maximum(standing, 0.9 * marching * s.unsettled))


def steadiness(s: LocomotionState) -> Tensor:
    """Reward a still base at rest. It is sharp at zero, or a sway in time with the clock stays."""
    speed = torch.sqrt(squares(s.velocity[:, :2]))
    return s.resting * (exp(-speed / 0.08) + exp(-torch.sqrt(squares(s.spin)) / 0.35)) / 2


def hard_landing(s: LocomotionState) -> Tensor:
    """Penalize a foot that comes down faster than 0.3 m/s near the ground."""
    return squares((s.foot_velocity[..., 2] + 0.3).clamp(-1.5, 0) * (s.foot_height < 0.025))


def overhang(s: LocomotionState) -> Tensor:
    """Penalize a foot that stands with an edge under its middle, or with only its end on a step."""
    is_off = (s.relief[..., 1:-1].abs() > EDGE).any(dim=2) | (s.foot_height > 2 * EDGE)
    return (is_off & s.contact).sum(dim=1).float()


def stumble(s: LocomotionState) -> Tensor:
    """Penalize the speed at which a heel or a toe nears a riser that it is too low to clear."""
    is_low = s.relief[..., ::3] > s.foot_height[..., None].relu() + EDGE
    forward = s.foot_velocity[..., 0].clamp(-2, 2)
    return (is_low * torch.stack([-forward, forward], dim=2).relu()).sum(dim=(1, 2))


def leaning(s: LocomotionState) -> Tensor:
    """Reward a roll into the turn. Pitch is freer, since launching and braking need it."""
    roll_error = s.gravity[:, 1] - s.velocity[:, 0] * s.velocity[:, 2] / GRAVITY
    return exp(-(roll_error**2) / 0.02 - s.gravity[:, 0] ** 2 / 0.3)


def velocity(s: LocomotionState, width: float = 0.5) -> Tensor:
    """Reward the planar velocity at this moment. Each `width` is the error that earns 1/e."""
    return exp(-squares((s.velocity - s.command)[:, :2]) / width**2)


def mean_velocity(s: LocomotionState, width: float = 0.25) -> Tensor:
    """Reward the smoothed velocity. It is sharp at zero, so that a small error still counts."""
    return exp(-velocity_error(s) / width)


def shortfall(s: LocomotionState, most: float = 1.0) -> Tensor:
    """Penalize the velocity error, with a slope far from the command, where the others are flat."""
    return velocity_error(s).clamp(max=most)


def height(s: LocomotionState, width: float = 0.06) -> Tensor:
    """Reward the commanded height."""
    return exp(-((s.height_error / width) ** 2))


REWARDS: dict[str, Callable[[LocomotionState], Tensor]] = {
    "alive": lambda s: torch.ones_like(s.climb),
    "velocity": velocity,
    "mean_velocity": mean_velocity,
    "shortfall": shortfall,
    "turn": lambda s: exp(-(((s.velocity - s.command)[:, 2] / 0.5) ** 2)),
    "mean_turn": lambda s: exp(-turn_error(s) / 0.25),
    "turn_shortfall": lambda s: turn_error(s).clamp(max=1),
    "height": height,
    "upright": lambda s: exp(-squares(s.gravity[:, :2]) / 0.14**2),
    "leaning": leaning,
    "footwork": footwork,
    "on_the_ground": lambda s: s.contact.all(dim=1).float(),
    "stillness": lambda s: s.resting * exp(-squares(s.joint_velocity) / 4),
    "steadiness": steadiness,
    "holding_still": lambda s: ~s.commanded * exp(-squares(s.velocity) / 0.01),
    "slouching": lambda s: ~s.commanded * s.gravity[:, 0].abs(),
    "off_centre": lambda s: s.resting * squares(s.capture_point),
    "untidy_stance": lambda s: ~s.commanded * squares(s.foot_gap[:, :2]).clamp(max=0.1),
    # Most falls begin with one foot catching the other.
    "narrow_stance": lambda s: (-s.foot_gap[:, 1] - 0.03).relu(),
    "splay": lambda s: s.foot_gap[:, :2].abs().sum(dim=1).clamp(max=0.5),
    "self_contact": lambda s: s.self_contact.float(),
    "shin_contact": lambda s: s.shin_contact.float(),
    "overhang": overhang,
    "stumble": stumble,
    "slip": lambda s: (squares(s.foot_velocity[..., :2]).clamp(max=2) * s.contact).sum(dim=1),
    "hard_landing": hard_landing,
    "foot_tilt": lambda s: s.foot_tilt.sum(dim=1),
    "hip_offsets": lambda s: squares(s.hip_offsets),
    "toe_angle": lambda s: s.hip_yaw.abs().sum(dim=1) * (2 - s.commanded.float()),
    "posture": lambda s: squares(s.upper_offsets),
    "tucked_arms": lambda s: (0.15 - s.arm_spread).relu().sum(dim=1),
    "rocking": lambda s: squares(s.spin[:, :2]),
    "bouncing": lambda s: s.climb**2,
    "end_stops": lambda s: (0.1 - s.end_stop_gap).relu().sum(dim=1),
    "heat": lambda s: squares(s.load),
    "hip_heat": lambda s: squares(s.hip_load),
    "action_change": lambda s: squares(s.action_change),
    "action_jerk": lambda s: squares(s.action_jerk),
}

# Each takes the state, and the limit that the recipe gives it.
TERMINATIONS: dict[str, Callable[[LocomotionState, float], Tensor]] = {
    "tilt": lambda s, limit: s.gravity[:, 2] > -math.cos(limit),  # rad
    "sag": lambda s, limit: s.height_error < -limit,  # m below the commanded height
    "shin_contact": lambda s, limit: s.shin_contact > limit,  # of 1 for a contact
    "overspeed": lambda s, limit: s.speed_share.amax(dim=1) > limit,  # a fault on the robot
}


def reward_table(rows: Mapping[str, RewardRow]) -> dict[str, Reward[LocomotionState]]:
    """Look up the terms of a recipe's rows, and give them their parameters."""
    table = {}
    for name, row in rows.items():
        term = _find_term(row.term or name)
        try:
            inspect.signature(term).bind(None, **row.parameters)
        except TypeError as error:
            raise AtlasError(f"rewards: {name}: parameters: {error}") from None
        table[name] = Reward(row.weight, partial(term, **row.parameters), row.ramped)
    return table


def _find_term(name: str) -> Callable[..., Tensor]:
    if name in REWARDS:
        return REWARDS[name]
    installed = entry_points(group=GROUP)
    if name not in installed.names:
        raise AtlasError(f"rewards: {unknown('term', name, [*REWARDS, *installed.names])}")
    try:
        return installed[name].load()
    except (ImportError, AttributeError) as error:
        raise AtlasError(f"rewards: the term '{name}' cannot be loaded: {error}") from None
