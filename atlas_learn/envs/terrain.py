"""The ground that gaits are trained on: ridges, steps, stairs and slippery strips, all of boxes.

Boxes cost MuJoCo little more than a plane does, and a height field several times as much. Zones
follow each other along x, from easy to hard. Ridges and steps run far out along y, so that no
robot comes to a cliff; one that faces any way meets them from every side.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import mujoco
import numpy as np
import torch
from pydantic import Field, NonNegativeFloat, model_validator
from torch import Tensor

from atlas_core.arrays import Floats, Indices
from atlas_core.files import Range, Record
from atlas_learn.envs.batch import Batch, where

# Lengths are in m, for a body of size 1.
DIFFICULTIES = (0.35, 0.7, 1.0, 1.0)  # of the zones of each kind
ZONE, GAP = 9.0, 1.0  # a zone's length, and the level floor before it
FAR, NEAR = 80.0, 7.0  # to each side: of what runs across, and of what runs along
CELL = 0.025  # of the height map
FOOTPRINT = 0.25  # ground is level this far round a start
THICKNESS, FILM = 0.3, 0.002  # of a box, and of a slippery strip
LEVEL_FLOOR = -200.0  # x
FLIGHT, LANDING = 5, (0.9, 1.2)  # steps, which are more than a height scan spans; and their top


class StairsConfig(Record):
    """The `stairs` of a terrain: flights up to a landing and down again."""

    rise: float = Field(gt=0, le=THICKNESS)  # m at most
    tread: Range  # m
    weight: int = Field(default=1, ge=1, le=10)  # times as many zones as another kind has
    straight: float = Field(default=0.0, ge=0, le=1)  # share of the episodes that go up and down
    approach: float = Field(default=0.0, ge=0, le=math.pi / 2)  # rad at most by which they are off

    @model_validator(mode="after")
    def _fits_its_zone(self) -> Self:
        if self.tread[0] < 0.1 or self.tread[1] > 0.4:
            raise ValueError("tread: it must be from 0.1 to 0.4 m")
        return self


class TerrainConfig(Record):
    """The `terrain` of a recipe. A kind of ground whose figure is 0 or null is left out."""

    share: float = Field(default=0.0, ge=0, le=1)  # of the episodes; the rest are on a level floor
    slope: float = Field(default=0.0, ge=0, le=0.6)  # rad at most
    slope_weight: int = Field(default=1, ge=1, le=10)  # times as many starts as another kind has
    step: NonNegativeFloat = 0.0  # m at most, of bumps and steps
    slippery: Range | None = None  # the friction of strips
    stairs: StairsConfig | None = None


@dataclass(frozen=True)
class Slab:
    """A box whose top spans these bounds, and may rise or fall along x."""

    x: tuple[float, float]
    y: tuple[float, float]
    z: tuple[float, float]  # at each of x
    friction: float = math.inf  # at most

    def placed(self, x: float, size: float) -> "Slab":
        """Return the slab moved along x, and then scaled about the origin."""
        along, across, up = size * np.array([np.add(self.x, x), self.y, self.z])
        return Slab(tuple(along), tuple(across), tuple(up), self.friction)

    def add_to(self, body: mujoco.MjsBody) -> mujoco.MjsGeom:
        (run,), (width,), (rise,) = np.diff([self.x, self.y, self.z])
        pitch = -math.atan2(rise, run)
        below_top = THICKNESS / 2 * np.array([math.sin(pitch), 0, math.cos(pitch)])
        return body.add_geom(
            type=mujoco.mjtGeom.mjGEOM_BOX,
            size=[math.hypot(run, rise) / 2, width / 2, THICKNESS / 2],
            pos=np.mean([self.x, self.y, self.z], axis=1) - below_top,
            quat=[math.cos(pitch / 2), 0, math.sin(pitch / 2), 0],
        )


class Terrain:
    """Lays out the slabs, tells the ground's height, and picks places to start from."""

    def __init__(self, config: TerrainConfig, size: float, batch: Batch, seed: int) -> None:
        self._config, self._batch, self._rng = config, batch, np.random.default_rng(seed)
        kinds = {self._ridges: config.slope, self._bumps: config.step, self._steps: config.step}
        layouts = [kind for kind, figure in kinds.items() if figure]
        layouts += [self._strips] * bool(config.slippery)
        layouts += [self._stairs] * (config.stairs.weight if config.stairs else 0)
        zones = [(hard, kind) for hard in DIFFICULTIES for kind in layouts if config.share]
        self.slabs = [
            slab.placed(i * (ZONE + GAP), size)
            for i, (hard, kind) in enumerate(zones)
            for slab in kind(hard)
        ]
        corner = -size * np.array([GAP, NEAR])
        self._cell, self._corner = size * CELL, batch.constant(corner)
        heights = self._height_map(len(zones), size)
        self._heights = batch.constant(heights)
        self._last_cell = batch.constant(heights.shape) - 1
        cells = []
        for zone, (_, kind) in enumerate(zones):
            weight = config.slope_weight if kind == self._ridges else 1
            cells += [self._level_cells(heights, zone)] * weight
        self._starts = batch.constant([corner + self._cell * each for each in cells])
        self._zone_length = size * (ZONE + GAP)
        self._has_stairs = batch.constant([0, *(kind == self._stairs for _, kind in zones), 0]) > 0

    def height(self, points: Tensor) -> Tensor:
        """Return the height of the ground under points, whose last axis begins with x and y."""
        cells = ((points[..., :2] - self._corner) / self._cell).relu().minimum(self._last_cell)
        return self._heights[cells.long().unbind(dim=-1)]

    def is_among_stairs(self, points: Tensor) -> Tensor:
        """Choose the points that lie in a zone of stairs."""
        zones = (points[..., 0] / self._zone_length + 1).clamp(0, len(self._has_stairs) - 1)
        return self._has_stairs[zones.long()]

    def starts(self, level: float) -> Tensor:
        """Draw a point on the ground for each simulation. `level` opens the harder zones."""
        batch, points = self._batch, self._batch.zeros(2)
        points[:, 0] = LEVEL_FLOOR
        if zones := int(level * len(self._starts)):
            places = self._starts[:zones].flatten(0, 1)
            rough = batch.chance(self._config.share * level)
            points = where(rough, places[batch.integers(0, len(places) - 1)], points)
        return torch.cat([points, self.height(points)[:, None]], dim=1)

    def _ridges(self, difficulty: float) -> Iterator[Slab]:
        for x in (0, ZONE / 2):
            run, flat = ZONE / 5, self._rng.uniform(0.55, 0.75)
            top = run * math.tan(difficulty * self._config.slope)
            yield Slab((x, x + run), (-FAR, FAR), (0, top))
            yield Slab((x + run, x + run + flat), (-FAR, FAR), (top, top))
            yield Slab((x + run + flat, x + 2 * run + flat), (-FAR, FAR), (top, 0))

    def _steps(self, difficulty: float) -> Iterator[Slab]:
        for bounds in self._stripes(0, ZONE, (0.6, 1.3), (0.6, 1.3)):
            top = difficulty * self._config.step * self._rng.uniform(0.8, 1)
            yield Slab(bounds, (-FAR, FAR), (top, top))

    def _stairs(self, difficulty: float) -> Iterator[Slab]:
        """Each level is one box, which has a step of both flights."""
        stairs = self._config.stairs
        assert stairs is not None
        for x in (0, ZONE / 2):
            rise = difficulty * stairs.rise * self._rng.uniform(0.75, 1)
            near, far = self._rng.uniform(*stairs.tread, 2)
            end = x + (FLIGHT - 1) * (near + far) + self._rng.uniform(*LANDING)
            for level in range(FLIGHT):
                top = (level + 1) * rise
                yield Slab((x + level * near, end - level * far), (-FAR, FAR), (top, top))

    def _bumps(self, difficulty: float) -> Iterator[Slab]:
        """Bars that cross each other, so that the two feet seldom stand at one height."""
        widths, gaps = (0.1, 0.7), (0.5, 1.4)
        across = [(bounds, (-FAR, FAR)) for bounds in self._stripes(0, ZONE, widths, gaps)]
        along = [((0, ZONE), bounds) for bounds in self._stripes(-NEAR, NEAR, widths, gaps)]
        for x, y in [*across, *along]:
            top = difficulty * self._config.step * self._rng.uniform(0.2, 1)
            yield Slab(x, y, (top, top))

    def _strips(self, difficulty: float) -> Iterator[Slab]:
        lowest, highest = self._config.slippery or (1, 1)
        for bounds in self._stripes(0, ZONE, (0.8, 2.0), (0.6, 1.5)):
            friction = highest + (lowest - highest) * difficulty * self._rng.uniform(0.6, 1)
            yield Slab(bounds, (-FAR, FAR), (FILM, FILM), friction)

    def _stripes(self, start: float, end: float, widths: Range, gaps: Range) -> Iterator[Range]:
        while start + (width := self._rng.uniform(*widths)) < end:
            yield start, start + width
            start += width + self._rng.uniform(*gaps)

    def _height_map(self, zones: int, size: float) -> Floats:
        x = size * np.arange(-GAP, zones * (ZONE + GAP), CELL)
        y = size * np.arange(-NEAR, NEAR, CELL)
        heights = np.zeros((len(x), len(y)), np.float32)
        for slab in self.slabs:
            rows, columns = slice(*x.searchsorted(slab.x)), slice(*y.searchsorted(slab.y))
            top = np.interp(x[rows], slab.x, slab.z)[:, None]
            heights[rows, columns] = np.maximum(heights[rows, columns], top)
        return heights

    def _level_cells(self, heights: Floats, zone: int, count: int = 64) -> Indices:
        """Of many random cells near a zone's middle line, return the most level."""
        x = GAP + zone * (ZONE + GAP)
        points = self._rng.uniform([x, NEAR - 2], [x + ZONE, NEAR + 2], (12 * count, 2))
        cells = (points / CELL).astype(int)
        reach = round(FOOTPRINT / CELL)
        around = [heights[i - reach : i + reach, j - reach : j + reach] for i, j in cells]
        return cells[np.argsort(np.ptp(around, axis=(1, 2)), kind="stable")[:count]]
