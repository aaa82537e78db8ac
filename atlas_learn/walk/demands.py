"""What the walking policy is asked for in training, and what goes on above its legs."""

import numpy as np
from torch import Tensor

from atlas_core.robot import Robot
from atlas_learn.batch_plant import RATE
from atlas_learn.walk.interface import MAX_CROUCH, UPPER_BODY
from atlas_learn.worlds import Worlds, pick
from atlas_policy.commands import HEIGHT_SPEED
from atlas_policy.contract import Commands

COMMAND_TIME = 3.0  # s on average between new commands
POSE_TIME = 3.0  # s on average between new poses of the upper body
STANDING_SHARE = 0.27  # of commands; standing through a shove is the hardest part to learn


class Demands:
    """A row a simulation. `level`, from 0 to 1, is how hard they are."""

    def __init__(self, robot: Robot, commands: Commands, worlds: Worlds) -> None:
        self._worlds = worlds
        self._velocities = worlds.constant([commands.forward, commands.sideways, commands.turn]).T
        self._standing_height = commands.height[1]
        self.upper_joints = robot.matching(UPPER_BODY)
        ranges, home = robot.by_joint(UPPER_BODY), robot.home[robot.indices(self.upper_joints)]
        self._home = worlds.constant(home)
        self._offsets = worlds.constant(np.array([ranges[n] for n in self.upper_joints]).T - home)

        self.velocity = worlds.zeros(3)
        self.height = self._height_goal = worlds.zeros() + self._standing_height
        self.pose = self._pose_goal = worlds.zeros(len(home)) + self._home
        self._pose_speed = worlds.zeros(1)

    def step(self, starting: Tensor, level: float) -> None:
        """`starting` chooses the simulations whose episode begins."""
        self._new_command(starting | self.due(COMMAND_TIME), level)
        self._new_pose(starting | self.due(POSE_TIME), level)
        height = _approach(self.height, self._height_goal, HEIGHT_SPEED / RATE)
        pose = _approach(self.pose, self._pose_goal, self._pose_speed / RATE)
        self.height = pick(starting, self._standing_height, height)
        self.pose = pick(starting, self._home + 0.3 * (self._pose_goal - self._home), pose)

    def due(self, mean_interval: float) -> Tensor:
        """The simulations in which an event of this frequency happens now."""
        return self._worlds.chance(1 / (RATE * mean_interval))

    def _new_command(self, chosen: Tensor, level: float) -> None:
        worlds, (slowest, fastest) = self._worlds, self._velocities
        crouch = MAX_CROUCH * level * (1.15 * worlds.random()).clamp(max=1) * worlds.chance(0.3)
        velocity = worlds.uniform(slowest, fastest, 3)
        velocity *= worlds.chance(1 - STANDING_SHARE, 1) & worlds.chance(0.8, 3)
        velocity *= (1 - 1.2 * crouch[:, None]) * min(1.0, 0.3 + level)
        self.velocity = pick(chosen, velocity, self.velocity)
        self._height_goal = pick(chosen, self._standing_height - crouch, self._height_goal)

    def _new_pose(self, chosen: Tensor, level: float) -> None:
        worlds, joints, (lowest, highest) = self._worlds, len(self._home), self._offsets
        offsets = level * worlds.uniform(lowest, highest, joints)
        offsets *= worlds.chance(0.85, 1) & worlds.chance(0.7, joints)
        self._pose_goal = pick(chosen, self._home + offsets, self._pose_goal)
        self._pose_speed = pick(chosen, worlds.uniform(0.4, 1.8, 1), self._pose_speed)  # rad/s


def _approach(value: Tensor, goal: Tensor, step: Tensor | float) -> Tensor:
    return value + (goal - value).clamp(-step, step)  # type: ignore[arg-type]
