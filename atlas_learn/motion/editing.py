"""Edits of a finished motion: trimming, moving it to the origin, and labelling its contacts."""

from dataclasses import replace

import numpy as np

from atlas_core.arrays import Floats
from atlas_data.motion import Motion
from atlas_learn.motion.geometry import about, from_quaternions, to_quaternions, yaw_of
from atlas_learn.motion.kinematic_model import KinematicModel
from atlas_learn.motion.signals import sample_times, without_short_runs

ON_FLOOR = 0.008  # m, which allows for a log's noise
BRIEFEST = 3  # frames


def trimmed(motion: Motion, start: float | None, end: float | None) -> Motion:
    """Return the part of a motion between two times (s). None leaves that end as it is."""
    if start is None and end is None:
        return motion
    first, last = np.round(sample_times(motion.duration, start, end)[[0, -1]] * motion.rate)
    return motion.part(slice(int(first), int(last) + 1))


def at_origin(motion: Motion) -> Motion:
    """Move a motion along the floor so that it starts at x = y = 0, facing +x."""
    origin = motion.base_position[0] * [1, 1, 0]
    yaw = _facing(from_quaternions(motion.base_orientation[0]))
    if np.abs([*origin, yaw]).max() < 1e-9:
        return motion
    turn = about("z", -yaw)

    def moved(position: Floats, orientation: Floats) -> tuple[Floats, Floats]:
        return (position - origin) @ turn.T, to_quaternions(turn @ from_quaternions(orientation))

    position, orientation = moved(motion.base_position, motion.base_orientation)
    if (object_pose := motion.object_pose) is not None:
        object_pose = np.hstack(moved(object_pose[:, :3], object_pose[:, 3:]))
    return replace(
        motion, base_position=position, base_orientation=orientation, object_pose=object_pose
    )


def _facing(rotation: Floats) -> Floats:
    """Where the x axis points; for a body that lies face up or down, what its y axis implies."""
    is_upright = abs(rotation[2, 0]) < 0.7
    return np.arctan2(rotation[1, 0], rotation[0, 0]) if is_upright else yaw_of(rotation)


def with_contacts(motion: Motion, kinematics: KinematicModel) -> Motion:
    """Add contact labels for the feet and for any link that touches the floor. Labels that the
    motion has already are kept."""
    if not kinematics.floating:
        return motion
    down = np.zeros((kinematics.model.nbody, motion.frames), bool)
    for i, qpos in enumerate(kinematics.configurations(motion)):
        kinematics.set_qpos(qpos)
        gaps = kinematics.near_contacts()
        down[gaps.bodies.max(1)[(gaps.bodies.min(1) == 0) & (gaps.widths < ON_FLOOR)], i] = True
    bridged = [~without_short_runs(~without_short_runs(row, BRIEFEST), BRIEFEST) for row in down]
    found = {kinematics.model.body(body).name: frames for body, frames in enumerate(bridged)}
    feet = {link: found[link] for link in kinematics.robot.file.feet}
    others = {link: frames for link, frames in found.items() if frames.any()}
    return replace(motion, contacts=feet | others | motion.contacts)
