"""A training run: its folder, checkpoints, progress and the exported policy."""

import math
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import torch
from torch.utils.tensorboard import SummaryWriter

from atlas_core.errors import AtlasError
from atlas_learn.envs.physics.backend import Backend
from atlas_learn.rl.checkpoint import (
    FILE_NAME,
    Checkpoint,
    locked,
    read_checkpoint,
    write_checkpoint,
)
from atlas_learn.rl.distributed import ProcessGroup, process_group
from atlas_learn.rl.export import export, load_onnx_weights
from atlas_learn.rl.runner import HORIZON, PpoRunner
from atlas_learn.rl.task import LOG_PREFIX
from atlas_learn.tasks.registry import TaskSpec
from atlas_policy.contract import Contract

CHECKPOINT_EVERY = 20  # iterations
GPU_SIMULATIONS = 4096
GPU_STEPS = 3  # times as many as on a CPU, since larger batches give fewer updates


@dataclass(frozen=True)
class RlRun:
    folder: Path
    backend: Backend
    seed: int = 0
    simulations: int | None = None  # in each process
    steps: int | None = None  # in all, those of earlier attempts included
    minutes: float | None = None  # for this attempt. Without `steps`, they also pace the run
    warm_start: Path | None = None  # a policy or a run's folder, in place of the lesson's


def train(spec: TaskSpec, run: RlRun, report: Callable[[str], None]) -> Path | None:
    """Train to the run's end, from its checkpoint if it has one.

    Returns the file to run, in the process that wrote it.
    """
    with process_group(run.backend.device) as group, ExitStack() as resources:
        if not group.is_main:
            RlTrainer(spec, run, group, lambda _: None).train(lambda *_: None)
            return None
        resources.enter_context(locked(run.folder))  # before the checkpoint is read
        trainer = RlTrainer(spec, run, group, report)
        trainer.save()  # shows an unwritable folder before any time is spent
        curves = SummaryWriter(str(run.folder), purge_step=trainer.steps + 1)
        trainer.train(resources.enter_context(curves).add_scalar)
        difference = trainer.save()
        report(f"exported {trainer.policy_path}, within {difference:.0e} of torch")
        return trainer.task.write_record(trainer.policy_path)


class RlTrainer:
    def __init__(
        self, spec: TaskSpec, run: RlRun, group: ProcessGroup, report: Callable[[str], None]
    ) -> None:
        self._began = time.monotonic()
        self._spec, self._run, self._group, self._report = spec, run, group, report
        self.policy_path, backend = run.folder / f"{spec.name}.onnx", run.backend
        saved = group.broadcast(lambda: read_checkpoint(run.folder))
        self.steps, self._seconds = (saved.steps, saved.seconds) if saved else (0, 0.0)
        self._total = run.steps or spec.steps * (GPU_STEPS if backend.on_gpu else 1)
        count = run.simulations or (GPU_SIMULATIONS if backend.on_gpu else spec.simulations)
        self._batch = HORIZON * count * group.size

        seed = (run.seed + self.steps) * group.size + group.rank
        torch.set_num_threads(backend.threads)
        # For CUDA alone: some CPUs have TF32 too, and the export's check needs all the digits.
        torch.backends.cuda.matmul.allow_tf32 = backend.on_gpu
        torch.manual_seed(seed)
        report(
            f"{group.size * count:,} simulations, {backend.name} back end, {backend.device.type}"
        )
        self.task = spec.task(count, backend, seed)
        self._runner = PpoRunner(self.task, group)
        if saved:
            self._resume(saved)
        elif source := run.warm_start or spec.warm_start:
            self._warm_start(source)

    def train(self, plot: Callable[[str, float, int], None]) -> None:
        first, iterations, diverged = min(self.steps / self._total, 1.0), 0, 0.0
        while self.steps < self._total and (used := self._time_used()) < 1:
            progress = self.steps / self._total
            if self._run.steps is None:
                progress = max(progress, first + (1 - first) * used)
            started = time.monotonic()
            log = self._runner.iterate(progress)
            elapsed = time.monotonic() - started
            if not all(map(math.isfinite, log.values())):
                raise AtlasError(f"learning went non-finite; {FILE_NAME} is from before that")
            self.steps, self._seconds = self.steps + self._batch, self._seconds + elapsed
            diverged += log["task/diverged"] * self._batch
            for name, value in (log | {"ppo/steps_per_second": self._batch / elapsed}).items():
                plot(name, value, self.steps)
            if (iterations := iterations + 1) % CHECKPOINT_EVERY == 0 and self._group.is_main:
                self.save()
                self._report(self._progress(self._batch / elapsed, log, round(diverged)))

    def save(self) -> float:
        """The export comes first, since it refuses weights that are not finite."""
        task, run = self.task, self._run
        provenance = {"task": task.name, "robot": self._spec.robot.file.name}
        provenance |= {"seed": str(run.seed), "steps": str(self.steps)}
        provenance |= {"minutes": f"{self._seconds / 60:.0f}"}
        recorded = {"provenance": provenance, "plant": task.plant.ranges}
        contract = task.contract.model_copy(update=recorded)
        graph, samples = task.exportable(self._runner.network)
        difference = export(graph, contract, samples, self.policy_path, task.metadata())
        for name, (twin, metadata) in task.mirrored_policies(graph).items():
            export(twin, contract, samples, self.policy_path.with_stem(name), metadata)
        task.write_record(self.policy_path)
        checkpoint = Checkpoint(
            version=1,
            contract=task.contract.model_dump_json(),
            steps=self.steps,
            seconds=self._seconds,
            learner=self._runner.state(),
        )
        write_checkpoint(run.folder, checkpoint)
        return difference

    def _resume(self, saved: Checkpoint) -> None:
        """Ranges may be widened between attempts; what the policy senses and drives may not."""
        path, ours = self._run.folder / FILE_NAME, self.task.contract
        try:
            theirs = Contract.model_validate_json(saved.contract)
            if theirs.model_copy(update={"plant": ours.plant}) != ours:
                raise ValueError
            self._runner.restore(saved.learner)
        except (ValueError, KeyError, RuntimeError):
            raise AtlasError(
                f"{path} is of another task, robot or reference; choose a new folder"
            ) from None
        self._report(f"resuming at {self.steps:,} steps")

    def _warm_start(self, source: Path) -> None:
        if source.suffix == ".onnx":
            load_onnx_weights(self._runner.network, source)
        else:
            self._warm_start_from_run(source)
        self._report(f"starting from the weights in {source}")

    def _warm_start_from_run(self, folder: Path) -> None:
        if (saved := self._group.broadcast(lambda: read_checkpoint(folder))) is None:
            raise AtlasError(f"warm_start: {folder} has no {FILE_NAME}")
        try:
            self._runner.load_actor(saved.learner)
        except (KeyError, RuntimeError):
            raise AtlasError(
                f"warm_start: {folder} is not of a tracking run that learned the same joints"
            ) from None

    def _time_used(self) -> float:
        """As a share of the limit, and the same in every process, so that they stop together."""
        used = (time.monotonic() - self._began) / (60 * (self._run.minutes or math.inf))
        return float(self._group.mean(torch.tensor(used, device=self._run.backend.device)))

    def _progress(self, rate: float, log: Mapping[str, float], diverged: int) -> str:
        reward = sum(value for name, value in log.items() if name.startswith(LOG_PREFIX))
        allowed = (self._run.minutes or math.inf) - (time.monotonic() - self._began) / 60
        left = max(min((self._total - self.steps) / rate / 60, allowed), 0)
        line = (
            f"{self.steps / 1e6:5.1f} of {self._total / 1e6:g} M steps  {rate:5.0f}/s  "
            f"{left:3.0f} min left  reward {reward:.2f}  {self.task.summary(log)}"
        )
        return f"{line}  {diverged} diverged" if diverged else line
