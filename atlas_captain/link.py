"""What the captain's tools need of a stack, be it live or in lockstep."""

from typing import Protocol

from atlas_core.bus import Bus
from atlas_core.messages import Reply


class Link(Bus, Protocol):
    @property
    def namespace(self) -> str: ...

    def call(self, name: str, timeout: float) -> Reply | None:
        """Call a Trigger service. None means that nobody answered in time."""


class Clock(Protocol):
    """The module `time`, or a lockstep run that advances only while its captain sleeps."""

    def monotonic(self) -> float: ...

    def sleep(self, seconds: float, /) -> None: ...
