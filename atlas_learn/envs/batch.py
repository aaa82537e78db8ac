"""Tensors with a row for each simulation, made on the device where the simulations are.

Tasks choose rows by masks and never by indices: finding indices would make the CPU wait for the GPU
at every step.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from atlas_learn import RATE


@dataclass(frozen=True)
class Batch:
    """Makes the tensors and random numbers of `count` parallel simulations."""

    count: int
    device: torch.device

    def constant(self, values: Any) -> Tensor:
        """Return a float tensor that all simulations share, and so has no row for each."""
        return torch.tensor(np.asarray(values, np.float32), device=self.device)

    def columns(self, indices: Any) -> Tensor:
        """Return these indices as a tensor, to select columns with."""
        return torch.tensor(np.asarray(indices, np.int64), device=self.device)

    def zeros(self, *shape: int, dtype: torch.dtype = torch.float32) -> Tensor:
        return torch.zeros(self.count, *shape, dtype=dtype, device=self.device)

    def all_rows(self) -> Tensor:
        """Return the mask that chooses every simulation."""
        return ~self.zeros(dtype=torch.bool)

    def random(self, *shape: int) -> Tensor:
        return torch.rand(self.count, *shape, device=self.device)

    def uniform(self, lowest: Tensor | float, highest: Tensor | float, *shape: int) -> Tensor:
        return lowest + (highest - lowest) * self.random(*shape)

    def around_zero(self, size: Tensor | float, *shape: int) -> Tensor:
        """Draw uniformly between `-size` and `size`."""
        return self.uniform(-size, size, *shape)

    def integers(self, lowest: int, highest: int) -> Tensor:
        """Draw an integer for each simulation, with both bounds included."""
        return torch.randint(lowest, highest + 1, (self.count,), device=self.device)

    def chance(self, probability: float, *shape: int) -> Tensor:
        """Return a mask whose entries are true with this probability."""
        return self.random(*shape) < probability

    def due(self, mean_interval: float) -> Tensor:
        """Choose the rows in which an event with this mean interval, in seconds, happens now."""
        return self.chance(1 / (RATE * mean_interval))


def where(chosen: Tensor, new: Tensor | float, old: Tensor) -> Tensor:
    """Take the rows of `new` that the mask chooses, and the other rows of `old`."""
    return torch.where(chosen.view(-1, *[1] * (old.ndim - 1)), new, old)


def squares(values: Tensor) -> Tensor:
    """Return the sum of squares over the last axis."""
    return (values * values).sum(-1)


def concat(*parts: Tensor) -> Tensor:
    """Flatten each part to one row for each simulation, and join the rows as floats."""
    blocks = [part[:, None] if part.ndim == 1 else part.flatten(1) for part in parts]
    return torch.cat(blocks, dim=1).float()
