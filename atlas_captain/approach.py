"""Leads the robot to where a behavior can lift its load, and looks again after each leg.

As in docking, it first goes to a staging pose that has room to turn, and from there straight in.
"""

import math
from collections.abc import Mapping

from atlas_captain.navigation import TOLERANCE, Navigator, Pose2D
from atlas_core.behavior import Behavior, Pickup
from atlas_core.errors import AtlasError, unknown
from atlas_core.msgs.bus import Bus
from atlas_core.msgs.types import FoundLoad, Odometry
from atlas_core.timing import Every
from atlas_perception.obstacles import MapReader, staleness
from atlas_perception.pickup import LoadReader, Stance

LOOK_TIME = 8.0  # s for which it stands and looks, since few rays reach a far thing
CHECK_PERIOD = 0.5  # s between its looks while it walks
STAGING_TOLERANCE = 0.15, math.radians(12)  # m and rad
LINED_UP = 0.22, math.radians(18)  # from the line between staging pose and stance
AIM = 0.6  # of the lift's tolerance; the rest is for what the robot does not know
# A gait coasts after it is told to stop, and a robot that is too near may kick the load to leave.
SHORT, RUN_UP = 0.4, 0.15  # of that tolerance by which it aims short, and from how far (m)
TRIES = 3  # after which any pose within the lift's tolerance will do
SAME = 0.4  # m within which a load, or a stance, is the one that was seen before


def pickup_of(name: str, records: Mapping[str, Behavior]) -> Pickup:
    """What a behavior lifts, and from where. It raises if its record does not say."""
    if name not in records:
        raise AtlasError(unknown("behavior", name, records))
    if (pickup := records[name].pickup) is None:
        raise AtlasError(f"{name} has no load to approach: its record has no load.pickup")
    return pickup


class Approach:
    """Takes the nearest load in sight, and the nearest side of it that has room."""

    def __init__(self, behavior: str, pickup: Pickup, bus: Bus) -> None:
        self._behavior, self._pickup = behavior, pickup
        self._map = MapReader(bus)
        self._loads = LoadReader(bus, self._map)
        self._centre: complex | None = None  # of its load
        self._stance: Stance | None = None
        self._looking_since, self._tries = math.inf, 0
        self._check_due, self.has_arrived = Every(CHECK_PERIOD), False

    def next_leg(self, base: Odometry) -> Navigator | None:
        """Where to go now. There is no leg while it looks, or once it `has_arrived`."""
        if (load := self._load(base)) is None or (stance := self._choose(load, base)) is None:
            self._looking_since = min(self._looking_since, base.stamp)
            if base.stamp - self._looking_since > LOOK_TIME:
                raise AtlasError(self._why_not(load, base))
            return None
        self._centre, self._stance, self._looking_since = load.centre, stance, math.inf
        pickup, off = self._pickup, self._loads.misplacement(self._pickup, load, base)
        if self._tries and off.miss <= (AIM if self._tries < TRIES else 1):
            self.has_arrived = True
            return None
        if self._tries >= 2 * TRIES:
            raise AtlasError(f"after {self._tries} tries, the spot to lift from is still {off}")
        if not _is_lined_up(stance, Pose2D.of(base)):
            return Navigator(_pose(stance.staging, stance.yaw), STAGING_TOLERANCE)
        self._tries += 1
        tolerance = AIM * pickup.tolerance, min(AIM * pickup.yaw_tolerance, TOLERANCE[1])
        way = stance.place - complex(*base.position[:2])
        if abs(way) < RUN_UP:
            return Navigator(_pose(stance.place, stance.yaw), tolerance)
        short = stance.place - way / abs(way) * SHORT * pickup.tolerance
        return Navigator(_pose(short, stance.yaw), tolerance, corrects=False)

    def is_outdated(self, base: Odometry) -> bool:
        """Whether the leg's load has gone, or the map now shows no room on that side of it."""
        if not self._check_due(base.stamp):
            return False
        load = self._load(base)
        stance = load and self._choose(load, base)
        return not (stance and self._stance and abs(stance.staging - self._stance.staging) < SAME)

    def _load(self, base: Odometry) -> FoundLoad | None:
        near = complex(*base.position[:2]) if self._centre is None else self._centre
        loads = self._loads.in_sight(self._behavior, base.stamp)
        loads = [each for each in loads if self._centre is None or abs(each.centre - near) < SAME]
        return min(loads, key=lambda each: abs(each.centre - near), default=None)

    def _choose(self, load: FoundLoad, base: Odometry) -> Stance | None:
        near = self._stance.staging if self._stance else complex(*base.position[:2])
        free = self._loads.stances(self._pickup, load)
        return min(free, key=lambda each: abs(each.staging - near), default=None)

    def _why_not(self, load: FoundLoad | None, base: Odometry) -> str:
        if (grid := self._map.newest()) is None:
            return "there is no map: approach needs range sensors, and a scene with a load"
        if stale := staleness(grid, base.stamp):
            return stale
        if load:
            distance = abs(load.centre - complex(*base.position[:2]))
            return f"no side of the load, {distance:.1f} m away, has room to stand and turn"
        if self._centre is not None:
            return "the robot has lost sight of the load"
        size = " by ".join(f"{side:g}" for side in self._pickup.size)
        return f"the map shows no load of {size} m; its top must be in view, from 1 to 4 m away"


def _pose(place: complex, yaw: float) -> Pose2D:
    return Pose2D(place.real, place.imag, yaw)


def _is_lined_up(stance: Stance, here: Pose2D) -> bool:
    place, line = complex(here.x, here.y), stance.staging - stance.place
    share = min(max(((place - stance.place) / line).real, 0), 1) if line else 0
    distance, angle = here.errors(_pose(stance.place + share * line, stance.yaw))
    return distance < LINED_UP[0] and angle < LINED_UP[1]
