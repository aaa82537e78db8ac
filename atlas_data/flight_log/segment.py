"""One MCAP file of a log: writing it, and reading as much of it as is there.

mcap's own readers need the footer or stop at the first flaw, so the records are framed here.
"""

import os
import struct
import sys
from collections.abc import Collection, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from io import BytesIO
from pathlib import Path
from typing import IO, Any

from mcap import records
from mcap.data_stream import ReadDataStream
from mcap.opcode import Opcode
from mcap.stream_reader import get_chunk_data_stream
from mcap.writer import MCAP0_MAGIC, Writer
from rosbags import interfaces as ros
from rosbags.rosbag2.metadata import dump_qos_v8

from atlas_core.errors import AtlasError
from atlas_core.files import check_file, decode_json, parse
from atlas_data.flight_log.format import (
    METADATA_KEY,
    METADATA_NAME,
    RECORDED,
    LogEntry,
    RunInfo,
    typestore,
)

FRAME = struct.Struct("<BQ")  # a record's opcode and length
MESSAGE = struct.Struct("<HIQQ")  # its channel, sequence, log time and publish time
FOOTER = struct.Struct("<BQQQI8s")  # its frame, the summary's start, two more fields, the magic
CHUNK_BYTES = 4 * 1024**2  # before compression; a flush usually ends a chunk sooner
MAX_RECORD_BYTES = 256 * 1024**2  # a greater length is damage
QOS_KEY = "offered_qos_profiles"

_SYNCER = ThreadPoolExecutor(1)  # an SD card may take seconds to sync, which would drop messages
_KINDS: dict[int, Any] = {
    Opcode.METADATA: records.Metadata,
    Opcode.CHUNK: records.Chunk,
    Opcode.SCHEMA: records.Schema,
    Opcode.CHANNEL: records.Channel,
    Opcode.STATISTICS: records.Statistics,
}


@dataclass(frozen=True)
class Unreadable:
    """Bytes that were cut short or fail their checksum."""

    data: bytes


def start_mcap(stream: IO[bytes], run: RunInfo) -> Writer:
    """Begin an MCAP file with the description of its run."""
    writer = Writer(stream, CHUNK_BYTES)
    writer.start("ros2")
    writer.add_metadata(METADATA_NAME, {METADATA_KEY: run.model_dump_json()})
    return writer


class SegmentWriter:
    """Writes one segment. What has been flushed survives the process, and soon a power cut."""

    def __init__(self, path: Path, run: RunInfo) -> None:
        self.path, self._run = path, run
        self._stream = path.open("xb")
        self._writer = start_mcap(self._stream, run)  # too little to leave the stream's buffer
        self._schemas: dict[str, int] = {}
        self._channels: dict[str, int] = {}
        self._synced: Future[None] | None = None

    def add(self, entries: Iterable[LogEntry]) -> None:
        channels, add = self._channels, self._writer.add_message
        for received, sent, topic, data in entries:
            add(channels.get(topic) or self._register(topic), received, data, sent)

    def flush(self) -> os.stat_result:
        self._writer.flush()
        if self._synced is None or self._synced.done():
            last, self._synced = self._synced, _SYNCER.submit(_sync, os.dup(self._stream.fileno()))
            if last:
                last.result()  # raises the disk's error
        return os.fstat(self._stream.fileno())

    def finish(self) -> None:
        self._writer.finish()
        self._stream.flush()
        _SYNCER.submit(_sync, os.dup(self._stream.fileno()))
        self._stream.close()

    def abandon(self) -> None:
        """After a failed write. What reached the disk stays, to be mended."""
        with suppress(OSError):
            self._stream.close()
        with suppress(OSError, AtlasError):
            if not holds_messages(self.path):
                self.path.unlink()

    def _register(self, name: str) -> int:
        topic, writer = RECORDED[name], self._writer
        if (kind := topic.codec.ros_type) not in self._schemas:
            definition = typestore().generate_msgdef(kind, ros_version=2)[0]
            self._schemas[kind] = writer.register_schema(kind, "ros2msg", definition.encode())
        self._channels[name] = writer.register_channel(
            self._run.full_name(name), "cdr", self._schemas[kind], {QOS_KEY: _qos(topic.latched)}
        )
        return self._channels[name]


def _sync(descriptor: int) -> None:
    try:
        os.fdatasync(descriptor)
    finally:
        os.close(descriptor)


def read_run(path: Path) -> RunInfo:
    """Read a segment's `RunInfo`, and refuse a file that this release cannot read."""
    with _opened(path) as stream:
        if not (magic := stream.read(len(MCAP0_MAGIC))):
            raise AtlasError(f"{path}: the file is empty")
        if not MCAP0_MAGIC.startswith(magic):
            raise AtlasError(f"{path}: not an MCAP file")
        first = next(_records(stream, (Opcode.METADATA, Opcode.CHUNK)), None)
    if not isinstance(first, records.McapRecord) and not is_whole(path):
        raise AtlasError(f"{path}: cut short before its first message")
    if not isinstance(first, records.Metadata) or first.name != METADATA_NAME:
        raise AtlasError(f"{path}: an MCAP file, but not an Atlas flight log")
    damaged = f"{path}: its description of the run is damaged"
    return parse(RunInfo, decode_json(first.metadata.get(METADATA_KEY, ""), damaged), path)


def is_foreign(path: Path) -> bool:
    """Whether a file is MCAP that another program wrote. Ours names its run before anything."""
    with _opened(path) as stream:
        if stream.read(len(MCAP0_MAGIC)) != MCAP0_MAGIC:
            return False
        first = next(_records(stream, (Opcode.METADATA, Opcode.CHUNK, Opcode.SCHEMA)), None)
    is_ours = isinstance(first, records.Metadata) and first.name == METADATA_NAME
    return not is_ours and (isinstance(first, records.McapRecord) or is_whole(path))


def contents(path: Path) -> Iterator[records.McapRecord | Unreadable]:
    """The schemas, channels and messages, as they were written. One chunk is held at a time."""
    with _opened(path) as stream:
        stream.seek(len(MCAP0_MAGIC))
        start = stream.tell()
        for record in _records(stream, (Opcode.CHUNK,), Opcode.DATA_END):
            if isinstance(record, records.Chunk):
                try:
                    record = _split(record)
                except Exception:  # mcap's and zstandard's errors share no base class
                    record = Unreadable(os.pread(stream.fileno(), stream.tell() - start, start))
            yield from record if isinstance(record, list) else [record]
            start = stream.tell()


def _split(chunk: records.Chunk) -> list[Any]:
    """A chunk's records. mcap's `breakup_chunk` takes five times as long."""
    stream, size = get_chunk_data_stream(chunk, validate_crc=True)
    data, found, end = stream.read(size), list[Any](), 0
    while end < size:
        opcode, length = FRAME.unpack_from(data, end)
        start, end = end + FRAME.size, end + FRAME.size + length
        if opcode == Opcode.MESSAGE:
            channel, sequence, logged, published = MESSAGE.unpack_from(data, start)
            body = data[start + MESSAGE.size : end]
            found.append(records.Message(channel, logged, body, published, sequence))
        elif opcode in (Opcode.SCHEMA, Opcode.CHANNEL):
            found.append(_KINDS[opcode].read(ReadDataStream(BytesIO(data[start:end]))))
    return found


def holds_messages(path: Path) -> bool:
    """Whether a segment has at least one complete chunk of messages."""
    with _opened(path) as stream:
        stream.seek(len(MCAP0_MAGIC))
        return any(isinstance(found, records.Chunk) for found in _records(stream, (Opcode.CHUNK,)))


def is_whole(path: Path) -> bool:
    """Whether a segment ends in a footer, as one does that was closed properly."""
    return _summary_start(path) is not None


def summary(path: Path) -> list[Any]:
    """The schemas, channels and statistics at the end of a segment. A cut one has none."""
    if (start := _summary_start(path)) is None:
        return []
    with _opened(path) as stream:
        stream.seek(start)
        return list(_records(stream, (Opcode.SCHEMA, Opcode.CHANNEL, Opcode.STATISTICS)))


def _summary_start(path: Path) -> int | None:
    with _opened(path) as stream:
        if (size := stream.seek(0, os.SEEK_END)) < FOOTER.size:
            return None
        stream.seek(size - FOOTER.size)
        opcode, _, start, _, _, magic = FOOTER.unpack(stream.read(FOOTER.size))
    return start if (opcode, magic) == (Opcode.FOOTER, MCAP0_MAGIC) and start < size else None


def _records(
    stream: IO[bytes], wanted: Collection[int], last: int = Opcode.FOOTER
) -> Iterator[Any]:
    size = os.fstat(stream.fileno()).st_size
    while (start := stream.tell()) < size:
        opcode, length = FRAME.unpack(stream.read(FRAME.size).ljust(FRAME.size, b"\0"))
        fits = length <= min(size - start - FRAME.size, MAX_RECORD_BYTES)
        if not (fits and Opcode.HEADER <= opcode <= Opcode.DATA_END):
            stream.seek(start)
            while rest := stream.read(CHUNK_BYTES):
                yield Unreadable(rest)
            return
        if opcode == last:
            return
        if opcode not in wanted:
            stream.seek(length, os.SEEK_CUR)
            continue
        body = stream.read(length)
        try:
            record = _KINDS[opcode].read(ReadDataStream(BytesIO(body)))
        except Exception:  # whatever a wrong length inside it leads to
            record = Unreadable(body)
        yield record


@contextmanager
def _opened(path: Path) -> Iterator[IO[bytes]]:
    check_file(path, sys.maxsize)
    try:
        with path.open("rb") as stream:
            yield stream
    except OSError as error:
        raise AtlasError(f"cannot read {path}: {error.strerror}") from None


@cache
def _qos(latched: bool) -> str:
    """How `ros2 bag play` is to publish the topic, so that latched ones stay latched."""
    never = ros.QosTime(0, 0)
    durability = ros.QosDurability.TRANSIENT_LOCAL if latched else ros.QosDurability.VOLATILE
    delivery = ros.QosHistory.KEEP_LAST, 8, ros.QosReliability.RELIABLE, durability
    return dump_qos_v8(
        [ros.Qos(*delivery, never, never, ros.QosLiveliness.AUTOMATIC, never, False)]
    )
