"""The robot's side of teleoperation: where its parts are, and the targets last sent."""

import math
from collections.abc import Mapping

import numpy as np
import pinocchio

from atlas_captain.teleop.poses import Pose, pose_distance, pose_of, quaternion_of
from atlas_core.arrays import Floats
from atlas_core.errors import AtlasError
from atlas_core.msgs import topics
from atlas_core.msgs.bus import Bus
from atlas_core.msgs.command_columns import FRAME
from atlas_core.msgs.speed_limit import finger_speed_up
from atlas_core.msgs.task_command import Proprioception, command_columns
from atlas_core.msgs.types import HEADING, ODOM, JointValues, PoseTarget
from atlas_core.robot import Robot
from atlas_core.robot.rigid_body import RigidBody
from atlas_core.rotations import yaw_rotation

OPEN, CLOSED = "open", "closed"  # poses of the robot file
NEAR = 0.03, 0.15  # m and rad within which a part has reached its target
JOINT_SPEED = 2.0  # rad/s; the controller is slower, and a dataset should have no jumps
JOINT_PERIOD = 0.015  # s; the controller looks no more often, unless the speed limit is raised


class TargetSender:
    """Publishes the pose and joint targets of teleoperation, and knows where the parts are."""

    def __init__(self, robot: Robot, bus: Bus) -> None:
        self._robot, self._columns = robot, command_columns(robot)
        self._proprioception = Proprioception(robot, self._columns, bus)
        self._senders = {p: bus.publisher(topics.POSE_TARGETS[p]) for p in self._columns.poses}
        self._send_joints = bus.publisher(topics.JOINT_TARGETS)
        self._neck = _neck_axes(robot, self._columns.joints)
        self._fingers = {part: _fingers(robot, link) for part, link in robot.target_frames.items()}
        self._sent: dict[str, Pose] = {}
        self._angles: dict[str, float] = {}  # as sent
        self._goals: dict[str, float] = {}
        self._stepped = -math.inf
        self.walking = False  # then targets are in `heading`, and so come along

    def start_over(self, *, walking: bool) -> None:
        self._sent, self._angles, self._goals, self.walking = {}, {}, {}, walking

    @property
    def parts(self) -> list[str]:
        return [part for part in self._senders if not (self.walking and part in topics.FEET)]

    def ahead(self) -> float:
        """The yaw of the robot, in the frame of the targets."""
        return 0.0 if self.walking else float(self._row()[-1])

    def anchor(self, part: str) -> Pose:
        """Return where a part moves on from: its target if that was reached, else its pose."""
        row = self._row()
        measured = pose_of(row[self._columns.poses[part]])
        assert measured is not None
        if self.walking:
            x, y, yaw = row[-len(FRAME) :]
            measured = Pose(yaw_rotation(yaw), np.array([x, y, 0])).actInv(measured)
        distance, angle = pose_distance(measured, sent := self._sent.get(part, measured))
        return sent if distance < NEAR[0] and angle < NEAR[1] else measured

    def place(self, part: str, pose: Pose) -> None:
        self._sent[part], frame = pose, HEADING if self.walking else ODOM
        self._senders[part](PoseTarget(0.0, frame, pose.translation.copy(), quaternion_of(pose)))

    def squeeze(self, hand: str, share: float) -> None:
        """Set a hand's fingers between open, at 0, and closed, at 1."""
        robot, names = self._robot, self._fingers.get(hand)
        if names and {OPEN, CLOSED} <= robot.poses.keys():
            pose = robot.poses[OPEN] + share * (robot.poses[CLOSED] - robot.poses[OPEN])
            self._goals |= dict(zip(names, pose[robot.indices(names)].tolist(), strict=True))

    def closure(self, hand: str) -> float:
        """Return how far a hand's fingers are measured to be closed, as `squeeze` takes it."""
        robot, names = self._robot, self._fingers.get(hand)
        if not (names and {OPEN, CLOSED} <= robot.poses.keys()):
            return 0.0
        start, end = (robot.poses[pose][robot.indices(names)] for pose in (OPEN, CLOSED))
        angles = self._row()[[self._columns.joints[name] for name in names]]
        shares = (angles - start)[start != end] / (end - start)[start != end]
        return float(np.clip(np.median(shares), 0, 1)) if len(shares) else 0.0

    def look(self, yaw: float, pitch: float) -> None:
        """Point the head, relative to the torso. A positive pitch is down."""
        robot = self._robot
        for name, axis in self._neck.items():
            joint = robot.joints.index(name)
            angle = np.clip(axis @ [0, pitch, yaw], robot.lower[joint], robot.upper[joint])
            self._goals[name] = float(angle)

    def gaze(self) -> tuple[float, float]:
        """Return the head's measured yaw and pitch, as `look` takes them."""
        row, joints = self._row(), self._columns.joints
        _, pitch, yaw = sum((a * row[joints[name]] for name, a in self._neck.items()), np.zeros(3))
        return float(yaw), float(pitch)

    def freeze(self) -> None:
        """Hands, torso and head stop short of targets that they have not reached.

        Fingers keep their grip, and a foot ends its step, or stays in the air.
        """
        for part in self._sent.keys() - topics.FEET:
            self.place(part, self.anchor(part))
        if self._neck.keys() & self._angles.keys():
            self.look(*self.gaze())
            self._angles |= {name: self._goals[name] for name in self._neck}

    def step(self, now: float, speed_limit: float) -> None:
        """Send the next joint targets, if they are due."""
        elapsed, speed_up = now - self._stepped, finger_speed_up(speed_limit)
        if not self._goals or elapsed < JOINT_PERIOD / speed_up:
            return
        self._stepped, reach = now, JOINT_SPEED * speed_up * min(elapsed, 0.1)
        for name, goal in self._goals.items():
            if name not in self._angles:
                self._angles[name] = float(self._row()[self._columns.joints[name]])
            self._angles[name] += min(max(goal - self._angles[name], -reach), reach)
        angles = np.array([self._angles[name] for name in self._goals])
        self._send_joints(JointValues(0.0, tuple(self._goals), angles))
        self._goals = {
            n: goal for n, goal in self._goals.items() if abs(goal - self._angles[n]) > 1e-9
        }

    def _row(self) -> Floats:
        if (row := self._proprioception.row()) is None or not np.isfinite(row).all():
            raise AtlasError("the robot's pose is not known")
        return row


def _fingers(robot: Robot, frame: str) -> list[str]:
    """The joints of the hand that has this frame, if one has."""
    links = {frame, *robot.urdf.links_above(frame)}
    return [name for palm in robot.file.hands if palm in links for name in robot.joints_below(palm)]


def _neck_axes(robot: Robot, free: Mapping[str, int]) -> dict[str, Floats]:
    """The joints between the cameras and what the QP drives."""
    frames = [camera.frame for camera in robot.file.cameras.values()][:1]
    names = [name for frame in frames for name in robot.urdf.joints_above(frame) if name in free]
    body = RigidBody(robot, floating=False)
    zero = body.configuration(np.zeros(len(robot.joints)))
    axes = pinocchio.computeJointJacobians(body.model, body.data, zero)[3:, body.velocity_rows]
    return {name: axes[:, robot.joints.index(name)].copy() for name in names}
