"""What the learner needs of a task."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import torch
from torch import Tensor

from atlas_learn import RATE
from atlas_learn.envs.batch import where
from atlas_learn.envs.batch_plant import BatchPlant
from atlas_learn.rl.symmetry import Mirror
from atlas_policy.contract import Contract

PER_MINUTE = 60 * RATE  # turns the share of simulations that fail in a step into a rate


@dataclass(frozen=True)
class PpoConfig:
    hidden: tuple[int, ...] = (256, 128)  # of the actor
    critic_hidden: tuple[int, ...] = (192, 96)
    init_std: float = 0.55  # the first standard deviation of an action
    entropy_coef: float = 0.0015
    desired_kl: float = (
        0.022  # of an update; it and the entropy are annealed over a run's second half
    )
    gamma: float = 0.985
    epochs: int = 2  # on a CPU
    mini_batches: int = 8  # in an epoch
    critic_warmup: int = 0  # updates that leave a warm-started actor as it is


@dataclass(frozen=True)
class StepResult:
    reward: Tensor
    failed: Tensor
    truncated: Tensor  # ended through no fault of the policy, so that its future still counts
    log: dict[str, Tensor]  # a row a simulation each, to be averaged

    def without(self, diverged: Tensor) -> "StepResult":
        """A diverged simulation teaches nothing: it earns no reward and no blame."""
        return StepResult(
            where(diverged, 0.0, self.reward),
            self.failed & ~diverged,
            (self.truncated & ~self.failed) | diverged,
            self.log | {"task/diverged": diverged},
        )

    @property
    def ended(self) -> Tensor:
        return self.failed | self.truncated


class RlTask(ABC):
    name: str
    contract: Contract
    plant: BatchPlant
    ppo_config: PpoConfig
    actions: int  # the width of the network's output
    level: float  # of the curriculum, from 0 to 1

    @abstractmethod
    def network(self, inputs: int, outputs: int) -> torch.nn.Module:
        """The actor, untrained."""

    @abstractmethod
    def observe(self) -> dict[str, Tensor]:
        """Call once a step. The `actor` gets noisy senses; the `critic` gets the truth too."""

    @abstractmethod
    def step(self, output: Tensor) -> StepResult:
        """Act, simulate one period, and reset the episodes that end."""

    @abstractmethod
    def update_curriculum(self, log: Mapping[str, float], progress: float) -> None:
        """Advance the curriculum after an update. `progress` runs from 0 to 1 over a run."""

    @abstractmethod
    def summary(self, log: Mapping[str, float]) -> str:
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

    def mirrored_policies(
        self, graph: torch.nn.Module
    ) -> dict[str, tuple[torch.nn.Module, dict[str, str]]]:
        """By name, more graphs of the same contract that follow from it, with their metadata."""
        return {}

    def write_record(self, policy: Path) -> Path:
        """Returns the file to run: the behavior's record, where the bare policy will not do."""
        return policy

    def state(self) -> dict[str, Any]:
        return {"level": self.level}

    def restore(self, state: Mapping[str, Any]) -> None:
        self.level = state["level"]


State = TypeVar("State")
Rewards: TypeAlias = dict[str, tuple[float, Callable[[State], Tensor]]]  # weights and terms
LOG_PREFIX = "reward/"


def weighted(table: Rewards[State], state: State, scale: float = 1.0) -> dict[str, Tensor]:
    """Each term's worth, by its name in the log."""
    return {LOG_PREFIX + name: scale * w * term(state) for name, (w, term) in table.items()}


def total(terms: Mapping[str, Tensor]) -> Tensor:
    """Never below 0, or it would pay to fall."""
    return torch.stack(list(terms.values())).sum(dim=0).relu()
