"""A local planner, for when an end stop or the body bars a hand's straight way to its target.

It concerns only targets that stay put. If the straight way to a far one fails on the kinematic
model, or a hand stalls, it searches for a configuration that reaches the targets. The arms go there
in joint space, and the hand tasks then take over with that configuration as their posture.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from atlas_control.whole_body.dynamics import Dynamics
from atlas_control.whole_body.frames import Pose
from atlas_control.whole_body.kinematic_ik import Configuration, KinematicIk, max_rate
from atlas_control.whole_body.path_search import PASSING, JointPath, PathSearch, Steps
from atlas_control.whole_body.problem import NoSolution
from atlas_control.whole_body.tasks import Goals, error_norm, pose_errors
from atlas_core.arrays import Floats
from atlas_core.msgs.topics import TORSO
from atlas_core.robot import Robot

TARGET_MOVED = 0.01  # m or rad
CHECK_PERIOD = 0.2  # s between checks of the hands' progress
CLOSE, FAR = 0.005, 0.3  # m of error: under which no path is needed, and over which one is tried
PROGRESS = 0.2, 0.06  # the share of its error, or the metres, that a hand gains between checks
SEARCH_TIME, TRIES = 2.5, 5  # s for each search, and searches for each target
SEARCH_SHARE = 0.25  # of a path's time, that is spent looking for a quicker one
NEARBY = 0.6  # rad; a pose within this of the present one needs no path
ACCELERATION, GAIN = 8.0, 6.0  # rad/s² and 1/s, of the joint that has furthest to go
HANDING_BACK = 0.12  # rad from the pose, at which the hands take over again
MIN_PROGRESS, STUCK_TIME = 0.12, 0.4  # rad that a path must gain in so many s, or be given up
RELAX_CHECKS = 5  # at the targets, after which the body may find a more comfortable pose


@dataclass(frozen=True, slots=True)
class Waypoint:
    """A configuration to keep near. While `velocity` is given, that moves the joints (rad/s)."""

    config: Configuration
    velocity: Floats | None = None
    rate: float = 0.0  # 1/s: the share of the way that is gone each second


class LocalPlanner:
    """Watches the hands' progress, and leads the arms along a joint-space path when they stall."""

    def __init__(
        self,
        robot: Robot,
        dynamics: Dynamics,
        ik: KinematicIk,
        arms: Mapping[str, list[int]],
        now: Callable[[], Configuration],
    ) -> None:
        self._now = now
        self._dynamics, self._ik, self._home = dynamics, ik, robot.home
        self._arms = {name: joints for name, joints in arms.items() if joints}
        self._search = PathSearch(robot, ik, self._arms)
        self.forget()

    def forget(self) -> None:
        self.waypoint: Waypoint | None = None
        self._targets: dict[str, Pose] = {}
        self._plan: Steps[None] | None = None
        self._free: list[str] = []  # the hands whose arms move joint by joint
        self._strayed = False  # the arms have left their references, so they aim at the targets
        self._errors: dict[str, float] = {}
        self._since_check, self._tries, self._checks_on_target = CHECK_PERIOD / 2, 0, 0

    def step(self, elapsed: float, goals: Goals, *, allowed: bool, pace: float) -> Goals:
        """Return the goals to follow instead. A new search begins only if `allowed`.

        Hands and paths move at `pace` times their usual speed.
        """
        self._elapsed, self._goals, self._pace = elapsed, goals, pace
        targets = {name: goals.targets[name] for name in self._arms if name in goals.targets}
        if targets.keys() != self._targets.keys() or any(map(self._has_moved, targets.items())):
            self.forget()
            self._targets = {name: target.copy() for name, target in targets.items()}
        self._since_check += elapsed * pace
        if targets and self._plan is None and self._since_check >= CHECK_PERIOD:
            self._check_progress(allowed)
        if self._plan is not None:
            try:
                next(self._plan)
            except (StopIteration, NoSolution):
                self._plan, self._free, self._errors = None, [], self._measure()
                self._since_check = 0.0
                if self.waypoint and self.waypoint.velocity is not None:
                    self.waypoint = Waypoint(self._now())
        return self._via_waypoint(goals, targets, self.waypoint) if self.waypoint else goals

    def _via_waypoint(self, goals: Goals, targets: dict[str, Pose], waypoint: Waypoint) -> Goals:
        posture = waypoint.config.joints.copy()
        for name in self._arms.keys() - targets:
            idle = self._dynamics.columns[self._arms[name]]
            posture[idle] = (self._home if goals.posture is None else goals.posture)[idle]
        poses, twists = dict(goals.poses), dict(goals.twists)
        for name in targets if self._strayed else ():
            poses[name] = targets[name]
            twists.pop(name, None)
        for name in self._free:
            poses.pop(name, None)
        accelerations = {name: a for name, a in goals.accelerations.items() if name in twists}
        return Goals(poses, twists, posture, accelerations=accelerations)

    def _has_moved(self, target: tuple[str, Pose]) -> bool:
        pose, known = target[1], self._targets[target[0]]
        return pose != known and np.abs(pose.homogeneous - known.homogeneous).max() > TARGET_MOVED

    def _measure(self) -> dict[str, float]:
        errors = pose_errors(self._dynamics, self._targets)
        return {name: error_norm(error) for name, error in errors.items()}

    def _check_progress(self, allowed: bool) -> None:
        before, self._errors, self._since_check = self._errors, self._measure(), 0.0
        worst = max(self._errors.values())
        stalled = any(
            error > CLOSE
            and before.get(name, math.inf) - error < min(PROGRESS[0] * error, PROGRESS[1])
            for name, error in self._errors.items()
        )
        self._checks_on_target += worst < CLOSE
        if self._checks_on_target == RELAX_CHECKS and worst < CLOSE:  # once: it stays if it returns
            self.waypoint, self._strayed, self._tries = None, False, min(self._tries, TRIES - 1)
        if (stalled or (not before and worst > FAR)) and allowed and self._tries < TRIES:
            self._plan, self._tries = self._replan(stalled=stalled), self._tries + 1

    def _replan(self, *, stalled: bool) -> Steps[None]:
        search, targets, time = self._search, dict(self._targets), 0.0
        if TORSO in self._goals.poses and self._dynamics.stands:
            targets[TORSO] = self._goals.poses[TORSO]
        self._ik.begin(self._now())
        if not stalled and (end := (yield from search.try_straight(targets))):
            self.waypoint = Waypoint(end)
            return
        for _ in search.plan(targets, self._now):
            time += self._elapsed
            if search.best and time > SEARCH_SHARE * search.best.duration:
                if not (yield from self._travel(search.best)) and self._tries < TRIES:
                    self._tries += 1
                    yield from self._replan(stalled=True)
                return
            if time > SEARCH_TIME:
                self._tries = TRIES
                return
            if search.reachable and not stalled and not self._free:  # a path needs a known start
                self._free = list(self._targets)
                self.waypoint = Waypoint(self._now(), np.zeros(len(self._dynamics.joints)))
            yield

    def _travel(self, path: JointPath) -> Steps[bool]:
        """Follow a path, and return whether it arrives. If not, the joints stop where they are."""
        ik, goal, speed = self._ik, path.configs[-1], 0.0
        way = np.abs(ik.way_to(goal, self._now()))
        if way.max() > NEARBY:
            self._strayed, errors = True, self._measure()
            self._free = [
                name
                for name in errors
                if errors[name] > 4 * CLOSE or way[self._arms[name]].max() > NEARBY
            ]
            for config in path.configs:
                least, idle, near = math.inf, 0.0, HANDING_BACK if config is goal else PASSING
                while (furthest := np.abs(way := ik.way_to(config, self._now())).max()) > near:
                    left, idle = math.hypot(*way), idle + self._elapsed * self._pace
                    if left < least - MIN_PROGRESS:
                        least, idle = left, 0.0
                    if idle > STUCK_TIME:
                        self.waypoint = Waypoint(self._now(), np.zeros_like(way))
                        return False
                    fastest = min(max_rate(self._dynamics, way, config), GAIN) * furthest
                    speed = min(speed + ACCELERATION * self._elapsed, fastest * self._pace)
                    self.waypoint = Waypoint(config, way * (speed / furthest), speed / furthest)
                    yield
        self.waypoint = Waypoint(goal)
        return True
