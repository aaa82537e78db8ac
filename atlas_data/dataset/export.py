"""Exports a dataset as LeRobot v2.1, which openpi and GR00T train on."""

import json
import os
import shutil
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pyarrow as pa

from atlas_core.errors import AtlasError
from atlas_data.dataset import layout, statistics, tables
from atlas_data.dataset.layout import FILES_PER_CHUNK, V2_DATA_PATH, V2_VIDEO_PATH
from atlas_data.dataset.reader import Dataset, EpisodeRecord
from atlas_data.dataset.reviews import Review, write_reviews
from atlas_data.dataset.statistics import Histogram, Statistics
from atlas_data.dataset.video import VideoEncoder, video_feature
from atlas_data.dataset.writer import writing

MODALITY = "meta/modality.json"  # GR00T's names for the parts of each vector


def export_v2(
    dataset: Dataset,
    episodes: Sequence[EpisodeRecord],
    folder: Path,
    progress: Callable[[int], None] = lambda _: None,
) -> None:
    """Write these episodes, renumbered and with their reviewed prompts, whole or not at all."""
    if not episodes:
        raise AtlasError(f"{dataset.folder}: it has no episode to export")
    with writing(folder):
        if os.path.lexists(folder) and (not folder.is_dir() or any(folder.iterdir())):
            raise AtlasError(f"{folder}: is in use; choose a new or empty folder")
        folder = folder.resolve()
        folder.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=f".{folder.name}.", dir=folder.parent) as scratch:
            exporter = _Exporter(dataset, episodes, Path(scratch) / "dataset")
            for done, episode in enumerate(episodes, 1):
                exporter.add(episode)
                progress(done)
            exporter.finish()
            exporter.folder.replace(folder)


class _Exporter:
    def __init__(self, dataset: Dataset, episodes: Sequence[EpisodeRecord], folder: Path) -> None:
        self._dataset, self.folder = dataset, folder
        self._features = layout.read_json(dataset.folder / layout.INFO)["features"]
        for key, dtype in layout.BOOKKEEPING.items():
            self._features.setdefault(key, {"dtype": dtype, "shape": [1], "names": None})
        self._tasks = dataset.tasks()  # all keep their numbers, which other columns may hold too
        self._episodes: list[dict[str, Any]] = []
        self._stats: list[dict[str, Statistics]] = []
        self._reviews: dict[int, Review] = {}
        self._frames = 0
        # A camera's videos are all copied or all encoded again, since its feature names one codec.
        self._copied = {
            camera
            for camera in dataset.cameras
            if all(self._has_own_video(episode, camera) for episode in episodes)
        }

    def add(self, episode: EpisodeRecord) -> None:
        dataset, index = self._dataset, len(self._episodes)
        table = self._table(episode)
        stats = {
            key: statistics.of_rows(tables.to_numbers(table[key]).reshape(episode.length, -1))
            for key in [*dataset.vectors, *layout.BOOKKEEPING]
        }
        stats |= {key: self._camera(episode, name) for name, key in dataset.camera_keys.items()}
        tables.write(self._place(layout.of_episode(V2_DATA_PATH, index)), table)
        numbers = dict.fromkeys(table["task_index"].to_pylist())
        if not numbers.keys() <= self._tasks.keys():
            raise AtlasError(f"{dataset.folder}: episode {episode.index} has a task with no text")
        tasks = [self._tasks[number] for number in numbers]
        self._episodes.append(
            {"episode_index": index, "tasks": tasks, "length": episode.length}
            | {"source": episode.source, "outcome": episode.outcome}
            | {"labels": json.dumps(episode.labels)}
        )
        if episode.accepted or episode.rejected:
            self._reviews[index] = Review(rejected=episode.rejected, note=episode.note)
        self._stats.append(stats)
        self._frames += episode.length

    def finish(self) -> None:
        dataset, count = self._dataset, len(self._episodes)
        videos = sum(feature["dtype"] == "video" for feature in self._features.values())
        info = {
            "codebase_version": "v2.1",
            "robot_type": dataset.info.robot_type,
            "total_episodes": count,
            "total_frames": self._frames,
            "total_tasks": len(self._tasks),
            "total_videos": videos * count,
            "total_chunks": -(-count // FILES_PER_CHUNK),
            "chunks_size": FILES_PER_CHUNK,
            "fps": dataset.fps,
            "splits": {"train": f"0:{count}"},
            "data_path": V2_DATA_PATH,
            "video_path": V2_VIDEO_PATH if videos else None,
            "features": self._features,
        }
        pooled: dict[str, Statistics] = {}
        for own in self._stats:
            pooled = {key: statistics.joined(pooled.get(key), own[key]) for key in own}
        self._write(layout.INFO, [info])
        self._write(layout.STATS, [pooled])
        self._write(layout.V2_EPISODES, self._episodes)
        self._write(layout.V2_TASKS, ({"task_index": n, "task": t} for n, t in self._tasks.items()))
        each = ({"episode_index": n, "stats": own} for n, own in enumerate(self._stats))
        self._write(layout.V2_STATS, each)
        if self._reviews:
            write_reviews(self.folder, self._reviews)
        if (dataset.folder / MODALITY).is_file():
            shutil.copyfile(dataset.folder / MODALITY, self.folder / MODALITY)

    def _table(self, episode: EpisodeRecord) -> pa.Table:
        """The episode's own columns, with their own types, and new bookkeeping."""
        dataset, frames = self._dataset, np.arange(episode.length)
        dataset.columns(episode.index)  # refuses rows that disagree with the metadata
        table = dataset.table(episode.index)
        changed: dict[str, Any] = {
            "frame_index": frames,
            "episode_index": np.full_like(frames, len(self._episodes)),
            "index": self._frames + frames,
        }
        if episode.prompt != episode.recorded_prompt or "task_index" not in table.column_names:
            numbers = {text: number for number, text in self._tasks.items()}
            number = numbers.get(episode.prompt, max(self._tasks, default=-1) + 1)
            self._tasks[number], changed["task_index"] = (
                episode.prompt,
                np.full_like(frames, number),
            )
        pictures = [key for key, known in self._features.items() if known["dtype"] == "image"]
        for key in pictures:  # some are files beside the table
            rows = [
                {"bytes": content, "path": None} for content in dataset.files(episode.index, key)
            ]
            changed[key] = pa.array(rows, pa.struct({"bytes": pa.binary(), "path": pa.string()}))
        table = table.drop_columns([key for key in changed if key in table.column_names])
        for key, values in changed.items():
            table = table.append_column(key, [values])
        # The source's own description has types that the older `datasets` package does not know.
        described = {"info": {"features": {key: {"_type": "Image"} for key in pictures}}}
        return table.replace_schema_metadata({"huggingface": json.dumps(described)})

    def _has_own_video(self, episode: EpisodeRecord, camera: str) -> bool:
        if not (span := self._dataset.video_span(episode.index, camera)) or span.origin != 0:
            return False
        return len(self._dataset.frame_times(camera, span.path)) == episode.length

    def _camera(self, episode: EpisodeRecord, camera: str) -> Statistics:
        """Write the episode's video, unless the camera's pictures are in the table."""
        dataset, histogram, encoder = self._dataset, Histogram(), None
        key, size = dataset.camera_keys[camera], dataset.cameras[camera]
        if span := dataset.video_span(episode.index, camera):
            path = self._place(layout.of_episode(V2_VIDEO_PATH, len(self._episodes), key))
            if camera in self._copied:
                shutil.copyfile(span.path, path)
            else:
                encoder = VideoEncoder(path, dataset.fps, size)
                self._features[key] = video_feature(dataset.fps, size)
        try:
            for image in dataset.frames(episode.index, camera):
                histogram.add(image)
                if encoder:
                    encoder.add(image)
            if encoder:
                encoder.finish()
        finally:
            if encoder:
                encoder.abandon()
        return histogram.statistics()

    def _place(self, name: str) -> Path:
        path = layout.inside(self.folder, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def _write(self, name: str, records: Iterable[dict[str, Any]]) -> None:
        lines = (json.dumps(record, default=np.ndarray.tolist) + "\n" for record in records)
        self._place(name).write_text("".join(lines))
