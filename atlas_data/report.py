"""The parts of a self-contained HTML report: text, tables and plots, with no script."""

from base64 import b64encode
from collections.abc import Callable, Iterable, Sequence
from html import escape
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

HEAD = """<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<style>
body { font: 15px/1.4 system-ui, sans-serif; max-width: 76rem; margin: 2rem auto; padding: 0 1rem }
img { max-width: 100% }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { text-align: left; padding: .15rem 1.5rem .15rem 0; border-bottom: 1px solid #ddd }
</style>
"""


def drawn(draw: Callable[[Figure], str]) -> tuple[str, bytes]:
    """Call `draw` on a new figure, and return its caption and the figure as a PNG."""
    with matplotlib.rc_context(STYLE):
        figure, image = Figure(layout="constrained"), BytesIO()
        caption = draw(figure)
        figure.savefig(image, format="png", dpi=110)
    return caption, image.getvalue()


def document(title: str, parts: Iterable[str]) -> str:
    """Join HTML fragments into a whole page."""
    return HEAD + "\n".join([tag("title", title), *parts]) + "\n</html>\n"


def tag(name: str, content: object) -> str:
    """Wrap text in an element, escaped, since it may come from a log or a stranger's file."""
    return f"<{name}>{escape('' if content is None else str(content))}</{name}>"


def table(title: str, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Render a heading and a table as HTML."""
    lines = ["".join(tag("th", column) for column in columns)]
    lines += ["".join(tag("td", cell) for cell in row) for row in rows]
    body = "\n".join(f"<tr>{line}</tr>" for line in lines)
    return f"{tag('h2', title)}\n<table>\n{body}\n</table>"


def picture(title: str, caption: str, png: bytes) -> str:
    """Render a heading, a caption and an embedded PNG as HTML."""
    source = f"data:image/png;base64,{b64encode(png).decode()}"
    image = f'<img alt="{escape(title)}" src="{source}">'
    return "\n".join([tag("h2", title), tag("p", caption), image])
