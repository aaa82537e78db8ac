"""Least squares with intervals that hold although a log's errors are far from independent."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from scipy import optimize, stats

from atlas_core.arrays import Floats

BLOCKS = 20  # stretches of the log, of which each is left out in turn
CONFIDENCE = 0.95
OUTLIER = 3.0  # deviations beyond which an error counts only linearly
NUDGE = 1e-5  # of a parameter, for derivatives

Values: TypeAlias = Mapping[str, Any]  # numbers; in a batch, columns of them


@dataclass(frozen=True)
class Estimate:
    value: float
    margin: float  # half of its interval; infinite if the data has no say


def fit(
    errors: Callable[[Values], Floats],
    start: Values,
    *,
    signed: Collection[str] = (),
    robust: bool = False,
    batched: bool = False,
) -> dict[str, Estimate]:
    """`errors` must be in the order of time, and `start` of about the right size.

    Parameters stay positive unless they are `signed`. If `batched`, `errors` also takes a column
    for each parameter, and gives a row for each entry.
    """
    names = list(start)
    size = np.array([abs(start[name]) or 1.0 for name in names])

    def residuals(x: Floats) -> Floats:
        return errors(dict(zip(names, x * size, strict=True)))

    def jacobian(x: Floats) -> Floats:
        points = np.vstack([x, x + NUDGE * np.eye(len(x))])
        if batched:
            rows = errors(dict(zip(names, (points * size).T[..., None], strict=True)))
        else:
            rows = np.array([residuals(point) for point in points])
        return ((rows[1:] - rows[0]) / NUDGE).T

    x = np.array([start[name] for name in names]) / size
    lowest = [-np.inf if name in signed else 0.0 for name in names]
    solve = {"jac": jacobian, "bounds": (lowest, np.inf), "max_nfev": 40, "ftol": 1e-5}
    x = optimize.least_squares(residuals, x, **solve).x
    weights = np.ones(1)
    if robust:
        limit = OUTLIER * deviation(residuals(x))
        x = optimize.least_squares(residuals, x, loss="huber", f_scale=limit, **solve).x
        weights = np.sqrt(limit / np.maximum(np.abs(residuals(x)), limit))
    margins = _margins(weights[:, None] * jacobian(x), weights * residuals(x))
    found = zip(names, (x * size).tolist(), (margins * size).tolist(), strict=True)
    return {name: Estimate(value, margin) for name, value, margin in found}


def values_of(estimates: Mapping[str, Estimate]) -> dict[str, float]:
    return {name: estimate.value for name, estimate in estimates.items()}


def deviation(errors: Floats) -> float:
    """The standard deviation, had there been no outliers."""
    return max(1.4826 * float(np.median(np.abs(errors))), 1e-12)


def rms(errors: Floats) -> float:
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
