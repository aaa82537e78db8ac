"""The broad phase of collision checking: oriented bounding boxes rule out most pairs of shapes."""

from collections.abc import Sequence

import numpy as np

from atlas_control.kernels import IndexVector, OutIntegers, OutMatrix, OutVector, kernel
from atlas_control.linalg import dot, norm
from atlas_control.whole_body.frames import Pose
from atlas_core.arrays import Floats, Indices


class BoundingBoxes:
    """A box round each shape, which follows a live view of its pose."""

    def __init__(self, poses: Sequence[Pose], first: Indices, second: Indices) -> None:
        """The pair i is of the shapes `first[i]` and `second[i]`."""
        parts = [part for pose in poses for part in (pose.rotation.T.ravel(), pose.translation)]
        self._views, self._pairs = [*parts, np.empty(0)], (first, second)
        self._middles, self._halves = np.zeros((2, len(poses), 3))
        self._found = np.zeros(len(first), np.intc)

    def fit(self, shape: int, corners: Floats) -> None:
        """Enclose these points of the shape's own frame."""
        self._halves[shape] = np.ptp(corners, axis=0) / 2
        self._middles[shape] = corners.min(axis=0) + self._halves[shape]

    def nearer_than(self, distance: float, among: Indices) -> list[int]:
        """Return the pairs that no axis of their boxes shows to be so far apart (m)."""
        boxes = np.concatenate(self._views), self._middles, self._halves
        return self._found[: _near(self._found, *boxes, *self._pairs, among, distance)].tolist()


@kernel
def _near(
    found: OutIntegers,
    poses: OutVector,
    middles: OutMatrix,
    halves: OutMatrix,
    first: IndexVector,
    second: IndexVector,
    among: IndexVector,
    distance: float,
) -> int:
    frames, count = poses.reshape(len(middles), 4, 3), 0  # three axes, and the origin
    centres, radii, way = np.empty_like(middles), np.empty(len(middles)), np.empty(3)
    for box in range(len(middles)):
        radii[box] = norm(halves[box])
        for i in range(3):
            centres[box, i] = frames[box, 3, i] + dot(middles[box], frames[box, :, i])
    for pair in among:
        a, b = first[pair], second[pair]
        for i in range(3):
            way[i] = centres[b, i] - centres[a, i]
        gap = norm(way) - radii[a] - radii[b]
        for own, other in ((a, b), (b, a)):
            for axis in range(3 if gap < distance else 0):
                along = abs(dot(way, frames[own, axis])) - halves[own, axis]
                for i in range(3):
                    along -= halves[other, i] * abs(dot(frames[own, axis], frames[other, i]))
                gap = max(gap, along)
        found[count] = pair
        count += gap < distance
    return count
