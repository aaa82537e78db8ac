"""What to do when the straight way to a hand's aim is barred by an end stop or by the body.

It concerns only aims that stay put. If the way to a far one fails in rehearsal, or a hand stalls,
a search looks for a stance that reaches the aims. The arms go there joint by joint, and the hands
take over again with that stance as their posture.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from atlas_control.whole_body.dynamics import Dynamics
from atlas_control.whole_body.ghost import Ghost, Stance, pace
from atlas_control.whole_body.goals import TORSO, Goals, Pose
from atlas_control.whole_body.problem import NoSolution
from atlas_control.whole_body.search import PASSING, Route, Search, Steps
from atlas_control.whole_body.tasks import pose_error, size_of
from atlas_core.arrays import Floats
from atlas_core.robot import Robot

AIM_MOVED = 0.01  # m or rad
LOOK_PERIOD = 0.2  # s between looks at the hands' progress
CLOSE, FAR = 0.005, 0.3  # m from its aim: a hand needs no help, and its way is rehearsed
PROGRESS = 0.2, 0.06  # the share of its error, or the metres, that a hand gains between looks
SEARCH_TIME, TRIES = 2.5, 5  # s for each search, and searches for each aim
THINKING = 0.25  # of a route's time, that is spent looking for a quicker one
NEARBY = 0.6  # rad; a stance within this of the present one needs no route
ACCELERATION, GAIN = 8.0, 6.0  # rad/s² and 1/s, of the joint that has furthest to go
HANDING_BACK = 0.12  # rad from the stance, at which the hands take over again
HEADWAY, STUCK_TIME = 0.12, 0.4  # rad that a route must gain in so many s, or be given up
RELAX_LOOKS = 5  # at the aims, after which the body may find a more comfortable stance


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
        self._dynamics, self._ghost, self._home = dynamics, ghost, robot.home
        self._arms = {name: joints for name, joints in arms.items() if joints}
        self._search = Search(robot, ghost, self._arms)
        self.forget()

    def forget(self) -> None:
        self.guide: Guide | None = None
        self._aims: dict[str, Pose] = {}
        self._plan: Steps[None] | None = None
        self._free: list[str] = []  # the hands whose arms move joint by joint
        self._strayed = False  # from the hands' own goals, which are then left behind
        self._errors: dict[str, float] = {}
        self._since_look, self._tries, self._looks_at_aims = LOOK_PERIOD / 2, 0, 0

    def step(self, elapsed: float, goals: Goals, stance: Stance, *, allowed: bool) -> Goals:
        """The goals to follow instead. A new detour begins only if `allowed`."""
        self._elapsed, self._stance, self._goals = elapsed, stance, goals
        aims = {name: goals.aims[name] for name in self._arms if name in goals.aims}
        if aims.keys() != self._aims.keys() or any(map(self._has_moved, aims.items())):
            self.forget()
            self._aims = {name: aim.copy() for name, aim in aims.items()}
        self._since_look += elapsed
        if aims and self._plan is None and self._since_look >= LOOK_PERIOD:
            self._look(allowed)
        if self._plan is not None:
            try:
                next(self._plan)
            except (StopIteration, NoSolution):
                self._plan, self._free, self._errors = None, [], self._measure()
                self._since_look = 0.0
                if self.guide and self.guide.velocity is not None:
                    self.guide = Guide(stance)
        return self._guided(goals, aims, self.guide) if self.guide else goals

    def _guided(self, goals: Goals, aims: dict[str, Pose], guide: Guide) -> Goals:
        posture = guide.stance.joints.copy()
        for name in self._arms.keys() - aims:
            idle = self._dynamics.columns[self._arms[name]]
            posture[idle] = (self._home if goals.posture is None else goals.posture)[idle]
        poses, twists = dict(goals.poses), dict(goals.twists)
        for name in aims if self._strayed else ():
            poses[name] = aims[name]
            twists.pop(name, None)
        for name in self._free:
            poses.pop(name, None)
        return Goals(poses, twists, posture)

    def _has_moved(self, aim: tuple[str, Pose]) -> bool:
        pose, known = aim[1], self._aims[aim[0]]
        return pose != known and np.abs(pose.homogeneous - known.homogeneous).max() > AIM_MOVED

    def _measure(self) -> dict[str, float]:
        frames = self._dynamics.frames
        return {
            name: size_of(pose_error(frames[name], aim.translation, aim.rotation))
            for name, aim in self._aims.items()
        }

    def _look(self, allowed: bool) -> None:
        before, self._errors, self._since_look = self._errors, self._measure(), 0.0
        worst = max(self._errors.values())
        stalled = any(
            error > CLOSE
            and before.get(name, math.inf) - error < min(PROGRESS[0] * error, PROGRESS[1])
            for name, error in self._errors.items()
        )
        self._looks_at_aims += worst < CLOSE
        if self._looks_at_aims == RELAX_LOOKS and worst < CLOSE:  # once: it stays if it returns
            self.guide, self._strayed, self._tries = None, False, min(self._tries, TRIES - 1)
        if (stalled or (not before and worst > FAR)) and allowed and self._tries < TRIES:
            self._plan, self._tries = self._go_round(stalled=stalled), self._tries + 1

    def _go_round(self, *, stalled: bool) -> Steps[None]:
        search, aims, time = self._search, dict(self._aims), 0.0
        if TORSO in self._goals.poses and self._dynamics.stands:
            aims[TORSO] = self._goals.poses[TORSO]
        self._ghost.begin(self._stance)
        if not stalled and (end := (yield from search.rehearse(aims))):
            self.guide = Guide(end)
            return
        for _ in search.plan(aims, lambda: self._stance):
            time += self._elapsed
            if search.best and time > THINKING * search.best.duration:
                if not (yield from self._travel(search.best)) and self._tries < TRIES:
                    self._tries += 1
                    yield from self._go_round(stalled=True)
                return
            if time > SEARCH_TIME:
                self._tries = TRIES
                return
            if search.reachable and not stalled and not self._free:  # a route needs a known start
                self._free = list(self._aims)
                self.guide = Guide(self._stance, np.zeros(len(self._dynamics.joints)))
            yield

    def _travel(self, route: Route) -> Steps[bool]:
        """Gives whether it arrives. If not, the joints stop where they are."""
        ghost, goal, speed = self._ghost, route.stances[-1], 0.0
        way = np.abs(ghost.way_to(goal, self._stance))
        if way.max() > NEARBY:
            self._strayed, errors = True, self._measure()
            self._free = [
                name
                for name in errors
                if errors[name] > 4 * CLOSE or way[self._arms[name]].max() > NEARBY
            ]
            for stance in route.stances:
                least, idle, near = math.inf, 0.0, HANDING_BACK if stance is goal else PASSING
                while (furthest := np.abs(way := ghost.way_to(stance, self._stance)).max()) > near:
                    left, idle = math.hypot(*way), idle + self._elapsed
                    if left < least - HEADWAY:
                        least, idle = left, 0.0
                    if idle > STUCK_TIME:
                        self.guide = Guide(self._stance, np.zeros_like(way))
                        return False
                    fastest = min(pace(self._dynamics, way, stance), GAIN) * furthest
                    speed = min(speed + ACCELERATION * self._elapsed, fastest)
                    self.guide = Guide(stance, way * (speed / furthest), speed / furthest)
                    yield
        self.guide = Guide(goal)
        return True
