"""The sim node, which puts a plant on the bus."""

import math
from functools import partial

import numpy as np

from atlas_control.watchdog import Watchdog
from atlas_core.arrays import Floats
from atlas_core.msgs import topics
from atlas_core.msgs.bus import Bus
from atlas_core.msgs.plant_port import HEALTH_PERIOD, PlantPort, damping, is_passive
from atlas_core.msgs.types import Reply, SceneState, Status
from atlas_core.rotations import heading
from atlas_core.timing import Every
from atlas_sim.perturbations import SHOVE_TIME, Perturbations
from atlas_sim.plant import Plant

TRUTH_PERIOD = 0.01  # s, of sim/odom and /clock
PUSH_SPEED = 0.6  # m/s that a push would give the whole robot


class SimNode:
    """Steps the plant with the newest command, and publishes its sensors and its ground truth."""

    def __init__(self, plant: Plant, bus: Bus, identity: str) -> None:
        self.plant, self._identity = plant, identity
        self._port = PlantPort(plant.robot, bus, "sim")
        self._watchdog = Watchdog(plant.robot, bus, self._port)
        self._send_truth = bus.publisher(topics.TRUE_ODOMETRY)
        self._send_clock = bus.publisher(topics.CLOCK)
        self._send_scene = bus.publisher(topics.SCENE_STATE)
        self._truth_due, self._scene_due = Every(TRUTH_PERIOD), Every(1 / topics.FRAME_RATE)
        self._cradled = True
        bus.service(topics.SIM_RESET, self._reset)
        self._push_ends = math.inf
        for quarters, service in enumerate(topics.PUSHES.values()):
            bus.service(service, partial(self._push, quarters * math.pi / 2))

    def step(self) -> None:
        plant = self.plant
        plant.step(self._setpoint())
        if plant.time >= self._push_ends:
            plant.data.xfrc_applied[:], self._push_ends = 0, math.inf
        state, imu = plant.sense()
        state.plant, state.cradled = self._identity, self._cradled
        self._watchdog.publish(state, imu)
        if self._truth_due(plant.time):
            self._send_clock(plant.time)
            self._send_truth(plant.true_odometry())
        if self._scene_due(plant.time):
            self._send_scene(SceneState(plant.time, plant.data.qpos.copy()))
        if self._port.health_due(plant.time):
            plant.drain(HEALTH_PERIOD)
            self._port.publish_health(plant.time, plant.temperatures, plant.charge)

    def status(self) -> Status:
        message = "supported" if self.plant.supported else "free"
        return self._watchdog.describe(Status("sim", message=message))

    def _setpoint(self) -> Floats:
        setpoint = self._watchdog.setpoint(self.plant.time, cradled=self._cradled)
        if self._cradled and (setpoint is None or is_passive(setpoint)):
            return self.plant.holding_home()
        self._cradled = False
        if setpoint is None:
            return damping(self.plant.robot, self.plant.position)
        if self._watchdog.is_balancing:
            self.plant.release()
        return setpoint

    def _push(self, angle: float) -> Reply:
        """Pushes the heaviest link, level and at this angle from the robot's heading."""
        plant, base = self.plant, self.plant.model.body(self.plant.robot.urdf.base)
        if plant.supported or not plant.robot.file.floating:
            return Reply(False, "the robot is supported, so a push would not move it")
        impulse = PUSH_SPEED * base.subtreemass[0]
        yaw = heading(plant.true_odometry().orientation) + angle
        force = impulse / SHOVE_TIME * np.array([math.cos(yaw), math.sin(yaw), 0])
        Perturbations(plant).push(force)
        self._push_ends = plant.time + SHOVE_TIME
        return Reply(True, f"pushed with {impulse:.0f} N·s")

    def _reset(self) -> Reply:
        self.plant.reset()
        self._watchdog.dismiss(self.plant.time + self.plant.robot.period)
        self._cradled = True
        return Reply(True, "the robot is back at its start, supported")
