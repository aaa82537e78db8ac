"""The map, the planned way, the behaviors' sweeps and the loads, for a page to draw."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
from pydantic import ValidationError

from atlas_captain.console.scene import packed
from atlas_captain.navigation import Pose2D
from atlas_core.arrays import Floats
from atlas_core.behavior import Behavior
from atlas_core.msgs import topics
from atlas_core.msgs.bus import Bus
from atlas_core.msgs.types import Elevation, Occupancy, OccupancyGrid, Odometry
from atlas_core.timing import Every
from atlas_perception.obstacles import MapReader
from atlas_perception.pickup import LoadReader

PERIOD = 0.5  # s between two views
LEVEL = 0.05  # m from the usual height, within which free ground is not drawn
MAX_CELLS = 4000  # that are drawn, the nearest first


class MapView:
    """Its view is in `odom`, with heights from the base, and comes with the base's pose."""

    def __init__(self, bus: Bus) -> None:
        self._map, self._elevations = MapReader(bus), bus.reader(topics.ELEVATION)
        self._plans, self._estimates = bus.reader(topics.PLAN), bus.reader(topics.ODOMETRY)
        self._records, self._due = bus.reader(topics.BEHAVIOR_RECORDS), Every(PERIOD)
        self._loads, self._behaviors = LoadReader(bus, self._map), list[Behavior]()
        self._view: dict[str, Any] = {"pose": (0, 0, 0), "cells": "", "sweeps": {}}
        self._view |= {"plan": [], "loads": []}

    def view(self, now: float) -> dict[str, Any]:
        """The same object, until there is a newer view."""
        if not self._due(now) or (base := self._estimates()) is None:
            return self._view
        if not np.isfinite([*base.position, *base.orientation]).all():
            return self._view
        news: dict[str, Any] = {}
        if records := self._records():
            with suppress(ValidationError):  # the telemetry tells of another release's records
                self._behaviors = list(map(Behavior.model_validate_json, records.values.values()))
            news["sweeps"] = {each.name: each.sweep for each in self._behaviors}
        if (loads := list(self._nearest_loads(base))) or self._view["loads"]:
            news["loads"] = loads
        if (plan := self._plans()) is not None and np.isfinite(plan).all():
            news["plan"] = [(point.real, point.imag) for point in plan]
        grid, elevation = self._map.newest(), self._elevations()
        if grid and elevation and elevation.stamp == grid.stamp:
            news |= {"cells": packed(_cells(grid, elevation, base)), "size": grid.resolution}
        if news:
            self._view = self._view | news | {"pose": Pose2D.of(base)}
        return self._view

    def _nearest_loads(self, base: Odometry) -> Iterator[dict[str, Any]]:
        """For each behavior, the load that `approach` would take, and where to stand for it."""
        here, loads = complex(*base.position[:2]), self._loads
        for behavior in self._behaviors:
            if (pickup := behavior.pickup) and (seen := loads.in_sight(behavior.name, base.stamp)):
                load = min(seen, key=lambda each: abs(each.centre - here))
                stances = loads.stances(pickup, load)
                yield {
                    "behavior": behavior.name,
                    "distance": abs(load.centre - here),
                    "stances": [(each.place.real, each.place.imag, each.yaw) for each in stances],
                    "in_place": bool(loads.misplacement(pickup, load, base).miss <= 1),
                }


def _cells(grid: OccupancyGrid, elevation: Elevation, base: Odometry) -> Floats:
    """Rows of x, y, height and whether it is occupied, for each cell that is not level floor."""
    heights, occupied = elevation.heights, grid.cells == Occupancy.OCCUPIED.value
    seen = heights[np.isfinite(heights)]
    uneven = np.abs(heights - np.median(seen if seen.size else 0.0)) > LEVEL
    rows, columns = np.nonzero(occupied | uneven)
    places = grid.origin + grid.resolution * (columns + 0.5 + 1j * (rows + 0.5))
    above = heights[rows, columns] - base.position[2]
    cells = np.stack([places.real, places.imag, above, occupied[rows, columns]], axis=1)
    return cells[np.abs(places - complex(*base.position[:2])).argsort()[:MAX_CELLS]]
