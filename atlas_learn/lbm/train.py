"""An LBM's training run: resumable, on a CPU or on the GPUs that `torchrun` gives it."""

import copy
import math
import os
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.nn.parallel import DistributedDataParallel
from torch.optim.swa_utils import get_ema_multi_avg_fn

from atlas_core.errors import AtlasError, unknown
from atlas_learn.lbm.dataloader import DatasetMix
from atlas_learn.lbm.episodes import UsableEpisodes
from atlas_learn.lbm.export import example_inputs, export, load_exported
from atlas_learn.lbm.muon import MuonWithAdamW
from atlas_learn.lbm.network import LOSSES, LbmNetwork
from atlas_learn.lbm.precision import autocast
from atlas_learn.lbm.sizes import SIZES
from atlas_learn.lbm.workers import batches
from atlas_learn.rl.checkpoint import FILE_NAME, Checkpoint
from atlas_learn.rl.run_context import NOT_FINITE, RunContext
from atlas_policy.lbm.contract import Embodiment, LbmContract
from atlas_policy.lbm.model import SHIPPED, SHIPPED_FILE, LbmGraph
from atlas_policy.lbm.text import DEFAULT_ENCODER, TextEncoder

WARM_UP = 100  # steps
FINE_TUNING_RATE = 0.25  # of the usual learning rate, which would undo what a warm start knows
EMA_DECAY = 0.998  # of the weights that are exported, a step
MEMORY_SHARE = 0.3  # of the machine's, for the episodes of all processes
REPORT_EVERY, SAVE_TIME = 100, 120.0  # steps, and s


@dataclass(frozen=True)
class LbmRun:
    """The options of one `atlas train lbm`."""

    folder: Path
    data: Sequence[tuple[UsableEpisodes, float]]  # datasets, with their weights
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
    """Train to the run's end, from its checkpoint if it has one.

    Returns the exported model, in the process that wrote it.
    """
    pretrained = None
    if run.warm_start:
        path = SHIPPED_FILE if str(run.warm_start) == SHIPPED else run.warm_start
        pretrained = LbmGraph(path).contract
        size = pretrained.provenance.get("size", run.size)
        run = replace(run, warm_start=path, size=size, text_encoder=pretrained.text_encoder)
    if run.size not in SIZES:
        raise AtlasError(unknown("size", run.size, SIZES))
    with RunContext(run.folder, run.device, report) as context:
        trainer = LbmTrainer(run, context, pretrained)
        trainer.train()
        if not context.group.is_main:
            return None
        trainer.save()
        return trainer.export()


class LbmTrainer:
    """Trains an LBM, and keeps the exponential moving average of its weights that is exported."""

    def __init__(self, run: LbmRun, context: RunContext, pretrained: LbmContract | None) -> None:
        self._run, self._context, self._pretrained = run, context, pretrained
        self._size, group = SIZES[run.size], context.group
        self._pixels = self._size.pixels, self._size.pixels
        encoder = TextEncoder(run.text_encoder, download=True)
        memory = MEMORY_SHARE * _memory() / group.size
        saved, self._earlier_seconds = context.load(), context.seconds
        embodiments = pretrained.embodiments if pretrained else _embodiments(saved)
        self._mix = mix = DatasetMix(run.data, self._pixels, encoder, memory, embodiments)
        self._seed = run.seed, context.steps, group.rank
        self._rng = np.random.default_rng(self._seed)
        torch.manual_seed(int(self._rng.integers(2**31)))
        statistics = {name: torch.tensor(x).float() for name, x in mix.statistics().items()}
        text_width = len(next(iter(mix.prompts.values())))
        judges = bool(mix.judged or (pretrained and pretrained.judged))
        if saved and saved.contract.startswith("Size("):
            judges = "judge.0.weight" in saved.learner["network"]
        # A short fine-tuning cannot teach changes of light to a model that has never had any.
        jitter = not pretrained or "jitter" in pretrained.provenance
        self._facts = {"jitter": "colours"} if jitter else {}
        network = LbmNetwork(
            self._size, len(mix.cameras), text_width, statistics, judges=judges, jitter=jitter
        )
        if run.warm_start:
            load_exported(network, run.warm_start)
        self.network = network.to(run.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._ddp: torch.nn.Module = network
        if group.size > 1:  # this gives every process the main one's weights
            self._ddp = DistributedDataParallel(network)
        self._average = copy.deepcopy(network).requires_grad_(False)
        if run.device.type == "cuda" and group.size == 1:
            self._capture()
        self._optimiser = MuonWithAdamW(network)
        weights = f"{sum(map(torch.numel, network.parameters())) / 1e6:.1f} M weights"
        context.report(f"{weights}, {mix.episodes} episodes, {len(mix.prompts)} prompts")
        if saved:
            self._resume(saved)

    def train(self) -> None:
        """Take gradient steps until the run has had them all, or this attempt its minutes."""
        run = self._run
        workers = torch.get_num_threads() - 1 if run.device.type == "cuda" else 0
        with closing(batches(self._mix, run.batch, self._seed, run.device, workers)) as source:
            self._train_on(source)

    def _train_on(self, source: Iterator[Mapping[str, torch.Tensor]]) -> None:
        run, context, losses = self._run, self._context, []
        reported = saved = context.elapsed()
        while context.steps < run.steps and context.time_used(run.minutes) <= 1:
            context.steps += 1
            losses.append(self._step(context.steps, next(source)))
            if context.steps % REPORT_EVERY and context.steps < run.steps:
                continue
            means = context.group.mean(torch.stack(losses).mean(0)).tolist()
            context.log(named := dict(zip(LOSSES, means, strict=False)))
            now = context.elapsed()
            left = (run.steps - context.steps) * (now - reported) / len(losses) / 60
            reported, losses = now, []
            context.report(
                f"{context.steps:7} of {run.steps} steps  {left:4.0f} min left  "
                + ", ".join(f"{name.replace('_', ' ')} {x:.4f}" for name, x in named.items())
            )
            if context.group.is_main and now - saved > SAVE_TIME:
                self.save()
                saved = now

    def save(self) -> None:
        """Write the checkpoint, unless a weight is not finite."""
        if not all(weights.isfinite().all() for weights in self.network.parameters()):
            raise AtlasError(NOT_FINITE)
        state = {name: part.state_dict() for name, part in self._parts().items()}
        self._context.seconds = self._earlier_seconds + self._context.elapsed()
        facts = {"data": self._mix.fingerprint, "warm_start": str(self._run.warm_start or "")}
        self._context.save(self._identity(), state | facts)

    def export(self) -> Path:
        """Write the averaged weights and their contract as `lbm.onnx`, and return its path."""
        run, mix, path = self._run, self._mix, self._run.folder / "lbm.onnx"
        steps = self._context.steps
        facts = {"size": run.size, "steps": steps, "episodes": mix.episodes, "seed": run.seed}
        prompts = {text: x.astype(float).round(5).tolist() for text, x in mix.prompts.items()}
        taught, judged = mix.taught, mix.judged if self.network.judge else {}
        if pretrained := self._pretrained:
            taught = {each: own.union(pretrained.prompts_of(each)) for each, own in taught.items()}
            prompts, judged = pretrained.prompts | prompts, pretrained.judged | judged
            facts |= {f"before_{name}": fact for name, fact in pretrained.provenance.items()}
        contract = LbmContract(
            version=4,
            embodiments=mix.embodiments,
            image_size=self._pixels,
            text_encoder=run.text_encoder,
            prompts=prompts,
            taught=tuple(tuple(sorted(taught[each])) for each in mix.embodiments),
            judged=judged,
            provenance={name: str(fact) for name, fact in facts.items()} | self._facts,
        )
        inputs = example_inputs(mix.batch(self._rng, 1))
        precision = torch.float16 if run.half else torch.float32
        difference = export(self._average, contract, inputs, path, precision)
        self._context.report(f"exported {path}, within {difference:.0e} of torch")
        return path

    def _capture(self) -> None:
        """Make CUDA graphs of both passes, whose kernels take longer to launch than to run."""
        run, sample = self._run, self._mix.batch(self._rng, 1)
        rows = {name: x.repeat(run.batch, 0) for name, x in sample.items()}
        rows["shift"] = sample["shift"]
        batch = {name: torch.from_numpy(x).to(run.device) for name, x in rows.items()}
        warnings.filterwarnings("ignore", "The AccumulateGrad node's stream")  # it is the capture's
        with autocast(run.device):
            torch.cuda.make_graphed_callables(self.network, (batch,))  # type: ignore[arg-type]

    def _step(self, step: int, batch: Mapping[str, torch.Tensor]) -> torch.Tensor:
        run = self._run
        share = min(step / WARM_UP, 1.01 - step / run.steps)
        with autocast(run.device):
            losses = self._ddp(batch)
        self.network.zero_grad()
        losses.sum().backward()
        torch.nn.utils.clip_grad_norm_(self.network.parameters(), 1.0, foreach=True)
        rate = share * self._size.learning_rate
        self._optimiser.step(rate * FINE_TUNING_RATE if run.warm_start else rate)
        update_average = get_ema_multi_avg_fn(min(EMA_DECAY, step / (9 + step)))
        update_average([*self._average.parameters()], [*self.network.parameters()], None)
        return losses.detach().clone()  # a CUDA graph reuses its output

    def _parts(self) -> dict[str, Any]:
        return {"network": self.network, "average": self._average, "optimiser": self._optimiser}

    def _identity(self) -> str:
        """Describe what must not change between attempts. Episodes and prompts may be added."""
        layouts = [each.model_dump_json(exclude_defaults=True) for each in self._mix.embodiments]
        return "\n".join([repr(self._size), self._run.text_encoder, *layouts])

    def _resume(self, saved: Checkpoint) -> None:
        if (began := saved.learner.get("warm_start")) and not self._run.warm_start:
            raise AtlasError(f"{self._run.folder} fine-tunes {began}; give --warm-start again")
        if saved.contract != self._identity():
            raise AtlasError(
                f"{self._run.folder / FILE_NAME} is of another size, text encoder or set of "
                "embodiments; choose a new folder"
            )
        if saved.steps >= self._run.steps and saved.learner["data"] != self._mix.fingerprint:
            raise AtlasError(
                f"{self._run.folder} has had its {saved.steps:,} steps, on other episodes; "
                "raise --steps, or choose a new folder"
            )
        for name, part in self._parts().items():
            part.load_state_dict(saved.learner[name])
        self._context.report(f"resuming at {saved.steps:,} steps")


def _embodiments(saved: Checkpoint | None) -> list[Embodiment]:
    """Those that a checkpoint's network has learned, which `_identity` lists."""
    lines = saved.contract.splitlines()[2:] if saved and saved.contract.startswith("Size(") else []
    return [Embodiment.model_validate_json(line) for line in lines]


def _memory() -> int:
    """The machine's bytes, or its container's."""
    total = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    with suppress(OSError, ValueError):  # there is none, or it says "max"
        return min(total, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return total
