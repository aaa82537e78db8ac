"""Gives a cut segment the index and footer that other tools need."""

import os
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from mcap.records import Channel, Message, Schema

from atlas_core.errors import AtlasError
from atlas_core.files import replacing
from atlas_data.flight_log import store
from atlas_data.flight_log.bag_index import BAG_INDEX, write_bag_index
from atlas_data.flight_log.format import RunInfo
from atlas_data.flight_log.segment import (
    Unreadable,
    contents,
    holds_messages,
    is_whole,
    read_run,
    start_mcap,
)
from atlas_data.locking import locked


def repair(path: Path, progress: Callable[[str], None] = lambda _: None) -> list[Path]:
    """Mend a run's folder, or one file. Returns the files that needed it."""
    folder = path if path.is_dir() else path.parent
    try:
        with locked(folder) as free:
            if not free:
                raise AtlasError(f"{folder}: it is still being recorded or repaired")
            return _repair(folder, store.segments(folder) if path.is_dir() else [path], progress)
    except OSError as error:
        raise AtlasError(f"cannot repair {path}: {error.strerror}") from None


def repair_all(root: Path) -> None:
    """Repair every run that can be repaired now. The rest waits for the next start."""
    for folder in reversed(store.runs(root)):
        with suppress(AtlasError):
            has_index = os.path.exists(folder / BAG_INDEX)
            if not (has_index and all(map(is_whole, store.segments(folder)))):
                repair(folder)


def _repair(folder: Path, files: list[Path], progress: Callable[[str], None]) -> list[Path]:
    repaired, problems = [], []
    for file in files:
        try:
            run = read_run(file)
            if not is_whole(file):
                if not holds_messages(file):
                    raise AtlasError(f"{file}: cut short before any message")
                progress(f"mending {file.name}")
                _rewrite(file, run)
                repaired.append(file)
        except AtlasError as error:
            problems.append(error)  # one hopeless file must not hold up the others
    listed = store.segments(folder)
    if set(files) & set(listed) and (repaired or not (folder / BAG_INDEX).exists()):
        write_bag_index(folder, listed)
    if problems:
        raise problems[0]
    return repaired


def _rewrite(path: Path, run: RunInfo) -> None:
    """The copy replaces the original only once it is on the disk, and drops none of its bytes."""
    with replacing(path) as scratch, scratch.open("wb") as stream:
        shutil.copymode(path, scratch)
        writer = start_mcap(stream, run)
        schemas, channels = dict[int, int](), dict[int, int]()
        for record in contents(path):
            match record:
                case Message() if record.channel_id in channels:
                    channel = channels[record.channel_id]
                    writer.add_message(channel, record.log_time, record.data, record.publish_time)
                case Schema():
                    schemas[record.id] = writer.register_schema(
                        record.name, record.encoding, record.data
                    )
                case Channel() if record.schema_id in schemas:
                    schema = schemas[record.schema_id]
                    channels[record.id] = writer.register_channel(
                        record.topic, record.message_encoding, schema, record.metadata
                    )
                case Unreadable():
                    writer.add_attachment(0, 0, "unreadable", "", record.data)
                case _:
                    raise AtlasError(f"{path}: too damaged to mend: its list of topics is lost")
        writer.finish()
