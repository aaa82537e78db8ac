"""Samples the carrying task's commands: the phase of the lift, and a velocity for the carry."""

import torch
from torch import Tensor

from atlas_learn import RATE
from atlas_learn.envs.batch import Batch, concat, where
from atlas_learn.tasks.carrying.lift import Lift

CARRY_TIME, HOLDING_TIME = (3.0, 12.0), (0.5, 3.0)  # s at the top, with commands and without
COMMAND_TIME, STOP_TIME = 3.0, 60.0  # s on average between new commands, and stops in mid-lift
WHOLE_SHARE = 0.25  # of the episodes run from the first frame, and of them back to it
STANDING_SHARE = 0.1  # of the commands
RUN_UP = 0.4  # s before the reach, from which the others run


class LiftCommandSampler:
    """Moves each simulation along the lift. `direction` is 1 up, 0 at the top and -1 down."""

    def __init__(self, lift: Lift, batch: Batch) -> None:
        self._batch, self.top, commands = batch, lift.frames - 1, lift.recipe.commands
        ranges = [commands.forward, commands.sideways, commands.turn]
        self._velocities = batch.constant(ranges).T
        self._acceleration = batch.constant(commands.acceleration) / RATE
        self._stay = CARRY_TIME if self._velocities.any() else HOLDING_TIME
        self._first = max(round(RATE * (lift.recipe.phases.reach - RUN_UP)), 0)
        self.frame = self.direction = self._last = self._steps_at_top = batch.integers(0, 0)
        self.velocity = self._goal = batch.zeros(3)

    @property
    def finished(self) -> Tensor:
        return (self.direction < 0) & (self.frame <= self._last)

    def advance(self, leaving: Tensor) -> None:
        """Take a step. The simulations that are `leaving` turn back, as do some at random."""
        batch = self._batch
        self.frame = (self.frame + self.direction).clamp(0, self.top)
        at_top = (self.frame == self.top) & (self.direction >= 0)
        self._steps_at_top = self._steps_at_top - at_top.long()
        leaving = leaving | torch.where(at_top, self._steps_at_top <= 0, batch.due(STOP_TIME))
        self.direction = where(leaving, -1, self.direction * ~at_top)

        goal = batch.uniform(*self._velocities, 3)
        goal *= batch.chance(1 - STANDING_SHARE, 1) & batch.chance(0.75, 3)
        self._goal = where(batch.due(COMMAND_TIME) | (self.direction > 0), goal, self._goal)
        change = where(self.direction != 0, 0.0, self._goal) - self.velocity
        self.velocity = self.velocity + change.clamp(-self._acceleration, self._acceleration)

    def reset(self, chosen: Tensor) -> None:
        """Start new lifts."""
        batch = self._batch
        self.frame = where(chosen, self._first * ~batch.chance(WHOLE_SHARE), self.frame)
        self.direction = where(chosen, 1, self.direction)
        self._last = where(chosen, self._first * ~batch.chance(WHOLE_SHARE), self._last)
        stay = (RATE * batch.uniform(*self._stay)).long()
        self._steps_at_top = where(chosen, stay, self._steps_at_top)
        self.velocity = where(chosen, 0.0, self.velocity)

    def state(self) -> Tensor:
        """Return what `restore` takes, a row for each simulation."""
        return concat(self.velocity, self.frame, self.direction, self._steps_at_top)

    def restore(self, chosen: Tensor, state: Tensor) -> None:
        state = where(chosen, state, self.state())
        self.velocity = state[:, :3]
        self.frame, self.direction, self._steps_at_top = state[:, 3:].long().unbind(dim=1)
