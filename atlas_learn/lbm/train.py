"""An LBM's training run: resumable, on a CPU or on the GPUs that `torchrun` gives it."""

import copy
import math
import os
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
import torch
from torch.nn.parallel import DistributedDataParallel
from torch.utils.tensorboard import SummaryWriter

from atlas_core.errors import AtlasError, unknown
from atlas_learn.lbm.dataloader import DatasetMix
from atlas_learn.lbm.export import PACE, Ancestor, example_inputs, export
from atlas_learn.lbm.muon import MuonWithAdamW
from atlas_learn.lbm.network import LbmNetwork
from atlas_learn.lbm.sizes import SIZES
from atlas_learn.rl.checkpoint import (
    FILE_NAME,
    Checkpoint,
    locked,
    read_checkpoint,
    write_checkpoint,
)
from atlas_learn.rl.distributed import ProcessGroup, process_group
from atlas_policy.lbm.contract import LbmContract
from atlas_policy.lbm.text import DEFAULT_ENCODER, TextEncoder

WARM_UP = 100  # steps
EMA_DECAY = 0.998  # of the weights that are exported, a step
MEMORY_SHARE = 0.3  # of the machine's, for the episodes of all processes
REPORT_EVERY, SAVE_TIME = 100, 120.0  # steps, and s


@dataclass(frozen=True)
class LbmRun:
    folder: Path
    data: Sequence[tuple[Path, float]]  # datasets, with their weights
    device: torch.device
    size: str = "tiny"
    steps: int = 4500  # in all, those of earlier attempts included
    batch: int = 192  # in each process
    minutes: float = math.inf  # for this attempt
    seed: int = 0
    text_encoder: str = DEFAULT_ENCODER
    half: bool = False  # export in float16, for a GPU
    warm_start: Path | None = None  # an exported LBM, whose size and text encoder then hold


def train(run: LbmRun, report: Callable[[str], None]) -> Path | None:
    """Returns the exported model, in the process that wrote it."""
    ancestor = Ancestor(run.warm_start) if run.warm_start else None
    if ancestor:
        size = ancestor.contract.provenance.get("size", run.size)
        run = replace(run, size=size, text_encoder=ancestor.contract.text_encoder)
    if run.size not in SIZES:
        raise AtlasError(unknown("size", run.size, SIZES))
    with process_group(run.device) as group, ExitStack() as resources:
        if not group.is_main:
            LbmTrainer(run, group, lambda _: None, ancestor).train(lambda *_: None)
            return None
        resources.enter_context(locked(run.folder))
        trainer = LbmTrainer(run, group, report, ancestor)
        curves = SummaryWriter(str(run.folder), purge_step=trainer.steps + 1)
        trainer.train(resources.enter_context(curves).add_scalar)
        trainer.save()
        return trainer.export()


class LbmTrainer:
    def __init__(
        self,
        run: LbmRun,
        group: ProcessGroup,
        report: Callable[[str], None],
        ancestor: Ancestor | None,
    ) -> None:
        self._run, self._group, self._report, self._size = run, group, report, SIZES[run.size]
        self._began, self._pixels = time.monotonic(), (self._size.pixels,) * 2
        encoder = TextEncoder(run.text_encoder, download=True)
        self._inherited = inherited = ancestor.contract if ancestor else None
        memory, bodies = MEMORY_SHARE * _memory() / group.size, inherited and inherited.embodiments
        self._mix = mix = DatasetMix(run.data, self._pixels, encoder, memory, bodies or ())
        saved = group.broadcast(lambda: read_checkpoint(run.folder))
        self.steps, self._seconds = (saved.steps, saved.seconds) if saved else (0, 0.0)
        self._rng = np.random.default_rng([run.seed, self.steps, group.rank])
        torch.manual_seed(int(self._rng.integers(2**31)))
        statistics = {name: torch.tensor(x).float() for name, x in mix.statistics().items()}
        text_width = len(next(iter(mix.prompts.values())))
        network = LbmNetwork(self._size, len(mix.cameras), text_width, statistics)
        if ancestor:
            ancestor.bequeath(network)
        self.network = network.to(run.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._ddp: torch.nn.Module = network
        if group.size > 1:  # this gives every process the first one's weights
            self._ddp = DistributedDataParallel(network)
        self._average = copy.deepcopy(network).requires_grad_(False)
        self._optimiser = MuonWithAdamW(network)
        weights = sum(map(torch.numel, network.parameters()))
        report(
            f"{weights / 1e6:.1f} M weights, {mix.episodes} episodes, {len(mix.prompts)} prompts"
        )
        if saved:
            self._resume(saved)

    def train(self, plot: Callable[[str, float, int], None]) -> None:
        run, losses = self._run, []
        reported = saved = time.monotonic()
        while self.steps < run.steps and not self._is_time_up():
            losses.append(self._step())
            if self.steps % REPORT_EVERY and self.steps < run.steps:
                continue
            loss, goal = self._group.mean(torch.stack(losses).mean(0)).tolist()
            now = time.monotonic()
            if not math.isfinite(loss + goal):
                raise AtlasError(f"learning went non-finite; {FILE_NAME} is from before that")
            plot("loss", loss, self.steps)
            plot("goal_loss", goal, self.steps)
            pace, reported, losses = (now - reported) / len(losses), now, []
            left = (run.steps - self.steps) * pace / 60
            self._report(
                f"{self.steps:7} of {run.steps} steps  {left:4.0f} min left  "
                f"loss {loss:.4f}, of the goal {goal:.4f}"
            )
            if self._group.is_main and now - saved > SAVE_TIME:
                self.save()
                saved = now

    def save(self) -> None:
        if not all(weights.isfinite().all() for weights in self.network.parameters()):
            raise AtlasError(f"learning went non-finite; {FILE_NAME} is from before that")
        parts = {"network": self.network, "average": self._average, "optimiser": self._optimiser}
        checkpoint = Checkpoint(
            version=1,
            contract=self._identity(),
            steps=self.steps,
            seconds=self._seconds + time.monotonic() - self._began,
            learner={name: part.state_dict() for name, part in parts.items()}
            | {"data": self._mix.fingerprint},
        )
        write_checkpoint(self._run.folder, checkpoint)

    def export(self) -> Path:
        run, mix, path = self._run, self._mix, self._run.folder / "lbm.onnx"
        facts = {"size": run.size, "steps": self.steps, "episodes": mix.episodes, "seed": run.seed}
        prompts = {text: x.astype(float).round(5).tolist() for text, x in mix.prompts.items()}
        if inherited := self._inherited:
            prompts = inherited.prompts | prompts
            facts |= {f"before_{name}": fact for name, fact in inherited.provenance.items()}
        contract = LbmContract(
            version=1,
            embodiments=mix.embodiments,
            image_size=self._pixels,
            text_encoder=run.text_encoder,
            prompts=prompts,
            provenance={name: str(fact) for name, fact in facts.items()},
        )
        inputs = example_inputs(mix.batch(self._rng, 1))
        precision = torch.float16 if run.half else torch.float32
        difference = export(self._average, contract, inputs, path, precision)
        self._report(f"exported {path}, within {difference:.0e} of torch")
        return path

    def _step(self) -> torch.Tensor:
        run, self.steps = self._run, self.steps + 1
        arrays = self._mix.batch(self._rng, run.batch)
        batch = {name: torch.from_numpy(rows).to(run.device) for name, rows in arrays.items()}
        share = min(self.steps / WARM_UP, 1.01 - self.steps / run.steps)
        with torch.autocast(run.device.type, torch.bfloat16, enabled=_has_bfloat16(run.device)):
            losses = self._ddp(batch)
        self.network.zero_grad()
        losses.sum().backward()
        torch.nn.utils.clip_grad_norm_(self.network.parameters(), 1.0, foreach=True)
        self._optimiser.step(share * self._size.learning_rate * (PACE if run.warm_start else 1))
        forgetting = max(1 - EMA_DECAY, 9 / (9 + self.steps))
        for average, weights in zip(
            self._average.parameters(), self.network.parameters(), strict=True
        ):
            average.lerp_(weights.detach(), forgetting)
        return losses.detach()

    def _is_time_up(self) -> bool:
        """The same in every process, so that they stop together."""
        minutes = torch.tensor((time.monotonic() - self._began) / 60, device=self._run.device)
        return self._run.minutes < math.inf and bool(self._group.mean(minutes) > self._run.minutes)

    def _identity(self) -> str:
        """Episodes and prompts may be added between attempts; this may not change."""
        layouts = [each.model_dump_json() for each in self._mix.embodiments]
        return "\n".join([repr(self._size), self._run.text_encoder, *layouts])

    def _resume(self, saved: Checkpoint) -> None:
        if saved.contract != self._identity():
            raise AtlasError(
                f"{self._run.folder / FILE_NAME} is of another size, text encoder or set of "
                "embodiments; choose a new folder"
            )
        data = self._mix.fingerprint
        if self.steps >= self._run.steps and saved.learner.get("data", data) != data:
            raise AtlasError(
                f"{self._run.folder} has had its {self.steps:,} steps, on other episodes; "
                "raise --steps, or choose a new folder"
            )
        self.network.load_state_dict(saved.learner["network"])
        self._average.load_state_dict(saved.learner["average"])
        self._optimiser.load_state_dict(saved.learner["optimiser"])
        self._report(f"resuming at {self.steps:,} steps")


def _memory() -> int:
    """The machine's bytes, or its container's."""
    total = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    with suppress(OSError, ValueError):  # there is none, or it says "max"
        return min(total, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return total


@cache
def _has_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported()
    return "avx512_bf16" in Path("/proc/cpuinfo").read_text()
