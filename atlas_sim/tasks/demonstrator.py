"""Turns a script's waypoints into commands: poses, or joint targets. Scripts read the simulator.

A waypoint is relative to where the robot stands, with z above the floor, unless it is a place in
the world that has been put through `local`. Hands go straight from one to the next, and a filter
rounds the corners.
"""

import math
from collections import deque
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import TypeAlias

import numpy as np
from transforms3d.euler import euler2quat
from transforms3d.quaternions import qmult

from atlas_core.arrays import Floats
from atlas_core.errors import AtlasError, unknown
from atlas_core.msgs.command_columns import FRAME, POSE, Columns
from atlas_core.msgs.task_command import Proprioception, at_rest, placed_at, seen_from
from atlas_core.msgs.topics import FRAME_RATE, HANDS, TORSO
from atlas_core.rotations import angle_between
from atlas_sim.ground_truth import GroundTruth, Pose
from atlas_sim.tasks.arm_ik import ArmIk
from atlas_sim.tasks.navigator import BaseNavigator

Place: TypeAlias = tuple[float, float, float] | Floats
Script: TypeAlias = Iterator[Floats]  # a command for each frame
Fingers: TypeAlias = str | Mapping[str, float]  # a pose of the robot file, or angles by joint

PALM_DOWN = np.array([0, 1, 0, -1]) / math.sqrt(2)  # with the fingers along +x
SPEED, SPIN, CROUCH_SPEED = 0.5, 2.0, 0.3  # m/s, rad/s and m/s
JOINT_SPEED = 1.5  # rad/s, at which the controller follows joint targets
SMOOTHING = np.hanning(11)[1:-1] / 5  # weights over the last frames
WAYPOINT_NOISE, STANCE_NOISE = 0.015, 0.03  # m, so that there is something to correct
STEPPED = 0.03  # m from its goal, within which a foot on the floor has arrived
WALKING_TIME, WAITING_TIME = 10.0, 1.5  # s after which a walk, or a hand, is given up
NEAR = 0.07  # m from its goal, at which a hand has arrived


class Demonstrator:
    """The robot as a script sees it: the script sets a goal, and this yields the commands.

    If the commands' `columns` have no poses, inverse kinematics turns a hand's into joint targets.
    """

    def __init__(
        self, columns: Columns, state: Proprioception, truth: GroundTruth, rng: np.random.Generator
    ) -> None:
        self.truth, self.rng, self.walks = truth, rng, bool(columns.base)
        self._state, self._width, self._depth = state, len(columns.names), 0.0
        measured, robot = self._measure(), truth.robot
        here = truth.planar_pose * robot.file.floating  # a fixed base's poses are in the world
        self._navigator = BaseNavigator(here, measured[-len(FRAME) :])
        self._mount = 0.0 if robot.file.floating else truth.base.position[2]  # m, odom's height
        solved = [] if columns.poses else [part for part in HANDS if part in robot.target_frames]
        anchor = self._navigator.anchor
        self._arms = {part: ArmIk(truth, part, columns.joints, anchor) for part in solved}
        self._following: set[str] = set()  # of those, the hands that were last given a pose
        self._stepping: set[str] = set()  # the feet that have yet to reach their goals
        self.columns = Columns([*columns.names, *(f"{p}.{axis}" for p in solved for axis in POSE)])
        self.goal: Floats = np.zeros(len(self.columns.names))  # of the next `go`
        self.goal[: self._width] = at_rest(columns, measured)
        for span in columns.poses.values():
            self.goal[span] = seen_from(self._navigator.anchor_in_odom, self.goal[span])
            self.goal[span][2] += self._mount
        if not columns.poses:  # a joint's measured angle has sagged below its target
            held = truth.joint_targets[robot.indices(columns.joints)]
            self.goal[list(columns.joints.values())] = held
        self._note_hands(self.goal)
        self._path = deque[Floats]([self.goal.copy()] * len(SMOOTHING), len(SMOOTHING))

    @cached_property
    def left(self) -> "Hand":
        return Hand(self, "left", 1)

    @cached_property
    def right(self) -> "Hand":
        return Hand(self, "right", -1)

    def local(self, place: Place) -> Floats:
        """Returns a place in the world as seen from where the robot stands."""
        return seen_from(self._navigator.anchor, np.array([*place, 1, 0, 0, 0]))[:3]

    def local_yaw(self, yaw: float) -> float:
        return float(yaw - self._navigator.anchor[2])

    def set_joints(self, angles: Mapping[str, float]) -> None:
        """Sets the goals of joints. An arm with a joint among them stops following its hand."""
        for name, angle in angles.items():
            if name not in self.columns.joints:
                problem = unknown("joint", name, self.columns.joints)
                raise AtlasError(f"{problem} (to command an arm's, list it under 'joints')")
            self.goal[self.columns.joints[name]] = angle
        self._following -= {p for p, arm in self._arms.items() if angles.keys() & set(arm.joints)}

    def set_pose(self, part: str, pose: Floats) -> None:
        """Sets the goal of a hand or the torso: a position, and then wxyz."""
        if part in self._arms:
            if not self._arms[part].joints:
                raise AtlasError(f"none of the task's 'joints' moves the {part}")
            self._following.add(part)
        self.goal[self.columns.poses[part]] = pose

    def move_joints(self, angles: Mapping[str, float], seconds: float = 0.0) -> Script:
        """Goes to these joint angles, for at least this long."""
        self.set_joints(angles)
        joints = [self.columns.joints[name] for name in angles]
        travel = np.abs(self.goal - self._path[-1])[joints].max(initial=0)
        yield from self.go(max(seconds, travel / JOINT_SPEED))

    def crouch(self, depth: float, idle: "Hand | None" = None) -> None:
        """Lowers a walking robot's body to this depth, and the idle hand with it."""
        if not self.walks:
            return
        if idle:
            idle.pose[2] -= depth - self._depth
        self._depth, self.goal[self.columns.base[3]] = depth, self.truth.standing_height - depth
        if TORSO in self.columns.poses:
            self.bend(depth, 0.0)

    def bend(self, depth: float, pitch: float, back: float = 0.0) -> None:
        """Sets the torso's goal: below its place at home, leaning forward, and behind the feet."""
        robot, span = self.truth.robot, self._span(TORSO)
        above_base = robot.urdf.placement(robot.target_frames[TORSO])[0][2]
        leaning = math.copysign(1, self.goal[span][3]) * euler2quat(0, pitch, 0)
        self.goal[span] = -back, 0, self.truth.standing_height - depth + above_base, *leaning

    def step_to(self, foot: str, place: Place, yaw: float = 0.0) -> None:
        """Sets a foot's goal. It is sent at once, since a foot takes one step to its target."""
        span = self._span(foot)
        turned = math.copysign(1, self.goal[span][3]) * euler2quat(0, 0, yaw)
        for row in (self.goal, *self._path):
            row[span] = *place, *turned
        self._stepping.add(foot)

    def walk_to(self, place: Place) -> None:
        """Starts a walking robot towards a place in the world, while the script goes on."""
        if self.walks:
            miss = self.rng.uniform(-STANCE_NOISE, STANCE_NOISE, 2)
            self._navigator.goal = np.array(place[:2]) + miss

    def arrive(self) -> Script:
        """Yields commands until the walk, or each step, is over."""
        for _ in range(round(WALKING_TIME * FRAME_RATE)):
            self._stepping = {foot for foot in self._stepping if not self._has_landed(foot)}
            if not (self._navigator.is_under_way or self._stepping):
                return
            yield self._command(self.goal)

    def go(self, seconds: float = 0.0) -> Script:
        """Yields commands along a straight line to the goal, for at least this long."""
        start, goal = self._path[-1], self.goal.copy()
        for span in self.columns.poses.values():
            before, after = start[span], goal[span]
            angle = float(angle_between(before[3:], after[3:]))
            seconds = max(seconds, math.dist(before[:3], after[:3]) / SPEED, angle / SPIN)
        if self.walks:
            seconds = max(seconds, abs((goal - start)[self.columns.base[3]]) / CROUCH_SPEED)
        frames = max(round(FRAME_RATE * seconds), 1)
        for share in np.arange(1, frames + 1) / frames:
            waypoint = self._normalised(start + share * (goal - start))
            yield from map(self._command, self._solved(waypoint) if self._arms else [waypoint])
        if self._arms:
            self._note_hands(self._path[-1])
            self.goal[:] = self._path[-1]

    def _span(self, part: str) -> slice:
        if part not in self.columns.poses:
            raise AtlasError(
                f"the {part} takes no target here; see the task's 'walks' and 'joints'"
            )
        return self.columns.poses[part]

    def _has_landed(self, foot: str) -> bool:
        miss = self.local(self.truth.pose(foot).position) - self.goal[self._span(foot)][:3]
        return math.hypot(*miss) < STEPPED and self.truth.is_on_floor(foot)

    def _solved(self, waypoint: Floats) -> Floats:
        """The waypoint with its arms' targets, in as many frames as the fastest joint needs."""
        last, joints = self._path[-1], list(self.columns.joints.values())
        for part in self._following:
            pose = waypoint[self.columns.poses[part]]
            waypoint[self._arm_columns(part)] = self._arms[part].targets(Pose(pose[:3], pose[3:]))
        frames = math.ceil(np.abs(waypoint - last)[joints].max() * FRAME_RATE / JOINT_SPEED - 0.01)
        return np.linspace(last, waypoint, max(frames, 1) + 1)[1:]

    def _note_hands(self, row: Floats) -> None:
        """Fills in the poses of the hands whose arms follow joint goals."""
        for part in self._arms.keys() - self._following:
            pose = self._arms[part].start_from(row[self._arm_columns(part)])
            row[self.columns.poses[part]] = np.concatenate(pose)

    def _arm_columns(self, part: str) -> list[int]:
        return [self.columns.joints[name] for name in self._arms[part].joints]

    def _measure(self) -> Floats:
        row = self._state.row()
        assert row is not None, "the stack is up before a script begins"
        return row

    def _command(self, waypoint: Floats) -> Floats:
        self._path.append(waypoint.copy())
        for arm in self._arms.values():
            arm.follow()
        row = self._normalised(SMOOTHING @ np.array(self._path))
        if self.walks:
            self._navigator.step(self.truth.planar_pose, self._measure()[-len(FRAME) :])
            row[self.columns.base[:3]] = self._navigator.velocity
        for span in self.columns.poses.values():
            row[span] = placed_at(self._navigator.anchor_in_odom, row[span])
            row[span][2] -= self._mount
        return row[: self._width]

    def _normalised(self, row: Floats) -> Floats:
        for span in self.columns.poses.values():
            row[span][3:] /= np.linalg.norm(row[span][3:])
        return row


class Hand:
    """Moves one hand of a demonstrator, and its fingers."""

    def __init__(self, demonstrator: Demonstrator, side: str, outward: int) -> None:
        self._demonstrator, self._side, self.outward = demonstrator, side, outward
        self._part, robot = f"{side}_hand", demonstrator.truth.robot
        if self._part not in robot.target_frames:
            raise AtlasError(f"{robot.path}: a hand's pose needs '{self._part}' under 'targets'")
        self.pose = demonstrator.goal[demonstrator.columns.poses[self._part]]  # its goal
        frame = robot.target_frames[self._part]
        palms = {frame, *robot.urdf.links_above(frame)}.intersection([frame, *robot.file.hands])
        self._fingers = {joint for palm in palms for joint in robot.joints_below(palm)}

    def beside(self, place: Place) -> Floats:
        """Returns a place that is given for the left hand, mirrored if this is the right."""
        return np.multiply(place, (1, self.outward, 1))

    def aim(
        self, place: Place, yaw: float | None = None, *, pitch: float = 0.0, roll: float = 0.0
    ) -> None:
        """Sets the hand's goal. At zero angles, the palm faces down and the fingers point ahead.

        Without a yaw, the hand keeps its orientation.
        """
        orientation = self.pose[3:]
        if yaw is not None:
            orientation = qmult(euler2quat(roll, pitch, yaw), PALM_DOWN)
            orientation *= math.copysign(1, orientation @ self.pose[3:])
        self._demonstrator.set_pose(self._part, np.r_[place, orientation])

    def grip(self, fingers: Fingers) -> None:
        """Sets the fingers' goals. A joint's name may leave out its `left_` or `right_`."""
        self._demonstrator.set_joints(self._angles(fingers))

    def move(
        self,
        place: Place,
        yaw: float | None = None,
        *,
        pitch: float = 0.0,
        roll: float = 0.0,
        noise: float = WAYPOINT_NOISE,
        seconds: float = 0.2,
    ) -> Script:
        """Goes to a waypoint with some noise, so that demonstrations show corrections."""
        miss = self._demonstrator.rng.uniform(-noise, noise, 3) * (1, 1, 0.5)
        self.aim(place + miss, yaw, pitch=pitch, roll=roll)
        yield from self._demonstrator.go(seconds)

    def reach(
        self,
        place: Place,
        yaw: float | None = None,
        *,
        pitch: float = 0.0,
        roll: float = 0.0,
        seconds: float = 0.3,
    ) -> Script:
        """Goes to a waypoint without noise."""
        yield from self.move(place, yaw, pitch=pitch, roll=roll, noise=0.0, seconds=seconds)

    def shift(self, by: Place, seconds: float = 0.3) -> Script:
        yield from self.reach(self.pose[:3] + by, seconds=seconds)

    def arrive(self) -> Script:
        """Waits for a hand that trails its goal, as one does whose elbow has folded fully."""
        robot = self._demonstrator
        for _ in range(round(WAITING_TIME * FRAME_RATE)):
            if math.dist(robot.local(robot.truth.pose(self._part).position), self.pose[:3]) < NEAR:
                return
            yield from robot.go()

    def squeeze(self, fingers: Fingers) -> Script:
        """Brings the hand to rest, moves the fingers, and waits until they are there."""
        yield from self._demonstrator.go(0.15)
        yield from self._demonstrator.move_joints(self._angles(fingers), 0.6)
        yield from self._demonstrator.go(0.1)

    def _angles(self, fingers: Fingers) -> dict[str, float]:
        robot = self._demonstrator.truth.robot
        if not isinstance(fingers, str):
            prefix = f"{self._side}_"
            return {k if k in robot.joints else prefix + k: angle for k, angle in fingers.items()}
        if fingers not in robot.poses:
            raise AtlasError(f"{robot.path}: {unknown('pose', fingers, robot.poses)}")
        named = self._fingers.intersection(robot.matching(robot.file.poses[fingers]))
        return {name: robot.poses[fingers][robot.joints.index(name)] for name in sorted(named)}
