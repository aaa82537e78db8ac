"""How far a lift has come. The controller and each policy node work it out from the mode."""

import math
from dataclasses import dataclass


@dataclass
class LiftClock:
    """The time into a lift. It runs up to `duration`, and back down after `turn_back`."""

    duration: float  # s
    started: float  # s of plant time
    turned: float = math.inf

    @property
    def is_going_down(self) -> bool:
        return self.turned < math.inf

    def turn_back(self, time: float) -> None:
        self.turned = min(self.turned, time)

    def phase(self, time: float) -> tuple[float, int]:
        """Seconds into the lift, then 1 on the way up, 0 at the top and -1 on the way down."""
        reached = min(max(min(time, self.turned) - self.started, 0.0), self.duration)
        if self.is_going_down:
            return max(reached - max(time - self.turned, 0.0), 0.0), -1
        return reached, int(reached < self.duration)

    def is_at_top(self, time: float) -> bool:
        return self.phase(time)[1] == 0

    def is_over(self, time: float) -> bool:
        return self.phase(time) == (0.0, -1)
