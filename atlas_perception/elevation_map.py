"""A rolling, robot-centred elevation map, and the occupancy grid that follows from it.

Height drift compensation and the upper bound of unseen cells follow Miki et al., "Elevation
Mapping for Locomotion and Navigation using GPU" (2022).
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from atlas_core.arrays import Floats, Indices
from atlas_core.msgs.types import Occupancy

RESOLUTION, SIZE = 0.1, 200  # m of a cell, and cells along a side
ROLL_STEP = 10  # cells by which the robot leaves the middle before the map follows
MEMORY = 4  # scans of a cell; what none of them shows has gone
# The drift is measured on the ground alone, since a wall is hit at any height.
GROUND, LEAST_OVERLAP = 0.3, 50  # m above or below the feet, and points in known cells
# Neighbours may differ by the sum of these: a step of 8 cm on a slope of 15°, and some noise.
MAX_STEP, MAX_RISE = 0.11, 0.03  # m, and m for each cell between them
EDGE_CELLS, SHADOW_CELLS = 2, 3  # across which an edge is looked for, and more if they are unseen
OUTLIER = 0.1  # m by which a cell that is lower than all its neighbours is taken to be in error
DROP = 0.3  # m below the feet, where a ray that passes shows a drop


class ElevationMap:
    """The highest point of each cell, in `odom`. Rows go along y, and NaN is unseen."""

    def __init__(self) -> None:
        self._corner = np.full(2, -SIZE // 2)  # x and y of the first cell, in cells
        self._layers = np.full((4, SIZE, SIZE), np.nan, np.float32)
        self._scans = np.zeros((SIZE, SIZE), np.int8)  # since each cell's top was last renewed

    @property
    def origin(self) -> complex:
        return complex(*RESOLUTION * self._corner)

    @property
    def heights(self) -> Floats:
        return self._layers[0]

    def centre_on(self, position: Floats) -> None:
        shift = np.floor(position[:2] / RESOLUTION).astype(int) - SIZE // 2 - self._corner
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
        cells, z = self._cells_of(points)
        errors = z - sample[cells]
        on_ground = np.abs([z - level, top[cells] - level]).max(axis=0) < GROUND
        if on_ground.sum() >= LEAST_OVERLAP:  # the drift of odom's height
            self._layers += np.float32(np.median(errors[on_ground]))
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
        top, bound = self._layers[0], self._layers[3]
        unseen = np.isnan(top)
        for _ in range(SHADOW_CELLS):
            bound = np.where(unseen, _spread(bound), np.float32(np.nan))
        filled = top + np.fmin(np.fmax(_of_neighbours(np.fmin, top) - top, 0), OUTLIER)
        ground = np.where(unseen, bound, filled)
        for _ in range(EDGE_CELLS):
            ground = _spread(ground)
        occupied = top - ground > MAX_STEP
        cells = np.where(unseen, np.int8(Occupancy.UNKNOWN), np.int8(Occupancy.FREE))
        walls, drops = occupied & (top > level + low), occupied & (top < level + MAX_STEP)
        cells[_of_neighbours(np.logical_or, walls)] = Occupancy.BESIDE_WALL
        cells[_of_neighbours(np.logical_or, drops)] = Occupancy.BESIDE_DROP
        cells[occupied] = Occupancy.OCCUPIED
        return cells

    def _cells_of(self, points: Floats) -> tuple[Indices, Floats]:
        """The flat indices and the heights of the points that are on the map."""
        x, y = (np.floor(points[:, axis] / RESOLUTION) - self._corner[axis] for axis in (0, 1))
        inside = (x >= 0) & (x < SIZE) & (y >= 0) & (y < SIZE)
        return (y * SIZE + x)[inside].astype(np.intp), points[inside, 2].astype(np.float32)


def _spread(heights: Floats) -> Floats:
    """Lower each cell to the highest that could be walked to from its neighbours."""
    return np.fmin(heights, _of_neighbours(np.fmin, heights) + MAX_RISE)


def _of_neighbours(combine: np.ufunc, grid: NDArray[Any]) -> NDArray[Any]:
    """Combine the four cells that share a side with each cell."""
    rim = np.pad(grid, 1, mode="edge")
    return combine(combine(rim[:-2, 1:-1], rim[2:, 1:-1]), combine(rim[1:-1, :-2], rim[1:-1, 2:]))
