"""Doing things at a fixed rate."""

import math
import time

ROUNDING = 1e-6  # s; stamps pass through nanoseconds and floats
MAX_CATCH_UP = 4  # ticks; after a longer stall the loop starts afresh rather than bursting


class Every:
    """True once a period, on whatever clock it is given. It neither drifts nor bursts."""

    def __init__(self, period: float) -> None:
        self.period = period
        self.due = -math.inf

    def __call__(self, now: float) -> bool:
        early = self.due - now
        if ROUNDING < early < 2 * self.period:
            return False
        on_schedule = -self.period < early <= ROUNDING
        self.due = (self.due if on_schedule else now) + self.period
        return True

    def change_period(self, period: float) -> None:
        self.due += period - self.period
        self.period = period


class Ticker:
    """Sleeps to absolute deadlines on the monotonic clock."""

    def __init__(self, period: float) -> None:
        self._period = period
        self._deadline = time.monotonic()

    def sleep(self) -> None:
        self._deadline += self._period
        remaining = self._deadline - time.monotonic()
        if remaining > 0:
            time.sleep(remaining)
        elif remaining < -MAX_CATCH_UP * self._period:
            self._deadline -= remaining


class LoopMeter:
    """Counts a loop's ticks. One is late if it comes more than two periods after the last."""

    def __init__(self, period: float) -> None:
        self._period = period
        self._start = self._last = self._window_start = math.nan
        self._ticks = self._late = self._ticks_before = 0

    def tick(self, now: float) -> None:
        if not self._ticks:
            self._start, self._window_start, self._ticks_before = now, now, 1
        self._ticks += 1
        self._late += now - self._last > 2 * self._period
        self._last = now

    def read(self, now: float) -> dict[str, str]:
        """The rate since the last reading, and the counts since the start."""
        ticks, elapsed = self._ticks - self._ticks_before, now - self._window_start
        self._window_start, self._ticks_before = now, self._ticks
        rate = ticks / elapsed if elapsed > 0 else 0.0
        return {
            "rate": f"{rate:.1f}",
            "ticks": str(self._ticks),
            "late_ticks": str(self._late),
            "uptime": f"{now - self._start:.3f}",
        }
