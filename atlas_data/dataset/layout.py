"""Where a LeRobot dataset keeps what, and its description in `meta/info.json`."""

import json
import math
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, PositiveInt

from atlas_core.errors import AtlasError
from atlas_core.files import check_file, parse, read_bytes

VERSION = "v3.0"  # which Atlas records
V2_VERSIONS = ("v2.0", "v2.1")  # which have files for each episode, and metadata as JSON lines
INFO, STATS, TASKS = "meta/info.json", "meta/stats.json", "meta/tasks.parquet"
EPISODES = "meta/episodes"
_NUMBERED = "chunk-{chunk_index:03d}/file-{file_index:03d}"
EPISODES_PATH = f"{EPISODES}/{_NUMBERED}.parquet"
DATA_PATH = f"data/{_NUMBERED}.parquet"
VIDEO_PATH = f"videos/{{video_key}}/{_NUMBERED}.mp4"
V2_EPISODES, V2_TASKS = "meta/episodes.jsonl", "meta/tasks.jsonl"
V2_STATS = "meta/episodes_stats.jsonl"
V2_DATA_PATH = "data/chunk-{episode_chunk:03d}/episode_{episode_index:06d}.parquet"
V2_VIDEO_PATH = "videos/chunk-{episode_chunk:03d}/{video_key}/episode_{episode_index:06d}.mp4"
FILES_PER_CHUNK = 1000
STATE, ACTION, CAMERA_PREFIX = "observation.state", "action", "observation.images."
BOOKKEEPING = {
    "timestamp": "float32",
    "frame_index": "int64",
    "episode_index": "int64",
    "index": "int64",
    "task_index": "int64",
}

MAX_JSON_BYTES = 16 * 2**20
MAX_JSON_LINES_BYTES = 2**30
MAX_COLUMNS = 65_536  # of one vector; anything wider is a picture or a cloud of points
MAX_TEXT = 2000  # characters of a prompt, label or note
_PLACEHOLDER = re.compile(r"\{video_key\}|\{(chunk|file)_index(:0?\d?d)?\}")
_V2_PLACEHOLDER = re.compile(r"\{video_key\}|\{episode_(chunk|index)(:0?\d?d)?\}")


class DatasetError(AtlasError):
    """A file does not hold what the dataset says that it does. `kind` is a finding's kind."""

    def __init__(self, message: str, kind: str = "damaged_file", frame: int | None = None) -> None:
        super().__init__(message)
        self.kind, self.frame = kind, frame


class Feature(BaseModel):
    """One entry of `features` in `meta/info.json`. Unknown keys are ignored: LeRobot adds some."""

    dtype: str
    shape: tuple[PositiveInt, ...]
    names: Any = None

    @property
    def is_camera(self) -> bool:
        return self.dtype in ("video", "image") and len(self.shape) >= 2

    @property
    def is_vector(self) -> bool:
        numeric = self.dtype.startswith(("float", "int", "uint", "bool"))
        numeric |= self.dtype == "object" and math.prod(self.shape) > 1  # pandas' word for a list
        return numeric and math.prod(self.shape) <= MAX_COLUMNS

    def size(self) -> tuple[int, int]:
        """A camera's height and width, whether its channels come first or last."""
        channels_first = len(self.shape) == 3 and self.shape[0] <= 4 < self.shape[2]
        return self.shape[channels_first], self.shape[channels_first + 1]

    def columns(self) -> tuple[str, ...]:
        """Names come as a list, in named groups, or with their places. Else they are numbers."""
        names, width = self.names, math.prod(self.shape)
        if isinstance(names, dict):
            placed = all(isinstance(place, int) for place in names.values())
            names = sorted(names, key=names.__getitem__) if placed else list(names.values())
        if isinstance(names, list):
            names = [n for group in names for n in (group if isinstance(group, list) else [group])]
        fits = isinstance(names, list) and len(names) == width
        return tuple(map(str, names if fits else range(width)))


class Info(BaseModel):
    """The parts of `meta/info.json` that Atlas needs."""

    model_config = ConfigDict(allow_inf_nan=False)

    codebase_version: str
    fps: Annotated[int | float, Field(ge=0.01, le=10_000)]
    features: dict[str, Feature]
    total_episodes: NonNegativeInt
    total_frames: NonNegativeInt
    robot_type: str | None = None
    data_path: str = DATA_PATH
    video_path: str | None = None
    chunks_size: PositiveInt = FILES_PER_CHUNK

    @property
    def is_v2(self) -> bool:
        return self.codebase_version in V2_VERSIONS


def read_info(folder: Path) -> Info:
    """Read a dataset's `meta/info.json`, and refuse an unknown version."""
    path = folder / INFO
    if not folder.is_dir():
        raise AtlasError(f"{folder}: {'not a folder' if folder.exists() else 'no such folder'}")
    if not path.exists():
        raise DatasetError(
            f"{folder}: not a LeRobot dataset, since it has no {INFO}", "missing_file"
        )
    data = read_json(path)
    if (version := data.get("codebase_version")) not in (*V2_VERSIONS, VERSION):
        known = f"{', '.join(V2_VERSIONS)} and {VERSION}"
        raise AtlasError(f"{folder}: its format is {version!r:.40}, and Atlas reads {known}")
    info = parse(Info, data, path)  # type: ignore[type-var]
    placeholder = _V2_PLACEHOLDER if info.is_v2 else _PLACEHOLDER
    for template in (info.data_path, info.video_path or ""):
        if set("{}\0") & set(placeholder.sub("", template)):
            raise AtlasError(f"{path}: the path {template!r:.100} has an unknown placeholder")
    return info


def read_json(path: Path) -> dict[str, Any]:
    """Read a JSON object from one of a dataset's files."""
    try:
        data = json.loads(read_bytes(path, MAX_JSON_BYTES))
    except (ValueError, RecursionError) as error:
        raise DatasetError(f"{path}: not valid JSON: {error}") from None
    if not isinstance(data, dict):
        raise DatasetError(f"{path}: expected a JSON object")
    return data


def json_lines(path: Path) -> Iterator[dict[str, Any]]:
    """Read the JSON object on each line of one of a v2 dataset's files."""
    check_file(path, MAX_JSON_LINES_BYTES)
    with path.open("rb") as file:
        for number, line in enumerate(iter(lambda: file.readline(MAX_JSON_BYTES), b""), 1):
            try:
                record = json.loads(line) if line.strip() else None
            except (ValueError, RecursionError):
                raise DatasetError(f"{path}, line {number}: cut short, or not JSON") from None
            if isinstance(record, dict):
                yield record
            elif line.strip():
                raise DatasetError(f"{path}, line {number}: expected a JSON object")


def of_episode(template: str, index: int, video_key: str = "", chunk: int = FILES_PER_CHUNK) -> str:
    """The name of an episode's file in a v2 dataset, whose chunks have `chunk` episodes."""
    return template.format(episode_chunk=index // chunk, episode_index=index, video_key=video_key)


def numbered(template: str, number: int, video_key: str = "") -> str:
    """The name that Atlas gives to the file of this number."""
    chunk, file = divmod(number, FILES_PER_CHUNK)
    return template.format(chunk_index=chunk, file_index=file, video_key=video_key)


def inside(folder: Path, name: str) -> Path:
    """The path of a file that the dataset names, which must not lead out of its folder."""
    if Path(name).is_absolute() or ".." in Path(name).parts:
        raise DatasetError(f"{folder}: names a file outside itself, {name!r:.100}")
    return folder / name


def existing(folder: Path, name: str) -> Path:
    """Locate a file that the dataset names. It may be a link, as in Hugging Face's cache."""
    if not os.path.isfile(inside(folder, name)):
        raise DatasetError(f"{folder / name}: no such file", "missing_file")
    return folder / name


def checked_text(what: str, text: str, *, may_be_empty: bool = False) -> str:
    """Return a prompt, label or note if it can be stored. `what` names it in the error."""
    if not isinstance(text, str) or not (may_be_empty or text.strip()):
        raise AtlasError(f"the {what} must be some text, not {text!r:.60}")
    if len(text) > MAX_TEXT:
        raise AtlasError(f"the {what} is longer than the limit of {MAX_TEXT} characters")
    if any("\ud800" <= letter <= "\udfff" for letter in text):
        raise AtlasError(f"the {what} is not valid UTF-8")
    return text
