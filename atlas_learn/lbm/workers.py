"""Assembles training batches in worker processes, since one core cannot keep a GPU busy."""

from collections.abc import Generator, Iterator, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, IterableDataset, get_worker_info

from atlas_core.errors import AtlasError
from atlas_learn.lbm.dataloader import DatasetMix


class IterableBatchDataset(IterableDataset[dict[str, np.ndarray] | str]):
    """Each worker decodes and holds only its own part of the episodes."""

    def __init__(self, mix: DatasetMix, size: int, seed: Sequence[int]) -> None:
        self._mix, self._size, self._seed = mix, size, seed

    def __iter__(self) -> Iterator[dict[str, np.ndarray] | str]:
        if worker := get_worker_info():
            self._mix.keep_part(worker.id, worker.num_workers)
        rng = np.random.default_rng([*self._seed, worker.id if worker else 0])
        try:
            while True:
                yield self._mix.batch(rng, self._size)
        except AtlasError as error:  # torch would put a traceback into its message
            yield str(error)


def batches(
    mix: DatasetMix, size: int, seed: Sequence[int], device: torch.device, workers: int
) -> Generator[dict[str, Tensor], None, None]:
    """Yield batches on the device without end. With no workers, this process assembles them."""
    workers = min(workers, mix.episodes)
    loader = DataLoader(
        IterableBatchDataset(mix, size, seed),
        batch_size=None,
        num_workers=workers,
        multiprocessing_context="fork" if workers else None,
        pin_memory=device.type == "cuda",
    )
    for batch in loader:
        if isinstance(batch, str):
            raise AtlasError(batch)
        yield {name: rows.to(device, non_blocking=True) for name, rows in batch.items()}
