"""Reading any LeRobot dataset of v2.0, v2.1 or v3.0, an episode at a time."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from atlas_core.arrays import Floats, Pixels
from atlas_core.errors import AtlasError, unknown
from atlas_data.dataset import layout, tables
from atlas_data.dataset.layout import DatasetError
from atlas_data.dataset.reviews import Review, read_reviews
from atlas_data.dataset.video import decode_picture, decode_video, frame_times

PICTURES_AT_ONCE = 32
TIMESTAMP_TOLERANCE = 1e-4  # s, as lerobot's


@dataclass(frozen=True)
class EpisodeRecord:
    """An episode's metadata, with its review applied."""

    index: int
    length: int  # frames
    prompt: str  # the reviewer's, or else the recorded one
    recorded_prompt: str
    source: str
    outcome: str
    labels: Mapping[str, str]
    accepted: bool  # neither this nor `rejected` until somebody decides
    rejected: bool
    note: str

    @property
    def is_usable(self) -> bool:
        """Whether to train on it: it is not rejected, and has not failed unless it is accepted."""
        failed = self.outcome == "failure" and not self.accepted
        return bool(self.length) and not (self.rejected or failed)


class VideoSpan(NamedTuple):
    """Where in a video an episode begins, in seconds."""

    path: Path
    origin: float
    stated_origin: float  # as the metadata has it, where summed durations may have drifted


class Dataset:
    """A LeRobot dataset, with the episodes and reviews that it had when it was opened.

    It holds no file open.
    """

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder)
        self.info = layout.read_info(self.folder)
        self.fps = self.info.fps
        self.robot_type = self.info.robot_type or "unknown"
        features = self.info.features
        self.vectors = {
            key: feature.columns()
            for key, feature in features.items()
            if feature.is_vector and key not in layout.BOOKKEEPING
        }
        self.camera_keys = {
            key.removeprefix(layout.CAMERA_PREFIX): key
            for key, feature in features.items()
            if feature.is_camera
        }
        self.cameras = {name: features[key].size() for name, key in self.camera_keys.items()}
        self._rows = self._read_rows()
        self._kept: tables.RowGroupCache = {}
        self._times: dict[str, tuple[Path, Floats]] = {}  # by camera, of the last video
        self._packing: dict[str, tuple[list[int], list[int]]] = {}
        self.refresh_reviews()

    def refresh_reviews(self) -> None:
        """Brings `episodes` up to date with the reviews, without reading their tables again."""
        reviews, undecided = read_reviews(self.folder), Review()
        self.episodes = [
            _record(index, row, reviews.get(index, undecided))
            for index, row in enumerate(self._rows)
        ]

    def columns(self, index: int) -> dict[str, Floats]:
        """Each vector feature of an episode, as float32 with a row for each frame."""
        found = self._numbers(index, {key: len(names) for key, names in self.vectors.items()})
        return {key: values.astype(np.float32) for key, values in found.items()}

    def timing(self, index: int) -> tuple[Floats, Floats]:
        """The number and the timestamp that each frame was stored with."""
        if self.info.is_v2 and "frame_index" not in self.info.features:  # GR00T leaves it out
            stamps = self._numbers(index, {"timestamp": 1})["timestamp"][:, 0]
            return np.arange(len(stamps), dtype=float), stamps
        found = self._numbers(index, {"frame_index": 1, "timestamp": 1})
        return found["frame_index"][:, 0], found["timestamp"][:, 0]

    def table(self, index: int) -> pa.Table:
        """An episode's rows as they are stored."""
        path = self._table_file(index)
        return pa.Table.from_batches(tables.episode_rows(path, index, tables.column_names(path)))

    def tasks(self) -> dict[int, str]:
        """The recorded prompts, by task index."""
        if not self.info.is_v2:
            return tables.read_tasks(layout.existing(self.folder, layout.TASKS))
        path, found = layout.existing(self.folder, layout.V2_TASKS), {}
        for record in layout.json_lines(path):
            if not (_is_amount(record.get("task_index"), int) and "task" in record):
                raise DatasetError(f"{path}: expected 'task' and 'task_index' on each line")
            found[record["task_index"]] = str(record["task"])
        return found

    def video_span(self, index: int, camera: str) -> VideoSpan | None:
        """Find an episode in a camera's videos. A camera whose pictures are in the table has none.

        If a video has exactly its episodes' frames, they are counted, whatever the metadata says.
        """
        key = self.camera_keys[camera]
        if self.info.features[key].dtype == "image":
            return None
        default = layout.V2_VIDEO_PATH if self.info.is_v2 else layout.VIDEO_PATH
        path = self._file(index, f"videos/{key}", self.info.video_path or default, key)
        if self.info.is_v2:
            return VideoSpan(path, 0.0, 0.0)
        stated = self._field(index, f"videos/{key}/from_timestamp")
        before, total = (counts[index] for counts in self._frames_in_videos(key))
        agrees = abs(stated - before / self.fps) <= TIMESTAMP_TOLERANCE
        if not agrees and len(times := self.frame_times(camera, path)) == total > before:
            return VideoSpan(path, float(times[before]), stated)
        return VideoSpan(path, stated, stated)

    def frame_times(self, camera: str, path: Path) -> Floats:
        """The time of each frame in one of a camera's videos, which many episodes may share."""
        if camera not in self._times or self._times[camera][0] != path:
            self._times[camera] = path, frame_times(path)
        return self._times[camera][1]

    def files(self, index: int, key: str) -> Iterator[bytes]:
        """The undecoded pictures of a camera that has no video."""
        path, count = self._table_file(index), 0
        for rows in tables.episode_rows(path, index, [key], PICTURES_AT_ONCE):
            for picture in rows[key].to_pylist():
                yield self._content(picture, path, count)
                count += 1
        if count < self._row(index)["length"]:
            raise DatasetError(f"{path}: ends before frame {count}", "dropped_frames", count)

    def frames(self, index: int, camera: str, start: int = 0) -> Iterator[Pixels]:
        """One image for each frame from `start` on, or an error where one is lacking."""
        if camera not in self.cameras:
            raise AtlasError(unknown("camera", camera, self.cameras))
        if start < 0:
            raise AtlasError(f"frames are numbered from 0, so there is no frame {start}")
        key, wanted = self.camera_keys[camera], range(start, self._row(index)["length"])
        if not wanted:
            return iter(())
        if span := self.video_span(index, camera):
            images = decode_video(span.path, span.origin, self.fps, wanted)
            return self._sized(images, camera, span.path)
        path, files = self._table_file(index), islice(self.files(index, key), start, wanted.stop)
        return self._sized((decode_picture(content, path) for content in files), camera, path)

    def _read_rows(self) -> list[dict[str, Any]]:
        """A row beyond the count is of an episode that is being added, or whose writer died."""
        where = self.folder / (layout.V2_EPISODES if self.info.is_v2 else layout.EPISODES)
        records: Iterator[dict[str, Any]]
        if self.info.is_v2:
            records = layout.json_lines(layout.existing(self.folder, layout.V2_EPISODES))
        else:
            records = chain(*map(tables.episode_records, tables.episode_files(self.folder)))
        rows = {
            row["episode_index"]: row
            for row in records
            if all(_is_amount(row.get(name), int) for name in ("episode_index", "length"))
        }
        for index in range(self.info.total_episodes):
            if index not in rows:
                raise DatasetError(f"{where}: nothing describes episode {index}", "missing_file")
        return [rows[index] for index in range(self.info.total_episodes)]

    def _row(self, index: int) -> dict[str, Any]:
        if not 0 <= index < len(self._rows):
            raise AtlasError(
                f"{self.folder}: has no episode {index}; its {len(self._rows)} are numbered from 0"
            )
        return self._rows[index]

    def _field(self, index: int, name: str) -> float:
        value = self._row(index).get(name)
        if not _is_amount(value, int | float):
            raise DatasetError(
                f"{self.folder / layout.EPISODES}: episode {index} has no valid '{name}'"
            )
        return float(value)  # type: ignore[arg-type]

    def _frames_in_videos(self, key: str) -> tuple[list[int], list[int]]:
        """For each episode: the frames of the episodes before it in its video, and of them all."""
        if key not in self._packing:
            names = [f"videos/{key}/{part}_index" for part in ("chunk", "file")]
            videos = [str([*map(row.get, names)]) for row in self._rows]
            before, totals = [], Counter[str]()
            for video, row in zip(videos, self._rows, strict=True):
                before.append(totals[video])
                totals[video] += row["length"]
            self._packing[key] = before, [totals[video] for video in videos]
        return self._packing[key]

    def _table_file(self, index: int) -> Path:
        return self._file(index, "data", self.info.data_path)

    def _file(self, index: int, prefix: str, template: str, key: str = "") -> Path:
        if self.info.is_v2:
            name = layout.of_episode(template, index, key, self.info.chunks_size)
            return layout.existing(self.folder, name)
        chunk, file = (int(self._field(index, f"{prefix}/{n}_index")) for n in ("chunk", "file"))
        name = template.format(chunk_index=chunk, file_index=file, video_key=key)
        return layout.existing(self.folder, name)

    def _numbers(self, index: int, widths: Mapping[str, int]) -> dict[str, NDArray[Any]]:
        length, path = self._row(index)["length"], self._table_file(index)
        batches = list(tables.episode_rows(path, index, list(widths), kept=self._kept))
        if (count := sum(map(len, batches))) != length or not count:
            kind = "dropped_frames" if 0 < count < length else "damaged_file"
            raise DatasetError(f"{path}: has {count} rows of episode {index}, not {length}", kind)
        table, found = pa.Table.from_batches(batches), {}
        for key, width in widths.items():
            values = tables.to_numbers(table[key])
            if values.dtype.kind not in "fiub" or values.size != length * width:
                raise DatasetError(f"{path}: '{key}' does not have {width} numbers in each row")
            found[key] = values.reshape(length, width)
        return found

    def _content(self, picture: object, path: Path, frame: int) -> bytes:
        match picture:
            case {"bytes": bytes(content)}:
                return content
            case {"path": str(name)}:
                return layout.existing(self.folder, name).read_bytes()
        raise DatasetError(f"{path}: frame {frame} has no picture", "dropped_frames", frame)

    def _sized(self, images: Iterator[Pixels], camera: str, path: Path) -> Iterator[Pixels]:
        for image in images:
            if (size := image.shape[:2]) != self.cameras[camera]:
                raise DatasetError(f"{path}: its images measure {size}, not {self.cameras[camera]}")
            yield image


def _is_amount(value: Any, kind: Any) -> bool:
    return isinstance(value, kind) and 0 <= value < 2**31


def _record(index: int, row: Mapping[str, Any], review: Review) -> EpisodeRecord:
    tasks = row.get("tasks") or ""
    recorded = "; ".join(map(str, tasks)) if isinstance(tasks, list) else str(tasks)
    labels = {}
    with suppress(TypeError, ValueError, AttributeError, RecursionError):  # not a column of ours
        labels = {name: str(text) for name, text in json.loads(row.get("labels", "{}")).items()}
    return EpisodeRecord(
        index=index,
        length=row["length"],
        prompt=review.prompt or recorded,
        recorded_prompt=recorded,
        source=str(row.get("source") or "unknown"),
        outcome=str(row.get("outcome") or "unknown"),
        labels=labels,
        accepted=review.rejected is False,
        rejected=review.rejected is True,
        note=review.note,
    )
