"""Identifies each type of drive from a robot's flight log."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from atlas_core.arrays import Floats
from atlas_core.errors import AtlasError
from atlas_core.msgs.types import KP, POSITION, TORQUE, VELOCITY
from atlas_core.robot import Robot
from atlas_data.flight_log.trace import Trace
from atlas_learn.identify.drive import MAX_DELAY, JointTrace, fit_limits
from atlas_learn.identify.fitting import BLOCKS, MIN_WINDOWS, Estimate, Values, rms
from atlas_learn.identify.mechanics import MIN_SPEED, JointWindows, fit_mechanics, link_torques
from atlas_learn.identify.results import MECHANICS, RATIO, Identification, Panel, Parameters
from atlas_learn.identify.thermal import fit_thermal

NO_COMMANDS = "the bag has no commands"
MAX_SHIFT = 0.1  # of a figure, by which an uncertain latency may move it
MIN_TRAVEL = 0.05  # rad of a target, or rad/s, for a joint to count as driven


class LoggedRun:
    """A flight log's trace, with the joints that it excites, by actuator type."""

    def __init__(self, trace: Trace, robot: Robot, names: Sequence[str], *, hoisted: bool) -> None:
        self.trace, self.robot, self._hoisted = trace, robot, hoisted
        if not trace.whole.any():
            raise AtlasError("the log has no stretch with both joint states and commands")
        commands = trace.setpoint[trace.whole]
        moved = np.ptp(trace.position[trace.whole], axis=0)
        self.types: dict[str, list[int]] = {}
        for i in robot.indices(names).tolist():
            held = commands[commands[:, KP, i] > 0, POSITION, i]  # a limp joint's target follows it
            driven = _oscillates(held) or _oscillates(commands[:, VELOCITY, i])
            if not trace.commanded:
                driven = bool(commands[:, TORQUE, i].any()) and _reverses(trace, i)
            if driven and moved[i] > MIN_TRAVEL and not robot.passive[i]:
                self.types.setdefault(robot.actuator_types[i], []).append(i)
        if not self.types:
            raise AtlasError("no joint is driven to and fro in the log; see `atlas characterise`")
        self._links = link_torques(trace, robot)

    def nominal(self, kind: str) -> dict[str, float]:
        """Return the robot file's mechanical parameters for an actuator type."""
        return {name: getattr(self.robot, name)[self.types[kind][0]] for name in MECHANICS}

    def windows(self, kind: str, lag: int) -> dict[str, JointWindows]:
        """Return the windows of this type's joints, without the legs unless the robot hangs."""
        robot, on_floor = self.robot, () if self._hoisted else self.robot.leg_joints
        joints = {robot.joints[i]: JointTrace(self.trace, i, lag) for i in self.types[kind]}
        free = {name: joint for name, joint in joints.items() if name not in on_floor}
        found = {name: JointWindows(joint, self._links, robot) for name, joint in free.items()}
        return {name: each for name, each in found.items() if len(each.time) >= MIN_WINDOWS}

    def mechanics(self, kind: str, lag: int) -> tuple[dict[str, JointWindows], Parameters]:
        windows, peak = self.windows(kind, lag), self.robot.peak_torque[self.types[kind][0]]
        return windows, fit_mechanics(list(windows.values()), self.nominal(kind), peak)

    def delay(self) -> Estimate:
        """Estimate the latency, with a margin that covers the delays which fit as well.

        It goes by the reported torque, or without that by how well the motion can be explained.
        """
        period = self.robot.period
        joints = [JointTrace(self.trace, i) for columns in self.types.values() for i in columns]
        reporting = [joint for joint in joints if joint.reports_torque]
        misfit = partial(self._torque_misfit, reporting) if reporting else self._motion_misfit
        misfits = np.array([misfit(lag) for lag in range(round(MAX_DELAY / period) + 1)])
        best = int(misfits.sum(axis=1).argmin())
        excess = misfits - misfits[best]  # a row for each lag, and a column for each block
        as_good = excess.mean(axis=1) <= 2 * excess.std(axis=1) / np.sqrt(BLOCKS)
        ticks = int(np.abs(np.flatnonzero(as_good) - best).max())
        return Estimate(best * period, (ticks + 0.5) * period)

    def _torque_misfit(self, joints: list[JointTrace], lag: int) -> Floats:
        """Each error is clipped, so that saturation has little say."""
        peak = self.robot.peak_torque
        errors = [(replace(j, lag=lag).demand() - j.reported) / peak[j.column] for j in joints]
        squares = np.nan_to_num(np.minimum(np.abs(errors), 0.1) ** 2)
        return _block_sums(squares.sum(axis=0) * self.trace.whole[1:])

    def _motion_misfit(self, lag: int) -> Floats:
        misfit = np.zeros(BLOCKS)
        for kind in self.types:
            for each in self.windows(kind, lag).values():
                terms = each.links, each.acceleration, each.speed, each.direction
                columns = np.column_stack([*terms, each.directed_load])
                explained = columns @ np.linalg.lstsq(columns, each.demand, rcond=None)[0]
                misfit += _block_sums((explained - each.demand) ** 2) / (each.demand @ each.demand)
        return misfit


def _block_sums(errors: Floats) -> Floats:
    return np.array([block.sum() for block in np.array_split(errors, BLOCKS)])


def _reverses(trace: Trace, joint: int) -> bool:
    speed = trace.velocity[trace.whole, joint]
    return bool(min(speed.max(), -speed.min()) > MIN_SPEED)


def _oscillates(targets: Floats) -> bool:
    """Whether targets go to and fro, rather than make the one move that takes a joint home."""
    travel = float(np.ptp(targets)) if len(targets) else 0.0
    return travel > MIN_TRAVEL and float(np.abs(np.diff(targets)).sum()) > 1.5 * travel


def identify_robot(run: LoggedRun, second: LoggedRun | None = None) -> Identification:
    """Fit the latency and each actuator type to `run`, and validate them on `second`."""
    robot, whole = run.robot, Parameters()
    delay = run.delay() if run.trace.commanded else Estimate(0.0, 0.0)
    if run.trace.commanded:
        whole.add({"latency": delay}, {"latency": 1.6 * robot.period})
    else:
        whole.leave_out(["latency"], NO_COMMANDS)
    lag = round(delay.value / robot.period)
    result = Identification({"": whole})
    drives: dict[str, Values] = {}
    for kind, columns in run.types.items():
        windows, params = run.mechanics(kind, lag)
        result.parts[kind], drives[kind] = params, run.nominal(kind) | params.values
        if whole.undetermined and run.trace.commanded:
            params.leave_out(_shifting(run, kind, delay, params), "it depends on the latency")
        if run.trace.sparse:  # which aliases the spikes that follow each new target
            params.leave_out(["armature"], "the bag has too few of the efforts")
        joints = [JointTrace(run.trace, i, lag) for i in columns]
        panels = [_panel(name, each, drives[kind]) for name, each in list(windows.items())[:2]]
        extra = fit_limits(kind, joints, params), fit_thermal(kind, joints, robot, params)
        result.panels += [*panels, *filter(None, extra)]
    result.errors = _errors(run, drives, lag)
    if second:
        result.validation = _errors(second, drives, lag)
        if not result.validation:
            raise AtlasError("--validate: no joint of a fitted type moves freely in that log")
    result.notes.append("Armature and torque constant are only as right as the model's links.")
    if run.trace.sparse:
        rate = f"{robot.file.rate:g} Hz"
        result.notes.append(f"Under {rate}, the friction may be off by more than its interval.")
    if still := [kind for kind in robot.file.actuators if kind not in run.types]:
        result.notes.append(f"No drive of these types was exercised: {', '.join(still)}.")
    return result


def _shifting(run: LoggedRun, kind: str, delay: Estimate, params: Parameters) -> list[str]:
    """Return the parameters that would differ at either end of the delay's interval."""
    ticks = (np.array([-1, 1]) * delay.margin + delay.value) / run.robot.period
    lags = np.clip(ticks, 0, MAX_DELAY / run.robot.period).round().astype(int).tolist()
    ends = [run.mechanics(kind, lag)[1].values for lag in lags]
    return [
        name
        for name, value in params.values.items()
        if not all(math.isclose(end.get(name, np.inf), value, rel_tol=MAX_SHIFT) for end in ends)
    ]


def _errors(run: LoggedRun, drives: dict[str, Values], lag: int) -> dict[str, float]:
    """Return the RMS torque error with the fitted drives, and with the robot file's."""
    fitted, nominal = list[Floats](), list[Floats]()
    file_lag = round(run.robot.file.latency / run.robot.period) * run.trace.commanded
    for kind in drives.keys() & run.types.keys():
        fitted += [each.errors(drives[kind]) for each in run.windows(kind, lag).values()]
        nominal += [each.errors(run.nominal(kind)) for each in run.windows(kind, file_lag).values()]
    found = {"torque_rms": fitted, "robot_file_torque_rms": nominal}
    return {name: rms(np.concatenate(errors)) for name, errors in found.items() if errors}


def _panel(joint: str, windows: JointWindows, drive: Values) -> Panel:
    labels = "s", "torque less the links' (N·m)"
    links = windows.links / drive[RATIO]
    curve = {"fit": (windows.time, windows.needed(drive) - links)}
    return Panel(joint, labels, (windows.time, windows.demand - links), curve)
