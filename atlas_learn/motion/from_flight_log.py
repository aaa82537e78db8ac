"""Extracts what a robot did in a flight log or a bag as a reference motion."""

import numpy as np

from atlas_core.arrays import Floats, Mask
from atlas_core.errors import AtlasError
from atlas_core.msgs import topics
from atlas_core.msgs.joint_order import arranged
from atlas_core.rotations import unflipped
from atlas_data.flight_log.reader import FlightLog, decode, stamp_of
from atlas_data.motion import Motion
from atlas_learn import RATE
from atlas_learn.motion.geometry import length, unit
from atlas_learn.motion.signals import resampled, sample_times

PERIOD = 0.009  # s between the messages that are decoded
MAX_HOLE = 0.25  # s without one
MAX_LEAP = 0.3  # m between two of them, as when a simulator is reset
ODOMETRIES = {topic.name: topic for topic in (topics.TRUE_ODOMETRY, topics.ODOMETRY)}  # best first


def logged_motion(log: FlightLog, start: float | None, end: float | None) -> tuple[Motion, str]:
    """Return the logged motion, and the topic that gave the base's pose, if there was one.

    `start` and `end` count seconds from the first joint state.
    """
    joints, tracks = _read(log, start or 0.0, end)
    states = tracks.pop(topics.JOINT_STATES.name, None)
    if states is None:
        raise AtlasError("it has no joint states")
    base_from = next((name for name in ODOMETRIES if name in tracks), "")
    zero = states[0, 0]
    times = zero + sample_times(states[-1, 0] - zero, start, end)
    base = np.tile([0.0, 0, 0, 1, 0, 0, 0], (len(times), 1))
    if base_from:
        odometry = tracks[base_from]
        odometry[:, 4:] = unflipped(odometry[:, 4:])
        leaps = length(np.diff(odometry[:, 1:4], axis=0)) > MAX_LEAP
        base = _sampled(odometry, times, zero, base_from, leaps)
    angles = _sampled(states, times, zero, topics.JOINT_STATES.name, leaps=False)
    configuration = str(log.run.options.get("configuration", ""))
    poses = base[:, :3], unit(base[:, 3:]), angles
    return Motion(log.run.robot, configuration, joints, RATE, *poses), base_from


def _read(
    log: FlightLog, start: float, end: float | None
) -> tuple[tuple[str, ...], dict[str, Floats]]:
    """By topic, rows of the time and the values. A restarted plant's clock is made to run on.

    Of the rows before `start` only the first and the last are kept, however long the log is.
    """
    joints, rows = log.joints, dict[str, list[Floats]]()
    stamps, restarted = dict[str, float](), 0.0
    zero = None  # the time of the first joint state
    for entry in log.entries([topics.JOINT_STATES.name, *ODOMETRIES]):
        time, last = stamp_of(entry) / 1e9 + restarted, stamps.get(entry.topic, -np.inf)
        is_state = entry.topic == topics.JOINT_STATES.name
        if is_state and time < last - MAX_HOLE:
            restarted += last - time + 2 * MAX_HOLE
        if time < last + PERIOD:
            continue
        if is_state:
            state = decode(topics.JOINT_STATES, entry)
            joints = joints or state.names
            values = arranged(state.position, state.names, joints)
        else:
            odometry = decode(ODOMETRIES[entry.topic], entry)
            values = np.r_[odometry.position, odometry.orientation]
        if np.isfinite(values).all():
            stamps[entry.topic] = time
            track = rows.setdefault(entry.topic, [])
            if zero is None and is_state:
                zero = time
            if zero is not None and time < zero + start:
                del track[1:]
            track.append(np.r_[time, values])
            if end is not None and is_state and time > track[0][0] + end + 2 * MAX_HOLE:
                break
    return joints, {topic: np.array(found) for topic, found in rows.items()}


def _sampled(track: Floats, times: Floats, zero: float, topic: str, leaps: Mask | bool) -> Floats:
    stamps = np.r_[min(times[0], track[0, 0]), track[:, 0], max(times[-1], track[-1, 0])]
    broken = np.diff(stamps) > MAX_HOLE
    broken[1:-1] |= leaps
    for i in np.flatnonzero(broken & (stamps[1:] > times[0]) & (stamps[:-1] < times[-1])):
        raise AtlasError(
            f"'{topic}' breaks off between {stamps[i] - zero:.2f} s and "
            f"{stamps[i + 1] - zero:.2f} s; choose a start and an end on one side of that"
        )
    return resampled(track[:, 1:], track[:, 0], times)
