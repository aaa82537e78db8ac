"""A task's rewards are a table. A new row is earned, logged and plotted with no other change."""

from collections.abc import Callable, Mapping
from typing import TypeAlias, TypeVar

import torch
from torch import Tensor

State = TypeVar("State")
Rewards: TypeAlias = dict[str, tuple[float, Callable[[State], Tensor]]]  # weights and terms
LOG_PREFIX = "reward/"


def weighted(table: Rewards[State], state: State, scale: float = 1.0) -> dict[str, Tensor]:
    """Each term's worth, by its name in the log."""
    return {LOG_PREFIX + name: scale * w * term(state) for name, (w, term) in table.items()}


def total(terms: Mapping[str, Tensor]) -> Tensor:
    """Never below 0, or it would pay to fall."""
    return torch.stack(list(terms.values())).sum(dim=0).relu()
