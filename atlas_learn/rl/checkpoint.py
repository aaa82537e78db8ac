"""The file from which a run resumes, on any back end. It is written whole or not at all."""

import fcntl
import os
import pickle
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Literal

import torch

from atlas_core.errors import AtlasError
from atlas_core.files import Record, parse, replacing

FILE_NAME = "checkpoint.pt"


class Checkpoint(Record):
    version: Literal[1]
    contract: str  # as JSON, without provenance
    steps: int
    seconds: float
    learner: dict[str, Any]


def read_checkpoint(folder: Path) -> Checkpoint | None:
    if not (path := folder / FILE_NAME).exists():
        return None
    try:
        saved = torch.load(path, map_location="cpu", weights_only=True)
    except (RuntimeError, OSError, EOFError, LookupError, ValueError, pickle.UnpicklingError):
        raise AtlasError(
            f"{path}: not a readable checkpoint; move it away to start afresh"
        ) from None
    return parse(Checkpoint, saved, path)


def write_checkpoint(folder: Path, checkpoint: Checkpoint) -> None:
    with replacing(folder / FILE_NAME) as scratch, scratch.open("wb") as file:
        torch.save(dict(checkpoint), file)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Two runs in one folder would overwrite each other. The lock ends with its process.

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
