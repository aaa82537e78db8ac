"""One pass over a log, which gathers the events and statistics that its report shows."""

import math
from collections import Counter, OrderedDict, defaultdict
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from typing import Any

import numpy as np

from atlas_core.arrays import Floats
from atlas_core.errors import AtlasError
from atlas_core.msgs import topics
from atlas_core.msgs.joint_order import arranged, arranged_state
from atlas_core.msgs.topics import VELOCITY_TIMEOUT
from atlas_core.msgs.types import KP, MODES, POSITION, JointState, Status
from atlas_core.timing import Every
from atlas_data.flight_log.format import LogEntry
from atlas_data.flight_log.reader import FlightLog, decode, stamp_of
from atlas_data.flight_log.series import BinnedSeries, DurationStats

ANSWERS = (topics.JOINT_COMMAND.name, *(topic.name for topic in topics.OFFERS.values()))
ODOMETRIES = {topic.name: topic for topic in (topics.ODOMETRY, topics.TRUE_ODOMETRY)}
COMMANDED = "commanded"
TRACKING_PERIOD = 0.02  # s between the commands that are decoded
REMEMBERED_STATES = 500  # for the answers to find
LOAD_CELLS, LOAD_REACH = 60, 1.2  # a side of the torque-speed grid, and its share of the limits


@dataclass(frozen=True)
class Event:
    """A change of mode, behavior or control, or a fault that was raised or cleared."""

    time: float  # s since the log began
    kind: str  # mode, control, behavior, fault or cleared
    name: str
    detail: str = ""


class EventList:
    """Extracts events from a log's messages, and lists each fault once until it is cleared."""

    def __init__(self) -> None:
        self.found: list[Event] = []
        self._faults: set[str] = set()  # those already listed
        self._latched: set[str] = set()  # in the controller's last diagnostics

    def add(self, time: float, entry: LogEntry) -> None:
        match entry.topic:
            case topics.MODE.name:
                self.found.append(Event(time, "mode", decode(topics.MODE, entry)))
            case topics.IN_CONTROL.name:
                owners = decode(topics.IN_CONTROL, entry)
                self.found.append(Event(time, "control", owners or "no policy"))
            case topics.BEHAVIOR_STATUS.name:
                if (status := decode(topics.BEHAVIOR_STATUS, entry)).name:
                    self.found.append(Event(time, "behavior", status.name, status.message))
            case topics.FAULTS.name:
                for name, cause in decode(topics.FAULTS, entry).values.items():
                    self._raise(time, name, cause)
            case topics.DIAGNOSTICS.name:
                for status in decode(topics.DIAGNOSTICS, entry)[1]:
                    if status.name == "controller":
                        self._compare(time, status)

    def _compare(self, time: float, controller: Status) -> None:
        latched = controller.faults
        for name, cause in latched.items():
            self._raise(time, name, cause)
        if cleared := sorted(self._latched - latched.keys()):
            self.found += [Event(time, "cleared", name) for name in cleared]
            self._faults = set(latched)
        self._latched = set(latched)

    def _raise(self, time: float, name: str, cause: str) -> None:
        if name not in self._faults:
            self._faults.add(name)
            self.found.append(Event(time, "fault", name, cause))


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
        self._velocity: Floats = np.zeros(3)
        self._commanded_at, self._in_behavior = -math.inf, False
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

    def _add(self, time: float, entry: LogEntry) -> None:
        name = entry.topic
        self.messages[name] += 1
        if name == topics.JOINT_STATES.name:
            self._tick(time, entry)
            self._add_state(time, entry)
        elif name in ANSWERS:
            self._tick(time, entry)
            self._add_answer(time, entry)
        elif name in ODOMETRIES:
            self._add_odometry(time, entry)
        elif name in topics.VELOCITY_COMMANDS:
            if np.isfinite(velocity := decode(topics.VELOCITY_COMMANDS[name], entry)).all():
                self._velocity, self._commanded_at = velocity, time
        elif name == topics.TEMPERATURES.name:
            reading = decode(topics.TEMPERATURES, entry)
            values = arranged(reading.values, reading.names, self.joints)
            self.temperatures.add(time, _finite(values))
        else:
            self.events.add(time, entry)
            if name == topics.MODE.name:
                self._in_behavior = decode(topics.MODE, entry) not in MODES

    def _tick(self, time: float, entry: LogEntry) -> None:
        if entry.topic in self._last_sent:
            self.intervals[entry.topic].add(time, entry.sent - self._last_sent[entry.topic])
        self._last_sent[entry.topic] = entry.sent

    def _add_state(self, time: float, entry: LogEntry) -> None:
        state = arranged_state(decode(topics.JOINT_STATES, entry), self.joints)
        self._states[stamp_of(entry)] = entry.sent, state
        if len(self._states) > REMEMBERED_STATES:
            self._states.popitem(last=False)
        effort = np.abs([state.velocity, state.torque])
        finite = np.flatnonzero(np.isfinite(effort).all(axis=0))
        self._peaks = np.fmax(self._peaks, _finite(effort))
        if not self.log.run.drives:  # a plain bag, which has no limits to hold the loads against
            self.positions.add(time, _finite(state.position))
            self.torques.add(time, _finite(state.torque))
            return
        cells = np.minimum(effort / self._limits * (LOAD_CELLS / LOAD_REACH), LOAD_CELLS - 1)
        self.load[finite, *cells[:, finite].astype(int)] += 1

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
            commanded = self._velocity * (
                self._in_behavior and time - self._commanded_at < VELOCITY_TIMEOUT
            )
            self.velocities[COMMANDED].add(time, commanded)
            if self._in_behavior and np.isfinite(velocity).all():
                self._velocity_squares += (velocity - commanded) ** 2
                self._velocity_samples += 1


def _finite(values: Floats) -> Floats:
    return np.where(np.isfinite(values), values, np.nan)


def _plain(names: tuple[str, ...], values: Floats) -> dict[str, float | None]:
    numbers = (round(value, 4) if math.isfinite(value) else None for value in values.tolist())
    return dict(zip(names, numbers, strict=True))
