"""The poses that a group of joints is led through, and the slow motion between them."""

import math
from collections.abc import Sequence

import numpy as np

from atlas_core.arrays import Floats
from atlas_core.robot import Robot
from atlas_learn.identify.selftest.collisions import CLEARANCE, CollisionChecker

SPEED = 0.5  # rad/s at most, as `hold` moves
RAMP_TIME = 0.4  # s to reach that speed
SWING = 0.7  # rad either side of the starting pose, at most
MIN_SWING = 0.15  # rad that a joint needs to show that it follows
ZERO_ERROR = math.radians(10)  # the path keeps clear with any one joint this far off
STOP_ROOM = 0.25  # rad kept from an end stop, or a quarter of a short range
WAYPOINTS = 4
PROBE = 0.1  # rad between two checks for collision
IMPOSSIBLE = 0.02  # m of overlap at the start: a robot with that fault would not have got there
GRAZE = 0.002  # m by which links that are near already may come nearer


def plan_path(
    robot: Robot, shapes: CollisionChecker, start: Floats, joints: Sequence[int]
) -> list[Floats]:
    """Poses from `start` out and back the same way, so that friction acts in both directions.

    The joints move together, each in a pattern of its own, so that gravity meets every link from
    several sides. A joint goes only as far as is clear whichever one of them is reversed or
    mis-zeroed. If that leaves it no room, it moves by MIN_SWING where a sound robot is clear.
    """
    room = np.minimum(STOP_ROOM, (robot.upper - robot.lower) / 4)
    lowest, highest = robot.lower + room, robot.upper - room
    least = np.minimum(MIN_SWING, room)
    sound = _calibrations(len(start), [])
    faulty = [
        (signs, zeros)
        for signs, zeros in _calibrations(len(start), joints)
        if min(shapes.gaps(signs * start - zeros).values(), default=0) > -IMPOSSIBLE
    ]
    poses = [start]
    for waypoint in range(WAYPOINTS):
        before, pose = poses[-1], poses[-1].copy()
        for order, joint in enumerate(joints):
            way = (-1) ** (waypoint // (1 + order % 2) + order // 2)
            wide = [way * SWING, way * SWING / 2, -way * SWING, -way * SWING / 2]
            narrow = [0, way * MIN_SWING, -way * MIN_SWING]
            tries = [(swing, faulty) for swing in wide + narrow]
            if waypoint == WAYPOINTS - 1 and all(each[joint] == start[joint] for each in poses):
                tries += [(swing, sound) for swing in narrow]
            for swing, calibrations in tries:
                goal = pose.copy()
                goal[joint] = np.clip(start[joint] + swing, lowest[joint], highest[joint])
                is_a_move = abs(goal[joint] - before[joint]) > 0.9 * least[joint]
                if not (is_a_move and _is_allowed(shapes, before, goal)):
                    continue
                if all(_is_clear(shapes, before, goal, *c) for c in calibrations):
                    pose = goal
                    break
        poses.append(pose)
    return poses + poses[-2::-1]


def interpolate(start: Floats, end: Floats, period: float) -> Floats:
    """A pose for every `period`, along a straight line with a trapezoidal speed."""
    duration = np.abs(end - start).max() / SPEED + RAMP_TIME
    time = np.arange(period / 2, duration, period)
    progress = np.cumsum(np.minimum(np.minimum(time, duration - time), RAMP_TIME))
    return start + np.outer(progress / progress[-1], end - start)


def _calibrations(count: int, joints: Sequence[int]) -> list[tuple[Floats, Floats]]:
    """Signs and zeros, for true angle = sign * reading - zero: sound, then with one joint wrong."""
    signs, zeros = np.ones(count), np.zeros(count)
    units = np.eye(count)[list(joints)]
    wrong_zeros = [(signs, way * ZERO_ERROR * unit) for unit in units for way in (-1, 1)]
    return [(signs, zeros), *((signs - 2 * unit, zeros) for unit in units), *wrong_zeros]


def _is_allowed(shapes: CollisionChecker, start: Floats, end: Floats) -> bool:
    """Whether the controller lets it move so. A joint that it held back would seem to stall."""
    before, steps = shapes.guard.crowded(start), math.ceil(2 * np.abs(end - start).max() / PROBE)
    poses = np.linspace(end, start, steps, endpoint=False)
    return all(shapes.guard.crowded(pose) <= before for pose in poses)


def _is_clear(
    shapes: CollisionChecker, start: Floats, end: Floats, signs: Floats, zeros: Floats
) -> bool:
    """Whether the line keeps CLEARANCE, or for links that begin nearer, what they began with."""
    allowed = shapes.gaps(signs * start - zeros)
    steps = math.ceil(np.abs(end - start).max() / PROBE)
    return all(
        gap > allowed.get(pair, CLEARANCE / 2) - GRAZE
        for pose in np.linspace(end, start, steps, endpoint=False)
        for pair, gap in shapes.gaps(signs * pose - zeros).items()
    )
