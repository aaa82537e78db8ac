"""Reference state initialization, with adaptive sampling of the frames before failures."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import avg_pool1d, pad

from atlas_learn.envs.batch import Batch

AT_FIRST_FRAME, EVENLY = 0.15, 0.35  # shares of the starts; the rest go by the failures
RUN_UP = 60  # frames before a failure, over which its cause is looked for
MEMORY = 0.9  # of the failures, from one update to the next
MOST = 4.0  # times the mean, that the failures of a frame count for in a library


class ReferenceStateInitializer:
    """Chooses where along the reference an episode starts: anywhere, but most before failures."""

    def __init__(self, frames: int, batch: Batch, starts: Sequence[int] = (0,)) -> None:
        """`starts` are the first frames of the clips."""
        self._batch, self._starts = batch, batch.columns(starts)
        self._failures = torch.zeros(frames, device=batch.device)
        self._is_open = torch.ones(frames - 1, device=batch.device)
        self._is_open[self._starts[1:] - 1] = 0  # a clip's last frame
        self._memory = MEMORY ** (1 / len(starts) ** 0.5)  # many clips share an update's failures
        self.update()

    def draw(self) -> Tensor:
        """Draw a frame for each simulation, never the last."""
        drawn = torch.searchsorted(self._cumulative, self._batch.random(), right=True)
        return drawn.clamp(max=len(self._cumulative) - 1)

    def record(self, frame: Tensor, failed: Tensor) -> None:
        """Count the failures of a step, by their frames."""
        self._failures.index_add_(0, frame, failed.float())

    def update(self) -> None:
        """Recompute the sampling distribution, and let the counts of failures decay."""
        ahead = avg_pool1d(pad(self._failures[None, 1:], (0, RUN_UP - 1)), RUN_UP, 1)[0] + 1e-6
        if len(self._starts) > 1:  # or what it can never do would take all its time
            ahead = ahead.clamp(max=MOST * ahead.mean()) * self._is_open
        chances = EVENLY * self._is_open / self._is_open.sum()
        chances += (1 - AT_FIRST_FRAME - EVENLY) * ahead / ahead.sum()
        chances[self._starts] += AT_FIRST_FRAME / len(self._starts)
        self._cumulative = chances.cumsum(0)
        self._failures *= self._memory
