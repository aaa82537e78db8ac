"""`atlas identify`."""

import argparse
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from atlas_bringup.cli.common import (
    Commands,
    add_command,
    finite,
    positive,
    progress,
    report,
)
from atlas_bringup.cli.tables import table
from atlas_core.errors import AtlasError, missing_extra, unknown

if TYPE_CHECKING:
    from atlas_core.robot import Robot
    from atlas_learn.identify.findings import Identification

OVERLAY, PLOT = "identified.yaml", "fit.png"
FLIGHT_LOG_FLAGS = ("start", "hoisted")
BENCH_FLAGS = {"pendulum": ("mass_arm", "load_inertia"), "servo": ("kp", "kd")}
CSV_FLAGS = ("bench", "column", "actuator", *BENCH_FLAGS["pendulum"], *BENCH_FLAGS["servo"])


def register(commands: Commands) -> None:
    parser = add_command(commands, "identify", identify, reports=True)
    add = parser.add_argument
    add("log", type=Path, metavar="LOG", help="a flight log, or a CSV file")
    add("--validate", type=Path, metavar="LOG", help="a second log, to try the fit on")
    add("-o", "--output", type=Path, metavar="DIR", help="default: LOG's name, with -fit")
    add("--robot", default="", metavar="FILE", help="which the overlay extends; default: the log's")
    add("--joints", nargs="+", action="extend", metavar="NAME", help="names or patterns")
    add = parser.add_argument_group("for a flight log").add_argument
    add("--start", type=finite, metavar="S", help="skip this much of it")
    add("--hoisted", action="store_true", default=None, help="the legs were off the floor")
    add = parser.add_argument_group("for a CSV file").add_argument
    add("--bench", choices=list(BENCH_FLAGS), help="default: servo if it has targets")
    add("--column", action="append", metavar="QUANTITY=NAME", help="such as 'time=clock (ms)'")
    add("--actuator", metavar="TYPE", help="of --robot, to write an overlay for")
    add("--kp", type=positive, help="servo: N·m/rad")
    add("--kd", type=finite, help="servo: N·m·s/rad")
    add(
        "--mass-arm",
        type=positive,
        metavar="KG_M",
        help="pendulum: if known, for the torque constant",
    )
    add(
        "--load-inertia",
        type=positive,
        metavar="KG_M2",
        help="pendulum: if known, for the armature",
    )


def identify(arguments: argparse.Namespace) -> None:
    """Fit motors to a log, plot the fit, and write it as an overlay for the robot file."""
    try:
        from atlas_learn.identify.overlay import write_overlay
        from atlas_learn.identify.plots import write_plots
        from atlas_learn.identify.summary import summary
    except ModuleNotFoundError:
        raise missing_extra("identifying motors", "identify") from None

    folder = arguments.output or Path(f"{arguments.log.resolve().stem}-fit")
    joints = [name for word in arguments.joints or [] for name in word.split(",") if name]
    if arguments.validate and _is_flight_log(arguments.validate) != _is_flight_log(arguments.log):
        raise AtlasError("--validate: both must be flight logs, or both CSV files")
    result, robot = (_from_flight_log if _is_flight_log(arguments.log) else _from_csv)(
        arguments, joints
    )
    files = {"plot": folder / PLOT}
    if robot:
        files["overlay"] = folder / OVERLAY
        write_overlay(files["overlay"], robot, result, arguments.actuator)
    write_plots(files["plot"], result.panels)
    data = summary(result) | {"overlay": None} | {what: str(path) for what, path in files.items()}
    lines = [*_describe(result), *(f"{what}: {path}" for what, path in files.items())]
    report(arguments, data, "\n".join(lines))


def _is_flight_log(path: Path) -> bool:
    if not path.exists():
        raise AtlasError(f"{path}: no such file or folder")
    return path.is_dir() or path.suffix.lower() == ".mcap"


def _refuse(arguments: argparse.Namespace, flags: Iterable[str], what: str) -> None:
    for flag in flags:
        if getattr(arguments, flag) is not None:
            raise AtlasError(f"--{flag.replace('_', '-')} is not for {what}")


def _from_flight_log(
    arguments: argparse.Namespace, joints: list[str]
) -> tuple["Identification", "Robot | None"]:
    from atlas_data.flight_log.reader import FlightLog
    from atlas_data.flight_log.trace import read_trace
    from atlas_learn.identify.whole_robot import Run, identify_robot
    from atlas_stack.hoisted import is_hoisted, logged_robot

    def run(log: FlightLog, start: float = 0.0) -> Run:
        progress(f"reading {log.path}")
        hoisted = arguments.hoisted or is_hoisted(log)
        return Run(read_trace(log, robot, start), robot, names, hoisted=hoisted)

    _refuse(arguments, CSV_FLAGS, "a flight log")
    log = FlightLog(arguments.log, progress)
    second = arguments.validate and FlightLog(arguments.validate, progress)
    robot = logged_robot(log, arguments.robot)
    names = robot.matching(joints or ["*"])
    return identify_robot(run(log, arguments.start or 0.0), run(second) if second else None), robot


def _from_csv(
    arguments: argparse.Namespace, joints: list[str]
) -> tuple["Identification", "Robot | None"]:
    from atlas_data.bench_log.reader import read_bench_log
    from atlas_learn.identify.pendulum import Load, identify_pendulum
    from atlas_learn.identify.servo import Gains, identify_servos

    _refuse(arguments, FLIGHT_LOG_FLAGS, "a CSV file")
    robot = _robot_of_bench(arguments)
    if any("=" not in pair for pair in arguments.column or []):
        raise AtlasError("--column takes QUANTITY=NAME, such as torque=tau_meas")
    named = dict(pair.split("=", 1) for pair in arguments.column or [])
    log = read_bench_log(arguments.log, named, joints)
    second = arguments.validate and read_bench_log(arguments.validate, named, joints)
    has_targets = any("target" in joint for joint in log.joints.values())
    if (arguments.bench or ("servo" if has_targets else "pendulum")) == "pendulum":
        _refuse(arguments, BENCH_FLAGS["servo"], "a pendulum; a servo's log has targets")
        load = Load(arguments.mass_arm, arguments.load_inertia)
        return identify_pendulum(log, second, load), robot
    _refuse(arguments, BENCH_FLAGS["pendulum"], "servos; see --bench")
    if arguments.kp is None or arguments.kd is None or arguments.kd < 0:
        raise AtlasError(f"{log.path}: give --kp and --kd, with which its targets were followed")
    return identify_servos(log, second, Gains(arguments.kp, arguments.kd), progress), robot


def _robot_of_bench(arguments: argparse.Namespace) -> "Robot | None":
    if bool(arguments.robot) != bool(arguments.actuator):
        raise AtlasError("an overlay from a CSV file needs both --robot and --actuator")
    if not arguments.robot:
        return None
    from atlas_core.robot import Robot

    robot = Robot(arguments.robot)
    if arguments.actuator not in robot.file.actuators:
        raise AtlasError(unknown("actuator", arguments.actuator, robot.file.actuators))
    return robot


def _describe(result: "Identification") -> list[str]:
    from atlas_learn.identify.findings import UNITS
    from atlas_learn.identify.summary import interval

    rows, unseen = [], dict[tuple[str, str], list[str]]()
    for part, findings in result.parts.items():
        for name, found in findings.estimates.items():
            value, low, high = (f"{round(x, 7):.4g}" for x in (found.value, *interval(name, found)))
            doubt = findings.undetermined.get(name, "")
            label = f"{part} {name}".strip()
            rows.append([label, f"{value} {UNITS[name]}", f"{low} to {high}", doubt])
        for name, why in findings.undetermined.items():
            if name not in findings.estimates:
                unseen.setdefault((part, why), []).append(name)
    lines = [table(["parameter", "value", "95% interval", "not determined, since"], rows), ""]
    for (part, why), names in unseen.items():
        lines.append(f"Not determined{f' for {part}' if part else ''}: {', '.join(names)} ({why}).")
    lines += result.notes
    for label, errors in (("fit", result.errors), ("validation", result.validation)):
        if errors:
            lines.append(f"{label}: " + ", ".join(f"{k} {v:.3g}" for k, v in errors.items()))
    return lines
