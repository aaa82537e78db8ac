"""How our messages are laid out in standard ROS types.

Nothing here imports ROS: a reader takes any object with the right fields, such as one from a log.
"""

from array import array
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, Generic, TypeVar

import numpy as np

from atlas_core.arrays import Floats
from atlas_core.behavior_clock import BehaviorClock
from atlas_core.images import to_rgb
from atlas_core.msgs import packings
from atlas_core.msgs.cdr import Packing, split_stamp
from atlas_core.msgs.types import (
    KD,
    KP,
    POSITION,
    SETPOINT_ROWS,
    TORQUE,
    VELOCITY,
    CameraInfo,
    Image,
    ImuSample,
    JointCommand,
    JointState,
    JointValues,
    Level,
    Odometry,
    Offer,
    PoseTarget,
    ReferenceChunk,
    SceneState,
    Status,
)

T = TypeVar("T")
Factory = Callable[[str], Any]  # makes an empty ROS message of the named type


@dataclass(frozen=True)
class Codec(Generic[T]):
    """Converts between one of our types and a ROS message type."""

    ros_type: str
    write: Callable[[T, Any, Factory], None]  # fills a ROS message, which is used again and again
    read: Callable[[Any], T]
    packing: Packing[T] | None = None  # a faster way to the same bytes


def _write_time(seconds: float, time: Any) -> None:
    time.sec, time.nanosec = split_stamp(seconds)


def _read_time(time: Any) -> float:
    return time.sec + time.nanosec / 1e9


def _doubles(values: Floats) -> "array[float]":
    return array("d", np.asarray(values, dtype=np.float64).tobytes())


def _column(values: Any, count: int) -> Floats:
    """A missing or short list reads as not-a-number, which every consumer refuses."""
    return np.array(values, dtype=float) if len(values) == count else np.full(count, np.nan)


def _write_vector(values: Floats, vector: Any) -> None:
    vector.x, vector.y, vector.z = values.tolist()


def _read_vector(vector: Any) -> Floats:
    return np.array((vector.x, vector.y, vector.z))


def _write_rotation(wxyz: Floats, rotation: Any) -> None:
    rotation.w, rotation.x, rotation.y, rotation.z = wxyz.tolist()


def _read_rotation(rotation: Any) -> Floats:
    return np.array((rotation.w, rotation.x, rotation.y, rotation.z))


def _write_joint_state(state: JointState, message: Any, _: Factory) -> None:
    _write_time(state.stamp, message.header.stamp)
    message.header.frame_id = packings.state_label(state.plant, state.cradled, state.takeover)
    message.name = list(state.names)
    message.position = _doubles(state.position)
    message.velocity = _doubles(state.velocity)
    message.effort = _doubles(state.torque)


def _read_joint_state(message: Any) -> JointState:
    names = tuple(message.name)
    plant, _, flags = message.header.frame_id.partition(" ")
    return JointState(
        _read_time(message.header.stamp),
        names,
        _column(message.position, len(names)),
        _column(message.velocity, len(names)),
        _column(message.effort, len(names)),
        plant,
        cradled=flags.startswith("cradled"),
        takeover=flags.partition("takeover=")[2],
    )


def _write_joint_values(joints: JointValues, message: Any, _: Factory) -> None:
    _write_time(joints.stamp, message.header.stamp)
    message.name, message.position = list(joints.names), _doubles(joints.values)


def _read_joint_values(message: Any) -> JointValues:
    stamp, names = _read_time(message.header.stamp), tuple(message.name)
    return JointValues(stamp, names, _column(message.position, len(names)))


def _write_imu(imu: ImuSample, message: Any, _: Factory) -> None:
    _write_time(imu.stamp, message.header.stamp)
    message.header.frame_id = imu.frame
    _write_rotation(imu.orientation, message.orientation)
    _write_vector(imu.angular_velocity, message.angular_velocity)
    _write_vector(imu.acceleration, message.linear_acceleration)


def _read_imu(message: Any) -> ImuSample:
    return ImuSample(
        _read_time(message.header.stamp),
        message.header.frame_id,
        _read_rotation(message.orientation),
        _read_vector(message.angular_velocity),
        _read_vector(message.linear_acceleration),
    )


def _write_odometry(odometry: Odometry, message: Any, _: Factory) -> None:
    _write_time(odometry.stamp, message.header.stamp)
    message.header.frame_id, message.child_frame_id = "odom", odometry.base_frame
    _write_vector(odometry.position, message.pose.pose.position)
    _write_rotation(odometry.orientation, message.pose.pose.orientation)
    _write_vector(odometry.linear_velocity, message.twist.twist.linear)
    _write_vector(odometry.angular_velocity, message.twist.twist.angular)


def _read_odometry(message: Any) -> Odometry:
    pose, twist = message.pose.pose, message.twist.twist
    return Odometry(
        _read_time(message.header.stamp),
        message.child_frame_id,
        _read_vector(pose.position),
        _read_rotation(pose.orientation),
        _read_vector(twist.linear),
        _read_vector(twist.angular),
    )


def _write_pose(target: PoseTarget, message: Any, _: Factory) -> None:
    _write_time(target.stamp, message.header.stamp)
    message.header.frame_id = target.frame
    _write_vector(target.position, message.pose.position)
    _write_rotation(target.orientation, message.pose.orientation)


def _read_pose(message: Any) -> PoseTarget:
    return PoseTarget(
        _read_time(message.header.stamp),
        message.header.frame_id,
        _read_vector(message.pose.position),
        _read_rotation(message.pose.orientation),
    )


def _write_transform(odometry: Odometry, message: Any, new: Factory) -> None:
    if not message.transforms:
        message.transforms = [new("geometry_msgs/msg/TransformStamped")]
    stamped = message.transforms[0]
    _write_time(odometry.stamp, stamped.header.stamp)
    stamped.header.frame_id, stamped.child_frame_id = "odom", odometry.base_frame
    _write_vector(odometry.position, stamped.transform.translation)
    _write_rotation(odometry.orientation, stamped.transform.rotation)


def _write_setpoint(source: JointCommand | Offer, label: str, message: Any, new: Factory) -> None:
    """The first point is the target; the second holds kp as positions and kd as velocities."""
    if not message.points:
        message.points = [new("trajectory_msgs/msg/JointTrajectoryPoint") for _ in range(2)]
    _write_time(source.stamp, message.header.stamp)
    message.header.frame_id, message.joint_names = label, list(source.names)
    (target, gains), rows = message.points, source.setpoint
    target.positions, target.velocities = _doubles(rows[POSITION]), _doubles(rows[VELOCITY])
    target.effort = _doubles(rows[TORQUE])
    gains.positions, gains.velocities = _doubles(rows[KP]), _doubles(rows[KD])


def _read_setpoint(message: Any) -> tuple[float, tuple[str, ...], Floats]:
    names = tuple(message.joint_names)
    setpoint = np.full((SETPOINT_ROWS, len(names)), np.nan)
    if len(message.points) == 2:
        target, gains = message.points
        rows = target.positions, target.velocities, target.effort, gains.positions, gains.velocities
        for row, values in enumerate(rows):
            if len(values) == len(names):
                setpoint[row] = values
    return _read_time(message.header.stamp), names, setpoint


def _write_command(command: JointCommand, message: Any, new: Factory) -> None:
    flags = command.balancing, command.estopped, command.resuming
    _write_setpoint(command, packings.command_label(command.sender, *flags), message, new)


def _read_command(message: Any) -> JointCommand:
    sender, *words = message.header.frame_id.split(" ")
    flags = (flag in words for flag in ("balancing", "estop", "resuming"))
    return JointCommand(*_read_setpoint(message), sender, *flags)


def _write_offer(offer: Offer, message: Any, new: Factory) -> None:
    _write_setpoint(offer, packings.offer_label(offer.behavior, offer.priority), message, new)
    _write_time(offer.lifetime, message.points[0].time_from_start)


def _read_offer(message: Any) -> Offer:
    behavior, _, priority = message.header.frame_id.partition(" ")
    lifetime = _read_time(message.points[0].time_from_start) if message.points else 0.0
    rank = int(priority[:6]) if priority.isdecimal() else 0
    return Offer(*_read_setpoint(message), behavior, rank, lifetime)


def _write_reference(chunk: ReferenceChunk, message: Any, new: Factory) -> None:
    _write_time(chunk.times[0], message.header.stamp)
    message.header.frame_id, message.joint_names = chunk.stream, list(chunk.names)
    message.points = [new("trajectory_msgs/msg/JointTrajectoryPoint") for _ in chunk.times]
    for point, time, row in zip(message.points, chunk.times, chunk.values, strict=True):
        _write_time(time - chunk.times[0], point.time_from_start)
        point.positions = _doubles(row)


def _read_reference(message: Any) -> ReferenceChunk:
    names, points = tuple(message.joint_names), message.points
    times = np.array([_read_time(point.time_from_start) for point in points])
    rows = np.array([_column(point.positions, len(names)) for point in points])
    stamp = _read_time(message.header.stamp)
    return ReferenceChunk(message.header.frame_id, stamp + times, names, rows)


def _write_twist(velocity: Floats, message: Any, _: Factory) -> None:
    message.linear.x, message.linear.y, message.angular.z = map(float, velocity)


def _read_twist(message: Any) -> Floats:
    return np.array((message.linear.x, message.linear.y, message.angular.z))


def _write_status(status: Status, message: Any, new: Factory) -> None:
    message.level = bytes([status.level])
    message.name, message.message, message.hardware_id = status.name, status.message, status.stack
    message.values = [new("diagnostic_msgs/msg/KeyValue") for _ in status.values]
    for pair, (key, value) in zip(message.values, status.values.items(), strict=True):
        pair.key, pair.value = key, value


def _read_status(message: Any) -> Status:
    level = message.level if isinstance(message.level, int) else message.level[0]
    values = {pair.key: pair.value for pair in message.values}
    severity = Level(min(level, Level.ERROR))
    return Status(message.name, severity, message.message, values, message.hardware_id)


def _write_behavior_clock(clock: BehaviorClock, message: Any, new: Factory) -> None:
    times = {"started": clock.started, "end": clock.end, "turned": clock.turned}
    times |= {"paused": clock.paused} if clock.is_paused else {}
    values = {key: str(time) for key, time in times.items()}
    _write_status(Status(str(clock.behavior), values=values), message, new)


def _read_behavior_clock(message: Any) -> BehaviorClock:
    return BehaviorClock(message.name, **{pair.key: float(pair.value) for pair in message.values})


def _write_statuses(stamped: tuple[float, list[Status]], message: Any, new: Factory) -> None:
    stamp, statuses = stamped
    _write_time(stamp, message.header.stamp)
    message.status = [new("diagnostic_msgs/msg/DiagnosticStatus") for _ in statuses]
    for status, entry in zip(statuses, message.status, strict=True):
        _write_status(status, entry, new)


def _read_statuses(message: Any) -> tuple[float, list[Status]]:
    return _read_time(message.header.stamp), [_read_status(entry) for entry in message.status]


def _write_scene(scene: SceneState, message: Any, _: Factory) -> None:
    _write_time(scene.stamp, message.header.stamp)
    message.position = _doubles(scene.qpos)


def _read_scene(message: Any) -> SceneState:
    return SceneState(_read_time(message.header.stamp), np.array(message.position, dtype=float))


def _write_image(image: Image, message: Any, _: Factory) -> None:
    _write_time(image.stamp, message.header.stamp)
    pixels, message.header.frame_id, message.encoding = image.rgb(), image.frame, "rgb8"
    message.height, message.width = pixels.shape[:2]
    message.step, message.data = 3 * message.width, array("B", pixels.tobytes())


def _read_image(message: Any) -> Image:
    layout = message.encoding, message.height, message.width, message.step
    rgb = cache(partial(to_rgb, message.data, *layout))
    return Image(_read_time(message.header.stamp), message.header.frame_id, rgb)


def _write_camera_info(info: CameraInfo, message: Any, _: Factory) -> None:
    _write_time(info.stamp, message.header.stamp)
    message.header.frame_id, message.height, message.width = info.frame, info.height, info.width
    k = np.diag([info.focal_length, info.focal_length, 1.0])
    k[:2, 2] = (info.width - 1) / 2, (info.height - 1) / 2
    message.k, message.r, message.p = k.ravel(), np.eye(3).ravel(), np.c_[k, np.zeros(3)].ravel()
    message.distortion_model, message.d = "plumb_bob", _doubles(np.zeros(5))


def _read_camera_info(message: Any) -> CameraInfo:
    header, size = message.header, (message.height, message.width)
    return CameraInfo(_read_time(header.stamp), header.frame_id, *size, float(message.k[4]))


def _write_charge(share: float, message: Any, _: Factory) -> None:
    message.percentage, message.present = float(share), True


def _write_transition(active: bool, message: Any, _: Factory) -> None:
    state = message.goal_state
    state.id = state.PRIMARY_STATE_ACTIVE if active else state.PRIMARY_STATE_INACTIVE
    state.label = "active" if active else "inactive"


def _write_data(value: Any, message: Any, _: Factory) -> None:
    message.data = value


def _unreadable(_: Any) -> Any:
    raise TypeError("this topic is only ever written")


JOINT_STATE = Codec(
    "sensor_msgs/msg/JointState", _write_joint_state, _read_joint_state, packings.JOINT_STATE
)
JOINT_VALUES = Codec("sensor_msgs/msg/JointState", _write_joint_values, _read_joint_values)
IMU = Codec("sensor_msgs/msg/Imu", _write_imu, _read_imu, packings.IMU)
ODOMETRY = Codec("nav_msgs/msg/Odometry", _write_odometry, _read_odometry, packings.ODOMETRY)
POSE = Codec("geometry_msgs/msg/PoseStamped", _write_pose, _read_pose)
TRANSFORM = Codec[Odometry]("tf2_msgs/msg/TFMessage", _write_transform, _unreadable)
COMMAND = Codec(
    "trajectory_msgs/msg/JointTrajectory", _write_command, _read_command, packings.COMMAND
)
OFFER = Codec("trajectory_msgs/msg/JointTrajectory", _write_offer, _read_offer, packings.OFFER)
REFERENCE = Codec("trajectory_msgs/msg/JointTrajectory", _write_reference, _read_reference)
TWIST = Codec("geometry_msgs/msg/Twist", _write_twist, _read_twist)
STAMPED_TWIST = Codec[Floats](
    "geometry_msgs/msg/TwistStamped",
    lambda velocity, message, new: _write_twist(velocity, message.twist, new),
    lambda message: _read_twist(message.twist),
)
STATUS = Codec("diagnostic_msgs/msg/DiagnosticStatus", _write_status, _read_status)
BEHAVIOR_CLOCK = Codec(STATUS.ros_type, _write_behavior_clock, _read_behavior_clock)
STATUSES = Codec("diagnostic_msgs/msg/DiagnosticArray", _write_statuses, _read_statuses)
SCENE = Codec("sensor_msgs/msg/JointState", _write_scene, _read_scene)
IMAGE = Codec("sensor_msgs/msg/Image", _write_image, _read_image)
CAMERA_INFO = Codec("sensor_msgs/msg/CameraInfo", _write_camera_info, _read_camera_info)
CHARGE = Codec[float]("sensor_msgs/msg/BatteryState", _write_charge, lambda m: m.percentage)
TEXT = Codec[str]("std_msgs/msg/String", _write_data, lambda message: message.data)
NUMBER = Codec[float]("std_msgs/msg/Float64", _write_data, lambda message: message.data)
NUMBERS = Codec[Floats](
    "std_msgs/msg/Float64MultiArray",
    lambda values, message, new: _write_data(_doubles(values), message, new),
    lambda message: np.array(message.data, dtype=float),
)
IS_ACTIVE = Codec[bool](
    "lifecycle_msgs/msg/TransitionEvent",
    _write_transition,
    lambda message: message.goal_state.id == message.goal_state.PRIMARY_STATE_ACTIVE,
)
BYTES = Codec[bytes](
    "std_msgs/msg/UInt8MultiArray",
    lambda data, message, new: _write_data(array("B", data), message, new),
    lambda message: bytes(message.data),
)
BEAT = Codec[bool]("std_msgs/msg/Empty", lambda *_: None, lambda _: True)
CLOCK = Codec[float](
    "rosgraph_msgs/msg/Clock",
    lambda seconds, message, _: _write_time(seconds, message.clock),
    lambda message: _read_time(message.clock),
)
