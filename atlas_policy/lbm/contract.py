"""What an LBM's file says of itself, and what any source of chunks must do."""

from dataclasses import dataclass
from typing import Literal, Protocol

from pydantic import PositiveInt

from atlas_core.arrays import Floats, Mask, Pixels
from atlas_core.files import Record
from atlas_core.msgs.command_columns import Columns

METADATA_KEY = "atlas_lbm"
HORIZON, EXECUTED = 48, 24  # steps in a chunk, and those run before the next is asked for
MAX_PREFIX = 16  # steps that a chunk can be told to begin with, which cover its latency


class Embodiment(Record):
    """One layout of the training data. Columns are named as in its datasets."""

    robot_type: str
    cameras: tuple[str, ...]
    state: tuple[str, ...]
    action: tuple[str, ...]

    @property
    def walks(self) -> bool:
        return bool(Columns(self.action).base)


class LbmContract(Record):
    version: Literal[1]
    embodiments: tuple[Embodiment, ...]
    image_size: tuple[PositiveInt, PositiveInt]  # height and width, of RGB
    text_encoder: str
    prompts: dict[str, list[float]]  # embeddings of those that it was trained on
    provenance: dict[str, str] = {}

    @property
    def cameras(self) -> list[str]:
        return list(dict.fromkeys(name for each in self.embodiments for name in each.cameras))


@dataclass(frozen=True)
class Query:
    prompt: str
    state: Floats
    images: dict[str, Pixels]
    prefix: Floats  # commands, from now on, that will run whatever the answer


@dataclass(frozen=True)
class Chunk:
    commands: Floats  # a row a step, in `odom`, beginning with the prefix
    finished: Mask  # by step


class ChunkSource(Protocol):
    embodiment: Embodiment
    image_size: tuple[int, int]
    latency: float  # s that a chunk is expected to take

    def chunk(self, query: Query) -> Chunk:
        """It may block, or raise an `AtlasError`."""
