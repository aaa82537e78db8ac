"""Splits a log into a policy node's ticks, for replay: each offer with the inputs that led to it.

The log says when each message was sent, but not when the node read it. The node read its inputs
after the state was sent and before its offer was, so only what was sent about then is in doubt.
The captain's commands are not, if the log has the node's own record of those that it took.
"""

import heapq
from collections import OrderedDict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from atlas_core.msgs import topics
from atlas_core.msgs.topics import Topic
from atlas_data.flight_log.format import LogEntry
from atlas_data.flight_log.reader import FlightLog, stamp_of

COMMANDS: tuple[Topic[Any], ...] = (*topics.VELOCITY_COMMANDS.values(), topics.HEIGHT_COMMAND)
INPUTS: tuple[Topic[Any], ...] = (
    topics.IMU,
    topics.ODOMETRY,
    topics.MODE,
    topics.BEHAVIOR_CLOCK,
    topics.IN_CONTROL,
    topics.GAIT_START,
    *COMMANDS,
    topics.REFERENCE,
    topics.TEMPERATURES,
    topics.MAP,
    topics.ELEVATION,
    topics.RADIUS,
    topics.LOADS,
)
DELIVERY = 5_000_000  # ns that a message may take, if its sender is interrupted while sending
REORDERING = 500  # messages by which arrival at the recorder may differ from sending
REMEMBERED = 500  # messages of a topic


@dataclass(frozen=True)
class PolicyTick:
    """One offer of a policy node, the joint state that it answers, and its possible inputs."""

    time: float  # s since the log began
    offer: LogEntry
    state: LogEntry | None  # None if the log lacks it
    views: dict[str, list[LogEntry | None]]  # each input's possible newest, likeliest first
    lacks_imu: bool = False  # no IMU sample came with the state


def policy_ticks(log: FlightLog, source: str) -> Iterator[PolicyTick]:
    """Yield the ticks of the node whose offers come from `source`, in order."""
    offers = topics.OFFERS[source].name
    repeats = {
        topics.TAKEN_VELOCITY[source].name: topics.VELOCITY_COMMAND.name,
        topics.TAKEN_HEIGHT[source].name: topics.HEIGHT_COMMAND.name,
    }
    received: dict[str, list[LogEntry]] = {topic.name: [] for topic in INPUTS}
    taken: dict[str, LogEntry] = {}  # by the command's topic
    states = OrderedDict[int, tuple[LogEntry, bool]]()  # by stamp, and whether it lacks its IMU
    start = 0
    imu_is_new = False
    for entry in _as_sent(log.entries()):
        start = min(start or entry.received, entry.received)
        if entry.topic in received:
            received[entry.topic].append(entry)
            del received[entry.topic][:-REMEMBERED]
            imu_is_new |= entry.topic == topics.IMU.name
        elif command := repeats.get(entry.topic):
            taken[command] = entry._replace(topic=command)
        elif entry.topic == topics.JOINT_STATES.name:
            states[stamp_of(entry)], imu_is_new = (entry, not imu_is_new), False
            if len(states) > REMEMBERED:
                states.popitem(last=False)
        elif entry.topic == offers:
            time = (entry.received - start) / 1e9
            state, lacks_imu = states.get(stamp_of(entry), (None, True))
            if state is None or not received[topics.IMU.name]:
                yield PolicyTick(time, entry, None, {})
            else:
                views = {name: _candidates(name, received[name], state) for name in received}
                if taken:
                    views |= {topic.name: [taken.get(topic.name)] for topic in COMMANDS}
                yield PolicyTick(time, entry, state, views, lacks_imu)


def _candidates(name: str, received: list[LogEntry], state: LogEntry) -> list[LogEntry | None]:
    # The plant sends its IMU sample and then the state, so that one has surely arrived.
    surely = state.sent - (0 if name == topics.IMU.name else DELIVERY)
    views: list[LogEntry | None] = [None]
    for entry in reversed(received):
        if entry.sent <= surely:
            views[0] = entry
            break
        views.insert(1, entry)
    likeliest = sum(entry is not None and entry.sent <= state.sent for entry in views[1:])
    return [views.pop(likeliest), *views]


def _as_sent(entries: Iterable[LogEntry]) -> Iterator[LogEntry]:
    waiting: list[tuple[int, LogEntry]] = []
    for entry in entries:
        heapq.heappush(waiting, (entry.sent, entry))
        if len(waiting) > REORDERING:
            yield heapq.heappop(waiting)[1]
    yield from (entry for _, entry in sorted(waiting))
