"""What the scenarios of whole-body control share: streaming pose targets, and judging each tick."""

import math
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Generic, TypeVar

import mujoco
import numpy as np
from pydantic import Field

from atlas_core.errors import AtlasError
from atlas_core.files import Record
from atlas_core.msgs import topics
from atlas_core.msgs.types import ODOM, Mode, PoseTarget
from atlas_core.timing import Every
from atlas_eval.trial import TRIAL_PERIOD, EvalRequest, TrialFailure, TrialResult
from atlas_sim.ground_truth import Pose
from atlas_sim.perturbations import randomize_masses
from atlas_sim.plant import SpecEdit
from atlas_stack.lockstep import Lockstep, Watcher
from atlas_stack.preflight import preflight
from atlas_stack.stack import Stack

TARGET_PERIOD = 1 / 30  # s
SETTLING_TIME = 1.0  # s of standing before the first target


class WholeBodySettings(Record):
    """The `--set` keys that every scenario of whole-body control takes."""

    mass_error: float = Field(default=0.1, ge=0, le=0.5)  # share; see `randomize_masses`


S = TypeVar("S", bound=WholeBodySettings)


class WholeBodyRun(Lockstep):
    """A lockstep run that streams pose targets, and fails on a fall, a collision or a fault.

    `odom` starts out equal to the simulator's world, so a target is sent and judged in one frame.
    """

    def __init__(self, stack: Stack, rng: np.random.Generator, edit_spec: SpecEdit) -> None:
        super().__init__(stack, int(rng.integers(2**31)), edit_spec)
        self.rng = rng
        self.targets: dict[str, Pose] = {}  # streamed for as long as they are here
        self.frame = ODOM
        self.samples = defaultdict[str, list[float]](list)  # each metric is the mean of its own
        self._targets_due = Every(TARGET_PERIOD)

    def start(self, behavior: str) -> None:
        if not (reply := self.try_start(behavior)).success:
            raise TrialFailure(reply.message)

    def periods(self, seconds: float) -> Iterator[float]:
        """Runs for this long, and yields the elapsed time after each `TRIAL_PERIOD`."""
        for period in range(1, max(round(seconds / TRIAL_PERIOD), 1) + 1):
            for _ in range(round(TRIAL_PERIOD / self.robot.period)):
                if self._targets_due(self.time):
                    self._send_targets()
                self.step()
                if failure := self.truth.fall_or_collision():
                    raise TrialFailure(failure)
            if status := self.failed_behavior:
                raise TrialFailure(f"{status.name} {status.message}")
            yield period * TRIAL_PERIOD

    def wait(self, seconds: float) -> None:
        for _ in self.periods(seconds):
            pass

    def feet_are_down(self) -> bool:
        return all(map(self.truth.is_on_floor, topics.FEET))

    def errors(self, parts: tuple[str, ...]) -> tuple[float, float]:
        """Returns the worst distance (m) and angle (degrees) of these parts from their targets."""
        errors = [self.truth.pose(part).errors(self.targets[part]) for part in parts]
        distance, angle = np.max(errors, axis=0).tolist()
        return distance, math.degrees(angle)

    def _send_targets(self) -> None:
        for part, pose in self.targets.items():
            self.send(topics.POSE_TARGETS[part], PoseTarget(self.time, self.frame, *pose))


class WholeBodyTrial(ABC, Generic[S]):
    """The base of a scenario that starts `whole_body`, lets it settle, and runs a script."""

    settings_type: type[S]
    parts: tuple[str, ...]  # that the robot must take targets for
    units: Mapping[str, str]

    def __init__(self, request: EvalRequest) -> None:
        self.settings = request.settings(self.settings_type)
        self._stack = preflight(request.options)
        if missing := [part for part in self.parts if part not in self._stack.robot.target_frames]:
            raise AtlasError(
                f"{request.name} needs a robot whose file has {', '.join(missing)} under 'targets'"
            )
        if Mode.WHOLE_BODY not in self._stack.behaviors:
            path = self._stack.robot.path
            raise AtlasError(f"{request.name} needs the behavior whole_body, which {path} lacks")

    def build(self, spec: mujoco.MjSpec) -> None:
        """Adds the scenario's own objects to the scene. Most have none."""

    @abstractmethod
    def script(self, run: WholeBodyRun) -> None:
        """Sends the targets and judges the outcome. It raises a `TrialFailure`, or succeeds."""

    def run(self, seed: int, index: int, watch: Watcher | None = None) -> TrialResult:
        rng, failure = np.random.default_rng([seed, index]), None
        edit = randomize_masses(self._stack.robot, self.settings.mass_error, rng, then=self.build)
        run = WholeBodyRun(self._stack, rng, edit)
        run.observe(watch)
        try:
            run.start(Mode.WHOLE_BODY)
            run.wait(SETTLING_TIME)
            self.script(run)
        except TrialFailure as error:
            failure = f"{error}, after {run.time:.1f} s"
        metrics = {name: float(np.mean(seen)) for name, seen in run.samples.items()}
        return TrialResult(failure, metrics)
