"""The plant's end of the bus, shared by the simulator and the hardware node."""

import numpy as np

from atlas_core.arrays import Floats
from atlas_core.msgs import topics
from atlas_core.msgs.bus import Bus
from atlas_core.msgs.types import (
    KD,
    KP,
    POSITION,
    SETPOINT_ROWS,
    TORQUE,
    VELOCITY,
    ImuSample,
    JointState,
    JointValues,
    Level,
    Status,
)
from atlas_core.robot import Robot
from atlas_core.timing import Every

WATCHDOG = 0.02  # s from the state that the last command answered until the plant stands in
MAX_GAP = 0.12  # s without commands that are ridden through: a gap of 0.1 s, and the way back
HEALTH_PERIOD = 0.1  # s


def damping(robot: Robot, position: Floats) -> Floats:
    """The setpoint that only damps every joint."""
    setpoint = np.zeros((SETPOINT_ROWS, len(robot.joints)))
    setpoint[POSITION], setpoint[KD] = position, robot.kd
    return setpoint


def is_passive(setpoint: Floats) -> bool:
    """Whether a setpoint does nothing but damp."""
    return not setpoint[[VELOCITY, TORQUE, KP]].any()


class PlantPort:
    """Publishes a plant's sensors, its health and its faults."""

    def __init__(self, robot: Robot, bus: Bus, node: str) -> None:
        self._robot, self._node = robot, node
        self._send_state = bus.publisher(topics.JOINT_STATES)
        self._send_imu = bus.publisher(topics.IMU)
        self._send_temperatures = bus.publisher(topics.TEMPERATURES)
        self._send_charge = bus.publisher(topics.BATTERY)
        self._send_faults = bus.publisher(topics.FAULTS)
        self.health_due = Every(HEALTH_PERIOD)
        self._faults: dict[str, str] = {}

    def publish(self, state: JointState, imu: ImuSample) -> None:
        self._send_imu(imu)  # first, since the controller wakes on the joint states
        self._send_state(state)

    def publish_health(
        self, time: float, temperatures: Floats | None, charge: float | None
    ) -> None:
        """Call when `health_due`. A figure that the robot does not report is None."""
        if temperatures is not None:
            self._send_temperatures(JointValues(time, self._robot.joints, temperatures))
        if charge is not None:
            self._send_charge(charge)
        self._faults.clear()

    def report(self, fault: str, cause: str) -> None:
        """Tell the controller of a fault: at once, and again after each `publish_health`."""
        if fault not in self._faults:
            self._faults[fault] = cause
            self._send_faults(Status(self._node, Level.ERROR, values={fault: cause}))
