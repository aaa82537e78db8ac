"""Reads a plain rosbag2, in MCAP or SQLite, as if it were a flight log."""

import re
import sys
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

import numpy as np
from rosbags.rosbag2 import Reader

from atlas_core.errors import AtlasError
from atlas_core.files import check_file
from atlas_core.msgs import topics
from atlas_core.msgs.cdr import STAMP, Packer
from atlas_core.msgs.types import JointState
from atlas_data.flight_log import store
from atlas_data.flight_log.bag_index import BAG_INDEX
from atlas_data.flight_log.format import RECORDED, LogEntry, RunInfo
from atlas_data.flight_log.reader import FlightLog, decode, stamp_of
from atlas_data.flight_log.segment import is_foreign

SUFFIXES = (".db3", ".mcap")
STATES = topics.JOINT_STATES.name
SENSORS = topics.JOINT_STATES, topics.IMU, topics.ODOMETRY  # which may go by any name
SAMPLED = 500  # joint states from which the joints are learned
MAX_JOINTS = 1000
MAX_INDEX_BYTES = 4 * 2**20


def open_log(path: Path, progress: Callable[[str], None] = lambda _: None) -> FlightLog:
    """Open a flight log, or a bag that `ros2 bag record` wrote."""
    if path.is_dir():
        is_bag = not store.segments(path) and bool(_files(path) or (path / BAG_INDEX).exists())
    else:
        is_bag = path.suffix == ".db3" or (path.exists() and is_foreign(path))
    return RosBag(path, progress) if is_bag else FlightLog(path, progress)


class RosBag(FlightLog):
    """A bag with joint states. Its other topics are read where they match a flight log's."""

    def __init__(self, path: Path, progress: Callable[[str], None] = lambda _: None) -> None:
        self.path, self._progress, self.cut, self.unreadable_bytes = path, progress, [], 0
        self.files = _files(path) if path.is_dir() else [path]
        if (path / BAG_INDEX).exists():
            check_file(path / BAG_INDEX, MAX_INDEX_BYTES)
            with _opened(path) as bag:
                self.files = [path] if bag.compression_mode else self.files
        kinds: dict[str, str] = {}
        for file in self.files:
            with _opened(file) as bag:
                kinds |= {each.topic: each.msgtype for each in bag.connections if each.msgcount}
        self.run = RunInfo(namespace=_joint_topic(path, kinds).rpartition("/")[0] or "/")
        self.topics = _matched(self.run, kinds) | {STATES: _joint_topic(path, kinds)}
        first = islice(self._entries([STATES]), SAMPLED)
        lists = [decode(topics.JOINT_STATES, entry).names for entry in first]
        self.joints = tuple(dict.fromkeys(name for names in lists for name in names))
        if not 0 < len(self.joints) <= MAX_JOINTS:
            raise AtlasError(f"{path}: {self.topics[STATES]} must name 1 to {MAX_JOINTS} joints")
        self._is_split = any(len(names) < len(self.joints) for names in lists)
        self._pace = max(dict.fromkeys(filter(None, lists)), key=lists.count)[0]

    def entries(self, wanted: Collection[str] = RECORDED) -> Iterator[LogEntry]:
        """Joint states from several publishers are merged, at the pace of the fastest."""
        assert topics.JOINT_STATES.codec.packing
        packer = Packer(topics.JOINT_STATES.codec.packing)
        places = {name: i for i, name in enumerate(self.joints)}
        rows = np.full((3, len(places)), np.nan)
        for entry in self._entries(wanted):
            if entry.topic == STATES and self._is_split:
                state = decode(topics.JOINT_STATES, entry)
                for name, *values in zip(
                    state.names, state.position, state.velocity, state.torque, strict=True
                ):
                    if name in places:
                        rows[:, places[name]] = values
                if self._pace not in state.names:
                    continue
                merged = JointState(state.stamp, self.joints, rows[0], rows[1], rows[2])
                entry = entry._replace(data=packer.pack(merged))
            yield entry

    def _entries(self, wanted: Collection[str]) -> Iterator[LogEntry]:
        names = {self.topics[name]: name for name in wanted if name in self.topics}
        sensors = {topic.name for topic in SENSORS}
        for file in self.files:
            with _opened(file) as bag:
                chosen = [each for each in bag.connections if each.topic in names]
                for connection, time, data in bag.messages(chosen) if chosen else ():
                    entry = LogEntry(time, time, names[connection.topic], bytes(data))
                    if entry.topic in sensors and not stamp_of(entry):  # it was left unset
                        stamp = STAMP.pack(*divmod(time, 10**9))
                        entry = entry._replace(data=entry.data[:4] + stamp + entry.data[12:])
                    yield entry


def _files(folder: Path) -> list[Path]:
    """A bag's files in the order of their numbers. A recorder that was killed leaves no index."""
    files = [path for suffix in SUFFIXES for path in folder.glob(f"[!.]*{suffix}")]
    return sorted(files, key=lambda path: [*map(int, re.findall(r"\d+", path.stem))])


def _joint_topic(path: Path, kinds: dict[str, str]) -> str:
    found = [name for name, kind in kinds.items() if kind == topics.JOINT_STATES.codec.ros_type]
    named = [name for name in found if name.rpartition("/")[2] == STATES]
    for choice in ([name for name in named if name.lstrip("/") == STATES], named, found):
        if len(choice) == 1:
            return choice[0]
    if found:
        raise AtlasError(
            f"{path}: it has no /{STATES}, but several topics like it: {', '.join(found)}. "
            "Keep one, with `ros2 bag convert`"
        )
    raise AtlasError(
        f"{path}: not an Atlas flight log, nor a bag with joint states; its topics are: "
        f"{', '.join(kinds)[:300] or '(none)'}"
    )


def _matched(run: RunInfo, kinds: dict[str, str]) -> dict[str, str]:
    """The bag's name for each of our topics that it has. A lone IMU or odometry may have any."""
    found = {}
    for name, topic in RECORDED.items():
        alike = [theirs for theirs, kind in kinds.items() if kind == topic.codec.ros_type]
        if run.full_name(name) in alike:
            found[name] = run.full_name(name)
        elif topic in SENSORS and len(alike) == 1:
            found[name] = alike[0]
    return found


@contextmanager
def _opened(path: Path) -> Iterator[Reader]:
    if not path.is_dir():
        check_file(path, sys.maxsize)
    try:
        with Reader(path) as bag:
            yield bag
    except Exception as error:  # the errors of SQLite, zstd and rosbags share no base class
        raise AtlasError(f"{path}: not a rosbag2, or one that is cut short: {error}") from None
