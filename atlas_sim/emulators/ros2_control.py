"""A robot behind ros2_control's topic interface. Its drives have the robot file's gains."""

import numpy as np

from atlas_core.msgs.joint_order import arranged
from atlas_core.msgs.types import KD, KP, SETPOINT_ROWS, TORQUE, ImuSample, JointState
from atlas_core.robot import Robot
from atlas_core.wire.link import Link
from atlas_core.wire.ros2_control import RobotTopics
from atlas_sim.emulators.emulator import Emulator


class Ros2ControlEmulator(Emulator):
    def __init__(self, robot: Robot, link: Link) -> None:
        super().__init__(robot)
        names = RobotTopics(robot)
        self._by_effort = names.command == "effort"
        self._commands = link.reader(names.commands)
        self._send_state, self._send_imu = link.publisher(names.states), link.publisher(names.imu)
        self._send_charge = link.publisher(names.battery)

    def _listen(self) -> None:
        if (command := self._commands()) is None:
            return
        self.received += 1
        robot = self.plant.robot
        wanted = (command.torque,) if self._by_effort else (command.position, command.velocity)
        if any(len(column) != len(command.names) for column in wanted):
            self.refused += 1
            return
        columns = np.zeros((3, len(command.names)))
        columns[slice(TORQUE, None) if self._by_effort else slice(TORQUE)] = wanted
        setpoint = np.zeros((SETPOINT_ROWS, len(robot.joints)))
        setpoint[: TORQUE + 1] = arranged(columns, command.names, robot.joints)
        if not self._by_effort:
            setpoint[KP], setpoint[KD] = robot.kp, robot.kd
        if np.isfinite(setpoint).all():
            self.setpoint = setpoint
        else:
            self.refused += 1

    def _report(self, state: JointState, imu: ImuSample) -> None:
        if self.plant.robot.file.floating:
            self._send_imu(imu)
        self._send_state(state)

    def _report_charge(self, charge: float) -> None:
        self._send_charge(charge)
