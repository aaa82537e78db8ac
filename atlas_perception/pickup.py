"""Where the robot can stand to lift a load that the mapper has found, and how far off it is."""

import cmath
import math
from typing import NamedTuple

import numpy as np

from atlas_core.arrays import Mask
from atlas_core.behavior import Behavior, Pickup
from atlas_core.msgs import topics
from atlas_core.msgs.bus import Bus
from atlas_core.msgs.types import FoundLoad, FoundLoads, Occupancy, Odometry
from atlas_core.rotations import heading, wrap
from atlas_perception.obstacles import STALE, MapReader, Points, cells_near, cells_round, clearance

TURNING_MARGIN = 0.15  # m beyond the robot's radius, between a load and where the robot turns
RIM = 0.15  # m round a load, within which an occupied cell is its own
LANE = 0.3, 0.5  # m and rad from the straight way to a stance, within which the robot is lined up


class Stance(NamedTuple):
    """A pose of the base in `odom`, from which a load can be lifted."""

    place: complex
    yaw: float
    staging: complex  # further out, where there is room to turn to that yaw


class Misplacement(NamedTuple):
    """The motion that would bring the robot to a stance, in its heading frame."""

    way: complex  # m, ahead + j * left
    turn: float  # rad
    miss: float  # of the load from where the lift expects it, as a share of the tolerance

    def __str__(self) -> str:
        ahead, left = self.way.real, self.way.imag
        return (
            f"{abs(ahead):.2f} m {'ahead' if ahead > 0 else 'behind'} and "
            f"{abs(left):.2f} m to the {'left' if left > 0 else 'right'}, turned by "
            f"{abs(math.degrees(self.turn)):.0f}° to the {'left' if self.turn > 0 else 'right'}"
        )


class LoadReader:
    """Keeps the loads that the mapper has found. A robot without range sensors sees none."""

    def __init__(self, bus: Bus, maps: MapReader) -> None:
        self._read, self._maps = bus.reader(topics.LOADS), maps
        self._found = FoundLoads(-math.inf, 0j, [])

    def in_sight(self, behavior: str, time: float) -> list[FoundLoad]:
        self._found = found = self._read() or self._found
        is_fresh = time - found.stamp <= STALE
        return [load for load in found.loads if is_fresh and load.behavior == behavior]

    def misplacement(self, pickup: Pickup, load: FoundLoad, base: Odometry) -> Misplacement:
        """How far the robot is from lifting a load, by the side that its heading suits best."""
        yaw, expected = float(heading(base.orientation)), self._expected(pickup)
        turn = min((wrap(each - yaw) for each in _yaws(pickup, load)), key=abs)
        seen = (load.centre - complex(*base.position[:2])) * cmath.rect(1, -yaw)
        shift = max(abs((seen - expected).real), abs((seen - expected).imag))
        miss = max(shift / pickup.tolerance, abs(turn) / pickup.yaw_tolerance)
        return Misplacement(seen - expected * cmath.rect(1, turn), turn, miss)

    def too_far_off(self, behavior: Behavior, base: Odometry) -> str | None:
        """Says how far off the robot stands, if it sees the behavior's load and would miss it."""
        pickup, loads = behavior.pickup, self.in_sight(behavior.name, base.stamp)
        if not (pickup and loads and (grid := self._maps.newest())):
            return None
        off = min((self.misplacement(pickup, each, base) for each in loads), key=lambda it: it.miss)
        if off.miss <= 1:
            return None
        expected, reach = self._expected(pickup), math.hypot(*pickup.size[:2])
        cells = cells_round(grid, Occupancy.OCCUPIED, base, abs(expected) + reach)
        if abs(off.way) > 2 * reach and _is_within(cells - expected, pickup, 0.0).any():
            return None  # what stands in the right place may be a load that it has not recognized
        return f"the spot to lift from is {off}; approach the load first"

    def stances(self, pickup: Pickup, load: FoundLoad) -> list[Stance]:
        """One for each side of a load where the map shows room for the robot."""
        if (grid := self._maps.newest()) is None:
            return []
        back, radius = -self._expected(pickup), self._maps.radius
        out = max(abs(back), max(pickup.size[:2]) / 2 + radius + TURNING_MARGIN)
        wider = max(pickup.span / 2 - radius, 0.0)
        cells = cells_near(grid, Occupancy.OCCUPIED, load.centre, out + radius + wider)
        local = (cells - load.centre) * cmath.rect(1, -load.yaw)
        others, found = cells[~_is_within(local, pickup, RIM)], []
        for yaw in _yaws(pickup, load):
            outwards = cmath.rect(1, cmath.phase(back) + yaw)
            place, staging = load.centre + abs(back) * outwards, load.centre + out * outwards
            aside = 1j * cmath.rect(wider, yaw)
            if clearance(np.array([place - aside, place + aside, staging]), others).min() >= radius:
                found.append(Stance(place, wrap(yaw), staging))
        return found

    def with_room_to_lift(
        self, behavior: Behavior, cells: Points, base: Odometry, room: float
    ) -> Points | None:
        """If the robot is lined up with a load, moves its cells this far (m) beyond the stance.

        The cells are in the heading frame. They are too coarse to say how near the robot may go.
        """
        if (pickup := behavior.pickup) is None:
            return None
        for load in self.in_sight(behavior.name, base.stamp):
            way, turn, _ = self.misplacement(pickup, load, base)
            inwards = cmath.rect(1, cmath.phase(self._expected(pickup)) + turn)
            to_go = way / inwards
            if max(abs(to_go.imag), -to_go.real) < LANE[0] and abs(turn) < LANE[1]:
                centre = way + self._expected(pickup) * cmath.rect(1, turn)
                own = _is_within((cells - centre) * cmath.rect(1, -turn), pickup, RIM)
                if own.any():
                    gap = ((cells[own] - way) / inwards).real.min()
                    return np.where(own, cells + max(room - gap, 0) * inwards, cells)
        return None

    def _expected(self, pickup: Pickup) -> complex:
        """Where the load belongs, from the base, which each gait holds elsewhere over the feet."""
        return complex(*pickup.position[:2]) + self._found.feet


def _yaws(pickup: Pickup, load: FoundLoad) -> list[float]:
    """The headings at which a load looks the same: four if it is square, and else two."""
    count = 4 if abs(pickup.size[0] - pickup.size[1]) <= pickup.size_tolerance else 2
    return [load.yaw + math.tau * side / count for side in range(count)]


def _is_within(points: Points, pickup: Pickup, margin: float) -> Mask:
    """Which points of the load's own frame lie on its footprint."""
    depth, width, _ = pickup.size
    return (np.abs(points.real) < depth / 2 + margin) & (np.abs(points.imag) < width / 2 + margin)
