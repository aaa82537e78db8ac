"""Takes the jitter out of a chunk, which a small network leaves from one step to the next."""

from functools import cache

import numpy as np

from atlas_core.arrays import Floats

STIFFNESS = 10.0  # the weight of the jerk; it halves a wave of 3.4 Hz, and hardly touches 2 Hz


def smoothed(chunk: Floats, fixed: int) -> Floats:
    """Minimises |x - chunk|² + STIFFNESS · |third differences of x|², keeping the first rows."""
    return _smoother(len(chunk), fixed) @ chunk


@cache
def _smoother(steps: int, fixed: int) -> Floats:
    same = np.eye(steps)
    jerk = np.diff(same, 3, axis=0)
    normal = same + STIFFNESS * jerk.T @ jerk
    normal[:fixed] = same[:fixed]
    return np.linalg.inv(normal)
