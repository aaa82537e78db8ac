"""Lets a failed episode start again shortly before its failure.

This is reference state initialization (Peng et al., "DeepMimic", 2018), from the policy's own
states. They hold each simulation's load as it was really gripped, and go where the failures are.
"""

from torch import Tensor

from atlas_learn import RATE
from atlas_learn.envs.batch import Batch, where

INTERVAL = round(RATE)  # steps between snapshots; the older of two is used, from 1 to 2 s back
RETRY_SHARE = 0.6  # of the failures; some states are past saving


class RestartBuffer:
    """Keeps two snapshots of each simulation's episode, as the states to restart it from."""

    def __init__(self, batch: Batch) -> None:
        self._batch, self._age = batch, batch.integers(0, 0)
        self._older = self._newer = batch.zeros(1)

    def choose(self, state: Tensor, ended: Tensor, failed: Tensor) -> tuple[Tensor, Tensor]:
        """Call after each step. Returns the simulations to retry, and the states to go back to."""
        retrying = failed & (self._age >= 2 * INTERVAL) & self._batch.chance(RETRY_SHARE)
        self._age = where(retrying, 2 * INTERVAL, (self._age + 1) * ~ended)
        due = (self._age % INTERVAL == 0) & ~ended
        self._older = where(due, self._newer, self._older.expand_as(state))
        self._newer = where(retrying, self._older, where(due, state, self._newer.expand_as(state)))
        return retrying, self._older
