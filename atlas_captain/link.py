"""What the captain's tools need of a stack, be it live or in lockstep."""

from collections.abc import Callable, Iterable
from typing import Protocol, TypeVar

from atlas_core.msgs.bus import Bus
from atlas_core.msgs.topics import Topic
from atlas_core.msgs.types import Reply

T = TypeVar("T")


class StackLink(Bus, Protocol):
    """A bus on which a stack's services can also be called."""

    @property
    def namespace(self) -> str: ...

    def call(self, name: str, timeout: float) -> Reply | None:
        """Call a Trigger service. None means no answer in time; at 0 s, nobody is asked."""

    def ping(self, nodes: Iterable[str], timeout: float) -> None:
        """Wait until our publishers reach these nodes, for at most `timeout` seconds."""


class ScopedBus:
    """A bus whose subscriptions end together, so that nothing is sent that nobody needs."""

    def __init__(self, link: StackLink) -> None:
        self._link, self._readers = link, list[Callable[[], object]]()

    def publisher(self, topic: Topic[T]) -> Callable[[T], None]:
        return self._link.publisher(topic)

    def reader(self, topic: Topic[T]) -> Callable[[], T | None]:
        self._readers.append(reader := self._link.reader(topic))
        return reader

    def service(self, name: str, handler: Callable[[], Reply], *, urgent: bool = False) -> None:
        self._link.service(name, handler, urgent=urgent)

    def drop(self, reader: Callable[[], object]) -> None:
        self._readers.remove(reader)
        self._link.drop(reader)

    def close(self) -> None:
        while self._readers:
            self.drop(self._readers[-1])


class Clock(Protocol):
    """The module `time`, or a lockstep run that advances only while its captain sleeps."""

    def monotonic(self) -> float: ...

    def sleep(self, seconds: float, /) -> None: ...
