"""The labels of an episode that say what each frame shows, and which frames have a new image."""

import itertools
from collections.abc import Sequence

import numpy as np

from atlas_core.arrays import Indices, Mask
from atlas_core.errors import AtlasError
from atlas_data.dataset.reader import EpisodeRecord
from atlas_policy.lbm.contract import UNKNOWN, TaskVerdict

VERDICTS, IMAGE_STRIDE = "verdicts", "image_stride"  # the labels' names
THING_IN_IMAGE = "thing_in_image"  # a feature: each camera's `.down` and `.right`, or UNKNOWN
NAMES = {"unknown": UNKNOWN} | {verdict.name.lower(): int(verdict) for verdict in TaskVerdict}


def verdicts_label(verdicts: Sequence[int]) -> str:
    """Run-length encodes the frames' verdicts, as in `under_way:180 done:25`."""
    names = {number: name for name, number in NAMES.items()}
    return " ".join(f"{names[each]}:{len(list(run))}" for each, run in itertools.groupby(verdicts))


def verdicts_of(episode: EpisodeRecord) -> Indices:
    """Each frame's verdict, which is `UNKNOWN` throughout an episode without that label."""
    label = episode.labels.get(VERDICTS, f"unknown:{episode.length}")
    runs = [run.partition(":")[::2] for run in label.split()]
    counts = [_count(count) if name in NAMES else -1 for name, count in runs]
    if min(counts, default=0) < 0 or sum(counts) != episode.length:
        raise AtlasError(
            f"episode {episode.index}: its label '{VERDICTS}' must share {episode.length} frames "
            f"among {', '.join(NAMES)}, as in 'under_way:180 done:25'"
        )
    return np.repeat([NAMES[name] for name, _ in runs], counts).astype(np.int64)


def image_stride(episode: EpisodeRecord) -> int:
    """Only every so many frames have a new image, which the others repeat."""
    if (stride := _count(episode.labels.get(IMAGE_STRIDE, "1"))) < 1:
        raise AtlasError(f"episode {episode.index}: its label '{IMAGE_STRIDE}' must be a count")
    return stride


def imitated(episode: EpisodeRecord) -> Mask:
    """The frames whose actions are to be learned. To stop short of an absent thing is right."""
    return np.asarray(episode.is_usable | (verdicts_of(episode) == TaskVerdict.ABSENT))


def image_columns(cameras: Sequence[str]) -> list[str]:
    """The columns of `THING_IN_IMAGE`."""
    return [f"{camera}.{axis}" for camera in cameras for axis in ("down", "right")]


def _count(text: str) -> int:
    return int(text) if text.isdecimal() and len(text) < 10 else -1
