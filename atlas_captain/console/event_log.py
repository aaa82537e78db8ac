"""The console's log of what was asked and what came of it."""

import itertools
import math
from collections import deque
from typing import Any

LENGTH = 200  # lines


class EventLog:
    """Keeps the latest lines, numbered from 1. `now` is monotonic, and dates the next line."""

    def __init__(self) -> None:
        self._lines: deque[dict[str, Any]] = deque(maxlen=LENGTH)
        self.count, self.now = 0, -math.inf

    def tell(self, text: str, *, ok: bool = True) -> None:
        self.count += 1
        self._lines.append({"time": self.now, "text": text, "ok": ok})

    def after(self, number: int) -> list[dict[str, Any]]:
        """Return the lines that came after this one, oldest first."""
        return list(itertools.islice(reversed(self._lines), self.count - number))[::-1]
