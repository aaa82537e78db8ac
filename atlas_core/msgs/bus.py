"""The seam between a node's logic and whatever carries its messages: ROS, or a lockstep run."""

from collections.abc import Callable, Iterator
from typing import Protocol, TypeVar

from atlas_core.msgs.topics import Topic
from atlas_core.msgs.types import Reply

T = TypeVar("T")


class Bus(Protocol):
    """Topics and services, as a node's logic sees them."""

    def publisher(self, topic: Topic[T]) -> Callable[[T], None]:
        """What is published is given away: neither side may change it afterwards."""

    def reader(self, topic: Topic[T]) -> Callable[[], T | None]:
        """A function that takes the oldest unread message, and never waits."""

    def drop(self, reader: Callable[[], object]) -> None:
        """Unsubscribe. The reader must not be called again."""

    def service(self, name: str, handler: Callable[[], Reply], *, urgent: bool = False) -> None:
        """Handlers run between a node's steps; urgent ones before every step.

        No request that was sent before an urgent one is obeyed after it.
        """


def unread(reader: Callable[[], T | None], limit: int = 32) -> Iterator[T]:
    """The waiting messages. The limit keeps a flood from holding up the loop."""
    for _ in range(limit):
        if (message := reader()) is None:
            return
        yield message
