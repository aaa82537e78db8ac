"""What a flight log holds."""

from collections.abc import Iterator
from functools import cache
from typing import Any, Literal, NamedTuple

from rosbags.typesys import Stores, get_typestore
from rosbags.typesys.store import Typestore

from atlas_core.files import Record
from atlas_core.msgs import topics
from atlas_core.msgs.topics import Topic
from atlas_core.robot import Robot

METADATA_NAME = "atlas_flight_log"
METADATA_KEY = "run"


def _declared() -> Iterator[Topic[Any]]:
    for value in vars(topics).values():
        group = value.values() if isinstance(value, dict) else [value]
        yield from (topic for topic in group if isinstance(topic, Topic))


# /tf repeats odom, /clock repeats the stamps, and neither says which stack it is from.
# Clouds are as large as images, and the maps hold all that the robot acted on.
LEFT_OUT = topics.TRANSFORMS, topics.CLOCK, topics.POINTS
RECORDED = {topic.name: topic for topic in _declared() if topic not in LEFT_OUT}


class LogEntry(NamedTuple):
    """One logged message. Times are nanoseconds of wall time, each on its own host's clock."""

    received: int
    sent: int
    topic: str  # a key of RECORDED
    data: bytes  # CDR


class DriveLimits(Record):
    """The limits of one joint's actuator, which a report plots the run against."""

    actuator: str
    peak_torque: float  # N·m
    continuous_torque: float  # N·m
    corner_speed: float  # rad/s
    no_load_speed: float  # rad/s
    max_temperature: float  # °C


class RunInfo(Record):
    """Describes a run. It heads every segment, so that one can be read without other files."""

    version: Literal[1] = 1
    robot: str = ""
    namespace: str = "/"
    directory: str = ""  # which relative paths among the options start from
    options: dict[str, Any] = {}
    drives: dict[str, DriveLimits] = {}  # by joint

    def full_name(self, topic: str) -> str:
        return topic if topic.startswith("/") else f"{self.namespace.rstrip('/')}/{topic}"


def drives_of(robot: Robot) -> dict[str, DriveLimits]:
    """Collect a robot's actuator limits by joint, for a log's `RunInfo`."""
    figures = DriveLimits.model_fields.keys() - {"actuator"}
    return {
        joint: DriveLimits(
            actuator=robot.actuator_types[i], **{name: getattr(robot, name)[i] for name in figures}
        )
        for i, joint in enumerate(robot.joints)
    }


@cache
def typestore() -> Typestore:
    """The ROS 2 message definitions that logs are encoded and decoded with."""
    return get_typestore(Stores.ROS2_JAZZY)
