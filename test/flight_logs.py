"""Making flight logs without a live stack."""

import itertools
from dataclasses import asdict

from rclpy.serialization import serialize_message

from atlas_core.ros.transport import message_class
from atlas_data.flight_log.format import RECORDED, LogEntry, RunInfo, drives_of, typestore
from atlas_data.flight_log.writer import LogWriter
from atlas_stack.lockstep import Lockstep

EPOCH = 1_700_000_000 * 10**9  # ns


def entry(topic, value, seconds, order=0):
    """Serialised by ROS itself, and received 0.1 ms after it was sent."""
    message = message_class(topic.codec.ros_type)()
    topic.codec.write(value, message, lambda kind: message_class(kind)())
    sent = EPOCH + round(seconds * 1e9) + 10_000 * order
    # serialize_message leaves spare bytes at the end, which a message on the wire does not have.
    data, layout = serialize_message(message), typestore().get_msgdef(topic.codec.ros_type)
    _, length = layout.deserialize_cdr_le(data[4:], 0, layout.cls, typestore())
    return LogEntry(sent + 100_000, sent, topic.name, data[: 4 + length])


def described(stack):
    return RunInfo(robot="atlas", options=asdict(stack.options), drives=drives_of(stack.robot))


def write_log(root, entries, run=None, **limits):
    """In batches of a tenth of a second, as the recorder would. Returns the run's folder."""
    log = LogWriter(root, run or RunInfo(), **limits)
    for tenth, batch in itertools.groupby(entries, lambda e: (e.received - EPOCH) // 10**8):
        log.write(tenth / 10, list(batch))
    log.close()
    assert not log.problem
    return log.folder


def tapped(stack):
    """A lockstep run, and the list that its messages collect in, 10 µs apart within a tick."""
    run, entries = Lockstep(stack), []
    orders = {}

    def tap(topic):
        def keep(value):
            order = next(orders.setdefault(run.time, itertools.count()))
            entries.append(entry(topic, value, run.time, order))
            return value

        return keep

    for name, topic in RECORDED.items():
        run.bus.filters[name] = tap(topic)
        if topic.latched and name in run.bus.latest:
            run.bus.filters[name](run.bus.latest[name])
    return run, entries
