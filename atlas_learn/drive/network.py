"""The driving actor: a small network on top of a balancing controller."""

import numpy as np
import torch
from torch import Tensor

from atlas_learn.drive.balance import Gains, Reading, balance, reading_matrix
from atlas_learn.drive.interface import ACTION_SCALE, WHEEL_SCALE, WHEELS
from atlas_learn.networks import add_tables, quiet_mlp
from atlas_learn.walk.interface import FOLD, FOLDS_PER_METRE
from atlas_policy.contract import Contract


class BalancingNetwork(torch.nn.Module):
    """action = residual + balancing

    It stays up from the first sample on, so that all samples go into driving well. All of this is
    inside the exported graph.
    """

    reading: Tensor
    acting: Tensor

    def __init__(self, inputs: int, contract: Contract, hidden: list[int]) -> None:
        super().__init__()
        joints, self.gains, self._top_speed = contract.driven, Gains(), contract.commands.forward[1]
        self.mlp = quiet_mlp(inputs, len(joints), hidden)
        wheels = [[(name == wheel) / WHEEL_SCALE for name in joints] for wheel in WHEELS]
        folds = [
            [
                FOLD.get(name.removeprefix(side), 0) * FOLDS_PER_METRE / ACTION_SCALE
                for name in joints
            ]
            for side in ("left_", "right_")
        ]
        waist = [(name == "waist_pitch") / ACTION_SCALE for name in joints]
        hips = [
            [((name == f"left_{hip}") - (name == f"right_{hip}")) / ACTION_SCALE for name in joints]
            for hip in ("hip_roll", "hip_yaw")
        ]
        acting = [*wheels, *folds, waist, *hips]
        tables = {"reading": reading_matrix(contract, inputs), "acting": np.array(acting)}
        add_tables(self, tables, persistent=False)

    def forward(self, observation: Tensor) -> Tensor:
        reading = Reading(*(observation @ self.reading).split(1, dim=1))
        action: Tensor = self.mlp(observation)
        return action + balance(reading, self.gains, self._top_speed) @ self.acting
