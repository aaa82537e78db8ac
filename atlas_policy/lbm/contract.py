"""The metadata of an LBM's ONNX file, and the interface of a source of action chunks."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum
from typing import Annotated, Literal, Protocol, Self

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from atlas_core.arrays import Floats, Mask, Pixels
from atlas_core.files import Record
from atlas_core.msgs.topics import FRAME_RATE
from atlas_policy.lbm.prompts import PromptMatcher

METADATA_KEY = "atlas_lbm"
HORIZON, EXECUTED = 48, 24  # steps in a chunk, and the most that run before the next is asked for
OPEN_LOOP = 0.8  # s of a chunk that run before that, if they are fewer steps
MAX_PREFIX = 16  # steps that a chunk can be told to begin with, which cover its latency
MIN_RATE, MAX_RATE = 2, 100  # Hz; any faster, and a prefix is over before a chunk is computed
UNKNOWN = -1  # in training data, in place of a verdict that a frame cannot give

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

    version: Literal[1, 2, 3, 4]  # 2 added `rate` and `relative`, 3 `taught`, and 4 `judged`
    embodiments: tuple[Embodiment, ...]
    image_size: tuple[PositiveInt, PositiveInt]  # height and width, of RGB
    text_encoder: str
    prompts: dict[str, list[float]]  # embeddings of those that it was trained on
    taught: tuple[tuple[str, ...], ...] = ()  # the prompts of each embodiment's own episodes
    judged: dict[str, PositiveFloat] = {}  # longest episode (s) of each prompt that gets a verdict
    provenance: dict[str, str] = {}

    @model_validator(mode="after")
    def _teaches_its_own_prompts(self) -> Self:
        if self.version > 2 and len(self.taught) != len(self.embodiments):
            raise ValueError("'taught' needs a list of prompts for each embodiment")
        for prompt in {prompt for each in self.taught for prompt in each} - self.prompts.keys():
            raise ValueError(f"'{prompt}' is taught, but has no embedding")
        return self

    def prompts_of(self, embodiment: Embodiment) -> tuple[str, ...]:
        """The prompts that an embodiment was trained on. Without a record, that is all of them."""
        return self.taught[self.embodiments.index(embodiment)] if self.taught else (*self.prompts,)

    @property
    def cameras(self) -> list[str]:
        return list(dict.fromkeys(name for each in self.embodiments for name in each.cameras))


class TaskVerdict(IntEnum):
    """How a task stands in an observation. The graph gives their probabilities in this order."""

    UNDER_WAY = 0
    DONE = 1
    ABSENT = 2  # the thing is not where it should be found
    FAILED = 3  # an attempt is over, and the task is not done


@dataclass(frozen=True)
class Query:
    """The observation and prompt from which one action chunk is predicted."""

    prompt: str  # as the source's `prompts` matched it
    state: Floats
    images: dict[str, Pixels]
    prefix: Floats  # commands, from now on, that will run whatever the answer


@dataclass(frozen=True)
class Chunk:
    """An action chunk: a run of future commands, and whether the attempt is over at each."""

    commands: Floats  # a row a step, in `odom`, beginning with the prefix
    finished: Mask  # by step
    verdict: TaskVerdict | None = None  # on the observation, from a model that has learned to judge
    longest: float = math.inf  # s that a demonstration of this task took


class ChunkSource(Protocol):
    """A model that predicts action chunks, whether in this process or on a server."""

    embodiment: Embodiment
    other_embodiments: Mapping[str, Embodiment]  # by the prompts that were learned in other columns
    prompts: PromptMatcher
    image_size: tuple[int, int]
    latency: float  # s that a chunk is expected to take

    def chunk(self, query: Query) -> Chunk:
        """Predict one chunk. The call may block, or raise an `AtlasError`."""
