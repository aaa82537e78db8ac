"""ros2_control's topic interface, and what a robot file says under `drivers: {ros2_control: }`."""

import re
from typing import Literal

from pydantic import field_validator

from atlas_core.files import Record, parse
from atlas_core.msgs import codecs, topics
from atlas_core.msgs.topics import Topic
from atlas_core.robot import Robot

OUR_OWN = [t.name for t in (topics.JOINT_STATES, topics.JOINT_COMMAND, topics.IMU, topics.BATTERY)]


class Ros2ControlSettings(Record):
    command: Literal["position", "effort"] = "position"
    states: str = "/robot_joint_states"
    commands: str = "/robot_joint_commands"
    imu: str = "/imu_sensor_broadcaster/imu"  # not read for a fixed base
    battery: str = "/battery_state_broadcaster/battery_state"  # the robot need not publish it

    @field_validator("states", "commands", "imu", "battery")
    @classmethod
    def _usable_topic(cls, name: str) -> str:
        if not re.fullmatch(r"/?[A-Za-z]\w*(/[A-Za-z]\w*)*", name, re.ASCII):
            raise ValueError("not the name of a ROS topic")
        if name.lstrip("/") in OUR_OWN:
            raise ValueError("the stack publishes a topic of this name itself; remap the robot's")
        return name


class RobotTopics:
    def __init__(self, robot: Robot) -> None:
        given = robot.file.drivers.get("ros2_control", {})
        settings = parse(Ros2ControlSettings, given, f"{robot.path}: drivers.ros2_control")
        self.command = settings.command
        self.states = Topic(settings.states, codecs.JOINT_STATE)
        self.commands = Topic(settings.commands, codecs.JOINT_STATE)
        self.imu = Topic(settings.imu, codecs.IMU)
        self.battery = Topic(settings.battery, codecs.CHARGE)
