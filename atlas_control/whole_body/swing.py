"""A lifted foot's path of least jerk. It is planned anew each tick, so its end may move."""

import numpy as np

from atlas_control.whole_body.footing import Foothold
from atlas_core.arrays import Floats
from atlas_core.rotations import wrap

APEX_AT, ARRIVE_AT = 0.5, 0.92  # shares of a swing: at its highest, and above the foothold
SINK = 0.006  # m below the floor that a foot aims for
SHORTEST = 0.07  # s; a nearer deadline would ask for more than a tick can follow
HOVER_TIME, HOVER_SPEED = 0.35, 0.5  # s and m/s, with which a raised foot follows its goal


class Swing:
    """Its arrays hold x, y, z (m) and yaw (rad)."""

    def __init__(self, start: Foothold) -> None:
        self.position = np.array([start.place.real, start.place.imag, 0.0, start.yaw])
        self.velocity, self.acceleration = np.zeros((2, 4))

    @property
    def yaw(self) -> float:
        return float(self.position[3])

    def land(
        self, goal: Foothold, apex: float, age: float, duration: float, elapsed: float
    ) -> None:
        """Advance a swing that began `age` seconds ago."""
        rising = age < APEX_AT * duration
        across, upright = ARRIVE_AT * duration - age, (APEX_AT if rising else 1.0) * duration - age
        left = np.maximum([across, across, upright, across], SHORTEST)
        self._advance(self._error(goal, apex if rising else -SINK), left, elapsed)

    def hover(self, goal: Foothold, height: float, elapsed: float) -> None:
        error = self._error(goal, height)
        across = max(HOVER_TIME, float(np.abs(error[:2]).max()) / HOVER_SPEED)
        upright = max(HOVER_TIME, abs(error[2]) / HOVER_SPEED)
        self._advance(error, np.array([across, across, upright, 2 * across]), elapsed)

    def _error(self, goal: Foothold, height: float) -> Floats:
        error = np.array([goal.place.real, goal.place.imag, height, goal.yaw]) - self.position
        error[3] = wrap(error[3])
        return error

    def _advance(self, error: Floats, left: Floats, elapsed: float) -> None:
        """Along the quintic that comes to rest at the goal in the time that is left."""
        jerk = ((60 * error / left - 36 * self.velocity) / left - 9 * self.acceleration) / left
        self.acceleration += jerk * elapsed
        self.velocity += self.acceleration * elapsed
        self.position += self.velocity * elapsed
