"""Walking: what the steered task is given for the biped."""

from atlas_learn.randomisation import Randomisation
from atlas_learn.steered.gait import Gait
from atlas_learn.task import Tuning
from atlas_learn.walk.interface import GAIT_PERIOD, UPPER_BODY, walk_contract
from atlas_learn.walk.network import MarchingNetwork
from atlas_learn.walk.rewards import POLISH, REWARDS

WALK = Gait(
    name="walk",
    configuration="biped",
    contract=walk_contract,
    network=MarchingNetwork,
    rewards=REWARDS,
    polish=POLISH,
    upper_body=UPPER_BODY,
    ranges=Randomisation(payload=(0.0, 11.0)),
    good_enough=0.34,
    tuning=Tuning(),
    period=GAIT_PERIOD,
    crouch_slowing=1.2,
)
