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
        self._unanswered: deque[float] = deque()

    @property
    def has_answered(self) -> bool:
        return not self._unanswered

    def offer(self, now: float, frame: Callable[[], str]) -> None:
        if len(self._unanswered) < IN_FLIGHT:
            self._unanswered.append(now)
            self.send(frame())

    def answered(self, seen: float) -> None:
        self._seen = seen
        while self._unanswered and self._unanswered[0] <= seen:
            self._unanswered.popleft()

    def is_lost(self, now: float) -> bool:
        return now - next(iter(self._unanswered), math.inf) > LINK_TIMEOUT

    def is_behind(self, now: float) -> bool:
        """Whether what it sends now was decided on an old view, or held up on its way."""
        return now - self._seen > LINK_TIMEOUT

    def close(self) -> None:
        """What it has sent, and is still on its way, no longer counts."""
        self.is_open = False
        self._close()
