"""Reads flight logs in a process of its own, so that the console's loop never waits for one."""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from mcap.reader import make_reader
from mcap.records import Channel, Statistics

from atlas_captain.console.wording import plain, spaced
from atlas_core.errors import AtlasError
from atlas_core.msgs import topics
from atlas_data.flight_log.events import EventList
from atlas_data.flight_log.format import LogEntry
from atlas_data.flight_log.reader import FlightLog, decode
from atlas_data.flight_log.segment import summary
from atlas_data.flight_log.summary import LogSummary

NICENESS = 10  # it yields to the recorder and to the console
LATCHED = topics.LATCHED_FAULTS


def overview(folder: Path) -> dict[str, Any]:
    """Return a run's robot, duration and faults, or why it cannot be read."""
    times, faults = list[int](), dict[str, str]()
    try:
        log = FlightLog(folder)
        for file in log.files:
            for time, found in _indexed(file, log.run.full_name(LATCHED.name)) or _scanned(file):
                times.append(time)
                faults |= {name: cause for name, cause in found.items() if name not in faults}
    except AtlasError as error:
        return {"problem": str(error)}
    return {
        "robot": log.run.robot,
        "seconds": (max(times, default=0) - min(times, default=0)) / 1e9,
        "faults": [[spaced(name), plain(cause)] for name, cause in faults.items()],
    }


def _indexed(file: Path, topic: str) -> list[tuple[int, dict[str, str]]]:
    """Times (ns) with their faults, from only those chunks that the index names, if it has one."""
    index = summary(file)
    if not any(isinstance(record, Channel) and record.topic == topic for record in index):
        return []
    with suppress(Exception), file.open("rb") as stream:  # a scan skips what is damaged
        (counts,) = (record for record in index if isinstance(record, Statistics))
        found = [(counts.message_start_time, dict[str, str]()), (counts.message_end_time, {})]
        for _, _, message in make_reader(stream, validate_crcs=True).iter_messages([topic]):
            entry = LogEntry(message.log_time, message.publish_time, topic, message.data)
            found.append((entry.received, dict(decode(LATCHED, entry).values)))
        return found
    return []


def _scanned(file: Path) -> Iterator[tuple[int, dict[str, str]]]:
    """The same for a segment that is still open, is cut short, or was written by 0.1.0."""
    events, last = EventList(), 0
    wanted = topics.ODOMETRY.name, topics.FAULTS.name, topics.DIAGNOSTICS.name
    for entry in FlightLog(file).entries(wanted):
        if not last:
            yield entry.received, {}
        events.add(0.0, entry)
        last = entry.received
    if last:
        yield last, {e.name: e.detail for e in reversed(events.found) if e.kind == "fault"}


def main(task: str, *folders: str) -> None:
    """Write the `report` of one run, or the `overviews` of several, to standard output."""
    os.nice(NICENESS)
    try:
        if task == "report":
            from atlas_data.flight_log.report import page

            text = page(LogSummary(FlightLog(Path(folders[0]))))
        else:
            text = json.dumps([overview(Path(folder)) for folder in folders])
    except AtlasError as error:
        sys.exit(str(error))
    sys.stdout.buffer.write(text.encode(errors="replace"))


if __name__ == "__main__":
    main(*sys.argv[1:])
