"""Shifting the centre of mass so that the robot's feet, which are not a person's, can carry it."""

from collections.abc import Sequence

import numpy as np

from atlas_core.arrays import Floats
from atlas_core.robot import GRAVITY
from atlas_data.motion.clip import about
from atlas_learn import RATE
from atlas_learn.motion.anatomy import Foot
from atlas_learn.motion.geometry import bearing, inverse, length, turned
from atlas_learn.motion.mocap.foot_path import FootPath
from atlas_learn.motion.signals import convolved, derivative, smoothed

USABLE = 0.4  # of a sole, about its middle
MAX_SHIFT = 0.15  # m, approached gently
MAX_ERROR = 0.15  # m; pressure further off than this is noise, or something else bears the weight


def balanced(
    centre: Floats, feet: Sequence[Foot], paths: Sequence[FootPath], trust: Floats
) -> Floats:
    """On an inverted pendulum of time constant τ the pressure acts at p = c - τ² c''. So moving p
    by d(t) moves c by d convolved with exp(-|t| / τ). `trust` is 0 where that model fails."""
    tau = np.sqrt(max(float(np.median(centre[:, 2])), 0.1) / GRAVITY)
    reach = round(5 * tau * RATE)
    kernel = np.exp(-np.abs(np.arange(-reach, reach + 1)) / RATE / tau)
    down = np.array([path.down for path in paths])
    trust = trust * down.any(0)
    centre = wanted = smoothed(centre, 0.03)
    for _ in range(4):
        acceleration = derivative(derivative(smoothed(centre, 0.05)))
        load = np.maximum(1 + acceleration[:, 2:] / GRAVITY, 0.3)
        pressure = (centre - centre[:, 2:] / GRAVITY * acceleration / load) * [1, 1, 0]
        error = _nearest_support(pressure, feet, paths) - pressure
        error *= (trust * np.minimum(1, MAX_ERROR / np.maximum(length(error), 1e-9)))[:, None]
        centre = centre + convolved(error * np.minimum(load, 1), kernel)
    shift = centre - wanted
    return wanted + shift / np.hypot(1, length(shift) / MAX_SHIFT)[:, None]


def _nearest_support(points: Floats, feet: Sequence[Foot], paths: Sequence[FootPath]) -> Floats:
    """On the line between the nearest point of each sole that is down."""
    nearest = []
    for foot, path in zip(feet, paths, strict=True):
        level, middle = about("z", bearing(path.rotation)), foot.sole.mean(0)
        local = turned(inverse(level), points - path.position)
        local[:, :2] = local[:, :2].clip(*(middle + USABLE * (foot.sole - middle)))
        nearest.append((path.position + turned(level, local)) * [1, 1, 0])
    left = np.where(paths[0].down[:, None], nearest[0], nearest[1])
    right = np.where(paths[1].down[:, None], nearest[1], nearest[0])
    share = ((points - left) * (right - left)).sum(1) / np.maximum(length(right - left) ** 2, 1e-9)
    return left + share.clip(0, 1)[:, None] * (right - left)
