"""What the learner needs of a task."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from atlas_learn import RATE
from atlas_learn.batch_plant import BatchPlant
from atlas_learn.symmetry import Mirror
from atlas_learn.worlds import pick
from atlas_policy.contract import Contract

PER_MINUTE = 60 * RATE  # turns the share of simulations that fail in a step into a rate


@dataclass(frozen=True)
class Tuning:
    hidden: tuple[int, ...] = (256, 128)  # of the actor
    critic_hidden: tuple[int, ...] = (192, 96)
    exploration: float = 0.55  # the first standard deviation of an action
    entropy: float = 0.0015
    kl: float = 0.022  # of an update; it and the entropy are annealed over a run's second half
    discount: float = 0.985
    epochs: int = 2  # on a CPU
    batches: int = 8  # in an epoch
    critic_head_start: int = 0  # updates that leave a warm-started actor as it is


@dataclass(frozen=True)
class Step:
    reward: Tensor
    failed: Tensor
    cut_short: Tensor  # ended through no fault of the policy, so that its future still counts
    log: dict[str, Tensor]  # a row a simulation each, to be averaged

    def without(self, diverged: Tensor) -> "Step":
        """A diverged simulation teaches nothing: it earns no reward and no blame."""
        return Step(
            pick(diverged, 0.0, self.reward),
            self.failed & ~diverged,
            (self.cut_short & ~self.failed) | diverged,
            self.log | {"task/diverged": diverged},
        )

    @property
    def ended(self) -> Tensor:
        return self.failed | self.cut_short


class Task(ABC):
    name: str
    contract: Contract
    plant: BatchPlant
    tuning: Tuning
    actions: int  # the width of the network's output
    level: float  # of the curriculum, from 0 to 1

    @abstractmethod
    def network(self, inputs: int, outputs: int) -> torch.nn.Module:
        """The actor, untrained."""

    @abstractmethod
    def observe(self) -> dict[str, Tensor]:
        """Call once a step. The `actor` gets noisy senses; the `critic` gets the truth too."""

    @abstractmethod
    def step(self, output: Tensor) -> Step:
        """Act, simulate one period, and reset the episodes that end."""

    @abstractmethod
    def promote(self, log: Mapping[str, float], progress: float) -> None:
        """Advance the curriculum after an update. `progress` runs from 0 to 1 over a run."""

    @abstractmethod
    def headline(self, log: Mapping[str, float]) -> str:
        """How it is doing, in a few words."""

    @abstractmethod
    def exportable(self, network: torch.nn.Module) -> tuple[torch.nn.Module, Tensor]:
        """The graph that the contract describes, and recent inputs to check its export on."""

    def mirrors(self) -> dict[str, Mirror] | None:
        """For `actor`, `critic` and `action`, where the task is the same on both sides."""
        return None

    def metadata(self) -> dict[str, str]:
        """What the policy's file carries beside the contract."""
        return {}

    def twins(self, graph: torch.nn.Module) -> dict[str, tuple[torch.nn.Module, dict[str, str]]]:
        """By name, more graphs of the same contract that follow from it, with their metadata."""
        return {}

    def write_record(self, policy: Path) -> Path:
        """Returns the file to run: the behavior's record, where the bare policy will not do."""
        return policy

    def state(self) -> dict[str, Any]:
        return {"level": self.level}

    def restore(self, state: Mapping[str, Any]) -> None:
        self.level = state["level"]
