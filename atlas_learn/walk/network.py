"""The walking actor: a small network on top of a march in place."""

import math

import torch

from atlas_learn.networks import quiet_mlp
from atlas_learn.walk.interface import (
    ACTION_SCALE,
    FOLD,
    FOLDS_PER_METRE,
    HEIGHT_SCALE,
    LIFT_THRESHOLD,
)
from atlas_policy.contract import Contract

LEAD = 0.3  # rad of phase by which the march runs ahead, since the joints lag their targets
FORWARD = -8  # the column of the first command; after the commands comes only the clock


class MarchingNetwork(torch.nn.Module):
    """action = residual + (gate * march + crouch) * fold

    The march saves millions of samples. Its gate leans open under a command and shut without
    one, and the network can overrule that, which is how it learns to step when shoved. All of
    this is inside the exported graph, so the contract needs no special action.
    """

    folds: torch.Tensor

    def __init__(
        self, inputs: int, contract: Contract, hidden: list[int], obedience: float = 5.0
    ) -> None:
        """`obedience` is how far a command leans the gate open."""
        super().__init__()
        self._obedience = obedience
        joints = contract.driven
        self.mlp = quiet_mlp(inputs, len(joints) + 1, hidden)
        folds = [
            [FOLD.get(name.removeprefix(side), 0.0) / ACTION_SCALE for name in joints]
            for side in ("left_", "right_")
        ]
        self.register_buffer("folds", torch.tensor(folds))

    def forward(self, observation: torch.Tensor) -> torch.Tensor:
        velocity, height = observation[:, FORWARD:-5], observation[:, -5:-4]
        cosines, sines = observation[:, -4:-2], observation[:, -2:]
        output = self.mlp(observation)

        commanded = (10 * velocity.abs().sum(1, keepdim=True)).clamp(max=1)
        gate = torch.sigmoid(3 * output[:, -1:] + self._obedience * commanded - 2.5)
        wave = sines * math.cos(LEAD) + cosines * math.sin(LEAD)
        march = ((wave - LIFT_THRESHOLD) / (1 - LIFT_THRESHOLD)).clamp(min=0)
        crouch = -height * (FOLDS_PER_METRE / HEIGHT_SCALE)
        action: torch.Tensor = output[:, :-1] + (gate * march + crouch) @ self.folds
        return action
