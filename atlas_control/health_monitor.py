"""Watches what changes slowly: heat, battery, the operator, and what other nodes report."""

import math

import numpy as np

from atlas_control.faults import FAULTS, RaiseFault
from atlas_control.sensor_monitor import STALL_TIME
from atlas_core.behavior import Behavior
from atlas_core.msgs import topics
from atlas_core.msgs.bus import Bus, unread
from atlas_core.msgs.joint_order import arranged
from atlas_core.robot import Robot

BATTERY_LOW, BATTERY_EMPTY = 0.15, 0.05
HEARTBEAT_TIMEOUT = 1.0  # s
RECORDER_TIMEOUT = 3.0  # s


class HealthMonitor:
    """Keeps the latest temperatures and charge, and raises the faults that other nodes report."""

    def __init__(self, robot: Robot, bus: Bus, raise_fault: RaiseFault) -> None:
        self._robot, self._raise = robot, raise_fault
        self._temperatures = bus.reader(topics.TEMPERATURES)
        self._charges = bus.reader(topics.BATTERY)
        self._beats, self._reports = bus.reader(topics.HEARTBEAT), bus.reader(topics.FAULTS)
        self.temperatures = np.full(len(robot.joints), robot.file.ambient_temperature)
        self.charge = math.nan  # until the robot reports one
        self._checked = math.inf
        self.expect_nobody()

    def expect_nobody(self) -> None:
        """An operator and a recorder are missed only once they have been heard."""
        self._operator_heard = self._recorder_heard = math.inf

    def check(self, now: float) -> bool:
        """`now` is monotonic. Returns whether there are new temperatures."""
        robot = self._robot
        if (away := now - self._checked) > STALL_TIME:  # a frozen controller could hear nobody
            self._recorder_heard += away
            self._operator_heard += away
        self._checked = now
        for report in unread(self._reports):
            if report.name == "recorder":
                self._recorder_heard = now
            for name, cause in report.values.items():
                self._raise(name if name in FAULTS else "hardware", cause)
        if now - self._recorder_heard > RECORDER_TIMEOUT:
            self._raise("recorder_lost", f"the recorder has been silent for {RECORDER_TIMEOUT:g} s")

        if self._beats():
            self._operator_heard = now
        if now - self._operator_heard > HEARTBEAT_TIMEOUT:
            self._raise("heartbeat_lost", f"no heartbeat for {HEARTBEAT_TIMEOUT:g} s")

        if (charge := self._charges()) is not None:
            self.charge = charge
        if (reading := self._temperatures()) is not None:
            degrees = arranged(reading.values, reading.names, robot.joints)
            self.temperatures = np.where(np.isfinite(degrees), degrees, self.temperatures)
        if charge is not None or reading is not None:
            self.check_readings()
        return reading is not None

    def check_readings(self) -> None:
        if self.charge < BATTERY_LOW:
            fault = "battery_empty" if self.charge < BATTERY_EMPTY else "battery_low"
            self._raise(fault, f"the battery is at {self.charge:.0%}")
        name, temperature, margin = self.hottest()
        if margin < 0:
            self._raise("overtemperature", f"{name} is at {temperature:.0f} °C")

    def hottest(self, behavior: Behavior | None = None) -> tuple[str, float, float]:
        """The joint that is nearest to its limit, its temperature, and the margin that is left.

        For a behavior, a finger counts only if its policy drives it. Any other keeps to continuous
        torque, so it loses nothing by derating, and stays hot for as long as it grasps.
        """
        robot = self._robot
        margins = robot.max_temperature - self.temperatures
        if behavior:
            counted = robot.limbs.copy()
            for group in behavior.policy_groups:
                counted[robot.groups[group]] = True
            margins[~counted] = np.inf
        joint = int(margins.argmin())
        return robot.joints[joint], float(self.temperatures[joint]), float(margins[joint])
