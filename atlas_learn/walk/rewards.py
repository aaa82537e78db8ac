"""What good walking is, as a table of weighted terms."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from atlas_core.arrays import Floats, Mask

STEP_HEIGHT = 0.09  # m
STANCE_WIDTH = 0.28  # m


@dataclass(frozen=True)
class Stride:
    """The true state after a step: a row a simulation, vectors in the heading frame."""

    command: Floats  # forward, sideways, turn
    velocity: Floats  # forward, sideways, turn
    smooth_velocity: Floats  # without the sway of the gait
    climb: Floats  # m/s
    height_error: Floats  # m
    gravity: Floats
    spin: Floats  # rad/s
    commanded: Mask  # asked to move
    unsettled: Mask  # lately moving or off balance, so that steps are in order
    swing: Floats  # of each foot: 0 when due on the floor, 1 at the top of its step
    contact: Mask
    foot_height: Floats  # m above where it is when planted
    foot_velocity: Floats
    foot_tilt: Floats  # squared sine
    foot_gap: Floats  # from the right foot to the left
    capture_point: Floats  # from midway between the feet
    hip_offsets: Floats  # rad, of the roll and yaw joints
    joint_velocity: Floats
    end_stop_gap: Floats  # rad
    load: Floats  # torque over continuous torque
    action_change: Floats
    action_jerk: Floats

    @property
    def resting(self) -> Floats:
        return np.where(self.unsettled, 0.0, 1.0)


def _squares(values: Floats) -> Floats:
    return np.asarray(np.einsum("...i,...i", values, values))


def velocity_error(s: Stride) -> Floats:
    return np.sqrt(_squares(s.smooth_velocity[:, :2] - s.command[:, :2]))


def turn_error(s: Stride) -> Floats:
    return np.abs(s.smooth_velocity[:, 2] - s.command[:, 2])


def footwork(s: Stride) -> Floats:
    """March to the clock under a command. Without one, stand; while unsettled, either will do."""

    def following(swing: Floats) -> Floats:
        on_time = (s.contact == (swing == 0)).mean(axis=1)
        clearance = np.exp(-_squares(s.foot_height - STEP_HEIGHT * swing) / 0.002)
        return np.asarray((on_time + clearance) / 2)

    marching, standing = following(s.swing), following(np.zeros_like(s.swing))
    return np.where(s.commanded, marching, np.maximum(standing, 0.9 * marching * s.unsettled))


def untidy_stance(s: Stride) -> Floats:
    offset = _squares(s.foot_gap[:, :2] - [0, STANCE_WIDTH])
    return np.where(s.commanded, 0.0, np.minimum(offset, 0.1))


def steadiness(s: Stride) -> Floats:
    """Sharp at zero, or the clock leaves a sway that costs too little to be unlearned."""
    speed = np.sqrt(_squares(s.velocity[:, :2]))
    return s.resting * (np.exp(-speed / 0.08) + np.exp(-np.abs(s.spin[:, 2]) / 0.25)) / 2


def hard_landing(s: Stride) -> Floats:
    return _squares(np.minimum(s.foot_velocity[..., 2] + 0.3, 0) * (s.foot_height < 0.025))


REWARDS: dict[str, tuple[float, Callable[[Stride], Floats]]] = {
    "alive": (2.6, lambda s: np.ones_like(s.climb)),
    "velocity": (1.0, lambda s: np.exp(-_squares((s.velocity - s.command)[:, :2]) / 0.25)),
    "mean_velocity": (1.2, lambda s: np.exp(-velocity_error(s) / 0.25)),
    # The two above go flat far from the command, where the policy would settle for a stroll.
    "shortfall": (-3.0, lambda s: np.minimum(velocity_error(s), 1.2)),
    "turn": (0.7, lambda s: np.exp(-((s.velocity - s.command)[:, 2] ** 2) / 0.25)),
    "mean_turn": (0.5, lambda s: np.exp(-turn_error(s) / 0.25)),
    "turn_shortfall": (-1.0, lambda s: np.minimum(turn_error(s), 1.0)),
    "height": (0.7, lambda s: np.exp(-((s.height_error / 0.06) ** 2))),
    "upright": (0.5, lambda s: np.exp(-_squares(s.gravity[:, :2]) / 0.02)),
    "footwork": (1.5, footwork),
    "stillness": (0.3, lambda s: s.resting * np.exp(-_squares(s.joint_velocity) / 4)),
    "steadiness": (1.5, steadiness),
    "fidgeting": (-0.5, lambda s: s.resting * np.minimum(_squares(s.spin), 0.5)),
    "off_centre": (-8.0, lambda s: s.resting * _squares(s.capture_point)),
    "untidy_stance": (-3.0, untidy_stance),
    # Most falls begin with one foot catching the other.
    "narrow_stance": (-14.0, lambda s: np.maximum(0.24 - s.foot_gap[:, 1], 0)),
    "slip": (-0.3, lambda s: (_squares(s.foot_velocity[..., :2]) * s.contact).sum(axis=1)),
    "hard_landing": (-0.5, hard_landing),
    "foot_tilt": (-1.0, lambda s: s.foot_tilt.sum(axis=1)),
    "hip_offsets": (-0.7, lambda s: _squares(s.hip_offsets)),
    "rocking": (-0.05, lambda s: _squares(s.spin[:, :2])),
    "bouncing": (-0.3, lambda s: s.climb**2),
    "end_stops": (-3.0, lambda s: np.maximum(0.15 - s.end_stop_gap, 0).sum(axis=1)),
    "heat": (-0.03, lambda s: _squares(s.load)),
}

# These grow with the curriculum: at full weight from the start they would stifle exploration.
POLISH: dict[str, tuple[float, Callable[[Stride], Floats]]] = {
    "action_change": (-0.02, lambda s: _squares(s.action_change)),
    "action_jerk": (-0.006, lambda s: _squares(s.action_jerk)),
}
