"""A ros2_control robot's topics, and what a robot file says under `drivers: {ros2_control: }`."""

import posixpath
import re
from collections.abc import Callable, Sequence
from typing import Annotated, Any, Literal, Protocol, Self

from pydantic import AfterValidator, model_validator

from atlas_core.arrays import Floats
from atlas_core.errors import AtlasError
from atlas_core.files import Record, parse
from atlas_core.msgs import codecs, topics
from atlas_core.msgs.topics import Topic
from atlas_core.robot import Robot
from atlas_core.wire.link import Link

OUR_OWN = [t.name for t in (topics.JOINT_STATES, topics.JOINT_COMMAND, topics.IMU, topics.BATTERY)]

Interface = Literal["position", "velocity", "effort"]


def _ros_name(name: str) -> str:
    if not re.fullmatch(r"/?[A-Za-z]\w*(/[A-Za-z]\w*)*", name, re.ASCII):
        raise ValueError("not the name of a ROS topic or node")
    return name


RosName = Annotated[str, AfterValidator(_ros_name)]


class RosLink(Link, Protocol):
    """The ROS bus, as this driver needs it."""

    @property
    def namespace(self) -> str: ...

    def ask_parameters(self, node: str, names: Sequence[str]) -> Callable[[], list[Any] | None]:
        """A function that gives another node's values once they have come, and never waits."""


class Ros2ControlSettings(Record):
    """With `controllers`, commands go to stock forward controllers, and else to one topic."""

    controllers: dict[RosName, Interface] = {}
    command: Literal["position", "effort"] = "position"
    commands: RosName = "/robot_joint_commands"
    states: RosName | None = None
    imu: RosName = "/imu_sensor_broadcaster/imu"  # not read for a fixed base
    battery: RosName = "/battery_state_broadcaster/battery_state"  # the robot need not publish it

    @model_validator(mode="after")
    def _one_way_to_command(self) -> Self:
        if self.controllers and self.model_fields_set & {"command", "commands"}:
            raise ValueError("`controllers` takes the place of `command` and `commands`")
        return self


class RobotTopics:
    """The names on the robot's side. `controllers` maps absolute node names to interfaces."""

    def __init__(self, robot: Robot) -> None:
        self._source = f"{robot.path}: drivers.ros2_control"
        given = robot.file.drivers.get("ros2_control", {})
        settings = parse(Ros2ControlSettings, given, self._source)
        self.controllers = {posixpath.join("/", n): i for n, i in settings.controllers.items()}
        self.command = settings.command
        usual = "/joint_states" if self.controllers else "/robot_joint_states"
        self.states = Topic(settings.states or usual, codecs.JOINT_STATE)
        self.commands = Topic(settings.commands, codecs.JOINT_STATE)
        self.imu = Topic(settings.imu, codecs.IMU)
        self.battery = Topic(settings.battery, codecs.CHARGE)

    def check_apart(self, namespace: str) -> None:
        """Refuse a topic that a stack in this namespace would take for its own."""
        ours = [posixpath.join("/", namespace, name) for name in OUR_OWN]
        for topic in (self.states, self.commands, self.imu, self.battery):
            if (name := posixpath.join("/", namespace, topic.name)) in ours:
                remedy = "give the stack a namespace of its own, such as --namespace atlas"
                raise AtlasError(
                    f"{self._source}: the robot has {name}, and the stack publishes a topic of "
                    f"this name itself; {remedy if topic.name == name else 'name it in full'}"
                )


def controller_commands(controller: str) -> Topic[Floats]:
    """A forward controller's input: a number for each of its `joints`, in their order."""
    return Topic(f"{controller}/commands", codecs.NUMBERS)


def controller_transitions(controller: str) -> Topic[bool]:
    """For each change of a controller's lifecycle state, whether the new one is `active`."""
    return Topic(f"{controller}/transition_event", codecs.IS_ACTIVE, depth=16, reliable=True)


def suits(interface: Interface, kp: float) -> bool:
    """Whether a joint can be driven through this interface. One without kp follows a velocity."""
    return interface == "effort" or (interface == "position") == (kp > 0)
