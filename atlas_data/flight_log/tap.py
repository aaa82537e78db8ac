"""Turns the messages of a run without ROS into a flight log's entries."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from rosbags.interfaces import Nodetype

from atlas_core.msgs.cdr import Packer
from atlas_core.msgs.codecs import Codec
from atlas_data.flight_log.format import RECORDED, LogEntry, typestore


class Tap:
    """Collects what the recorder would, as log entries. `clock` gives plant time."""

    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock, self._epoch, self._entries = clock, time.time_ns(), list[LogEntry]()
        self._last = 0  # ns
        # By topic: each notes a message, and hands it back.
        self.listeners = {
            name: partial(self._record, name, _encoder(topic.codec))
            for name, topic in RECORDED.items()
        }

    def take(self) -> list[LogEntry]:
        entries, self._entries = self._entries, []
        return entries

    def _record(self, topic: str, encode: Callable[[Any], bytes], message: Any) -> Any:
        # The messages of one tick are a nanosecond apart, which keeps their order.
        now = self._last = max(self._epoch + round(self._clock() * 1e9), self._last + 1)
        self._entries.append(LogEntry(now, now, topic, encode(message)))
        return message


def _encoder(codec: Codec[Any]) -> Callable[[Any], bytes]:
    def encode(value: Any) -> bytes:
        codec.write(value, message := _empty(codec.ros_type), _empty)
        return bytes(typestore().serialize_cdr(_for_rosbags(message), codec.ros_type))

    return Packer(codec.packing).pack if codec.packing else encode


def _empty(ros_type: str) -> Any:
    """A message with ROS's default values, which the classes of rosbags lack."""

    def default(kind: Nodetype, detail: Any) -> Any:
        if kind == Nodetype.BASE:
            return "" if detail[0] == "string" else 0
        if kind == Nodetype.NAME:
            return _empty(detail)
        return [default(*detail[0]) for _ in range(detail[1] if kind == Nodetype.ARRAY else 0)]

    fields = typestore().fielddefs[ros_type][1]
    return typestore().types[ros_type](*(default(*description) for _, description in fields))


def _for_rosbags(message: Any) -> Any:
    """Codecs fill a message for rclpy. rosbags needs numpy arrays, and a byte as a number."""
    for name, (kind, detail) in typestore().fielddefs[message.__msgtype__][1]:
        value = getattr(message, name)
        if kind == Nodetype.NAME:
            _for_rosbags(value)
        elif isinstance(value, bytes):
            setattr(message, name, value[0])
        elif kind != Nodetype.BASE and detail[0][0] == Nodetype.NAME:
            setattr(message, name, list(map(_for_rosbags, value)))
        elif kind != Nodetype.BASE and (element := detail[0][1][0]) != "string":
            setattr(message, name, np.asarray(value, element))
    return message
