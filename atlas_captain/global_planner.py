"""Leads `go_to` round obstacles and over stairs: plans a way, and picks the point to head for."""

import math
from functools import cached_property

import numpy as np

from atlas_core.errors import AtlasError
from atlas_core.msgs import topics
from atlas_core.msgs.bus import Bus
from atlas_core.msgs.types import Occupancy, OccupancyGrid, Odometry
from atlas_core.timing import Every
from atlas_perception.ground import HeightMapReader
from atlas_perception.obstacles import (
    MapReader,
    Points,
    cells_near,
    cells_round,
    clearance,
    staleness,
    whereabouts,
)
from atlas_perception.planner import is_clear, plan
from atlas_perception.stairs import Stairs, find_stairs

PLAN_PERIOD, AIM_PERIOD = 0.6, 0.1  # s
BLOCKED_TIME = 4.0  # s for which it waits, since what blocks the way may move
PLAN_MARGIN, AIM_MARGIN, STRAIGHT_MARGIN = 0.04, 0.12, 0.2  # m beyond the robot's radius
LOOK_AHEADS = (10, 7, 5, 3)  # cells along the way; it heads for the first with a clear line
ARRIVING = 0.4  # m from the goal, within which it plans no more
CLIMB_AHEAD = 1.0  # m of the way, which is checked for stairs
CLIMB_MARGINS = 0.1, 0.5  # m beyond the radius: to change to the gait that climbs, and back
DRAWN = 3  # cells from one published point of the way to the next


class GlobalPlanner:
    """A global planner and a pure-pursuit target. Without a map, every way is straight."""

    def __init__(self, bus: Bus) -> None:
        self._bus, self._map, self._send = bus, MapReader(bus), bus.publisher(topics.PLAN)
        self.must_climb = False  # there are stairs underfoot, or just ahead on the way
        self.begin(0j)

    def begin(self, goal: complex, max_step: float | None = None) -> None:
        """With a `max_step` (m), the way may lead over stairs of that rise."""
        self._goal, self._way, self._max_step = goal, np.empty(0, complex), max_step
        self._stairs: Stairs | None = None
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
        if is_due := self._plan_due(base.stamp):
            self._look_for_stairs(base.stamp)
        grid = self._stairs.obstacles if self._stairs else grid
        if is_due:
            self._plan(grid, here, base.stamp)
        self.waypoint = self._aim(grid, here, self._way) if len(self._way) else None
        self.must_climb = self._stairs is not None and self._meets(self._stairs.steps, here)

    def hindrance(self, base: Odometry) -> str:
        """Words to add to a failure, if something is near enough to have stopped the robot."""
        reach = self._map.radius + STRAIGHT_MARGIN
        grid = self._stairs.obstacles if self._stairs else self._map.newest()
        if grid is None or not len(cells := cells_round(grid, Occupancy.OCCUPIED, base, reach)):
            return ""
        return f"; something is {whereabouts(cells)}"

    @cached_property
    def _ground(self) -> HeightMapReader:
        return HeightMapReader(self._bus, self._map)

    def _look_for_stairs(self, now: float) -> None:
        if self._max_step and (ground := self._ground.newest()) and not staleness(ground.grid, now):
            stairs = find_stairs(ground, self._max_step)
            self._stairs = stairs if stairs.steps.cells.any() else None

    def _meets(self, steps: OccupancyGrid, here: complex) -> bool:
        way = (self._goal if self.waypoint is None else self.waypoint) - here
        ahead = here + np.linspace(0, way * min(CLIMB_AHEAD / (abs(way) or 1), 1), 5)
        reach = self._map.radius + CLIMB_MARGINS[self.must_climb]
        cells = cells_near(steps, Occupancy.OCCUPIED, here, CLIMB_AHEAD + reach)
        return bool(clearance(ahead, cells).min() < reach)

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
