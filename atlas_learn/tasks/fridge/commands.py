"""Samples the fridge task's commands: the phase of the lift, and a velocity for the carry."""

import torch
from torch import Tensor

from atlas_learn import RATE
from atlas_learn.envs.batch import Batch, where
from atlas_learn.tasks.fridge.lift import DOWN, GRIPPED, TURNED
from atlas_policy.contract import Commands

CARRY_TIME, EMPTY_TIME = (2.0, 9.0), 0.6  # s at the top, with a fridge and without
COMMAND_TIME, ABORT_TIME = 2.5, 40.0  # s on average between new commands, and between aborts
EMPTY_SHARE = 0.08  # of the episodes: the grasp has missed
WHOLE_SHARE = 0.12  # of the starts before the grasp also turn the torso
TURN_BACK_SHARE = 0.4  # of the episodes turn it back, in whatever stance the carry has left
STANDING_SHARE = 0.1  # of the commands


class LiftCommandSampler:
    """Moves each simulation along the lift. `direction` is 1 up, 0 at the top and -1 down."""

    def __init__(self, frames: int, commands: Commands, batch: Batch) -> None:
        self._batch, self._top = batch, frames - 1
        self._velocities = batch.constant([commands.forward, commands.sideways, commands.turn]).T
        self._acceleration = batch.constant(commands.acceleration) / RATE
        self.frame = self.direction = self._last = self._steps_at_top = batch.integers(0, 0)
        self.velocity = self._goal = batch.zeros(3)
        self.empty = ~batch.all_rows()

    @property
    def finished(self) -> Tensor:
        return (self.direction < 0) & (self.frame <= self._last)

    def advance(self) -> None:
        batch = self._batch
        self.frame = (self.frame + self.direction).clamp(0, self._top)
        at_top = self.frame == self._top
        self._steps_at_top = self._steps_at_top - at_top.long()
        leaving = torch.where(at_top, self._steps_at_top <= 0, batch.due(ABORT_TIME))
        self.direction = where(leaving, -1, self.direction * ~at_top)

        goal = batch.uniform(*self._velocities, 3)
        goal *= batch.chance(1 - STANDING_SHARE, 1) & batch.chance(0.75, 3)
        self._goal = where(batch.due(COMMAND_TIME) | (self.direction > 0), goal, self._goal)
        change = where((self.direction != 0) | self.empty, 0.0, self._goal) - self.velocity
        self.velocity = self.velocity + change.clamp(-self._acceleration, self._acceleration)

    def reset(self, ended: Tensor) -> None:
        """Start new episodes. Two in five hold the fridge already, half of those near the top."""
        batch, kind = self._batch, self._batch.random()
        whole, empty = batch.chance(WHOLE_SHARE), batch.chance(EMPTY_SHARE)
        turned, down, gripped = (round(RATE * time) for time in (TURNED, DOWN, GRIPPED))
        frame = where(whole, 0, batch.integers(turned - 20, down).where(kind < 0.85, turned - 20))
        frame = where(kind < 0.4, batch.integers(gripped, self._top - 1), frame)
        frame = where(kind < 0.2, self._top - 10, frame)
        direction = 1 - 2 * ((kind > 0.3) & (kind < 0.4)).long()
        stay = where(empty, EMPTY_TIME, batch.uniform(*CARRY_TIME))
        self.frame = where(ended, frame, self.frame)
        self.direction = where(ended, direction, self.direction)
        self.empty = where(ended, empty, self.empty)
        self._last = where(ended, (turned - 10) * ~batch.chance(TURN_BACK_SHARE), self._last)
        self._steps_at_top = where(ended, (RATE * stay).long(), self._steps_at_top)
        self.velocity = where(ended, 0.0, self.velocity)
