"""A motion capture clip as its file has it: a tree of joints, and a row of channels a frame."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from atlas_core.arrays import Floats, Indices


@dataclass(frozen=True)
class BvhJoint:
    name: str
    parent: int  # -1 for a root; parents come before their children
    offset: Floats
    channels: dict[str, int]  # such as "zrotation", in the file's order, each with its column
    is_end: bool = False  # an End Site, named after its parent


@dataclass(frozen=True, eq=False)
class Clip:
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
                    rotation = rotation @ about(channel[0], np.radians(values[:, column]))
            rotations[index] = rotation
        at, turned = (np.stack([each[j] for j in joints], 1) for each in (positions, rotations))
        return at, turned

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


def about(axis: str, angles: Floats) -> Floats:
    """Rotation matrices about "x", "y" or "z"."""
    i = "xyz".index(axis)
    j, k = (i + 1) % 3, (i + 2) % 3
    matrices = np.zeros((*np.shape(angles), 3, 3))
    matrices[..., i, i] = 1
    matrices[..., j, j] = matrices[..., k, k] = np.cos(angles)
    matrices[..., k, j] = np.sin(angles)
    matrices[..., j, k] = -matrices[..., k, j]
    return matrices
