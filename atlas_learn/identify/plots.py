"""Plots a fit against its measurement."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from atlas_core.errors import missing_extra
from atlas_core.files import replacing
from atlas_learn.identify.results import Panel

try:
    from matplotlib.figure import Figure
except ModuleNotFoundError:
    raise missing_extra("identifying motors", "identify") from None

MAX_PANELS = 24
PANEL_SIZE = (6.0, 2.6)  # inches
BREAK = 3.0  # usual steps in x, across which a curve is not drawn


def write_plots(path: Path, panels: Sequence[Panel]) -> None:
    """Draw the first `MAX_PANELS` panels into one image."""
    panels = panels[:MAX_PANELS]
    columns = 1 if len(panels) < 3 else 2
    rows = max(math.ceil(len(panels) / columns), 1)  # a log may give nothing to plot
    figure = Figure((2 * PANEL_SIZE[0], rows * PANEL_SIZE[1]), layout="constrained")
    for number, panel in enumerate(panels, 1):
        axes = figure.add_subplot(rows, columns, number)
        axes.plot(*panel.measured, ".", markersize=3, color="0.55", label="measured")
        for label, (x, y) in panel.fitted.items():
            breaks = 1 + np.flatnonzero(np.diff(x) > BREAK * np.median(np.diff(x)))
            line = (np.insert(values, breaks, np.nan) for values in (x, y))
            axes.plot(*line, linewidth=1, label=label)
        axes.set_title(panel.title, fontsize=10, parse_math=False)
        axes.set_xlabel(panel.labels[0], fontsize=8)
        axes.set_ylabel(panel.labels[1], fontsize=8)
        axes.grid(alpha=0.25)
        axes.legend(fontsize=8, loc="upper right")
    with replacing(path) as scratch:
        figure.savefig(scratch, dpi=100)
