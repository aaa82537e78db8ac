"""The joint angles and link names that an animation's keys state, before any IK."""

from collections.abc import Iterable
from contextlib import AbstractContextManager
from fnmatch import filter as matching

import numpy as np

from atlas_core.arrays import Floats
from atlas_core.errors import AtlasError, naming, unknown
from atlas_core.robot import Robot
from atlas_data.motion.animation import MAX_FIGURE, Animation, Key


def written_poses(animation: Animation, robot: Robot) -> Floats:
    """Return a row of joint angles (rad) for each key, checked against the joint limits."""
    poses = [robot.home]
    for key in animation.keys:
        with naming_key(key):
            poses.append(_written_joints(animation, key, poses[-1], robot))
    return np.array(poses[1:])


def matching_links(patterns: Iterable[str], links: list[str]) -> set[str]:
    """Find the links that fit these glob patterns. A pattern that fits none is an error."""
    found = set[str]()
    for pattern in patterns:
        if not (fitting := matching(links, pattern)):
            raise AtlasError(unknown("link with a shape", pattern, links))
        found.update(fitting)
    return found


def naming_key(key: Key) -> AbstractContextManager[None]:
    """Prefix the errors that are raised inside with the key's time."""
    return naming(f"the key at {key.time:g} s")


def _written_joints(animation: Animation, key: Key, before: Floats, robot: Robot) -> Floats:
    own = animation.poses

    def posed(table: dict[str, float], others: Floats) -> Floats:
        return robot.posed(
            {name: animation.radian * angle for name, angle in table.items()}, others
        )

    if key.pose in own:
        before = posed(own[key.pose], robot.home)
    elif key.pose is not None:
        if key.pose not in robot.poses:
            raise AtlasError(unknown("pose", key.pose, [*own, *robot.poses]))
        before = robot.poses[key.pose]
    angles = posed(key.joints, before)
    limits = np.array([robot.lower, robot.upper]).clip(-MAX_FIGURE, MAX_FIGURE)
    for j in np.flatnonzero(np.abs(angles - angles.clip(*limits)) > 1e-9):
        angle, low, high = np.r_[angles[j], limits[:, j]] / animation.radian
        raise AtlasError(
            f"'{robot.joints[j]}' is at {angle:.4g}, outside {low:.4g} to {high:.4g} "
            + animation.angles
        )
    return angles
