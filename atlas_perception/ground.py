"""The ground as the elevation map shows it, for a policy that sees: its height, and its steps."""

from dataclasses import replace

import numpy as np

from atlas_core.arrays import Floats
from atlas_core.msgs import topics
from atlas_core.msgs.bus import Bus
from atlas_core.msgs.types import Elevation, Occupancy, OccupancyGrid
from atlas_perception.elevation_map import spread
from atlas_perception.obstacles import MapReader, Points

HOLE_CELLS = 2  # from a seen cell, within which an unseen one is filled in
STAIR_CELLS, STAIR_SLOPE = 6, 0.8  # across which stairs must be no steeper than this gradient
STEP_TOLERANCE = 0.05  # m by which a step may look higher than it is


class HeightMap:
    """One elevation map. A small hole is mostly an edge's shadow, so it is as low as its rim."""

    def __init__(self, grid: OccupancyGrid, heights: Floats) -> None:
        self.grid, self._seen = grid, heights
        for _ in range(HOLE_CELLS):
            heights = np.where(np.isnan(heights), spread(heights, 0.0), heights)
        self._filled = heights
        self._crossable: dict[float, OccupancyGrid] = {}

    def heights_at(self, points: Points) -> Floats:
        """The heights (m) at these points of `odom`, and NaN where the map has none."""
        at, (rows, columns) = (points - self.grid.origin) / self.grid.resolution, self._seen.shape
        inside = (at.real >= 0) & (at.real < columns) & (at.imag >= 0) & (at.imag < rows)
        at = np.where(inside, at, 0)
        return np.where(inside, self._filled[at.imag.astype(int), at.real.astype(int)], np.nan)

    def crossable(self, max_step: float) -> OccupancyGrid:
        """The occupancy grid for a gait that takes steps of this height (m), and stairs of them."""
        if max_step not in self._crossable:
            rise, lowest = STAIR_SLOPE * self.grid.resolution, self._seen
            for _ in range(STAIR_CELLS):
                lowest = spread(lowest, rise)
            unseen = np.where(np.isnan(self._filled), np.float32(-np.inf), np.float32(0))
            for _ in range(HOLE_CELLS + 2):  # an edge with nothing seen beyond it may be a drop
                unseen = spread(unseen, 0.0)
            is_step = self._seen - (lowest + unseen) + rise < max_step + STEP_TOLERANCE
            is_step &= self.grid.cells == Occupancy.OCCUPIED.value
            cells = np.where(is_step, np.int8(Occupancy.FREE), self.grid.cells)
            self._crossable[max_step] = replace(self.grid, cells=cells)
        return self._crossable[max_step]


class HeightMapReader:
    """Keeps the newest elevation map whose occupancy grid, which places it, has come too."""

    def __init__(self, bus: Bus, grids: MapReader) -> None:
        self._grids, self._elevations = grids, bus.reader(topics.ELEVATION)
        self._waiting: Elevation | None = None
        self._ground: HeightMap | None = None

    def newest(self) -> HeightMap | None:
        grid, elevation = self._grids.newest(), self._elevations() or self._waiting
        self._waiting = elevation
        if grid and elevation and _belong_together(grid, elevation):
            heights = np.where(np.isfinite(elevation.heights), elevation.heights, np.nan)
            self._ground, self._waiting = HeightMap(grid, heights), None
        return self._ground


def _belong_together(grid: OccupancyGrid, elevation: Elevation) -> bool:
    return grid.stamp == elevation.stamp and grid.cells.shape == elevation.heights.shape
