"""Shifts the centre of mass so that the zero-moment point (ZMP) stays under the robot's feet."""

from collections.abc import Sequence

import numpy as np

from atlas_core.arrays import Floats
from atlas_core.robot import GRAVITY
from atlas_learn import RATE
from atlas_learn.motion.anatomy import Foot
from atlas_learn.motion.geometry import about, inverse, length, rotated, yaw_of
from atlas_learn.motion.mocap.foot_path import FootPath
from atlas_learn.motion.signals import convolved, derivative, smoothed

USABLE = 0.4  # of a sole, about its middle
MAX_SHIFT = 0.15  # m, approached gently
MAX_ERROR = 0.15  # m; pressure further off than this is noise, or something else bears the weight


def balanced_com(
    com: Floats, feet: Sequence[Foot], paths: Sequence[FootPath], trust: Floats
) -> Floats:
    """Correct a path of the centre of mass, on the linear inverted pendulum model.

    With the time constant τ, the ZMP is p = c - τ² c''. So moving p by d(t) moves c by d convolved
    with exp(-|t| / τ). `trust` is 0 in the frames where that model fails.
    """
    tau = np.sqrt(max(float(np.median(com[:, 2])), 0.1) / GRAVITY)
    reach = round(5 * tau * RATE)
    kernel = np.exp(-np.abs(np.arange(-reach, reach + 1)) / RATE / tau)
    down = np.array([path.down for path in paths])
    trust = trust * down.any(0)
    com = wanted = smoothed(com, 0.03)
    for _ in range(4):
        acceleration = derivative(derivative(smoothed(com, 0.05)))
        load = np.maximum(1 + acceleration[:, 2:] / GRAVITY, 0.3)
        pressure = (com - com[:, 2:] / GRAVITY * acceleration / load) * [1, 1, 0]
        error = _nearest_support(pressure, feet, paths) - pressure
        error *= (trust * np.minimum(1, MAX_ERROR / np.maximum(length(error), 1e-9)))[:, None]
        com = com + convolved(error * np.minimum(load, 1), kernel)
    shift = com - wanted
    return wanted + shift / np.hypot(1, length(shift) / MAX_SHIFT)[:, None]


def _nearest_support(points: Floats, feet: Sequence[Foot], paths: Sequence[FootPath]) -> Floats:
    """On the line between the nearest point of each sole that is down."""
    nearest = []
    for foot, path in zip(feet, paths, strict=True):
        level, middle = about("z", yaw_of(path.rotation)), foot.sole.mean(0)
        local = rotated(inverse(level), points - path.position)
        local[:, :2] = local[:, :2].clip(*(middle + USABLE * (foot.sole - middle)))
        nearest.append((path.position + rotated(level, local)) * [1, 1, 0])
    left = np.where(paths[0].down[:, None], nearest[0], nearest[1])
    right = np.where(paths[1].down[:, None], nearest[1], nearest[0])
    share = ((points - left) * (right - left)).sum(1) / np.maximum(length(right - left) ** 2, 1e-9)
    return left + share.clip(0, 1)[:, None] * (right - left)
