"""The geometry of a rope: whether it is knotted, and how to lay it in a random curve.

Only a closed curve has a knot type. So both ends are led far away in one direction and joined
there, for each of several directions, and most of those closures decide (Millett's method). A
closure is knotted if its determinant, the Alexander polynomial at -1, is not 1. An overhand knot
has 3, and a figure of eight 5. No knot of fewer than ten crossings has 1.
"""

import math

import numpy as np
from transforms3d.euler import euler2mat

from atlas_core.arrays import Floats

GOLDEN = (1 + math.sqrt(5)) / 2
ICOSAHEDRON = [np.roll((0, a, b), i) for i in range(3) for a in (-1, 1) for b in (-GOLDEN, GOLDEN)]
# Turned by no round angle, so that no view runs along a table or a straight rope.
CLOSURES = np.array(ICOSAHEDRON) @ euler2mat(0.31, 0.47, 0.73) / math.hypot(1, GOLDEN)
MAX_UNKNOTTED = 3  # of the closures. With an end that only lies in a loop, about half are
WAVES = 3  # of a random curve


def is_knotted(vertices: Floats) -> bool:
    """Returns whether a rope would keep a knot if its ends were pulled apart."""
    unknotted = 0
    for direction in CLOSURES:
        unknotted += determinant(vertices, direction) == 1
        if unknotted > MAX_UNKNOTTED:
            return False
    return True


def determinant(vertices: Floats, direction: Floats) -> int:
    """Returns the determinant of the knot that closing a rope in this direction makes."""
    far = vertices[[-1, 0]] + 10 * length(vertices) * direction
    across = np.cross(direction, (0.36, 0.48, 0.8))
    view = np.array([across, np.cross(direction, across), direction])
    over, under = _crossings(np.vstack([vertices, far]) @ view.T)
    if (count := len(under)) < 3:
        return 1
    # The colouring matrix. An arc runs from one undercrossing to the next.
    order, rows, matrix = np.argsort(under), np.arange(count), np.zeros((count, count))
    matrix[rows, np.searchsorted(under[order], over[order]) % count] += 2
    matrix[rows, rows] -= 1
    matrix[rows, (rows + 1) % count] -= 1
    return round(abs(np.linalg.det(matrix[1:, 1:])))


def length(vertices: Floats) -> float:
    return float(np.linalg.norm(np.diff(vertices, axis=0), axis=1).sum())


def bent(vertices: Floats, most: float, rng: np.random.Generator) -> Floats:
    """Turns a rope's segments about the vertical, smoothly and by up to `most` rad either way."""
    x, y, z = np.diff(vertices, axis=0).T
    along = np.outer(np.linspace(0, math.pi, len(x)), np.arange(2, 2 + WAVES))
    wave = np.sin(along + rng.uniform(0, math.tau, WAVES)) @ rng.uniform(0, 1, WAVES)
    wave -= wave.mean()
    turned = (x + 1j * y) * np.exp(1j * most * wave / np.abs(wave).max())
    curve = np.cumsum(np.vstack([np.zeros(3), np.c_[turned.real, turned.imag, z]]), axis=0)
    return curve - curve.mean(axis=0) + vertices.mean(axis=0)


def _crossings(points: Floats) -> tuple[Floats, Floats]:
    """Where a polygon passes over itself, and under, as seen from +z. Places count its sides."""
    flat, heights = points[:, 0] + 1j * points[:, 1], points[:, 2]
    first, second = np.triu_indices(len(points) - 1, 2)
    sides, gaps = np.diff(flat), flat[second] - flat[first]
    areas = (sides[first].conj() * sides[second]).imag
    areas[np.abs(areas) < 1e-14] = np.nan  # parallel, or seen end on
    s, t = ((gaps.conj() * sides[other]).imag / areas for other in (second, first))
    cross = (np.minimum(s, t) > 1e-9) & (np.maximum(s, t) < 1 - 1e-9)
    places = np.array([first + s, second + t])[:, cross]
    levels = np.interp(places, np.arange(len(points)), heights)
    over, under = np.where(levels[0] > levels[1], places, places[::-1])
    return over, under
