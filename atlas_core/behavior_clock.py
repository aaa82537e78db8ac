"""How far a behavior has come. The controller keeps this clock, and every other node reads it."""

import math
from dataclasses import dataclass, replace
from typing import Self

from atlas_core.behavior import Behavior
from atlas_core.msgs.types import MODES, Mode
from atlas_core.timing import ROUNDING


@dataclass(frozen=True)
class BehaviorClock:
    """The time into the behavior or mode that has the robot.

    For a behavior with a `way_out` it stops at `end`, and runs back to 0 once it has `turned`.
    It holds only stamps of plant time, so its readers can go on if the controller is lost.
    """

    behavior: str
    started: float
    end: float = math.inf  # s into the behavior
    turned: float = math.inf
    paused: float = math.inf  # since then it has stood at its end, and taken no commands

    @classmethod
    def start(cls, name: str, record: Behavior | None, time: float) -> Self:
        return cls(name, time, record.way_out.rewind if record and record.way_out else math.inf)

    @property
    def has_turned(self) -> bool:
        return self.turned < math.inf

    @property
    def is_paused(self) -> bool:
        return self.paused < math.inf and not self.has_turned

    @property
    def takes_commands(self) -> bool:
        return self.mode not in MODES and not self.is_paused

    @property
    def mode(self) -> str:
        return Mode.SET_DOWN if self.has_turned else self.behavior

    def leaving(self, time: float) -> Self:
        """The clock on the behavior's way out: it turns back if it can, or else runs on."""
        return replace(self, turned=min(self.turned, time)) if self.end < math.inf else self

    def elapsed(self, time: float) -> float:
        reached = min(max(min(time, self.turned) - self.started, 0.0), self.end)
        return max(reached - max(time - self.turned, 0.0), 0.0)

    def direction(self, time: float) -> int:
        """1 while it runs forwards, 0 while it waits at its end, and -1 once it has turned."""
        return -1 if self.has_turned else int(self.elapsed(time) < self.end)

    def is_safe(self, record: Behavior, time: float) -> bool:
        """Whether the behavior is at a safe point, from which a balancer can take over."""
        elapsed = self.elapsed(time)
        if record.way_out:
            return self.has_turned and elapsed == 0
        return not record.envelope.phase(elapsed) or elapsed >= (record.duration or math.inf)

    def on_grid(self, step: float, period: float) -> Self:
        """The clock for a policy that steps at the time `step`, and must see whole periods.

        Each stamp moves on to the first step that follows it.
        """

        def moved(stamp: float) -> float:
            return step - period * max(math.floor((step - stamp - ROUNDING) / period), 0)

        turned = moved(self.turned) if self.has_turned else math.inf
        return replace(self, started=moved(self.started), turned=turned)
