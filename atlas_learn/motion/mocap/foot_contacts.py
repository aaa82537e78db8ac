"""Foot contact detection: where the floor is in a clip, and when each foot stands on it."""

import numpy as np

from atlas_core.arrays import Floats, Mask
from atlas_core.errors import AtlasError
from atlas_learn import RATE
from atlas_learn.motion.geometry import Z, length, yaw_of
from atlas_learn.motion.mocap.human_motion import HumanMotion
from atlas_learn.motion.mocap.skeleton import SIDES
from atlas_learn.motion.signals import (
    derivative,
    resampled,
    runs,
    smoothed,
    smoothstep,
    windows,
    without_short_runs,
)

MAX_UNEVENNESS = 0.3  # m by which a badly calibrated floor may seem to rise and fall
LOW, SLOW = 0.045, 0.4  # m and m/s of a sole that is planted
ON_FLOOR = 0.02  # m; the lowest point of a body is on the floor below this
GLIDE = 0.12  # m/s up to which a planted foot's motion is noise, or its rolling
TREADMILL = 0.35  # m/s of steady gliding
MAX_DRIFT, MAX_TURN = 0.12, 0.7  # m and rad that a planted foot may creep before it must step
SHORTEST_STANCE, SHORTEST_STEP, SHORTEST_GLIDE = 4, 8, 15  # frames


def on_level_floor(human: HumanMotion) -> HumanMotion:
    """Shift each frame so that the floor is at z = 0. Captured floors tilt, drift and jump."""
    contact_points = human.contact_points()
    frames, which = np.arange(len(contact_points)), contact_points[..., 2].argmin(1)
    lowest, velocity = contact_points[frames, which, 2], _velocities(contact_points)[frames, which]
    nearby = windows(lowest, 0.5)  # a flight lasts no more than a second
    down = (lowest < nearby.min(1) + 0.03) & (np.abs(velocity[:, 2]) < 0.3)
    down |= _pushing(human) & (lowest < nearby.min(1) + 0.2) & (np.abs(velocity[:, 2]) < 0.5)
    down |= without_short_runs(length(velocity) < 0.25, round(0.2 * RATE))
    floor = floor_under(lowest, down)
    return human.moved(lambda points: points - floor[:, None] * Z)


def floor_under(lowest: Floats, down: Mask, rate: float = RATE) -> Floats:
    """The floor's height in each frame, from the body's lowest point while that is `down`."""
    frames = np.arange(len(lowest))
    down = down | (frames == lowest.argmin())
    floor = smoothed(resampled(lowest[down], frames[down], frames), 0.05, rate, slope=False)
    if (unevenness := np.ptp(np.quantile(floor, [0.02, 0.98]))) > MAX_UNEVENNESS:
        when = np.argmax(np.abs(floor - floor[0]) > MAX_UNEVENNESS / 2) / rate
        raise AtlasError(
            f"the ground is not level: from {when:.1f} s on it varies by {unevenness:.2f} m, as on "
            "stairs. Only a level floor is supported; trim the clip, or check the up axis"
        )
    return floor


def without_gliding(human: HumanMotion) -> HumanMotion:
    """Shift each frame so that the supporting foot stays in place.

    A clip that was made on the spot, or on a treadmill, comes out travelling.
    """
    contact_points = human.contact_points()
    heights, velocities = contact_points[..., 2], _velocities(contact_points) * [1, 1, 0]
    speeds = np.where(heights < LOW, length(velocities), np.inf)
    glide = velocities[np.arange(len(speeds)), speeds.argmin(1)]
    down = np.flatnonzero(heights.min(1) < max(heights.min(), 0) + ON_FLOOR)
    glide = np.median(windows(glide[down], 0.1), axis=-1)  # landings and take-offs are outliers
    glide *= smoothstep(length(glide) / GLIDE - 1)[:, None]
    glide = resampled(glide, down, np.arange(len(speeds)))
    drift = smoothed(glide, 0.06, slope=False).cumsum(0) / RATE
    if length(np.median(glide, axis=0)) < TREADMILL:  # slips alone must not add up to a journey
        drift -= smoothed(drift, 0.5)
    return human.moved(lambda points: points - drift)


def stances(human: HumanMotion, *, can_roll: bool) -> dict[str, Mask]:
    """Find the frames in which each foot is planted, by side.

    A foot that slides or spins on the floor is given short steps instead, unless it can roll.
    """
    # By side, by frame, and by heel or ball.
    soles = human.contact_points()[:, :4].reshape(-1, 2, 2, 3).swapaxes(0, 1)
    lows, planted = soles[..., 2].min(2), _resting(human)
    balls = [smoothed(sole[:, 1, :2], 0.04) for sole in soles]
    for down, low, ball in zip(planted, lows, balls, strict=True):
        for gap in runs(~down):  # a foot that goes nowhere has not stepped
            way = ball[max(gap.start - 1, 0) : gap.stop + 1]
            down[gap] = low[gap].max() < LOW and np.ptp(way, axis=0).max() < 0.05
    for gap in runs(~(planted[0] | planted[1])):
        if lows[:, gap].min(0).max() < 1.5 * ON_FLOOR:  # no flight, but a scuff
            planted[lows[:, gap].mean(1).argmin()][gap] = True
    for down, ball in zip(planted, balls, strict=True):
        if can_roll:
            gliding = length(derivative(smoothed(ball, 0.1))) > 2 * GLIDE
            down &= ~without_short_runs(gliding & down, SHORTEST_GLIDE, ends=False)
        brief = ~down & ~without_short_runs(~down, SHORTEST_STANCE)
        for gap in runs(brief):  # too short a step to get anywhere
            down[max(gap.start - 1, 0) : gap.stop + 1] = False
        down &= without_short_runs(down, SHORTEST_STANCE)
    for side, down, other, ball in zip(SIDES, planted, planted[::-1], balls, strict=True):
        _add_steps(down, other, ball, np.unwrap(yaw_of(human.frames[f"{side}_foot"])))
    return dict(zip(SIDES, planted, strict=True))


def _resting(human: HumanMotion) -> list[Mask]:
    """For each foot: when its heel or its ball is low and slow, or has to be carrying the body."""
    contact_points, pushing = human.contact_points(), _pushing(human)[:, None]
    heights, speeds = contact_points[..., 2], length(_velocities(contact_points))
    is_lowest = heights <= heights.min(1, keepdims=True)
    carries = is_lowest & (pushing | ((heights < ON_FLOOR) & (speeds < 3 * SLOW)))
    resting = (heights < LOW) & ((speeds < SLOW) | carries)
    return [resting[:, heel] | resting[:, heel + 1] for heel in (0, 2)]


def _add_steps(down: Mask, other: Mask, ball: Floats, yaw: Floats) -> None:
    """Lift a foot that has crept too far. With the other up that is a hop, so it waits longer."""
    for stance in runs(down):
        since = stance.start
        for i in range(stance.start + SHORTEST_STEP, stance.stop):
            if i < since + SHORTEST_STEP:
                continue
            step = slice(i - SHORTEST_STEP // 2, min(i + SHORTEST_STEP // 2, stance.stop))
            drift, turn = length(ball[i] - ball[since]), abs(yaw[i] - yaw[since])
            if max(drift / MAX_DRIFT, turn / MAX_TURN) > (1 if other[step].all() else 2.5):
                since = step.stop if step.stop + SHORTEST_STANCE <= stance.stop else stance.stop
                down[step.start : since] = False


def _pushing(human: HumanMotion) -> Mask:
    """When the body speeds up upwards, which it cannot do in the air."""
    return derivative(derivative(smoothed(human.com()[:, 2], 0.04))) > 2.0


def _velocities(points: Floats) -> Floats:
    return derivative(smoothed(points, 0.025))
