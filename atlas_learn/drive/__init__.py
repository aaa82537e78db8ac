"""Driving: what the steered task is given for the robot on wheels."""

from atlas_learn.drive.interface import UPPER_BODY, drive_contract
from atlas_learn.drive.network import BalancingNetwork
from atlas_learn.drive.rewards import POLISH, REWARDS
from atlas_learn.randomisation import Randomisation
from atlas_learn.steered.gait import Gait
from atlas_learn.task import Tuning

DRIVE = Gait(
    name="drive",
    configuration="wheeled",
    contract=drive_contract,
    network=BalancingNetwork,
    rewards=REWARDS,
    polish=POLISH,
    upper_body=UPPER_BODY,
    ranges=Randomisation(payload=(0.0, 6.0), floor_friction=(0.6, 1.2), damping_scale=(0.5, 2.5)),
    good_enough=0.75,
    tuning=Tuning(hidden=(192, 96), exploration=0.2, entropy=0.0003, discount=0.988),
    command_time=4.0,
    standing_share=0.15,
    crouching_share=0.3,
    max_sideways=2.7,
    push_speed=0.8,
    pushed_below=2.05,
)
