"""The LBM's optimizer: Muon (Jordan et al., 2024) for weight matrices, and AdamW for the rest."""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor

from atlas_learn.lbm.precision import has_bfloat16

WEIGHT_DECAY, MOMENTUM = 0.03, 0.95
ADAM_RMS = 0.2  # of an update, so that both optimizers suit one learning rate (Liu et al., 2025)
QUINTIC, ITERATIONS = (3.4445, -4.7750, 2.0315), 5  # of the Newton-Schulz iteration


class Muon(torch.optim.Optimizer):
    """Steps along the orthogonalized Nesterov momentum, for all matrices of a shape at once.

    torch's own always multiplies in bfloat16, which takes 20 times as long on a CPU without it.
    """

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        (group,), alike = self.param_groups, defaultdict(list)
        for weights in group["params"]:
            alike[weights.shape].append(weights)
            if weights not in self.state:
                self.state[weights]["momentum_buffer"] = torch.zeros_like(weights)
        torch._foreach_mul_(group["params"], 1 - group["lr"] * WEIGHT_DECAY)
        for shape, matrices in alike.items():
            gradients = [weights.grad for weights in matrices]
            momenta = [self.state[weights]["momentum_buffer"] for weights in matrices]
            torch._foreach_lerp_(momenta, gradients, 1 - MOMENTUM)
            ahead = torch.stack(gradients).lerp_(torch.stack(momenta), MOMENTUM)
            rate = group["lr"] * ADAM_RMS * max(shape) ** 0.5
            torch._foreach_add_(matrices, orthogonalized(ahead).unbind(), alpha=-rate)


def orthogonalized(matrices: Tensor) -> Tensor:
    """Bring the singular values of a stack of matrices near to 1."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalized(matrices.mT).mT.contiguous()
    x = matrices / torch.linalg.matrix_norm(matrices, keepdim=True).clamp(min=1e-7)
    x, (linear, cubic, quintic) = x.bfloat16() if has_bfloat16(x.device) else x, QUINTIC
    for _ in range(ITERATIONS):
        gram = x @ x.mT
        x = x.baddbmm(gram.baddbmm(gram, gram, beta=cubic, alpha=quintic), x, beta=linear)
    return x.to(matrices.dtype)


class MuonWithAdamW:
    """Steps both optimizers at one learning rate."""

    def __init__(self, network: torch.nn.Module) -> None:
        matrices = [weights for weights in network.parameters() if weights.ndim == 2]
        others = [weights for weights in network.parameters() if weights.ndim != 2]
        self._parts = [
            Muon(matrices, {}),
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
