"""Cutting a motion, and putting its start at the origin."""

from dataclasses import replace

import numpy as np

from atlas_core.arrays import Floats
from atlas_data.motion import Motion
from atlas_data.motion.clip import about
from atlas_learn.motion.geometry import bearing, from_quaternions, to_quaternions
from atlas_learn.motion.signals import sample_times


def trimmed(motion: Motion, start: float | None, end: float | None) -> Motion:
    if start is None and end is None:
        return motion
    first, last = np.round(sample_times(motion.duration, start, end)[[0, -1]] * motion.rate)
    return motion.part(slice(int(first), int(last) + 1))


def at_origin(motion: Motion) -> Motion:
    """Moved along the floor to start at x = y = 0, facing +x."""
    origin = motion.base_position[0] * [1, 1, 0]
    yaw = _facing(from_quaternions(motion.base_orientation[0]))
    if np.abs([*origin, yaw]).max() < 1e-9:
        return motion
    turn = about("z", -yaw)

    def moved(position: Floats, orientation: Floats) -> tuple[Floats, Floats]:
        return (position - origin) @ turn.T, to_quaternions(turn @ from_quaternions(orientation))

    position, orientation = moved(motion.base_position, motion.base_orientation)
    if (thing := motion.object_pose) is not None:
        thing = np.hstack(moved(thing[:, :3], thing[:, 3:]))
    return replace(motion, base_position=position, base_orientation=orientation, object_pose=thing)


def _facing(rotation: Floats) -> Floats:
    """Where the x axis points; for a body that lies face up or down, what its y axis implies."""
    return (
        np.arctan2(rotation[1, 0], rotation[0, 0])
        if abs(rotation[2, 0]) < 0.7
        else bearing(rotation)
    )
