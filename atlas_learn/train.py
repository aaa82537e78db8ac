"""A training run: its folder, checkpoints, progress and the exported policy."""

import pickle
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch.utils.tensorboard import SummaryWriter

from atlas_core.errors import AtlasError, unknown
from atlas_core.files import replacing
from atlas_core.robot import Robot
from atlas_learn.export import export
from atlas_learn.learner import HORIZON, Learner
from atlas_learn.walk.task import WalkTask

TASKS = {"walk": WalkTask}
CHECKPOINT_VERSION = 1
CHECKPOINT_EVERY = 20  # iterations


@dataclass(frozen=True)
class Run:
    task: str
    folder: Path
    steps: int  # in all, those of earlier attempts included
    simulations: int
    threads: int
    seed: int


def train(run: Run, robot: Robot, report: Callable[[str], None]) -> Path:
    """Train until `run.steps`, going on from the folder's checkpoint if it has one."""
    if run.task not in TASKS:
        raise AtlasError(unknown("task", run.task, TASKS))
    checkpoint_path, policy_path = run.folder / "checkpoint.pt", run.folder / f"{run.task}.onnx"
    saved = _read_checkpoint(checkpoint_path) if checkpoint_path.exists() else None
    steps, seconds = (saved["steps"], saved["seconds"]) if saved else (0, 0.0)

    torch.set_num_threads(run.threads)
    torch.manual_seed(run.seed + steps)
    task = TASKS[run.task](robot, run.simulations, run.threads, run.seed + steps)
    learner = Learner(task)
    if saved:
        if saved["contract"] != task.contract.model_dump_json():
            raise AtlasError(f"{checkpoint_path} is of another task or robot; choose a new folder")
        learner.restore(saved["learner"])
        report(f"resuming at {steps:,} steps")

    def save() -> float:
        state = {"steps": steps, "seconds": seconds, "learner": learner.state()}
        state |= {"version": CHECKPOINT_VERSION, "contract": task.contract.model_dump_json()}
        with replacing(checkpoint_path) as scratch:
            torch.save(state, scratch)
        provenance = {"task": run.task, "robot": robot.file.name, "seed": str(run.seed)}
        provenance |= {"steps": str(steps), "minutes": f"{seconds / 60:.0f}"}
        contract = task.contract.model_copy(update={"provenance": provenance})
        return export(learner.network, contract, learner.recent_observations(), policy_path)

    difference = save()  # shows an unwritable folder before any time is spent
    batch = HORIZON * run.simulations
    with SummaryWriter(str(run.folder), purge_step=steps + 1) as curves:
        while steps < run.steps:
            started = time.monotonic()
            log = learner.iterate(steps / run.steps)
            elapsed = time.monotonic() - started
            steps, seconds = steps + batch, seconds + elapsed
            for name, value in (log | {"ppo/steps_per_second": batch / elapsed}).items():
                curves.add_scalar(name, value, steps)
            if steps // batch % CHECKPOINT_EVERY == 0 or steps >= run.steps:
                difference = save()
                report(_progress(steps, run.steps, batch / elapsed, log))
    report(f"exported {policy_path}, within {difference:.0e} of torch")
    return policy_path


def _progress(steps: int, total: int, rate: float, log: dict[str, float]) -> str:
    reward = sum(value for name, value in log.items() if name.startswith("reward/"))
    return (
        f"{steps / 1e6:5.1f} of {total / 1e6:g} M steps  {rate:5.0f}/s  "
        f"{max(total - steps, 0) / rate / 60:3.0f} min left  reward {reward:.2f}  "
        f"level {log['task/level']:.2f}  falls {log['task/falls_per_minute']:.1f}/min  "
        f"velocity error {log['task/velocity_error']:.2f} m/s"
    )


def _read_checkpoint(path: Path) -> dict[str, Any]:
    try:
        saved = torch.load(path, weights_only=True)
    except (RuntimeError, OSError, EOFError, KeyError, pickle.UnpicklingError):
        raise AtlasError(
            f"{path}: not a readable checkpoint; move it away to start afresh"
        ) from None
    if not isinstance(saved, dict) or saved.get("version") != CHECKPOINT_VERSION:
        raise AtlasError(f"{path}: not a checkpoint of version {CHECKPOINT_VERSION}")
    return saved
