"""Writing, rotating, cutting and mending flight logs."""

import errno
import os
import random
import resource
import shutil
import threading
import tracemalloc
from contextlib import contextmanager
from types import SimpleNamespace

import pytest
from flight_logs import entry, write_log
from mcap.reader import make_reader
from mcap.writer import Writer
from rosbags.highlevel import AnyReader

from atlas_bringup.cli import main
from atlas_core.errors import AtlasError
from atlas_core.msgs import topics
from atlas_data.flight_log import store
from atlas_data.flight_log.format import METADATA_KEY, METADATA_NAME, RunInfo
from atlas_data.flight_log.reader import FlightLog
from atlas_data.flight_log.repair import repair, repair_all
from atlas_data.flight_log.segment import _SYNCER
from atlas_data.flight_log.writer import LogWriter

SMALL = 20_000  # bytes of a segment


def noise(seconds, start=0):
    """A latched mode, then 100 messages a second that do not compress."""
    source, beat = random.Random(start), entry(topics.HEIGHT_COMMAND, 0.0, 0)
    yield entry(topics.MODE, "hold", start)
    for tick in range(round(start * 100) + 1, round((start + seconds) * 100)):
        shift = tick * 10**7
        data = beat.data[:4] + source.randbytes(8)
        yield beat._replace(received=beat.received + shift, sent=beat.sent + shift, data=data)


def read(path):
    return list(FlightLog(path).entries())


def read_with_rosbags(path):
    with AnyReader([path]) as bag:
        return [
            (link.topic, time, bag.deserialize(data, link.msgtype))
            for link, time, data in bag.messages()
        ]


def total_size(root):
    return sum(path.stat().st_size for path in root.glob("*/segment_*.mcap"))


@contextmanager
def files_limited_to(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def test_rotation_loses_nothing_and_repeats_latched_topics(tmp_path):
    entries = list(noise(20))
    folder = write_log(tmp_path, entries, segment_bytes=SMALL)
    assert len(store.segments(folder)) > 2
    assert read(folder) == entries
    for segment in store.segments(folder):
        assert read(segment)[0].data == entries[0].data


def test_rosbags_reads_the_folder_as_one_bag(tmp_path):
    entries = list(noise(20))
    folder = write_log(tmp_path, entries, RunInfo(namespace="/left"), segment_bytes=SMALL)
    messages = read_with_rosbags(folder)
    heights = [time for topic, time, _ in messages if topic == "/left/cmd_height"]
    assert heights == [e.received for e in entries[1:]]
    modes = [message.data for topic, _, message in messages if topic == "/left/mode"]
    assert modes == ["hold"] * len(store.segments(folder))
    with AnyReader([folder]) as bag:
        assert bag.message_count == len(messages)
        durability = {c.topic: c.ext.offered_qos_profiles[0].durability for c in bag.connections}
    assert durability["/left/mode"].name == "TRANSIENT_LOCAL"


def test_the_cap_takes_our_oldest_segments_and_nothing_else(tmp_path):
    busy = LogWriter(tmp_path, RunInfo())
    busy.write(0, list(noise(1)))
    oldest, older = (write_log(tmp_path, noise(10), segment_bytes=SMALL) for _ in range(2))
    kept = shutil.copytree(older, tmp_path / "the good run")
    theirs = [older / "notes.txt", older / store.segment_name(99), tmp_path / "other.mcap"]
    for path in theirs:
        path.write_text("mine")

    newest = write_log(tmp_path, noise(60), segment_bytes=SMALL, total_bytes=4 * SMALL)

    assert not oldest.exists()
    assert sorted(older.iterdir()) == theirs[:2]
    assert theirs[2].exists()
    assert read(kept) == list(noise(10))
    assert read(busy.folder) == list(noise(1))
    shutil.rmtree(kept)
    assert 2 * SMALL < total_size(tmp_path) < 4.2 * SMALL
    assert read(newest)[-1] == list(noise(60))[-1]
    assert read_with_rosbags(newest)
    busy.close()


def test_a_file_cut_anywhere_keeps_what_came_before_and_can_be_mended(tmp_path):
    entries = list(noise(3))
    (segment,) = store.segments(write_log(tmp_path, entries))
    whole, counts = segment.read_bytes(), []
    for size in range(len(whole) // 5, len(whole), 397):
        segment.write_bytes(whole[:size])
        before = read(segment)
        assert before == entries[: len(before)]
        assert repair(segment.parent) == [segment]
        assert read(segment) == before
        assert len(read_with_rosbags(segment.parent)) == len(before)
        counts.append(len(before))
    assert counts == sorted(counts)
    assert counts[0] < counts[-1] == len(entries)


def test_mending_keeps_the_chunks_after_a_damaged_one_and_its_bytes(tmp_path):
    entries = list(noise(3))
    (segment,) = store.segments(write_log(tmp_path, entries))
    with segment.open("rb") as stream:
        chunk = make_reader(stream).get_summary().chunk_indexes[3]
    content, at = bytearray(segment.read_bytes()[:-10]), chunk.chunk_start_offset + 100
    content[at : at + 7] = b"damaged"
    segment.write_bytes(content)
    repair(segment)
    lost = range(chunk.message_start_time, chunk.message_end_time + 1)
    assert read(segment) == [e for e in entries if e.received not in lost]
    with segment.open("rb") as stream:
        assert b"damaged" in next(make_reader(stream).iter_attachments()).data


def test_mending_without_room_leaves_the_original(tmp_path):
    (segment,) = store.segments(write_log(tmp_path, noise(3)))
    segment.write_bytes(cut := segment.read_bytes()[:-10])
    with files_limited_to(1000), pytest.raises(AtlasError, match="cannot write"):
        repair(segment)
    assert segment.read_bytes() == cut
    assert sorted(path.name for path in segment.parent.iterdir()) == ["metadata.yaml", segment.name]


def test_a_run_that_is_being_recorded_is_not_mended(tmp_path):
    log = LogWriter(tmp_path, RunInfo())
    log.write(0, list(noise(1)))
    with pytest.raises(AtlasError, match="still being recorded"):
        repair(log.folder)
    repair_all(tmp_path)
    log.write(1, list(noise(1, start=1)))
    log.close()
    assert read(log.folder) == [*noise(1), *noise(1, start=1)]


def test_a_failed_write_is_reported_and_recording_resumes(tmp_path):
    log = LogWriter(tmp_path, RunInfo())
    log.write(0, list(noise(1)))
    with files_limited_to(50):
        for second in range(1, 5):
            log.write(second, list(noise(1, second)))
            assert "File too large" in log.problem
    assert len(store.segments(log.folder)) == 1
    log.write(5, list(noise(1, 5)))
    assert (log.problem, log.written, log.dropped) == ("", 200, 400)
    log.close()
    heights = [e for e in read(log.folder) if e.topic != "mode"]
    assert heights == [e for e in (*noise(1), *noise(1, 5)) if e.topic != "mode"]


def test_it_stops_cleanly_before_the_disk_is_full(tmp_path, monkeypatch):
    log = LogWriter(tmp_path, RunInfo())
    log.write(0, list(noise(1)))
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=10**6))
    for second in (1, 2):
        log.write(second, list(noise(1, second)))
        assert "is free" in log.problem
    assert len(read_with_rosbags(log.folder)) == 200
    log.close()


def test_it_outlasts_a_folder_that_cannot_be_made_or_is_deleted(tmp_path):
    (root := tmp_path / "logs").write_text("a file in the way")
    log = LogWriter(root, RunInfo())
    log.write(0, list(noise(1)))
    assert "Not a directory" in log.problem
    root.unlink()
    log.write(1, list(noise(1, 1)))
    assert not log.problem
    shutil.rmtree(root)
    log.write(2, list(noise(1, 2)))
    assert "deleted" in log.problem
    log.write(3, list(noise(1, 3)))
    log.close()
    assert read(root)[-100:] == list(noise(1, 3))


def test_memory_does_not_grow_with_the_length_of_a_run(tmp_path):
    def peak(seconds):
        tracemalloc.start()
        folder = write_log(tmp_path, noise(seconds), segment_bytes=5 * SMALL)
        count = sum(1 for _ in FlightLog(folder).entries())
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        assert count == 100 * seconds
        return most

    peak(1)  # loads the message definitions
    assert peak(200) < peak(40) + 500_000  # holding on to the entries would take 3 MB


def mcap_with(path, metadata):
    writer = Writer(str(path))
    writer.start("ros2")
    for name, values in metadata.items():
        writer.add_metadata(name, values)
    writer.add_message(writer.register_channel("/x", "cdr", 0), 1, b"data", 1)
    writer.finish()


def cut_to(path, size):
    (segment,) = store.segments(write_log(path.parent / "logs", noise(1)))
    path.write_bytes(segment.read_bytes()[:size])


BAD_LOGS = {
    "no such file": lambda path: None,
    "is empty": lambda path: path.touch(),
    "holds no Atlas flight log": lambda path: path.mkdir(),
    "not an MCAP file": lambda path: path.write_text("time,position\n" * 50),
    "cut short before its first": lambda path: cut_to(path, 40),
    "cut short before any": lambda path: cut_to(path, 400),
    "not an Atlas flight log": lambda path: mcap_with(path, {}),
    "is damaged": lambda path: mcap_with(path, {METADATA_NAME: {METADATA_KEY: "{"}}),
    "format version 2": lambda path: mcap_with(
        path, {METADATA_NAME: {METADATA_KEY: '{"version": 2, "more": 1}'}}
    ),
}


@pytest.mark.parametrize("command", ["report", "replay", "repair"])
@pytest.mark.parametrize("message", BAD_LOGS)
def test_a_bad_log_gets_one_clear_message(tmp_path, capsys, command, message):
    BAD_LOGS[message](path := tmp_path / "bad.mcap")
    assert main(["log", command, str(path)]) == 1
    output, error = capsys.readouterr()
    assert not output
    (line,) = error.splitlines()
    assert message in line
    assert str(path) in line


def test_it_syncs_without_waiting_for_a_slow_disk_and_reports_a_failing_one(tmp_path, monkeypatch):
    asked, answered = threading.Event(), threading.Event()

    def fdatasync(_):
        asked.set()
        answered.wait(10)
        raise OSError(errno.EIO, "the card is worn out")

    monkeypatch.setattr(os, "fdatasync", fdatasync)
    log = LogWriter(tmp_path, RunInfo())
    for second in range(3):
        log.write(second, list(noise(1, second)))
    assert asked.wait(10)
    assert (log.written, log.problem) == (300, "")
    answered.set()
    _SYNCER.submit(int).result()
    log.write(3, list(noise(1, 3)))
    assert "worn out" in log.problem
