"""The one RL environment, and the tables with which a task configures it.

As in mjlab, a task declares its rewards, terminations and events as tables. Its observations are
the table in its contract.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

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


@dataclass(frozen=True)
class Reward(Generic[State]):
    """A row of a reward table. A new row is earned, logged and plotted with no other change."""

    weight: float
    term: Callable[[State], Tensor]
    ramped: bool = False  # scaled by the curriculum's level


@dataclass(frozen=True)
class RandomEvent:
    """A disturbance that each simulation meets at random times."""

    interval: float  # s on average
    apply: Callable[[Tensor], None]  # to the simulations that the mask chooses


@dataclass(frozen=True)
class TaskTables(Generic[State]):
    """What a task rewards, ends on, suffers and logs. Terms read the task's true state."""

    rewards: Mapping[str, Reward[State]]
    terminations: Mapping[str, Callable[[State], Tensor]]  # each is a failure
    events: Mapping[str, RandomEvent]
    metrics: Mapping[str, Callable[[State], Tensor]]
    reward_scale: float
    failure_penalty: float  # on top of the rewards that a failure forgoes
    cost: Callable[[State], Tensor] | None = None  # too brief to count inside the clipped sum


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


class RlTask(ABC, Generic[State]):
    """A vectorized RL environment, with its actor's architecture and its curriculum."""

    name: str
    ppo_config: PpoConfig
    actions: int  # the width of the network's output
    level: float  # of the curriculum, from 0 to 1

    def __init__(
        self, robot: Robot, contract: Contract, plant: BatchPlant, tables: TaskTables[State]
    ) -> None:
        self.contract, self.plant, self.tables, self._batch = contract, plant, tables, plant.batch
        if contract.base_point is not None:  # it senses along the base's axes
            plant.imu_rotation = torch.eye(3, device=plant.batch.device)
        self._observer = ObservationBuilder(contract, robot, plant.joints, xp, plant.batch.device)
        self._actions = Actions(contract, xp, plant.batch.device)

    def start(self) -> None:
        """Begin the first episodes. A task's constructor ends with this."""
        self.state = self.measure()
        self._critic_state = torch.zeros_like(self.privileged(self.state))
        none, everything = ~self._batch.all_rows(), self._batch.all_rows()
        self.result = StepResult(self._batch.zeros(), none, everything, {})
        self.reset(everything)

    def step(self, output: Tensor) -> StepResult:
        """Act, simulate one period, and reset the episodes that end."""
        diverged, tables = self.plant.step(self.act(output)), self.tables
        self.state = state = self.measure()
        terms = {
            LOG_PREFIX + name: row.weight * (self.level if row.ramped else 1) * row.term(state)
            for name, row in tables.rewards.items()
        }
        # Clipped at 0, so that it never pays to fail.
        earned = tables.reward_scale * torch.stack(list(terms.values())).sum(dim=0).relu()
        earned = earned - tables.cost(state) if tables.cost else earned
        failed = torch.stack([term(state) for term in tables.terminations.values()]).any(dim=0)
        log = terms | {f"task/{name}": term(state) for name, term in tables.metrics.items()}
        log["task/failures_per_minute"] = PER_MINUTE * failed
        reward = where(failed, -tables.failure_penalty, earned)
        self.result = StepResult(reward, failed, self.is_over(), log).without(diverged)
        ended = self.result.ended
        self._critic_state = where(ended, 0.0, self.privileged(state))
        for event in tables.events.values():
            event.apply(self._batch.due(event.interval))
        self.reset(ended)
        return self.result

    @abstractmethod
    def network(self, inputs: int, outputs: int) -> torch.nn.Module:
        """Build the untrained actor."""

    @abstractmethod
    def observe(self) -> dict[str, Tensor]:
        """Return the `actor`'s noisy observation and the `critic`'s privileged one, once a step."""

    @abstractmethod
    def act(self, output: Tensor) -> Tensor:
        """Turn the network's output into targets for the plant's joints, and advance any clock."""

    @abstractmethod
    def measure(self) -> State:
        """Return the true state, once a step: it also advances what is smoothed or differenced."""

    @abstractmethod
    def privileged(self, state: State) -> Tensor:
        """Return the part of the state that the critic sees, scaled to about 1."""

    @abstractmethod
    def is_over(self) -> Tensor:
        """Choose the episodes that have come to their end without failing."""

    @abstractmethod
    def reset(self, ended: Tensor) -> None:
        """Start new episodes in place of those that have ended. It is called after every step."""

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
        """Return the mirror maps of `actor`, `critic` and `action`, if the task is symmetric.

        With one for the `output` of the actor's only MLP too, a new run ties its weights.
        """
        return None

    def pretrain(self, network: torch.nn.Module) -> None:
        """Give the actor of a new run a start without simulating, if the task has a way to."""

    def export(self, network: torch.nn.Module, contract: Contract, path: Path) -> float:
        """Write the policy's ONNX file, and return its largest difference from torch."""
        graph, samples = self.exportable(network)
        return export(graph, contract, samples, path, {})

    def write_record(self, policy: Path) -> Path:
        """Write the behavior's record if the policy needs one, and return the file to run."""
        return policy


TaskBuilder = Callable[[int, Backend, int], RlTask[Any]]  # of the number of simulations, and a seed


@dataclass(frozen=True)
class TaskSpec:
    """Says how to build a task, and gives the defaults of `atlas train` for it."""

    name: str
    robot: Robot
    task: TaskBuilder
    steps: int  # on a CPU
    simulations: int = 256  # on a CPU
    trials: int = 0  # of the evaluation that ends a run
    balances: bool = False  # so that it needs no other policy, and may be its own standby
    warm_start: Path | None = None
    records: tuple[str, ...] = ()  # the behaviors whose records a run writes
    compression: float | None = None  # times at most by which few minutes hasten the curriculum
    stages: tuple[tuple[int, TaskBuilder], ...] = ()  # each takes over after so many steps

    def task_after(self, steps: float) -> TaskBuilder:
        """Return the task of the stage that a run is in after so many steps."""
        return [self.task, *(task for after, task in self.stages if steps >= after)][-1]
