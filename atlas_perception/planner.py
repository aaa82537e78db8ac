"""Plans a way over the occupancy grid, by Dijkstra's algorithm on an inflated cost map.

Unseen cells count as free, so a way is to be planned again as the robot sees more.
"""

import math

import numpy as np

from atlas_core.arrays import Floats, Indices
from atlas_core.msgs.types import Occupancy, OccupancyGrid
from atlas_perception.obstacles import Points, cells_near, clearance

INFLATION = 0.45  # m beyond the robot's radius, within which a cell costs more
INFLATION_COST, SQUEEZE_COST = 6.0, 100.0  # times its length: at the radius, and within it
STEP = 0.05  # m between the points at which a line is checked
LEAVING = 0.6  # m of clearance gained for each metre, from an end of a line that lacks it


def is_clear(grid: OccupancyGrid, start: complex, end: complex, radius: float) -> bool:
    """Whether a straight line keeps this far from obstacles, but for an end that is nearer."""
    reach = math.hypot(*grid.cells.shape) * grid.resolution
    if (length := abs(end - start)) > reach:
        end, length = start + (end - start) * reach / length, reach
    cells = cells_near(grid, Occupancy.OCCUPIED, (start + end) / 2, length / 2 + radius)
    along = np.linspace(0, length, round(length / STEP) + 2)
    room = clearance(np.linspace(start, end, len(along)), cells)
    at_ends = np.minimum(room[0] + LEAVING * along, room[-1] + LEAVING * (length - along))
    return bool((room >= np.minimum(radius, at_ends - STEP / 2)).all())


def plan(grid: OccupancyGrid, start: complex, goal: complex, radius: float) -> Points | None:
    """The cheapest way, as the centres of its cells and then the goal, or None if there is none."""
    from scipy.ndimage import distance_transform_edt  # slow to import, and often not needed

    rows, columns = np.indices(grid.cells.shape)
    centres = np.asarray(grid.origin + grid.resolution * (columns + 0.5 + 1j * (rows + 0.5)))
    room = distance_transform_edt(grid.cells != Occupancy.OCCUPIED.value, grid.resolution)
    from_start, to_goal = np.abs(centres - start), np.abs(centres - goal)
    first, last = int(from_start.argmin()), int(to_goal.argmin())
    costs = 1 + INFLATION_COST * np.clip(1 - (room - radius) / INFLATION, 0, None) ** 2
    costs[room < radius] = math.inf
    for distance, cell in ((from_start, first), (to_goal, last)):  # which may be in a tight place
        squeezed = (distance < radius) & (room < radius) & (room >= room.flat[cell])
        costs[squeezed & ((room > 0) | (cell == first))] = SQUEEZE_COST
    totals, previous = _search(costs, first)
    if to_goal.flat[last] > grid.resolution:  # it is off the map, so any cell of the rim will do
        to_goal[1:-1, 1:-1] = math.inf
        last = int((grid.resolution * totals + to_goal.ravel()).argmin())
    if totals[last] == math.inf:
        return None
    way = [last]
    while way[-1] != first:
        way.append(previous[way[-1]])
    return np.append(centres.flat[way[::-1]], goal)


def _search(costs: Floats, first: int) -> tuple[Floats, Indices]:
    """The least cost of reaching each cell through its eight neighbours, and the cell before it."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import dijkstra

    (height, width), size = costs.shape, costs.size
    moves = [(y, x) for y in (-1, 0, 1) for x in (-1, 0, 1) if x or y]
    padded = np.pad(costs, 1, constant_values=math.inf)
    weights = [math.hypot(y, x) * padded[1 + y :, 1 + x :][:height, :width] for y, x in moves]
    ends = (np.arange(size)[:, None] + [y * width + x for y, x in moves]).clip(0, size - 1)
    edges = np.stack(weights, axis=-1).ravel(), ends.ravel(), len(moves) * np.arange(size + 1)
    return dijkstra(csr_array(edges, (size, size)), indices=first, return_predecessors=True)
