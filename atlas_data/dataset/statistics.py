"""The statistics that LeRobot normalises with, for an episode and pooled over many."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from atlas_core.arrays import Pixels

Statistics: TypeAlias = dict[str, NDArray[Any]]  # of one feature, by name

QUANTILES = {"q01": 0.01, "q10": 0.1, "q50": 0.5, "q90": 0.9, "q99": 0.99}
PIXELS_ACROSS = 48  # about as many of a row or column are sampled


def of_rows(values: NDArray[Any]) -> Statistics:
    """Compute the statistics of each column of a vector feature, over an episode's frames."""
    rows = values.reshape(len(values), -1).astype(np.float64)
    return {
        "min": rows.min(0),
        "max": rows.max(0),
        "mean": rows.mean(0),
        "std": rows.std(0),
        "count": np.array([len(rows)]),
        **dict(zip(QUANTILES, np.quantile(rows, list(QUANTILES.values()), axis=0), strict=True)),
    }


class Histogram:
    """Counts the levels of each colour, to give a camera's statistics without keeping images."""

    def __init__(self) -> None:
        self._counts = np.zeros((3, 256), np.int64)
        self._images = 0

    def add(self, image: Pixels) -> None:
        stride = max(1, min(image.shape[:2]) // PIXELS_ACROSS)
        for colour, counts in enumerate(self._counts):
            counts += np.bincount(image[::stride, ::stride, colour].ravel(), minlength=256)
        self._images += 1

    def statistics(self) -> Statistics:
        levels, seen = np.arange(256) / 255, self._counts > 0
        shares = self._counts / self._counts.sum(1, keepdims=True)
        mean = shares @ levels
        found = {
            "min": levels[seen.argmax(1)],
            "max": levels[255 - seen[:, ::-1].argmax(1)],
            "mean": mean,
            "std": np.sqrt((shares * (levels - mean[:, None]) ** 2).sum(1)),
            **{name: levels[(shares.cumsum(1) >= at).argmax(1)] for name, at in QUANTILES.items()},
        }
        shaped = {name: values.reshape(3, 1, 1) for name, values in found.items()}
        return {**shaped, "count": np.array([self._images])}


def pooled(parts: Mapping[str, NDArray[Any]]) -> Statistics:
    """Pool the statistics of several parts, given as arrays with a row for each part.

    As in lerobot, a pooled quantile is the outermost of the parts' quantiles.
    """
    weights = parts["count"].ravel()
    mean = np.average(parts["mean"], 0, weights)
    variance = np.average(parts["std"] ** 2 + (parts["mean"] - mean) ** 2, 0, weights)
    bounds = {"min": 0.0, "max": 1.0, **QUANTILES}
    return {
        "mean": mean,
        "std": np.sqrt(variance),
        "count": weights.sum(keepdims=True),
        **{name: (np.min if at <= 0.5 else np.max)(parts[name], 0) for name, at in bounds.items()},
    }


def joined(first: Statistics | None, second: Statistics) -> Statistics:
    """Add one episode's statistics to the running total, if there is one."""
    both = [second] if first is None else [first, second]
    return pooled({name: np.stack([part[name] for part in both]) for name in second})
