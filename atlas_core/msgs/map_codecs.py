"""How point clouds, maps, found loads and planned ways are laid out in standard ROS types."""

import math
from array import array
from functools import partial
from typing import Any

import numpy as np

from atlas_core.arrays import Floats
from atlas_core.errors import AtlasError
from atlas_core.msgs.cdr import split_stamp
from atlas_core.msgs.codecs import Codec, Factory
from atlas_core.msgs.types import ODOM, Elevation, FoundLoad, FoundLoads, OccupancyGrid, PointCloud

FLOAT32, FLOAT64 = 7, 8  # of `sensor_msgs/PointField`
MAX_POINTS = 20_000  # of a cloud; a larger one is sampled at random
FOOTPRINT = "base_footprint"  # REP 120's name for the middle between the feet


def _write_header(stamp: float, frame: str, message: Any) -> None:
    header = message.header
    (header.stamp.sec, header.stamp.nanosec), header.frame_id = split_stamp(stamp), frame


def _stamp(message: Any) -> float:
    return message.header.stamp.sec + message.header.stamp.nanosec / 1e9


def _write_cloud(cloud: PointCloud, message: Any, new: Factory) -> None:
    _write_header(cloud.stamp, cloud.frame, message)
    points = cloud.points().astype("<f4")
    message.fields = [new("sensor_msgs/msg/PointField") for _ in "xyz"]
    for axis, field in enumerate(message.fields):
        field.name, field.offset, field.datatype, field.count = "xyz"[axis], 4 * axis, FLOAT32, 1
    message.height, message.width, message.is_dense = 1, len(points), True
    message.point_step, message.row_step = 12, points.nbytes
    message.data = array("B", points.tobytes())


def _points(message: Any) -> Floats:
    if not (count := message.height * message.width):
        return np.empty((0, 3))
    fields = {field.name: field for field in message.fields}
    order = ">" if message.is_bigendian else "<"
    shape, strides = (message.height, message.width), (message.row_step, message.point_step)
    columns = []
    for axis in "xyz":
        if axis not in fields or fields[axis].datatype not in (FLOAT32, FLOAT64):
            raise AtlasError(f"it has no floating-point field '{axis}'")
        kind = order + ("f4" if fields[axis].datatype == FLOAT32 else "f8")
        try:
            columns.append(np.ndarray(shape, kind, message.data, fields[axis].offset, strides))
        except (TypeError, ValueError):
            raise AtlasError(f"its data is too short for {count} points") from None
    rng = np.random.default_rng(message.header.stamp.nanosec)
    chosen = np.arange(count) if count <= MAX_POINTS else rng.integers(count, size=MAX_POINTS)
    return np.stack([column[np.divmod(chosen, message.width)] for column in columns], axis=1)


def _read_cloud(message: Any) -> PointCloud:
    return PointCloud(_stamp(message), message.header.frame_id, partial(_points, message))


def _write_elevation(elevation: Elevation, message: Any, _: Factory) -> None:
    _write_header(elevation.stamp, ODOM, message)
    message.height, message.width = elevation.heights.shape
    message.encoding, message.step = "32FC1", 4 * message.width
    message.data = array("B", elevation.heights.astype("<f4").tobytes())


def _read_elevation(message: Any) -> Elevation:
    heights = np.frombuffer(message.data, "<f4").reshape(message.height, message.width)
    return Elevation(_stamp(message), heights)


def _write_grid(grid: OccupancyGrid, message: Any, _: Factory) -> None:
    _write_header(grid.stamp, ODOM, message)
    info = message.info
    info.resolution, (info.height, info.width) = grid.resolution, grid.cells.shape
    info.origin.position.x, info.origin.position.y = grid.origin.real, grid.origin.imag
    info.origin.orientation.w = 1.0
    message.data = array("b", grid.cells.tobytes())


def _read_grid(message: Any) -> OccupancyGrid:
    info, cells = message.info, np.frombuffer(message.data, np.int8)
    fits = 0 < cells.size == info.height * info.width and info.resolution > 0
    cells = cells.reshape(info.height, info.width) if fits else np.full((1, 1), -1, np.int8)
    origin = complex(info.origin.position.x, info.origin.position.y)
    return OccupancyGrid(_stamp(message), origin, round(info.resolution, 6) if fits else 1.0, cells)


def _write_loads(found: FoundLoads, message: Any, new: Factory) -> None:
    _write_header(found.stamp, ODOM, message)
    entries = [FoundLoad(FOOTPRINT, found.feet, 0.0), *found.loads]
    message.joint_names = [load.behavior for load in entries]
    message.transforms = [new("geometry_msgs/msg/Transform") for _ in entries]
    for pose, load in zip(message.transforms, entries, strict=True):
        pose.translation.x, pose.translation.y = load.centre.real, load.centre.imag
        pose.rotation.w, pose.rotation.z = math.cos(load.yaw / 2), math.sin(load.yaw / 2)


def _read_loads(message: Any) -> FoundLoads:
    loads = []
    for name, pose in zip(message.joint_names, message.transforms, strict=False):
        x, y = pose.translation.x, pose.translation.y
        if math.isfinite(x + y + (yaw := 2 * math.atan2(pose.rotation.z, pose.rotation.w))):
            loads.append(FoundLoad(name, complex(x, y), yaw))
    return FoundLoads(_stamp(message), loads[0].centre if loads else 0j, loads[1:])


def _write_path(way: list[complex], message: Any, new: Factory) -> None:
    message.header.frame_id = ODOM
    message.poses = [new("geometry_msgs/msg/PoseStamped") for _ in way]
    for stamped, point in zip(message.poses, way, strict=True):
        stamped.header.frame_id, stamped.pose.orientation.w = ODOM, 1.0
        stamped.pose.position.x, stamped.pose.position.y = point.real, point.imag


def _read_path(message: Any) -> list[complex]:
    return [complex(each.pose.position.x, each.pose.position.y) for each in message.poses]


POINT_CLOUD = Codec("sensor_msgs/msg/PointCloud2", _write_cloud, _read_cloud)
ELEVATION = Codec("sensor_msgs/msg/Image", _write_elevation, _read_elevation)
OCCUPANCY_GRID = Codec("nav_msgs/msg/OccupancyGrid", _write_grid, _read_grid)
LOADS = Codec("sensor_msgs/msg/MultiDOFJointState", _write_loads, _read_loads)
PATH = Codec("nav_msgs/msg/Path", _write_path, _read_path)
