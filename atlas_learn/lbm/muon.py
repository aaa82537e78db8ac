"""The LBM's optimizer."""

from typing import Any

import torch

WEIGHT_DECAY = 0.03


class MuonWithAdamW:
    """Steps Muon (Jordan et al., 2024) for the weight matrices, and AdamW for all other weights."""

    def __init__(self, network: torch.nn.Module) -> None:
        matrices = [weights for weights in network.parameters() if weights.ndim == 2]
        others = [weights for weights in network.parameters() if weights.ndim != 2]
        self._parts = [
            torch.optim.Muon(matrices, weight_decay=WEIGHT_DECAY, adjust_lr_fn="match_rms_adamw"),
            torch.optim.AdamW(others, betas=(0.9, 0.95), weight_decay=WEIGHT_DECAY, fused=True),
        ]

    def step(self, learning_rate: float) -> None:
        for part in self._parts:
            part.param_groups[0]["lr"] = learning_rate
            part.step()

    def state_dict(self) -> dict[str, Any]:
        return {type(part).__name__: part.state_dict() for part in self._parts}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for part in self._parts:
            part.load_state_dict(state[type(part).__name__])
