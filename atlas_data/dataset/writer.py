"""Recording episodes into a dataset. Whatever goes wrong, only the open episode is lost."""

import json
import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path

import av
import numpy as np

from atlas_core.arrays import Floats, Pixels
from atlas_core.errors import AtlasError, unknown
from atlas_data.dataset.commit import SCRATCH, Committer
from atlas_data.dataset.layout import CAMERA_PREFIX, checked_text
from atlas_data.dataset.schema import Schema
from atlas_data.dataset.statistics import Histogram
from atlas_data.dataset.video import VideoEncoder
from atlas_data.locking import locked

OUTCOMES = ("success", "failure", "unknown")
MAX_SECONDS = 1800  # soon after, a float32 timestamp misses lerobot's tolerance of 1e-4 s


class DatasetWriter(AbstractContextManager["DatasetWriter"]):
    """Creates a dataset or adds to one, and keeps other writers out until it is closed."""

    def __init__(
        self,
        folder: str | Path,
        *,
        fps: int,
        robot_type: str,
        vectors: Mapping[str, Sequence[str]],
        cameras: Mapping[str, tuple[int, int]],
    ) -> None:
        self.folder = Path(folder).absolute()
        self._schema = Schema(
            fps,
            robot_type,
            {key: tuple(columns) for key, columns in vectors.items()},
            {name: (int(height), int(width)) for name, (height, width) in cameras.items()},
        )
        self._episode: EpisodeWriter | None = None
        with writing(self.folder), ExitStack() as held:
            self.folder.mkdir(parents=True, exist_ok=True)
            if not held.enter_context(locked(self.folder)):
                raise AtlasError(f"{self.folder}: another recording is writing to it")
            held.callback(shutil.rmtree, self.folder / SCRATCH, ignore_errors=True)
            _empty(self.folder / SCRATCH)
            self._committer = Committer(self.folder, self._schema)
            self._held: ExitStack | None = held.pop_all()

    @property
    def episodes(self) -> int:
        return self._committer.episodes

    def begin(self, prompt: str) -> "EpisodeWriter":
        if self._held is None:
            raise AtlasError(f"{self.folder}: the writer is closed")
        if self._episode and self._episode.is_open:
            raise AtlasError("an episode is still open; keep or discard it first")
        checked_text("prompt", prompt)
        with writing(self.folder):
            self._episode = EpisodeWriter(self.folder, self._schema, self._committer, prompt)
        return self._episode

    def close(self) -> None:
        """An episode that is still open is discarded."""
        held, self._held = self._held, None
        with held or ExitStack():
            if self._episode:
                self._episode.discard()

    def __exit__(self, *_: object) -> None:
        self.close()


class EpisodeWriter:
    """An episode that is being recorded, until it is kept or discarded.

    A frame that is refused leaves it open and unchanged. A failure to write discards it.
    """

    def __init__(self, folder: Path, schema: Schema, committer: Committer, prompt: str) -> None:
        self._folder, self._schema, self._committer = folder, schema, committer
        self.prompt, self.length, self.is_open = prompt, 0, True
        self._scratch = folder / SCRATCH
        self._encoders = {
            name: VideoEncoder(self._video(name), schema.fps, size)
            for name, size in schema.cameras.items()
        }
        self._histograms = {name: Histogram() for name in schema.cameras}
        self._rows = (self._scratch / "rows").open("wb")

    def add(self, vectors: Mapping[str, Floats], images: Mapping[str, Pixels]) -> None:
        self._check_open()
        if self.length >= MAX_SECONDS * self._schema.fps:
            raise AtlasError(f"an episode may last at most {MAX_SECONDS} s")
        row = self._schema.row(vectors)
        self._schema.check_images(images)
        with self._discarding_on_error():
            self._rows.write(row.tobytes())
            for name, encoder in self._encoders.items():
                encoder.add(images[name])
                self._histograms[name].add(images[name])
            self.length += 1

    def keep(self, source: str, outcome: str, **labels: str) -> int:
        """Make the episode a part of the dataset, and return its index."""
        self._check_open()
        if not self.length:
            raise AtlasError("an episode needs at least one frame")
        if outcome not in OUTCOMES:
            raise AtlasError(unknown("outcome", str(outcome), OUTCOMES))
        for name, text in labels.items():
            checked_text(f"label '{name}'", text, may_be_empty=True)
        described = {
            "embodiment": self._schema.robot_type,
            "source": checked_text("source", source),
            "outcome": outcome,
            "labels": json.dumps(labels),  # one column, since all tables must have the same
        }
        with self._discarding_on_error():
            vectors, videos = self._vectors(), {}
            for name, encoder in self._encoders.items():
                encoder.finish()
                found = self._histograms[name].statistics()
                videos[CAMERA_PREFIX + name] = (self._video(name), found)
            index = self._committer.append(self.length, self.prompt, described, vectors, videos)
        self.discard()
        return index

    def discard(self) -> None:
        """Does nothing once the episode is kept or discarded."""
        if not self.is_open:
            return
        self.is_open = False
        for encoder in self._encoders.values():
            encoder.abandon()
        with suppress(OSError):
            self._rows.close()
        with writing(self._folder):
            _empty(self._scratch)

    def _video(self, camera: str) -> Path:
        return self._scratch / f"{camera}.mp4"

    def _vectors(self) -> dict[str, Floats]:
        self._rows.close()
        rows = np.fromfile(self._rows.name, np.float32).reshape(self.length, -1)
        ends = np.cumsum([len(columns) for columns in self._schema.vectors.values()], dtype=int)
        return dict(zip(self._schema.vectors, np.hsplit(rows, ends), strict=False))

    def _check_open(self) -> None:
        if not self.is_open:
            raise AtlasError("this episode has already been kept or discarded")

    @contextmanager
    def _discarding_on_error(self) -> Iterator[None]:
        try:
            with writing(self._folder):
                yield
        except BaseException:  # Ctrl-C too, which may come between two cameras
            self.discard()
            raise


@contextmanager
def writing(folder: Path) -> Iterator[None]:
    """Turn a failure to write files or video into an error that names the folder."""
    try:
        yield
    except (OSError, av.FFmpegError) as error:
        cause = os.strerror(error.errno) if isinstance(error, OSError) and error.errno else error
        raise AtlasError(f"cannot write to {folder}: {cause}") from None


def _empty(scratch: Path) -> None:
    scratch.mkdir(exist_ok=True)
    for path in scratch.iterdir():
        path.unlink()
