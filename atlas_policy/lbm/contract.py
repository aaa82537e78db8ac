"""The metadata of an LBM's ONNX file, and the interface of a source of action chunks."""

from dataclasses import dataclass
from typing import Annotated, Literal, Protocol

from pydantic import Field, PositiveInt

from atlas_core.arrays import Floats, Mask, Pixels
from atlas_core.files import Record
from atlas_core.msgs.topics import FRAME_RATE
from atlas_policy.lbm.prompts import PromptMatcher

METADATA_KEY = "atlas_lbm"
HORIZON, EXECUTED = 48, 24  # steps in a chunk, and the most that run before the next is asked for
OPEN_LOOP = 0.8  # s of a chunk that run before that, if they are fewer steps
MAX_PREFIX = 16  # steps that a chunk can be told to begin with, which cover its latency
MIN_RATE, MAX_RATE = 2, 100  # Hz; any faster, and a prefix is over before a chunk is computed

Rate = Annotated[float, Field(ge=MIN_RATE, le=MAX_RATE)]


class Embodiment(Record):
    """The cameras, state and action of one robot in the training data, named as in its datasets."""

    robot_type: str
    cameras: tuple[str, ...]
    state: tuple[str, ...]
    action: tuple[str, ...]
    rate: Rate = FRAME_RATE  # steps a second
    relative: tuple[str, ...] = ()  # joints whose targets the network gives as offsets

    @property
    def executed(self) -> int:
        """The steps of a chunk that run before the next is asked for."""
        return min(EXECUTED, round(OPEN_LOOP * self.rate))


class LbmContract(Record):
    """What an LBM's file records about its inputs and its training data."""

    version: Literal[1, 2]  # 2 added the `rate` and `relative` of an embodiment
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
    """The observation and prompt from which one action chunk is predicted."""

    prompt: str  # as the source's `prompts` matched it
    state: Floats
    images: dict[str, Pixels]
    prefix: Floats  # commands, from now on, that will run whatever the answer


@dataclass(frozen=True)
class Chunk:
    """An action chunk: a run of future commands, and whether the task is done at each."""

    commands: Floats  # a row a step, in `odom`, beginning with the prefix
    finished: Mask  # by step


class ChunkSource(Protocol):
    """A model that predicts action chunks, whether in this process or on a server."""

    embodiment: Embodiment
    prompts: PromptMatcher
    image_size: tuple[int, int]
    latency: float  # s that a chunk is expected to take

    def chunk(self, query: Query) -> Chunk:
        """Predict one chunk. The call may block, or raise an `AtlasError`."""
