"""Turns a script's waypoints into task-space commands. Scripts read the simulator.

A waypoint is relative to where the robot stands, unless it is a place in the world that has been
put through `local`. Hands go straight from one to the next, and a filter rounds the corners.
"""

import math
import runpy
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from typing import TypeAlias

import numpy as np
from transforms3d.euler import euler2quat
from transforms3d.quaternions import qmult

from atlas_core.arrays import Floats
from atlas_core.errors import AtlasError, unknown
from atlas_core.files import check_file, locate
from atlas_core.msgs.command_columns import FRAME, Columns
from atlas_core.msgs.task_command import Proprioception, at_rest, placed_at, seen_from
from atlas_core.msgs.topics import FRAME_RATE, TORSO
from atlas_core.rotations import angle_between
from atlas_sim.ground_truth import GroundTruth
from atlas_sim.tasks.file import ManipulationTask
from atlas_sim.tasks.navigator import BaseNavigator

Place: TypeAlias = tuple[float, float, float] | Floats
Script: TypeAlias = Iterator[Floats]  # a command for each frame

PALM_DOWN = np.array([0, 1, 0, -1]) / math.sqrt(2)  # with the fingers along +x
OPEN = {"finger_a_base": -1.05, "finger_b_base": -1.05, "thumb_base": -2.05}
OPEN |= {"finger_a_tip": 0.0, "finger_b_tip": 0.0}
CLOSED = {"finger_a_base": -1.95, "finger_b_base": -1.95, "thumb_base": -1.15}
FLAT = dict.fromkeys(CLOSED, 0.0)
READY, LANE = (0.04, 0.57, 1.24), (-0.04, 0.54, 1.06)  # of the left hand; it rises through the lane
WAIST = 0.14  # m above the pelvis
NECK_PITCH, NECK_SHARE = 0.68, 0.7  # rad, and of a yaw: further, and the body is in the way
SPEED, SPIN, FINGER_SPEED, CROUCH_SPEED = 0.5, 2.0, 1.5, 0.3  # m/s, rad/s, rad/s and m/s
SMOOTHING = np.hanning(11)[1:-1] / 5  # weights over the last frames
WAYPOINT_NOISE, STANCE_NOISE = 0.015, 0.03  # m, so that there is something to correct
MAX_SCRIPT_BYTES = 1024**2
WALKING_TIME = 10.0  # s after which a walk is given up


def load_script(task: ManipulationTask) -> Callable[["Demonstrator"], Script]:
    """Runs the Python file that a task names as its demonstrator, and returns the function."""
    if not task.demonstrator:
        raise AtlasError(f"{task.path}: it names no 'demonstrator', so record it by teleoperation")
    file, _, name = task.demonstrator.rpartition(":")
    check_file(path := locate(file, task.path), MAX_SCRIPT_BYTES)
    functions = {k: v for k, v in runpy.run_path(str(path)).items() if callable(v)}
    if name not in functions:
        raise AtlasError(f"{path}: {unknown('function', name, functions)}")
    return functions[name]


class Demonstrator:
    """The robot as a script sees it: the script sets a goal, and this yields the commands."""

    def __init__(
        self, columns: Columns, state: Proprioception, truth: GroundTruth, rng: np.random.Generator
    ) -> None:
        self.columns, self.truth, self.rng = columns, truth, rng
        self._state = state
        measured = self._measure()
        self._navigator = BaseNavigator(truth.planar_pose, measured[-len(FRAME) :])
        self.goal = at_rest(columns, measured)  # of the next `go`
        for span in columns.poses.values():
            self.goal[span] = seen_from(self._navigator.anchor_in_odom, self.goal[span])
        self._path = deque([self.goal.copy()] * len(SMOOTHING), len(SMOOTHING))
        self.left, self.right = Hand(self, "left", 1), Hand(self, "right", -1)
        self.walks, self._depth = bool(columns.base), 0.0

    def local(self, place: Place) -> Floats:
        """Returns a place in the world as seen from where the robot stands."""
        return seen_from(self._navigator.anchor, np.array([*place, 1, 0, 0, 0]))[:3]

    def local_yaw(self, yaw: float) -> float:
        return float(yaw - self._navigator.anchor[2])

    def look(self, yaw: float) -> None:
        joints = self.columns.joints
        self.goal[[joints["neck_yaw"], joints["neck_pitch"]]] = NECK_SHARE * yaw, NECK_PITCH

    def crouch(self, depth: float, idle: "Hand") -> None:
        """Lowers a biped's body to this depth, and the idle hand with it."""
        if self.walks:
            idle.pose[2] -= depth - self._depth
            self._stand(depth)

    def walk_to(self, place: Place) -> None:
        """Starts a biped walking to a place, while the script goes on."""
        if self.walks:
            miss = self.rng.uniform(-STANCE_NOISE, STANCE_NOISE, 2)
            self._navigator.goal = np.array(place[:2]) + miss

    def arrive(self) -> Script:
        """Yields commands until the walk is over."""
        for _ in range(round(WALKING_TIME * FRAME_RATE)):
            if not self._navigator.is_under_way:
                return
            yield self._command(self.goal)

    def get_ready(self, yaw: float) -> Script:
        """Raises both hands beside the body, from wherever they are, and turns the head."""
        self.look(yaw)
        if self.walks:
            self._stand(0.0)
        if low := [hand for hand in (self.left, self.right) if hand.pose[2] < LANE[2]]:
            for hand in low:
                hand.aim(hand.beside(LANE), 0.3 * hand.outward, pitch=0.5)
            yield from self.go()
        for hand in (self.left, self.right):
            hand.aim(hand.beside(READY), 0.3 * hand.outward)
            hand.grip(OPEN)
        yield from self.go(0.5 if low else 0.8)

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
            yield self._command(self._normalised(start + share * (goal - start)))

    def _measure(self) -> Floats:
        row = self._state.row()
        assert row is not None, "the stack is up before a script begins"
        return row

    def _stand(self, depth: float) -> None:
        self._depth, height = depth, self.truth.standing_height - depth
        self.goal[self.columns.base[3]], torso = height, self.goal[self.columns.poses[TORSO]]
        torso[:] = 0, 0, height + WAIST, math.copysign(1, torso[3]), 0, 0, 0

    def _command(self, waypoint: Floats) -> Floats:
        self._path.append(waypoint.copy())
        row = self._normalised(SMOOTHING @ np.array(self._path))
        if not self.walks:
            return row
        self._navigator.step(self.truth.planar_pose, self._measure()[-len(FRAME) :])
        row[self.columns.base[:3]] = self._navigator.velocity
        for span in self.columns.poses.values():
            row[span] = placed_at(self._navigator.anchor_in_odom, row[span])
        return row

    def _normalised(self, row: Floats) -> Floats:
        for span in self.columns.poses.values():
            row[span][3:] /= np.linalg.norm(row[span][3:])
        return row


class Hand:
    """Moves one hand of a demonstrator, and its fingers."""

    def __init__(self, demonstrator: Demonstrator, side: str, outward: int) -> None:
        self._demonstrator, self._side, self.outward = demonstrator, side, outward
        self.pose = demonstrator.goal[demonstrator.columns.poses[f"{side}_hand"]]

    def beside(self, place: Place) -> Floats:
        """Returns a place that is given for the left hand, mirrored if this is the right."""
        return np.multiply(place, (1, self.outward, 1))

    def aim(
        self, place: Place, yaw: float | None = None, *, pitch: float = 0.0, roll: float = 0.0
    ) -> None:
        """Sets the hand's goal. At zero angles, the palm faces down and the fingers point ahead."""
        self.pose[:3] = place
        if yaw is not None:
            orientation = qmult(euler2quat(roll, pitch, yaw), PALM_DOWN)
            self.pose[3:] = math.copysign(1, orientation @ self.pose[3:]) * orientation

    def grip(self, fingers: Mapping[str, float]) -> None:
        for name, angle in fingers.items():
            column = self._demonstrator.columns.joints[f"{self._side}_{name}"]
            self._demonstrator.goal[column] = angle

    def move(
        self,
        place: Place,
        yaw: float | None = None,
        *,
        roll: float = 0.0,
        noise: float = WAYPOINT_NOISE,
        seconds: float = 0.2,
    ) -> Script:
        """Goes to a waypoint with some noise, so that demonstrations show corrections."""
        miss = self._demonstrator.rng.uniform(-noise, noise, 3) * (1, 1, 0.5)
        self.aim(place + miss, yaw, roll=roll)
        yield from self._demonstrator.go(seconds)

    def reach(
        self, place: Place, yaw: float | None = None, *, roll: float = 0.0, seconds: float = 0.3
    ) -> Script:
        """Goes to a waypoint without noise."""
        yield from self.move(place, yaw, roll=roll, noise=0.0, seconds=seconds)

    def shift(self, by: Place, seconds: float = 0.3) -> Script:
        yield from self.reach(self.pose[:3] + by, seconds=seconds)

    def squeeze(self, fingers: Mapping[str, float]) -> Script:
        """Brings the hand to rest, moves the fingers, and waits until they are there."""
        yield from self._demonstrator.go(0.15)
        self.grip(fingers)
        yield from self._demonstrator.go(0.9 / FINGER_SPEED)
        yield from self._demonstrator.go(0.1)
