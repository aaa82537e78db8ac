"""The scenario `endurance`: hard driving until the windings are hot, without a fall or a fault."""

import os
from dataclasses import replace

import numpy as np

from atlas_core.errors import AtlasError
from atlas_core.msgs import topics
from atlas_eval.trial import TRIAL_PERIOD, EvalRequest, TrialResult, Watcher
from atlas_sim.endurance import LEG_TIME, EnduranceSettings, Gauges, hard_course
from atlas_sim.perturbations import Perturbations
from atlas_sim.walk_trial import WalkJudge, command_ranges
from atlas_stack.lockstep import Lockstep
from atlas_stack.preflight import preflight


class EnduranceTrial:
    units = {"minutes": "driven", "derated_after": "min", "peak_temperature": "°C"}
    units |= {"mean_power": "W", "leg_coverage": "of torque and speed", "late_speed": "m/s"}

    def __init__(self, request: EvalRequest) -> None:
        self._settings = request.settings(EnduranceSettings)
        self._stack = preflight(replace(request.options, configuration="wheeled"))
        skills = [skill for skill in self._stack.skills[topics.POLICY] if skill.behavior.balances]
        if not skills:
            raise AtlasError(f"{self._stack.robot.path}: no shipped behavior drives this robot")
        self._skill = skills[0]
        if report := self._settings.report:  # so that neither fails only after the trial
            import atlas_sim.endurance_plots  # noqa: F401

            if report.suffix.lower() != ".png":
                raise AtlasError(f"{report}: the report's name must end in .png")
            if not os.access(report.parent, os.W_OK):
                raise AtlasError(f"cannot write {report}: its folder is missing or read-only")

    def run(self, seed: int, index: int, watch: Watcher = lambda _: None) -> TrialResult:
        rng = np.random.default_rng([seed, index])
        settings, robot = self._settings, self._stack.robot
        run = Lockstep(self._stack, int(rng.integers(2**31)))
        perturbations, gauges, judge = Perturbations(run.plant), Gauges(run.truth), WalkJudge()
        controller = run.controller.controller
        send_velocity = run.bus.publisher(topics.VELOCITY_COMMAND)
        perturbations.add_payload(settings.payload)
        run.start(self._skill.behavior.name)
        height = self._skill.policy.contract.commands.height[1] - settings.crouch
        metrics, charges, failure = dict[str, float](), [run.plant.charge], None
        course, speeds = hard_course(command_ranges(robot), rng), []
        for leg in range(max(round(60 * settings.minutes / LEG_TIME), 1)):
            judge.commanded(leg * LEG_TIME, velocity := next(course))
            run.bus.publisher(topics.HEIGHT_COMMAND)(height)
            for _ in range(round(LEG_TIME / TRIAL_PERIOD)):
                send_velocity(velocity)
                run.run(TRIAL_PERIOD)
                judge.watch(leg * LEG_TIME, run.truth)
                gauges.look()
                watch(run.plant)
            charges.append(run.plant.charge)
            speeds.append(abs(run.truth.base_velocity[0]))
            metrics["minutes"] = (leg + 1) * LEG_TIME / 60
            if controller.limiter.derated():
                metrics.setdefault("derated_after", metrics["minutes"])
            if judge.fell or controller.supervisor.faults:
                causes = ["fell"] * judge.fell + list(controller.supervisor.faults.values())
                failure = f"{'; '.join(causes)}, after {metrics['minutes']:.1f} min"
                break

        watts = -np.diff(charges) * robot.file.battery_capacity * 3600 / LEG_TIME
        if settings.report and index == 0:
            from atlas_sim.endurance_plots import write_plots

            write_plots(settings.report, gauges, LEG_TIME / 60 * np.arange(1, len(charges)), watts)
        metrics |= {
            "peak_temperature": float(gauges.read()[2].max()),
            "mean_power": float(watts.mean()),
            "leg_coverage": gauges.coverage(robot.indices(robot.leg_joints).tolist()),
            "late_speed": float(np.mean(speeds[-15:])),  # at the ends of the last minute's legs
        }
        return TrialResult(failure, metrics)


SCENARIOS = {"endurance": EnduranceTrial}
