"""Reference state initialization, with adaptive sampling of the frames before failures."""

import torch
from torch import Tensor
from torch.nn.functional import avg_pool1d, pad

from atlas_learn.envs.batch import Batch

AT_FIRST_FRAME, EVENLY = 0.15, 0.35  # shares of the starts; the rest go by the failures
RUN_UP = 60  # frames before a failure, over which its cause is looked for
MEMORY = 0.9  # of the failures, from one update to the next


class ReferenceStateInitializer:
    """Chooses where along the reference an episode starts: anywhere, but most before failures."""

    def __init__(self, frames: int, batch: Batch) -> None:
        self._batch = batch
        self._failures = torch.zeros(frames, device=batch.device)
        self.update()

    def draw(self) -> Tensor:
        """Draw a frame for each simulation, never the last."""
        drawn = torch.searchsorted(self._cumulative, self._batch.random())
        return drawn.clamp(max=len(self._cumulative) - 1)

    def record(self, frame: Tensor, failed: Tensor) -> None:
        """Count the failures of a step, by their frames."""
        self._failures.index_add_(0, frame, failed.float())

    def update(self) -> None:
        """Recompute the sampling distribution, and let the counts of failures decay."""
        ahead = avg_pool1d(pad(self._failures[None, 1:], (0, RUN_UP - 1)), RUN_UP, 1)[0] + 1e-6
        chances = EVENLY / len(ahead) + (1 - AT_FIRST_FRAME - EVENLY) * ahead / ahead.sum()
        self._cumulative = AT_FIRST_FRAME + chances.cumsum(0)
        self._failures *= MEMORY
