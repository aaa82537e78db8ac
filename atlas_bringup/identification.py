"""Hands a flight log, with the robot that it was made on, to the fit."""

from collections.abc import Callable, Sequence
from pathlib import Path

from atlas_bringup.hoisted import is_hoisted, logged_robot
from atlas_core.robot import Robot
from atlas_data.flight_log.reader import FlightLog
from atlas_data.trace import read_trace
from atlas_learn.identify.findings import Identification
from atlas_learn.identify.whole_robot import Run, identify_robot


def from_flight_log(
    path: Path,
    second: Path | None,
    robot_file: str,
    joints: Sequence[str],
    start: float,
    progress: Callable[[str], None],
) -> tuple[Identification, Robot]:
    log = FlightLog(path, progress)
    other = FlightLog(second, progress) if second else None
    robot = logged_robot(log, robot_file)
    names = robot.matching(joints or ["*"])

    def run(log: FlightLog, start: float) -> Run:
        progress(f"reading {log.path}")
        return Run(read_trace(log, robot, start), robot, names, hoisted=is_hoisted(log))

    return identify_robot(run(log, start), run(other, 0.0) if other else None), robot
