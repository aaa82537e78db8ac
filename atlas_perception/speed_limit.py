"""Slows a velocity command, so that the robot can always stop short of what the map shows.

As in the dynamic window approach, a speed is admissible if the robot can brake within the free
length of its path. The direction and the turn rate stay as they were commanded.
"""

import cmath
import math
from collections.abc import Iterable

import numpy as np

from atlas_core.arrays import Floats, Mask
from atlas_core.behavior import Behavior
from atlas_core.msgs.bus import Bus
from atlas_core.msgs.types import Occupancy, OccupancyGrid, Odometry
from atlas_core.rotations import heading
from atlas_perception.ground import HeightMap
from atlas_perception.obstacles import (
    MapReader,
    Points,
    cells_round,
    clearance,
    is_near,
    staleness,
    whereabouts,
)
from atlas_perception.pickup import LoadReader

REACTION_TIME, BRAKING = 0.7, 0.8  # s and m/s², which leave a balancing robot a margin
CREEP = 0.15  # m/s for the last of the way, since a gait takes less for standing
STALE_SPEED = 0.3  # m/s at most while the map is stale
STAIR_SPEED, STAIR_ROOM = 0.6, 1.0  # m/s at most, within this distance (m) of an edge
# A drop shows its depth only from nearby. From afar it is ground that has not been seen.
UNSEEN_SPEED, UNSEEN_CELLS = 0.5, 5  # m/s at most, on to a square with this side
SIGHT = 4.5  # m, beyond which even a level floor is seen only in patches
STEP = 0.04  # m between the points of a path
# A load is lifted from just behind the heels, so the robot may back this near to any low thing.
HEEL_ROOM, HEEL_WIDTH = 0.18, 0.38  # m from the base: backwards, and to either side


class SpeedLimit:
    """Limits the speed along a command, by the newest map."""

    def __init__(self, bus: Bus, maps: MapReader, behaviors: Iterable[Behavior]) -> None:
        self._map, self._lifters = maps, [each for each in behaviors if each.load]
        self._loads = LoadReader(bus, maps)
        self.reason = ""  # why the last command was slowed, if it was

    def limited(
        self,
        velocity: Floats,
        base: Odometry,
        behavior: Behavior,
        ground: HeightMap | None = None,
    ) -> Floats:
        """`ground` is what the gait places its feet by, if it sees."""
        self.reason, way = "", complex(*velocity[:2])
        if ground and (stale := staleness(ground.grid, base.stamp)):
            self.reason = stale
            return np.zeros(3)
        if not (speed := abs(way)) or (grid := self._map.newest()) is None:
            return velocity
        allowed, radius = speed, self._map.radius
        if ground and behavior.max_step:
            if speed > STAIR_SPEED and is_near(grid, Occupancy.OCCUPIED, base, STAIR_ROOM):
                allowed, self.reason = STAIR_SPEED, "steps may be near"
            grid = ground.crossable(behavior.max_step)
        if (stale := staleness(grid, base.stamp)) and speed > STALE_SPEED:
            allowed, self.reason = STALE_SPEED, stale
        length = speed * REACTION_TIME + speed**2 / (2 * BRAKING) + STEP
        paths = _paths(way, velocity[2], length + radius)
        if allowed > UNSEEN_SPEED:
            seen = _length_until(_is_unseen(grid, base, paths[:, : round(SIGHT / STEP)])) - radius
            if (admissible := max(_admissible(seen), UNSEEN_SPEED)) < allowed:
                allowed, self.reason = admissible, "the ground on its way has not been seen"
        if len(cells := self._hazards(grid, base, behavior, length + radius)):
            free = _length_until(_is_blocked(cells, paths[:, : round(length / STEP)], radius))
            admissible = max(_admissible(free), CREEP) if free else 0.0
            if admissible < allowed:
                allowed, self.reason = admissible, f"something is {whereabouts(cells)}"
        return velocity * [allowed / speed, allowed / speed, 1]

    def _hazards(
        self, grid: OccupancyGrid, base: Odometry, behavior: Behavior, reach: float
    ) -> Points:
        drops = cells_round(grid, Occupancy.BESIDE_DROP, base, reach)
        if behavior.whole_body_groups:  # its hands work at furniture, which it must stand against
            return drops
        cells = cells_round(grid, Occupancy.OCCUPIED, base, reach)
        if behavior.load or behavior.max_step or not self._lifters:
            return cells
        room = self._map.radius + 1.5 * STEP  # a path is blocked from its first point
        for lifter in self._lifters:
            if (moved := self._loads.with_room_to_lift(lifter, cells, base, room)) is not None:
                return moved
        if (behind := _is_behind(cells)).any():
            walls = cells_round(grid, Occupancy.BESIDE_WALL, base, reach)
            if not _is_behind(np.concatenate([walls, drops])).any():
                return cells - behind * (self._map.radius - HEEL_ROOM)
        return cells


def _is_behind(cells: Points) -> Mask:
    return (cells.real < -HEEL_ROOM / 2) & (np.abs(cells.imag) < HEEL_WIDTH)


def _paths(way: complex, turn: float, length: float) -> Points:
    """Two rows of points in the heading frame: straight on, and along the commanded arc."""
    angles = np.outer([0.0, turn / abs(way)], np.arange(0, length, STEP))
    return np.cumsum(STEP * way / abs(way) * np.exp(1j * angles), axis=1)


def _is_blocked(cells: Points, paths: Points, radius: float) -> Mask:
    """A base that is too near already may go anywhere that is no nearer."""
    least = min(radius, float(np.abs(cells).min())) - 1e-6
    return clearance(paths.ravel(), cells).reshape(paths.shape) < least


def _is_unseen(grid: OccupancyGrid, base: Odometry, paths: Points) -> Mask:
    places = complex(*base.position[:2]) + paths * cmath.rect(1, heading(base.orientation))
    at, square = (places - grid.origin) / grid.resolution, np.arange(UNSEEN_CELLS)
    rows, columns = (
        (each.astype(int)[..., None] + square - UNSEEN_CELLS // 2).clip(0, size - 1)
        for each, size in zip((at.imag, at.real), grid.cells.shape, strict=True)
    )
    cells = grid.cells[rows[..., None], columns[..., None, :]]
    return np.asarray((cells == Occupancy.UNKNOWN.value).all(axis=(2, 3)))


def _length_until(points: Mask) -> float:
    """How far (m) the paths go before the first of these points."""
    return STEP * int(points.any(axis=0).argmax()) if points.any() else math.inf


def _admissible(length: float) -> float:
    """The speed from which the robot stops within this length."""
    lag = BRAKING * REACTION_TIME
    return math.sqrt(lag**2 + 2 * BRAKING * max(length, 0.0)) - lag
