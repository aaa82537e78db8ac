"""What the occupancy grid shows round the robot. A point on the floor is a complex x + jy."""

import cmath
import math
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from atlas_core.arrays import Floats
from atlas_core.behavior import Behavior
from atlas_core.msgs import topics
from atlas_core.msgs.bus import Bus
from atlas_core.msgs.types import Occupancy, OccupancyGrid, Odometry
from atlas_core.rotations import heading

STALE = 2.0  # s after the newest cloud in it, from which a map is not relied on
# m from the base: to an edge that leads down, and to one between the feet. No furniture is so near.
UNDERFOOT, BETWEEN_FEET = 0.35, 0.12
STOPPING_TIME, SWAY = 1.2, 0.15  # a gait stops within this time (s) at its speed above this (m/s)
SIDES = ("ahead", "to the left", "behind", "to the right")

Points: TypeAlias = NDArray[np.complexfloating[Any, Any]]


class MapReader:
    """Keeps the newest map. There is none for a robot that has never seen anything."""

    def __init__(self, bus: Bus) -> None:
        self._maps, self._radii = bus.reader(topics.MAP), bus.reader(topics.RADIUS)
        self._grid: OccupancyGrid | None = None
        self.radius = 0.0  # m that the base keeps from an occupied cell

    def newest(self) -> OccupancyGrid | None:
        self._grid, self.radius = self._maps() or self._grid, self._radii() or self.radius
        return self._grid


def staleness(grid: OccupancyGrid, time: float) -> str | None:
    """Says that the map is stale, if it is."""
    age = abs(time - grid.stamp)  # a plant that is restarted begins its time anew
    return f"the map is {age:.0f} s old, so check the range sensors" if age > STALE else None


def cells_near(grid: OccupancyGrid, kind: Occupancy, centre: complex, reach: float) -> Points:
    """The centres of the cells of one kind, in a square round a point, in `odom`."""
    middle, span = (centre - grid.origin) / grid.resolution, reach / grid.resolution
    x, y = (
        slice(max(int(at - span), 0), max(int(at + span) + 1, 0))
        for at in (middle.real, middle.imag)
    )
    rows, columns = np.nonzero(grid.cells[y, x] == kind.value)
    return grid.origin + grid.resolution * (columns + x.start + 0.5 + 1j * (rows + y.start + 0.5))


def cells_round(grid: OccupancyGrid, kind: Occupancy, base: Odometry, reach: float) -> Points:
    """Like `cells_near` the base, in its heading frame: ahead + j * left."""
    here = complex(*base.position[:2])
    cells = cells_near(grid, kind, here, reach)
    return (cells - here) * cmath.rect(1, -heading(base.orientation)) if len(cells) else cells


def is_near(grid: OccupancyGrid, kind: Occupancy, base: Odometry, reach: float) -> bool:
    return bool((np.abs(cells_round(grid, kind, base, reach)) < reach).any())


def is_on_steps(grid: OccupancyGrid | None, base: Odometry | None) -> bool:
    """Whether the robot stands at an edge that it may have climbed, or cannot stop before one."""
    if grid is None or base is None:
        return False
    way = STOPPING_TIME * max(math.hypot(*base.linear_velocity[:2]) - SWAY, 0.0)
    return is_near(grid, Occupancy.BESIDE_DROP, base, UNDERFOOT + way) or is_near(
        grid, Occupancy.OCCUPIED, base, BETWEEN_FEET + way
    )


def clearance(points: Points, cells: Points) -> Floats:
    """The distance (m) from each point to the nearest of the cells."""
    return np.abs(points[:, None] - cells).min(axis=1, initial=math.inf)


def whereabouts(cells: Points) -> str:
    """Says how far and on which side the nearest of these cells of the heading frame is."""
    nearest = cells[np.abs(cells).argmin()]
    return f"{abs(nearest):.1f} m {SIDES[round(cmath.phase(nearest) / (math.pi / 2)) % 4]}"


def lack_of_room(behavior: Behavior, grid: OccupancyGrid, base: Odometry) -> str | None:
    """Says what the map shows in the space that a behavior would sweep from here, if anything."""
    if stale := staleness(grid, base.stamp):
        return stale
    x, y, radii = np.array(behavior.sweep).T
    centres = x + 1j * y
    cells = cells_round(grid, Occupancy.OCCUPIED, base, (np.abs(centres) + radii).max())
    if not len(cells := cells[(np.abs(cells[:, None] - centres) < radii).any(axis=1)]):
        return None
    needs = ((x + radii).max(), (y + radii).max(), (radii - x).max(), (radii - y).max())
    room = ", ".join(f"{need:.1f} m {side}" for need, side in zip(needs, SIDES, strict=True))
    return f"something is in its way, {whereabouts(cells)}; it needs {room}"
