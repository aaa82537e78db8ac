"""Samples the velocity task's commands, and the poses of the upper body that disturb it."""

import numpy as np
from torch import Tensor

from atlas_core.robot import Robot
from atlas_learn import RATE
from atlas_learn.envs.batch import Batch, where
from atlas_learn.tasks.velocity.config import VelocityConfig
from atlas_policy.commands import HEIGHT_SPEED
from atlas_policy.contract import Commands

POSE_TIME = 3.0  # s on average between new poses of the upper body


class VelocityCommandSampler:
    """Draws and ramps each simulation's velocity, height and upper-body pose."""

    def __init__(
        self, config: VelocityConfig, robot: Robot, commands: Commands, batch: Batch
    ) -> None:
        self._config, self._batch = config, batch
        self._velocities = batch.constant([commands.forward, commands.sideways, commands.turn]).T
        self._standing_height = commands.height[1]
        self._max_crouch = commands.height[1] - commands.height[0]
        upper = robot.matching(config.upper_body)
        ranges, home = robot.by_joint(config.upper_body), robot.home[robot.indices(upper)]
        self._home = batch.constant(home)
        self._offsets = batch.constant(np.array([ranges[n] for n in upper]).T - home)

        self._acceleration = batch.constant(commands.acceleration or [1e6] * 3)
        self.velocity = self._velocity_goal = batch.zeros(3)
        self.height = self._height_goal = batch.zeros() + self._standing_height
        self.pose = self._pose_goal = batch.zeros(len(home)) + self._home
        self._pose_speed = batch.zeros(1)

    def step(self, starting: Tensor, level: float) -> None:
        """Advance a step. `starting` marks new episodes, and `level` (0 to 1) widens the ranges."""
        self._new_command(starting | self._batch.due(self._config.command_time), level)
        self._new_pose(starting | self._batch.due(POSE_TIME), level)
        velocity = where(starting, 0.0, self.velocity)
        self.velocity = _approach(velocity, self._velocity_goal, self._acceleration / RATE)
        height = _approach(self.height, self._height_goal, HEIGHT_SPEED / RATE)
        pose = _approach(self.pose, self._pose_goal, self._pose_speed / RATE)
        self.height = where(starting, self._standing_height, height)
        self.pose = where(starting, self._home + 0.3 * (self._pose_goal - self._home), pose)

    def halt(self, chosen: Tensor) -> None:
        """Zero the chosen velocity commands at once, as a standby does when it takes over."""
        self.velocity = where(chosen, 0.0, self.velocity)
        self._velocity_goal = where(chosen, 0.0, self._velocity_goal)

    def _new_command(self, chosen: Tensor, level: float) -> None:
        config, batch, (slowest, fastest) = self._config, self._batch, self._velocities
        crouch = (
            self._max_crouch
            * level
            * (1.15 * batch.random()).clamp(max=1)
            * batch.chance(config.crouching_share)
        )
        velocity = batch.uniform(slowest, fastest, 3)
        velocity *= batch.chance(1 - config.standing_share, 1) & batch.chance(0.8, 3)
        velocity *= (1 - config.crouch_slowing * crouch[:, None]) * min(1.0, 0.3 + level)
        tightest = config.max_sideways / (velocity[:, 0].abs() + 1e-6)
        velocity[:, 2] = velocity[:, 2].clamp(-tightest, tightest)
        self._velocity_goal = where(chosen, velocity, self._velocity_goal)
        self._height_goal = where(chosen, self._standing_height - crouch, self._height_goal)

    def _new_pose(self, chosen: Tensor, level: float) -> None:
        batch, joints, (lowest, highest) = self._batch, len(self._home), self._offsets
        offsets = level * batch.uniform(lowest, highest, joints)
        offsets *= batch.chance(0.85, 1) & batch.chance(0.7, joints)
        self._pose_goal = where(chosen, self._home + offsets, self._pose_goal)
        self._pose_speed = where(chosen, batch.uniform(0.4, 1.8, 1), self._pose_speed)  # rad/s


def _approach(value: Tensor, goal: Tensor, step: Tensor | float) -> Tensor:
    return value + (goal - value).clamp(-step, step)  # type: ignore[arg-type]
