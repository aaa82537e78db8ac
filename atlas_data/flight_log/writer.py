"""Writes a run: rotates its segments, keeps to the cap, and outlasts a full disk."""

import errno
import math
import shutil
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from atlas_core.errors import AtlasError
from atlas_core.timing import Every
from atlas_data.flight_log import store
from atlas_data.flight_log.bag_index import write_bag_index
from atlas_data.flight_log.format import RECORDED, LogEntry, RunInfo
from atlas_data.flight_log.segment import SegmentWriter
from atlas_data.locking import locked

SEGMENT_BYTES = 128 * 1024**2
TOTAL_BYTES = 10 * 1024**3  # of all runs in the folder
RESERVE_BYTES = 64 * 1024**2  # of the disk, left to the rest of the system
FLUSH_PERIOD = 0.3  # s; a kill loses what has come since the last flush
RETRY_PERIOD = 1.0  # s between attempts on a disk that failed


class LogWriter:
    """Writes a run's segments. A disk error never raises: `problem` says why messages drop."""

    def __init__(
        self,
        root: Path,
        run: RunInfo,
        segment_bytes: int = SEGMENT_BYTES,
        total_bytes: int = TOTAL_BYTES,
    ) -> None:
        self.folder = root / store.new_run_name()
        self.problem = ""
        self.written = self.dropped = 0  # messages
        self._run, self._segment_bytes, self._total_bytes = run, segment_bytes, total_bytes
        self._lock = ExitStack()
        self._segment: SegmentWriter | None = None
        self._segments = self._unflushed = 0
        self._latched: dict[str, LogEntry] = {}
        self._flush_due = Every(FLUSH_PERIOD)
        self._retry_at = -math.inf

    def write(self, now: float, entries: Sequence[LogEntry]) -> None:
        """`now` is monotonic. Call it even with no entries, so that it can flush."""
        self._unflushed += len(entries)
        try:
            if entries and self._segment is None and now >= self._retry_at:
                self._begin_segment(entries[0].received)
            if self._segment is None:
                self._drop()
            else:
                self._segment.add(entries)
                if self._flush_due(now):
                    self._flush(self._segment)
        except (OSError, AtlasError) as error:
            self._fail(error)
            self._retry_at = now + RETRY_PERIOD
        self._latched |= {entry.topic: entry for entry in entries if RECORDED[entry.topic].latched}

    def close(self) -> None:
        with self._lock:
            try:
                self._end_segment()
            except (OSError, AtlasError) as error:
                self._fail(error)

    def _begin_segment(self, time: int) -> None:
        if not (self._segments and self.folder.is_dir()):  # someone may delete it to make room
            self._lock.close()
            self.folder.mkdir(parents=True, exist_ok=True)
            # Another recorder's tidying may hold it for a moment.
            if not self._lock.enter_context(locked(self.folder)):
                raise OSError(errno.EBUSY, "the folder is in use")
        store.prune(self.folder.parent, self._total_bytes - self._segment_bytes, self.folder)
        self._check_room()
        self._segment = SegmentWriter(self.folder / store.segment_name(self._segments), self._run)
        self._segments += 1
        self._segment.add(entry._replace(received=time) for entry in self._latched.values())

    def _flush(self, segment: SegmentWriter) -> None:
        file = segment.flush()
        self.written, self._unflushed = self.written + self._unflushed, 0
        if not file.st_nlink:
            raise OSError(errno.ENOENT, "the open segment was deleted")
        try:
            self._check_room()
        except OSError:
            self._end_segment()  # while there is still room for its index
            raise
        self.problem = ""
        if file.st_size >= self._segment_bytes:
            self._end_segment()

    def _end_segment(self) -> None:
        if self._segment is not None:
            self._segment.finish()
            self._segment = None
            self.written, self._unflushed = self.written + self._unflushed, 0
            write_bag_index(self.folder, store.segments(self.folder))

    def _check_room(self) -> None:
        if shutil.disk_usage(self.folder).free < RESERVE_BYTES:
            raise OSError(errno.ENOSPC, f"less than {RESERVE_BYTES // 1024**2} MiB is free")

    def _fail(self, error: OSError | AtlasError) -> None:
        self.problem = str(error)
        if isinstance(error, OSError):
            self.problem = f"cannot write {self.folder}: {error.strerror}"
        if self._segment is not None:
            self._segment.abandon()
            self._segment = None
        self._drop()

    def _drop(self) -> None:
        self.dropped, self._unflushed = self.dropped + self._unflushed, 0
