"""Data-parallel training with `torch.distributed`, in the processes that `torchrun` started."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

import torch
from torch import Tensor, distributed

T = TypeVar("T")


@dataclass(frozen=True)
class ProcessGroup:
    """The processes of a run. Each has data of its own, and their gradients are averaged."""

    rank: int = 0
    size: int = 1

    @property
    def is_main(self) -> bool:
        return self.rank == 0

    def mean(self, values: Tensor) -> Tensor:
        """Average a tensor over the processes."""
        if self.size > 1:
            distributed.all_reduce(values)
        return values / self.size

    def broadcast(self, read: Callable[[], T | None]) -> T | None:
        """Call `read` in the main process, since others may lack the file, and share its result."""
        shared = [read() if self.is_main else None]
        if self.size > 1:
            distributed.broadcast_object_list(shared)
        return shared[0]


def cores_per_process() -> int:
    """Return this process's share of the machine's CPU cores."""
    return max(len(os.sched_getaffinity(0)) // int(os.environ.get("LOCAL_WORLD_SIZE", 1)), 1)


def local_rank() -> int:
    """Return this process's index on its machine, which is also that of its GPU."""
    return int(os.environ.get("LOCAL_RANK", 0))


@contextmanager
def process_group(device: torch.device) -> Iterator[ProcessGroup]:
    """Join the processes that `torchrun` started, or form a group of one without it."""
    if device.type == "cuda":
        torch.cuda.set_device(device)
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield ProcessGroup()
        return
    if not distributed.is_initialized():
        distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        yield ProcessGroup(distributed.get_rank(), distributed.get_world_size())
    finally:
        distributed.destroy_process_group()
