"""`atlas identify`."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from atlas_bringup.cli.common import (
    Commands,
    add_command,
    as_request,
    comma_separated,
    finite,
    positive,
    progress,
    report,
)
from atlas_bringup.cli.tables import table

if TYPE_CHECKING:
    from atlas_learn.identify.results import Identification


def register(commands: Commands) -> None:
    """Add `atlas identify` to the command line."""
    parser = add_command(commands, "identify", identify)
    add = parser.add_argument
    add("log", type=Path, metavar="LOG", help="a flight log, a rosbag2, or a CSV file")
    add("--validate", type=Path, metavar="LOG", help="a second log, to try the fit on")
    add("-o", "--output", type=Path, metavar="DIR", help="default: LOG's name, with -fit")
    add(
        "--robot",
        default="",
        metavar="FILE",
        help="the robot file that the overlay extends; default: the log's",
    )
    add(
        "--joints",
        nargs="+",
        action="extend",
        metavar="NAME",
        help="the joints to fit, as names or patterns",
    )
    add = parser.add_argument_group("for a flight log").add_argument
    add("--start", type=finite, metavar="S", help="the seconds to skip at its start")
    add("--hoisted", action="store_true", default=None, help="the legs were off the floor")
    add = parser.add_argument_group("for a CSV file").add_argument
    add(
        "--bench",
        choices=("pendulum", "servo"),
        help="the kind of test bench; default: servo if the file has targets",
    )
    add(
        "--column",
        action="append",
        metavar="QUANTITY=NAME",
        help="name a column, such as 'time=clock (ms)'",
    )
    add("--actuator", metavar="TYPE", help="the type of drive in --robot to write an overlay for")
    add("--kp", type=positive, help="a servo's stiffness, in N·m/rad")
    add("--kd", type=finite, help="a servo's damping, in N·m·s/rad")
    add("--mass-arm", type=positive, metavar="KG_M", help="pendulum: gives the torque constant")
    add("--load-inertia", type=positive, metavar="KG_M2", help="pendulum: gives the armature")


def identify(arguments: argparse.Namespace) -> None:
    """Fit motors to a log, plot the fit, and write it as an overlay for the robot file."""
    from atlas_learn.identify import run
    from atlas_learn.identify.results import summary

    request = as_request(run.IdentifyRequest, arguments, joints=comma_separated(arguments.joints))
    result, files = run.identify(request, progress)
    data = summary(result) | {"overlay": None} | {what: str(path) for what, path in files.items()}
    lines = [*_describe(result), *(f"{what}: {path}" for what, path in files.items())]
    report(arguments, data, "\n".join(lines))


def _describe(result: "Identification") -> list[str]:
    """Return the lines of the text report."""
    from atlas_learn.identify.results import UNITS, interval

    rows, unseen = [], dict[tuple[str, str], list[str]]()
    for part, params in result.parts.items():
        for name, found in params.estimates.items():
            value, low, high = (f"{round(x, 7):.4g}" for x in (found.value, *interval(name, found)))
            doubt = params.undetermined.get(name, "")
            label = f"{part} {name}".strip()
            rows.append([label, f"{value} {UNITS[name]}", f"{low} to {high}", doubt])
        for name, why in params.undetermined.items():
            if name not in params.estimates:
                unseen.setdefault((part, why), []).append(name)
    lines = [table(["parameter", "value", "95% interval", "not determined, since"], rows), ""]
    for (part, why), names in unseen.items():
        lines.append(f"Not determined{f' for {part}' if part else ''}: {', '.join(names)} ({why}).")
    lines += result.notes
    for label, errors in (("fit", result.errors), ("validation", result.validation)):
        if errors:
            lines.append(f"{label}: " + ", ".join(f"{k} {v:.3g}" for k, v in errors.items()))
    return lines
