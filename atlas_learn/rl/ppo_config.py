"""The PPO settings: the defaults, those of each task, and the size of a rollout.

PPO is from Schulman et al., "Proximal Policy Optimization Algorithms" (2017). What is not set here
has rsl-rl's default, such as the clip range, GAE's lambda and the first learning rate.
"""

from typing import Annotated

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from atlas_core.files import Record

HORIZON = 24  # steps of each simulation between updates
GPU_SIMULATIONS = 4096
GPU_STEPS = 3  # times as many as on a CPU, since larger batches give fewer updates
GPU_EPOCHS = 4  # there, samples come in larger batches, and a pass over them costs little
WARM_ACTOR_RATE, WARM_CRITIC_RATE = 5e-5, 1e-3  # learning rates with a `critic_warmup`

Widths = tuple[Annotated[int, Field(ge=2, le=4096, multiple_of=2)], ...]


class PpoConfig(Record):
    """The hyperparameters of PPO that differ between tasks.

    The learning rate adapts to keep an update's KL divergence near `desired_kl`. Over the second
    half of a run that target falls to `final_kl` of itself, and the entropy bonus to zero.
    """

    hidden: Widths = Field(default=(256, 128), min_length=1)  # the widths of the actor's layers
    critic_hidden: Widths = Field(default=(192, 96), min_length=1)
    init_std: PositiveFloat = 0.55  # of the Gaussian exploration noise
    entropy_coef: NonNegativeFloat = 0.0015
    desired_kl: PositiveFloat = 0.022
    final_kl: float = Field(default=0.3, gt=0, le=1)
    gamma: float = Field(default=0.985, gt=0, lt=1)  # the discount factor
    epochs: PositiveInt = 2  # on a CPU
    mini_batches: PositiveInt = 8  # in an epoch
    critic_warmup: NonNegativeInt = 0  # updates of the critic alone, to spare a warm-started actor


TRACKING_PPO = PpoConfig(init_std=0.35, entropy_coef=0.001, gamma=0.98, epochs=3, mini_batches=4)
GENERAL_PPO = TRACKING_PPO.model_copy(update={"hidden": (512, 256), "critic_hidden": (512, 256)})
WARM_GENERAL_PPO = GENERAL_PPO.model_copy(update={"init_std": 0.25, "critic_warmup": 10})
CARRYING_PPO = PpoConfig(
    init_std=0.22,
    entropy_coef=0.0,
    gamma=0.988,
    critic_warmup=10,
)
