"""Observation terms, written once for training and for running.

Every array has a leading batch axis, and may be numpy's or torch's. To add a term, add a
function here and a row to `TERMS`.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from atlas_core.arrays import Array
from atlas_core.errors import AtlasError
from atlas_core.rotations import wrap_where


@dataclass(slots=True)
class Senses:
    """All that a policy may know. Vectors are in the frame of the IMU."""

    joint_position: Array  # rad
    joint_velocity: Array  # rad/s
    angular_velocity: Array  # rad/s
    gravity: Array  # unit vector, pointing down
    linear_velocity: Array  # m/s, estimated
    velocity_command: Array  # forward and sideways in m/s, turn in rad/s
    height_command: Array  # m, one column
    last_action: Array
    time: Array  # s since the policy took over, one column
    start_direction: Array = None  # level unit vector, where the base faced as the policy took over


@dataclass(frozen=True, slots=True)
class Binding:
    """One observation's settings, resolved against a robot."""

    xp: Any  # the array namespace
    columns: Array  # of its joints in `Senses`
    defaults: Array
    continuous: Array  # 1 for a joint without end stops, else 0
    period: float | None
    radius: float | None


def joint_position(senses: Senses, term: Binding) -> Array:
    """Relative to the default pose, and wrapped, so that the tenth turn looks like the first."""
    return wrap_where(term.continuous, senses.joint_position[:, term.columns] - term.defaults)


def joint_direction(senses: Senses, term: Binding) -> Array:
    """Cosines, then sines: for a joint that turns right round, which a wrapped angle jumps on."""
    return _cos_sin(senses.joint_position[:, term.columns] - term.defaults, term)


def gait_clock(senses: Senses, term: Binding) -> Array:
    """Cosines, then sines, of the left and right leg's phases, which start at 0 and π."""
    if term.period is None:
        raise AtlasError("the term 'gait_clock' needs a 'period'")
    left = senses.time * (math.tau / term.period)
    return _cos_sin(term.xp.concat([left, left + math.pi], axis=1), term)


def rolling_error(senses: Senses, term: Binding) -> Array:
    """How much faster than the forward command its wheels roll, on average."""
    if term.radius is None:
        raise AtlasError("the term 'rolling_error' needs a 'radius'")
    spin = term.xp.mean(senses.joint_velocity[:, term.columns], axis=1, keepdims=True)
    return term.radius * spin - senses.velocity_command[:, :1]


def _cos_sin(angles: Array, term: Binding) -> Array:
    return term.xp.concat([term.xp.cos(angles), term.xp.sin(angles)], axis=1)


TERMS: dict[str, Callable[[Senses, Binding], Array]] = {
    "angular_velocity": lambda senses, _: senses.angular_velocity,
    "gravity": lambda senses, _: senses.gravity,
    "start_direction": lambda senses, _: senses.start_direction,
    "linear_velocity": lambda senses, _: senses.linear_velocity,
    "joint_position": joint_position,
    "joint_direction": joint_direction,
    "joint_velocity": lambda senses, term: senses.joint_velocity[:, term.columns],
    "velocity_command": lambda senses, _: senses.velocity_command,
    "height_command": lambda senses, _: senses.height_command,
    "rolling_error": rolling_error,
    "last_action": lambda senses, _: senses.last_action,
    "gait_clock": gait_clock,
    "time": lambda senses, _: senses.time,
}
