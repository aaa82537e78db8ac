"""What the trials of whole-body control share: a run that is given targets, and is watched."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Generic, TypeVar

import mujoco
import numpy as np
from pydantic import Field

from atlas_core.errors import AtlasError
from atlas_core.files import Record
from atlas_core.msgs import topics
from atlas_core.msgs.types import ODOM, Mode, PoseTarget
from atlas_core.timing import Every
from atlas_eval.trial import TRIAL_PERIOD, EvalRequest, TrialResult, Watcher
from atlas_sim.ground_truth import Pose
from atlas_sim.perturbations import randomize_masses
from atlas_sim.plant import SpecEdit
from atlas_stack.lockstep import Lockstep
from atlas_stack.preflight import preflight
from atlas_stack.stack import Stack

TARGET_PERIOD = 1 / 30  # s
SETTLING_TIME = 1.0  # s of standing before the first target


class WholeBodySettings(Record):
    mass_error: float = Field(default=0.1, ge=0, le=0.5)  # share by which each link may be off


S = TypeVar("S", bound=WholeBodySettings)


class TrialFailure(Exception):
    """Ends a trial."""


class WholeBodyRun:
    """`odom` starts out as the simulator's world, so targets are sent and judged as one."""

    def __init__(self, lockstep: Lockstep, rng: np.random.Generator, watch: Watcher) -> None:
        self.lockstep, self.rng, self._watch = lockstep, rng, watch
        self.plant, self.truth = lockstep.plant, lockstep.truth
        self.targets: dict[str, Pose] = {}  # streamed for as long as they are here
        self.frame = ODOM
        self.samples = defaultdict[str, list[float]](list)  # each metric is the mean of its own
        self._send = {part: lockstep.bus.publisher(t) for part, t in topics.POSE_TARGETS.items()}
        self._targets_due = Every(TARGET_PERIOD)

    def start(self, behavior: str) -> None:
        try:
            self.lockstep.start(behavior)
        except AtlasError as refusal:
            raise TrialFailure(str(refusal)) from None

    def looks(self, seconds: float) -> Iterator[float]:
        """Let time pass, and stop for a look once a `TRIAL_PERIOD`. Every tick is judged."""
        run = self.lockstep
        for look in range(1, max(round(seconds / TRIAL_PERIOD), 1) + 1):
            for _ in range(round(TRIAL_PERIOD / self.plant.robot.period)):
                if self._targets_due(run.time):
                    for part, pose in self.targets.items():
                        self._send[part](PoseTarget(run.time, self.frame, *pose))
                run.step()
                if mishap := self.truth.fall_or_collision():
                    raise TrialFailure(mishap)
            self._watch(self.plant)
            status = run.bus.latest[topics.BEHAVIOR_STATUS.name]
            if status.values["state"] == "failed":
                raise TrialFailure(f"{status.name} {status.message}")
            yield look * TRIAL_PERIOD

    def wait(self, seconds: float) -> None:
        for _ in self.looks(seconds):
            pass

    def errors(self, parts: tuple[str, ...]) -> tuple[float, float]:
        """The worst distance (m) and angle (degrees) of these parts from their targets."""
        errors = [self.truth.pose(part).errors(self.targets[part]) for part in parts]
        distance, angle = np.max(errors, axis=0).tolist()
        return distance, math.degrees(angle)


@dataclass(frozen=True)
class WholeBodyScenario(Generic[S]):
    """`script` raises a `TrialFailure`, or succeeds."""

    script: Callable[[WholeBodyRun, S], None]
    settings: type[S]
    parts: tuple[str, ...]  # that the robot must take targets for
    units: Mapping[str, str]
    edit_spec: Callable[[S], SpecEdit] | None = None

    def __call__(self, request: EvalRequest) -> "WholeBodyTrial[S]":
        settings, stack = request.settings(self.settings), preflight(request.options)
        if missing := [part for part in self.parts if part not in stack.robot.target_frames]:
            raise AtlasError(
                f"{request.name} needs a robot whose file has {', '.join(missing)} under 'targets'"
            )
        return WholeBodyTrial(self, settings, stack)


@dataclass(frozen=True)
class WholeBodyTrial(Generic[S]):
    scenario: WholeBodyScenario[S]
    settings: S
    stack: Stack

    @property
    def units(self) -> Mapping[str, str]:
        return self.scenario.units

    def run(self, seed: int, index: int, watch: Watcher = lambda _: None) -> TrialResult:
        rng, failure = np.random.default_rng([seed, index]), None

        def edit_spec(spec: mujoco.MjSpec) -> None:
            randomize_masses(spec, self.stack.robot, self.settings.mass_error, rng)
            if self.scenario.edit_spec:
                self.scenario.edit_spec(self.settings)(spec)

        run = WholeBodyRun(Lockstep(self.stack, int(rng.integers(2**31)), edit_spec), rng, watch)
        try:
            run.start(Mode.WHOLE_BODY)
            run.wait(SETTLING_TIME)
            self.scenario.script(run, self.settings)
        except TrialFailure as error:
            failure = f"{error}, after {run.lockstep.time:.1f} s"
        return TrialResult(
            failure, {name: float(np.mean(seen)) for name, seen in run.samples.items()}
        )
