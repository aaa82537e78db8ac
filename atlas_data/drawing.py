"""Plots for pages, in one style."""

from collections.abc import Callable
from io import BytesIO
from typing import Any

from atlas_core.errors import missing_extra

try:
    import matplotlib
    from matplotlib.figure import Figure as Figure
except ModuleNotFoundError:
    raise missing_extra("a report", "report") from None

WIDTH = 11.0  # inches
STYLE: Any = {"font.size": 9, "lines.linewidth": 1.0, "axes.grid": True, "grid.alpha": 0.25}


def drawn(draw: Callable[[Figure], str]) -> tuple[str, bytes]:
    """The caption that `draw` returns, and its figure as a PNG."""
    with matplotlib.rc_context(STYLE):
        figure, image = Figure(layout="constrained"), BytesIO()
        caption = draw(figure)
        figure.savefig(image, format="png", dpi=110)
    return caption, image.getvalue()
