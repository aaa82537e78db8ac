"""Finds the loads that behaviors can lift: boxes of the size that their records give.

A connected component of the elevation map with the right height and footprint is a candidate.
Its cells are coarser than a lift allows, so a rectangle is then fitted to the newest points on
it, by Gauss-Newton on their signed distances.
"""

import cmath
import math
from collections import deque
from collections.abc import Iterable, Iterator

import numpy as np

from atlas_core.arrays import Floats, Mask
from atlas_core.behavior import Behavior, Pickup
from atlas_core.msgs.types import FoundLoad, FoundLoads
from atlas_core.robot import Robot
from atlas_core.rotations import matrix_yaw
from atlas_perception.elevation_map import RESOLUTION, ElevationMap
from atlas_perception.obstacles import Points
from atlas_perception.self_filter import SelfFilter

WINDOW = 1.0  # s of points that are fitted; `odom` drifts little in that time
LEAST_POINTS, MOST_POINTS = 20, 300
MOST_CANDIDATES = 4  # for each behavior, the nearest first
TOP_QUANTILE = 0.75  # of a component's heights; its rim may have been seen only on its sides
LEAST_COVER = 0.6  # of its footprint, which must have been seen
IN_VIEW = 1.3  # m from the base, beyond which its top is seen well enough to tell its size
SPREAD = 0.7 * RESOLUTION  # m by which the cells that a box touches make it seem larger
NOISE = 0.03  # m; a point that is further off counts for less, and a worse fit is no box
STARTS, ITERATIONS = np.arange(6) * math.pi / 6, 6  # yaws from which the fit starts
DAMPING = np.diag([0.5, 0.5, 0.02, 0.5, 0.5])  # which holds what the points leave open


class LoadFinder:
    """Keeps the newest points, and looks in the map for each behavior's load."""

    def __init__(self, robot: Robot, shape: SelfFilter) -> None:
        """The mapper keeps `shape` in the robot's newest pose."""
        self._shape, self._base = shape, robot.urdf.base
        self._feet = robot.file.feet or [self._base]
        self._pickups: dict[str, Pickup] = {}
        self._scans = deque[tuple[float, Floats]]()
        self._found: dict[FoundLoad, Floats] = {}  # each with its sides, in m

    def look_for(self, behaviors: Iterable[Behavior]) -> None:
        self._pickups = {each.name: each.pickup for each in behaviors if each.pickup}

    def add(self, stamp: float, points: Floats) -> None:
        """Take a scan, in `odom`."""
        self._scans.append((stamp, points))
        while abs(stamp - self._scans[0][0]) > WINDOW:
            self._scans.popleft()

    def find(self, elevation: ElevationMap, level: float) -> FoundLoads:
        """The loads on the map. `level` is the z of the ground underfoot."""
        base, heights = self._shape.placement(self._base), elevation.heights - level
        here, found = complex(*base[:2, 3]), dict[FoundLoad, Floats]()
        for name, pickup in self._pickups.items():
            candidates = [elevation.origin + cells for cells in _components(heights, pickup)]
            candidates.sort(key=lambda cells: abs(cells.mean() - here))
            for cells in candidates[:MOST_CANDIDATES]:
                found |= self._locate(name, cells, level, abs(cells.mean() - here) > IN_VIEW)
        self._found = found
        feet = complex(*np.mean([self._shape.placement(foot)[:2, 3] for foot in self._feet], 0))
        offset = (feet - here) * cmath.rect(1, -matrix_yaw(base[:3, :3]))
        return FoundLoads(self._scans[-1][0], offset, [*found])

    def _locate(
        self, name: str, cells: Points, level: float, in_view: bool
    ) -> dict[FoundLoad, Floats]:
        """The load on these cells, if any. One that is not `in_view` keeps its known sides."""
        pickup, middle = self._pickups[name], complex(cells.mean())
        earlier = (each for each in self._found if each.behavior == name)
        known = next((e for e in earlier if abs(e.centre - middle) < min(pickup.size) / 2), None)
        places, on_top = self._points_on(cells, pickup, level)
        if len(places) < LEAST_POINTS:
            return {known: self._found[known]} if known else {}  # the map still shows it
        usual, play = np.array(pickup.size[:2]), pickup.size_tolerance
        if known and not in_view:
            usual, play = self._found[known], 0.0
        starts = STARTS + (known.yaw if known else 0.0)
        centres, yaws, sides, errors = _fit(places, on_top, cells, starts, usual, play)
        # Drift smears a load's cells while the robot walks up to it. Points that fit closely show
        # that they are only smeared.
        slack = pickup.size_tolerance + RESOLUTION * (1.5 if known else 0.5)
        excess = _footprints(cells, yaws) - pickup.size[:2]
        is_smeared = (errors < NOISE / 3) & (excess.min(axis=1) > -slack) & bool(known)
        errors[(np.abs(excess).max(axis=1) > slack) & ~is_smeared] = math.inf
        best = errors.argmin()
        if errors[best] > NOISE:
            return {}
        return {FoundLoad(name, complex(centres[best]), float(yaws[best])): sides[best]}

    def _points_on(self, cells: Points, pickup: Pickup, level: float) -> tuple[Points, Mask]:
        """The newest points over these cells and their rim, and which of them may be on the top."""
        points, middle = np.concatenate([scan for _, scan in self._scans]), cells.mean()
        places, heights = points[:, 0] + 1j * points[:, 1], points[:, 2] - level
        near = np.abs(places - middle) < np.abs(cells - middle).max() + RESOLUTION
        near &= (heights > pickup.top - 0.8 * pickup.size[2]) & (heights < _highest(pickup))
        kept = np.flatnonzero(near)[:: int(near.sum()) // MOST_POINTS + 1]
        kept = kept[np.abs(places[kept, None] - cells).min(axis=1) < RESOLUTION]
        return places[kept], heights[kept] > pickup.tops[0] - NOISE


def _highest(pickup: Pickup) -> float:
    return pickup.tops[1] + NOISE


def _components(heights: Floats, pickup: Pickup) -> Iterator[Points]:
    """The cells' centres, from the map's origin, of each thing of about the load's size."""
    raised = (heights > pickup.position[2]) & (heights < _highest(pickup))
    sides = np.array(pickup.size[:2])
    least = LEAST_COVER * sides.prod() / RESOLUTION**2
    most = (sides + pickup.size_tolerance + 3 * RESOLUTION).prod() / RESOLUTION**2
    if raised.sum() < least:
        return
    from scipy.ndimage import label  # slow to import, and often not needed

    labels = label(raised)[0][raised]
    (rows, columns), tops, counts = np.nonzero(raised), heights[raised], np.bincount(labels)
    for each in np.flatnonzero((counts >= least) & (counts <= most)):
        own = labels == each
        if np.quantile(tops[own], TOP_QUANTILE) > pickup.tops[0] - NOISE:
            yield RESOLUTION * (columns[own] + 0.5 + 1j * (rows[own] + 0.5))


def _footprints(cells: Points, yaws: Floats) -> Floats:
    """For each yaw, the sides (m) of the rectangle that has the cells' second moments."""
    turned = cells * np.exp(-1j * yaws[:, None])
    variances = np.stack([turned.real.var(axis=1), turned.imag.var(axis=1)], axis=1)
    return np.sqrt(12 * variances + RESOLUTION**2) - SPREAD


def _fit(
    places: Points, on_top: Mask, cells: Points, yaws: Floats, usual: Floats, play: float
) -> tuple[Points, Floats, Floats, Floats]:
    """A rectangle's centre, yaw, sides and mean error (m), from each of these yaws.

    A point on a side belongs on its outline, and one on the top anywhere inside. The sides begin
    as long as the cells show them, and are fitted too, to within `play` of the `usual` ones.
    """
    centres, limits = np.full(len(yaws), cells.mean()), (usual - play, usual + play)
    sides = _footprints(cells, yaws).clip(*limits)
    for _ in range(ITERATIONS):
        local = (places - centres[:, None]) * np.exp(-1j * yaws[:, None])
        along, across = np.abs([local.real, local.imag]) - sides.T[..., None] / 2
        normals = np.where(along > across, np.sign(local.real), 1j * np.sign(local.imag))
        distances = np.maximum(along, across)
        counts = ~on_top | (distances > 0)
        weights = counts / (1 + (distances / NOISE) ** 2)  # Cauchy's
        moves = normals.real, normals.imag, (local.conj() * normals).imag
        slopes = np.stack([*moves, *np.abs(moves[:2]) * bool(play)], axis=1)
        weighted = slopes * weights[:, None]
        curvature = weighted @ slopes.transpose(0, 2, 1) + DAMPING
        x, y, turn, *growth = np.linalg.solve(curvature, weighted @ distances[..., None])[..., 0].T
        centres, yaws = centres + (x + 1j * y) * np.exp(1j * yaws), yaws + turn
        sides = (sides + 2 * np.transpose(growth)).clip(*limits)
    return centres, yaws, sides, np.minimum(np.abs(distances) * counts, 2 * NOISE).mean(axis=1)
