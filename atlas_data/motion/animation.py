"""The schema of a keyframe animation's YAML file."""

import math
from pathlib import Path
from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from atlas_core.arrays import Floats
from atlas_core.files import Record, parse, read_yaml

MAX_KEYS = 2000
MAX_FIGURE = 10_000.0  # m, rad, degrees or s
CLOSEST_KEYS = 0.02  # s, which is one frame


class Placement(Record):
    """Where a body is in the world. The angles are as in URDF, and may go beyond a full turn."""

    x: float | None = None
    y: float | None = None
    z: float | None = None
    roll: float | None = None
    pitch: float | None = None
    yaw: float | None = None

    @property
    def stated(self) -> list[float | None]:
        return [self.x, self.y, self.z, self.roll, self.pitch, self.yaw]

    @model_validator(mode="after")
    def _is_in_range(self) -> Self:
        if any(abs(figure or 0) > MAX_FIGURE for figure in self.stated):
            raise ValueError(f"a figure is beyond the limit of ±{MAX_FIGURE:g}")
        return self


class ObjectPlacement(Placement):
    """Where an animation's object is at a key, and which link carries it from there."""

    held_by: str | None = None  # the link that it moves with, until the next key that names it


class Key(Record):
    """One keyframe. What it leaves out stays as in the key before, but `base` is solved for."""

    time: float = Field(ge=0, le=MAX_FIGURE)  # s
    pose: str | None = None  # sets every joint
    joints: dict[str, float] = {}  # by pattern, on top of the pose
    base: Placement = Placement()
    planted: list[str] | None = None  # patterns of links that lie flat and still; wheels roll
    touching: list[str] | None = None  # of links that rest on the floor, and may rock
    balanced: bool | None = None  # the centre of mass is over the middle of those links
    object: ObjectPlacement | None = None


class Animation(Record):
    """A keyframe animation, as its YAML file has it."""

    version: Literal[1]
    angles: Literal["radians", "degrees"] = "radians"
    rehearsed: bool = False  # the joints are targets, and a simulation says what comes of them
    poses: dict[str, dict[str, float]] = {}  # beside the robot's; each on top of its home pose
    keys: list[Key] = Field(min_length=2, max_length=MAX_KEYS)

    @property
    def radian(self) -> float:
        """Radians in the file's unit of angle."""
        return math.pi / 180 if self.angles == "degrees" else 1.0

    def figures(self, place: Placement, others: Floats) -> Floats:
        """A placement as six numbers in m and rad, with `others` for what it does not state."""
        figures = np.array(place.stated, dtype=float) * np.repeat([1, self.radian], 3)
        return np.where(np.isnan(figures), others, figures)

    @model_validator(mode="after")
    def _is_in_order(self) -> Self:
        for before, key in zip(self.keys, self.keys[1:], strict=False):
            if key.time - before.time < CLOSEST_KEYS - 1e-9:
                raise ValueError(
                    f"the key at {key.time:g} s must come at least {CLOSEST_KEYS:g} s after the "
                    f"one before it, at {before.time:g} s"
                )
        return self


def read_animation(path: Path) -> Animation:
    """Read and validate an animation's YAML file."""
    return parse(Animation, read_yaml(path), path)
