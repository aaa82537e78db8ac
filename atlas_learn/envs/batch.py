"""Tensors with a row for each simulation, made on the device where the simulations are.

Tasks choose rows by masks and never by indices: finding indices would make the CPU wait for the
GPU at every step.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor


@dataclass(frozen=True)
class Batch:
    count: int
    device: torch.device

    def constant(self, values: Any) -> Tensor:
        """The same for all simulations, and so without a row for each."""
        return torch.tensor(np.asarray(values, np.float32), device=self.device)

    def columns(self, indices: Any) -> Tensor:
        return torch.tensor(np.asarray(indices, np.int64), device=self.device)

    def zeros(self, *shape: int, dtype: torch.dtype = torch.float32) -> Tensor:
        return torch.zeros(self.count, *shape, dtype=dtype, device=self.device)

    def all_rows(self) -> Tensor:
        return ~self.zeros(dtype=torch.bool)

    def random(self, *shape: int) -> Tensor:
        return torch.rand(self.count, *shape, device=self.device)

    def uniform(self, lowest: Tensor | float, highest: Tensor | float, *shape: int) -> Tensor:
        return lowest + (highest - lowest) * self.random(*shape)

    def around_zero(self, size: Tensor | float, *shape: int) -> Tensor:
        return self.uniform(-size, size, *shape)

    def integers(self, lowest: int, highest: int) -> Tensor:
        return torch.randint(lowest, highest + 1, (self.count,), device=self.device)

    def chance(self, probability: float, *shape: int) -> Tensor:
        return self.random(*shape) < probability


def where(chosen: Tensor, new: Tensor | float, old: Tensor) -> Tensor:
    """The rows of `new` that the mask chooses, and the other rows of `old`."""
    return torch.where(chosen.view(-1, *[1] * (old.ndim - 1)), new, old)


def squares(values: Tensor) -> Tensor:
    """Summed over the last axis."""
    return (values * values).sum(-1)


def concat(*parts: Tensor) -> Tensor:
    blocks = [part[:, None] if part.ndim == 1 else part.flatten(1) for part in parts]
    return torch.cat(blocks, dim=1).float()
