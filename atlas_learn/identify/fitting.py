"""Nonlinear least squares on logged signals, with block-jackknife intervals (Künsch, 1989).

A log's errors are correlated in time, so the textbook interval alone would be too narrow. An
equation's terms are all smoothed by the same windows, which keeps a linear equation true.
"""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from scipy import optimize, signal, stats

from atlas_core.arrays import Floats, Mask

BLOCKS = 20  # stretches of the log, of which each is left out in turn
CONFIDENCE = 0.95
MAX_MARGIN = 0.2  # of a value: with a wider margin than this, it is not determined
OUTLIER = 3.0  # deviations beyond which an error counts only linearly
FINITE_STEP = 1e-5  # of a parameter, for derivatives

Values: TypeAlias = Mapping[str, Any]  # numbers; in a batch, columns of them
WINDOW = 0.1  # s; a window halves the amplitude of a wave as long as itself
STRIDE = 4  # results in each window's length
MIN_WINDOWS = 20  # for a fit
MAX_BAD_SHARE = 1e-6  # a window with more than this share of bad samples is dropped


@dataclass(frozen=True)
class Estimate:
    """A fitted value with its 95% confidence interval."""

    value: float
    margin: float  # half of its interval; infinite if the data does not constrain it

    def is_determined(self, negligible: float) -> bool:
        """Whether the margin is small beside the value, or `negligible`, as the value may be 0."""
        return self.margin <= max(MAX_MARGIN * abs(self.value), negligible)


def fit(
    errors: Callable[[Values], Floats],
    start: Values,
    *,
    signed: Collection[str] = (),
    robust: bool = False,
    batched: bool = False,
) -> dict[str, Estimate]:
    """Find the parameters that minimise `errors`, with a Huber loss if `robust`.

    `errors` must be in the order of time, and `start` of about the right size. Parameters stay
    positive unless they are `signed`. If `batched`, `errors` also takes a column for each
    parameter, and gives a row for each entry.
    """
    names = list(start)
    size = np.array([abs(start[name]) or 1.0 for name in names])

    def residuals(x: Floats) -> Floats:
        return errors(dict(zip(names, x * size, strict=True)))

    def jacobian(x: Floats) -> Floats:
        points = np.vstack([x, x + FINITE_STEP * np.eye(len(x))])
        if batched:
            rows = errors(dict(zip(names, (points * size).T[..., None], strict=True)))
        else:
            rows = np.array([residuals(point) for point in points])
        return ((rows[1:] - rows[0]) / FINITE_STEP).T

    x = np.array([start[name] for name in names]) / size
    lowest = [-np.inf if name in signed else 0.0 for name in names]
    solve = {"jac": jacobian, "bounds": (lowest, np.inf), "max_nfev": 40, "ftol": 1e-5}
    x = optimize.least_squares(residuals, x, **solve).x
    weights = np.ones(1)
    if robust:
        limit = OUTLIER * robust_std(residuals(x))
        x = optimize.least_squares(residuals, x, loss="huber", f_scale=limit, **solve).x
        weights = np.sqrt(limit / np.maximum(np.abs(residuals(x)), limit))
    margins = _margins(weights[:, None] * jacobian(x), weights * residuals(x))
    found = zip(names, (x * size).tolist(), (margins * size).tolist(), strict=True)
    return {name: Estimate(value, margin) for name, value, margin in found}


def values_of(estimates: Mapping[str, Estimate]) -> dict[str, float]:
    """Return the estimates' values without their margins."""
    return {name: estimate.value for name, estimate in estimates.items()}


def robust_std(errors: Floats) -> float:
    """Estimate a standard deviation from the median absolute error, which ignores outliers."""
    return max(1.4826 * float(np.median(np.abs(errors))), 1e-12)


def rms(errors: Floats) -> float:
    """Return the root mean square."""
    return float(np.sqrt(np.mean(np.square(errors))))


def _margins(jacobian: Floats, residuals: Floats) -> Floats:
    """The wider of a linearised block jackknife and the textbook interval."""
    count, norms = min(BLOCKS, len(residuals)), np.linalg.norm(jacobian, axis=0)
    if len(residuals) <= len(norms):
        return np.full(len(norms), np.inf)
    columns = jacobian / np.maximum(norms, 1e-300)
    information = columns.T @ columns + 1e-12 * np.eye(len(norms))
    blocks = zip(np.array_split(columns, count), np.array_split(residuals, count), strict=True)
    shifts = np.array([np.linalg.solve(information - b.T @ b, b.T @ r) for b, r in blocks])
    jackknife = (count - 1) * shifts.var(axis=0)
    textbook = np.diag(np.linalg.inv(information)) * max(np.mean(residuals**2), 1e-18)
    spread = stats.t.ppf((1 + CONFIDENCE) / 2, count - 1) * np.sqrt(np.maximum(jackknife, textbook))
    return np.divide(spread, norms, out=np.full(len(norms), np.inf), where=norms > 0)


def window_means(values: Floats | Mask, period: float, window: float = WINDOW) -> Floats:
    """Hann-weighted means along the first axis, of overlapping windows that lie wholly inside."""
    length = max(round(window / period), 3)
    weights = signal.windows.hann(length + 2)[1:-1]
    windows = np.lib.stride_tricks.sliding_window_view(values, length, axis=0)
    return windows[:: max(length // STRIDE, 1)] @ (weights / weights.sum())


def noise_of(values: Floats) -> float:
    """Estimate the standard deviation of white noise on a signal that is mostly smooth."""
    return robust_std(np.diff(values, 2)) / np.sqrt(6)


def delayed(values: Floats, ticks: int) -> Floats:
    """Shift samples later by `ticks`, repeating the one at the edge."""
    return values[np.clip(np.arange(len(values)) - ticks, 0, len(values) - 1)]
