"""Finds a configuration that has the hands at their targets, and a joint-space path to it.

The method is inverse kinematics with random restarts, and then straight paths or random via points.
A search is a generator that makes one move at a time, so it can be spread over ticks.
"""

import math
from collections.abc import Callable, Generator, Mapping
from typing import NamedTuple, TypeAlias, TypeVar

import numpy as np
import pinocchio

from atlas_control.whole_body.frames import Pose
from atlas_control.whole_body.kinematic_ik import (
    HAND_SPEED,
    HAND_SPIN,
    MOVE_TIME,
    Configuration,
    KinematicIk,
)
from atlas_control.whole_body.tasks import RADIUS, error_norm, pose_errors
from atlas_core.arrays import Floats
from atlas_core.robot import Robot
from atlas_core.rotations import matrix_yaw, wrap_where, yaw_rotation

SEED_POSES = 2000
CANDIDATES, DRAWN = 40, 4  # the poses that fit a target best, and how many are drawn from those

T = TypeVar("T")
Steps: TypeAlias = Generator[None, None, T]

FOUND, TOUCHING = 0.0015, 0.002  # m of error, and of overlap with a margin, that are accepted
STALLED, STALLED_MOVES = 0.8, 4  # an error that keeps this share over so many moves is stuck
PATIENCE = 3  # restarts of an arm, after which the waist starts again too
MIN_PROGRESS = 0.5  # of a full move, that a hand must make on the straight way
COUPLING_ERROR = 0.02  # m that a hand may be off its target while either has over a move to go
ARRIVED, PASSING = 0.05, 0.5  # rad from the end of a path, and from a pose on the way
MAX_OVERLAP = 0.02  # m inside a margin
VIA_POINTS = 3  # random ones that are tried for each goal
RISEN = 0.85  # of the base's height at home
SPREAD = 0.7  # rad, the standard deviation of a random via point


class ArmSeeds:
    """Random poses of one arm, looked up by where they put its hand, as seeds for the IK."""

    def __init__(self, robot: Robot, ik: KinematicIk, hand: str, joints: list[int]) -> None:
        """`joints` index the driven joints of `ik`, and `columns` the robot's."""
        body, self.joints = ik.dynamics.body, joints
        model, data, self._ik_data = body.model, body.model.createData(), body.data
        self.columns = ik.dynamics.columns[joints]
        self.lower, self.upper = ik.lower[joints], ik.upper[joints]
        self._continuous = robot.continuous[self.columns]
        self._trunk = model.parents[model.getJointId(ik.dynamics.joints[joints[0]])]
        frame = model.getFrameId(robot.target_frames[hand], pinocchio.BODY)
        ranges = np.maximum(self.lower, -np.pi), np.minimum(self.upper, np.pi)
        self._angles = np.random.default_rng(0).uniform(*ranges, (SEED_POSES, len(joints)))
        position, places = robot.home.copy(), []
        for angles in self._angles:
            position[self.columns] = angles
            pinocchio.forwardKinematics(model, data, body.configuration(position))
            pose = pinocchio.updateFramePlacement(model, data, frame)
            places.append(_as_point(data.oMi[self._trunk].actInv(pose)))
        self._places = np.array(places)
        self._squares = (self._places**2).sum(axis=1)

    def near(self, target: Pose, present: Floats, rng: np.random.Generator) -> Floats:
        """Draw angles that bring the hand near `target`, preferring those close to `present`."""
        place = _as_point(self._ik_data.oMi[self._trunk].actInv(target))
        fitting = (self._squares - 2 * self._places.dot(place)).argpartition(CANDIDATES)
        drawn = self._angles[fitting[rng.integers(CANDIDATES, size=DRAWN)]]
        return drawn[(wrap_where(self._continuous, drawn - present) ** 2).sum(axis=1).argmin()]


def _as_point(pose: Pose) -> Floats:
    """Embed a pose so that the distance between two near ones is about their `error_norm`."""
    return np.concatenate((pose.translation, RADIUS / math.sqrt(2) * pose.rotation.ravel()))


class JointPath(NamedTuple):
    """The configurations to pass through, and how long that takes."""

    configs: list[Configuration]
    duration: float  # s


class PathSearch:
    """An anytime search for the quickest path to a configuration that reaches the targets."""

    def __init__(self, robot: Robot, ik: KinematicIk, arms: Mapping[str, list[int]]) -> None:
        self._ik, self._robot, self._rng = ik, robot, np.random.default_rng(0)
        self._arms = {name: ArmSeeds(robot, ik, name, own) for name, own in arms.items()}
        in_arms = [joint for joints in arms.values() for joint in joints]
        trunk = np.delete(ik.dynamics.columns, in_arms)
        self._waist = np.setdiff1d(trunk, robot.indices(robot.leg_joints))
        self.best: JointPath | None = None
        self.reachable = False

    def try_straight(self, targets: Mapping[str, Pose]) -> Steps[Configuration | None]:
        """Move the hands straight to their targets. Returns where that ends, unless they stall."""
        ik, before = self._ik, dict[str, float]()
        while True:
            errors = pose_errors(ik.dynamics, targets)
            moves = {name: _moves_for(errors[name]) for name in self._arms if name in targets}
            if max(error_norm(errors[name]) for name in moves) < FOUND:
                return ik.config
            tolerance = COUPLING_ERROR if max(moves.values()) > 1 else FOUND
            for name, left in moves.items():
                stuck = before.get(name, math.inf) - left < MIN_PROGRESS * min(left / 2, 1.0)
                if stuck and error_norm(errors[name]) > tolerance:
                    return None
            before = moves
            ik.reach({name: _one_move(error) for name, error in errors.items()})
            yield

    def plan(self, targets: Mapping[str, Pose], now: Callable[[], Configuration]) -> Steps[None]:
        """Keep finding quicker paths from `now()`, each of which becomes `best`."""
        ik, self.best, self.reachable = self._ik, None, False
        while True:
            goal = yield from self._solve_ik(targets, now())
            self.reachable = True
            stuck = yield from self._paths_to(goal, now)
            way = np.abs(ik.way_to(goal, now()))
            hands = [name for name in self._arms if name in targets]
            slowest = max(hands, key=lambda name: way[self._arms[name].joints].max())
            ik.place(goal)
            self._reseed(stuck or [slowest], targets, now())
            yield

    def _paths_to(self, goal: Configuration, now: Callable[[], Configuration]) -> Steps[list[str]]:
        """Try the straight path, and then via points. Returns the hands that stay stuck."""
        hands = stuck = yield from self._travel(now(), [goal])
        if any(map(self._ik.is_beside_legs, stuck)):
            return (yield from self._travel(now(), [self._risen(now(), goal, stuck), goal]))
        for _ in range(VIA_POINTS):
            if stuck:
                stuck = yield from self._travel(now(), [self._via_point(now(), goal, hands), goal])
                hands = sorted({*hands, *stuck})
        return stuck

    def _solve_ik(self, targets: Mapping[str, Pose], start: Configuration) -> Steps[Configuration]:
        """Descend from the model's configuration. An arm that gets stuck restarts from a seed."""
        ik, waist, history, restarts = self._ik, self._waist, list[float](), 0
        while True:
            errors = pose_errors(ik.dynamics, targets)
            sizes = {name: error_norm(errors[name]) for name in self._arms if name in targets}
            worst = max(sizes, key=sizes.__getitem__)
            if history and sizes[worst] < FOUND and ik.overlap < TOUCHING:
                return ik.config._replace(joints=self._unwrapped(ik.config.joints, start.joints))
            history.append(sum(sizes.values()) + ik.overlap)
            if len(history) <= STALLED_MOVES or history[-1] < STALLED * history[-1 - STALLED_MOVES]:
                ik.reach(errors)
            else:
                history, restarts = [], restarts + 1
                if with_waist := restarts % PATIENCE == 0:
                    joints = ik.config.joints.copy()
                    joints[waist] = self._rng.normal(self._robot.home[waist], SPREAD / 2)
                    ik.place(ik.config._replace(joints=joints))
                self._reseed(list(sizes) if with_waist else [worst], targets, start)
            yield

    def _reseed(self, hands: list[str], targets: Mapping[str, Pose], start: Configuration) -> None:
        """Give these hands' arms random poses that are near their targets."""
        joints = self._ik.config.joints.copy()
        for name, arm in self._arms.items():
            if name in hands and name in targets:
                joints[arm.columns] = arm.near(targets[name], start.joints[arm.columns], self._rng)
        self._ik.place(self._ik.config._replace(joints=joints))

    def _travel(self, start: Configuration, configs: list[Configuration]) -> Steps[list[str]]:
        """Try a path, for as long as it may become the best. Returns the hands that get stuck."""
        ik, duration = self._ik, 0.0
        ik.place(start)
        for config in configs:
            before, near = math.inf, ARRIVED if config is configs[-1] else PASSING
            while (way := np.abs(ik.way_to(config, ik.config))).max() > near:
                left, duration = math.hypot(*way), duration + MOVE_TIME
                if self.best and duration >= self.best.duration:
                    return []
                if left > before - ARRIVED / 2 or (before < math.inf and ik.overlap > MAX_OVERLAP):
                    lags = {name: way[arm.joints].max() for name, arm in self._arms.items()}
                    return [name for name, lag in lags.items() if lag >= max(lags.values()) / 2]
                before = left
                ik.approach(config)
                yield
        self.best = JointPath(configs, duration)
        return []

    def _risen(self, start: Configuration, goal: Configuration, hands: list[str]) -> Configuration:
        """An upright via point, with these hands' arms as at the nearer end of the path.

        An arm cannot cross a leg, but it swings in and out beside one as the body bows and rises.
        """
        ik, robot, waist = self._ik, self._robot, self._waist
        end = min(goal, start, key=lambda end: math.hypot(*ik.way_to(end, ik.config)))
        joints = (start.joints + goal.joints) / 2
        joints[waist] = np.where(robot.continuous, end.joints, robot.home)[waist]
        for arm in map(self._arms.__getitem__, hands):
            joints[arm.columns] = end.joints[arm.columns]
        height = max(start.position[2], goal.position[2], RISEN * ik.home_height)
        position = np.array([*end.position[:2], height])
        return Configuration(joints, position, yaw_rotation(matrix_yaw(end.rotation)), end.com)

    def _via_point(
        self, start: Configuration, goal: Configuration, hands: list[str]
    ) -> Configuration:
        """A random via point: these arms near the path's middle, one of its ends, or home."""
        joints, rng = (start.joints + goal.joints) / 2, self._rng
        home = self._unwrapped(self._robot.home, joints)
        for arm in map(self._arms.__getitem__, hands):
            centre = (joints, start.joints, goal.joints, home)[rng.integers(4)]
            joints[arm.columns] = rng.normal(centre[arm.columns], SPREAD).clip(arm.lower, arm.upper)
        return max(start, goal, key=lambda config: config.position[2])._replace(joints=joints)

    def _unwrapped(self, joints: Floats, near: Floats) -> Floats:
        return near + wrap_where(self._robot.continuous, joints - near)


def _moves_for(error: Floats) -> float:
    x, y, z, *turn = error.tolist()
    return max(math.hypot(x, y, z) / HAND_SPEED, math.hypot(*turn) / HAND_SPIN) / MOVE_TIME


def _one_move(error: Floats) -> Floats:
    shift, turn = error[:3], error[3:]
    parts = ((shift, HAND_SPEED * MOVE_TIME), (turn, HAND_SPIN * MOVE_TIME))
    return np.concatenate([part * (most / max(math.hypot(*part), most)) for part, most in parts])
