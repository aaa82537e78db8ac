"""The path of a robot's foot: a person's, made to stand still on the floor and to clear it."""

from dataclasses import dataclass

import numpy as np

from atlas_core.arrays import Floats, Mask
from atlas_data.motion.clip import about
from atlas_learn.retarget.anatomy import Foot
from atlas_learn.retarget.geometry import Z, bearing, cross, frame, length, turned
from atlas_learn.retarget.signals import RATE, derivative, ease, runs, smoothed

FLAT = 0.2  # rad of pitch that a planted foot ignores; beyond it, it rocks on its toe or heel
MAX_ROCK = 0.7  # rad
LIFT, LIFT_TIME = 0.035, 0.07  # m that a step clears the floor by, within this many s
LEAST_LIFT = 0.025  # m of that which the solver insists on
PEEL_TIME = 0.1  # s for which a foot that leaves or lands moves mostly up or down
FADE_TIME = 0.3  # s in which a foot in the air gets back to the person's path
ROLLS_BELOW = 0.03  # m; a wheel rolls where the person's foot stays this low


@dataclass(frozen=True)
class FootPath:
    position: Floats  # of the link's origin
    rotation: Floats  # of the segment's axes
    down: Mask
    lift: Floats  # m that it must clear the floor by


def foot_path(foot: Foot, sole: Floats, rotation: Floats, planted: Mask, low: Floats) -> FootPath:
    """`sole` is the middle of the person's sole and `low` the height of its lowest point."""
    middle = np.r_[foot.sole.mean(0), -foot.height]
    wanted = sole - rotation @ middle
    if foot.wheel is not None:  # it neither rocks nor tilts
        rotation = about("z", bearing(rotation))
        wanted = np.c_[sole[:, :2], low + foot.height]
    position, axes = wanted.copy(), rotation.copy()
    for stance in runs(planted):
        position[stance], axes[stance] = _stance(foot, wanted[stance], rotation[stance])
    down, lift = planted.copy(), np.zeros(len(planted))
    for step in runs(~planted):
        down[step] = foot.wheel is not None and low[step].max() < ROLLS_BELOW
        _join(position, wanted, step)
        _join(axes, rotation, step)
        axes[step] = frame(axes[step, :, 2], axes[step, :, 1])
        heights = position[step, 2:] + axes[step, 2] @ foot.spheres[:, :3].T - foot.spheres[:, 3]
        rise = ease(np.minimum(*_since_ends(step, len(down))) / LIFT_TIME)
        lift[step] = LEAST_LIFT * rise
        raised = np.maximum(heights.min(1), LIFT * rise) * ~down[step]
        position[step, 2] += raised - heights.min(1)
    if foot.wheel is not None:
        axes = _steered(position, axes, down & ~planted)
    return FootPath(position, axes, down, lift)


def _stance(foot: Foot, position: Floats, rotation: Floats) -> tuple[Floats, Floats]:
    """One place and heading on the floor, which the foot rocks about without slipping."""
    heading = np.exp(1j * bearing(rotation))
    level = about("z", np.angle(heading.sum()))
    ahead = (rotation[:, :2, 0] @ [1, 1j] / heading).real
    pitch = smoothed(np.arctan2(-rotation[:, 2, 0], ahead), 0.03)
    pitch = np.sign(pitch) * np.minimum(
        np.abs(pitch) * ease(np.abs(pitch) / FLAT / 2 - 0.5), MAX_ROCK
    )
    bottom = foot.spheres[(foot.spheres[:, 3] - foot.spheres[:, 2]).argmax()]
    edge = (
        np.where(pitch > 0, foot.sole[1, 0], foot.sole[0, 0])[:, None] * [1, 0, 0] + bottom[2] * Z
    )
    rocked = about("y", pitch)
    rolled = np.outer(pitch, [bottom[3], 0, 0])  # a round edge rolls along
    moved = (edge + rolled - turned(rocked, edge)) @ level.T
    place = np.average(position - moved, axis=0, weights=1 / (0.1 + np.abs(pitch)))
    return np.r_[place[:2], foot.height] + moved, level @ rocked


def _join(path: Floats, wanted: Floats, step: slice) -> None:
    """Fill in a step between two stances with the person's path, bent to meet both."""
    count = len(path)
    before, after = max(step.start - 1, 0), min(step.stop, count - 1)
    shape = (-1,) + (1,) * (path.ndim - 1)
    since, until = (times.reshape(shape) for times in _since_ends(step, count))
    span = (step.stop - step.start + 1) / RATE
    fade, peel = min(FADE_TIME, span), min(PEEL_TIME, span / 2)
    bent = wanted[step].copy()
    for end, time in ((before, since), (after, until)):
        bent += (path[end] - wanted[end]) * (1 - ease(time / fade))
    for end, time in ((before, since), (after, until)):
        bent += (path[end] - bent) * (1 - ease(time / peel))
    path[step] = bent


def _since_ends(step: slice, count: int) -> tuple[Floats, Floats]:
    """Seconds since the last stance and until the next, or infinity where there is none."""
    since = np.arange(1, step.stop - step.start + 1) / RATE
    return since + (0 if step.start else np.inf), since[::-1] + (0 if step.stop < count else np.inf)


def _steered(position: Floats, rotation: Floats, rolling: Mask) -> Floats:
    """A wheel turns to where it is about to roll, forwards or backwards."""
    velocity = derivative(position) * [1, 1, 0]
    ahead, yaw = rotation[..., 0], bearing(rotation)
    weights, turns = np.zeros((2, len(yaw)))
    for roll in runs(rolling):
        way, travel = velocity[roll], ahead[roll]
        doubled = np.unwrap(2 * np.arctan2(cross(travel, way)[:, 2], (travel * way).sum(1))) / 2
        weights[roll] = length(way) ** 2 + 1e-9
        turns[roll] = doubled - np.pi * np.round(np.average(doubled, weights=weights[roll]) / np.pi)
    steer = smoothed(weights * turns, 0.1, slope=False) / (
        smoothed(weights, 0.1, slope=False) + 0.005
    )
    return about("z", yaw + smoothed(steer, 0.04))
