"""`atlas identify`: chooses the fit that suits a log, and writes its plot and overlay."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from atlas_core.errors import AtlasError, unknown
from atlas_core.robot import Robot
from atlas_data.bench_log.reader import BenchLog, bench_log_of_bag, read_bench_log
from atlas_data.flight_log import rosbag
from atlas_data.flight_log.reader import FlightLog
from atlas_data.flight_log.rosbag import RosBag, open_log
from atlas_data.flight_log.trace import COMMANDS, IMU, read_trace
from atlas_learn.identify import plots
from atlas_learn.identify.overlay import write_overlay
from atlas_learn.identify.pendulum import identify_pendulum
from atlas_learn.identify.results import Identification
from atlas_learn.identify.servo import ServoGains, identify_servos
from atlas_learn.identify.whole_robot import LoggedRun, identify_robot
from atlas_stack.hoisted import is_hoisted, logged_robot

OVERLAY, PLOT = "identified.yaml", "fit.png"
FLIGHT_LOG_FLAGS = ("start", "hoisted")
BENCH_FLAGS = {"pendulum": ("mass_arm", "load_inertia"), "servo": ("kp", "kd")}
CSV_FLAGS = ("bench", "column", "actuator", *BENCH_FLAGS["pendulum"], *BENCH_FLAGS["servo"])

Progress = Callable[[str], None]


@dataclass(frozen=True)
class IdentifyRequest:
    """The arguments of `atlas identify`. A flag that was not given is None."""

    log: Path
    validate: Path | None
    output: Path | None
    robot: str
    joints: list[str]
    start: float | None
    hoisted: bool | None
    bench: str | None
    column: list[str] | None
    actuator: str | None
    kp: float | None
    kd: float | None
    mass_arm: float | None
    load_inertia: float | None


def identify(
    request: IdentifyRequest, progress: Progress
) -> tuple[Identification, dict[str, Path]]:
    """Fit the motors of a log, a bag or a CSV file. Return the fit, and the files written."""
    folder = request.output or Path(f"{request.log.resolve().stem}-fit")
    log = _opened(request.log, progress)
    second = _opened(request.validate, progress) if request.validate else None
    if isinstance(log, FlightLog) and not _is_from_a_bench(log, request):
        if isinstance(second, Path):
            raise AtlasError("--validate: both must be flight logs, or both CSV files")
        result, robot = _from_robot(log, second, request, progress)
    else:
        result, robot = _from_bench(log, second, request, progress)
    files = {"plot": folder / PLOT}
    if robot:
        files["overlay"] = folder / OVERLAY
        write_overlay(files["overlay"], robot, result, request.actuator)
    plots.write_plots(files["plot"], result.panels)
    return result, files


def _opened(path: Path, progress: Progress) -> FlightLog | Path:
    """Open a flight log or a bag. A CSV file stays a path."""
    if not path.exists():
        raise AtlasError(f"{path}: no such file or folder")
    is_log = path.is_dir() or path.suffix.lower() in rosbag.SUFFIXES
    return open_log(path, progress) if is_log else path


def _is_from_a_bench(log: FlightLog, request: IdentifyRequest) -> bool:
    """A bag is of a whole robot if one is named, or if it has an Atlas controller's commands."""
    if not isinstance(log, RosBag):
        return False
    if any(getattr(request, flag) is not None for flag in CSV_FLAGS):
        return True
    if request.robot or COMMANDS in log.topics:
        return False
    if len(log.joints) > 1:
        raise AtlasError(
            f"{log.path}: a bag does not say its robot; name it with --robot, or take one of its "
            f"{len(log.joints)} joints for a pendulum, with --bench pendulum --joints NAME"
        )
    return True


def _refuse(request: IdentifyRequest, flags: Iterable[str], what: str) -> None:
    for flag in flags:
        if getattr(request, flag) is not None:
            raise AtlasError(f"--{flag.replace('_', '-')} is not for {what}")


def _from_robot(
    log: FlightLog, second: FlightLog | None, request: IdentifyRequest, progress: Progress
) -> tuple[Identification, Robot | None]:
    def read(log: FlightLog, start: float = 0.0) -> LoggedRun:
        progress(f"reading {log.path}")
        hoisted = request.hoisted or is_hoisted(log)
        return LoggedRun(read_trace(log, robot, start), robot, names, hoisted=hoisted)

    _refuse(request, CSV_FLAGS, "a flight log")
    robot = logged_robot(log, request.robot)
    names = robot.matching(request.joints or ["*"])
    first = read(log, request.start or 0.0)
    result = identify_robot(first, read(second) if second else None)
    if isinstance(log, RosBag) and IMU not in log.topics:
        result.notes.append("The bag has no IMU, so the base is taken to be still and level.")
    return result, robot


def _from_bench(
    source: FlightLog | Path,
    other: FlightLog | Path | None,
    request: IdentifyRequest,
    progress: Progress,
) -> tuple[Identification, Robot | None]:
    def read(source: FlightLog | Path) -> BenchLog:
        if isinstance(source, Path):
            return read_bench_log(source, named, request.joints)
        if not isinstance(source, RosBag):
            raise AtlasError("--validate: both must be flight logs, or both CSV files")
        if request.bench == "servo":
            raise AtlasError(
                f"{source.path}: joint states have no targets, which a servo's fit needs"
            )
        _refuse(request, ["column"], "a bag")
        return bench_log_of_bag(source, request.joints)

    _refuse(request, FLIGHT_LOG_FLAGS, "a CSV file" if isinstance(source, Path) else "a bench")
    robot = _robot_of_bench(request)
    if any("=" not in pair for pair in request.column or []):
        raise AtlasError("--column takes QUANTITY=NAME, such as torque=tau_meas")
    named = dict(pair.split("=", 1) for pair in request.column or [])
    log, second = read(source), read(other) if other else None
    has_targets = any("target" in joint for joint in log.joints.values())
    if (request.bench or ("servo" if has_targets else "pendulum")) == "pendulum":
        _refuse(request, BENCH_FLAGS["servo"], "a pendulum; a servo's log has targets")
        return identify_pendulum(log, second, request.mass_arm, request.load_inertia), robot
    _refuse(request, BENCH_FLAGS["pendulum"], "servos; see --bench")
    if request.kp is None or request.kd is None or request.kd < 0:
        raise AtlasError(f"{log.path}: give --kp and --kd, with which its targets were followed")
    return identify_servos(log, second, ServoGains(request.kp, request.kd), progress), robot


def _robot_of_bench(request: IdentifyRequest) -> Robot | None:
    if bool(request.robot) != bool(request.actuator):
        raise AtlasError("an overlay from a CSV file needs both --robot and --actuator")
    if not request.actuator:
        return None
    robot = Robot(request.robot)
    if request.actuator not in robot.file.actuators:
        raise AtlasError(unknown("actuator", request.actuator, robot.file.actuators))
    return robot
