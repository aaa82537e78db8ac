"""The source of last resort: holds a pose, and moves it at a limited speed."""

from collections.abc import Sequence

import numpy as np

from atlas_core.arrays import Floats, Indices, clip
from atlas_core.errors import AtlasError
from atlas_core.msgs.plant_port import damping
from atlas_core.msgs.types import KP, POSITION, TORQUE, JointValues
from atlas_core.robot import Robot
from atlas_core.robot.end_stops import MARGIN
from atlas_core.rotations import wrap_where

TARGET_SPEED = 1.5  # rad/s at which joint targets are approached
MAX_LEAD = 0.5  # rad by which a target that it takes over may be ahead of its joint


class Posture:
    """A position controller for the joints that no policy or whole-body control drives."""

    def __init__(self, robot: Robot) -> None:
        self._robot = robot
        self._setpoint = damping(robot, robot.home)
        self._target = self._setpoint[POSITION]
        self._goal = robot.home.copy()
        self._speed = np.full(len(robot.joints), TARGET_SPEED)
        self._compliance = 1 / np.maximum(robot.kp, 1.0)
        self._route: list[Floats] = []  # the poses after the goal
        self._leg_time = 1.0
        self._stiffness = 0.0
        self.arrived = True

    def rest_at(self, position: Floats) -> None:
        """Put targets and goals at `position`, and end any movement."""
        self._target[:] = self._goal[:] = position
        self._route, self.arrived = [], True

    def follow(self, setpoint: Floats, position: Floats, joints: Indices) -> None:
        """Keep up with joints that others drive, so that taking over keeps their torque."""
        spring = setpoint[KP] * (setpoint[POSITION] - position) + setpoint[TORQUE]
        lead = clip(spring * self._compliance, -MAX_LEAD, MAX_LEAD)
        self._target[joints] = self._goal[joints] = (position + lead)[joints]

    def freeze(self) -> None:
        """End any movement where the targets are now."""
        self.rest_at(self._target)

    def travel_to(self, pose: Floats) -> Floats:
        """From the present targets to a pose, a continuous joint by the nearer way round (rad)."""
        return wrap_where(self._robot.continuous, pose - self._target)

    def move_through(self, poses: Sequence[Floats], duration: float) -> None:
        """Move through `poses` in equal shares of `duration`, with all joints arriving together."""
        self._route, self._leg_time = list(poses), duration / len(poses)
        self._next_leg()

    def aim(self, targets: JointValues) -> None:
        """New goals for some joints, kept off the end stops. Bad targets change nothing."""
        robot = self._robot
        joints = robot.indices(targets.names)
        if not np.isfinite(targets.values).all():
            raise AtlasError("each name needs one finite position")
        self.arrived = False
        lowest, highest = robot.lower[joints] + MARGIN, robot.upper[joints] - MARGIN
        self._goal[joints] = np.clip(targets.values, lowest, highest)
        self._speed[joints] = TARGET_SPEED

    def step(self, elapsed: float, stiffness: float) -> Floats:
        """The setpoint after `elapsed` seconds, with this share of the robot file's kp."""
        if not self.arrived:
            reach = self._speed * elapsed
            self._target += clip(self._goal - self._target, -reach, reach)
            if np.abs(self._goal - self._target).max() < 1e-9:
                self._next_leg()
        if stiffness != self._stiffness:
            self._stiffness, self._setpoint[KP] = stiffness, stiffness * self._robot.kp
        return self._setpoint

    def _next_leg(self) -> None:
        self.arrived = not self._route
        if self.arrived:
            return
        travel = self.travel_to(self._route.pop(0))
        self._goal, self._speed = self._target + travel, np.abs(travel) / self._leg_time + 1e-6
