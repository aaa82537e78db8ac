"""What a driver or an emulator needs of whatever carries a robot's own messages."""

from collections.abc import Callable
from typing import Any, Protocol, TypeVar

from atlas_core.msgs.topics import Topic

LOOPBACK = "lo"

T = TypeVar("T")


class Link(Protocol):
    """Publishes and reads a robot's own messages, over ROS or a maker's DDS."""

    def publisher(self, topic: Topic[T]) -> Callable[[T], None]: ...

    def reader(self, topic: Topic[T]) -> Callable[[], T | None]:
        """A function that takes the oldest unread message, and never waits."""

    def wait(self, topic: Topic[Any], timeout: float) -> None:
        """Sleep until the reader of `topic` has a message, or for `timeout` seconds."""
