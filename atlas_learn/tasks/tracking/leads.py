"""Leads a motion in from standing and out to it, as a general tracker is trained and played."""

import numpy as np

from atlas_core.arrays import Floats, Mask
from atlas_core.errors import AtlasError
from atlas_core.robot import Robot
from atlas_data.motion import Motion
from atlas_learn import RATE
from atlas_learn.motion.kinematic_model import KinematicModel
from atlas_learn.tasks.tracking.reference import configuration, sampled
from atlas_policy.stopping import JOINTS, ORIENTATION, POSITION, to_a_stand
from atlas_policy.stream import check_continuity

ON_FLOOR = 0.01  # m


def check_streamable(motion: Motion, robot: Robot) -> None:
    """Refuse a motion that jumps, since its stream would stop there."""
    pose = sampled(motion, robot)[0]
    try:
        check_continuity(np.arange(len(pose)) / RATE, pose, robot, RATE)
    except AtlasError as error:
        raise AtlasError(
            f"{error}, which is too fast for this robot. The file may be damaged there"
        ) from None


def with_leads(motion: Motion, kinematics: KinematicModel) -> tuple[Motion, slice]:
    """Return the motion at the policy's rate with both leads, and the frames that are its own."""
    if not kinematics.floating:
        raise AtlasError(
            f"{kinematics.robot.path}: a tracker is for a robot that keeps its balance"
        )
    robot, (pose, contacts) = kinematics.robot, sampled(motion, kinematics.robot)
    (before, down_before), (after, down_after) = (_lead(pose[::way], kinematics) for way in (-1, 1))
    own = slice(len(before), len(before) + len(pose))
    pose = np.vstack([before[::-1], pose, after])
    contacts = {link: np.pad(on, (len(before), len(after))) for link, on in contacts.items()}
    for column, foot in enumerate(robot.file.feet):
        contacts[foot][: own.start] = down_before[::-1, column]
        contacts[foot][own.stop :] = down_after[:, column]
    names = robot.file.name, robot.file.configuration, robot.joints
    poses = pose[:, POSITION], pose[:, ORIENTATION], pose[:, JOINTS]
    return Motion(*names, RATE, *poses, contacts, source=motion.source), own


def _lead(pose: Floats, kinematics: KinematicModel) -> tuple[Floats, Mask]:
    """The frames to a stand, set on the floor, and which feet are on it. Flights fade out."""
    lead = to_a_stand(pose, RATE, kinematics.robot, kinematics.home[2])
    feet, heights = [kinematics.body(foot) for foot in kinematics.robot.file.feet], []
    for frame in (pose[-1], *lead):
        kinematics.set_qpos(configuration(kinematics, frame))
        heights.append([kinematics.height(foot) for foot in feet])
    lowest = np.min(heights, axis=1)
    nearness = np.linspace(1, 0, len(lowest)) ** 2
    sunk = np.minimum(lowest[0], 0) * nearness**4  # as the motion's last frame may be
    drop = (lowest - lowest.clip(min=0) * nearness - sunk)[1:]
    lead[:, 2] -= drop
    return lead, heights[1:] - drop[:, None] < ON_FLOOR
