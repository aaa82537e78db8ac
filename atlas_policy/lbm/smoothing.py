"""Minimum-jerk smoothing of the small steps that a network leaves after a prefix or a token.

It is for poses and limbs alone: a smoothed velocity would put the robot in the wrong place.
"""

from functools import cache

import numpy as np

from atlas_core.arrays import Floats
from atlas_core.msgs.topics import FRAME_RATE

JERK_WEIGHT = 10.0  # at 30 Hz; it halves a wave of 3.4 Hz, and takes 5% off 2 Hz
RAMP_STEPS = 16  # steps at 30 Hz after the prefix, over which the chunk comes to count in full


def smoothed(chunk: Floats, fixed: int, rate: float = FRAME_RATE) -> Floats:
    """Minimises Σ weight · (x - chunk)² + JERK_WEIGHT · Σ jerk(x)², and keeps the first rows.

    A prefix that is too short to show an acceleration is taken to follow a rest.
    """
    rest = max(3 - fixed, 0)
    padded = np.concatenate([chunk[[0] * rest], chunk])
    return (_smoother(len(padded), fixed + rest, rate) @ padded)[rest:]


@cache
def _smoother(steps: int, fixed: int, rate: float) -> Floats:
    same, after, pace = np.eye(steps), np.arange(steps) + 1 - fixed, rate / FRAME_RATE
    weight = np.diag(np.where(after > 0, np.minimum(after / (RAMP_STEPS * pace), 1) ** 4, 1))
    jerk = np.diff(same, 3, axis=0)
    normal = weight + JERK_WEIGHT * pace**6 * jerk.T @ jerk
    normal[:fixed] = same[:fixed]
    return np.linalg.solve(normal, weight)
