"""A robot's low-level parameters as one flat table, so that two plants can be compared.

A key is `mass`, `rate` or `latency`, or a joint's name and one of its figures: `left_knee.kd`.
"""

import xml.etree.ElementTree as ET
from collections.abc import Mapping, Sequence

from atlas_core.arrays import Floats
from atlas_core.robot import Robot

JOINT_FIGURES = (
    "peak_torque",
    "no_load_speed",
    "corner_speed",
    "torque_constant_ratio",
    "armature",
    "friction",
    "load_friction",
    "damping",
    "continuous_torque",
    "thermal_time",
    "max_temperature",
    "kp",
    "kd",
)


def plant_figures(robot: Robot) -> dict[str, float]:
    """The table for a robot."""
    masses = ET.fromstring(robot.urdf.text).findall("link/inertial/mass")
    mass = sum(float(element.get("value", 0)) for element in masses)
    whole = {"mass": mass, "rate": robot.file.rate, "latency": robot.file.latency}
    columns = {name: getattr(robot, name) for name in JOINT_FIGURES}
    return whole | by_joint_and_name(robot, columns)


def by_joint_and_name(robot: Robot, columns: Mapping[str, Floats]) -> dict[str, float]:
    """Flatten per-joint columns into keys such as `left_knee.kd`, for the joints with a drive."""
    return {
        f"{joint}.{name}": float(value)
        for name, column in columns.items()
        for joint, value in zip(robot.joints, column, strict=True)
        if joint not in robot.urdf.passive
    }


def some_of(joints: Sequence[str]) -> str:
    """A list of joints that is short enough for a message."""
    return " and ".join(joints) if len(joints) < 3 else f"{joints[0]} and {len(joints) - 1} more"
