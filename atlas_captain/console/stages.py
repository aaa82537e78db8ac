"""How far a long behavior has come, and for how long the drives can still carry a load."""

import math
from collections import deque
from collections.abc import Mapping
from typing import Any

import numpy as np

from atlas_captain.console.wording import spaced
from atlas_core.arrays import Floats
from atlas_core.behavior import Behavior
from atlas_core.msgs.types import Mode

HEAT_WINDOW = 3.0  # s over which a winding's rise is measured
FORESEEN = 300.0  # s; a straight line says nothing of a later time
PARKING = {Mode.PARK: "Parking: crouching", Mode.SETTLE: "Parking: sinking to the floor"}


class Stages:
    """Works the stage out from the mode and its age. All times are plant time."""

    def __init__(self, max_temperature: Floats) -> None:
        self._limits = max_temperature
        self._mode = self._before = "", math.nan  # each with the time at which it began
        self._readings: deque[tuple[float, Floats]] = deque()

    def hear_mode(self, mode: str, time: float) -> None:
        if mode != self._mode[0]:  # the first that is heard may have begun at any time
            self._before, self._mode = self._mode, (mode, time if self._mode[0] else math.nan)

    def hear_temperatures(self, degrees: Floats, time: float) -> None:
        self._readings.append((time, degrees))
        while not 0 <= time - self._readings[0][0] <= HEAT_WINDOW:
            self._readings.popleft()

    def view(self, records: Mapping[str, Behavior], time: float) -> dict[str, Any] | None:
        """Return the stage's name, and its seconds left and in all, if it has an end."""
        (mode, since), (before, before_since) = self._mode, self._before
        record, earlier = records.get(mode), records.get(before)

        def stage(name: str, seconds: float = math.nan) -> dict[str, Any]:
            left = since + seconds - time
            clock = {"left": round(max(left, 0), 1), "seconds": round(seconds, 1)}
            return {"name": name, **(clock if math.isfinite(left) else {})}

        if mode in PARKING:
            return stage(PARKING[Mode(mode)])
        if mode == Mode.SET_DOWN:  # the lift is played backwards from where it was
            lift = earlier.load.lift_time if earlier and earlier.load else math.nan
            return stage("Setting the load down", min(since - before_since, lift))
        if record and record.load:
            if time - since < record.load.lift_time:
                return stage("Lifting the load", record.load.lift_time)
            return stage("Carrying the load") | {"heat": self._time_to(record.load.heat_margin)}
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
