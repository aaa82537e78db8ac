"""Reads a run, or one segment of it, as a stream."""

import logging
import struct
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import TypeVar

from mcap.records import Channel, Message
from rosbags.serde import SerdeError

from atlas_core.arrays import Indices
from atlas_core.errors import AtlasError
from atlas_core.msgs.cdr import Packer
from atlas_core.msgs.topics import Topic
from atlas_data.flight_log import store
from atlas_data.flight_log.format import RECORDED, LogEntry, typestore
from atlas_data.flight_log.segment import Unreadable, contents, holds_messages, is_whole, read_run

T = TypeVar("T")

STAMP = struct.Struct("<4xiI")  # after CDR's own four bytes

logger = logging.getLogger(__name__)


def find_log(path: Path) -> Path:
    """Resolve a path to a log: a segment, a run's folder, or the newest in a folder of runs."""
    if not path.exists():
        raise AtlasError(f"{path}: no such file or folder")
    if not path.is_dir() or store.segments(path):
        return path
    for folder in reversed(store.runs(path)):
        if store.segments(folder):
            return folder
    raise AtlasError(f"{path}: holds no Atlas flight log")


class FlightLog:
    """A recorded run, or one segment of it, whose messages are read as a stream."""

    def __init__(self, path: Path, progress: Callable[[str], None] = lambda _: None) -> None:
        self.path, self._progress = find_log(path), progress
        self.files = store.segments(self.path) if self.path.is_dir() else [self.path]
        # A recorder that is killed as it begins a segment leaves a stub, which spoils no others.
        self.files = [file for file in self.files if holds_messages(file)] or self.files
        self.run, *_ = [read_run(file) for file in self.files]
        self.joints = tuple(self.run.drives)
        if not holds_messages(self.files[0]):
            why = "holds no messages" if is_whole(self.files[0]) else "cut short before any message"
            raise AtlasError(f"{self.files[0]}: {why}")
        self.cut = [file for file in self.files if not is_whole(file)]
        self.unreadable_bytes = 0  # known once it has been read

    def entries(self, wanted: Collection[str] = RECORDED) -> Iterator[LogEntry]:
        """In the order of arrival, without the copies of latched topics that head each segment."""
        names = {self.run.full_name(name): name for name in wanted}
        latched: dict[str, tuple[int, bytes]] = {}
        self.unreadable_bytes = 0
        for number, file in enumerate(self.files, 1):
            if len(self.files) > 1:
                self._progress(f"reading segment {number} of {len(self.files)}")
            channels: dict[int, str] = {}
            for record in contents(file):
                if isinstance(record, Message) and (name := channels.get(record.channel_id)):
                    if RECORDED[name].latched:
                        if latched.get(name) == (record.publish_time, record.data):
                            continue
                        latched[name] = record.publish_time, record.data
                    yield LogEntry(record.log_time, record.publish_time, name, record.data)
                elif isinstance(record, Channel) and record.topic in names:
                    channels[record.id] = names[record.topic]
                elif isinstance(record, Unreadable):
                    self.unreadable_bytes += len(record.data)
                    logger.warning("%s: skipping %d unreadable bytes", file, len(record.data))


def decode(topic: Topic[T], entry: LogEntry) -> T:
    """Deserialise a logged message into the value that its topic carries."""
    return _deserialised(topic, entry.data)


def _deserialised(topic: Topic[T], data: bytes) -> T:
    try:
        return topic.codec.read(typestore().deserialize_cdr(data, topic.codec.ros_type))
    except SerdeError as error:
        raise AtlasError(f"a logged message on {topic.name} is malformed: {error}") from None


class StreamDecoder:
    """Decodes like `decode`, but a fast stream's messages by the layout of the one before."""

    def __init__(self) -> None:
        self._packers = {
            name: Packer(way) for name, topic in RECORDED.items() if (way := topic.codec.packing)
        }

    def __call__(self, topic: Topic[T], entry: LogEntry) -> T:
        if (packer := self._packers.get(topic.name)) is None:
            return decode(topic, entry)
        return packer.unpack(entry.data, partial(_deserialised, topic))

    def in_groups(
        self, topic: Topic[T], entries: Sequence[LogEntry]
    ) -> Iterator[tuple[Indices, T]]:
        """Decode many messages of a fast stream at once, as `Packer.unpack_all` describes."""
        messages = [entry.data for entry in entries]
        return self._packers[topic.name].unpack_all(messages, partial(_deserialised, topic))


def stamp_of(entry: LogEntry) -> int:
    """Plant time (ns) of a message that begins with a header, without decoding the rest."""
    seconds, nanoseconds = STAMP.unpack_from(entry.data.ljust(STAMP.size, b"\0"))
    return seconds * 1_000_000_000 + nanoseconds
