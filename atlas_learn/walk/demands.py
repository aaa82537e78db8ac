"""What the walking policy is asked for in training, and what goes on above its legs."""

import numpy as np

from atlas_core.arrays import Floats, Indices
from atlas_core.robot import Robot
from atlas_learn.walk.interface import MAX_CROUCH, RATE, UPPER_BODY
from atlas_policy.commands import HEIGHT_SPEED
from atlas_policy.contract import Commands

COMMAND_TIME = 3.0  # s on average between new commands
POSE_TIME = 3.0  # s on average between new poses of the upper body
STANDING_SHARE = 0.27  # of commands; standing through a shove is the hardest part to learn


class Demands:
    """A row a simulation. `level`, from 0 to 1, is how hard they are."""

    def __init__(
        self, robot: Robot, commands: Commands, count: int, rng: np.random.Generator
    ) -> None:
        self._rng = rng
        self._velocity_range = np.array([commands.forward, commands.sideways, commands.turn]).T
        self._standing_height = commands.height[1]
        self.upper_joints = robot.matching(UPPER_BODY)
        ranges = robot.by_joint(UPPER_BODY)
        self._home = robot.home[robot.indices(self.upper_joints)]
        self._pose_range = np.array([ranges[name] for name in self.upper_joints]).T - self._home

        self.velocity = np.zeros((count, 3))
        self.height = np.full(count, self._standing_height)
        self.pose = np.tile(self._home, (count, 1))
        self._height_goal, self._pose_goal = self.height.copy(), self.pose.copy()
        self._pose_speed = np.ones((count, 1))

    def reset(self, rows: Indices, level: float) -> None:
        self._new_command(rows, level)
        self._new_pose(rows, level)
        self.height[rows] = self._standing_height
        self.pose[rows] = self._home + 0.3 * (self._pose_goal[rows] - self._home)

    def step(self, level: float) -> None:
        self._new_command(self.due(COMMAND_TIME), level)
        self._new_pose(self.due(POSE_TIME), level)
        _approach(self.height, self._height_goal, HEIGHT_SPEED / RATE)
        _approach(self.pose, self._pose_goal, self._pose_speed / RATE)

    def due(self, mean_interval: float) -> Indices:
        """The rows in which an event of this frequency happens now."""
        return np.flatnonzero(self._rng.random(len(self.height)) < 1 / (RATE * mean_interval))

    def _new_command(self, rows: Indices, level: float) -> None:
        count, random = len(rows), self._rng.random
        crouch = MAX_CROUCH * level * np.minimum(1.15 * random(count), 1) * (random(count) < 0.3)
        slowest, fastest = self._velocity_range
        velocity = self._rng.uniform(slowest, fastest, (count, 3))
        velocity *= (random((count, 1)) > STANDING_SHARE) * (random((count, 3)) > 0.2)
        velocity *= (1 - 1.2 * crouch[:, None]) * min(1.0, 0.3 + level)
        self.velocity[rows], self._height_goal[rows] = velocity, self._standing_height - crouch

    def _new_pose(self, rows: Indices, level: float) -> None:
        count, random = len(rows), self._rng.random
        lowest, highest = self._pose_range
        offsets = level * self._rng.uniform(lowest, highest, (count, len(self._home)))
        offsets *= (random((count, 1)) > 0.15) * (random(offsets.shape) > 0.3)
        self._pose_goal[rows] = self._home + offsets
        self._pose_speed[rows] = self._rng.uniform(0.4, 1.8, (count, 1))  # rad/s


def _approach(value: Floats, goal: Floats, step: Floats | float) -> None:
    value += np.clip(goal - value, -step, step)
