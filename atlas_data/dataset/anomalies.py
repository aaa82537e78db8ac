"""Detects anomalies in an episode's signals: jumps, idle time, copied actions and frozen video.

Units are unknown, so a column is measured against its own range and noise. Arrays have a row for
each frame, and at least two.
"""

from collections.abc import Iterable, Iterator
from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from atlas_core.arrays import Floats, Mask, Pixels

JUMP_OF_RANGE, JUMP_OF_USUAL, JUMP_OF_NOISE = 0.1, 4.0, 8.0  # a jump exceeds all of these
RESTING_JUMP = 0.03  # of the widest range in its unit, for a column that is otherwise at rest
MOVE_OF_RANGE, MOVE_OF_WIDEST, MOVE_OF_NOISE = 0.01, 0.005, 5.0  # a movement exceeds all three
HALF_TURN = 180.0  # degrees; a wider range is in counts, which must not hide a jump in degrees
SMALL_UNITS = 7.0  # a column within this may be in radians or metres, and one beyond it is not
CLEAR_MOVEMENT = 5  # least movements, after which a camera or a sensor should show some change
NEARBY = 7  # frames on each side
CELLS, EDGE = 16, 2  # along each side of a thumbnail, and across its edge
FLICKER = 12.0  # levels of 255 by which a lossy codec may change a cell of a still picture
SHARP, LEAP = 0.75, 1.8  # of the usual change from one frame to the next
LEAST_CHANGE = 0.3  # levels, as the root mean square over all cells


def continuous(values: Floats) -> Floats:
    """Undo the steps that are no motion: a rotation's change of sign, and an angle's wrapping."""
    values = values.astype(np.float64)
    for width, norm, slack in ((4, 1.0, 0.02), (3, np.pi, 0.3)):  # quaternions, rotation vectors
        if values.shape[1] < width:
            continue
        windows = sliding_window_view(values, width, axis=1)
        turned = np.einsum("tcw,tcw->tc", windows[1:], windows[:-1]) < -0.7 * norm**2
        for first in np.flatnonzero(turned.any(0)):
            part = values[:, first : first + width]
            sizes = np.linalg.norm(part, axis=1)
            fits = abs(sizes - norm) < slack
            flips = ((part[1:] * part[:-1]).sum(1) < -0.7 * norm**2) & fits[1:] & fits[:-1]
            if width == 4 and fits.all():
                part[1:] *= np.cumprod(np.where(flips, -1, 1))[:, None]
            elif width == 3 and sizes.max() < norm + slack:
                part[1:] -= np.cumsum(np.diff(part, axis=0) * flips[:, None], 0)
    for turn in (2 * np.pi, 360.0):
        steps = np.diff(values, axis=0)
        wraps = (abs(abs(steps) - turn) < 0.05 * turn) & (np.ptp(values, axis=0) < 1.001 * turn)
        values[1:] -= np.cumsum(turn * np.sign(steps) * wraps, 0)
    return values


def jumps(values: Floats) -> Iterator[tuple[int, int, float]]:
    """The frame, column and size of each step that the steps around it do not explain."""
    if len(values) < 6 or not values.size:
        return
    steps, ranges = np.diff(values, axis=0), np.ptp(values, axis=0)
    # A switch, a coarse encoder and a slow sensor always move in steps.
    usual = np.ma.median(np.ma.masked_equal(abs(steps), 0), axis=0).filled(np.inf)
    least = np.maximum(JUMP_OF_RANGE * ranges, JUMP_OF_USUAL * usual)
    least = np.maximum(least, RESTING_JUMP * _widest_alike(values).clip(max=HALF_TURN))
    bends = abs(np.diff(steps, axis=0))
    least = np.maximum(least, JUMP_OF_NOISE * np.median(bends, 0))
    for at, column in np.argwhere(abs(steps) > least):
        around = steps[max(0, min(at - 2, len(steps) - 5)) :, column][:5]
        noise = np.median(bends[max(0, at - NEARBY) : at + NEARBY, column])
        if abs(steps[at, column] - np.median(around)) > max(least[column], JUMP_OF_NOISE * noise):
            yield int(at) + 1, int(column), float(steps[at, column])


def _widest_alike(values: Floats) -> Floats:
    """For each column, the widest range among those that may have its unit."""
    ranges, is_small = np.ptp(values, axis=0), abs(values).max(0) < SMALL_UNITS
    return np.where(is_small, ranges[is_small].max(initial=0), ranges[~is_small].max(initial=0))


def least_movement(values: Floats) -> Floats:
    """For each column, the smallest change that counts. It is infinite for one of mere noise."""
    ranges = np.ptp(values, axis=0)
    least = np.maximum(MOVE_OF_RANGE * ranges, MOVE_OF_WIDEST * _widest_alike(values))
    if len(values) > NEARBY:
        noise = np.median(abs(np.diff(values[: 2 * NEARBY], 2, axis=0)), 0)
        noisy = MOVE_OF_NOISE * noise > ranges / 2
        if ((ranges > least) & ~noisy).any():
            return np.where(noisy, np.inf, np.maximum(least, MOVE_OF_NOISE * noise))
    return least


def first_movement(values: Floats) -> int:
    """The first frame in which a column moves, or the number of frames if none does."""
    moved = (abs(values - values[0]) > least_movement(values)).any(1)
    return int(moved.argmax()) if moved.any() else len(values)


def while_moving(spans: Iterable[range], signals: Iterable[Floats]) -> list[range]:
    """Keep the spans in which a column of any of these signals clearly moves."""
    limits = [(values, CLEAR_MOVEMENT * least_movement(values)) for values in signals]
    return [s for s in spans if any((np.ptp(v[s], axis=0) > far).any() for v, far in limits)]


def unanswered(spans: Iterable[range], action: Floats, shortest: int) -> list[range]:
    """Keep the spans that go on for `shortest` frames after the action begins to move in them.

    A state that rests until a servo's lag has passed is not frozen.
    """
    least, kept = least_movement(action), []
    for span in while_moving(spans, [action]):
        early = action[span.start : span.stop - shortest + 2]
        if (np.ptp(early, axis=0) > least / CLEAR_MOVEMENT).any():
            kept.append(span)
    return kept


def copied_columns(action: Floats, state: Floats) -> Mask:
    """Which columns move, and equal the state's in nine of ten frames of motion."""
    moving = np.diff(action, axis=0) != 0
    same = np.isclose(action, state, rtol=1e-6, atol=1e-9)[1:] & moving
    return moving_columns(action) & (same.sum(0) >= 0.9 * moving.sum(0))


def moving_columns(values: Floats) -> Mask:
    """Which columns change in at least three frames."""
    return np.count_nonzero(np.diff(values, axis=0), axis=0) >= 3


def repeats(values: Floats, shortest: int) -> list[range]:
    """The spans in which every row is the same."""
    edges = [0, *np.flatnonzero(np.diff(values, axis=0).any(1)) + 1, len(values)]
    return [range(a, b) for a, b in pairwise(edges) if b - a >= shortest]


def thumbnails(images: Iterable[Pixels]) -> Floats:
    """Reduce images to the mean colour of each cell, which a codec's noise hardly changes."""
    rows = []
    for image in images:
        height, width = (max(1, side // CELLS) for side in image.shape[:2])
        down, across = image.shape[0] // height, image.shape[1] // width
        bands = image[: down * height, : across * width].reshape(down, height, -1)
        cells = bands.sum(1, dtype=np.float32).reshape(down, across, width, 3).sum(2)
        rows.append(cells / (height * width))
    return np.array(rows)


def freezes(cells: Floats, shortest: int) -> Iterator[range]:
    """The spans in which thumbnails stand still, and that are cut off sharply or end in a leap.

    A view in which nothing happens stands still as well, but things leave and enter it by degrees,
    or at its edge.
    """
    if len(cells) < shortest:
        return
    pictures = cells.reshape(len(cells), -1)
    if abs(pictures - pictures[0]).max() <= FLICKER:
        yield range(len(pictures))
        return
    steps = np.diff(pictures, axis=0)
    changes = _size(steps)  # from each frame to the next
    lively = changes[abs(steps).max(1) > FLICKER]
    typical = np.median(lively) if len(lively) >= shortest else np.quantile(changes, 0.75)
    usual = max(float(typical), LEAST_CHANGE)
    quiet = _quiet(pictures, changes, usual)
    for first, last in np.flatnonzero(np.diff(quiet, prepend=False, append=False)).reshape(-1, 2):
        before, after = changes[max(0, first - 2) : first], changes[last : last + 2]  # smeared
        went_out = first > 0 and _at_the_edge(cells[first] - cells[max(0, first - 2)])
        if len(after):
            pace = changes[last + 2 : last + 5].max(initial=usual)
            cut = after[0] > SHARP * pace and (first == 0 or before[-1] > SHARP * usual)
            frozen = (cut and not went_out) or after.max() > LEAP * pace
        else:
            frozen = first == 0 or (before.max() > usual / 2 and not went_out)
        if frozen and last + 1 - first >= shortest:
            yield range(first, last + 1)


def _at_the_edge(change: Floats) -> bool:
    return bool(np.square(change[EDGE:-EDGE, EDGE:-EDGE]).sum() < 0.05 * np.square(change).sum())


def _quiet(pictures: Floats, changes: Floats, usual: float) -> Mask:
    """Which changes are none, or a codec's own."""
    quiet = changes <= usual / 10
    returns = _size(pictures[2:] - pictures[:-2]) <= usual / 10  # every other is a key frame
    quiet |= (np.append(returns, False) | np.append(False, returns)) & (changes < usual / 2)
    amid_quiet = quiet[:-4] & quiet[1:-3] & quiet[3:-1] & quiet[4:]
    quiet[2:-2] |= amid_quiet & (changes[2:-2] < usual)  # a new key frame
    return quiet


def _size(difference: Floats) -> Floats:
    return np.sqrt(np.square(difference).mean(-1))
