"""Brings the upper body from whatever stance a walker left it in to the start of a motion."""

import numpy as np

from atlas_core.arrays import Floats, Mask

SPEED, MIN_TIME = 1.5, 0.3  # rad/s at most at which a joint closes its gap, and s at least


def blend_times(gap: Floats) -> Floats:
    """Return the time (s) for each joint that is `gap` (rad) from the motion's first frame."""
    # A smoothstep's speed peaks at 1.5 times its mean.
    return np.maximum(1.5 * np.abs(gap) / SPEED, MIN_TIME)


def remaining(time: float | Floats, duration: Floats) -> Floats:
    """Return the share of the stance that is left: a smoothstep from 1 to 0."""
    share = np.clip(time / duration, 0.0, 1.0)
    return 1 - share**2 * (3 - 2 * share)


class Blend:
    """Fades joint targets from the stance at the take-over to those of a tracking policy.

    The policy has the legs at once, since it must balance. What it observes is left as it is.
    """

    def __init__(self, first_frame: Floats, is_leg: Mask) -> None:
        self._first_frame, self._is_faded = first_frame, ~is_leg

    def start(self, time: float, stance: Floats) -> None:
        self._started, self._stance = time, stance
        self._times = blend_times(stance - self._first_frame)

    def duration(self, stance: Floats) -> float:
        """Return the time (s) that it takes from this stance."""
        return float(blend_times(self._is_faded * (stance - self._first_frame)).max())

    def targets(self, time: float, targets: Floats) -> Floats:
        share = self._is_faded * remaining(time - self._started, self._times)
        return targets + share * (self._stance - targets)
