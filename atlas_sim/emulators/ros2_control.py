"""A ros2_control robot: stock forward controllers, or one topic of commands by name.

Its drives have the robot file's gains.
"""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from atlas_core.arrays import Floats
from atlas_core.errors import AtlasError
from atlas_core.msgs.joint_order import arranged
from atlas_core.msgs.types import KD, KP, POSITION, TORQUE, VELOCITY, ImuSample, JointState
from atlas_core.robot import Robot
from atlas_core.wire.link import Link
from atlas_core.wire.ros2_control import (
    Interface,
    RobotTopics,
    controller_commands,
    controller_transitions,
    suits,
)
from atlas_sim.emulators.emulator import Emulator

ROWS = {"position": POSITION, "velocity": VELOCITY, "effort": TORQUE}


class EmulatedController:
    """Like a stock forward controller, it is deactivated by a command of the wrong length."""

    def __init__(self, name: str, interface: Interface, joints: list[str], link: Link) -> None:
        self.interface, self.joints, self.active = interface, joints, True
        self.commands = link.reader(controller_commands(name))
        self._announce = link.publisher(controller_transitions(name))

    @property
    def parameters(self) -> dict[str, Any]:
        return {"joints": self.joints, "interface_name": self.interface}

    def switch(self, active: bool) -> None:
        self.active = active
        self._announce(active)


class Ros2ControlEmulator(Emulator):
    """Emulates ros2_control. The caller serves each controller's parameters, as a ROS node."""

    def __init__(self, robot: Robot, link: Link) -> None:
        super().__init__(robot)
        names = RobotTopics(robot)
        self.controllers = {
            name: EmulatedController(name, names.controllers[name], joints, link)
            for name, joints in _dealt_out(robot, names.controllers).items()
        }
        self._by_effort = names.command == "effort"
        self._commands: Callable[[], JointState | None] = lambda: None
        if self.controllers:
            self._orders["activate"] = lambda _: self._switch(True)
            self._orders["deactivate"] = lambda _: self._switch(False)
        else:
            self._commands = link.reader(names.commands)
        self._send_state, self._send_imu = link.publisher(names.states), link.publisher(names.imu)
        self._send_charge = link.publisher(names.battery)

    def _switch(self, active: bool) -> None:
        for controller in self.controllers.values():
            controller.switch(active)

    def _listen(self) -> None:
        if (command := self._commands()) is not None:
            given = {"position": command.position, "velocity": command.velocity}
            given = {"effort": command.torque} if self._by_effort else given
            self._apply(self.plant.robot.joints, command.names, given)
        for controller in self.controllers.values():
            if (values := controller.commands()) is None or not controller.active:
                continue
            if len(values) != len(controller.joints):
                controller.switch(False)
            joints = tuple(controller.joints)
            self._apply(joints, joints, {controller.interface: values})

    def _apply(
        self, joints: tuple[str, ...], names: tuple[str, ...], given: Mapping[str, Floats]
    ) -> None:
        """Set the drives of `joints`. Each interface in `given` has a value for each of `names`."""
        self.received += 1
        if any(len(values) != len(names) for values in given.values()):
            self.refused += 1
            return
        robot = self.plant.robot
        setpoint, columns = self.setpoint.copy(), robot.indices(joints)
        setpoint[:, columns] = 0
        for interface, values in given.items():
            setpoint[ROWS[interface], columns] = arranged(values, names, joints)
        if "effort" not in given:
            setpoint[KP, columns], setpoint[KD, columns] = robot.kp[columns], robot.kd[columns]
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


def _dealt_out(robot: Robot, interfaces: Mapping[str, Interface]) -> dict[str, list[str]]:
    """Each controller's joints. They are in alphabetical order, which is not the stack's."""
    dealt: dict[str, list[str]] = {name: [] for name in interfaces}
    for joint, kp in sorted(zip(robot.joints, robot.kp, strict=True)) if interfaces else ():
        if not (able := [name for name in interfaces if suits(interfaces[name], kp)]):
            raise AtlasError(f"{robot.path}: no controller suits '{joint}', whose kp is {kp:g}")
        dealt[min(able, key=lambda name: len(dealt[name]))].append(joint)
    return dealt
