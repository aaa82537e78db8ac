"""What a steered policy is asked for in training, and what goes on above its legs."""

import numpy as np
from torch import Tensor

from atlas_core.robot import Robot
from atlas_learn import RATE
from atlas_learn.steered.gait import Gait
from atlas_learn.worlds import Worlds, pick
from atlas_policy.commands import HEIGHT_SPEED
from atlas_policy.contract import Commands

POSE_TIME = 3.0  # s on average between new poses of the upper body


class Demands:
    """A row a simulation. `level`, from 0 to 1, is how hard they are."""

    def __init__(self, gait: Gait, robot: Robot, commands: Commands, worlds: Worlds) -> None:
        self._gait, self._worlds = gait, worlds
        self._velocities = worlds.constant([commands.forward, commands.sideways, commands.turn]).T
        self._standing_height = commands.height[1]
        self._max_crouch = commands.height[1] - commands.height[0]
        self.upper_joints = robot.matching(gait.upper_body)
        ranges, home = robot.by_joint(gait.upper_body), robot.home[robot.indices(self.upper_joints)]
        self._home = worlds.constant(home)
        self._offsets = worlds.constant(np.array([ranges[n] for n in self.upper_joints]).T - home)

        self._acceleration = worlds.constant(commands.acceleration or [1e6] * 3)
        self.velocity = self._velocity_goal = worlds.zeros(3)
        self.height = self._height_goal = worlds.zeros() + self._standing_height
        self.pose = self._pose_goal = worlds.zeros(len(home)) + self._home
        self._pose_speed = worlds.zeros(1)

    def step(self, starting: Tensor, level: float) -> None:
        """`starting` chooses the simulations whose episode begins."""
        self._new_command(starting | self.due(self._gait.command_time), level)
        self._new_pose(starting | self.due(POSE_TIME), level)
        velocity = pick(starting, 0.0, self.velocity)
        self.velocity = _approach(velocity, self._velocity_goal, self._acceleration / RATE)
        height = _approach(self.height, self._height_goal, HEIGHT_SPEED / RATE)
        pose = _approach(self.pose, self._pose_goal, self._pose_speed / RATE)
        self.height = pick(starting, self._standing_height, height)
        self.pose = pick(starting, self._home + 0.3 * (self._pose_goal - self._home), pose)

    def halt(self, chosen: Tensor) -> None:
        """At once, as a standby does."""
        self.velocity = pick(chosen, 0.0, self.velocity)
        self._velocity_goal = pick(chosen, 0.0, self._velocity_goal)

    def due(self, mean_interval: float) -> Tensor:
        """The simulations in which an event of this frequency happens now."""
        return self._worlds.chance(1 / (RATE * mean_interval))

    def _new_command(self, chosen: Tensor, level: float) -> None:
        gait, worlds, (slowest, fastest) = self._gait, self._worlds, self._velocities
        crouch = (
            self._max_crouch
            * level
            * (1.15 * worlds.random()).clamp(max=1)
            * worlds.chance(gait.crouching_share)
        )
        velocity = worlds.uniform(slowest, fastest, 3)
        velocity *= worlds.chance(1 - gait.standing_share, 1) & worlds.chance(0.8, 3)
        velocity *= (1 - gait.crouch_slowing * crouch[:, None]) * min(1.0, 0.3 + level)
        tightest = gait.max_sideways / (velocity[:, 0].abs() + 1e-6)
        velocity[:, 2] = velocity[:, 2].clamp(-tightest, tightest)
        self._velocity_goal = pick(chosen, velocity, self._velocity_goal)
        self._height_goal = pick(chosen, self._standing_height - crouch, self._height_goal)

    def _new_pose(self, chosen: Tensor, level: float) -> None:
        worlds, joints, (lowest, highest) = self._worlds, len(self._home), self._offsets
        offsets = level * worlds.uniform(lowest, highest, joints)
        offsets *= worlds.chance(0.85, 1) & worlds.chance(0.7, joints)
        self._pose_goal = pick(chosen, self._home + offsets, self._pose_goal)
        self._pose_speed = pick(chosen, worlds.uniform(0.4, 1.8, 1), self._pose_speed)  # rad/s


def _approach(value: Tensor, goal: Tensor, step: Tensor | float) -> Tensor:
    return value + (goal - value).clamp(-step, step)  # type: ignore[arg-type]
