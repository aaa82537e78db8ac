"""Finding a stance that has the hands at their aims, and a way there.

A search is a generator that makes one move of the ghost at a time, so it can be spread over ticks.
"""

import math
from collections.abc import Callable, Generator, Mapping
from typing import NamedTuple, TypeAlias, TypeVar

import numpy as np

from atlas_control.whole_body.arm_poses import ArmPoses
from atlas_control.whole_body.footing import level
from atlas_control.whole_body.ghost import HAND_SPEED, HAND_SPIN, MOVE_TIME, Ghost, Stance
from atlas_control.whole_body.goals import Pose
from atlas_control.whole_body.tasks import size_of
from atlas_core.arrays import Floats
from atlas_core.robot import Robot
from atlas_core.rotations import matrix_yaw, wrap_where

T = TypeVar("T")
Steps: TypeAlias = Generator[None, None, T]

FOUND, TOUCHING = 0.0015, 0.002  # m of error, and of overlap with a margin, that are accepted
STALLED, STALLED_MOVES = 0.8, 4  # an error that keeps this share over so many moves is stuck
PATIENCE = 3  # restarts of an arm, after which the waist starts again too
HEADWAY = 0.5  # of a full move, that a hand must make on the straight way
JOSTLED = 0.02  # m that a hand may be held off its aim while either has over a move to go
ARRIVED, PASSING = 0.05, 0.5  # rad from the end of a route, and from a stance on the way
SCRAPING = 0.02  # m inside a margin
WAYS_ROUND = 3  # that are tried to each stance
RISEN = 0.85  # of the base's height at home
SPREAD = 0.7  # rad by which a way round strays


class Route(NamedTuple):
    stances: list[Stance]
    duration: float  # s


class Search:
    def __init__(self, robot: Robot, ghost: Ghost, arms: Mapping[str, list[int]]) -> None:
        self._ghost, self._robot, self._rng = ghost, robot, np.random.default_rng(0)
        self._arms = {name: ArmPoses(robot, ghost, name, own) for name, own in arms.items()}
        in_arms = [joint for joints in arms.values() for joint in joints]
        trunk = np.delete(ghost.dynamics.columns, in_arms)
        self._waist = np.setdiff1d(trunk, robot.indices(robot.leg_joints))
        self.best: Route | None = None
        self.reachable = False

    def rehearse(self, aims: Mapping[str, Pose]) -> Steps[Stance | None]:
        """Move the hands straight to their aims. Gives where that ends, unless they are held up."""
        ghost, before = self._ghost, dict[str, float]()
        while True:
            errors = ghost.errors(aims)
            moves = {name: _moves_for(errors[name]) for name in self._arms if name in aims}
            if max(size_of(errors[name]) for name in moves) < FOUND:
                return ghost.stance
            tolerance = JOSTLED if max(moves.values()) > 1 else FOUND
            for name, left in moves.items():
                stuck = before.get(name, math.inf) - left < HEADWAY * min(left / 2, 1.0)
                if stuck and size_of(errors[name]) > tolerance:
                    return None
            before = moves
            ghost.reach({name: _one_move(error) for name, error in errors.items()})
            yield

    def plan(self, aims: Mapping[str, Pose], now: Callable[[], Stance]) -> Steps[None]:
        """From the ghost's stance on, keep finding quicker routes, each of which becomes `best`."""
        ghost, self.best, self.reachable = self._ghost, None, False
        while True:
            goal = yield from self._stance_for(aims, now())
            self.reachable = True
            stuck = yield from self._routes_to(goal, now)
            way = np.abs(ghost.way_to(goal, now()))
            hands = [name for name in self._arms if name in aims]
            slowest = max(hands, key=lambda name: way[self._arms[name].joints].max())
            ghost.place(goal)
            self._shake({name: aims[name] for name in stuck or [slowest] if name in aims}, now())
            yield

    def _routes_to(self, goal: Stance, now: Callable[[], Stance]) -> Steps[list[str]]:
        """Try the straight way, and then ways round. Gives the hands that stay stuck."""
        hands = stuck = yield from self._travel(now(), [goal])
        if any(map(self._ghost.is_beside_legs, stuck)):
            return (yield from self._travel(now(), [self._risen(now(), goal, stuck), goal]))
        for _ in range(WAYS_ROUND):
            if stuck:
                stuck = yield from self._travel(now(), [self._stopover(now(), goal, hands), goal])
                hands = sorted({*hands, *stuck})
        return stuck

    def _stance_for(self, aims: Mapping[str, Pose], start: Stance) -> Steps[Stance]:
        """Go downhill from the ghost's stance. An arm that gets stuck starts again elsewhere."""
        ghost, history, restarts = self._ghost, list[float](), 0
        while True:
            errors = ghost.errors(aims)
            sizes = {name: size_of(errors[name]) for name in self._arms if name in aims}
            worst = max(sizes, key=sizes.__getitem__)
            if history and sizes[worst] < FOUND and ghost.overlap < TOUCHING:
                return self._nearest_turn(ghost.stance, start)
            history.append(sum(sizes.values()) + ghost.overlap)
            if len(history) <= STALLED_MOVES or history[-1] < STALLED * history[-1 - STALLED_MOVES]:
                ghost.reach(errors)
            else:
                history, restarts = [], restarts + 1
                if afresh := restarts % PATIENCE == 0:
                    joints = ghost.stance.joints.copy()
                    joints[self._waist] = self._rng.normal(
                        self._robot.home[self._waist], SPREAD / 2
                    )
                    ghost.place(ghost.stance._replace(joints=joints))
                self._shake(aims if afresh else {worst: aims[worst]}, start)
            yield

    def _shake(self, aims: Mapping[str, Pose], start: Stance) -> None:
        """Give these hands' arms random poses that are near their aims."""
        joints = self._ghost.stance.joints.copy()
        for name, arm in self._arms.items():
            if name in aims:
                joints[arm.columns] = arm.near(aims[name], start.joints[arm.columns], self._rng)
        self._ghost.place(self._ghost.stance._replace(joints=joints))

    def _travel(self, start: Stance, stances: list[Stance]) -> Steps[list[str]]:
        """Try a route, for as long as it may become the best. Gives the hands that get stuck."""
        ghost, duration = self._ghost, 0.0
        ghost.place(start)
        for stance in stances:
            before, near = math.inf, ARRIVED if stance is stances[-1] else PASSING
            while (way := np.abs(ghost.way_to(stance, ghost.stance))).max() > near:
                left, duration = math.hypot(*way), duration + MOVE_TIME
                if self.best and duration >= self.best.duration:
                    return []
                if left > before - ARRIVED / 2 or (before < math.inf and ghost.overlap > SCRAPING):
                    lags = {name: way[arm.joints].max() for name, arm in self._arms.items()}
                    return [name for name, lag in lags.items() if lag >= max(lags.values()) / 2]
                before = left
                ghost.approach(stance)
                yield
        self.best = Route(stances, duration)
        return []

    def _risen(self, start: Stance, goal: Stance, hands: list[str]) -> Stance:
        """Upright, with these hands' arms as at the end of the way near which the ghost is stuck.

        An arm cannot cross a leg, but it swings in and out beside one as the body bows and rises.
        """
        ghost, robot, waist = self._ghost, self._robot, self._waist
        end = min(goal, start, key=lambda end: math.hypot(*ghost.way_to(end, ghost.stance)))
        joints = (start.joints + goal.joints) / 2
        joints[waist] = np.where(robot.continuous, end.joints, robot.home)[waist]
        for arm in map(self._arms.__getitem__, hands):
            joints[arm.columns] = end.joints[arm.columns]
        height = max(start.position[2], goal.position[2], RISEN * ghost.home_height)
        position = np.array([*end.position[:2], height])
        return Stance(joints, position, level(matrix_yaw(end.rotation)), end.centre)

    def _stopover(self, start: Stance, goal: Stance, hands: list[str]) -> Stance:
        """These hands' arms pass near the middle of their way, an end of it, or their home."""
        joints, rng = (start.joints + goal.joints) / 2, self._rng
        home = self._nearest_turn(
            start._replace(joints=self._robot.home), start._replace(joints=joints)
        )
        for arm in map(self._arms.__getitem__, hands):
            centre = (joints, start.joints, goal.joints, home.joints)[rng.integers(4)]
            joints[arm.columns] = np.clip(
                rng.normal(centre[arm.columns], SPREAD), arm.lower, arm.upper
            )
        return max(start, goal, key=lambda stance: stance.position[2])._replace(joints=joints)

    def _nearest_turn(self, stance: Stance, start: Stance) -> Stance:
        turns = wrap_where(self._robot.continuous, stance.joints - start.joints)
        return stance._replace(joints=start.joints + turns)


def _moves_for(error: Floats) -> float:
    x, y, z, *turn = error.tolist()
    return max(math.hypot(x, y, z) / HAND_SPEED, math.hypot(*turn) / HAND_SPIN) / MOVE_TIME


def _one_move(error: Floats) -> Floats:
    shift, turn = error[:3], error[3:]
    parts = ((shift, HAND_SPEED * MOVE_TIME), (turn, HAND_SPIN * MOVE_TIME))
    return np.concatenate([part * (most / max(math.hypot(*part), most)) for part, most in parts])
