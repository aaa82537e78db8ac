"""A flight log's fast streams as arrays, with a row for each tick of the robot."""

import logging
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np

from atlas_core.arrays import Floats, Mask
from atlas_core.errors import AtlasError
from atlas_core.msgs import topics
from atlas_core.msgs.joint_order import arranged
from atlas_core.msgs.plant_port import WATCHDOG
from atlas_core.msgs.types import SETPOINT_ROWS, TORQUE, ImuSample, JointState
from atlas_core.robot import GRAVITY, Robot
from atlas_core.robot.imu import Mount
from atlas_data.flight_log.format import RECORDED
from atlas_data.flight_log.reader import FlightLog, StreamDecoder, stamp_of
from atlas_data.flight_log.rosbag import RosBag

MAX_TICKS = 200_000  # about 1.5 GB while it reads 45 joints
MIN_TICKS = 100
LONGEST_GAP = 3.5  # periods between two states, across which a line may still be drawn
STATES, COMMANDS, IMU = topics.JOINT_STATES.name, topics.JOINT_COMMAND.name, topics.IMU.name
HEAT, ODOMETRY = topics.TEMPERATURES.name, topics.ODOMETRY.name

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Trace:
    """A log's signals at each tick, with joints in the robot's order. What it lacks is NaN."""

    time: Floats  # s since the log began
    position: Floats
    velocity: Floats
    torque: Floats
    setpoint: Floats  # (ticks, SETPOINT_ROWS, joints): the answer to each state
    whole: Mask  # a state and a fresh command were both logged
    balancing: Mask
    orientation: Floats  # these three are the IMU's, as `Mount.on_base` gives them
    angular_velocity: Floats
    acceleration: Floats
    base_velocity: Floats  # estimated, in the base frame
    temperature_time: Floats
    temperature: Floats  # °C, with a row for each of those times
    commanded: bool = True  # or else `setpoint` holds the reported torques, as a plain bag has them
    sparse: bool = False  # most of those were not recorded, and are interpolated


def read_trace(log: FlightLog, robot: Robot, start: float = 0.0) -> Trace:
    """Read a trace from `start` seconds on, up to MAX_TICKS or a restart of the plant's clock."""
    stamps, rows, first = _read(log, robot, start)
    commanded = not isinstance(log, RosBag) or COMMANDS in log.topics
    for name in (STATES, COMMANDS) if commanded else (STATES,):
        if len(stamps[name]) < MIN_TICKS:
            after = f" after {start:g} s" if start else ""
            raise AtlasError(f"{log.path}: too few messages on {name}{after}")
    period, count, seen = robot.period, len(robot.joints), np.array(stamps[STATES])
    time = seen[0] + period * np.arange(round((seen[-1] - seen[0]) / period) + 1)

    def latest(name: str, width: int) -> tuple[Floats, Floats]:
        """The row that stands at each tick, and its age."""
        if not stamps[name]:
            return np.full((len(time), width), np.nan), np.full(len(time), np.inf)
        index = np.maximum(np.searchsorted(stamps[name], time + period / 2) - 1, 0)
        return np.array(rows.pop(name))[index], np.abs(time - np.array(stamps[name])[index])

    after = np.clip(np.searchsorted(seen, time), 1, len(seen) - 1)
    gap, states = seen[after] - seen[after - 1], np.array(rows.pop(STATES))
    share = np.clip((seen[after] - time) / gap, 0, 1)[:, None]
    states = states[after] + share * (states[after - 1] - states[after])
    position, velocity, torque = (states[:, i * count : (i + 1) * count] for i in range(3))
    torque[:, ~np.nan_to_num(torque).any(axis=0)] = np.nan  # many drivers send zeros for none
    (commands, age), (imu, _) = latest(COMMANDS, 0), latest(IMU, 10)
    if not commanded:
        if np.isnan(torque).all():
            raise AtlasError(f"{log.path}: it has neither joint commands nor the joints' efforts")
        velocity = np.where(np.isnan(velocity), np.gradient(position, period, axis=0), velocity)
        setpoint = np.zeros((len(time), SETPOINT_ROWS, count))
        setpoint[:-1, TORQUE] = np.nan_to_num(torque[1:])  # which is reported after its step
        commands = np.column_stack([setpoint.reshape(len(time), -1), np.zeros(len(time))])
        age, period = np.zeros(len(time)), max(period, float(np.median(gap)))
    whole = (gap < LONGEST_GAP * period) & (age < WATCHDOG / 2) & (states[:, -1] == 0)
    whole &= np.isfinite(position + velocity).all(axis=1) & np.isfinite(commands).all(axis=1)
    if isinstance(log, RosBag) and IMU not in log.topics:  # the base is taken to be still and level
        imu[:] = [1, 0, 0, 0, 0, 0, 0, *GRAVITY * robot.imu_rotation[2]]
    elif (mount := Mount(robot, robot.file.imu.frame)).moves:
        for tick in np.flatnonzero(whole & np.isfinite(imu).all(axis=1)):
            state = JointState(0.0, robot.joints, position[tick], velocity[tick], torque[tick])
            sample = mount.on_base(state, ImuSample(0.0, "", *np.split(imu[tick], [4, 7])))
            imu[tick] = np.r_[sample.orientation, sample.angular_velocity, sample.acceleration]
    return Trace(
        time=time - first,
        position=position,
        velocity=velocity,
        torque=torque,
        setpoint=commands[:, :-1].reshape(len(time), -1, count),
        whole=whole,
        balancing=commands[:, -1] > 0,
        orientation=imu[:, :4],
        angular_velocity=imu[:, 4:7],
        acceleration=imu[:, 7:],
        base_velocity=latest(ODOMETRY, 3)[0],
        temperature_time=np.array(stamps[HEAT]) - first,
        temperature=np.array(rows[HEAT]).reshape(-1, count),
        commanded=commanded,
        sparse=period > 1.5 * robot.period,
    )


def _read(
    log: FlightLog, robot: Robot, start: float
) -> tuple[dict[str, list[float]], dict[str, list[Floats]], float]:
    stamps, rows = defaultdict[str, list[float]](list), defaultdict[str, list[Floats]](list)
    names = STATES, COMMANDS, IMU, HEAT, ODOMETRY
    decode, first = StreamDecoder(), None
    for entry in log.entries(names):
        name, stamp = entry.topic, stamp_of(entry) / 1e9
        if first is None and name == STATES:
            first = stamp
        if first is None or (stamp < first + start and not stamps[name]):
            continue
        last = stamps[name][-1] if stamps[name] else -np.inf
        if name == STATES and not last - 1 < stamp < first + start + MAX_TICKS * robot.period:
            logger.warning("%s: reading only up to %.0f s (see --start)", log.path, last - first)
            break
        if stamp <= last:
            continue
        message = decode(RECORDED[name], entry)
        if name == STATES and not stamps[name] and set(robot.joints) - set(message.names):
            lacking = next(joint for joint in robot.joints if joint not in message.names)
            raise AtlasError(f"{log.path}: has no joint '{lacking}', so it is not of {robot.path}")
        stamps[name].append(stamp)
        rows[name].append(_row(name, message, robot.joints))
    return stamps, rows, first or 0.0


def _row(topic: str, message: Any, joints: tuple[str, ...]) -> Floats:
    if topic == STATES:
        readings = np.array([message.position, message.velocity, message.torque])
        return np.append(arranged(readings, message.names, joints), message.cradled)
    if topic == COMMANDS:
        return np.append(arranged(message.setpoint, message.names, joints), message.balancing)
    if topic == IMU:
        return np.concatenate([message.orientation, message.angular_velocity, message.acceleration])
    if topic == HEAT:
        return arranged(message.values, message.names, joints)
    return message.linear_velocity
