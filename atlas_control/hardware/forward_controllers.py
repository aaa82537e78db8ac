"""Commands for ros2_control's stock forward controllers.

Their messages name no joints. So the order is never configured on our side: each controller is
asked for its own, and gets no command while that may have changed.
"""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from atlas_core.arrays import Floats
from atlas_core.errors import AtlasError
from atlas_core.msgs.bus import unread
from atlas_core.robot import Robot
from atlas_core.wire.ros2_control import (
    Interface,
    RosLink,
    controller_commands,
    controller_transitions,
    suits,
)

PARAMETERS = ("joints", "interface_name")


class ForwardController:
    """One of the robot's controllers, as seen from the driver."""

    def __init__(self, name: str, interface: Interface, ros: RosLink) -> None:
        self.name, self.interface, self._ros = name, interface, ros
        self.send = ros.publisher(controller_commands(name))
        self._transitions = ros.reader(controller_transitions(name))
        self.columns: list[int] = []  # its joints' places in `robot.joints`; empty while unknown
        self.problem = ""  # why they are unknown
        self.question: Callable[[], list[Any] | None] | None = None

    def ask(self) -> None:
        """Forget its joints until it has answered."""
        self.columns, self.question = [], self._ros.ask_parameters(self.name, PARAMETERS)
        self.problem = f"{self.name} has not said which joints it has"

    def answer(self) -> list[Any] | None:
        """Its parameters, once for each question. It may be reconfigured while it is not active."""
        if transitions := list(unread(self._transitions)):
            self.ask()
            if not transitions[-1]:
                self.question, self.problem = None, f"{self.name} is not active"
        if self.question is None or (values := self.question()) is None:
            return None
        self.question = None
        return values


class ForwardControllers:
    """The controllers that between them have each of the robot's joints once."""

    def __init__(self, robot: Robot, interfaces: Mapping[str, Interface], ros: RosLink) -> None:
        self._robot = robot
        self._all = [ForwardController(name, kind, ros) for name, kind in interfaces.items()]
        self.problem = ""  # why some joint gets no commands

    def ask(self) -> None:
        """Send nothing more to a controller until it has said again which joints it has."""
        for controller in self._all:
            controller.ask()
        self.problem = self._all[0].problem

    def is_waiting(self) -> bool:
        """Whether some controller has yet to answer."""
        return any(controller.question for controller in self._all)

    def listen(self) -> None:
        """Take the controllers' news, without waiting, and renew `problem`."""
        for controller in self._all:
            if (values := controller.answer()) is not None:
                try:
                    controller.columns = self._columns(controller, *values)
                    controller.problem = ""
                except AtlasError as error:
                    controller.problem = f"{controller.name} {error}"
        self.problem = next((each.problem for each in self._all if each.problem), "")
        robot = self._robot
        if not self.problem and len(taken := self._taken()) < np.count_nonzero(~robot.passive):
            missing = [
                n for i, n in enumerate(robot.joints) if not (i in taken or robot.passive[i])
            ]
            self.problem = f"no controller in the robot file has {', '.join(missing[:5])}"

    def send(self, **commands: Floats) -> None:
        """`commands` has, for each interface, a value for every joint of the robot."""
        for controller in self._all:
            if controller.columns:
                controller.send(commands[controller.interface][controller.columns])

    def _taken(self) -> list[int]:
        return [column for controller in self._all for column in controller.columns]

    def _columns(self, controller: ForwardController, joints: Any, interface: Any) -> list[int]:
        robot, columns = self._robot, list[int]()
        if not (joints and isinstance(joints, list) and interface):
            raise AtlasError("is no forward controller: it lacks `joints` or `interface_name`")
        if interface != controller.interface:
            raise AtlasError(f"commands {interface}, and not {controller.interface}")
        for joint in joints:
            if joint not in robot.joints or joint in robot.urdf.passive:
                raise AtlasError(f"has the joint '{joint}', which {robot.path} does not drive")
            if (column := robot.joints.index(joint)) in columns + self._taken():
                raise AtlasError(f"has the joint '{joint}', which is already commanded")
            if not suits(controller.interface, kp := robot.kp[column]):
                raise AtlasError(f"cannot drive '{joint}' by {interface}, since its kp is {kp:g}")
            columns.append(column)
        return columns
