"""Reading any LeRobot v3.0 dataset, an episode at a time."""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from atlas_core.arrays import Floats, Pixels
from atlas_core.errors import AtlasError, unknown
from atlas_data.dataset import layout, tables
from atlas_data.dataset.layout import DatasetError
from atlas_data.dataset.reviews import Review, read_reviews
from atlas_data.dataset.video import decode_picture, decode_video

PICTURES_AT_ONCE = 32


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
        self._camera_keys = {
            key.removeprefix(layout.CAMERA_PREFIX): key
            for key, feature in features.items()
            if feature.is_camera
        }
        self.cameras = {name: features[key].size() for name, key in self._camera_keys.items()}
        self._rows = self._read_rows()
        self._kept: tables.RowGroupCache = {}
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
        found = self._numbers(index, {"frame_index": 1, "timestamp": 1})
        return found["frame_index"][:, 0], found["timestamp"][:, 0]

    def frames(self, index: int, camera: str, start: int = 0) -> Iterator[Pixels]:
        """One image for each frame from `start` on, or an error where one is lacking."""
        if camera not in self.cameras:
            raise AtlasError(unknown("camera", camera, self.cameras))
        if start < 0:
            raise AtlasError(f"frames are numbered from 0, so there is no frame {start}")
        key, wanted = self._camera_keys[camera], range(start, self._row(index)["length"])
        if not wanted:
            return iter(())
        if self.info.features[key].dtype == "image":
            path = self._file(index, "data", self.info.data_path)
            return self._sized(self._pictures(path, index, key, wanted), camera, path)
        path = self._file(index, f"videos/{key}", self.info.video_path or layout.VIDEO_PATH, key)
        origin = self._field(index, f"videos/{key}/from_timestamp")
        return self._sized(decode_video(path, origin, self.fps, wanted), camera, path)

    def _read_rows(self) -> list[dict[str, Any]]:
        """A row beyond the count is of an episode that is being added, or whose writer died."""
        rows = {
            row["episode_index"]: row
            for path in tables.episode_files(self.folder)
            for row in tables.episode_records(path)
            if all(_is_amount(row.get(name), int) for name in ("episode_index", "length"))
        }
        for index in range(self.info.total_episodes):
            if index not in rows:
                where = self.folder / layout.EPISODES
                raise DatasetError(
                    f"{where}: no file in it describes episode {index}", "missing_file"
                )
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

    def _file(self, index: int, prefix: str, template: str, key: str = "") -> Path:
        chunk, file = (int(self._field(index, f"{prefix}/{n}_index")) for n in ("chunk", "file"))
        name = template.format(chunk_index=chunk, file_index=file, video_key=key)
        return layout.existing(self.folder, name)

    def _numbers(self, index: int, widths: Mapping[str, int]) -> dict[str, NDArray[Any]]:
        path, length = self._file(index, "data", self.info.data_path), self._row(index)["length"]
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

    def _pictures(self, path: Path, index: int, key: str, wanted: range) -> Iterator[Pixels]:
        count = 0
        for rows in tables.episode_rows(path, index, [key], PICTURES_AT_ONCE):
            for picture in rows[key].to_pylist():
                if count in wanted:
                    yield decode_picture(self._content(picture, path, count), path)
                count += 1
        if count < wanted.stop:
            raise DatasetError(f"{path}: ends before frame {count}", "dropped_frames", count)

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
