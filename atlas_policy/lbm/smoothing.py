"""Takes out the small steps that a network leaves after a prefix, and between its tokens.

It is for poses alone: a bridged velocity would put the robot in the wrong place.
"""

from functools import cache

import numpy as np

from atlas_core.arrays import Floats

STIFFNESS = 10.0  # the weight of the jerk; it halves a wave of 3.4 Hz, and takes 5% off 2 Hz
BRIDGE = 16  # steps after the prefix over which the chunk comes to count in full


def smoothed(chunk: Floats, fixed: int) -> Floats:
    """Minimises Σ trust · (x - chunk)² + STIFFNESS · Σ jerk(x)², and keeps the first rows.

    A prefix that is too short to show an acceleration is taken to follow a rest.
    """
    rest = max(3 - fixed, 0)
    padded = np.concatenate([chunk[[0] * rest], chunk])
    return (_smoother(len(padded), fixed + rest) @ padded)[rest:]


@cache
def _smoother(steps: int, fixed: int) -> Floats:
    same, after = np.eye(steps), np.arange(steps) + 1 - fixed
    trust = np.diag(np.where(after > 0, np.minimum(after / BRIDGE, 1) ** 4, 1))
    jerk = np.diff(same, 3, axis=0)
    normal = trust + STIFFNESS * jerk.T @ jerk
    normal[:fixed] = same[:fixed]
    return np.linalg.solve(normal, trust)
