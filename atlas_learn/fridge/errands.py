"""Where each simulation is in the lift, which way it is going, and where it is steered."""

import torch
from torch import Tensor

from atlas_learn import RATE
from atlas_learn.fridge.lift import DOWN, GRIPPED, TURNED
from atlas_learn.worlds import Worlds, pick
from atlas_policy.contract import Commands

CARRY_TIME, EMPTY_TIME = (2.0, 9.0), 0.6  # s at the top, with a fridge and without
COMMAND_TIME, ABORT_TIME = 2.5, 40.0  # s on average between new commands, and between aborts
EMPTY_SHARE = 0.08  # of the episodes: the grasp has missed
WHOLE_SHARE = 0.12  # of the starts before the grasp also turn the torso
UNTWIST_SHARE = 0.4  # of the episodes turn it back, in whatever stance the carry has left
STANDING_SHARE = 0.1  # of the commands


class Errands:
    """A row a simulation. `direction` is 1 on the way up, 0 at the top and -1 on the way down."""

    def __init__(self, frames: int, commands: Commands, worlds: Worlds) -> None:
        self._worlds, self._top = worlds, frames - 1
        self._velocities = worlds.constant([commands.forward, commands.sideways, commands.turn]).T
        self._acceleration = worlds.constant(commands.acceleration) / RATE
        self.frame = self.direction = self._last = self._steps_at_top = worlds.whole(0, 0)
        self.velocity = self._goal = worlds.zeros(3)
        self.empty = ~worlds.every()

    @property
    def finished(self) -> Tensor:
        return (self.direction < 0) & (self.frame <= self._last)

    def advance(self) -> None:
        worlds = self._worlds
        self.frame = (self.frame + self.direction).clamp(0, self._top)
        at_top = self.frame == self._top
        self._steps_at_top = self._steps_at_top - at_top.long()
        leaving = torch.where(at_top, self._steps_at_top <= 0, self._due(ABORT_TIME))
        self.direction = pick(leaving, -1, self.direction * ~at_top)

        goal = worlds.uniform(*self._velocities, 3)
        goal *= worlds.chance(1 - STANDING_SHARE, 1) & worlds.chance(0.75, 3)
        self._goal = pick(self._due(COMMAND_TIME) | (self.direction > 0), goal, self._goal)
        change = pick((self.direction != 0) | self.empty, 0.0, self._goal) - self.velocity
        self.velocity = self.velocity + change.clamp(-self._acceleration, self._acceleration)

    def renew(self, ended: Tensor) -> None:
        """Two episodes in five start with the fridge in the arms, and half of those at the top."""
        worlds, kind = self._worlds, self._worlds.random()
        whole, empty = worlds.chance(WHOLE_SHARE), worlds.chance(EMPTY_SHARE)
        turned, down, gripped = (round(RATE * time) for time in (TURNED, DOWN, GRIPPED))
        frame = pick(whole, 0, worlds.whole(turned - 20, down).where(kind < 0.85, turned - 20))
        frame = pick(kind < 0.4, worlds.whole(gripped, self._top - 1), frame)
        frame = pick(kind < 0.2, self._top - 10, frame)
        direction = 1 - 2 * ((kind > 0.3) & (kind < 0.4)).long()
        stay = pick(empty, EMPTY_TIME, worlds.uniform(*CARRY_TIME))
        self.frame = pick(ended, frame, self.frame)
        self.direction = pick(ended, direction, self.direction)
        self.empty = pick(ended, empty, self.empty)
        self._last = pick(ended, (turned - 10) * ~worlds.chance(UNTWIST_SHARE), self._last)
        self._steps_at_top = pick(ended, (RATE * stay).long(), self._steps_at_top)
        self.velocity = pick(ended, 0.0, self.velocity)

    def _due(self, mean_interval: float) -> Tensor:
        return self._worlds.chance(1 / (RATE * mean_interval))
