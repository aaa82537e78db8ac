"""What the RL and LBM trainers share: a locked folder, a step count, curves and a time limit."""

import fcntl
import math
import os
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from torch.utils.tensorboard import SummaryWriter

from atlas_core.errors import AtlasError
from atlas_core.files import replacing
from atlas_learn.rl.checkpoint import FILE_NAME, Checkpoint, read_checkpoint
from atlas_learn.rl.distributed import process_group

NOT_FINITE = f"learning went non-finite; {FILE_NAME} is from before that"


class RunContext(ExitStack):
    """One process's view of a training run. Only the main process reports or uses the folder.

    It joins the run's other processes, if any, and holds the folder's lock until it exits.
    """

    def __init__(self, folder: Path, device: torch.device, report: Callable[[str], None]) -> None:
        super().__init__()
        with ExitStack() as resources:
            self.group = resources.enter_context(process_group(device))
            if self.group.is_main:
                resources.enter_context(locked(folder))
            self.push(resources.pop_all())
        self.report = report if self.group.is_main else lambda _: None
        self.steps, self.seconds, self._first_step = 0, 0.0, 0
        self._folder, self._device, self._began = folder, device, time.monotonic()

    def load(self) -> Checkpoint | None:
        """Return the folder's checkpoint, if it has one, and count on from its steps."""
        if saved := self.group.broadcast(lambda: read_checkpoint(self._folder)):
            self.steps, self.seconds, self._first_step = saved.steps, saved.seconds, saved.steps
        return saved

    def save(self, contract: str, learner: dict[str, Any]) -> None:
        """Replace the checkpoint atomically, with the steps and seconds counted so far."""
        saved = Checkpoint(
            version=1, contract=contract, steps=self.steps, seconds=self.seconds, learner=learner
        )
        with replacing(self._folder / FILE_NAME) as scratch, scratch.open("wb") as file:
            torch.save(dict(saved), file)

    def elapsed(self) -> float:
        """Return the seconds since this attempt began."""
        return time.monotonic() - self._began

    def time_used(self, minutes: float) -> float:
        """Return the share of a limit that is used, on which all processes agree."""
        if minutes == math.inf:
            return 0.0
        used = self.elapsed() / (60 * minutes)
        if self.group.size == 1:  # reading a tensor would wait for the GPU
            return used
        return float(self.group.mean(torch.tensor(used, device=self._device)))

    def log(self, values: Mapping[str, float]) -> None:
        """Add a point to each TensorBoard curve. A value that is not finite ends the run."""
        if not all(map(math.isfinite, values.values())):
            raise AtlasError(NOT_FINITE)
        if self.group.is_main:
            for name, value in values.items():
                self._curves.add_scalar(name, value, self.steps)

    @cached_property
    def _curves(self) -> SummaryWriter:
        """Opened at the first point, so that a run that is refused writes nothing."""
        return self.enter_context(SummaryWriter(str(self._folder), purge_step=self._first_step + 1))


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Lock a run's folder against other processes, since two runs would overwrite each other.

    A run that is refused before it writes anything leaves no folder.
    """
    is_new = not os.path.exists(folder)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(folder, os.O_RDONLY)
    except OSError as error:
        raise AtlasError(f"cannot write {folder}: {error.strerror}") from None
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        raise AtlasError(f"another run is training in {folder}; choose another folder") from None
    except OSError:
        pass  # some network file systems have no locks
    try:
        yield
    finally:
        if is_new:
            with suppress(OSError):  # it is not empty
                folder.rmdir()
        os.close(descriptor)
