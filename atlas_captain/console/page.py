"""One open page, and whether it is keeping up."""

import math
from collections import deque
from collections.abc import Callable

LINK_TIMEOUT = 1.0  # s for which a frame may go unanswered
IN_FLIGHT = 3  # frames; a slow link gets fewer, and never old ones


class Page:
    def __init__(self, send: Callable[[str], None], close: Callable[[], None]) -> None:
        self.send, self._close = send, close
        self.name, self.wants_cameras, self.wants_scene = "", False, True
        self.is_open, self._seen = True, -math.inf
        self._excused = 0.0  # s
        self._unanswered: deque[float] = deque()

    @property
    def has_answered(self) -> bool:
        return not self._unanswered

    def offer(self, now: float, frame: Callable[[], str]) -> None:
        if len(self._unanswered) < IN_FLIGHT:
            self._unanswered.append(now)
            self.send(frame())

    def answered(self, seen: float) -> None:
        self._seen, self._excused = seen, 0.0
        while self._unanswered and self._unanswered[0] <= seen:
            self._unanswered.popleft()

    def excuse(self, seconds: float) -> None:
        """The console itself has stalled for so long, which is no fault of the link."""
        self._excused += seconds

    def is_lost(self, now: float) -> bool:
        return now - next(iter(self._unanswered), math.inf) > LINK_TIMEOUT + self._excused

    def is_behind(self, now: float) -> bool:
        """Whether what it sends now was decided on an old view, or held up on its way."""
        return now - self._seen > LINK_TIMEOUT

    def close(self) -> None:
        """What it has sent, and is still on its way, no longer counts."""
        self.is_open = False
        self._close()
