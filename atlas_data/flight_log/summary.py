"""One pass over a log, which gathers the events and statistics that its report shows."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import asdict
from datetime import UTC, datetime
from itertools import islice, pairwise
from typing import Any

import numpy as np

from atlas_core.arrays import Floats
from atlas_core.errors import AtlasError
from atlas_core.msgs import topics
from atlas_core.msgs.joint_order import arranged
from atlas_core.msgs.topics import VELOCITY_TIMEOUT
from atlas_core.msgs.types import KP, MODES, POSITION
from atlas_core.timing import Every
from atlas_data.flight_log.events import EventList
from atlas_data.flight_log.format import LogEntry
from atlas_data.flight_log.reader import FlightLog, StreamDecoder, decode, stamp_of
from atlas_data.flight_log.series import BinnedSeries, DurationStats, finite

ANSWERS = (topics.JOINT_COMMAND.name, *(topic.name for topic in topics.OFFERS.values()))
ODOMETRIES = {topic.name: topic for topic in (topics.ODOMETRY, topics.TRUE_ODOMETRY)}
FAST = {topics.JOINT_STATES.name, topics.IMU.name, *ANSWERS, *ODOMETRIES}
BATCH = 4096  # messages
COMMANDED, STILL = "commanded", np.zeros(3)
TRACKING_PERIOD = 0.02  # s between the commands that are decoded
REMEMBERED_STATES = 500  # for the answers to find
LOAD_CELLS, LOAD_REACH = 60, 1.2  # a side of the torque-speed grid, and its share of the limits


class LogSummary:
    """A log's events, timing, tracking errors, actuator loads and temperatures."""

    def __init__(self, log: FlightLog) -> None:
        self.log, self.joints = log, log.joints
        drives, count = log.run.drives.values(), len(self.joints)
        self.messages = Counter[str]()
        self.events = EventList()
        # By topic: the times between sendings, and from a state to its answer.
        self.intervals = defaultdict[str, DurationStats](DurationStats)
        self.latencies = defaultdict[str, DurationStats](DurationStats)
        self.velocities = defaultdict[str, BinnedSeries](lambda: BinnedSeries(3))
        self.joint_errors, self.temperatures = BinnedSeries(count), BinnedSeries(count)
        self.load = np.zeros((count, LOAD_CELLS, LOAD_CELLS))  # samples by |speed| and |torque|
        self.start, self.duration = 0, 0.0  # ns of wall time, s
        self._limits = np.array(
            [[d.no_load_speed for d in drives], [d.peak_torque for d in drives]]
        )
        self.positions, self.torques = BinnedSeries(count), BinnedSeries(count)
        self._peaks = np.full((2, count), np.nan)  # speed, torque
        self._joint_squares, self._joint_samples = np.zeros(count), np.zeros(count)
        self._velocity_squares, self._velocity_samples = np.zeros(3), 0
        self._velocity: Floats = STILL
        self._commanded_at, self._in_behavior = -math.inf, False
        self._last: dict[str, list[LogEntry]] = {}  # of each topic, in the batches before
        self._states: dict[int, tuple[int, Floats]] = {}  # by stamp: when sent, and the positions
        self._tracking_due, self._decode = Every(TRACKING_PERIOD), StreamDecoder()
        entries = log.entries()
        while batch := list(islice(entries, BATCH)):
            self._add(batch)
        if not self.messages:
            raise AtlasError(f"{log.path}: none of its messages can be read")

    def joint_rms(self) -> Floats:
        return np.sqrt(self._joint_squares / np.maximum(self._joint_samples, 1))

    def figures(self) -> dict[str, Any]:
        """The summary as plain data for JSON. A figure that the log cannot give is None."""
        hottest = np.fmax.reduce(self.temperatures.read()[2], initial=np.nan)
        errors = np.where(self._joint_samples > 0, self.joint_rms(), np.nan)
        columns = ("tracking_rms", "peak_speed", "peak_torque", "peak_temperature")
        rows = np.array([errors, *self._peaks, hottest]).T
        velocity = np.sqrt(self._velocity_squares / (self._velocity_samples or math.nan))
        return {
            "log": str(self.log.path),
            "robot": self.log.run.robot,
            "options": self.log.run.options,
            "start": datetime.fromtimestamp(self.start / 1e9, UTC).isoformat(timespec="seconds"),
            "duration": round(self.duration, 3),
            "cut_segments": [file.name for file in self.log.cut],
            "unreadable_bytes": self.log.unreadable_bytes,
            "messages": dict(sorted(self.messages.items())),
            "intervals": {name: times.figures() for name, times in sorted(self.intervals.items())},
            "latencies": {name: times.figures() for name, times in sorted(self.latencies.items())},
            "velocity_rms": _plain(("forward", "sideways", "turn"), velocity),
            "joints": {j: _plain(columns, row) for j, row in zip(self.joints, rows, strict=True)},
            "events": [asdict(event) for event in self.events.found],
        }

    def _times(self, entries: Sequence[LogEntry]) -> Floats:
        return np.array([entry.received - self.start for entry in entries]) / 1e9

    def _add(self, batch: list[LogEntry]) -> None:
        """Take the fast streams a topic at a time, since numpy is slow on single messages."""
        self.start = self.start or batch[0].received
        self.duration = max(self.duration, (max(batch).received - self.start) / 1e9)
        self.messages.update(entry.topic for entry in batch)
        streams = defaultdict[str, list[LogEntry]](list)
        commanded: list[Floats | None] = []  # at each estimate; None outside a behavior
        for entry in batch:
            if entry.topic not in FAST:
                self._add_slow((entry.received - self.start) / 1e9, entry)
                continue
            streams[entry.topic].append(entry)
            if entry.topic == topics.ODOMETRY.name:
                commanded.append(self._commanded((entry.received - self.start) / 1e9))
        if states := streams.get(topics.JOINT_STATES.name):
            self._add_intervals(states)
            self._add_states(states)
        for name, entries in streams.items():
            if name in ANSWERS:
                self._add_intervals(entries)
                self._add_answers(entries)
            elif name in ODOMETRIES:
                self._add_odometry(entries, commanded)
        self._states = dict(list(self._states.items())[-REMEMBERED_STATES:])

    def _add_slow(self, time: float, entry: LogEntry) -> None:
        if (name := entry.topic) in topics.VELOCITY_COMMANDS:
            if np.isfinite(velocity := decode(topics.VELOCITY_COMMANDS[name], entry)).all():
                self._velocity, self._commanded_at = velocity, time
        elif name == topics.TEMPERATURES.name:
            reading = decode(topics.TEMPERATURES, entry)
            self.temperatures.add(time, arranged(reading.values, reading.names, self.joints))
        else:
            self.events.add(time, entry)
            if name == topics.MODE.name:
                self._in_behavior = decode(topics.MODE, entry) not in MODES

    def _commanded(self, time: float) -> Floats | None:
        if not self._in_behavior:
            return None
        return self._velocity if time - self._commanded_at < VELOCITY_TIMEOUT else STILL

    def _add_intervals(self, entries: list[LogEntry]) -> None:
        name = entries[0].topic
        entries, self._last[name] = self._last.get(name, []) + entries, entries[-1:]
        if intervals := [later.sent - earlier.sent for earlier, later in pairwise(entries)]:
            self.intervals[name].add(self._times(entries[1:]), intervals)

    def _add_states(self, entries: list[LogEntry]) -> None:
        readings = np.empty((len(entries), 3, len(self.joints)))  # position, speed and torque
        for group, state in self._decode.in_groups(topics.JOINT_STATES, entries):
            rows = np.array([state.position, state.velocity, state.torque]).transpose(2, 0, 1)
            readings[group] = arranged(rows, state.names, self.joints)
        for entry, position in zip(entries, readings[:, 0], strict=True):
            self._states[stamp_of(entry)] = entry.sent, position
        efforts = finite(np.abs(readings[:, 1:]))
        self._peaks = np.fmax(self._peaks, np.fmax.reduce(efforts))
        if not self.log.run.drives:  # a plain bag, which has no limits to hold the loads against
            self.positions.add(times := self._times(entries), readings[:, 0])
            self.torques.add(times, readings[:, 2])
            return
        cells = np.minimum(efforts / self._limits * (LOAD_CELLS / LOAD_REACH), LOAD_CELLS - 1)
        states, joints = np.isfinite(cells).all(axis=1).nonzero()
        np.add.at(self.load, (joints, *cells[states, :, joints].astype(int).T), 1)

    def _add_answers(self, entries: list[LogEntry]) -> None:
        name = entries[0].topic
        answers = [(each, stamp) for each in entries if (stamp := stamp_of(each)) in self._states]
        if answers:
            delays = [entry.sent - self._states[stamp][0] for entry, stamp in answers]
            self.latencies[name].add(self._times([entry for entry, _ in answers]), delays)
        if name == topics.JOINT_COMMAND.name:
            self._add_commands([each for each, stamp in answers if self._tracking_due(stamp / 1e9)])

    def _add_commands(self, entries: list[LogEntry]) -> None:
        targets, gains, positions = np.empty((3, len(entries), len(self.joints)))
        for row, entry in enumerate(entries):
            command = self._decode(topics.JOINT_COMMAND, entry)
            setpoint = arranged(command.setpoint, command.names, self.joints)
            targets[row], gains[row] = setpoint[POSITION], setpoint[KP]
            positions[row] = self._states[stamp_of(entry)][1]
        # A damped joint has no target.
        errors = np.where(gains > 0, np.abs(finite(targets) - finite(positions)), np.nan)
        self.joint_errors.add(self._times(entries), errors)
        self._joint_squares += np.nansum(errors**2, axis=0)
        self._joint_samples += np.isfinite(errors).sum(axis=0)

    def _add_odometry(self, entries: list[LogEntry], commanded: list[Floats | None]) -> None:
        name, times = entries[0].topic, self._times(entries)
        velocities = np.empty((len(entries), 3))
        for group, base in self._decode.in_groups(ODOMETRIES[name], entries):
            velocities[group] = np.array([*base.linear_velocity[:2], base.angular_velocity[2]]).T
        self.velocities[name].add(times, velocities)
        if name == topics.ODOMETRY.name:
            commands = np.array([STILL if each is None else each for each in commanded])
            self.velocities[COMMANDED].add(times, commands)
            in_behavior = np.array([each is not None for each in commanded])
            counted = np.isfinite(velocities).all(axis=1) & in_behavior
            self._velocity_squares += ((velocities - commands)[counted] ** 2).sum(axis=0)
            self._velocity_samples += int(counted.sum())


def _plain(names: tuple[str, ...], values: Floats) -> dict[str, float | None]:
    numbers = (round(value, 4) if math.isfinite(value) else None for value in values.tolist())
    return dict(zip(names, numbers, strict=True))
