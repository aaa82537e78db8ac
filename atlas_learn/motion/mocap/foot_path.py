"""Foot skate cleanup: a person's foot path, made to stand still in stance and clear the floor."""

import numpy as np

from atlas_core.arrays import Floats, Mask
from atlas_learn import RATE
from atlas_learn.motion.anatomy import Foot
from atlas_learn.motion.geometry import X, Z, about, frame, rotated, yaw_of
from atlas_learn.motion.ik.wheels import steering
from atlas_learn.motion.mocap.foot_contacts import SHORTEST_GLIDE
from atlas_learn.motion.signals import runs, smoothed, smoothstep, without_short_runs

FLAT = 0.2  # rad of pitch that a planted foot ignores; beyond it, it rocks on its toe or heel
MAX_ROCK = 0.7  # rad
LIFT, LIFT_TIME = 0.035, 0.06  # m that a step clears the floor by, within this many s
LEAST_LIFT = 0.025  # m of that which the solver insists on
HOLD_TIME = 0.1  # s for which a foot that leaves or lands moves mostly up or down
FADE_TIME = 0.3  # s in which a foot in the air gets back to the person's path
ROLLS_BELOW = 0.03  # m; a wheel rolls where the person's foot stays this low


class FootPath:
    """The target pose of one foot in each frame, and whether it is `down`.

    `position` is the link's, and `rotation` is that of the segment's axes.
    """

    def __init__(
        self, foot: Foot, sole: Floats, rotation: Floats, low: Floats, planted: Mask
    ) -> None:
        """`sole` is the middle of the person's sole and `low` the height of its lowest point."""
        self.foot, self.down = foot, planted.copy()
        wanted = sole - rotation @ np.r_[foot.sole.mean(0), -foot.height]
        if foot.wheel is not None:  # it neither rocks nor tilts
            wanted, rotation = np.c_[sole[:, :2], low + foot.height], about("z", yaw_of(rotation))
        self.position, self.rotation = wanted.copy(), rotation.copy()
        for stance in runs(planted):
            self.position[stance], self.rotation[stance] = _stance(
                foot, wanted[stance], rotation[stance]
            )
        sliding = without_short_runs(~planted & (low < ROLLS_BELOW), SHORTEST_GLIDE, ends=False)
        for step in runs(~planted):
            _shift_to_stances(self.position, wanted, step)
            _shift_to_stances(self.rotation, rotation, step)
            _hold_ends(self.position[:, :2], step)
            _hold_ends(self.rotation, step)
            sliding[step] |= low[step].max() < ROLLS_BELOW
        self.rotation = frame(self.rotation[..., 2], self.rotation[..., 1])
        if foot.wheel is not None:
            yaw, rolling = steering(self.position, np.unwrap(yaw_of(self.rotation)), sliding)
            self.rotation, self.down = about("z", yaw), planted | rolling
        self.since, self.until = np.zeros((2, len(planted)))  # s from and to the floor
        for step in runs(~self.down):
            self.since[step], self.until[step] = _since_ends(step, len(planted))
        self.air_time = np.minimum(self.since, self.until)
        self._clear_floor()

    def rejoin(self) -> None:
        """Make each step meet its stances again, after positions were changed."""
        for step in runs(~self.down):
            _hold_ends(self.position[:, :2], step, HOLD_TIME / 2)
        self._clear_floor()

    def _clear_floor(self) -> None:
        spheres = self.foot.spheres
        bottoms = self.rotation[:, 2] @ spheres[:, :3].T - spheres[:, 3]
        heights = self.position[:, 2] + bottoms.min(1)
        raised = np.maximum(heights, LIFT * smoothstep(self.air_time / LIFT_TIME)) * ~self.down
        self.position[:, 2] += raised - heights


def swing_clearance(air_time: Floats) -> float:
    """The height (m) that IK keeps a foot at, `air_time` seconds from its nearest stance."""
    return LEAST_LIFT * float(smoothstep(air_time / LIFT_TIME))


def _stance(foot: Foot, position: Floats, rotation: Floats) -> tuple[Floats, Floats]:
    """One place and heading on the floor, which the foot rocks about without slipping."""
    heading = np.exp(1j * yaw_of(rotation))
    level = about("z", np.angle(heading.sum()))
    ahead = (rotation[:, :2, 0] @ [1, 1j] / heading).real
    pitch = smoothed(np.arctan2(-rotation[:, 2, 0], ahead), 0.03)
    pitch = np.clip(pitch * smoothstep((np.abs(pitch) - FLAT) / (2 * FLAT)), -MAX_ROCK, MAX_ROCK)
    *_, depth, radius = foot.spheres[(foot.spheres[:, 3] - foot.spheres[:, 2]).argmax()]
    edge = np.outer(np.where(pitch > 0, foot.sole[1, 0], foot.sole[0, 0]), X) + depth * Z
    rocked = about("y", pitch)
    rolled = np.outer(radius * pitch, X)  # a round edge rolls along
    moved = (edge + rolled - rotated(rocked, edge)) @ level.T
    place = np.average(position - moved, axis=0, weights=1 / (0.1 + np.abs(pitch)))
    return np.r_[place[:2], foot.height] + moved, level @ rocked


def _shift_to_stances(path: Floats, wanted: Floats, step: slice) -> None:
    """Shift a step, in place, by what the stances at its ends were shifted by."""
    for end, share in _fading(step, path, FADE_TIME, 1.0):
        path[step] += (path[end] - wanted[end]) * share


def _hold_ends(path: Floats, step: slice, seconds: float = HOLD_TIME) -> None:
    """Hold a step back at its ends, in place."""
    for end, share in _fading(step, path, seconds, 0.5):
        path[step] += (path[end] - path[step]) * smoothstep(share)


def _fading(step: slice, path: Floats, seconds: float, most: float) -> list[tuple[int, Floats]]:
    """For each end of a step, its frame and a weight that fades within `most` of the step."""
    seconds = min(seconds, most * (step.stop - step.start + 1) / RATE)
    ends = max(step.start - 1, 0), min(step.stop, len(path) - 1)
    shape = (-1,) + (1,) * (path.ndim - 1)
    times = _since_ends(step, len(path))
    return [
        (end, 1 - smoothstep(t / seconds).reshape(shape))
        for end, t in zip(ends, times, strict=True)
    ]


def _since_ends(step: slice, count: int) -> tuple[Floats, Floats]:
    """Seconds since the last stance and until the next, or infinity where there is none."""
    since = np.arange(1, step.stop - step.start + 1) / RATE
    return since + (0 if step.start else np.inf), since[::-1] + (0 if step.stop < count else np.inf)
