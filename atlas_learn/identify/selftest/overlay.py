"""A robot file that changes another only in the friction of the joints that were tested."""

from collections.abc import Mapping
from pathlib import Path

from atlas_core.files import write_yaml
from atlas_core.robot import Robot
from atlas_core.robot.file import parent_name
from atlas_learn.identify.selftest.diagnosis import STIFF, JointReport


def write_overlay(path: Path, robot: Robot, reports: Mapping[str, JointReport]) -> None:
    """Each measured joint gets a type of actuator of its own, so other limbs keep their figures."""
    rows, actuators, joints = robot.by_joint(robot.file.joints), {}, {}
    for name, report in reports.items():
        if report.friction is not None and set(report.faults) <= {STIFF}:
            stated = robot.file.actuators[rows[name].actuator].model_dump(exclude_unset=True)
            actuators[name] = stated | {"friction": float(f"{report.friction:.3g}")}
            joints[name] = rows[name].model_dump(exclude_unset=True) | {"actuator": name}
    # A name that the parent has keeps its place there, where a later pattern would win over it.
    for name in joints.keys() & robot.file.joints.keys():
        joints[f"{name[:-1]}[{name[-1]}]"] = joints.pop(name)
    write_yaml(path, {"extends": parent_name(robot.path), "actuators": actuators, "joints": joints})
