"""Biovision Hierarchy (BVH) motion capture: its reader, and a clip's forward kinematics."""

import math
import re
import sys
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

import numpy as np
from scipy.spatial.transform import Rotation

from atlas_core.arrays import Floats, Indices
from atlas_core.errors import AtlasError
from atlas_core.files import check_file, text_stream

MAX_BVH_BYTES = 256 * 1024 * 1024
MAX_LINE = 256 * 1024  # characters
MAX_HEADER_LINES = 20_000
MAX_JOINTS, MAX_DEPTH = 1024, 64
MAX_FRAMES, MAX_VALUES = 250_000, 40_000_000
MAX_NUMBER = 1e9
CHANNELS = {axis + kind for axis in "xyz" for kind in ("position", "rotation", "scale")}
WORD = re.compile(r"[{}]|(?i:frames|time)\s*:|[^\s{}]+")


@dataclass(frozen=True)
class BvhJoint:
    """One joint of a clip's skeleton."""

    name: str
    parent: int  # -1 for a root; parents come before their children
    offset: Floats
    channels: dict[str, int]  # such as "zrotation", in the file's order, each with its column
    is_end: bool = False  # an End Site, named after its parent


@dataclass(frozen=True, eq=False)
class Clip:
    """A motion capture clip as its file has it: a tree of joints, and a row of channels a frame."""

    joints: tuple[BvhJoint, ...]
    values: Floats  # (frames, channels); angles in degrees
    frame_time: float  # s, as the file states it

    def lineage(self, joint: int) -> list[int]:
        """From the root down to this joint."""
        line = [joint]
        while (parent := self.joints[line[-1]].parent) >= 0:
            line.append(parent)
        return line[::-1]

    def subtree(self, joint: int) -> range:
        """A joint and its descendants, which follow it in the file."""
        end = joint + 1
        while end < len(self.joints) and self.joints[end].parent >= joint:
            end += 1
        return range(joint, end)

    def poses(self, joints: Sequence[int], frames: slice | Indices) -> tuple[Floats, Floats]:
        """Positions (T, N, 3) and rotations (T, N, 3, 3), in the file's own world and unit."""
        values = self.values[frames]
        count = len(values)
        positions = {-1: np.zeros((count, 3))}
        rotations = {-1: np.broadcast_to(np.eye(3), (count, 3, 3))}
        for index in sorted({above for joint in joints for above in self.lineage(joint)}):
            joint = self.joints[index]
            rotation = rotations[joint.parent]
            step = np.einsum("tij,tj->ti", rotation, self._offsets(joint, values))
            positions[index] = positions[joint.parent] + step
            for channel, column in joint.channels.items():
                if channel.endswith("rotation"):
                    turn = Rotation.from_euler(channel[0], values[:, [column]], degrees=True)
                    rotation = rotation @ turn.as_matrix()
            rotations[index] = rotation
        at, axes = (np.stack([each[j] for j in joints], 1) for each in (positions, rotations))
        return at, axes

    def _offsets(self, joint: BvhJoint, values: Floats) -> Floats:
        """Most exporters' position channels replace the offset. Some add to it, and stay small."""
        offsets = np.tile(joint.offset, (len(values), 1))
        axes = [i for i, axis in enumerate("xyz") if f"{axis}position" in joint.channels]
        columns = [joint.channels[f"{'xyz'[i]}position"] for i in axes]
        if axes:
            first, stated = self.values[0, columns], joint.offset[axes]
            adds = joint.parent >= 0 and np.linalg.norm(first) < 0.25 * np.linalg.norm(stated)
            offsets[:, axes] = values[:, columns] + adds * stated
        return offsets


def read_bvh(path: Path) -> Clip:
    """Parse a BVH file. Every error names its line."""
    check_file(path, sys.maxsize)  # its size is checked where the frames begin, to name the line
    with path.open("rb") as file:
        return _Reader(path, text_stream(file.read(MAX_BVH_BYTES))).clip()


class _Reader:
    def __init__(self, path: Path, text: TextIO) -> None:
        self._path, self._text = path, text
        self._line = 0
        self._words = deque[str]()  # what is left of that line
        self._joints: list[BvhJoint] = []
        self._columns = 0

    def clip(self) -> Clip:
        self._expect("HIERARCHY")
        self._expect("ROOT")
        self._joint(-1, 1)
        while self._expect("ROOT", "MOTION") == "ROOT":
            self._joint(-1, 1)
        if not self._columns:
            raise self._error("no joint has any channel")
        self._expect("Frames:")
        frames = self._count("frames", 1, min(MAX_FRAMES, MAX_VALUES // self._columns))
        if self._path.stat().st_size > MAX_BVH_BYTES:
            raise self._error(f"the frames take more than the limit of {MAX_BVH_BYTES >> 20} MiB")
        self._expect("Frame")
        self._expect("Time:")
        if (frame_time := self._number()) < 0:
            raise self._error("the frame time is negative")
        return Clip(tuple(self._joints), self._frames(frames), frame_time)

    def _joint(self, parent: int, depth: int, *, is_end: bool = False) -> None:
        if depth > MAX_DEPTH or len(self._joints) >= MAX_JOINTS:
            raise self._error(f"beyond the limit of {MAX_JOINTS} joints, {MAX_DEPTH} deep")
        words = []  # a name may have spaces
        while self._words and self._words[0] != "{":
            words.append(self._words.popleft())
        name = f"{self._joints[parent].name} end" if is_end else " ".join(words)
        self._expect("{")
        self._expect("OFFSET")
        joint = BvhJoint(name, parent, np.array([self._number() for _ in range(3)]), {}, is_end)
        index = len(self._joints)
        self._joints.append(joint)
        while (word := self._expect("CHANNELS", "JOINT", "End", "}")) != "}":
            if word == "CHANNELS":
                self._channels(joint)
            else:
                self._joint(index, depth + 1, is_end=word == "End")

    def _channels(self, joint: BvhJoint) -> None:
        for _ in range(self._count("channels", 0, len(CHANNELS))):
            word = self._word("a channel")
            if word.lower() not in CHANNELS - joint.channels.keys():
                raise self._error(f"expected another channel, such as Xrotation, not {word!r:.40}")
            joint.channels[word.lower()] = self._columns
            self._columns += 1

    def _frames(self, count: int) -> Floats:
        """Lines are counted before any is converted, so that a cut file is refused at once."""
        rows: dict[int, str] = {}
        last = self._line + 3 * count + MAX_HEADER_LINES
        while (line := self._next_line(last)) is not None:
            if line := line.strip(" \t\n\0\x1a"):
                rows[self._line] = line
                if len(rows) > count:
                    raise self._error(f"more frames than the {count} that 'Frames:' states")
        if len(rows) < count:
            raise self._error(f"the file is cut short, after {len(rows)} of its {count} frames")
        values = np.empty((count, self._columns))
        for i, (number, line) in enumerate(rows.items()):
            self._line = number
            values[i] = self._row(line)
        return values

    def _row(self, line: str) -> Floats:
        words = line.split()
        if len(words) != self._columns:
            raise self._error(f"{len(words)} numbers, where there are {self._columns} channels")
        try:
            row = np.array(words, dtype=float)
            if np.abs(row).max() <= MAX_NUMBER:
                return row
        except ValueError:
            pass
        return np.array([self._number(word) for word in words])

    def _next_line(self, last: int) -> str | None:
        if not (line := self._text.readline(MAX_LINE + 1)):
            return None
        self._line += 1
        if len(line) > MAX_LINE:
            raise self._error(f"longer than the limit of {MAX_LINE} characters")
        if self._line > last:
            raise self._error("too many empty lines")
        return line

    def _word(self, wanted: str) -> str:
        while not self._words:
            if (line := self._next_line(MAX_HEADER_LINES)) is None:
                raise self._error(f"the file is cut short, where {wanted} should follow")
            self._words.extend(WORD.findall(line))
        return self._words.popleft()

    def _expect(self, *choices: str) -> str:
        wanted = " or ".join(f"'{choice}'" for choice in choices)
        word = self._word(wanted)
        for choice in choices:
            if word.lower().rstrip(": \t") == choice.lower().rstrip(":"):
                return choice
        raise self._error(f"expected {wanted}, not {word!r:.40}")

    def _number(self, word: str = "") -> float:
        word = word or self._word("a number")
        try:
            value = float(word)
        except ValueError:
            value = math.nan
        if not abs(value) <= MAX_NUMBER:
            raise self._error(f"expected a number within ±{MAX_NUMBER:g}, not {word!r:.40}")
        return value

    def _count(self, things: str, least: int, most: int) -> int:
        word = self._word(f"the number of {things}")
        if not (word.isdecimal() and len(word) < 20 and least <= int(word) <= most):
            raise self._error(f"expected {least} to {most} {things}, not {word!r:.40}")
        return int(word)

    def _error(self, problem: str) -> AtlasError:
        return AtlasError(f"{self._path}, line {max(self._line, 1)}: {problem}")
