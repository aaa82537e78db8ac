"""Leads `go_to` round obstacles: plans a way on the map, and picks the point to head for."""

import math

import numpy as np

from atlas_core.errors import AtlasError
from atlas_core.msgs import topics
from atlas_core.msgs.bus import Bus
from atlas_core.msgs.types import Occupancy, OccupancyGrid, Odometry
from atlas_core.timing import Every
from atlas_perception.obstacles import MapReader, Points, cells_round, staleness, whereabouts
from atlas_perception.planner import is_clear, plan

PLAN_PERIOD, AIM_PERIOD = 0.6, 0.1  # s
BLOCKED_TIME = 4.0  # s for which it waits, since what blocks the way may move
PLAN_MARGIN, AIM_MARGIN, STRAIGHT_MARGIN = 0.04, 0.12, 0.2  # m beyond the robot's radius
LOOK_AHEADS = (10, 7, 5, 3)  # cells along the way; it heads for the first with a clear line
ARRIVING = 0.4  # m from the goal, within which it plans no more
DRAWN = 3  # cells from one published point of the way to the next


class GlobalPlanner:
    """A global planner and a pure-pursuit target. Without a map, every way is straight."""

    def __init__(self, bus: Bus) -> None:
        self._map, self._send = MapReader(bus), bus.publisher(topics.PLAN)
        self.begin(0j)

    def begin(self, goal: complex) -> None:
        self._goal, self._way = goal, np.empty(0, complex)
        self._plan_due, self._aim_due = Every(PLAN_PERIOD), Every(AIM_PERIOD)
        self._blocked_since = math.inf
        self.waypoint: complex | None = None  # in `odom`; there is none on a straight way

    def end(self) -> None:
        if self._map.newest():
            self._send([])

    @property
    def is_blocked(self) -> bool:
        return self._blocked_since < math.inf

    def follow(self, base: Odometry) -> None:
        """Renew the way and the waypoint as they are due. It raises if there is no way."""
        if not self._aim_due(base.stamp) or (grid := self._map.newest()) is None:
            return
        if stale := staleness(grid, base.stamp):
            raise AtlasError(stale)
        here = complex(*base.position[:2])
        if self._plan_due(base.stamp):
            self._plan(grid, here, base.stamp)
        self.waypoint = self._aim(grid, here, self._way) if len(self._way) else None

    def hindrance(self, base: Odometry) -> str:
        """Words to add to a failure, if something is near enough to have stopped the robot."""
        reach, grid = self._map.radius + STRAIGHT_MARGIN, self._map.newest()
        if grid is None or not len(cells := cells_round(grid, Occupancy.OCCUPIED, base, reach)):
            return ""
        return f"; something is {whereabouts(cells)}"

    def _plan(self, grid: OccupancyGrid, here: complex, now: float) -> None:
        goal, radius = self._goal, self._map.radius
        if abs(goal - here) < ARRIVING or is_clear(grid, here, goal, radius + STRAIGHT_MARGIN):
            self._way, self._blocked_since = np.empty(0, complex), math.inf
            self._send([here, goal])
        elif (way := plan(grid, here, goal, radius + PLAN_MARGIN)) is not None:
            self._way, self._blocked_since = way, math.inf
            self._send([*way[:-1:DRAWN].tolist(), goal])
        else:
            self._blocked_since = min(self._blocked_since, now)
            if now - self._blocked_since > BLOCKED_TIME:
                raise AtlasError(
                    f"there is no way to the goal, {abs(goal - here):.1f} m off: it or the robot "
                    f"is enclosed, with no gap of {2 * (radius + PLAN_MARGIN):.1f} m"
                )

    def _aim(self, grid: OccupancyGrid, here: complex, way: Points) -> complex:
        nearest, radius = int(np.abs(way - here).argmin()), self._map.radius + AIM_MARGIN
        points = [complex(way[min(nearest + cells, len(way) - 1)]) for cells in LOOK_AHEADS]
        return next((point for point in points if is_clear(grid, here, point, radius)), points[-1])
