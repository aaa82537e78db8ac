"""Measuring, sending and overhearing the task-space command, as rows of `Columns`."""

from collections.abc import Callable, Sequence

import numpy as np
import pinocchio
from transforms3d.quaternions import mat2quat, quat2mat

from atlas_core.arrays import Floats
from atlas_core.errors import AtlasError
from atlas_core.msgs import topics
from atlas_core.msgs.bus import Bus, unread
from atlas_core.msgs.command_columns import BASE, FRAME, POSE, Columns
from atlas_core.msgs.joint_order import arranged_state
from atlas_core.msgs.types import HEADING, ODOM, JointState, JointValues, Odometry, PoseTarget
from atlas_core.robot import Robot
from atlas_core.robot.rigid_body import BaseHeight, RigidBody
from atlas_core.rotations import heading, in_heading_frame, rotate_about_z


def robot_type(robot: Robot) -> str:
    """The name of this embodiment in datasets and LBM contracts."""
    return f"{robot.file.name}_{robot.file.configuration}"


def command_columns(robot: Robot, *, walking: bool = False, joints: Sequence[str] = ()) -> Columns:
    """A robot's columns. `walking` is the mixed mode: the base is steered, and the feet are not.

    With `joints`, which are patterns, the command is in joint space and has no poses.
    """
    if joints:
        driven = [name for name in robot.matching(joints) if name not in robot.urdf.passive]
        return Columns([*driven, *(BASE if walking else ())])
    if not robot.target_frames:
        raise AtlasError(f"{robot.path}: task-space commands need 'targets' in the robot file")
    parts = [part for part in robot.target_frames if not (walking and part in topics.FEET)]
    placed = {j for frame in robot.target_frames.values() for j in robot.urdf.joints_above(frame)}
    others = [name for name in robot.joints if name not in (*placed, *robot.leg_joints)]
    poses = [f"{part}.{axis}" for part in parts for axis in POSE]
    return Columns([*poses, *others, *(BASE if walking else ())])


class Proprioception:
    """Measures the command's columns, from the joint states and the state estimate.

    Heights are above the lowest foot, as those of targets are, however far `odom` has climbed.
    """

    def __init__(self, robot: Robot, columns: Columns, bus: Bus) -> None:
        self._robot, self._columns, self._body = robot, columns, RigidBody(robot, floating=False)
        self.names = (*columns.names, *FRAME)
        frames = robot.target_frames
        self._frames = [self._body.model.getFrameId(frames[part]) for part in columns.poses]
        self._height = BaseHeight(robot) if robot.file.floating else None
        self._joints = robot.indices(columns.joints)
        self._states, self._estimates = bus.reader(topics.JOINT_STATES), bus.reader(topics.ODOMETRY)
        self._state: JointState | None = None
        self._estimate: Odometry | None = None

    def listen(self) -> float | None:
        """The plant time of the newest joint state, if there has been one."""
        self._state = self._states() or self._state
        return self._state.stamp if self._state else None

    def row(self) -> Floats | None:
        """None until it has heard all that it needs."""
        self._estimate = estimate = self._estimates() or self._estimate
        if self.listen() is None or (estimate is None and self._robot.file.floating):
            return None
        assert self._state
        body, columns, row = self._body, self._columns, np.zeros(len(self.names))
        position = arranged_state(self._state, self._robot.joints).position
        pinocchio.framesForwardKinematics(body.model, body.data, body.configuration(position))
        base = pinocchio.SE3.Identity()
        if estimate and self._height:
            rotation = quat2mat(estimate.orientation)
            height = self._height(position, rotation[2])
            base = pinocchio.SE3(rotation, np.array([*estimate.position[:2], height]))
            yaw = heading(estimate.orientation)
            row[-len(FRAME) :] = *estimate.position[:2], yaw
            velocity = in_heading_frame(base.rotation @ estimate.linear_velocity, np.array(yaw))
            turn = base.rotation[2] @ estimate.angular_velocity
            row[columns.base] = [*velocity[:2], turn, height][: len(columns.base)]
        for frame, span in zip(self._frames, columns.poses.values(), strict=True):
            pose = base * body.data.oMf[frame]
            row[span] = *pose.translation, *mat2quat(pose.rotation)
        row[list(columns.joints.values())] = position[self._joints]
        return row


def seen_from(frame: Floats, pose: Floats) -> Floats:
    """A pose, relative to a level frame at x, y and yaw."""
    x, y, yaw = frame
    position = in_heading_frame(pose[:3] - (x, y, 0), np.array(yaw))
    return np.concatenate([position, rotate_about_z(pose[3:], np.array(-yaw))])


def placed_at(frame: Floats, pose: Floats) -> Floats:
    """The inverse of `seen_from`."""
    x, y, yaw = frame
    position = in_heading_frame(pose[:3], np.array(-yaw)) + np.array([x, y, 0])
    return np.concatenate([position, rotate_about_z(pose[3:], np.array(yaw))])


def at_rest(columns: Columns, measured: Floats) -> Floats:
    """The command to stay as measured."""
    command = measured[: len(columns.names)].copy()
    command[columns.base[:3]] = 0.0
    return command


class CommandSender:
    """Publishes a row as pose, joint, velocity and height targets."""

    def __init__(self, columns: Columns, bus: Bus) -> None:
        self._columns = columns
        self._poses = [bus.publisher(topics.POSE_TARGETS[part]) for part in columns.poses]
        self._joints = bus.publisher(topics.JOINT_TARGETS)
        if columns.base:
            self._velocity = bus.publisher(topics.VELOCITY_COMMAND)
            self._height = bus.publisher(topics.HEIGHT_COMMAND)

    def __call__(self, time: float, row: Floats) -> None:
        columns = self._columns
        for send, span in zip(self._poses, columns.poses.values(), strict=True):
            send(PoseTarget(time, ODOM, row[span][:3].copy(), row[span][3:].copy()))
        if columns.joints:
            angles = row[list(columns.joints.values())]
            self._joints(JointValues(time, tuple(columns.joints), angles))
        if columns.base:
            self._velocity(row[columns.base[:3]])
            self._height(float(row[columns.base[3]]))


class CommandListener:
    """Keeps the current command, whoever sent it. A part without a target is as measured."""

    def __init__(self, columns: Columns, bus: Bus) -> None:
        self._columns = columns
        self._poses = {part: bus.reader(topics.POSE_TARGETS[part]) for part in columns.poses}
        self._joints = bus.reader(topics.JOINT_TARGETS)
        self._velocities = [bus.reader(topic) for topic in topics.VELOCITY_COMMANDS.values()]
        self._heights = bus.reader(topics.HEIGHT_COMMAND)
        self._row: Floats | None = None
        self._in_heading: dict[str, PoseTarget] = {}  # these come along with a robot that walks
        self._placed: set[str] = set()
        self._commanded_at = 0.0

    def row(self, time: float, measured: Floats) -> Floats:
        columns, frame = self._columns, measured[-len(FRAME) :]
        row = self._row = at_rest(columns, measured) if self._row is None else self._row.copy()
        moving = self._in_heading if columns.base else {}
        for part, read in self._poses.items():
            if (target := read()) and not target.flaw():
                self._placed.add(part)
                moving.pop(part, None)
                if target.frame == HEADING:
                    moving[part] = target
                row[columns.poses[part]] = _pose(target)
            elif columns.base and part not in self._placed:
                row[columns.poses[part]] = measured[columns.poses[part]]
        for part, target in moving.items():
            row[columns.poses[part]] = placed_at(frame, _pose(target))
        for column, angle in overheard_joints(columns, self._joints).items():
            row[column] = angle
        if columns.base:
            self._steer(row, time)
        return row

    def _steer(self, row: Floats, time: float) -> None:
        *velocity, height = self._columns.base
        for read in self._velocities:
            if (heard := read()) is not None and np.isfinite(heard).all():
                row[velocity], self._commanded_at = heard, time
        if time - self._commanded_at > topics.VELOCITY_TIMEOUT:
            row[velocity] = 0.0
        if (metres := self._heights()) is not None and np.isfinite(metres):
            row[height] = metres


def overheard_joints(columns: Columns, read: Callable[[], JointValues | None]) -> dict[int, float]:
    """By column, the newest finite angle among the targets that are waiting."""
    return {
        columns.joints[name]: angle
        for targets in unread(read)
        for name, angle in zip(targets.names, targets.values, strict=True)
        if name in columns.joints and np.isfinite(angle)
    }


def _pose(target: PoseTarget) -> Floats:
    return np.r_[target.position, target.orientation / np.linalg.norm(target.orientation)]
