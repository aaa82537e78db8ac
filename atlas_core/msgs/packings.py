"""The CDR layouts of the fast streams. They mean what the codecs of the same names do."""

from typing import Any

import numpy as np

from atlas_core.arrays import Floats
from atlas_core.msgs.cdr import Layout, Packing, split_stamp
from atlas_core.msgs.types import (
    SETPOINT_ROWS,
    ImuSample,
    JointCommand,
    JointState,
    Odometry,
    Offer,
)


def state_label(plant: str, cradled: bool, takeover: str) -> str:
    """The `frame_id` of `joint_states`."""
    return plant + " cradled" * cradled + f" takeover={takeover}" * bool(takeover)


def command_label(sender: str, balancing: bool, estopped: bool, resuming: bool) -> str:
    """The `frame_id` of `joint_command`."""
    return sender + (" estop" if estopped else " balancing" * balancing + " resuming" * resuming)


def offer_label(behavior: str, priority: int) -> str:
    """The `frame_id` of an offer."""
    return f"{behavior} {priority}"


def _joint_state(
    names: tuple[str, ...], plant: str, cradled: bool, takeover: str, *lengths: int
) -> Layout:
    """A column that ros2_control is not to use has a length of 0."""
    return Layout(state_label(plant, cradled, takeover)).texts(names).sequences(*lengths)


def _setpoint(names: tuple[str, ...], label: str, lifetime: float = 0.0) -> Layout:
    layout, n = Layout(label), len(names)
    # Two points, each with positions, velocities, accelerations, effort and a time.
    layout.texts(names).integers(2).sequences(n, n, 0, n).integers(*split_stamp(lifetime))
    return layout.sequences(n, n, 0, 0).integers(0, 0)


def _imu(frame: str) -> Layout:
    return Layout(frame).numbers(4).zeros(9).numbers(3).zeros(9).numbers(3).zeros(9)


def _odometry(base_frame: str) -> Layout:
    return Layout("odom").text(base_frame).numbers(7).zeros(36).numbers(6).zeros(36)


def _split_state(state: JointState) -> tuple[float, tuple[Any, ...], Floats]:
    columns = state.position, state.velocity, state.torque
    labels = state.names, state.plant, state.cradled, state.takeover, *map(len, columns)
    return state.stamp, labels, np.concatenate(columns)


def _join_state(stamp: float, labels: tuple[Any, ...], numbers: Floats) -> JointState:
    names, plant, cradled, takeover, positions, velocities, _ = labels
    end = positions + velocities
    columns = numbers[:positions], numbers[positions:end], numbers[end:]
    return JointState(stamp, names, *columns, plant, cradled, takeover)


TO_XYZW, TO_WXYZ = np.array([1, 2, 3, 0]), np.array([3, 0, 1, 2])

JOINT_STATE = Packing(_split_state, _join_state, _joint_state)
COMMAND = Packing[JointCommand](
    split=lambda m: (
        m.stamp,
        (m.names, m.sender, m.balancing, m.estopped, m.resuming),
        m.setpoint.ravel(),
    ),
    join=lambda stamp, labels, numbers: JointCommand(
        stamp, labels[0], numbers.reshape(SETPOINT_ROWS, -1), *labels[1:]
    ),
    layout=lambda names, *label: _setpoint(names, command_label(*label)),
)
OFFER = Packing[Offer](
    split=lambda m: (m.stamp, (m.names, m.behavior, m.priority, m.lifetime), m.setpoint.ravel()),
    join=lambda stamp, labels, numbers: Offer(
        stamp, labels[0], numbers.reshape(SETPOINT_ROWS, len(labels[0])), *labels[1:]
    ),
    layout=lambda names, behavior, priority, lifetime: _setpoint(
        names, offer_label(behavior, priority), max(lifetime, 0.0)
    ),
)
IMU = Packing[ImuSample](
    split=lambda m: (
        m.stamp,
        (m.frame,),
        np.concatenate((m.orientation[TO_XYZW], m.angular_velocity, m.acceleration)),
    ),
    join=lambda stamp, labels, n: ImuSample(stamp, labels[0], n[TO_WXYZ], n[4:7], n[7:]),
    layout=_imu,
)
ODOMETRY = Packing[Odometry](
    split=lambda m: (
        m.stamp,
        (m.base_frame,),
        np.concatenate((m.position, m.orientation[TO_XYZW], m.linear_velocity, m.angular_velocity)),
    ),
    join=lambda stamp, labels, n: Odometry(
        stamp, labels[0], n[:3], n[3 + TO_WXYZ], n[7:10], n[10:]
    ),
    layout=_odometry,
)
