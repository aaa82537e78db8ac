"""Filters and curves over time, which is the first axis."""

import numpy as np

from atlas_core.arrays import Floats, Indices, Mask
from atlas_core.errors import AtlasError
from atlas_learn import RATE

MAX_DURATION = 3600.0  # s


def sample_times(duration: float, start: float | None = None, end: float | None = None) -> Floats:
    """The times of the frames between `start` and `end`, of something that lasts `duration`."""
    first, last = start or 0.0, duration if end is None else min(end, duration)
    if not (first >= 0 and last - first >= 1 / RATE - 1e-9):
        asked = f"from {first:g} s to {duration if end is None else end:g} s"
        raise AtlasError(f"it lasts {duration:.2f} s, so there is no motion {asked}")
    if last - first > MAX_DURATION:
        raise AtlasError(f"longer than the limit of {MAX_DURATION:g} s; choose a start and an end")
    return first + np.arange(int((last - first) * RATE + 1e-3) + 1) / RATE


def resampled(values: Floats, times: Floats | Indices, wanted: Floats | Indices) -> Floats:
    """Interpolate values of any shape linearly, from `times` to the `wanted` times."""
    columns = values.reshape(len(values), -1).T
    rows = np.array([np.interp(wanted, times, column) for column in columns]).T
    return rows.reshape(len(wanted), *values.shape[1:])


def smoothed(values: Floats, seconds: float, rate: float = RATE, *, slope: bool = True) -> Floats:
    """Filter with a Gaussian whose standard deviation is `seconds`.

    With `slope`, both ends keep their value and their speed.
    """
    reach = int(np.ceil(3 * seconds * rate))
    kernel = np.exp(-0.5 * (np.arange(-reach, reach + 1) / (seconds * rate)) ** 2)
    return convolved(values, kernel, slope=slope)


def convolved(values: Floats, kernel: Floats, *, slope: bool = False) -> Floats:
    """Convolve with a normalised kernel. The ends are mirrored, through a point if `slope`."""
    widths = [(len(kernel) // 2,) * 2] + [(0, 0)] * (values.ndim - 1)
    padded = np.pad(values, widths, "reflect", reflect_type="odd" if slope else "even")
    return np.apply_along_axis(np.convolve, 0, padded, kernel / kernel.sum(), "valid")


def windows(values: Floats, seconds: float, rate: float = RATE) -> Floats:
    """Add a last axis that holds the values up to `seconds` before and after each frame."""
    reach = round(seconds * rate)
    padded = np.pad(values, [(reach, reach)] + [(0, 0)] * (values.ndim - 1), "edge")
    return np.lib.stride_tricks.sliding_window_view(padded, 2 * reach + 1, axis=0)


def envelope(values: Floats, seconds: float) -> Floats:
    """A smooth curve that stays above a signal."""
    return smoothed(windows(values, 2 * seconds).max(1), seconds, slope=False)


def derivative(values: Floats, rate: float = RATE) -> Floats:
    """Differentiate over time, by central differences."""
    return np.gradient(values, axis=0) * rate


def smoothstep(share: Floats) -> Floats:
    """The cubic that rises from 0 at 0 to 1 at 1, and is level at both and beyond."""
    share = np.clip(share, 0, 1)
    return share * share * (3 - 2 * share)


def runs(mask: Mask) -> list[slice]:
    """Find each stretch of consecutive true values."""
    edges = np.flatnonzero(np.diff(np.r_[False, mask, False])).tolist()
    return [slice(*pair) for pair in zip(edges[::2], edges[1::2], strict=True)]


def without_short_runs(mask: Mask, frames: int, *, ends: bool = True) -> Mask:
    """Clear the runs that are shorter than `frames`. With `ends`, those at either end stay."""
    kept = mask.copy()
    for run in runs(mask):
        at_an_end = run.start == 0 or run.stop == len(mask)
        kept[run] = run.stop - run.start >= frames or (ends and at_an_end)
    return kept


def gentle_slopes(times: Floats, values: Floats) -> Floats:
    """Slopes at the keys (K, N) for monotone cubic interpolation (PCHIP), at rest at both ends."""
    spans = np.diff(times)[:, None]
    secants = np.diff(values, axis=0) / spans
    before, after = secants[:-1], secants[1:]
    a, b = 2 * spans[1:] + spans[:-1], spans[1:] + 2 * spans[:-1]  # Fritsch and Butland's mean
    slopes = np.zeros_like(values)
    same_way = before * after > 0
    np.divide((a + b) * before * after, a * after + b * before, slopes[1:-1], where=same_way)
    return slopes


def spline(times: Floats, values: Floats, wanted: Floats, slopes: Floats | None = None) -> Floats:
    """The cubic Hermite curve through the keys (K, N), which holds the first and the last."""
    slopes = gentle_slopes(times, values) if slopes is None else slopes
    i = np.clip(np.searchsorted(times, wanted, "right") - 1, 0, len(times) - 2)
    span = (times[i + 1] - times[i])[:, None]
    s = np.clip((wanted - times[i])[:, None] / span, 0, 1)
    bulge = span * s * (1 - s) * ((1 - s) * slopes[i] - s * slopes[i + 1])
    return values[i] + smoothstep(s) * (values[i + 1] - values[i]) + bulge
