"""One way in for every kind of reference."""

from pathlib import Path

from atlas_core.errors import AtlasError
from atlas_core.robot import Robot
from atlas_data.motion import Motion, read_motion


def load_reference(
    path: Path, robot: Robot, *, start: float | None = None, end: float | None = None
) -> Motion:
    """The motion in a file, for this robot, from `start` to `end` seconds."""
    motion = read_motion(path)
    if motion.joints != robot.joints:
        raise AtlasError(f"{path}: made for the joints of {motion.robot} ({motion.configuration})")
    last = motion.frames if end is None else round(end * motion.rate) + 1
    return motion.part(slice(round((start or 0) * motion.rate), last))
