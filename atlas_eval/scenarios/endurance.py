"""`atlas eval endurance`: hard driving until the windings are hot, without a fall or a fault."""

import os
from collections.abc import Iterator
from dataclasses import replace
from importlib.util import find_spec
from itertools import count
from pathlib import Path

import numpy as np
from pydantic import Field, NonNegativeFloat

from atlas_core.arrays import Floats
from atlas_core.errors import AtlasError, missing_extra
from atlas_core.files import Record, replacing
from atlas_core.msgs import topics
from atlas_eval.trial import TRIAL_PERIOD, EvalRequest, TrialResult
from atlas_sim.command_ranges import CommandRanges, command_ranges
from atlas_sim.ground_truth import GroundTruth
from atlas_stack.lockstep import Lockstep, Watcher
from atlas_stack.preflight import preflight

SEGMENT_TIME = 4.0  # s for which each command holds
CELLS = 10  # along the speed and the torque of a drive, each way, by which coverage is counted
SHOWN = 4  # kinds of joint in the report


class EnduranceSettings(Record):
    """The `--set` keys of the endurance trial."""

    minutes: float = Field(default=30.0, gt=0, le=240)
    payload: NonNegativeFloat = 5.0  # kg, shared between the hands
    crouch: NonNegativeFloat = 0.3  # m below standing height
    ambient_temperature: float | None = Field(default=None, ge=-50, le=100)  # °C, of the air
    report: Path | None = None  # a .png of the first trial


def hard_commands(ranges: CommandRanges, rng: np.random.Generator) -> Iterator[Floats]:
    """Yields commands back and forth at over 70% of full speed, straight or in a tight turn."""
    for segment in count():
        speed = rng.uniform(0.7, 1) * (ranges.slowest, ranges.fastest)[segment % 2][0]
        tightest = min(ranges.fastest[2], ranges.max_sideways / abs(speed))
        yield np.array([speed, 0, rng.choice([-1, 0, 1]) * tightest])


class DriveLog:
    """Records every drive's speed, torque and temperature through a trial."""

    def __init__(self, truth: GroundTruth) -> None:
        self.robot, self._truth, self._rows = truth.robot, truth, list[Floats]()

    def record(self) -> None:
        self._rows.append(self._truth.drives().astype(np.float32))

    def read(self) -> Floats:
        """Returns speeds (rad/s), torques (N·m) and temperatures (°C), each by time and joint."""
        return np.array(self._rows).transpose(1, 0, 2)

    def coverage(self, joints: list[int]) -> float:
        """Returns the visited share of the cells under these drives' torque-speed limit."""
        robot, (speed, torque, _) = self.robot, self.read()[..., joints]
        edges = np.linspace(-1, 1, 2 * CELLS + 1)
        shares = speed / robot.no_load_speed[joints], torque / robot.peak_torque[joints]
        visits = np.histogram2d(shares[0].ravel(), shares[1].ravel(), [edges, edges])[0]
        speeds, torques = np.meshgrid(*[(edges[1:] + edges[:-1]) / 2] * 2, indexing="ij")
        fading = 1 - (robot.corner_speed / robot.no_load_speed)[joints[0]]
        possible = (speeds * torques < 0) | (np.abs(torques) < (1 - np.abs(speeds)) / fading)
        return float((visits > 0)[possible].mean())


class EnduranceTrial:
    """Drives the wheeled robot, crouched and loaded, and reports its heat and power."""

    units = {"minutes": "driven", "derated_after": "min", "peak_temperature": "°C"}
    units |= {"mean_power": "W", "leg_coverage": "of torque and speed", "late_speed": "m/s"}

    def __init__(self, request: EvalRequest) -> None:
        self._settings = request.settings(EnduranceSettings)
        self._stack = preflight(replace(request.options, configuration="wheeled"))
        if (air := self._settings.ambient_temperature) is not None:
            robot = self._stack.robot
            robot.file = robot.file.model_copy(update={"ambient_temperature": air})
        balancers = [it for it in self._stack.loaded[topics.POLICY] if it.behavior.balances]
        if not balancers:
            raise AtlasError(f"{self._stack.robot.path}: no shipped behavior drives this robot")
        self._driver = balancers[0]
        if report := self._settings.report:  # so that neither fails only after the trial
            if find_spec("matplotlib") is None:
                raise missing_extra("a report", "report")
            if report.suffix.lower() != ".png":
                raise AtlasError(f"{report}: the report's name must end in .png")
            if not os.access(report.parent, os.W_OK):
                raise AtlasError(f"cannot write {report}: its folder is missing or read-only")

    def run(self, seed: int, index: int, watch: Watcher | None = None) -> TrialResult:
        rng = np.random.default_rng([seed, index])
        settings, robot = self._settings, self._stack.robot
        run = Lockstep(self._stack, int(rng.integers(2**31)))
        log, fell = DriveLog(run.truth), False
        run.observe(watch)
        run.perturbations.add_payload(settings.payload)
        run.start(self._driver.behavior.name)
        height = self._driver.policy.contract.commands.height[1] - settings.crouch
        metrics, charges, failure = dict[str, float](), [run.truth.charge], None
        commands, speeds = hard_commands(command_ranges(robot), rng), []
        for segment in range(max(round(60 * settings.minutes / SEGMENT_TIME), 1)):
            velocity = next(commands)
            run.send(topics.HEIGHT_COMMAND, height)
            for _ in range(round(SEGMENT_TIME / TRIAL_PERIOD)):
                run.send_velocity(velocity)
                run.run(TRIAL_PERIOD)
                fell |= run.truth.has_fallen()
                log.record()
            charges.append(run.truth.charge)
            speeds.append(abs(run.truth.base_velocity[0]))
            metrics["minutes"] = (segment + 1) * SEGMENT_TIME / 60
            if run.is_derated:
                metrics.setdefault("derated_after", metrics["minutes"])
            if fell or run.faults:
                causes = ["fell"] * fell + list(run.faults.values())
                failure = f"{'; '.join(causes)}, after {metrics['minutes']:.1f} min"
                break

        watts = -np.diff(charges) * robot.file.battery_capacity * 3600 / SEGMENT_TIME
        if settings.report and index == 0:
            write_plots(settings.report, log, SEGMENT_TIME / 60 * np.arange(1, len(charges)), watts)
        metrics |= {
            "peak_temperature": float(log.read()[2].max()),
            "mean_power": float(watts.mean()),
            "leg_coverage": log.coverage(robot.indices(robot.leg_joints).tolist()),
            "late_speed": float(np.mean(speeds[-15:])),  # at the ends of the last minute's segments
        }
        return TrialResult(failure, metrics)


def write_plots(path: Path, log: DriveLog, minutes: Floats, watts: Floats) -> None:
    """Saves one image of torque against speed, battery power, and winding temperatures."""
    from matplotlib.figure import Figure

    robot, (speed, torque, temperature) = log.robot, log.read()
    kinds: dict[str, list[int]] = {}
    for joint in np.argsort(-np.abs(speed * torque).mean(axis=0)):
        name = robot.joints[joint].removeprefix("left_").removeprefix("right_")
        kinds.setdefault(name, []).append(int(joint))
    figure = Figure((11, 7), layout="constrained")
    rows = figure.add_gridspec(2)
    top, bottom = figure.add_subfigure(rows[0]), figure.add_subfigure(rows[1])
    for axes, (name, joints) in zip(top.subplots(1, SHOWN), kinds.items(), strict=False):
        limits = robot.no_load_speed, robot.corner_speed, robot.peak_torque
        fastest, corner, peak = (figures[joints[0]] for figures in limits)
        extent = -fastest, fastest, -1.05 * peak, 1.05 * peak
        samples = speed[:, joints].ravel(), torque[:, joints].ravel()
        axes.hexbin(*samples, gridsize=45, bins="log", mincnt=1, extent=extent, linewidths=0)
        for sign in (1, -1):
            outline = sign * np.array([[-fastest, corner, fastest], [peak, peak, 0]])
            axes.plot(*outline, color="C3")
        axes.set_title(f"{name}: {log.coverage(joints):.0%} covered", parse_math=False)
        axes.set(xlabel="speed (rad/s)", ylabel="torque (N·m)")
    power, heat = bottom.subplots(1, 2)
    power.plot(minutes, watts, linewidth=0.8)
    power.set(xlabel="minutes", ylabel="power from the battery (W)", ylim=0)
    times = np.linspace(0, minutes[-1], len(temperature))
    for joint in np.argsort(-temperature.max(axis=0))[:6]:
        heat.plot(times, temperature[:, joint], label=robot.joints[joint], linewidth=1)
    heat.axhline(robot.max_temperature.min(), color="C3")
    heat.set(xlabel="minutes", ylabel="winding (°C)")
    heat.legend(fontsize=8)
    with replacing(path) as scratch:
        figure.savefig(scratch, dpi=90, format="png")
