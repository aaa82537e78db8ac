"""The configuration of the velocity task. `walk.py` and `drive.py` each define one."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import torch

from atlas_core.robot import Robot
from atlas_learn.envs.domain_randomization import DomainRandomization
from atlas_learn.rl.ppo_config import PpoConfig
from atlas_learn.rl.task import Rewards
from atlas_learn.tasks.velocity.state import LocomotionState
from atlas_policy.contract import Contract


@dataclass(frozen=True)
class VelocityConfig:
    """One way of getting about: its contract, actor, rewards, randomization and commands."""

    name: str
    configuration: str
    contract: Callable[[Robot, float, DomainRandomization], Contract]  # given the standing height
    network: Callable[[int, Contract, Sequence[int]], torch.nn.Module]  # given its input's width
    rewards: Rewards[LocomotionState]
    regularizers: Rewards[LocomotionState]  # scaled by the curriculum, to spare early exploration
    upper_body: Mapping[str, tuple[float, float]]  # joints that another source moves, and how far
    ranges: DomainRandomization
    curriculum_error: float  # m/s of mean velocity error, below which the curriculum moves on
    ppo_config: PpoConfig
    period: float = 1.0  # s, of its clock
    command_time: float = 3.0  # s on average between new commands
    standing_share: float = 0.27  # of the commands
    crouching_share: float = 0.3
    crouch_slowing: float = 0.0  # share of its speed that a crouch takes, for each metre
    max_sideways: float = math.inf  # m/s², of a turn
    push_speed: float = 0.85  # m/s at most, of a kick
    pushed_below: float = math.inf  # m/s; any faster, and the drives have no speed left to answer
