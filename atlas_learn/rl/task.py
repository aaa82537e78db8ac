"""The interface between PPO and a task, and the reward tables that tasks are written with."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias, TypeVar

import array_api_compat.torch as xp
import torch
from torch import Tensor

from atlas_core.robot import Robot
from atlas_learn import RATE
from atlas_learn.envs.batch import where
from atlas_learn.envs.batch_plant import BatchPlant
from atlas_learn.envs.physics.backend import Backend
from atlas_learn.rl.export import export
from atlas_learn.rl.ppo_config import PpoConfig
from atlas_policy.actions import Actions
from atlas_policy.contract import Contract
from atlas_policy.mirror import Mirror
from atlas_policy.observations import ObservationBuilder

PER_MINUTE = 60 * RATE  # turns the share of simulations that fail in a step into a rate
LOG_PREFIX = "reward/"

State = TypeVar("State")
# A weight and a term by name. A new row is earned, logged and plotted with no other change.
Rewards: TypeAlias = dict[str, tuple[float, Callable[[State], Tensor]]]


@dataclass(frozen=True)
class StepResult:
    """The rewards and episode ends of one step, with a row for each simulation."""

    reward: Tensor
    failed: Tensor  # terminated
    truncated: Tensor  # ended without a failure, so the critic's value is bootstrapped
    log: dict[str, Tensor]  # a row a simulation each, to be averaged

    def without(self, diverged: Tensor) -> "StepResult":
        """Truncate the diverged episodes with zero reward, so that they are not failures."""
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
    """A vectorized RL environment, with its actor's architecture and its curriculum."""

    name: str
    ppo_config: PpoConfig
    actions: int  # the width of the network's output
    level: float  # of the curriculum, from 0 to 1

    def __init__(self, robot: Robot, contract: Contract, plant: BatchPlant) -> None:
        self.contract, self.plant, self._batch = contract, plant, plant.batch
        self._observer = ObservationBuilder(contract, robot, plant.joints, xp, plant.batch.device)
        self._actions = Actions(contract, xp, plant.batch.device)

    @abstractmethod
    def network(self, inputs: int, outputs: int) -> torch.nn.Module:
        """Build the untrained actor."""

    @abstractmethod
    def observe(self) -> dict[str, Tensor]:
        """Return the `actor`'s noisy observation and the `critic`'s privileged one, once a step."""

    @abstractmethod
    def step(self, output: Tensor) -> StepResult:
        """Act, simulate one period, and reset the episodes that end."""

    @abstractmethod
    def update_curriculum(self, log: Mapping[str, float], progress: float) -> None:
        """Advance the curriculum after an update. `progress` runs from 0 to 1 over a run."""

    @abstractmethod
    def summary(self, log: Mapping[str, float]) -> str:
        """Describe the training's progress in a few words, for the terminal."""

    @abstractmethod
    def exportable(self, network: torch.nn.Module) -> tuple[torch.nn.Module, Tensor]:
        """Return the graph that the contract describes, and recent inputs to check it on."""

    def mirrors(self) -> dict[str, Mirror] | None:
        """Return the mirror maps of `actor`, `critic` and `action`, if the task is symmetric."""
        return None

    def export(self, network: torch.nn.Module, contract: Contract, path: Path) -> float:
        """Write the policy's ONNX file, and return its largest difference from torch."""
        graph, samples = self.exportable(network)
        return export(graph, contract, samples, path, {})

    def write_record(self, policy: Path) -> Path:
        """Write the behavior's record if the policy needs one, and return the file to run."""
        return policy


@dataclass(frozen=True)
class TaskSpec:
    """Says how to build a task, and gives the defaults of `atlas train` for it."""

    name: str
    robot: Robot
    task: Callable[[int, Backend, int], RlTask]  # of the number of simulations, and a seed
    steps: int  # on a CPU
    simulations: int = 256  # on a CPU
    trials: int = 0  # of the evaluation that ends a run
    warm_start: Path | None = None
    records: tuple[str, ...] = ()  # the behaviors whose records a run writes


def weighted(table: Rewards[State], state: State, scale: float = 1.0) -> dict[str, Tensor]:
    """Evaluate a reward table. Returns each weighted term by its name in the log."""
    return {LOG_PREFIX + name: scale * w * term(state) for name, (w, term) in table.items()}


def total(terms: Mapping[str, Tensor]) -> Tensor:
    """Sum the reward terms, and clip the sum at 0 so that it never pays to fall."""
    return torch.stack(list(terms.values())).sum(dim=0).relu()
