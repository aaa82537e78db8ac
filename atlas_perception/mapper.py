"""The mapper node: point clouds, joint states and odometry in, and the maps out."""

import math
from bisect import bisect
from collections import deque
from dataclasses import replace
from operator import attrgetter

import numpy as np
from transforms3d.quaternions import quat2mat

from atlas_core.arrays import Floats
from atlas_core.behavior import Behavior
from atlas_core.errors import AtlasError
from atlas_core.msgs import topics
from atlas_core.msgs.bus import Bus, unread
from atlas_core.msgs.joint_order import arranged
from atlas_core.msgs.map_codecs import MAX_POINTS
from atlas_core.msgs.types import (
    Elevation,
    JointState,
    Level,
    OccupancyGrid,
    Odometry,
    PointCloud,
    Status,
)
from atlas_core.robot import Robot
from atlas_core.robot.file import RangeSensor
from atlas_core.timing import Every
from atlas_perception.elevation_map import RESOLUTION, SIZE, ElevationMap
from atlas_perception.load_finder import LoadFinder
from atlas_perception.obstacles import STALE
from atlas_perception.self_filter import SelfFilter

PERIOD, MAP_PERIOD = 0.05, 0.2  # s between its steps, and between two maps
HISTORY = 1.0  # s of poses that are kept, for clouds that come late
OTHER_CLOCK = 10.0  # s; a stamp that is further off is not in plant time
JUMP = 0.5  # m from one estimate to the next, after which `odom` is another frame
HEADROOM = 0.1  # m above the robot, beyond which nothing is in its way
MARGIN = 0.1  # m round the robot, for its sway and for the size of a cell
LOAD_RADIUS, LOAD_MARGIN = 0.65, 0.2  # m round the hands, and by which a load widens the robot
HEIGHT_STEP = 2**-8  # m to which heights are published, so that a flight log compresses them
STAMP = attrgetter("stamp")


class MapperNode:
    """Places each cloud by the pose at its stamp, takes the robot out of it, and maps the rest."""

    def __init__(self, robot: Robot, bus: Bus) -> None:
        self._robot, self._shape, self._map = robot, SelfFilter(robot), ElevationMap()
        self._sensors = list(robot.file.range_sensors.values())
        names = dict.fromkeys(sensor.topic for sensor in self._sensors)
        self._clouds = {name: bus.reader(topics.points(name)) for name in names}
        self._states = deque[JointState](maxlen=round(HISTORY * robot.file.rate))
        self._estimates = deque[Odometry](maxlen=round(HISTORY * robot.file.rate))
        self._read_state = bus.reader(replace(topics.JOINT_STATES, depth=128))
        self._read_estimate = bus.reader(replace(topics.ODOMETRY, depth=32))
        self._clocks = bus.reader(topics.BEHAVIOR_CLOCK)
        self._records = bus.reader(topics.BEHAVIOR_RECORDS)
        self._send_map, self._send_radius = bus.publisher(topics.MAP), bus.publisher(topics.RADIUS)
        self._send_elevation = bus.publisher(topics.ELEVATION)
        self._loads, self._send_loads = LoadFinder(robot, self._shape), bus.publisher(topics.LOADS)
        self._send_radius(self._shape.radius + MARGIN)
        self._map_due = Every(MAP_PERIOD)
        self._previous: dict[tuple[str, str], Floats] = {}  # each sensor's last points
        self._lifters: set[str] = set()  # the behaviors with a load
        self._risers: set[str] = set()  # those that begin on the floor
        self._is_rising = False
        self._lifted_at: float | None = None  # when the load that it holds is off the floor
        self._seen_at, self._level, self._problem = -math.inf, 0.0, ""

    @property
    def time(self) -> float:
        return self._states[-1].stamp if self._states else 0.0

    def step(self) -> bool:
        """Take all that has arrived, and return whether the maps were published."""
        clouds = [(topic, each) for topic, read in self._clouds.items() for each in unread(read)]
        self._follow_robot()
        self._follow_behavior()
        before = self._seen_at
        for topic, cloud in clouds if self._states and self._estimates else ():
            try:
                self._add(topic, cloud)
            except AtlasError as error:
                self._problem = f"ignored a cloud on {topic}: {error}"
        if self._seen_at == before or not self._map_due(self._seen_at):
            return False
        cells = self._map.occupancy(self._level, self._shape.base_height)
        heights = np.round(self._map.heights / HEIGHT_STEP) * HEIGHT_STEP
        self._send_elevation(Elevation(self._seen_at, heights))
        self._send_map(OccupancyGrid(self._seen_at, self._map.origin, RESOLUTION, cells))
        self._send_loads(self._loads.find(self._map, self._level))
        return True

    def status(self) -> Status:
        problem, self._problem = self._problem, ""
        age, names = self.time - self._seen_at, ", ".join(self._clouds)
        if age == math.inf:
            words = [f"no map, since nothing usable has come on {names}"]
        else:
            words = [f"the map is stale: nothing usable for {age:.0f} s"] * (age > STALE)
        message = "; ".join(filter(None, [*words, problem]))
        return Status("mapper", Level.WARN if message else Level.OK, message or f"mapping {names}")

    def _follow_robot(self) -> None:
        for state in unread(self._read_state, 128):
            last = self._states[-1] if self._states else state
            if state.plant != last.plant or state.cradled > last.cradled:
                self._start_afresh()
            self._states.append(state)
        for estimate in unread(self._read_estimate):
            if not np.isfinite([*estimate.position, *estimate.orientation]).all():
                continue
            previous = self._estimates[-1] if self._estimates else estimate
            elapsed = abs(estimate.stamp - previous.stamp)
            travel = elapsed * math.hypot(*previous.linear_velocity)
            if math.dist(estimate.position, previous.position) > JUMP + travel:
                self._start_afresh()
            self._estimates.append(estimate)

    def _start_afresh(self) -> None:
        self._map = ElevationMap()
        self._states.clear()
        self._estimates.clear()

    def _follow_behavior(self) -> None:
        if catalogue := self._records():
            records = list(map(Behavior.model_validate_json, catalogue.values.values()))
            self._loads.look_for(records)
            self._lifters = {each.name for each in records if each.load}
            self._risers = {each.name for each in records if each.entry.min_tilt}
        if clock := self._clocks():
            if self._is_rising and clock.behavior not in self._risers:
                self._map = ElevationMap()  # `odom` slips while the robot rolls on the floor
            self._is_rising = clock.behavior in self._risers
            lifts = clock.behavior in self._lifters and self._robot.file.hands
            self._lifted_at = clock.started + clock.end if lifts else None
            self._send_radius(self._shape.radius + MARGIN + LOAD_MARGIN * bool(lifts))

    def _add(self, topic: str, cloud: PointCloud) -> None:
        sensor, points = self._sensor_of(topic, cloud.frame), self._usable(topic, cloud)
        stamp = cloud.stamp
        if abs(stamp - self.time) > OTHER_CLOCK:
            stamp = self.time - sensor.delay
        shape, frame = self._shape, cloud.frame
        shape.pose(*self._pose_at(stamp))
        mount = shape.placement(sensor.frame)
        mount[:3, 3] += mount[:3, :3] @ sensor.position
        placement = shape.placement(frame) if frame in self._robot.urdf.links else mount
        points = points @ placement[:3, :3].T + placement[:3, 3]
        self._level = float(shape.bounds[0][2])
        points = points[points[:, 2] < self._level + shape.height + HEADROOM]
        points = points[~shape.contains(points)]
        if self._lifted_at is not None:
            load = np.mean([shape.placement(hand)[:3, 3] for hand in self._robot.file.hands], 0)
            points = points[np.linalg.norm(points - load, axis=1) > LOAD_RADIUS]
            if stamp < self._lifted_at:
                self._map.forget(load, LOAD_RADIUS)  # where it stood
        self._map.centre_on(self._estimates[-1].position)
        self._map.add(points, mount[:3, 3], self._level)
        self._loads.add(stamp, points)
        self._seen_at = stamp

    def _sensor_of(self, topic: str, frame: str) -> RangeSensor:
        sensors = [sensor for sensor in self._sensors if sensor.topic == topic]
        if len(sensors) > 1 and frame not in self._robot.urdf.links:
            raise AtlasError(f"its frame '{frame[:60]}' is no link of the robot")
        return next((sensor for sensor in sensors if sensor.frame == frame), sensors[0])

    def _usable(self, topic: str, cloud: PointCloud) -> Floats:
        points = cloud.points()
        points = points[:: len(points) // (MAX_POINTS + 1) + 1]
        reach = np.abs(points).max(axis=1)
        points = points[(reach > 0) & (reach < SIZE * RESOLUTION)]  # which no NaN is
        if not len(points):
            raise AtlasError("it has no valid point")
        if np.array_equal(points, self._previous.get((topic, cloud.frame), ())):
            raise AtlasError("it is the same as the one before, so the sensor is frozen")
        self._previous[topic, cloud.frame] = points
        return points

    def _pose_at(self, stamp: float) -> tuple[Floats, Floats]:
        """The joint positions, and the base's homogeneous transform in `odom`."""
        states, estimates = self._states, self._estimates
        state = states[max(bisect(states, stamp + 1e-6, key=STAMP) - 1, 0)]
        index = bisect(estimates, stamp, key=STAMP)
        first, second = estimates[max(index - 1, 0)], estimates[min(index, len(estimates) - 1)]
        joints = arranged(state.position, state.names, self._robot.joints)
        gap = max(abs(state.stamp - stamp), abs(first.stamp - stamp))
        if gap > PERIOD or not np.isfinite(joints).all():
            raise AtlasError("the robot's pose at its stamp is not known")
        share = (stamp - first.stamp) / (second.stamp - first.stamp or math.inf)
        sign, base = math.copysign(1, first.orientation @ second.orientation), np.eye(4)
        base[:3, :3] = quat2mat((1 - share) * first.orientation + share * sign * second.orientation)
        base[:3, 3] = (1 - share) * first.position + share * second.position
        return joints, base
