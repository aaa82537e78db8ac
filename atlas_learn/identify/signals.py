"""Smoothing that keeps a linear equation true, since every term passes through the same filter."""

import numpy as np
from scipy import signal

from atlas_core.arrays import Floats, Mask
from atlas_learn.identify.fitting import deviation

WINDOW = 0.1  # s; a window halves the amplitude of a wave as long as itself
STRIDE = 4  # results in each window's length
MIN_WINDOWS = 20  # for a fit
SPOILT = 1e-6  # a window with more than this share of bad samples is dropped


def averaged(values: Floats | Mask, period: float, window: float = WINDOW) -> Floats:
    """Hann-weighted means along the first axis, of overlapping windows that lie wholly inside."""
    length = max(round(window / period), 3)
    weights = signal.windows.hann(length + 2)[1:-1]
    windows = np.lib.stride_tricks.sliding_window_view(values, length, axis=0)
    return windows[:: max(length // STRIDE, 1)] @ (weights / weights.sum())


def noise_of(values: Floats) -> float:
    """The deviation of white noise on a signal that is mostly smooth."""
    return deviation(np.diff(values, 2)) / np.sqrt(6)


def delayed(values: Floats, ticks: int) -> Floats:
    return values[np.clip(np.arange(len(values)) - ticks, 0, len(values) - 1)]
