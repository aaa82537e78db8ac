"""Simulated lidars and depth cameras: rays that are cast into the scene, with a sensor's faults."""

from collections import deque

import mujoco
import numpy as np

from atlas_core.arrays import Floats
from atlas_core.msgs import topics
from atlas_core.msgs.bus import Bus
from atlas_core.msgs.types import PointCloud
from atlas_core.robot import Robot
from atlas_core.robot.file import RangeSensor
from atlas_core.timing import Every
from atlas_sim.ground_truth import geoms_below

SEEN = np.array([1, 0, 0, 0, 0, 0], np.uint8)  # of MuJoCo's geom groups, as they are for a cast
TO_OPTICAL = np.array([[0.0, 0, 1], [-1, 0, 0], [0, -1, 0]])


class RayCaster:
    """One range sensor. Its rays fall anew in each scan, like those of a non-repeating lidar."""

    def __init__(
        self, sensor: RangeSensor, robot: Robot, model: mujoco.MjModel, rng: np.random.Generator
    ) -> None:
        self.sensor, self._model, self._rng = sensor, model, rng
        is_body = mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_BODY, sensor.frame) >= 0
        self._kind = "body" if is_body else "site"
        body = model.body(sensor.frame).id if is_body else model.site(sensor.frame).bodyid[0]
        housing = model.body_weldid[model.geom_bodyid] == model.body_weldid[body]
        only_drawn = (model.geom_contype | model.geom_conaffinity) == 0
        hidden = geoms_below(model, robot, robot.urdf.base) & (housing | only_drawn)
        self._groups = hidden.astype(np.int32)

    def scan(self, data: mujoco.MjData) -> Floats:
        """Returns the points that it measures, in the frame of its link."""
        sensor, model, rng, count = self.sensor, self._model, self._rng, self.sensor.rays
        mount = getattr(data, self._kind)(sensor.frame)
        rays, distances = self._directions(), np.empty(count)
        rotation = mount.xmat.reshape(3, 3)
        origin, rays_world = mount.xpos + rotation @ sensor.position, (rays @ rotation.T).ravel()
        groups, model.geom_group[:] = model.geom_group.copy(), self._groups
        hits = np.empty(count, np.int32), distances, None
        mujoco.mj_multiRay(
            model, data, origin, rays_world, SEEN, True, -1, *hits, count, sensor.range[1]
        )
        model.geom_group[:] = groups
        returned = (sensor.range[0] < distances) & (distances < sensor.range[1])
        returned &= rng.random(count) >= sensor.dropout
        distances += sensor.noise * rng.standard_normal(count)
        return (sensor.position + rays * distances[:, None])[returned]

    def _directions(self) -> Floats:
        sensor, rng = self.sensor, self._rng
        azimuth = rng.uniform(*sensor.azimuth, sensor.rays)
        lowest, highest = np.sin(sensor.elevation)
        up = rng.uniform(lowest, highest, sensor.rays)
        level = np.sqrt(1 - up**2)
        rays = np.stack([level * np.cos(azimuth), level * np.sin(azimuth), up], axis=1)
        return rays @ TO_OPTICAL if sensor.optical else rays


class RangeSensorNode:
    """Follows the scene's state, and publishes each range sensor's cloud after its delay."""

    def __init__(self, robot: Robot, model: mujoco.MjModel, bus: Bus, seed: int) -> None:
        self._model, self._data = model, mujoco.MjData(model)
        self._scenes, rng = bus.reader(topics.SCENE_STATE), np.random.default_rng([seed, 1])
        self._sensors = [
            (
                RayCaster(sensor, robot, model, rng),
                Every(1 / sensor.rate),
                deque[PointCloud](),
                bus.publisher(topics.points(sensor.topic)),
            )
            for sensor in robot.file.range_sensors.values()
        ]

    def step(self) -> None:
        if (scene := self._scenes()) is None or len(scene.qpos) != self._model.nq:
            return
        for caster, due, delayed, send in self._sensors:
            if due(scene.stamp):
                self._data.qpos[:] = scene.qpos
                mujoco.mj_kinematics(self._model, self._data)
                points = caster.scan(self._data)
                delayed.append(PointCloud(scene.stamp, caster.sensor.frame, points.view))
            while delayed and delayed[0].stamp + caster.sensor.delay <= scene.stamp:
                send(delayed.popleft())
