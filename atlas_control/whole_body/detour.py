"""What to do when the straight way to a hand's aim is barred by an end stop or by the body.

Once a hand stalls short of an aim that stays put, a search looks for a stance that reaches it. The
arms go there joint by joint, and the hands take over again with that stance as their posture.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from atlas_control.whole_body.dynamics import Dynamics
from atlas_control.whole_body.ghost import Ghost, Stance
from atlas_control.whole_body.goals import TORSO, Goals, Pose
from atlas_control.whole_body.problem import NoSolution
from atlas_control.whole_body.search import ARRIVED, Search, Steps, size_of
from atlas_control.whole_body.tasks import pose_error
from atlas_core.arrays import Floats
from atlas_core.robot import Robot

LOOK_PERIOD = 0.2  # s between looks at the hands' progress
CLOSE = 0.005  # m; a hand that is nearer to its aim needs no help
PROGRESS = 0.15, 0.03  # the share of its error, or the metres, that a hand gains between looks
AIM_MOVED = 0.01  # m
SEARCH_TIME, TRIES = 2.5, 3  # s for each search, and searches for each aim
WAYS = 3  # that are tried to a stance, before another is looked for
SPEED, ACCELERATION = 2.5, 6.0  # rad/s and rad/s² of the joint that has furthest to go
HAND_SPEED = 1.0  # m/s
GAIN = 5.0  # 1/s
LEG_TIME = 3.0  # s at most for each part of a route
NEARBY = 0.6  # rad; a stance within this of the present one needs no route


@dataclass(frozen=True, slots=True)
class Guide:
    """A stance to keep near. While `velocity` is given, it is what moves the joints (rad/s)."""

    stance: Stance
    centre: complex  # m, x + iy, of mass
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
        self._since_look, self._tries = 0.0, 0

    def step(self, elapsed: float, goals: Goals, stance: Stance, *, allowed: bool) -> Goals:
        """The goals to follow instead. A new detour begins only if `allowed`."""
        self._elapsed, self._stance, self._goals = elapsed, stance, goals
        aims = {name: goals.aims[name] for name in self._arms if name in goals.aims}
        if aims.keys() != self._aims.keys() or any(map(self._has_moved, aims.items())):
            self.forget()
            self._aims = aims
        self._since_look += elapsed
        if self._plan is None and self._since_look >= LOOK_PERIOD:
            self._since_look = 0.0
            if self._is_stalled() and allowed and self._tries < TRIES:
                self._plan, self._tries = self._go_round(), self._tries + 1
        if self._plan is not None:
            try:
                next(self._plan)
            except (StopIteration, NoSolution):
                self._plan, self._free, self._errors = None, [], {}
        if self.guide is None:
            return goals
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

    def _go_round(self) -> Steps[None]:
        search, time = self._find_route(), 0.0
        try:
            while time < SEARCH_TIME:
                if max(self._measure().values()) < CLOSE:
                    return
                next(search)
                time += self._elapsed
                yield
            self._tries = TRIES
        except StopIteration as found:
            yield from self._travel(*found.value)

    def _find_route(self) -> Steps[tuple[list[Stance], complex]]:
        ghost, aims = self._ghost, dict(self._aims)
        if TORSO in self._goals.poses and self._dynamics.stands:
            aims[TORSO] = self._goals.poses[TORSO]
        ghost.begin(self._stance)
        while True:
            goal = yield from self._search.stance_for(aims)
            centre = complex(*ghost.dynamics.centre[:2]) if self._dynamics.stands else 0j
            for way in range(WAYS):
                if route := (yield from self._search.route(self._stance, goal, straight=not way)):
                    return route, centre
            ghost.place(goal)
            self._search.shake(aims)
            yield

    def _travel(self, route: list[Stance], centre: complex) -> Steps[None]:
        ghost, errors, speed = self._ghost, self._measure(), 0.0
        way = np.abs(ghost.way_to(route[-1], self._stance))
        if way.max() > NEARBY:
            self._free = [
                name
                for name, error in errors.items()
                if error > 4 * CLOSE or way[self._arms[name]].max(initial=0) > NEARBY
            ]
            for stance in route:
                time, near = 0.0, ARRIVED / 2 if stance is route[-1] else 2 * ARRIVED
                while time < LEG_TIME:
                    way = ghost.way_to(stance, self._stance)
                    if (furthest := np.abs(way).max()) < near:
                        break
                    speed = min(speed + ACCELERATION * self._elapsed, SPEED, GAIN * furthest)
                    speed = min(speed, HAND_SPEED * furthest / self._hand_travel(way))
                    self.guide = Guide(stance, centre, way * (speed / furthest), speed / furthest)
                    time += self._elapsed
                    yield
        self.guide = Guide(route[-1], centre)

    def _hand_travel(self, way: Floats) -> float:
        """How far these turns would move a hand, at the present rate (m)."""
        dynamics = self._dynamics
        shifts = [
            dynamics.frames[name].jacobian[:3, dynamics.driven].dot(way) for name in self._arms
        ]
        return max(float(np.linalg.norm(shift)) for shift in shifts) + 1e-9
