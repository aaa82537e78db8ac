"""The PPO settings: the defaults, those of each task, and the size of a rollout.

PPO is from Schulman et al., "Proximal Policy Optimization Algorithms" (2017). What is not set here
has rsl-rl's default, such as the clip range, GAE's lambda and the first learning rate.
"""

from dataclasses import dataclass

HORIZON = 24  # steps of each simulation between updates
GPU_SIMULATIONS = 4096
GPU_STEPS = 3  # times as many as on a CPU, since larger batches give fewer updates
GPU_EPOCHS = 4  # there, samples come in larger batches, and a pass over them costs little
WARM_ACTOR_RATE, WARM_CRITIC_RATE = 5e-5, 1e-3  # learning rates with a `critic_warmup`


@dataclass(frozen=True)
class PpoConfig:
    """The hyperparameters of PPO that differ between tasks.

    The learning rate adapts to keep an update's KL divergence near `desired_kl`. Over the second
    half of a run that target falls to 30%, and the entropy bonus to zero.
    """

    hidden: tuple[int, ...] = (256, 128)  # the widths of the actor's layers
    critic_hidden: tuple[int, ...] = (192, 96)
    init_std: float = 0.55  # of the Gaussian exploration noise
    entropy_coef: float = 0.0015
    desired_kl: float = 0.022
    gamma: float = 0.985  # the discount factor
    epochs: int = 2  # on a CPU
    mini_batches: int = 8  # in an epoch
    critic_warmup: int = 0  # updates that train only the critic, to spare a warm-started actor


WALK_PPO = PpoConfig()
DRIVE_PPO = PpoConfig(hidden=(192, 96), init_std=0.2, entropy_coef=0.0003, gamma=0.988)
TRACKING_PPO = PpoConfig(init_std=0.35, entropy_coef=0.001, gamma=0.98, epochs=3, mini_batches=4)
FRIDGE_PPO = PpoConfig(
    init_std=0.22,
    entropy_coef=0.0,
    desired_kl=0.014,
    gamma=0.988,
    epochs=3,
    mini_batches=4,
    critic_warmup=15,
)
