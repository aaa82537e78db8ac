"""How far a long behavior has come, and for how long the drives can still carry a load."""

import math
from collections import deque
from collections.abc import Mapping
from typing import Any

import numpy as np

from atlas_captain.console.wording import spaced
from atlas_core.arrays import Floats
from atlas_core.behavior import Behavior
from atlas_core.behavior_clock import BehaviorClock
from atlas_core.msgs.types import Mode

HEAT_WINDOW = 3.0  # s over which a winding's rise is measured
FORESEEN = 300.0  # s; a straight line says nothing of a later time
PARKING = {Mode.PARK: "Parking: crouching", Mode.SETTLE: "Parking: sinking to the floor"}


class StageTracker:
    """Names the stage that the controller's clock shows. All times are plant time."""

    def __init__(self, max_temperature: Floats) -> None:
        self._limits = max_temperature
        self.clock = BehaviorClock(Mode.PASSIVE, 0.0)
        self._readings: deque[tuple[float, Floats]] = deque()

    def hear_temperatures(self, degrees: Floats, time: float) -> None:
        self._readings.append((time, degrees))
        while not 0 <= time - self._readings[0][0] <= HEAT_WINDOW:
            self._readings.popleft()

    def view(self, records: Mapping[str, Behavior], time: float) -> dict[str, Any] | None:
        """Return the stage's name, and its seconds left and in all, if it has an end."""
        clock, mode = self.clock, self.clock.mode
        record, since = records.get(mode), clock.turned if clock.has_turned else clock.started

        def stage(name: str, seconds: float) -> dict[str, Any]:
            left = max(since + seconds - time, 0)
            return {"name": name, "left": round(left, 1), "seconds": round(seconds, 1)}

        if mode in PARKING:
            return {"name": PARKING[Mode(mode)]}
        if clock.has_turned:
            return stage("Setting the load down", clock.elapsed(clock.turned))
        if record and record.way_out:
            if clock.direction(time) > 0:
                return stage("Lifting the load", clock.end)
            name = "Stopped with the load" if clock.is_paused else "Carrying the load"
            return {"name": name, "heat": self._time_to(record.way_out.heat_margin)}
        if record and record.duration:
            return stage(spaced(mode).capitalize(), record.duration)
        return None

    def _time_to(self, margin: float) -> int | None:
        """The seconds until some winding is this near its limit (K), at its present rise."""
        if len(self._readings) < 2:
            return None
        (start, first), (end, last) = self._readings[0], self._readings[-1]
        rising = last > first
        times = (self._limits - margin - last)[rising] / (last - first)[rising] * (end - start)
        left = np.fmin.reduce(times, initial=math.inf)
        return max(math.floor(left), 0) if left < FORESEEN else None
