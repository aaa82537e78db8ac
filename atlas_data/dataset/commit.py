"""Adding a finished episode to a dataset, whole or not at all.

Every file is first written in full to the scratch folder, and then renamed into place after the
files that it names. `meta/info.json` goes last: an episode exists once that counts it.
"""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from atlas_core.errors import AtlasError
from atlas_data.dataset import layout, statistics, tables
from atlas_data.dataset.layout import FILES_PER_CHUNK, numbered
from atlas_data.dataset.reader import Dataset
from atlas_data.dataset.schema import Schema
from atlas_data.dataset.statistics import Statistics

SCRATCH = ".recording"
EPISODES_PER_TABLE = 50  # only the last table is rewritten, so the cost of an episode is bounded


class Committer:
    """Appends episodes to a dataset atomically, and rolls back one that was interrupted.

    Its owner holds the folder's lock, and has emptied the scratch folder.
    """

    def __init__(self, folder: Path, schema: Schema) -> None:
        self._folder, self._schema, self._scratch = folder, schema, folder / SCRATCH
        self._video_keys = [layout.CAMERA_PREFIX + name for name in schema.cameras]
        self.episodes = self._frames = 0
        self._prompts: list[str] = []
        self._stats: dict[str, Statistics] = {}
        self._table: list[pa.Table] = []  # the rows of the last table, unless that is full
        self._needs_recovery = False  # an `append` failed part of the way through
        if (folder / layout.INFO).exists():
            self._recover()
        elif _is_unused(folder):
            self._publish({layout.INFO: self._info(0, 0, 0)})
        else:
            raise AtlasError(f"{folder}: has other files, and no dataset; choose an empty folder")

    def append(
        self,
        length: int,
        prompt: str,
        labels: Mapping[str, str],
        vectors: Mapping[str, NDArray[Any]],
        videos: Mapping[str, tuple[Path, Statistics]],
    ) -> int:
        if self._needs_recovery:
            self._recover()
        index = self.episodes
        prompts = [*dict.fromkeys([*self._prompts, prompt])]
        columns = {
            **vectors,
            "timestamp": (np.arange(length) / self._schema.fps).astype(np.float32),
            "frame_index": np.arange(length),
            "episode_index": np.full(length, index),
            "index": self._frames + np.arange(length),
            "task_index": np.full(length, prompts.index(prompt)),
        }
        own = {key: statistics.of_rows(values) for key, values in columns.items()}
        own |= {key: found for key, (_, found) in videos.items()}
        stats = {key: statistics.joined(self._stats.get(key), own[key]) for key in own}
        listed = [*self._table, self._row(length, prompt, labels, own)]
        table = pa.concat_tables(listed, promote_options="default").combine_chunks()
        rows = pa.table({key: tables.from_numbers(values) for key, values in columns.items()})

        files: dict[str, Any] = {
            numbered(layout.VIDEO_PATH, index, key): path for key, (path, _) in videos.items()
        }
        if prompts != self._prompts:
            files[layout.TASKS] = tables.tasks_table(prompts)
        files[numbered(layout.DATA_PATH, index)] = rows
        files[_table_name(index)] = table
        files[layout.STATS] = stats
        files[layout.INFO] = self._info(index + 1, self._frames + length, len(prompts))
        self._needs_recovery = True
        self._publish(files)

        self.episodes, self._frames = index + 1, self._frames + length
        self._prompts, self._stats = prompts, stats
        self._table = [table] if self.episodes % EPISODES_PER_TABLE else []
        self._needs_recovery = False
        return index

    def _recover(self) -> None:
        """Take up what is on disk, and undo an `append` that was cut short."""
        folder, dataset = self._folder, Dataset(self._folder)
        if difference := self._schema.difference(dataset):
            raise AtlasError(f"{folder}: cannot add to this dataset: {difference}")
        count = len(dataset.episodes)
        parts = []
        for path in tables.episode_files(folder):
            with tables.opened(path) as file:
                parts.append(file.read(use_threads=False))
        if not (dataset.info.data_path == layout.DATA_PATH and _is_ours(parts, count)):
            raise AtlasError(
                f"{folder}: another program wrote or changed this dataset, so Atlas will not add "
                "to it; record into a new folder"
            )
        self.episodes, self._frames = count, dataset.info.total_frames
        self._prompts = [*dict.fromkeys(e.recorded_prompt for e in dataset.episodes)]
        kept = pa.concat_tables(parts, promote_options="default")[:count] if count else None
        self._stats = _pooled(kept) if kept else {}
        begun = count % EPISODES_PER_TABLE
        self._table = [kept[count - begun :]] if kept and begun else []
        self._undo()

    def _undo(self) -> None:
        """In the reverse order, so that nothing names a file that is gone."""
        index, folder = self.episodes, self._folder
        data = folder / numbered(layout.DATA_PATH, index)
        if data.exists():
            restored = {layout.STATS: self._stats} if index else {}
            self._publish(restored | {_table_name(index): table for table in self._table})
            if not self._table:
                (folder / _table_name(index)).unlink(missing_ok=True)
            data.unlink()
        for key in self._video_keys:
            (folder / numbered(layout.VIDEO_PATH, index, key)).unlink(missing_ok=True)

    def _row(
        self, length: int, prompt: str, labels: Mapping[str, str], stats: Mapping[str, Statistics]
    ) -> pa.Table:
        index = self.episodes
        row: dict[str, Any] = {"episode_index": index, "tasks": [prompt], "length": length}
        row |= {"dataset_from_index": self._frames, "dataset_to_index": self._frames + length}
        row |= _place("data", index) | _place(layout.EPISODES, index // EPISODES_PER_TABLE)
        for key in self._video_keys:
            row |= _place(f"videos/{key}", index)
            row[f"videos/{key}/from_timestamp"] = 0.0
            row[f"videos/{key}/to_timestamp"] = length / self._schema.fps
        for key, found in stats.items():
            row |= {f"stats/{key}/{name}": values.tolist() for name, values in found.items()}
        return pa.Table.from_pylist([{**row, **labels}])

    def _info(self, episodes: int, frames: int, tasks: int) -> dict[str, Any]:
        return {
            "codebase_version": layout.VERSION,
            "robot_type": self._schema.robot_type,
            "fps": self._schema.fps,
            "total_episodes": episodes,
            "total_frames": frames,
            "total_tasks": tasks,
            "splits": {"train": f"0:{episodes}"},
            "chunks_size": FILES_PER_CHUNK,
            "data_files_size_in_mb": 100,  # lerobot's own, for when its tools rewrite the dataset
            "video_files_size_in_mb": 200,
            "data_path": layout.DATA_PATH,
            "video_path": layout.VIDEO_PATH if self._video_keys else None,
            "features": self._schema.features(),
        }

    def _publish(self, files: Mapping[str, Any]) -> None:
        """Put tables, JSON objects and finished files in their places, in the order given."""
        staged = {}
        for number, (name, content) in enumerate(files.items()):
            path = content if isinstance(content, Path) else self._scratch / str(number)
            if isinstance(content, pa.Table):
                tables.write(path, content)
            elif isinstance(content, dict):
                path.write_text(json.dumps(content, default=np.ndarray.tolist) + "\n")
            _sync(path)
            (self._folder / name).parent.mkdir(parents=True, exist_ok=True)
            staged[self._folder / name] = path
        for place, path in staged.items():
            path.replace(place)
            _sync(place.parent)


def _place(prefix: str, number: int) -> dict[str, int]:
    chunk, file = divmod(number, FILES_PER_CHUNK)
    return {f"{prefix}/chunk_index": chunk, f"{prefix}/file_index": file}


def _table_name(episode: int) -> str:
    return numbered(layout.EPISODES_PATH, episode // EPISODES_PER_TABLE)


def _is_unused(folder: Path) -> bool:
    """Empty, but for what a start that was cut short leaves."""
    found = [*folder.iterdir(), *folder.glob("meta/*")]
    return all(path in (folder / SCRATCH, folder / "meta", folder / "lost+found") for path in found)


def _is_ours(parts: list[pa.Table], count: int) -> bool:
    """A file for each episode, full tables, and at most one episode that is not yet counted."""
    if any("embodiment" not in part.column_names for part in parts):
        return False
    files = [
        chunk * FILES_PER_CHUNK + file
        for part in parts
        for chunk, file in zip(
            part["data/chunk_index"].to_pylist(), part["data/file_index"].to_pylist(), strict=True
        )
    ]
    full = all(len(part) == EPISODES_PER_TABLE for part in parts[:-1])
    return full and files == list(range(len(files))) and len(files) <= count + 1


def _pooled(episodes: pa.Table) -> dict[str, Statistics]:
    stacked: dict[str, Statistics] = {}
    for column in episodes.column_names:
        if column.startswith("stats/"):
            _, key, name = column.split("/")
            shape = np.shape(episodes[column][0].as_py())
            values = tables.to_numbers(episodes[column])
            stacked.setdefault(key, {})[name] = values.reshape(-1, *shape)
    return {key: statistics.pooled(parts) for key, parts in stacked.items()}


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
