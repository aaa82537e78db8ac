"""The recorder node: takes every topic as raw bytes, in batches, and writes the flight log."""

import logging
import os
import struct
import threading
import time
from contextlib import closing
from dataclasses import asdict
from functools import partial

from atlas_bringup.nodes.context import NodeContext
from atlas_core.errors import AtlasError
from atlas_core.msgs import topics
from atlas_core.msgs.bus import unread
from atlas_core.msgs.types import Level, Status
from atlas_core.robot import Robot
from atlas_core.ros.transport import RosBus
from atlas_core.timing import Every, Ticker
from atlas_data.flight_log.format import RECORDED, LogEntry, RunInfo, drives_of
from atlas_data.flight_log.reader import decode
from atlas_data.flight_log.repair import repair_all
from atlas_data.flight_log.store import logs_folder
from atlas_data.flight_log.writer import LogWriter

BATCH_PERIOD = 0.125  # s; waking for each message would cost more than writing it
HEARTBEAT_PERIOD = 0.25  # s
QUEUE_DEPTH = 4000  # messages of a topic: 8 s of a stalled disk at 500 Hz

logger = logging.getLogger(__name__)


class Inbox:
    """Everything that has arrived, in the order of its arrival."""

    def __init__(self, bus: RosBus) -> None:
        self._readers = {
            name: bus.raw_reader(topic, QUEUE_DEPTH) for name, topic in RECORDED.items()
        }
        # All stacks share /diagnostics. Ours hold the namespace, here as a CDR string.
        namespace = bus.node.get_namespace().encode() + b"\0"
        self._signature = struct.pack("<I", len(namespace)) + namespace
        self._early: list[LogEntry] = []

    def take(self) -> list[LogEntry]:
        # What arrives while we go round waits for one batch, or it would overtake other topics.
        batch, self._early, cut = self._early, [], time.time_ns()
        for name, reader in self._readers.items():
            shared = name == topics.DIAGNOSTICS.name
            for data, sent, received in unread(reader, QUEUE_DEPTH):
                if not shared or self._signature in data:
                    entry = LogEntry(received or cut, sent, name, data)  # Cyclone DDS may give 0
                    (batch if received <= cut else self._early).append(entry)
        return sorted(batch)


def run(context: NodeContext) -> None:
    """Write what has arrived to the flight log, and report a full disk as a fault."""
    options, bus = context.options, context.bus
    inbox, send_heartbeat = Inbox(bus), bus.publisher(topics.FAULTS)
    robot, root = Robot(options.robot_source), logs_folder(options.logs)
    run = RunInfo(
        robot=robot.file.name,
        namespace=bus.node.get_namespace(),
        directory=os.getcwd(),
        options=asdict(options),
        drives=drives_of(robot),
    )
    # It may take seconds, and can be cut off at any point without harm.
    threading.Thread(target=repair_all, args=(root,), daemon=True).start()
    context.begin(BATCH_PERIOD)
    ticker, heartbeat_due, problem = Ticker(BATCH_PERIOD), Every(HEARTBEAT_PERIOD), ""
    with closing(LogWriter(root, run)) as log:
        logger.info("recording to %s", log.folder)
        while context.running():
            ticker.sleep()
            now = time.monotonic()
            context.meter.tick(now)
            log.write(now, entries := inbox.take())
            for entry in entries:
                if entry.topic == topics.QP_PROBLEM.name:
                    _save_problem(log, entry)
            if log.problem != problem:
                problem = log.problem
                logger.warning("%s", problem or "recording again")
            if heartbeat_due(now):
                level, faults = (Level.ERROR, {"disk_full": problem}) if problem else (Level.OK, {})
                send_heartbeat(Status(context.process.name, level, values=faults))
            bus.serve()
            context.report(now, 0.0, partial(_status, log))
        log.write(time.monotonic(), inbox.take() + inbox.take())


def _save_problem(log: LogWriter, entry: LogEntry) -> None:
    """It is in the log as well; this is the copy that `numpy.load` opens."""
    path = log.folder / f"qp_problem_{entry.sent}.npz"
    try:
        path.write_bytes(decode(topics.QP_PROBLEM, entry))
        logger.warning("the QP that had no solution is in %s", path)
    except (OSError, AtlasError) as error:
        logger.warning("cannot save %s: %s", path, error)


def _status(log: LogWriter) -> Status:
    values = {"log": str(log.folder), "written": str(log.written), "dropped": str(log.dropped)}
    level = Level.ERROR if log.problem else Level.OK
    return Status("recorder", level, log.problem or f"recording to {log.folder}", values)
