"""Samples the velocity task's commands, and the poses of the upper body that disturb it."""

import math

import numpy as np
from torch import Tensor

from atlas_core.rotations import heading, wrap
from atlas_learn import RATE
from atlas_learn.envs.batch import Batch, concat, where
from atlas_learn.envs.terrain import StairsConfig
from atlas_learn.tasks.velocity.gait import Gait
from atlas_policy.commands import HEIGHT_SPEED

POSES = 1000  # drawn once, since each is checked for self-collision
POSE_TIME, POSE_SPEEDS = 3.0, (0.4, 1.8)  # s on average between new poses, and rad/s
BEYOND = 1.15  # times the ranges are drawn from and then clamped, so that their ends come up
SLOW_SHARE, REVERSING_SHARE = 0.2, 0.1  # of the commands
DEEP, LOPSIDED = (0.4, 1.4), 0.8  # of an extreme crouch's depth, and the first such pose's rank
STEERING, SLOWEST, SIDESTEP = 1.5, 0.35, 0.3  # on stairs: 1/s, and shares of the usual commands


class HeadingHold:
    """Sends episodes along the stairs, up and down, as a heading command does in Isaac Lab.

    Random commands would spend most samples on turning about and on walking along the steps.
    """

    def __init__(self, gait: Gait, config: StairsConfig, orientation: Tensor, batch: Batch) -> None:
        self._config, self._orientation, self._batch = config, orientation, batch
        self._fastest = gait.contract.commands.forward[1]
        self._held, self._heading = ~batch.all_rows(), batch.zeros()
        self.among_stairs = ~batch.all_rows()

    def start(self, starting: Tensor, among_stairs: Tensor, yaw: Tensor) -> Tensor:
        """Choose which new episodes are held, and return the yaw that each starts with."""
        batch, config = self._batch, self._config
        self.among_stairs = where(starting, among_stairs, self.among_stairs)
        self._held = where(starting, among_stairs & batch.chance(config.straight), self._held)
        along = math.pi * batch.chance(0.5) + batch.around_zero(config.approach)
        self._heading = where(starting, along, self._heading)
        return where(self._held, self._heading, yaw)

    def steered(self, velocity: Tensor) -> Tensor:
        """Turn the commands of the held episodes into ones that go forward. Standing stays."""
        forward = SLOWEST * self._fastest + (1 - SLOWEST) * velocity[:, 0].abs()
        turn = STEERING * wrap(self._heading - heading(self._orientation))
        held = self._held & (velocity != 0).any(dim=1)
        return where(held, concat(forward, SIDESTEP * velocity[:, 1], turn), velocity)


class VelocityCommandSampler:
    """Draws each simulation's velocity, height and pose, shaped as the policy node does it."""

    def __init__(self, gait: Gait, batch: Batch, seed: int, hold: HeadingHold | None) -> None:
        self._config, self._batch, self._hold = gait.recipe.commands, batch, hold
        self._ranges = ranges = gait.contract.commands
        self._velocities = batch.constant([ranges.forward, ranges.sideways, ranges.turn]).T
        self._velocity_step = batch.constant(ranges.acceleration) / RATE
        self._poses = batch.constant(gait.upper_poses(POSES, np.random.default_rng(seed)))
        self._home = self._poses[0]
        self.velocity = self._velocity_goal = batch.zeros(3)
        self.height = self._height_goal = batch.zeros(1) + ranges.height[1]
        self.pose = self._pose_goal = batch.zeros(len(self._home)) + self._home
        self._pose_speed = batch.zeros(1)

    def step(self, starting: Tensor, level: float, extreme: float = 0.0) -> None:
        """Advance a step. `starting` marks new episodes, and `level` (0 to 1) widens the ranges.

        The share `extreme` of the draws are corners of the range, deep crouches and lopsided poses.
        """
        self._new_command(starting | self._batch.due(self._config.every), level, extreme)
        self._new_pose(starting | self._batch.due(POSE_TIME), level, extreme)
        height = self._height_goal
        if self._hold:  # the policy node, too, has the robot stand tall near steps
            height = where(self._hold.among_stairs, self._ranges.height[1], height)
        height = _approach(self.height, height, HEIGHT_SPEED / RATE)
        self.height = where(starting, self._ranges.height[1], height)
        goal = self._hold.steered(self._velocity_goal) if self._hold else self._velocity_goal
        goal = self._ranges.shaped(goal, self.height)
        self.velocity = _approach(where(starting, 0.0, self.velocity), goal, self._velocity_step)
        pose = _approach(self.pose, self._pose_goal, self._pose_speed / RATE)
        self.pose = where(starting, self._home.lerp(self._pose_goal, 0.3), pose)

    def halt(self, chosen: Tensor) -> None:
        """Begin to brake, as a standby does when it takes over."""
        self._velocity_goal = where(chosen, 0.0, self._velocity_goal)

    def _new_command(self, chosen: Tensor, level: float, extreme: float) -> None:
        config, batch, (lowest, tallest) = self._config, self._batch, self._ranges.height
        crouch = (BEYOND * batch.random(1)).clamp(max=level) * batch.chance(config.crouching, 1)
        velocity = BEYOND * min(1.0, 2.5 * level) * batch.uniform(*self._velocities, 3)
        velocity *= (batch.random(1) / SLOW_SHARE).clamp(0.15, 1)
        velocity = where(batch.chance(REVERSING_SHARE), -self._velocity_goal, velocity)
        velocity *= batch.chance(0.85, 3)
        if extreme:
            corner = self._velocities[0].where(batch.chance(0.5, 3), self._velocities[1])
            velocity = where(batch.chance(extreme), corner, velocity)
            crouch = where(batch.chance(extreme), batch.uniform(*DEEP, 1).clamp(max=level), crouch)
        velocity *= batch.chance(1 - config.standing, 1)
        self._velocity_goal = where(chosen, velocity, self._velocity_goal)
        self._height_goal = where(chosen, tallest - (tallest - lowest) * crouch, self._height_goal)

    def _new_pose(self, chosen: Tensor, level: float, extreme: float) -> None:
        batch, last = self._batch, len(self._poses) - 1
        rank = batch.integers(0, last) * batch.chance(0.85)
        if extreme:
            rank = where(batch.chance(extreme), batch.integers(int(LOPSIDED * last), last), rank)
        self._pose_goal = where(chosen, self._home.lerp(self._poses[rank], level), self._pose_goal)
        self._pose_speed = where(chosen, batch.uniform(*POSE_SPEEDS, 1), self._pose_speed)


def _approach(value: Tensor, goal: Tensor, step: Tensor | float) -> Tensor:
    return value + (goal - value).clamp(-step, step)  # type: ignore[arg-type]
