"""A rolling, robot-centred elevation map, and the occupancy grid that follows from it.

Height drift compensation and the upper bound of unseen cells follow Miki et al., "Elevation
Mapping for Locomotion and Navigation using GPU" (2022). Horizontal drift is found as optical flow
is by Lucas and Kanade: by least squares, from the errors in height and the ground's gradient.
"""

from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from atlas_core.arrays import Floats, Indices
from atlas_core.msgs.types import Occupancy

RESOLUTION, SIZE = 0.1, 200  # m of a cell, and cells along a side
ROLL_STEP = 10  # cells by which the robot leaves the middle before the map follows
MEMORY = 4  # scans that hit a cell, after which its height is replaced by their highest point
# The drift is measured on the ground alone, since a wall is hit at any height.
GROUND, LEAST_OVERLAP = 0.3, 50  # m above or below the feet, and points in known cells
SLOPES, SPAN = (0.08, 0.9), 2  # that show a slip: their gradient, over so many cells to each side
BEND = 0.6  # of the rise to either side, by which the middle may be off; a box's edge has all of it
SLIP_DAMPING = 0.5  # as much as the squared gradients of a dozen points on a slope
WEAK = 0.4  # of the best direction's support; in one with less, as along steps, there is only noise
MAX_STEP, MAX_RISE = 0.088, 0.03  # m that a blind gait copes with, and m a cell on a slope of 15°
SHADOW_CELLS = 3  # unseen ones, across which a drop is looked for
NOISE = 0.025  # m within which neighbours are averaged, before edges are looked for
OUTLIER = 0.1  # m by which a cell that is lower than all its neighbours is taken to be in error
DROP = 0.3  # m below the feet, where a ray that passes shows a drop


class ElevationMap:
    """The highest point of each cell, in `odom`. Rows go along y, and NaN is unseen."""

    def __init__(self) -> None:
        self._corner = np.full(2, -SIZE / 2)  # x and y of the first cell, in cells
        # The height, the highest point since it was renewed, the last point, and an upper bound.
        self._layers = np.full((4, SIZE, SIZE), np.nan, np.float32)
        self._scans = np.zeros((SIZE, SIZE), np.int8)  # since each cell's top was last renewed

    @property
    def origin(self) -> complex:
        return complex(*RESOLUTION * self._corner)

    @property
    def heights(self) -> Floats:
        return self._layers[0]

    def centre_on(self, position: Floats) -> None:
        shift = np.floor(position[:2] / RESOLUTION - self._corner).astype(int) - SIZE // 2
        if np.abs(shift).max() < ROLL_STEP:
            return
        self._corner += shift
        x, y = (np.arange(SIZE) + each for each in shift)
        entering = ((y < 0) | (y >= SIZE))[:, None] | (x < 0) | (x >= SIZE)
        self._layers = np.roll(self._layers, -shift, axis=(2, 1))
        self._scans = np.roll(self._scans, -shift, axis=(1, 0))
        self._layers[:, entering], self._scans[entering] = np.nan, 0

    def add(self, points: Floats, sensor: Floats, level: float) -> None:
        """Take a scan from a sensor at this place. `level` is the z of the ground underfoot."""
        top, recent, sample, bound = self._layers.reshape(4, -1)
        self._follow_drift(*self._cells_of(points), level)
        cells, z = self._cells_of(points)
        sample[cells] = z
        np.fmax.at(recent, cells, z)
        top[cells] = np.fmax(top[cells], recent[cells])
        scans = self._scans.reshape(-1)
        scans[cells] += 1  # once for each cell, however many points it has
        renewed = cells[scans[cells] >= MEMORY]
        top[renewed], recent[renewed], scans[renewed] = recent[renewed], np.nan, 0

        # The foot of a drop is hidden by its edge, but the rays that pass over it are not.
        rays = points[points[:, 2] < min(level - DROP, sensor[2])] - sensor
        cells, z = self._cells_of(sensor + rays * (level - DROP - sensor[2]) / rays[:, 2:])
        bound[cells] = z

    def forget(self, centre: Floats, radius: float) -> None:
        x, y = (self._corner[:, None] + np.arange(SIZE) + 0.5) * RESOLUTION - centre[:2, None]
        self._layers[:, np.hypot(x, y[:, None]) < radius] = np.nan

    def occupancy(self, level: float, low: float) -> NDArray[np.int8]:
        """A cell is occupied if it is the top of an edge. A wall is more than `low` (m) high."""
        top, bound = _denoised(self._layers[0]), self._layers[3]
        unseen = np.isnan(top)
        for _ in range(SHADOW_CELLS):
            bound = np.where(unseen, spread(bound, MAX_RISE), np.float32(np.nan))
        filled = top + np.fmin(np.fmax(_of_neighbours(np.fmin, top) - top, 0), OUTLIER)
        ground = np.where(unseen, bound, filled)
        # A cell on an edge may have any height between its two sides, so the next one counts too.
        occupied = top - spread(spread(ground, 0.0), MAX_RISE) > MAX_STEP
        cells = np.where(unseen, np.int8(Occupancy.UNKNOWN), np.int8(Occupancy.FREE))
        walls, drops = occupied & (top > level + low), occupied & (top < level + MAX_STEP)
        cells[_of_neighbours(np.logical_or, walls)] = Occupancy.BESIDE_WALL
        cells[_of_neighbours(np.logical_or, drops)] = Occupancy.BESIDE_DROP
        cells[occupied] = Occupancy.OCCUPIED
        return cells

    def _follow_drift(self, cells: Indices, z: Floats, level: float) -> None:
        """Move the map to where a scan shows it. Old cells would make false edges beside new."""
        top, _, sample, _ = self._layers.reshape(4, -1)
        errors = z - sample[cells]
        on_ground = np.abs([z - level, top[cells] - level]).max(axis=0) < GROUND
        if on_ground.sum() < LEAST_OVERLAP:
            return
        rise = np.float32(np.median(errors[on_ground]))
        self._layers += rise

        # A slip shows on slopes and stairs. A lone edge may be that of a thing that is moving.
        around = cells[:, None, None] + SPAN * np.array([[1, SIZE], [-1, -SIZE]])
        ahead, behind = sample.take(around, mode="clip").transpose(1, 0, 2)
        gradients = (ahead - behind) / (2 * SPAN * RESOLUTION)
        steepness, errors = np.hypot(*gradients.T), errors - rise
        bends = (((ahead + behind) / 2 - sample[cells, None]) * gradients).sum(axis=1)
        sloping = np.abs(bends) < BEND * SPAN * RESOLUTION * steepness**2
        sloping &= (steepness > SLOPES[0]) & (steepness < SLOPES[1]) & (np.abs(errors) < GROUND)
        if sloping.sum() >= LEAST_OVERLAP / 2:
            gradients, errors = gradients[sloping], errors[sloping]
            normal = gradients.T @ gradients + SLIP_DAMPING * np.eye(2)
            self._corner -= np.linalg.pinv(normal, WEAK) @ gradients.T @ errors / RESOLUTION

    def _cells_of(self, points: Floats) -> tuple[Indices, Floats]:
        """The flat indices and the heights of the points that are on the map."""
        x, y = (np.floor(points[:, axis] / RESOLUTION - self._corner[axis]) for axis in (0, 1))
        inside = (x >= 0) & (x < SIZE) & (y >= 0) & (y < SIZE)
        return (y * SIZE + x)[inside].astype(np.intp), points[inside, 2].astype(np.float32)


def spread(heights: Floats, rise: float) -> Floats:
    """Lower each cell to at most `rise` (m) above its lowest neighbour. An unseen one gets that."""
    return np.fmin(heights, _of_neighbours(np.fmin, heights) + np.float32(rise))


def _denoised(heights: Floats) -> Floats:
    """A sigma filter, which keeps edges: the mean of those neighbours that are about as high."""
    rim = np.pad(heights, 1, constant_values=np.nan)
    total, count = np.zeros_like(heights), np.zeros_like(heights)
    for y, x in product(range(3), repeat=2):
        rises = rim[y : y + SIZE, x : x + SIZE] - heights
        alike = np.abs(rises) < NOISE
        np.add(total, rises, out=total, where=alike)
        count += alike
    return heights + total / np.maximum(count, 1)


def _of_neighbours(combine: np.ufunc, grid: NDArray[Any]) -> NDArray[Any]:
    """Combine the four cells that share a side with each cell."""
    rim = np.pad(grid, 1, mode="edge")
    return combine(combine(rim[:-2, 1:-1], rim[2:, 1:-1]), combine(rim[1:-1, :-2], rim[1:-1, 2:]))
