"""The ground as the elevation map shows it, for a policy that sees: its height, and its steps."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from atlas_core.arrays import Floats, Mask
from atlas_core.msgs import topics
from atlas_core.msgs.bus import Bus
from atlas_core.msgs.types import Elevation, Occupancy, OccupancyGrid
from atlas_perception.elevation_map import spread
from atlas_perception.obstacles import MapReader, Points

HOLE_CELLS = 2  # from a seen cell, within which an unseen one is filled in
STAIR_CELLS, STAIR_SLOPE = 6, 0.8  # across which stairs must be no steeper than this gradient
TOLERANCE = 0.05  # m by which a step may look higher than it is


class HeightMap:
    """One elevation map. A small hole is mostly an edge's shadow, so it is as low as its rim."""

    def __init__(self, grid: OccupancyGrid, heights: Floats) -> None:
        self.grid, self.seen = grid, heights
        self._crossable: dict[float, OccupancyGrid] = {}

    @cached_property
    def _filled(self) -> Floats:
        heights = self.seen
        for _ in range(HOLE_CELLS):
            heights = np.where(np.isnan(heights), spread(heights, 0.0), heights)
        return heights

    def heights_at(self, points: Points) -> Floats:
        """The heights (m) at these points of `odom`, and NaN where the map has none."""
        at, (rows, columns) = (points - self.grid.origin) / self.grid.resolution, self.seen.shape
        inside = (at.real >= 0) & (at.real < columns) & (at.imag >= 0) & (at.imag < rows)
        at = np.where(inside, at, 0)
        return np.where(inside, self._filled[at.imag.astype(int), at.real.astype(int)], np.nan)

    def steps(self, max_step: float) -> Mask:
        """The occupied cells that are only steps of up to this height (m), or stairs of them.

        What hides behind a riser may be more stairs, but what hides below an edge may be a drop.
        """
        cells = self.grid.cells
        down = np.where(self._is_beside_unseen, np.inf, self._height_above(self._filled))
        leads_down = _is_within(cells == Occupancy.BESIDE_DROP.value, 1)
        is_low = np.where(leads_down, down, self._height_above(self.seen)) < max_step + TOLERANCE
        return np.asarray(is_low & (cells == Occupancy.OCCUPIED.value))

    def crossable(self, max_step: float) -> OccupancyGrid:
        """The occupancy grid for a gait that takes such steps, where it has seen their far side."""
        if max_step not in self._crossable:
            is_step = self.steps(max_step) & ~self._is_beside_unseen
            cells = np.where(is_step, np.int8(Occupancy.FREE), self.grid.cells)
            self._crossable[max_step] = replace(self.grid, cells=cells)
        return self._crossable[max_step]

    @cached_property
    def _is_beside_unseen(self) -> Mask:
        return _is_within(np.isnan(self._filled), HOLE_CELLS + 2)

    def _height_above(self, ground: Floats) -> Floats:
        """How high (m) each cell is above the steepest stairs that lead to it from this ground."""
        rise = STAIR_SLOPE * self.grid.resolution
        for _ in range(STAIR_CELLS):
            ground = spread(ground, rise)
        return self.seen - ground + rise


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


def _is_within(cells: Mask, distance: int) -> Mask:
    others = (~cells).astype(np.float32)
    for _ in range(distance):
        others = spread(others, 0.0)
    return np.asarray(others == 0)
