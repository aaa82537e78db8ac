"""Finding a stance that has the hands at their aims, and a way there.

A search is a generator that makes one move of the ghost at a time, so it can be spread over ticks.
"""

import math
from collections.abc import Callable, Generator, Mapping
from typing import NamedTuple, TypeAlias, TypeVar

import numpy as np
import pinocchio

from atlas_control.whole_body.ghost import MOVE_TIME, Ghost, Stance
from atlas_control.whole_body.goals import Pose
from atlas_core.arrays import Floats
from atlas_core.robot import Robot

T = TypeVar("T")
Steps: TypeAlias = Generator[None, None, T]

RADIUS = 0.2  # m for which a radian of error counts
FOUND, TOUCHING = 0.0015, 0.002  # m of error, and of overlap with a margin, that are accepted
STALLED, STALLED_MOVES = 0.8, 4  # an error that keeps this share over so many moves is stuck
PATIENCE = 3  # restarts of an arm, after which the waist starts again too
ARRIVED, PASSING = 0.05, 0.5  # rad from the end of a route, and from a stance on the way
SCRAPING = 0.02  # m inside a margin
SAMPLES, CANDIDATES = 1500, 25  # poses of an arm that are kept, and the nearest that are tried
WAYS = 3  # that are tried to each stance
SPREAD = 0.8  # rad by which a way round strays from the straight one


class Route(NamedTuple):
    stances: list[Stance]
    centre: complex  # m, x + iy, of mass at the end
    duration: float  # s


def size_of(error: Floats) -> float:
    """Of an error of pose, in metres."""
    x, y, z, *turn = error.tolist()
    return math.hypot(x, y, z) + RADIUS * math.hypot(*turn)


class Search:
    def __init__(self, robot: Robot, ghost: Ghost, arms: Mapping[str, list[int]]) -> None:
        self._ghost, self._home, self._rng = ghost, robot.home, np.random.default_rng(0)
        self.best: Route | None = None
        self.restarts = 0
        in_arms = [joint for joints in arms.values() for joint in joints]
        trunk = np.delete(ghost.dynamics.columns, in_arms)
        self._waist = np.setdiff1d(trunk, robot.indices(robot.leg_joints))
        self._arms = {
            name: _ArmPoses(robot, ghost, name, joints) for name, joints in arms.items() if joints
        }

    def plan(self, aims: Mapping[str, Pose], now: Callable[[], Stance]) -> Steps[None]:
        """Keep finding quicker routes from wherever the robot is, each of which becomes `best`."""
        ghost = self._ghost
        ghost.begin(now())
        self.best, self.restarts = None, 0
        while True:
            goal = yield from self.stance_for(aims)
            for way in range(WAYS):
                limit = self.best.duration if self.best else math.inf
                if route := (yield from self.route(now(), goal, limit, straight=not way)):
                    self.best = route
                    break
            ghost.place(goal)
            self.restarts += 1
            errors = {
                name: np.abs(ghost.way_to(goal, now())[arm.joints]).max()
                for name, arm in self._arms.items()
                if name in aims
            }
            furthest = max(errors, key=errors.__getitem__)
            self.shake({furthest: aims[furthest]})
            yield

    def stance_for(self, aims: Mapping[str, Pose]) -> Steps[Stance]:
        """Go downhill from the ghost's stance. An arm that gets stuck starts again elsewhere."""
        ghost, history = self._ghost, list[float]()
        while True:
            errors = ghost.errors(aims)
            sizes = {name: size_of(errors[name]) for name in self._arms if name in aims}
            worst = max(sizes, key=sizes.__getitem__)
            if history and sizes[worst] < FOUND and ghost.overlap < TOUCHING:
                return ghost.stance
            history.append(sum(sizes.values()) + ghost.overlap)
            if len(history) > STALLED_MOVES and history[-1] > STALLED * history[-1 - STALLED_MOVES]:
                history.clear()
                self.restarts += 1
                if self.restarts % PATIENCE:
                    self.shake({worst: aims[worst]})
                else:
                    self._start_afresh(aims)
            else:
                ghost.reach(errors)
            yield

    def shake(self, aims: Mapping[str, Pose]) -> None:
        """Give these hands' arms random poses that are near their aims."""
        joints = self._ghost.stance.joints.copy()
        for name, arm in self._arms.items():
            if name in aims:
                joints[arm.columns] = arm.near(aims[name], self._rng)
        self._ghost.place(self._ghost.stance._replace(joints=joints))

    def _start_afresh(self, aims: Mapping[str, Pose]) -> None:
        joints = self._ghost.stance.joints.copy()
        joints[self._waist] = self._rng.normal(self._home[self._waist], SPREAD / 2)
        self._ghost.place(self._ghost.stance._replace(joints=joints))
        self.shake(aims)

    def route(
        self, start: Stance, goal: Stance, limit: float, *, straight: bool
    ) -> Steps[Route | None]:
        """Try to get there in under `limit` seconds, straight or by way of a random stance."""
        ghost, duration = self._ghost, 0.0
        stances = [goal] if straight else [self._stopover(start, goal), goal]
        ghost.place(goal)
        centre = complex(*ghost.dynamics.centre[:2]) if ghost.dynamics.stands else 0j
        ghost.place(start)
        for stance in stances:
            before, near = math.inf, ARRIVED if stance is goal else PASSING
            while np.abs(way := ghost.way_to(stance, ghost.stance)).max() > near:
                left, duration = float(np.linalg.norm(way)), duration + MOVE_TIME
                if left > before - ARRIVED / 2 or duration >= limit:
                    return None
                before = left
                ghost.approach(stance)
                yield
                if ghost.overlap > SCRAPING:
                    return None
        return Route(stances, centre, duration)

    def _stopover(self, start: Stance, goal: Stance) -> Stance:
        """An arm that has far to go passes near the middle of its way, or near its home."""
        joints, way, rng = goal.joints.copy(), self._ghost.way_to(goal, start), self._rng
        for arm in self._arms.values():
            if np.abs(way[arm.joints]).max() > PASSING:
                middle = joints[arm.columns] - way[arm.joints] / 2
                angles = rng.normal(middle if rng.integers(2) else self._home[arm.columns], SPREAD)
                joints[arm.columns] = np.clip(angles, arm.lower, arm.upper)
        higher = max(start, goal, key=lambda stance: stance.position[2])
        return higher._replace(joints=joints)


class _ArmPoses:
    """Random poses of one arm, with where each puts the hand as seen from the trunk."""

    def __init__(self, robot: Robot, ghost: Ghost, hand: str, joints: list[int]) -> None:
        body, self.joints = ghost.dynamics.body, joints
        model, data, self._data = body.model, body.model.createData(), body.data
        self.columns = ghost.dynamics.columns[joints]
        self._trunk = model.parents[model.getJointId(ghost.dynamics.joints[joints[0]])]
        self.lower, self.upper = ghost.lower[joints], ghost.upper[joints]
        frame = model.getFrameId(robot.target_frames[hand], pinocchio.BODY)
        ranges = np.maximum(self.lower, -np.pi), np.minimum(self.upper, np.pi)
        self._angles = np.random.default_rng(0).uniform(*ranges, (SAMPLES, len(joints)))
        position, places = robot.home.copy(), []
        for angles in self._angles:
            position[self.columns] = angles
            pinocchio.forwardKinematics(model, data, body.configuration(position))
            pose = pinocchio.updateFramePlacement(model, data, frame)
            places.append(_as_point(data.oMi[self._trunk].actInv(pose)))
        self._places = np.array(places)
        self._squares = (self._places**2).sum(axis=1)

    def near(self, aim: Pose, rng: np.random.Generator) -> Floats:
        place = _as_point(self._data.oMi[self._trunk].actInv(aim))
        distances = self._squares - 2 * self._places.dot(place)
        return self._angles[distances.argpartition(CANDIDATES)[rng.integers(CANDIDATES)]]


def _as_point(pose: Pose) -> Floats:
    return np.concatenate((pose.translation, RADIUS / math.sqrt(2) * pose.rotation.ravel()))
