"""What a policy is asked to do under a stress, through the whole stack in lockstep."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from atlas_core.arrays import Floats
from atlas_core.msgs import topics
from atlas_core.rotations import heading, in_heading_frame
from atlas_eval.check.stress import Stress
from atlas_eval.evaluation import stack_for
from atlas_eval.scenarios.tracking import TrackingSettings, TrackingTrial
from atlas_eval.trial import TRIAL_PERIOD, EvalRequest
from atlas_sim.command_ranges import WALKING, command_ranges
from atlas_sim.course import COURSE_KEY
from atlas_sim.perturbations import Perturbations, Shove
from atlas_stack.lockstep import Lockstep

PACE = np.array([0.5, 0.3, 0.5])  # m/s, m/s and rad/s, or as much as the policy's ranges allow
STEADY_TIME = 2.0  # s over which a velocity is averaged
START_TIME, STOP_TIME = 0.3, 1.2  # s of standing in a short trial


@dataclass(frozen=True)
class Spell:
    name: str
    seconds: float
    command: Floats


@dataclass(frozen=True)
class Attempt:
    failure: str | None
    measure: float  # see `Exercise.measured`; not a number after a failure
    velocities: Floats  # a row for each look, as `GroundTruth.base_velocity` has it
    steady: list[Floats]  # the mean at the end of each spell that it completed
    load: Floats  # of each joint: RMS torque over what it can hold for ever
    fell: bool = False


class Exercise:
    """A steered policy starts, goes forward and stops. Any other plays its motion, or just runs."""

    def __init__(self, request: EvalRequest) -> None:
        self.stack = stack = stack_for(request)
        skill = stack.loaded[topics.POLICY][0]
        self.behavior, self.policy, self.robot = skill.behavior, skill.policy, stack.robot
        self.carries = self.robot.is_carried_by(self.behavior.policy_groups)
        self.duration, ranges = self.policy.contract.duration, self.policy.contract.commands
        self.is_steered = self.carries and self.duration is None
        lowest, highest = np.array([ranges.forward, ranges.sideways, ranges.turn]).T
        pace = np.minimum(PACE, command_ranges(self.robot).fastest)  # wheels do not go sideways
        self._paces = np.diag(np.minimum(pace, highest)), np.diag(np.maximum(-pace, lowest))
        self.tracking = None
        self.measured = "off the command (m/s)" if self.is_steered else "greatest tilt (rad)"
        if COURSE_KEY in self.policy.metadata:
            self.tracking, self.measured = TrackingTrial.of(stack, request), "limb error (m)"

    def short(self) -> list[Spell]:
        if not self.is_steered:
            # It ends just before a motion does, since nothing may be there to take over.
            return [Spell("running", (self.duration or 5.0) - 2 * TRIAL_PERIOD, np.zeros(3))]
        forward = Spell("forward", WALKING.settling_time + STEADY_TIME, self._paces[0][0])
        return [
            Spell("start", START_TIME, np.zeros(3)),
            forward,
            Spell("stop", STOP_TIME, np.zeros(3)),
        ]

    def tour(self) -> list[Spell]:
        """Each kind of command that it takes."""
        if not self.is_steered:
            return self.short()
        (forward, left, turn), (backward, _, _) = self._paces
        moves = {"forward": forward, "turning": turn, "sideways": left, "backward": backward}
        moves = {name: command for name, command in moves.items() if command.any()}
        seconds = command_ranges(self.robot).settling_time + STEADY_TIME
        return [
            Spell(name, seconds, command)
            for name, command in (moves | {"standing": np.zeros(3)}).items()
        ]

    def attempt(self, stress: Stress, seed: int, spells: Sequence[Spell]) -> Attempt:
        logging.disable()  # faults are meant to happen here, and the attempt names them
        try:
            if self.tracking:
                return self._track(self.tracking, stress, seed)
            return self._follow(spells, stress, seed)
        finally:
            logging.disable(logging.NOTSET)

    def _follow(self, spells: Sequence[Spell], stress: Stress, seed: int) -> Attempt:
        run = Lockstep(self.stack, seed)
        stress.apply(run)
        perturbations, send = Perturbations(run.plant), run.bus.publisher(topics.VELOCITY_COMMAND)
        base = run.plant.data.body(self.robot.urdf.base)
        faults = run.controller.controller.supervisor.faults
        # Somewhere in a stride, with time left to fall.
        moment = np.random.default_rng(seed).uniform(0.3, 0.45) * sum(s.seconds for s in spells)
        shove = Shove(moment, stress.push * stress.towards)
        velocities: list[Floats] = [np.zeros(3)]
        torques, steady, tilt = [run.plant.torque.copy()], list[Floats](), 0.0

        def ended(failure: str | None, measure: float = math.nan) -> Attempt:
            load = np.sqrt(np.mean(np.square(torques), axis=0)) / self.robot.continuous_torque
            return Attempt(failure, measure, np.array(velocities), steady, load)

        if not (reply := run.bus.call(topics.start_service(self.behavior.name))).success:
            return ended(reply.message)
        for spell in spells:
            for _ in range(round(spell.seconds / TRIAL_PERIOD)):
                time = len(torques) * TRIAL_PERIOD
                send(spell.command)
                if stress.push:
                    perturbations.push(in_heading_frame(shove.force(time), -heading(base.xquat)))
                run.run(TRIAL_PERIOD)
                torques.append(run.plant.torque.copy())
                if self.carries:
                    velocities.append(run.truth.base_velocity)
                    tilt = max(tilt, run.truth.tilt)
                if "fall" in faults or (self.is_steered and run.truth.has_fallen()):
                    return replace(ended(f"fell after {time:.1f} s"), fell=True)
                for fault, cause in faults.items():
                    return ended(f"{fault} after {time:.1f} s: {cause}")
            steady.append(np.mean(velocities[-round(STEADY_TIME / TRIAL_PERIOD) :], axis=0))
        longest = int(np.argmax([spell.seconds for spell in spells]))
        error = math.hypot(*(steady[longest] - spells[longest].command)[:2])
        return ended(None, error if self.is_steered else tilt)

    def _track(self, trial: TrackingTrial, stress: Stress, seed: int) -> Attempt:
        """Its trial draws a push's side and time, and each direction gets another draw."""
        settings = TrackingSettings(stroll=0, mass_error=0, shove=stress.push)
        trial = replace(trial, settings=settings, prepare=stress.apply)
        outcome = trial.run(seed, round(math.degrees(stress.direction)))
        error = math.nan if outcome.failure else outcome.metrics.get("limb_error", math.nan)
        return Attempt(outcome.failure, error, np.zeros((1, 3)), [], np.zeros(1))


exercise_for = cache(Exercise)  # each process loads the files once
