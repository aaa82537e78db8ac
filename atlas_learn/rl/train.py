"""An RL training run: the loop over PPO iterations, checkpoints, warm starts and the export."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

import torch

from atlas_core.errors import AtlasError
from atlas_core.robot.imu import frame_on_base
from atlas_learn.envs.physics.backend import Backend
from atlas_learn.rl.checkpoint import FILE_NAME, Checkpoint, read_checkpoint
from atlas_learn.rl.export import load_weights, onnx_weights
from atlas_learn.rl.ppo_config import GPU_SIMULATIONS, GPU_STEPS, HORIZON
from atlas_learn.rl.run_context import RunContext
from atlas_learn.rl.runner import PpoRunner, actor_weights
from atlas_learn.rl.task import LOG_PREFIX, TaskBuilder, TaskSpec
from atlas_policy.contract import Contract
from atlas_policy.graph import Graph

CHECKPOINT_EVERY = 20  # iterations


@dataclass(frozen=True)
class RlRun:
    """The options of one `atlas train` of an RL task. None means the task's default."""

    folder: Path
    backend: Backend
    seed: int = 0
    simulations: int | None = None  # in each process
    steps: int | None = None  # in all, those of earlier attempts included
    minutes: float = math.inf  # for this attempt. Without `steps`, they also pace the run
    warm_start: Path | None = None  # a policy or a run's folder, in place of the task's


def train(spec: TaskSpec, run: RlRun, report: Callable[[str], None]) -> Path | None:
    """Train to the run's end, from its checkpoint if it has one.

    Returns the file to run, in the process that wrote it.
    """
    with RunContext(run.folder, run.backend.device, report) as context:
        trainer = RlTrainer(spec, run, context)
        if not context.group.is_main:
            trainer.train()
            return None
        trainer.save()  # shows an unwritable folder before any time is spent
        trainer.train()
        difference = trainer.save()
        report(f"exported {trainer.policy_path}, within {difference:.0e} of torch")
        return trainer.task.write_record(trainer.policy_path)


class RlTrainer:
    """Builds a task and its runner, resumes or warm-starts them, and trains."""

    def __init__(self, spec: TaskSpec, run: RlRun, context: RunContext) -> None:
        self._spec, self._run, self._context = spec, run, context
        self.policy_path = run.folder / f"{spec.name}.onnx"
        backend, group, saved = run.backend, context.group, context.load()
        usual = spec.steps * (GPU_STEPS if backend.on_gpu else 1)
        self._total = usual if run.steps is None else run.steps
        self._count = run.simulations or (GPU_SIMULATIONS if backend.on_gpu else spec.simulations)
        self._batch = HORIZON * self._count * group.size

        torch.set_num_threads(backend.threads)
        # For CUDA alone: some CPUs have TF32 too, and the export's check needs all the digits.
        torch.backends.cuda.matmul.allow_tf32 = backend.on_gpu
        simulations = f"{group.size * self._count:,} simulations"
        context.report(f"{simulations}, {backend.name} back end, {backend.device.type}")
        self._build(self._stage_at(context.steps / max(self._total, 1)))
        if saved:
            self._resume(saved)
        elif source := run.warm_start or spec.warm_start:
            self._warm_start(source)
        self._runner.begin()
        if not (saved or source):
            self._runner.pretrain()

    def train(self) -> None:
        """Iterate until the run has had its steps, or this attempt its minutes."""
        context, iterations, diverged = self._context, 0, 0.0
        first = min(context.steps / max(self._total, 1), 1.0)
        while context.steps < self._total and (used := context.time_used(self._run.minutes)) < 1:
            progress, started = context.steps / self._total, context.elapsed()
            if self._run.steps is None:
                progress = max(progress, first + (1 - first) * used)
            reached = progress
            if most := self._spec.compression:
                reached = min(progress, most * context.steps / self._total)
            if (stage := self._stage_at(reached)) is not self._stage:
                learned = self._runner.state()
                self._build(stage)
                self._runner.restore(learned)
                self._runner.begin()
            log = self._runner.iterate(progress)
            self.task.update_curriculum(log, reached)
            elapsed = context.elapsed() - started
            context.steps, context.seconds = context.steps + self._batch, context.seconds + elapsed
            context.log(log | {"ppo/steps_per_second": self._batch / elapsed})
            diverged += log["task/diverged"] * self._batch
            if (iterations := iterations + 1) % CHECKPOINT_EVERY == 0 and context.group.is_main:
                self.save()
                context.report(self._progress(self._batch / elapsed, log, round(diverged)))

    def save(self) -> float:
        """Write the policy, its record and the checkpoint. Returns the export's error.

        The export comes first, since it refuses weights that are not finite.
        """
        task, context = self.task, self._context
        provenance = {"task": task.name, "robot": self._spec.robot.file.name}
        provenance |= {"seed": str(self._run.seed), "steps": str(context.steps)}
        provenance |= {"minutes": f"{context.seconds / 60:.0f}"}
        recorded = {"provenance": provenance, "plant": task.plant.ranges}
        imu = None if task.contract.base_point else frame_on_base(self._spec.robot)
        contract = task.contract.model_copy(update=recorded | {"imu": imu})
        difference = task.export(self._runner.network, contract, self.policy_path)
        task.write_record(self.policy_path)
        context.save(task.contract.model_dump_json(), self._runner.state())
        return difference

    def _stage_at(self, progress: float) -> TaskBuilder:
        """A run that is paced by its minutes, or lengthened for a GPU, goes by its progress."""
        is_whole = self._run.steps is None
        return self._spec.task_after(
            progress * self._spec.steps if is_whole else self._context.steps
        )

    def _build(self, stage: TaskBuilder) -> None:
        group = self._context.group
        seed = (self._run.seed + self._context.steps) * group.size + group.rank
        torch.manual_seed(seed)
        self._stage, self.task = stage, stage(self._count, self._run.backend, seed)
        self._runner = PpoRunner(self.task, group)

    def _resume(self, saved: Checkpoint) -> None:
        """Ranges may be widened between attempts; what the policy senses and drives may not."""
        path, ours = self._run.folder / FILE_NAME, self.task.contract
        try:
            theirs = Contract.model_validate_json(saved.contract)
            if theirs.model_copy(update={"plant": ours.plant, "commands": ours.commands}) != ours:
                raise ValueError
            self._runner.restore(saved.learner)
        except (ValueError, KeyError, RuntimeError):
            raise AtlasError(
                f"{path} is of another task, robot or reference; choose a new folder"
            ) from None
        self._context.report(f"resuming at {saved.steps:,} steps")

    def _warm_start(self, source: Path) -> None:
        if source.suffix == ".onnx":
            Graph(source)  # it names what is wrong with a file
            stored = onnx_weights(source)
        elif (saved := self._context.group.broadcast(lambda: read_checkpoint(source))) is None:
            raise AtlasError(f"warm_start: {source} has no {FILE_NAME}")
        else:
            stored = actor_weights(saved.learner) if "ppo" in saved.learner else {}
        if not load_weights(self._runner.network, stored):
            raise AtlasError(
                f"{source}: its network is not of this task, or has not learned the same joints"
            )
        self._context.report(f"starting from the weights in {source}")

    def _progress(self, rate: float, log: Mapping[str, float], diverged: int) -> str:
        reward = sum(value for name, value in log.items() if name.startswith(LOG_PREFIX))
        steps, allowed = self._context.steps, self._run.minutes - self._context.elapsed() / 60
        left = max(min((self._total - steps) / rate / 60, allowed), 0)
        is_paced = self._run.steps is None and self._run.minutes < math.inf
        total = "" if is_paced else f" of {self._total / 1e6:g}"
        line = (
            f"{steps / 1e6:5.1f}{total} M steps  {rate:5.0f}/s  "
            f"{left:3.0f} min left  reward {reward:.2f}  {self.task.summary(log)}"
        )
        return f"{line}  {diverged} diverged" if diverged else line
