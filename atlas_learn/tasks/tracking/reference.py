"""Prepares a motion for tracking: at the policy's rate, and led in from standing and out to it."""

from dataclasses import dataclass

import mujoco
import numpy as np

from atlas_core.arrays import Floats, Indices, Mask
from atlas_core.errors import AtlasError
from atlas_core.msgs.joint_order import arranged
from atlas_core.robot import Robot
from atlas_core.rotations import (
    in_heading_frame,
    quaternion_yaw,
    rotate_about_z,
    unflipped,
    wrap_where,
)
from atlas_data.motion import Motion
from atlas_learn import RATE
from atlas_learn.motion.kinematic_model import KinematicModel
from atlas_learn.motion.signals import resampled, smoothstep
from atlas_policy.stopping import JOINTS, ORIENTATION, POSITION

MAX_DURATION = 120.0  # s; the policy's file holds the whole reference
REST_BEFORE, REST_AFTER = 0.2, 0.6  # s of standing, which cover the hand-overs
AT_HOME = 0.03  # rad; a motion that starts or ends this near needs no lead


@dataclass(frozen=True)
class TrackingReference:
    """The motion to track, with a row for each frame. It starts at x = y = 0, facing +x."""

    kinematics: KinematicModel
    pose: Floats  # the base's position and orientation, then `robot.joints`
    velocity: Floats  # of the base in the world, its spin in its own frame, then the joints
    limbs: Floats  # m from the base to each foot and hand, along the world's axes
    contacts: dict[str, Mask]  # the feet first
    object_pose: Floats | None
    object_velocity: Floats | None
    targets: Floats  # of the joints, where the motion has them, and else NaN
    starts: tuple[int, ...] = (0,)  # the first frame of each clip, if it is a library

    @property
    def robot(self) -> Robot:
        return self.kinematics.robot

    @property
    def touching(self) -> Mask:
        """`contacts` as one array, with a column for each link."""
        return np.column_stack(list(self.contacts.values()))

    @property
    def frames(self) -> int:
        return len(self.pose)

    @property
    def last_frames(self) -> Indices:
        """For each frame, the last one of its clip."""
        ends = np.array([*self.starts[1:], self.frames])
        return np.repeat(ends - 1, ends - self.starts)

    @property
    def duration(self) -> float:
        return (self.frames - 1) / RATE


def configuration(kinematics: KinematicModel, pose: Floats) -> Floats:
    """Convert a row of a reference's `pose` to the kinematic model's qpos."""
    qpos = kinematics.home.copy()
    qpos[:7], qpos[kinematics.qpos_of] = pose[:7], pose[JOINTS]
    return qpos


def lowest_foot(kinematics: KinematicModel, pose: Floats) -> float:
    """Return the height of the feet's lowest point in this pose."""
    kinematics.set_qpos(configuration(kinematics, pose))
    feet = map(kinematics.body, kinematics.robot.file.feet)
    return min(float(kinematics.lowest_point(foot)[2]) for foot in feet)


def prepare(
    motion: Motion, kinematics: KinematicModel, lead_in: float, lead_out: float
) -> TrackingReference:
    """Resample a motion, and add leads of these seconds from standing and back to it.

    A lead of 0 leaves that end as it is, for a motion that does not start or end upright.
    """
    robot = kinematics.robot
    if not robot.file.floating:
        raise AtlasError(f"{robot.path}: tracking is for a robot that has to keep its balance")
    if motion.duration > MAX_DURATION:
        raise AtlasError(
            f"the reference lasts {motion.duration:.0f} s, and the limit is {MAX_DURATION:g}; "
            "choose a part with 'trim', or with `atlas retarget`"
        )
    frames, (pose, contacts) = _frames(motion), sampled(motion, robot)
    targets = np.full_like(pose[:, JOINTS], np.nan)
    if motion.joint_target is not None:
        turns = arranged(motion.joint_position[0], motion.joints, robot.joints) - pose[0, JOINTS]
        targets = arranged(
            motion.joint_target[_nearest_frames(motion)], motion.joints, robot.joints
        )
        targets = targets - turns * (robot.kp > 0)
    before = _lead(pose[::-1], kinematics, lead_in, REST_BEFORE)[::-1]
    after = _lead(pose, kinematics, lead_out, REST_AFTER)
    pose, padding = np.vstack([before, pose, after]), (len(before), len(after))
    contacts = {
        link: np.pad(touching, padding, constant_values=link in robot.file.feet)
        for link, touching in contacts.items()
    }
    origin, yaw = pose[0, POSITION] * [1, 1, 0], np.asarray(quaternion_yaw(pose[0, ORIENTATION]))
    pose, object_pose = _seen_from(pose, origin, yaw), motion.object_pose
    if object_pose is not None:
        object_pose = np.pad(_resampled(object_pose, frames), (padding, (0, 0)), mode="edge")
        object_pose = _seen_from(object_pose, origin, yaw)
    return TrackingReference(
        kinematics,
        pose,
        _velocity(pose),
        np.array([limb_offsets(kinematics, row) for row in pose]),
        contacts,
        object_pose,
        None if object_pose is None else _velocity(object_pose),
        np.pad(targets, (padding, (0, 0)), constant_values=np.nan),
    )


def sampled(motion: Motion, robot: Robot) -> tuple[Floats, dict[str, Mask]]:
    """Return a motion's poses and contacts at the policy's rate. The feet's contacts come first."""
    joints = arranged(motion.joint_position, motion.joints, robot.joints)
    joints = joints - (joints[0] - _nearest(joints[0], robot.home, robot))
    pose = np.hstack([motion.base_position, motion.base_orientation, joints])
    contacts = dict.fromkeys(robot.file.feet, np.zeros(motion.frames, bool)) | motion.contacts
    return _resampled(pose, _frames(motion)), {
        link: touching[_nearest_frames(motion)]
        for link, touching in contacts.items()
        if link in robot.file.feet or touching.any()
    }


def _frames(motion: Motion) -> Floats:
    """Where the policy's steps lie among the motion's frames."""
    return np.arange(max(round(motion.duration * RATE), 1) + 1) * motion.rate / RATE


def _nearest_frames(motion: Motion) -> Indices:
    return np.minimum(_frames(motion).round().astype(int), motion.frames - 1)


def _lead(pose: Floats, kinematics: KinematicModel, seconds: float, rest: float) -> Floats:
    """The frames that bring the robot from the last of `pose` to a stand, over its feet."""
    if seconds == 0:
        return pose[:0]
    robot, last = kinematics.robot, pose[-1]
    yaw = np.asarray(quaternion_yaw(last[ORIENTATION]))
    upright = rotate_about_z(np.array([1.0, 0, 0, 0]), yaw)
    stand = np.r_[last[POSITION], upright, _nearest(robot.home, last[JOINTS], robot)]
    feet = len(robot.file.feet)
    stand[:2] += (limb_offsets(kinematics, last) - limb_offsets(kinematics, stand))[:feet, :2].mean(
        axis=0
    )
    stand[2] = kinematics.home[2]
    speed = RATE * (last - pose[-2])[:2]
    if np.abs(np.r_[stand - last, speed / 10]).max() < AT_HOME:
        seconds = rest

    share = np.linspace(0, 1, max(round(seconds * RATE), 1) + 1)[1:, None]
    frames = _normalised(last + smoothstep(share) * (stand - last))
    if np.linalg.norm(speed) > 0.3:  # m/s; it cannot stop on the spot
        frames[:, :2] += speed * seconds * (share - share**2 / 2)
    frames[:, 2] -= [lowest_foot(kinematics, frame) for frame in frames]
    return np.vstack([frames, *[frames[-1]] * round(rest * RATE)])


def limb_offsets(kinematics: KinematicModel, pose: Floats) -> Floats:
    """Return the m from the base to each foot and hand in this pose, along the world's axes."""
    kinematics.set_qpos(configuration(kinematics, pose))
    links = *kinematics.robot.file.feet, *kinematics.robot.file.hands
    return kinematics.data.xpos[[kinematics.body(link) for link in links]] - pose[POSITION]


def _nearest(joints: Floats, near: Floats, robot: Robot) -> Floats:
    """`joints`, with whole turns added to the continuous ones to bring them closest to `near`."""
    return near + wrap_where(robot.continuous, joints - near)


def _resampled(pose: Floats, frames: Floats) -> Floats:
    pose, turns = pose.copy(), pose[:, ORIENTATION]
    pose[:, ORIENTATION] = unflipped(turns, turns[0])
    return _normalised(resampled(pose, np.arange(len(pose), dtype=float), frames))


def _normalised(pose: Floats) -> Floats:
    pose[:, ORIENTATION] /= np.linalg.norm(pose[:, ORIENTATION], axis=1, keepdims=True)
    return pose


def _seen_from(pose: Floats, origin: Floats, yaw: Floats) -> Floats:
    position = in_heading_frame(pose[:, POSITION] - origin, yaw)
    return np.hstack([position, rotate_about_z(pose[:, ORIENTATION], -yaw), pose[:, JOINTS]])


def _velocity(pose: Floats) -> Floats:
    rates, spin = np.gradient(pose, 1 / RATE, axis=0), np.zeros((len(pose), 3))
    for frame, row in enumerate(spin):
        earlier, later = max(frame - 1, 0), min(frame + 1, len(pose) - 1)
        mujoco.mju_subQuat(row, pose[later, ORIENTATION], pose[earlier, ORIENTATION])
        row *= RATE / (later - earlier)
    return np.hstack([rates[:, POSITION], spin, rates[:, JOINTS]])
