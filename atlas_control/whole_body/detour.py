"""What to do when the straight way to a hand's aim is barred by an end stop or by the body.

Once a hand stalls short of an aim that stays put, a search looks for a stance that reaches it. The
arms go there joint by joint, and the hands take over again with that stance as their posture.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from atlas_control.whole_body.dynamics import Dynamics
from atlas_control.whole_body.ghost import Ghost, Stance, pace
from atlas_control.whole_body.goals import TORSO, Goals, Pose
from atlas_control.whole_body.problem import NoSolution
from atlas_control.whole_body.search import PASSING, Route, Search, Steps
from atlas_control.whole_body.tasks import pose_error, size_of
from atlas_core.arrays import Floats
from atlas_core.robot import Robot

LOOK_PERIOD = 0.2  # s between looks at the hands' progress
CLOSE = 0.005  # m; a hand that is nearer to its aim needs no help
PROGRESS = 0.2, 0.06  # the share of its error, or the metres, that a hand gains between looks
AIM_MOVED = 0.01  # m
SEARCH_TIME, TRIES = 2.5, 5  # s for each search, and searches for each aim
THINKING = 0.25  # of a route's time, that is spent looking for a quicker one
FAR = 0.3  # m; the way to a new aim that is further is tried at once
ACCELERATION = 8.0  # rad/s² of the joint that has furthest to go
GAIN = 6.0  # 1/s
HANDING_BACK = 0.12  # rad from the stance, at which the hands take over again
STUCK_TIME = 0.4  # s
NEARBY = 0.6  # rad; a stance within this of the present one needs no route


@dataclass(frozen=True, slots=True)
class Guide:
    """A stance to keep near. While `velocity` is given, it is what moves the joints (rad/s)."""

    stance: Stance
    velocity: Floats | None = None
    pace: float = 0.0  # 1/s: the share of the way that is gone each second


class Detour:
    def __init__(
        self, robot: Robot, dynamics: Dynamics, ghost: Ghost, arms: Mapping[str, list[int]]
    ) -> None:
        self._dynamics, self._ghost, self._arms = dynamics, ghost, arms
        self._search = Search(robot, ghost, arms)
        self.forget()

    def forget(self) -> None:
        self.guide: Guide | None = None
        self._aims: dict[str, Pose] = {}
        self._plan: Steps[None] | None = None
        self._free: list[str] = []  # the hands whose arms move joint by joint
        self._errors: dict[str, float] = {}
        self._since_look, self._looks, self._tries = LOOK_PERIOD / 2, 0, 0
        self._arrived = False

    def step(self, elapsed: float, goals: Goals, stance: Stance, *, allowed: bool) -> Goals:
        """The goals to follow instead. A new detour begins only if `allowed`."""
        self._elapsed, self._stance, self._goals = elapsed, stance, goals
        aims = {name: goals.aims[name] for name in self._arms if name in goals.aims}
        if aims.keys() != self._aims.keys() or any(map(self._has_moved, aims.items())):
            self.forget()
            self._aims = aims
        self._since_look += elapsed
        if self._plan is None and self._since_look >= LOOK_PERIOD:
            first, stalled, self._since_look = not self._looks, self._is_stalled(), 0.0
            self._looks += 1
            far = first and max(self._errors.values(), default=0.0) > FAR
            if (stalled or far) and allowed and self._tries < TRIES:
                self._plan, self._tries = self._go_round(stalled=stalled), self._tries + 1
        if self._plan is not None:
            try:
                next(self._plan)
            except (StopIteration, NoSolution):
                self._plan, self._free, self._errors = None, [], self._measure()
                self._since_look = 0.0
                if self.guide and self.guide.velocity is not None:
                    self.guide = Guide(self._stance)
        if self.guide is None:
            return goals
        aims = aims if self._arrived else {}
        poses = {
            name: pose for name, pose in {**goals.poses, **aims}.items() if name not in self._free
        }
        twists = {name: twist for name, twist in goals.twists.items() if name not in aims}
        return replace(goals, poses=poses, twists=twists, posture=self.guide.stance.joints)

    def _has_moved(self, aim: tuple[str, Pose]) -> bool:
        name, pose = aim
        return np.abs(pose.homogeneous - self._aims[name].homogeneous).max() > AIM_MOVED

    def _measure(self) -> dict[str, float]:
        frames = self._dynamics.frames
        return {
            name: size_of(pose_error(frames[name], aim.translation, aim.rotation))
            for name, aim in self._aims.items()
        }

    def _is_stalled(self) -> bool:
        before, self._errors = self._errors, self._measure()
        return any(
            error > CLOSE and before[name] - error < min(PROGRESS[0] * error, PROGRESS[1])
            for name, error in self._errors.items()
            if name in before
        )

    def _go_round(self, *, stalled: bool) -> Steps[None]:
        """Unless a hand has stalled, the straight way is kept if it looks as if it will do."""
        search, aims, time = self._search, dict(self._aims), 0.0
        if TORSO in self._goals.poses and self._dynamics.stands:
            aims[TORSO] = self._goals.poses[TORSO]
        if stalled:
            self._ghost.begin(self._stance)
        elif straight := (yield from search.rehearse(aims, self._stance)):
            self.guide = Guide(straight)
            return
        for _ in search.plan(aims, lambda: self._stance):
            time += self._elapsed
            if search.best and time > THINKING * search.best.duration:
                yield from self._travel(search.best)
                return
            if time > SEARCH_TIME or max(self._measure().values()) < CLOSE:
                self.guide, self._tries = None, TRIES
                return
            if search.reachable and not stalled and not self._free:  # a route needs a known start
                self._free = list(self._aims)
                self.guide = Guide(self._stance, np.zeros(len(self._dynamics.joints)))
            yield

    def _travel(self, route: Route) -> Steps[None]:
        ghost, goal, speed = self._ghost, route.stances[-1], 0.0
        way = np.abs(ghost.way_to(goal, self._stance))
        self._arrived = True
        if way.max() > NEARBY:
            self._free = [
                name
                for name, error in self._measure().items()
                if error > 4 * CLOSE or way[self._arms[name]].max(initial=0) > NEARBY
            ]
            for stance in route.stances:
                least, idle = math.inf, 0.0
                while True:
                    way = ghost.way_to(stance, self._stance)
                    if (furthest := np.abs(way).max()) < (
                        HANDING_BACK if stance is goal else PASSING
                    ):
                        break
                    left, idle = math.hypot(*way), idle + self._elapsed
                    if left < least - HANDING_BACK / 2:
                        least, idle = left, 0.0
                    if idle > STUCK_TIME:
                        return
                    fastest = min(pace(self._dynamics, way, stance), GAIN) * furthest
                    speed = min(speed + ACCELERATION * self._elapsed, fastest)
                    share = speed / furthest
                    self.guide = Guide(stance, way * share, share)
                    yield
        self.guide = Guide(goal)
