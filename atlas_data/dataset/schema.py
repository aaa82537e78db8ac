"""What every frame of a dataset that Atlas records must hold."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from atlas_core.arrays import Floats, Pixels
from atlas_core.errors import AtlasError
from atlas_data.dataset import layout
from atlas_data.dataset.reader import Dataset
from atlas_data.dataset.video import video_feature

MAX_FPS = 1000
MAX_SIDE = 8192  # pixels
_NAME = re.compile(r"\w[\w.-]{0,99}", re.ASCII)  # it becomes a folder's


@dataclass(frozen=True)
class Schema:
    """The rate, vectors and cameras of a recording. It checks each frame against them."""

    fps: int
    robot_type: str
    vectors: dict[str, tuple[str, ...]]
    cameras: dict[str, tuple[int, int]]

    def __post_init__(self) -> None:
        if not (isinstance(self.fps, int) and 1 <= self.fps <= MAX_FPS):
            raise AtlasError(f"fps must be a whole number from 1 to {MAX_FPS}, not {self.fps!r}")
        layout.checked_text("robot type", self.robot_type)
        for name in (*self.vectors, *self.cameras):
            if not _NAME.fullmatch(name):
                raise AtlasError(f"the name {name!r} may have only letters, digits and _ . -")
        for key, columns in self.vectors.items():
            if key in (*layout.BOOKKEEPING, "task") or key.startswith(layout.CAMERA_PREFIX):
                raise AtlasError(f"the format has its own use for the name '{key}'")
            if not 0 < len(set(columns)) == len(columns) <= layout.MAX_COLUMNS:
                raise AtlasError(f"'{key}' needs 1 to {layout.MAX_COLUMNS} distinct column names")
        for name, size in self.cameras.items():
            if not all(1 <= side <= MAX_SIDE for side in size):
                raise AtlasError(f"camera '{name}': each side must be 1 to {MAX_SIDE} pixels")

    def features(self) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for key, columns in self.vectors.items():
            found[key] = {"dtype": "float32", "shape": [len(columns)], "names": list(columns)}
        for name, size in self.cameras.items():
            found[layout.CAMERA_PREFIX + name] = video_feature(self.fps, size)
        for key, dtype in layout.BOOKKEEPING.items():
            found[key] = {"dtype": dtype, "shape": [1], "names": None}
        return found

    def difference(self, dataset: Dataset) -> str:
        """The first way in which a dataset differs, or nothing."""
        pairs: list[tuple[str, object, object]] = [
            ("fps is", dataset.fps, self.fps),
            ("robot type is", dataset.robot_type, self.robot_type),
            ("vectors are", sorted(dataset.vectors), sorted(self.vectors)),
            ("cameras are", dataset.cameras, self.cameras),
        ]
        for key, ours in self.vectors.items():
            theirs = dataset.vectors.get(key, ())
            pairs.append((f"number of columns in '{key}' is", len(theirs), len(ours)))
            for place, names in enumerate(zip(theirs, ours, strict=False)):
                pairs.append((f"column {place} of '{key}' is", *names))
        return next((f"its {what} {a!r}, not {b!r}" for what, a, b in pairs if a != b), "")

    def row(self, vectors: Mapping[str, Floats]) -> Floats:
        """One frame's vectors, end to end."""
        _check_names("vectors", vectors, self.vectors)
        parts = [np.empty(0, np.float32)]
        for key, columns in self.vectors.items():
            with np.errstate(over="ignore"):
                values = np.asarray(vectors[key], np.float32)
            if values.shape != (len(columns),):
                raise AtlasError(f"'{key}' has the shape {values.shape}, not ({len(columns)},)")
            if not (finite := np.isfinite(values)).all():
                raise AtlasError(f"'{columns[finite.argmin()]}' of '{key}' is not finite")
            parts.append(values)
        return np.concatenate(parts)

    def check_images(self, images: Mapping[str, Pixels]) -> None:
        _check_names("images", images, self.cameras)
        for name, size in self.cameras.items():
            image = images[name]
            if image.dtype != np.uint8 or image.shape != (*size, 3):
                raise AtlasError(
                    f"the image '{name}' is {image.dtype} {image.shape}, not uint8 {(*size, 3)}"
                )


def _check_names(what: str, given: Mapping[str, Any], wanted: Mapping[str, Any]) -> None:
    if given.keys() != wanted.keys():
        raise AtlasError(f"a frame needs the {what} {sorted(wanted)}, not {sorted(given)}")
