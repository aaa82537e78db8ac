"""One pass over a log, gathering what its report shows."""

import math
from collections import Counter, OrderedDict, defaultdict
from dataclasses import asdict
from datetime import UTC, datetime
from typing import Any

import numpy as np

from atlas_core.arrays import Floats
from atlas_core.errors import AtlasError
from atlas_core.msgs import topics
from atlas_core.msgs.joint_order import arranged, arranged_state
from atlas_core.msgs.topics import VELOCITY_TIMEOUT
from atlas_core.msgs.types import KP, MODES, POSITION, JointState
from atlas_core.timing import Every
from atlas_data.flight_log.events import Events
from atlas_data.flight_log.format import LogEntry
from atlas_data.flight_log.reader import FlightLog, decode, stamp_of
from atlas_data.flight_log.series import Durations, Series

ANSWERS = (topics.JOINT_COMMAND.name, *(topic.name for topic in topics.OFFERS.values()))
ODOMETRIES = {topic.name: topic for topic in (topics.ODOMETRY, topics.TRUE_ODOMETRY)}
VELOCITIES = {
    topic.name: topic for topic in (topics.VELOCITY_COMMAND, topics.STAMPED_VELOCITY_COMMAND)
}
COMMANDED = "commanded"
TRACKING_PERIOD = 0.02  # s between the commands that are decoded
REMEMBERED_STATES = 500  # for the answers to find
LOAD_CELLS, LOAD_REACH = 60, 1.2  # a side of the torque-speed grid, and its share of the limits


class LogSummary:
    def __init__(self, log: FlightLog) -> None:
        self.log, self.joints = log, tuple(log.run.drives)
        drives, count = log.run.drives.values(), len(self.joints)
        self.messages = Counter[str]()
        self.events = Events()
        self.intervals = defaultdict[str, Durations](Durations)  # by topic, between sendings
        self.latencies = defaultdict[str, Durations](Durations)  # from a state to its answer
        self.velocities = defaultdict[str, Series](lambda: Series(3))
        self.joint_errors, self.temperatures = Series(count), Series(count)
        self.load = np.zeros((count, LOAD_CELLS, LOAD_CELLS))  # samples by |speed| and |torque|
        self.start, self.duration = 0, 0.0  # ns of wall time, s
        self._limits = np.array(
            [[d.no_load_speed for d in drives], [d.peak_torque for d in drives]]
        )
        self._peaks = np.zeros((2, count))  # speed, torque
        self._joint_squares, self._joint_samples = np.zeros(count), np.zeros(count)
        self._velocity_squares, self._velocity_samples = np.zeros(3), 0
        self._velocity: Floats = np.zeros(3)
        self._heard, self._steered = -math.inf, False
        self._last_sent: dict[str, int] = {}
        self._states = OrderedDict[int, tuple[int, JointState]]()  # by stamp, with its sending
        self._tracking_due = Every(TRACKING_PERIOD)
        for entry in log.entries():
            self.start = self.start or entry.received
            time = (entry.received - self.start) / 1e9
            self.duration = max(self.duration, time)
            self._add(time, entry)
        if not self.messages:
            raise AtlasError(f"{log.path}: none of its messages can be read")

    def joint_rms(self) -> Floats:
        return np.sqrt(self._joint_squares / np.maximum(self._joint_samples, 1))

    def figures(self) -> dict[str, Any]:
        """Plain data. A figure that the log gives no ground for is None."""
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

    def _add(self, time: float, entry: LogEntry) -> None:
        name = entry.topic
        self.messages[name] += 1
        if name == topics.JOINT_STATES.name:
            self._tick(time, entry)
            self._add_state(entry)
        elif name in ANSWERS:
            self._tick(time, entry)
            self._add_answer(time, entry)
        elif name in ODOMETRIES:
            self._add_odometry(time, entry)
        elif name in VELOCITIES:
            if np.isfinite(velocity := decode(VELOCITIES[name], entry)).all():
                self._velocity, self._heard = velocity, time
        elif name == topics.TEMPERATURES.name:
            reading = decode(topics.TEMPERATURES, entry)
            self.temperatures.add(
                time, _finite(arranged(reading.values, reading.names, self.joints))
            )
        else:
            self.events.add(time, entry)
            if name == topics.MODE.name:
                self._steered = decode(topics.MODE, entry) not in MODES

    def _tick(self, time: float, entry: LogEntry) -> None:
        if entry.topic in self._last_sent:
            self.intervals[entry.topic].add(time, entry.sent - self._last_sent[entry.topic])
        self._last_sent[entry.topic] = entry.sent

    def _add_state(self, entry: LogEntry) -> None:
        state = arranged_state(decode(topics.JOINT_STATES, entry), self.joints)
        self._states[stamp_of(entry)] = entry.sent, state
        if len(self._states) > REMEMBERED_STATES:
            self._states.popitem(last=False)
        effort = np.abs([state.velocity, state.torque])
        sound = np.flatnonzero(np.isfinite(effort).all(axis=0))
        self._peaks[:, sound] = np.maximum(self._peaks, effort)[:, sound]
        cells = np.minimum(effort / self._limits * (LOAD_CELLS / LOAD_REACH), LOAD_CELLS - 1)
        self.load[sound, *cells[:, sound].astype(int)] += 1

    def _add_answer(self, time: float, entry: LogEntry) -> None:
        if (answered := self._states.get(stamp_of(entry))) is None:
            return
        sent, state = answered
        self.latencies[entry.topic].add(time, entry.sent - sent)
        if entry.topic == topics.JOINT_COMMAND.name and self._tracking_due(state.stamp):
            command = decode(topics.JOINT_COMMAND, entry)
            setpoint = arranged(command.setpoint, command.names, self.joints)
            error = np.abs(setpoint[POSITION] - state.position)
            stiff = (setpoint[KP] > 0) & np.isfinite(error)  # a damped joint has no target
            self.joint_errors.add(time, np.where(stiff, error, np.nan))
            self._joint_squares[stiff] += error[stiff] ** 2
            self._joint_samples += stiff

    def _add_odometry(self, time: float, entry: LogEntry) -> None:
        odometry = decode(ODOMETRIES[entry.topic], entry)
        velocity = _finite(np.array([*odometry.linear_velocity[:2], odometry.angular_velocity[2]]))
        self.velocities[entry.topic].add(time, velocity)
        if entry.topic == topics.ODOMETRY.name:
            commanded = self._velocity * (self._steered and time - self._heard < VELOCITY_TIMEOUT)
            self.velocities[COMMANDED].add(time, commanded)
            if self._steered and np.isfinite(velocity).all():
                self._velocity_squares += (velocity - commanded) ** 2
                self._velocity_samples += 1


def _finite(values: Floats) -> Floats:
    return np.where(np.isfinite(values), values, np.nan)


def _plain(names: tuple[str, ...], values: Floats) -> dict[str, float | None]:
    numbers = (round(value, 4) if math.isfinite(value) else None for value in values.tolist())
    return dict(zip(names, numbers, strict=True))
