"""One way in for every kind of reference."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from atlas_core.errors import AtlasError
from atlas_core.files import check_file
from atlas_core.robot import Robot
from atlas_data.motion import Motion, read_motion
from atlas_data.motion.bvh import read_bvh
from atlas_data.motion.file import ZIP_MAGIC
from atlas_learn.retarget.conventions import Overrides, interpret
from atlas_learn.retarget.editing import at_origin, trimmed
from atlas_learn.retarget.fit import Fit, Progress
from atlas_learn.retarget.puppet import Puppet
from atlas_learn.retarget.signals import resampled, sample_times, smoothed

NOISE = 0.015  # s; captured motion is smoothed over this


def load_reference(
    path: Path, robot: Robot, *, start: float | None = None, end: float | None = None
) -> Motion:
    """The motion in a file, for this robot, from `start` to `end` seconds."""
    return retarget(Path(path), robot, start, end, Overrides(), lambda _: None)[0]


def retarget(
    path: Path,
    robot: Robot,
    start: float | None,
    end: float | None,
    given: Overrides,
    progress: Progress,
) -> tuple[Motion, dict[str, Any]]:
    """The motion, and what was worked out about its source."""
    check_file(path, sys.maxsize)
    with path.open("rb") as file:
        head = file.read(4)
    if head == ZIP_MAGIC:
        motion = read_motion(path)
        with _about(path):
            if motion.joints != robot.joints:
                raise AtlasError(f"made for the joints of {motion.robot} ({motion.configuration})")
            return at_origin(trimmed(motion, start, end)), {}
    clip = read_bvh(path)
    with _about(path):
        person, found = interpret(clip, given)
        times = np.arange(len(person.frames["chest"])) * found.frame_time
        wanted = sample_times(times[-1], start, end)
        person = person.filtered(
            lambda values: resampled(smoothed(values, NOISE, 1 / found.frame_time), times, wanted)
        )
        motion = Fit(person, Puppet(robot), progress).motion()
    return replace(at_origin(motion), source=path.name), asdict(found)


@contextmanager
def _about(path: Path) -> Iterator[None]:
    try:
        yield
    except AtlasError as error:
        raise AtlasError(f"{path}: {error}") from None
