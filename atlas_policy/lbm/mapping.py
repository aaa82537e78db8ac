"""The mapping file: it ties a dataset's or a server's keys, columns and units to a robot."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeAlias

import numpy as np
from pydantic import BeforeValidator, Field, PrivateAttr, model_validator

from atlas_core.arrays import Floats
from atlas_core.errors import AtlasError, unknown
from atlas_core.files import Record, parse, read_yaml
from atlas_policy.lbm.contract import Rate

UNITS = {"rad": 1.0, "deg": math.pi / 180, "m": 1.0, "mm": 0.001}

Side: TypeAlias = Annotated[int, Field(ge=8, le=2048)]  # pixels
KeyPath: TypeAlias = tuple[str, ...]


class MappedColumn(Record):
    """One of their columns. Ours is `offset + scale * theirs`, once theirs is in SI units."""

    name: str | None = None  # of a joint, or another of the robot's columns
    unit: Literal["rad", "deg", "m", "mm"] = "rad"
    scale: float = 1.0
    offset: float = 0.0
    joints: dict[str, tuple[float, float]] = {}  # for a gripper: their angles at the two `ends`
    ends: tuple[float, float] = (0.0, 1.0)
    constant: float = 0.0  # what a server is told of a column that the robot lacks

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        kinds = {"name", "unit", "scale", "offset"}, {"joints", "ends"}, {"constant"}
        given = self.model_fields_set
        if not any(given <= kind for kind in kinds) or (given - kinds[2] and not self.terms):
            raise ValueError("give a name with its unit, scale and offset, or joints with ends")
        if any(slope == 0 for slope, _ in self.terms.values()):
            raise ValueError("its scale must not be 0, and its two ends must differ")
        return self

    @property
    def terms(self) -> dict[str, tuple[float, float]]:
        """The slope and the intercept of each of our columns."""
        if self.name:
            return {self.name: (self.scale * UNITS[self.unit], self.offset)}
        first, span = self.ends[0], (self.ends[1] - self.ends[0]) or math.inf
        slopes = {name: (last - start) / span for name, (start, last) in self.joints.items()}
        return {
            name: (slope, self.joints[name][0] - slope * first) for name, slope in slopes.items()
        }


def _by_their_names(columns: Any) -> Any:
    """A list goes by position, and its columns are numbered. A bare name is short for a record."""
    named = dict(enumerate(columns)) if isinstance(columns, list) else columns
    if not isinstance(named, dict):
        return columns
    short = {name: {"name": x} if isinstance(x, str) else x for name, x in named.items()}
    return {str(name): {} if x is None else x for name, x in short.items()}


Vector: TypeAlias = Annotated[
    dict[str, MappedColumn], BeforeValidator(_by_their_names), Field(min_length=1)
]


class MappingFile(Record):
    """A mapping file. Its keys under `state`, `action` and `cameras` are the other side's."""

    version: Literal[1]
    state: dict[str, Vector] = Field(min_length=1)
    action: dict[str, Vector] = Field(min_length=1)
    cameras: dict[str, str | dict[str, str]] = Field(min_length=1)
    # The rest is for a server.
    server: str = ""  # its address
    rate: Rate | None = None
    prompts: tuple[Annotated[str, Field(pattern=r"\S", max_length=500)], ...] = ()  # else any
    image_size: tuple[Side, Side] = (224, 224)  # height and width
    channels_first: bool = False
    timeout: float = Field(default=2.0, gt=0, le=8)  # s, for each answer but the first
    _path: Path | None = PrivateAttr(None)

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if self.server and self.rate is None:
            raise ValueError("a server needs its 'rate', the steps a second of its actions")
        for key, vectors in (("state", self.state), ("action", self.action)):
            names = Counter(name for column in _columns(vectors) for name in column.terms)
            if not names:
                raise ValueError(f"{key}: none of its columns is the robot's")
            if (repeated := names.most_common(1)[0])[1] > 1:
                raise ValueError(f"{key}: two of its columns are '{repeated[0]}'")
        return self

    @classmethod
    def read(cls, path: Path) -> Self:
        mapping = parse(cls, read_yaml(path), path)
        mapping._path = path
        return mapping

    @property
    def path(self) -> Path | None:
        return self._path

    @property
    def camera_keys(self) -> dict[KeyPath, str]:
        """Our camera for each of their keys, of which some may be nested in another."""
        keys = dict[KeyPath, str]()
        for key, cameras in self.cameras.items():
            if isinstance(cameras, str):
                keys[key,] = cameras
            else:
                keys |= {(key, inner): name for inner, name in cameras.items()}
        return keys


class ColumnMap:
    """Converts between their vectors, by key, and our rows, whose columns are `names`."""

    def __init__(self, vectors: Mapping[str, Mapping[str, MappedColumn]]) -> None:
        self._vectors, columns = vectors, list(_columns(vectors))
        terms = [(i, *term) for i, each in enumerate(columns) for term in each.terms.values()]
        self.names = tuple(name for column in columns for name in column.terms)
        self.widths = {key: len(vector) for key, vector in vectors.items()}
        self._theirs = np.array([i for i, _, _ in terms])  # for each of ours
        self._slopes, self._intercepts = np.array([term[1:] for term in terms]).T
        self._constants = np.array([column.constant for column in columns])

    @classmethod
    def identity(cls, key: str, names: Sequence[str]) -> Self:
        """The map of a vector that already has our names and units."""
        return cls({key: {str(i): MappedColumn(name=name) for i, name in enumerate(names)}})

    def ordered_as(self, theirs: Mapping[str, Sequence[str]]) -> "ColumnMap":
        """Return the map for vectors with these column names, or say which it leaves out."""
        ordered = {}
        for key, vector in self._vectors.items():
            if key not in theirs:
                raise AtlasError(unknown("key", key, theirs))
            names, by_position = theirs[key], list(vector) == [*map(str, range(len(vector)))]
            if by_position and len(vector) != len(names):
                raise AtlasError(
                    f"it maps {len(vector)} columns of '{key}', which has {len(names)}: "
                    f"{', '.join(names)}. Give each a joint, or null"
                )
            for name in () if by_position else (name for name in vector if name not in names):
                raise AtlasError(f"{key}: {unknown('column', name, names)}")
            if missing := [name for name in names if not (by_position or name in vector)]:
                raise AtlasError(
                    f"it leaves out {', '.join(missing)} of '{key}'. Give each a joint, or null"
                )
            ordered[key] = vector if by_position else {name: vector[name] for name in names}
        return ColumnMap(ordered)

    def to_ours(self, vectors: Mapping[str, Floats]) -> Floats:
        """Convert their vectors, which have a row for each step."""
        theirs = np.hstack([vectors[key] for key in self.widths])
        return theirs[:, self._theirs] * self._slopes + self._intercepts

    def to_theirs(self, row: Floats) -> dict[str, Floats]:
        """Convert one of our rows. A column with several joints is fitted by least squares."""
        count, slopes = len(self._constants), self._slopes
        sums = np.bincount(self._theirs, (row - self._intercepts) * slopes, count)
        weights = np.bincount(self._theirs, slopes**2, count)
        theirs = np.divide(sums, weights, out=self._constants.copy(), where=weights > 0)
        parts = np.split(theirs, np.cumsum([*self.widths.values()])[:-1])
        return dict(zip(self.widths, parts, strict=True))


def _columns(vectors: Mapping[str, Mapping[str, MappedColumn]]) -> Iterator[MappedColumn]:
    return (column for vector in vectors.values() for column in vector.values())
