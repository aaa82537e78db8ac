"""The geometry of a cloth: how far it is spread, and how to fold or bunch a flat one."""

import math
from collections import defaultdict
from functools import cache

import numpy as np

from atlas_core.arrays import Floats, Indices

SCAN_LINES = 100
CREASE = math.radians(100)  # a table's edge bends a cloth by less
RIDGE_SPACING = (3.5, 5.0)  # edges of the mesh; closer ridges would fall between its vertices


def coverage(vertices: Floats, flat: Floats, triangles: Indices) -> float:
    """Returns the area that a cloth covers from above, as a share of its area when `flat`.

    The triangles' union is measured exactly along each scan line, so layers count once.
    """
    x, y = vertices[triangles, 0], vertices[triangles, 1]
    spacing = np.ptp(y) / SCAN_LINES
    lines = (y.min() + spacing * (np.arange(SCAN_LINES) + 0.5))[:, None, None]
    next_x, next_y = np.roll(x, -1, axis=1), np.roll(y, -1, axis=1)
    cuts = (y <= lines) != (next_y <= lines)  # by line, triangle and side
    at = x + (lines - y) * (next_x - x) / np.where(next_y == y, 1, next_y - y)
    left, right = np.where(cuts, at, x.max()).min(axis=2), np.where(cuts, at, x.min()).max(axis=2)
    left, right = np.sort(np.minimum(left, right), axis=1), np.sort(right, axis=1)
    left[:, 1:] = np.maximum(left[:, 1:], right[:, :-1])
    area = np.linalg.norm(_normals(flat, triangles), axis=1).sum() / 2
    return float(spacing * (right - left).sum() / area)


def turned_over(vertices: Floats, triangles: Indices) -> Floats:
    """Returns the angle (rad) by which each triangle is turned from the way that most face."""
    normals = _unit(_normals(vertices, triangles))
    return np.arccos(np.clip(normals[:, 2] * math.copysign(1, normals[:, 2].sum()), -1, 1))


def is_folded(vertices: Floats, triangles: Indices) -> bool:
    """Returns whether any part of a cloth is turned over, or stands up in a sharp pleat."""
    normals = _unit(_normals(vertices, triangles))
    first, second = normals[_neighbours(tuple(map(tuple, triangles.tolist()))).T]
    has_crease = ((first * second).sum(axis=1) < math.cos(CREASE)).any()
    return bool(has_crease or turned_over(vertices, triangles).max() > CREASE)


def folded(flat: Floats, direction: float, share: float, edge: float) -> Floats:
    """Turns over this share of a level cloth's width, from the side that is in `direction`.

    The flap goes round a cylinder as thick as an `edge` of the mesh is long, and is left to fall.
    """
    along = _stations(flat, direction)
    crease = (1 - share) * along[-1]
    return _profiled(flat, direction, np.clip(math.pi / 2 + 2 * (along - crease) / edge, 0, np.pi))


def bunched(
    flat: Floats, direction: float, share: float, edge: float, rng: np.random.Generator
) -> Floats:
    """Pushes a level cloth together by this share of its width, so that it rises in ridges."""
    wavelength = edge * rng.uniform(*RIDGE_SPACING)
    wave = np.sin(math.tau * (_stations(flat, direction) / wavelength + rng.random()))
    slopes = np.linspace(0, 2, 41)  # rad at the steepest; beyond, the ridges would meet
    shares = 1 - np.cos(np.outer(slopes, wave)).mean(axis=1)
    return _profiled(flat, direction, np.interp(share, shares, slopes) * wave)


def _stations(flat: Floats, direction: float) -> Floats:
    """Evenly spaced distances across a cloth."""
    return np.linspace(0, np.ptp(flat @ (math.cos(direction), math.sin(direction), 0)), 200)


def _profiled(flat: Floats, direction: float, slopes: Floats) -> Floats:
    """Bends a cloth without stretching it, to these slopes at its stations. Its middle stays."""
    axis = np.array([math.cos(direction), math.sin(direction), 0])
    stations, along = _stations(flat, direction), flat @ axis - (flat @ axis).min()
    ahead, up = (
        np.interp(along, stations, stations[1] * np.cumsum(part(slopes)))
        for part in (np.cos, np.sin)
    )
    moves = ahead - along
    return flat + np.outer(moves - moves.mean(), axis) + np.outer(up - up.min(), (0, 0, 1))


@cache
def _neighbours(triangles: tuple[tuple[int, ...], ...]) -> Indices:
    """The pairs of triangles that share a side."""
    by_side = defaultdict(list)
    for index, corners in enumerate(triangles):
        for corner in corners:
            by_side[frozenset(corners) - {corner}].append(index)
    return np.array([pair for pair in by_side.values() if len(pair) == 2], np.intp).reshape(-1, 2)


def _normals(vertices: Floats, triangles: Indices) -> Floats:
    """Each is as long as twice its triangle's area."""
    a, b, c = vertices[triangles.T]
    return np.cross(b - a, c - a)


def _unit(vectors: Floats) -> Floats:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
