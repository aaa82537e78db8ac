"""The plant's end of the bus, shared by the simulator and the hardware node.

It trusts no controller: one sender at a time, only fresh and finite commands, and damping as
soon as they stop.
"""

import math

import numpy as np

from atlas_core.arrays import Floats
from atlas_core.msgs import topics
from atlas_core.msgs.bus import Bus, unread
from atlas_core.msgs.joint_order import arranged
from atlas_core.msgs.types import (
    KD,
    KP,
    POSITION,
    SETPOINT_ROWS,
    TORQUE,
    VELOCITY,
    ImuSample,
    JointCommand,
    JointState,
    JointValues,
    Level,
    Status,
)
from atlas_core.robot import Robot
from atlas_core.timing import ROUNDING, Every

WATCHDOG = 0.02  # s from the state that the last command answered until the joints are damped
LEASE = 0.2  # s of silence before another sender is heard; a controller survives no such stall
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
    """Publishes a plant's sensors, and runs the watchdog on the commands that come back."""

    def __init__(self, robot: Robot, bus: Bus, node: str) -> None:
        self._robot, self._node = robot, node
        self._commands = bus.reader(topics.JOINT_COMMAND)
        self._send_state = bus.publisher(topics.JOINT_STATES)
        self._send_imu = bus.publisher(topics.IMU)
        self._send_temperatures = bus.publisher(topics.TEMPERATURES)
        self._send_charge = bus.publisher(topics.BATTERY)
        self._send_faults = bus.publisher(topics.FAULTS)
        self.health_due = Every(HEALTH_PERIOD)
        self._faults: dict[str, str] = {}
        self._held: JointCommand | None = None
        self._estopped_by: str | None = None
        self._starved, self.watchdog_trips = False, 0
        self._not_before = -math.inf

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

    def dismiss(self, time: float) -> None:
        """Drop the held command, and accept only those that answer a state from `time` on."""
        self._held, self._not_before = None, time

    def command(self, time: float, *, cradled: bool = False) -> JointCommand | None:
        """What to do now, in the robot's joint order. None means damp.

        A new sender must begin passive, unless the robot is `cradled`.
        """
        for command in unread(self._commands):
            setpoint = arranged(command.setpoint, command.names, self._robot.joints)
            if self._admits(command, setpoint, time, cradled):
                flags = command.sender, command.balancing, command.estopped
                self._held = JointCommand(command.stamp, self._robot.joints, setpoint, *flags)
                self._estopped_by = command.sender if command.estopped else None
        if self._fresh(self._held, time):
            self._starved = False
            return self._held
        if self._held and not self._starved:
            self._starved = True
            self.watchdog_trips += 1
        return None

    def _admits(self, command: JointCommand, setpoint: Floats, time: float, cradled: bool) -> bool:
        held = self._held
        if held is None or command.sender != held.sender:
            if self._fresh(held, time):
                self.report("second_sender", f"'{command.sender:.60}' also sends joint_command")
            if (held and time - held.stamp < LEASE) or not (cradled or is_passive(setpoint)):
                return False
        if self._estopped_by not in (None, command.sender) and not command.estopped:
            self.report("inherited_estop", "the controller before this one was e-stopped")
            return False
        timely = self._not_before - ROUNDING <= command.stamp and self._fresh(command, time)
        return bool(timely and np.isfinite(setpoint).all() and setpoint[KP:].min() >= 0)

    def _fresh(self, command: JointCommand | None, time: float) -> bool:
        # The plant's latency is part of the 20 ms, and a slow loop needs a few ticks of slack.
        limit = max(WATCHDOG - self._robot.file.latency, 3 * self._robot.period)
        return command is not None and -ROUNDING < time - command.stamp < limit - ROUNDING
