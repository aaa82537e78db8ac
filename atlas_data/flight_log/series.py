"""Streaming statistics, which take the same memory for an hour's log as for a minute's."""

from collections import Counter

import numpy as np
from numpy.typing import ArrayLike

from atlas_core.arrays import Floats

BINS = 1024  # about one for each pixel of a plot
BUCKETS_PER_DECADE = 200  # so a percentile is right to about 1%


class BinnedSeries:
    """The mean and the peak of some values in each bin of time. Bins widen as time goes on."""

    def __init__(self, columns: int = 1, width: float = 0.02) -> None:
        self._width = width  # s
        self._counts: Floats = np.zeros((BINS, 1))
        self._sums: Floats = np.zeros((BINS, columns))
        self._peaks: Floats = np.full((BINS, columns), np.nan)

    def add(self, times: ArrayLike, values: ArrayLike) -> None:
        """Take a row of values for each time. One that is not finite counts as not-a-number."""
        times = np.atleast_1d(times)
        values = finite(values).reshape(len(times), self._sums.shape[1])
        while times.max(initial=0) >= BINS * self._width:
            self._width *= 2
            self._counts = _halved(self._counts, np.add, 0.0)
            self._sums = _halved(self._sums, np.add, 0.0)
            self._peaks = _halved(self._peaks, np.fmax, np.nan)
        rows = np.maximum(times / self._width, 0).astype(int)
        np.add.at(self._counts, rows, 1)
        np.add.at(self._sums, rows, values)
        np.fmax.at(self._peaks, rows, values)

    def read(self) -> tuple[Floats, Floats, Floats]:
        """Times, means and peaks. A silence of over a second is a row of not-a-number."""
        rows = np.flatnonzero(self._counts)
        silences = rows[:-1][np.diff(rows) > max(1 / self._width, 1)] + 1
        rows = np.union1d(rows, silences)
        counts = np.where(self._counts[rows] > 0, self._counts[rows], np.nan)
        return (rows + 0.5) * self._width, self._sums[rows] / counts, self._peaks[rows]


class DurationStats:
    """Collects durations in milliseconds, both over time and as a histogram for percentiles."""

    def __init__(self) -> None:
        self.series = BinnedSeries(width=0.05)
        self._buckets = Counter[int]()
        self._longest = 0.0

    def add(self, times: Floats, nanoseconds: ArrayLike) -> None:
        values = np.maximum(np.divide(nanoseconds, 1e6), 1e-3)  # two clocks can make it negative
        self.series.add(times, values)
        self._buckets.update(np.rint(BUCKETS_PER_DECADE * np.log10(values)).astype(int).tolist())
        self._longest = max(self._longest, float(values.max()))

    def figures(self) -> dict[str, float]:
        buckets, counts = np.array(sorted(self._buckets.items())).T
        ranks = np.searchsorted(counts.cumsum(), counts.sum() * np.array([0.5, 0.99]))
        median, high = np.minimum(10 ** (buckets[ranks] / BUCKETS_PER_DECADE), self._longest)
        return {
            "count": int(counts.sum()),
            "median_ms": round(float(median), 3),
            "p99_ms": round(float(high), 3),
            "max_ms": round(self._longest, 3),
        }


def finite(values: ArrayLike) -> Floats:
    """Return the values with not-a-number in place of each infinity."""
    return np.where(np.isfinite(values), values, np.nan)


def _halved(bins: Floats, merge: np.ufunc, empty: float) -> Floats:
    return np.concatenate([merge(bins[::2], bins[1::2]), np.full_like(bins[::2], empty)])
