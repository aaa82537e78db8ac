"""The tasks of hands, torso and posture."""

import math
from collections.abc import Mapping

import numpy as np

from atlas_control.whole_body import tasks
from atlas_control.whole_body.dynamics import Dynamics
from atlas_control.whole_body.goals import TORSO, Goals
from atlas_control.whole_body.problem import Builder
from atlas_control.whole_body.tasks import Tracking
from atlas_core.arrays import Floats
from atlas_core.robot import Robot
from atlas_core.rotations import wrap_where

HAND = Tracking(8.0, 32.0, 0.5, 2.0, np.array([1.0] * 3 + [0.1] * 3))
TRUNK = Tracking(6.0, 24.0, 0.4, 1.5, np.array([0.03, 0.03, 0.3, 0.3, 0.3, 0.3]))
CARRIED_TRUNK = Tracking(6.0, 24.0, 0.4, 1.5, np.array([0.0] * 3 + [0.3] * 3))

# A joint's weight and gain (1/s) in the posture.
IDLE, BUSY_ARM, BUSY_WAIST, LEG = (0.3, 4.0), (0.002, 1.0), (0.02, 1.5), (0.001, 0.0)
POSTURE_SPEED = 1.2  # rad/s
STEADYING = 0.5  # weight for each metre that a hand lacks, up to FAR
FAR = 0.06  # m
TRIM_RATE, MAX_TRIM = 2.0, 0.008  # 1/s and m
MISSED, PROGRESS, PATIENCE = 0.02, 0.005, 0.5  # m of error, m gained, and s in which to gain it


class Reach:
    def __init__(self, robot: Robot, dynamics: Dynamics, arms: Mapping[str, list[int]]) -> None:
        self._dynamics, self._arms, self._home = dynamics, arms, robot.home
        self._continuous = robot.continuous[dynamics.columns]
        self._is_leg = np.isin(dynamics.joints, robot.leg_joints)
        self._carried = not dynamics.stands
        self._assigned: tuple[list[str], bool] | None = None
        self._best: dict[str, tuple[float, float]] = {}  # each frame's least error, and its age
        self.pull = 0j  # m, x + iy: what the hands lack, summed

    def out_of_reach(self) -> list[str]:
        return [name for name, (_, age) in self._best.items() if age > PATIENCE]

    def add(self, qp: Builder, elapsed: float, goals: Goals, velocity: Floats | None) -> None:
        """`velocity` (rad/s) replaces the posture's pull."""
        dynamics, lacking, self.pull = self._dynamics, 0.0, 0j
        names = [name for name in (*self._arms, TORSO) if name in goals.poses]
        if (names, velocity is None) != self._assigned:
            self._assign(names, steered=velocity is not None)
        for name in names:
            frame, pose = dynamics.frames[name], goals.poses[name]
            error = tasks.pose_error(frame, pose.translation, pose.rotation)
            how = HAND if name != TORSO else CARRIED_TRUNK if self._carried else TRUNK
            if how is CARRIED_TRUNK:
                error[:3] = 0.0
            distance = tasks.size_of(error)
            trim = self._trim(name, error, distance, elapsed)
            tasks.follow(qp, frame, error + trim, how, goals.twists.get(name))
            self._watch(name, distance, elapsed)
            if how is HAND:
                lacking, self.pull = max(lacking, distance), self.pull + complex(*error[:2])
        posture = self._home if goals.posture is None else goals.posture
        error = wrap_where(self._continuous, posture[dynamics.columns] - dynamics.joint_position)
        if velocity is None:
            velocity = np.minimum(np.maximum(self._gains * error, -POSTURE_SPEED), POSTURE_SPEED)
        tasks.move_joints(qp, dynamics, velocity, self._weights)
        tasks.steady(qp, dynamics, STEADYING * min(lacking, FAR))

    def _assign(self, names: list[str], *, steered: bool) -> None:
        """Joints that serve a goal hold the posture only lightly."""
        table = np.tile(BUSY_WAIST if names and not steered else IDLE, (len(self._is_leg), 1))
        if self._carried and TORSO not in names:  # whatever drives the legs expects a quiet waist
            table[:] = IDLE
        table[self._is_leg] = LEG
        for name, arm in self._arms.items():
            table[arm] = BUSY_ARM if name in names else IDLE
        self._assigned, self._best = (names, not steered), {}
        self._trims = {name: np.zeros(6) for name in names}
        self._weights, self._gains = table.T.copy()

    def _trim(self, name: str, error: Floats, distance: float, elapsed: float) -> Floats:
        """Near its goal a frame aims a little beyond, by as much as the posture holds it back."""
        trim = self._trims[name]
        trim += (error if distance < MISSED else -trim) * (TRIM_RATE * elapsed)
        trim *= MAX_TRIM / max(tasks.size_of(trim), MAX_TRIM)
        return trim

    def _watch(self, name: str, distance: float, elapsed: float) -> None:
        best, age = self._best.get(name, (math.inf, 0.0))
        if distance < MISSED or distance < best - PROGRESS:
            self._best[name] = distance, 0.0
        else:
            self._best[name] = max(best, distance), age + elapsed
