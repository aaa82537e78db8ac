"""The on-policy runner: it collects rollouts, and updates the networks with rsl-rl's PPO.

The method is an asymmetric actor-critic (Pinto et al., 2018): the critic sees privileged state.
Where a task has mirrors, learning is left-right symmetric. The settings are in `ppo_config.py`.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import torch
from rsl_rl.algorithms import PPO
from rsl_rl.models import MLPModel
from rsl_rl.storage import RolloutStorage
from tensordict import TensorDict
from torch import Tensor

from atlas_learn.rl.distributed import ProcessGroup
from atlas_learn.rl.export import load_weights
from atlas_learn.rl.ppo_config import GPU_EPOCHS, HORIZON, WARM_ACTOR_RATE, WARM_CRITIC_RATE
from atlas_learn.rl.symmetry import TiedWeights
from atlas_learn.rl.task import RlTask
from atlas_policy.mirror import SCALAR, Mirror


class PpoRunner:
    """Trains a task's actor and critic with PPO, on the device where the task is."""

    def __init__(self, task: RlTask[Any], group: ProcessGroup) -> None:
        self._task, self._group, self._batch = task, group, task.plant.batch
        self._observation = task.observe()
        observation = TensorDict(self._observation, batch_size=[self._batch.count])
        config, device = task.ppo_config, self._batch.device
        groups = {"actor": ["actor"], "critic": ["critic"]}
        actor = MLPModel(
            observation,
            groups,
            "actor",
            task.actions,
            network_cfg={"class_name": lambda *sizes: task.network(*sizes)},  # it is deep-copied
            distribution_cfg={
                "class_name": "GaussianDistribution",
                "init_std": config.init_std,
                "std_type": "log",
            },
        )
        self.network: torch.nn.Module = actor.mlp
        mirrors = task.mirrors() or {}
        self._mirrors = {
            name: (self._batch.columns(mirror.source), self._batch.constant(mirror.sign))
            for name, mirror in mirrors.items()
        }
        symmetry = {"env": task, "data_augmentation_func": self._augment}
        ranks = {"global_rank": group.rank, "world_size": group.size}
        self._ppo = PPO(
            actor,
            MLPModel(observation, groups, "critic", 1, hidden_dims=config.critic_hidden),
            RolloutStorage("rl", self._batch.count, HORIZON, observation, [task.actions], device),
            num_learning_epochs=GPU_EPOCHS if device.type == "cuda" else config.epochs,
            num_mini_batches=config.mini_batches,
            gamma=config.gamma,
            use_clipped_value_loss=False,
            device=device,
            symmetry_cfg=symmetry | {"use_data_augmentation": True} if self._mirrors else None,
            multi_gpu_cfg=ranks if group.size > 1 else None,
        )
        if self._mirrors:  # without a mirror loss it is only logged, at the price of a second pass
            self._ppo.symmetry.compute_loss = lambda *_: torch.zeros(())
        self._updates, self._tied = 0, TiedWeights()
        if "output" in mirrors:
            self._tied.add(self.network, mirrors["actor"], mirrors["output"])
            self._tied.add(self._ppo.critic, mirrors["critic"], SCALAR)
            sides = Mirror(mirrors["action"].source, (1.0,) * task.actions)
            self._tied.add_parameter(actor.distribution.log_std_param, sides)
        if config.critic_warmup:
            self._warm_up_critic()
        if group.size > 1:
            self._ppo.broadcast_parameters()

    def begin(self) -> None:
        """Call once the first weights are in place. Tied ones need no mirrored samples."""
        if self._tied.keep():
            self._ppo.symmetry = None

    def pretrain(self) -> None:
        """Call after `begin`, for a run that has no weights to start from."""
        self._task.pretrain(self.network)
        if self._group.size > 1:
            self._ppo.broadcast_parameters()

    def iterate(self, progress: float) -> dict[str, float]:
        """Collect one batch and learn from it. `progress` runs from 0 to 1 over a run."""
        log = self.collect()
        config, remaining = self._task.ppo_config, min(1.0, 2 * (1 - progress))
        self._ppo.entropy_coef = config.entropy_coef * remaining
        self._ppo.desired_kl = config.desired_kl * (1 - (1 - config.final_kl) * (1 - remaining))
        with _quick_products():
            losses, statistics = self._ppo.update()
        self._updates += 1
        return log | {
            "task/level": self._task.level,
            "ppo/value_loss": losses["value"],
            "ppo/learning_rate": statistics["Optimizer/learning_rate"],
            "ppo/exploration": statistics["Model/mean_policy_std"],
        }

    @torch.inference_mode()
    def collect(self) -> dict[str, float]:
        """Collect one rollout. Returns the means of the task's log, over all processes."""
        actor, storage, steps = self._ppo.actor, self._ppo.storage, []
        seen, means, actions = [], [], []
        threads = torch.get_num_threads()
        torch.set_num_threads(1)  # waking another costs more than these small operations do
        for _ in range(HORIZON):
            seen.append(self._observation)
            with _quick_products():
                means.append(mean := actor(self._observation))
            actor.distribution.update(mean)  # its `sample` would wait for the GPU
            actions.append(mean + actor.output_std * torch.randn_like(mean))
            steps.append(self._task.step(actions[-1]))
            self._observation = self._task.observe()
        torch.set_num_threads(threads)

        # PPO's own `act` does the rest at every step, where it would keep the physics waiting.
        for group, rows in storage.observations.items():
            torch.stack([observation[group] for observation in seen], out=rows)
        torch.stack(actions, out=storage.actions)
        actor.distribution.update(torch.stack(means))
        storage.actions_log_prob[..., 0] = actor.get_output_log_prob(storage.actions)
        storage.distribution_params = actor.output_distribution_params
        # Step by step, since the layers of a whole rollout do not fit a CPU's cache.
        with _quick_products():
            values = torch.stack([self._ppo.critic(each) for each in seen], out=storage.values)
        future = self._ppo.gamma * values[..., 0] * torch.stack([s.truncated for s in steps])
        storage.rewards[..., 0] = torch.stack([step.reward for step in steps]) + future
        storage.dones[..., 0] = torch.stack([step.ended for step in steps])
        self._ppo.compute_returns(self._observation)

        names = list(steps[0].log)
        logged = [torch.cat([step.log[name] for step in steps]).float().mean() for name in names]
        return dict(zip(names, self._group.mean(torch.stack(logged)).tolist(), strict=True))

    def state(self) -> dict[str, Any]:
        """Return what a checkpoint keeps: networks, optimizer, update count and curriculum."""
        return {"ppo": self._ppo.save(), "updates": self._updates, "level": self._task.level}

    def restore(self, state: Mapping[str, Any]) -> None:
        """Go on from what `state` returned.

        If the networks have since gained inputs or outputs, only the actor's weights carry over.
        """
        ppo, stored = self._ppo, state["ppo"]
        ours = {"actor_state_dict": ppo.actor, "critic_state_dict": ppo.critic}
        if all(_shapes(stored[key]) == _shapes(model.state_dict()) for key, model in ours.items()):
            ppo.load(stored, None, strict=True)
        elif not load_weights(self.network, actor_weights(state)):
            raise ValueError("the actor is of another shape")
        self._task.level, self._updates = state["level"], state["updates"]

    def _warm_up_critic(self) -> None:
        """A trained actor needs small steps, at which a new critic would never catch up."""
        ppo, first_rate = self._ppo, WARM_ACTOR_RATE

        def set_rates(*_: object) -> None:
            ppo.optimizer.param_groups[1]["lr"] = WARM_CRITIC_RATE
            if self._updates < self._task.ppo_config.critic_warmup:
                ppo.actor.zero_grad()
                ppo.learning_rate = first_rate

        groups = [{"params": list(model.parameters())} for model in (ppo.actor, ppo.critic)]
        ppo.optimizer, ppo.learning_rate = torch.optim.Adam(groups, first_rate), first_rate
        ppo.optimizer.register_step_pre_hook(set_rates)

    def _augment(self, env: object, obs: TensorDict, actions: Tensor) -> tuple[TensorDict, Tensor]:
        """Append each sample's mirror image to a mini-batch."""

        def doubled(name: str, rows: Tensor) -> Tensor:
            source, sign = self._mirrors[name]
            return torch.cat([rows, rows.gather(1, source.expand_as(rows)) * sign])

        groups = {name: doubled(name, obs.get(name)) for name in ("actor", "critic")}
        return TensorDict(groups, batch_size=[2 * len(actions)]), doubled("action", actions)


def actor_weights(state: Mapping[str, Any]) -> dict[str, Tensor]:
    """Return the tensors of the actor's network in a runner's `state`, without its exploration."""
    weights = state["ppo"]["actor_state_dict"]
    return {key.removeprefix("mlp."): w for key, w in weights.items() if key.startswith("mlp.")}


def _shapes(tensors: Mapping[str, Tensor]) -> list[torch.Size]:
    return [tensor.shape for tensor in tensors.values()]


@contextmanager
def _quick_products() -> Iterator[None]:
    """Multiply matrices with oneDNN, which may round to bfloat16. On AMD it doubles the speed."""
    products = torch.backends.mkldnn.matmul  # type: ignore[attr-defined]
    before, products.fp32_precision = products.fp32_precision, "bf16"
    try:
        yield
    finally:
        products.fp32_precision = before
