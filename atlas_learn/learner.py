"""PPO from rsl-rl on a task that speaks numpy."""

from collections import defaultdict
from typing import Any

import torch
from rsl_rl.algorithms import PPO
from rsl_rl.models import MLPModel
from rsl_rl.storage import RolloutStorage
from tensordict import TensorDict

from atlas_learn.walk.network import MarchingNetwork
from atlas_learn.walk.task import WalkTask

HORIZON = 24  # steps of each simulation between updates
ENTROPY, KL = 0.0015, 0.022  # both are annealed over the second half of a run


class Learner:
    def __init__(self, task: WalkTask) -> None:
        self._task = task
        self._observation = self._observe()
        self._mirrors = {
            name: (torch.tensor(mirror.source), torch.tensor(mirror.sign, dtype=torch.float32))
            for name, mirror in task.mirrors().items()
        }
        joints, groups = task.contract.driven, {"actor": ["actor"], "critic": ["critic"]}
        actor = MLPModel(
            self._observation,
            groups,
            "actor",
            len(joints),
            network_cfg={"class_name": MarchingNetwork, "joints": joints, "hidden": [256, 128]},
            distribution_cfg={
                "class_name": "GaussianDistribution",
                "init_std": 0.55,
                "std_type": "log",
            },
        )
        self.network: torch.nn.Module = actor.mlp
        self._ppo = PPO(
            actor,
            MLPModel(self._observation, groups, "critic", 1, hidden_dims=[192, 96]),
            RolloutStorage("rl", task.count, HORIZON, self._observation, [len(joints)], "cpu"),
            num_learning_epochs=2,
            num_mini_batches=8,
            gamma=0.985,
            use_clipped_value_loss=False,
            symmetry_cfg={
                "env": task,
                "data_augmentation_func": self._with_images,
                "use_data_augmentation": True,
            },
        )
        # Without a mirror loss it is only logged, at the price of a second pass through the actor.
        self._ppo.symmetry.compute_loss = lambda *_: torch.zeros(())

    def iterate(self, progress: float) -> dict[str, float]:
        """Collect one batch and learn from it. `progress` runs from 0 to 1 over a run."""
        log = self._collect()
        remaining = min(1.0, 2 * (1 - progress))
        self._ppo.entropy_coef = ENTROPY * remaining
        self._ppo.desired_kl = KL * (0.3 + 0.7 * remaining)
        losses, statistics = self._ppo.update()
        self._task.promote(log)
        return log | {
            "task/level": self._task.level,
            "ppo/value_loss": losses["value"],
            "ppo/learning_rate": statistics["Optimizer/learning_rate"],
            "ppo/exploration": statistics["Model/mean_policy_std"],
        }

    def state(self) -> dict[str, Any]:
        return {"ppo": self._ppo.save(), "level": self._task.level}

    def restore(self, state: dict[str, Any]) -> None:
        self._ppo.load(state["ppo"], None, strict=True)
        self._task.level = state["level"]

    def recent_observations(self) -> torch.Tensor:
        return torch.as_tensor(self._observation["actor"])

    @torch.inference_mode()
    def _collect(self) -> dict[str, float]:
        means: dict[str, float] = defaultdict(float)
        for _ in range(HORIZON):
            actions = self._ppo.act(self._observation)
            reward, fell, timed_out, log = self._task.step(actions.numpy())
            self._observation = self._observe()
            self._ppo.process_env_step(
                self._observation,
                torch.from_numpy(reward).float(),
                torch.from_numpy(fell | timed_out),
                {"time_outs": torch.from_numpy(timed_out)},
            )
            for name, value in log.items():
                means[name] += float(value) / HORIZON
        self._ppo.compute_returns(self._observation)
        return dict(means)

    def _observe(self) -> TensorDict:
        groups = {name: torch.from_numpy(rows) for name, rows in self._task.observe().items()}
        return TensorDict(groups, batch_size=[self._task.count])

    def _with_images(
        self, env: WalkTask, obs: TensorDict, actions: torch.Tensor
    ) -> tuple[TensorDict, torch.Tensor]:
        def doubled(name: str, rows: torch.Tensor) -> torch.Tensor:
            source, sign = self._mirrors[name]
            return torch.cat([rows, rows.gather(1, source.expand_as(rows)) * sign])

        groups = {name: doubled(name, obs.get(name)) for name in ("actor", "critic")}
        return TensorDict(groups, batch_size=[2 * len(actions)]), doubled("action", actions)
