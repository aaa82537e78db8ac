"""Turns the messages of a run without ROS into a flight log's entries."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

from atlas_core.msgs import topics
from atlas_core.msgs.cdr import Layout, Packer
from atlas_core.msgs.topics import Topic
from atlas_core.msgs.types import JointValues
from atlas_data.flight_log.format import LogEntry, typestore

STREAMS: tuple[Topic[Any], ...] = (
    topics.JOINT_STATES,
    topics.IMU,
    topics.JOINT_COMMAND,
    topics.ODOMETRY,
)
TEXTS = (topics.MODE, topics.IN_CONTROL)


class Tap:
    """Collects the fast streams, temperatures and mode as log entries. `clock` gives plant time."""

    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock, self._epoch, self._entries = clock, time.time_ns(), list[LogEntry]()
        encoders: dict[Topic[Any], Callable[[Any], bytes]] = dict.fromkeys(TEXTS, _text)
        encoders |= {t: Packer(t.codec.packing).pack for t in STREAMS if t.codec.packing}
        encoders[topics.TEMPERATURES] = _joint_values
        # By topic: each notes a message, and hands it back.
        self.listeners = {t.name: partial(self._record, t.name, way) for t, way in encoders.items()}

    def take(self) -> list[LogEntry]:
        entries, self._entries = self._entries, []
        return entries

    def _record(self, topic: str, encode: Callable[[Any], bytes], message: Any) -> Any:
        now = self._epoch + round(self._clock() * 1e9)
        self._entries.append(LogEntry(now, now, topic, encode(message)))
        return message


def _text(text: str) -> bytes:
    kind = topics.MODE.codec.ros_type
    return bytes(typestore().serialize_cdr(typestore().types[kind](text), kind))


def _joint_values(message: JointValues) -> bytes:
    layout = Layout("").texts(message.names).sequences(len(message.names), 0, 0).finish()
    return layout.pack(message.stamp, message.values)
