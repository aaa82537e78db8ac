"""Identifies each type of drive from a robot's flight log."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from atlas_core.arrays import Floats
from atlas_core.errors import AtlasError
from atlas_core.msgs.types import KP, POSITION, VELOCITY
from atlas_core.robot import Robot
from atlas_data.flight_log.trace import Trace
from atlas_learn.identify import mechanics
from atlas_learn.identify.drive import (
    MAX_DELAY,
    Joint,
    best_delay,
    by_block,
    fit_limits,
    reporting_misfit,
)
from atlas_learn.identify.findings import MECHANICS, RATIO, Findings, Identification, Panel
from atlas_learn.identify.fitting import Estimate, Values, rms
from atlas_learn.identify.heat import fit_heat
from atlas_learn.identify.mechanics import Windows, fit_mechanics
from atlas_learn.identify.signals import MIN_WINDOWS

SWAY = 0.1  # of a figure, by which an uncertain latency may move it
MIN_TRAVEL = 0.05  # rad of a target, or rad/s, for a joint to count as driven


class Run:
    """A trace, with the joints in it that were told to move, by type of drive."""

    def __init__(self, trace: Trace, robot: Robot, names: Sequence[str], *, hoisted: bool) -> None:
        self.trace, self.robot, self._hoisted = trace, robot, hoisted
        if not trace.whole.any():
            raise AtlasError("the log has no stretch with both joint states and commands")
        commands = trace.setpoint[trace.whole]
        moved = np.ptp(trace.position[trace.whole], axis=0)
        rows = robot.by_joint(robot.file.joints)
        self.types: dict[str, list[int]] = {}
        for i in robot.indices(names).tolist():
            held = commands[commands[:, KP, i] > 0, POSITION, i]  # a limp joint's target follows it
            driven = _to_and_fro(held) or _to_and_fro(commands[:, VELOCITY, i])
            if driven and moved[i] > MIN_TRAVEL:
                self.types.setdefault(rows[robot.joints[i]].actuator, []).append(i)
        if not self.types:
            raise AtlasError("no joint is driven to and fro in the log; see `atlas characterise`")
        self._links = mechanics.link_torques(trace, robot)

    def stated(self, kind: str) -> dict[str, float]:
        return {name: getattr(self.robot, name)[self.types[kind][0]] for name in MECHANICS}

    def windows(self, kind: str, lag: int) -> dict[str, Windows]:
        robot, found = self.robot, {}
        for i in self.types[kind]:
            joint, name = Joint(self.trace, i, lag), robot.joints[i]
            free = np.full(len(self._links), self._hoisted or name not in robot.leg_joints)
            usable = mechanics.usable_steps(joint, robot, self._links, free)
            found[name] = mechanics.windows_of(joint, self._links, usable, robot.period)
        return {name: each for name, each in found.items() if len(each.time) >= MIN_WINDOWS}

    def mechanics(self, kind: str, lag: int) -> tuple[dict[str, Windows], Findings]:
        windows, peak = self.windows(kind, lag), self.robot.peak_torque[self.types[kind][0]]
        return windows, fit_mechanics(list(windows.values()), self.stated(kind), peak)

    def delay(self) -> Estimate:
        """From the reported torque; without that, from how well the motion can be explained."""
        robot, lags = self.robot, range(round(MAX_DELAY / self.robot.period) + 1)
        joints = [Joint(self.trace, i) for columns in self.types.values() for i in columns]
        if reporting := [joint for joint in joints if np.isfinite(joint.reported).any()]:
            misfits = [
                sum(
                    reporting_misfit(replace(j, lag=lag), robot.peak_torque[j.column])
                    for j in reporting
                )
                for lag in lags
            ]
        else:
            misfits = [self._motion_misfit(lag) for lag in lags]
        return best_delay(np.array(misfits), robot.period)

    def _motion_misfit(self, lag: int) -> Floats:
        misfit = by_block(np.zeros(0))
        for kind in self.types:
            for each in self.windows(kind, lag).values():
                terms = each.links, each.acceleration, each.speed, each.direction
                columns = np.column_stack([*terms, each.directed_load])
                errors = (
                    columns @ np.linalg.lstsq(columns, each.demand, rcond=None)[0] - each.demand
                )
                misfit += by_block(errors**2) / (each.demand @ each.demand)
        return misfit


def _to_and_fro(targets: Floats) -> bool:
    """More than the one move that takes a joint home."""
    travel = float(np.ptp(targets)) if len(targets) else 0.0
    return travel > MIN_TRAVEL and float(np.abs(np.diff(targets)).sum()) > 1.5 * travel


def identify_robot(run: Run, second: Run | None = None) -> Identification:
    robot, whole = run.robot, Findings()
    whole.add({"latency": (delay := run.delay())}, {"latency": 1.6 * robot.period})
    lag = round(delay.value / robot.period)
    result = Identification({"": whole})
    drives: dict[str, Values] = {}
    for kind, columns in run.types.items():
        windows, findings = run.mechanics(kind, lag)
        result.parts[kind], drives[kind] = findings, run.stated(kind) | findings.values
        if whole.undetermined:
            findings.lack(_swayed(run, kind, delay, findings), "it depends on the latency")
        joints = [Joint(run.trace, i, lag) for i in columns]
        panels = [_panel(name, each, drives[kind]) for name, each in list(windows.items())[:2]]
        extra = fit_limits(kind, joints, findings), fit_heat(kind, joints, robot, findings)
        result.panels += [*panels, *filter(None, extra)]
    result.errors = _errors(run, drives, lag)
    if second:
        result.validation = _errors(second, drives, lag)
        if not result.validation:
            raise AtlasError("--validate: no joint of a fitted type moves freely in that log")
    result.notes.append("Armature and torque constant are only as right as the model's links.")
    if still := [kind for kind in robot.file.actuators if kind not in run.types]:
        result.notes.append(f"No drive of these types was exercised: {', '.join(still)}.")
    return result


def _swayed(run: Run, kind: str, delay: Estimate, findings: Findings) -> list[str]:
    """The figures that would be others at either end of the delay's interval."""
    ticks = (np.array([-1, 1]) * delay.margin + delay.value) / run.robot.period
    lags = np.clip(ticks, 0, MAX_DELAY / run.robot.period).round().astype(int).tolist()
    ends = [run.mechanics(kind, lag)[1].values for lag in lags]
    return [
        name
        for name, found in findings.estimates.items()
        if not all(math.isclose(end.get(name, np.inf), found.value, rel_tol=SWAY) for end in ends)
    ]


def _errors(run: Run, drives: dict[str, Values], lag: int) -> dict[str, float]:
    """Of the torque that the motion needs, with the fitted drives and with the robot file's."""
    fitted, stated = list[Floats](), list[Floats]()
    stated_lag = round(run.robot.file.latency / run.robot.period)
    for kind in drives.keys() & run.types.keys():
        fitted += [each.errors(drives[kind]) for each in run.windows(kind, lag).values()]
        stated += [each.errors(run.stated(kind)) for each in run.windows(kind, stated_lag).values()]
    found = {"torque_rms": fitted, "robot_file_torque_rms": stated}
    return {name: rms(np.concatenate(errors)) for name, errors in found.items() if errors}


def _panel(joint: str, windows: Windows, drive: Values) -> Panel:
    labels = "s", "torque less the links' (N·m)"
    links = windows.links / drive[RATIO]
    curve = {"fit": (windows.time, windows.needed(drive) - links)}
    return Panel(joint, labels, (windows.time, windows.demand - links), curve)
