"""Finds the stairs in a map, for a planner that has a gait to take them."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from atlas_core.msgs.types import Occupancy, OccupancyGrid
from atlas_perception.ground import HeightMap

NARROWEST = 1.3  # m; a step that is no longer than this is clutter, which may tip or slide
NARROWEST_TOP, RIDGE = 3, 0.08  # cells and m; what stands out on less is a bar, with no tread
WALL_CELLS = 2  # from an obstacle, within which a low cell may be only the foot of its side


class Stairs(NamedTuple):
    """One occupancy grid, parted in two."""

    steps: OccupancyGrid  # only the stairs are occupied
    obstacles: OccupancyGrid  # all else is


def find_stairs(ground: HeightMap, max_step: float) -> Stairs:
    """A flight is taken to go on where it has not been seen, since its top is hidden from below."""
    grid, square, free = ground.grid, np.ones((3, 3), bool), np.int8(Occupancy.FREE)
    occupied, low = grid.cells == Occupancy.OCCUPIED.value, ground.steps(max_step)
    if not low.any():
        return Stairs(replace(grid, cells=np.full_like(grid.cells, free)), grid)
    from scipy import ndimage  # slow to import, and often not needed

    clear = low & ~ndimage.binary_dilation(occupied & ~low, square, WALL_CELLS)
    labels, _ = ndimage.label(ndimage.binary_dilation(clear, square), square)
    boxes = ndimage.find_objects(labels)
    lengths = [max(side.stop - side.start - 2 for side in box) * grid.resolution for box in boxes]
    heights = np.nan_to_num(ground.seen, nan=np.inf)
    ridges = heights > ndimage.grey_opening(heights, NARROWEST_TOP) + RIDGE
    bars = np.bincount(labels[clear], np.where(ridges, 1, -1)[clear], len(boxes) + 1) > 0
    steps = clear & ((np.array([0, *lengths]) > NARROWEST) & ~bars)[labels]
    passable = low & ndimage.binary_dilation(steps, square, WALL_CELLS + 1)
    return Stairs(
        replace(grid, cells=np.where(steps, grid.cells, free)),
        replace(grid, cells=np.where(passable, free, grid.cells)),
    )
