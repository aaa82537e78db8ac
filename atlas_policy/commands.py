"""The captain's velocity and height, as a policy is given them."""

import logging
import math

import numpy as np

from atlas_core import topics
from atlas_core.arrays import Floats
from atlas_core.bus import Bus
from atlas_policy.contract import Commands

HEIGHT_SPEED = 0.4  # m/s at which a new height is approached

logger = logging.getLogger(__name__)


class CommandInput:
    def __init__(self, bus: Bus) -> None:
        self._velocities = [
            bus.reader(topic)
            for topic in (topics.VELOCITY_COMMAND, topics.STAMPED_VELOCITY_COMMAND)
        ]
        self._heights = bus.reader(topics.HEIGHT_COMMAND)
        self._warned = False
        self.forget()

    def forget(self) -> None:
        self._velocity: Floats = np.zeros(3)
        self._heard = -math.inf
        self._height = self._height_goal = math.inf  # as tall as the policy stands

    def listen(self, time: float, *, obey: bool) -> None:
        """Take what has arrived. Unless `obey`, it is dropped, so that it cannot act later."""
        for reader in self._velocities:
            if (velocity := reader()) is not None:
                self._velocity, self._heard = (
                    velocity,
                    time if self._finite(velocity) else -math.inf,
                )
        height = self._heights()
        if not obey:
            self._heard = -math.inf
        elif height is not None and self._finite(height):
            self._height_goal = height

    def crouch(self) -> None:
        self._height_goal = -math.inf

    def velocity(self, time: float, ranges: Commands) -> Floats:
        if not 0 <= time - self._heard < topics.VELOCITY_TIMEOUT:
            return np.zeros(3)
        lowest, highest = zip(ranges.forward, ranges.sideways, ranges.turn, strict=True)
        return np.minimum(np.maximum(self._velocity, lowest), highest)

    def next_height(self, period: float, ranges: Commands) -> float:
        lowest, highest = ranges.height
        now, goal = (min(max(h, lowest), highest) for h in (self._height, self._height_goal))
        step = HEIGHT_SPEED * period
        self._height = now + min(max(goal - now, -step), step)
        return self._height

    def _finite(self, command: Floats | float) -> bool:
        finite = bool(np.isfinite(command).all())
        if not finite and not self._warned:
            logger.warning("ignoring a command that is not finite: %s", command)
        self._warned = not finite
        return finite
