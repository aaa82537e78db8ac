"""`atlas selftest`."""

import argparse
import math
import time
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from atlas_bringup.cli.common import Commands, add_command, connected, progress, report
from atlas_bringup.cli.tables import table
from atlas_core.errors import AtlasError, unknown
from atlas_stack.options import Options

if TYPE_CHECKING:
    from atlas_learn.identify.selftest.diagnosis import JointReport


def register(commands: Commands) -> None:
    """Add `atlas selftest` to the parser."""
    parser = add_command(commands, "selftest", selftest, ["namespace", "discovery"])
    add = parser.add_argument
    add("group", nargs="?", metavar="GROUP", help="a joint group; default: each in turn")
    add("--hoisted", action="store_true", help="the robot hangs, with room for every limb")
    add("--robot", default="", metavar="FILE", help="default: the one that the stack runs")
    add("-o", "--output", type=Path, metavar="FILE", help="write the friction as an overlay")


def selftest(arguments: argparse.Namespace) -> int:
    """Move a hoisted robot's joints slowly, and name any that is faulty.

    It finds dead, reversed, mis-zeroed and stiff joints. The stack must be up.
    """
    from atlas_bringup.selftest.procedure import SelfTest
    from atlas_core.robot import Robot
    from atlas_learn.identify.selftest.diagnosis import diagnose
    from atlas_learn.identify.selftest.overlay import write_overlay

    output = arguments.output
    if output and (output.exists() or not output.parent.is_dir()):
        raise AtlasError(f"{output}: name a new file in a folder that exists")
    with connected(Options.from_values(vars(arguments))) as client:
        robot = Robot(arguments.robot or client.robot_file())
        groups = [arguments.group] if arguments.group else list(robot.groups)
        if groups[0] not in robot.groups:
            raise AtlasError(unknown("group", groups[0], robot.groups))
        if robot.file.floating and not arguments.hoisted:
            raise AtlasError(
                "nothing will balance the robot, and its limbs will move: "
                "hang it clear of the floor, then say so with --hoisted"
            )
        test = SelfTest(client, robot, time)
        recording = test.run(groups, progress)
    joints = [joint for group in groups for joint in robot.groups[group].tolist()]
    reports = diagnose(robot, recording, joints, test.shapes)
    lines, passed = _describe(reports), not any(joint.faults for joint in reports.values())
    if output:
        write_overlay(output, robot, reports)
        lines.append(f"overlay: {output}")
    data = {"passed": passed, "joints": {name: asdict(joint) for name, joint in reports.items()}}
    report(arguments, data | {"overlay": output and str(output)}, "\n".join(lines))
    return 0 if passed else 1


def _describe(reports: dict[str, "JointReport"]) -> list[str]:
    rows, findings, reasons = [], [], []
    for name, joint in reports.items():
        zero = friction = ""
        if joint.zero_error is not None and joint.smallest_zero_error is not None:
            error, smallest = map(math.degrees, (joint.zero_error, joint.smallest_zero_error))
            zero = f"{error:+.1f}° (finds {smallest:.0f}°)"
        if joint.friction is not None:
            friction = f"{joint.friction:.2f} N·m (limit {joint.friction_limit:.2f})"
        result = ", ".join(joint.faults).upper() or ("untested" if not friction else "ok")
        rows.append([name, result, zero, friction, ", ".join(joint.cannot_tell)])
        findings += [f"{name} is {fault}: {why}." for fault, why in joint.faults.items()]
        if result == "untested":
            reasons.append(
                f"{name} is untested: {'; '.join(dict.fromkeys(joint.cannot_tell.values()))}."
            )
    header = ["joint", "result", "zero error", "friction", "cannot tell"]
    return [table(header, rows), "", *reasons, *(findings or ["No fault was found."])]
