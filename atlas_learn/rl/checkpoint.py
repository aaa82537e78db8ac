"""The file from which an RL or LBM run resumes, on any back end."""

import pickle
from pathlib import Path
from typing import Any, Literal

import torch

from atlas_core.errors import AtlasError
from atlas_core.files import Record, parse

FILE_NAME = "checkpoint.pt"


class Checkpoint(Record):
    """The contents of `checkpoint.pt`. `learner` holds the weights and the optimizer's state."""

    version: Literal[1]
    contract: str  # what a resumed run must not change: a policy's JSON, or an LBM's layout
    steps: int
    seconds: float
    learner: dict[str, Any]


def read_checkpoint(folder: Path) -> Checkpoint | None:
    """Read a run's checkpoint without running code from it, or return None if it has none."""
    if not (path := folder / FILE_NAME).exists():
        return None
    try:
        saved = torch.load(path, map_location="cpu", weights_only=True)
    except (RuntimeError, OSError, EOFError, LookupError, ValueError, pickle.UnpicklingError):
        raise AtlasError(
            f"{path}: not a readable checkpoint; move it away to start afresh"
        ) from None
    return parse(Checkpoint, saved, path)
