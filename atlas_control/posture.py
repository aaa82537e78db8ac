"""The source of last resort: holds a pose, and moves it at a limited speed."""

import numpy as np

from atlas_core.arrays import Floats, Indices
from atlas_core.end_stops import MARGIN
from atlas_core.errors import AtlasError
from atlas_core.messages import KP, POSITION, JointValues
from atlas_core.plant_port import damping
from atlas_core.robot import Robot
from atlas_core.rotations import wrap_where

TARGET_SPEED = 1.5  # rad/s at which joint targets are approached


class Posture:
    def __init__(self, robot: Robot) -> None:
        self._robot = robot
        self._setpoint = damping(robot, robot.home)
        self._target = self._setpoint[POSITION]
        self._goal = robot.home.copy()
        self._speed = np.full(len(robot.joints), TARGET_SPEED)

    @property
    def arrived(self) -> bool:
        return bool(np.abs(self._goal - self._target).max() < 1e-9)

    def follow(self, position: Floats, joints: Indices | slice = slice(None)) -> None:
        """Keep up with joints that it does not drive, so that it can take over without a jump."""
        self._target[joints] = self._goal[joints] = position[joints]

    def freeze(self) -> None:
        self._goal[:] = self._target

    def travel_to(self, pose: Floats) -> Floats:
        """From the present targets to a pose, a continuous joint by the nearer way round (rad)."""
        return wrap_where(self._robot.continuous, pose - self._target)

    def move_to(self, pose: Floats, duration: float) -> None:
        """All joints arrive together."""
        travel = self.travel_to(pose)
        self._goal, self._speed = self._target + travel, np.abs(travel) / duration + 1e-6

    def aim(self, targets: JointValues) -> None:
        """New goals for some joints, kept off the end stops. Bad targets change nothing."""
        robot = self._robot
        joints = robot.indices(targets.names)
        if not np.isfinite(targets.values).all():
            raise AtlasError("each name needs one finite position")
        lowest, highest = robot.lower[joints] + MARGIN, robot.upper[joints] - MARGIN
        self._goal[joints], self._speed[joints] = (
            np.clip(targets.values, lowest, highest),
            TARGET_SPEED,
        )

    def step(self, elapsed: float, stiffness: float) -> Floats:
        """The setpoint after `elapsed` seconds, with this share of the robot file's kp."""
        reach = self._speed * elapsed
        self._target += np.minimum(np.maximum(self._goal - self._target, -reach), reach)
        self._setpoint[KP] = stiffness * self._robot.kp
        return self._setpoint
