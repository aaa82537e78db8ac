"""A report as one HTML page that needs no other file, and runs no script."""

from base64 import b64encode
from collections.abc import Iterable, Sequence
from html import escape

from atlas_data.flight_log.plots import plots
from atlas_data.flight_log.survey import Survey

HEAD = """<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>Atlas flight log</title>
<style>
body { font: 15px/1.4 system-ui, sans-serif; max-width: 76rem; margin: 2rem auto; padding: 0 1rem }
img { max-width: 100% }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { text-align: left; padding: .15rem 1.5rem .15rem 0; border-bottom: 1px solid #ddd }
</style>
"""


def page(survey: Survey) -> str:
    figures = survey.figures()
    parts = [
        _tag("h1", f"{figures['robot']}: {figures['duration']:.1f} s from {figures['start']}"),
        _tag("p", figures["log"]),
    ]
    if cut := figures["cut_segments"]:
        parts.append(_tag("p", f"Cut short, or still being written: {', '.join(cut)}"))
    if lost := figures["unreadable_bytes"]:
        parts.append(_tag("p", f"{lost} bytes could not be read."))
    events = [(f"{e.time:.2f}", e.kind, e.name, e.detail) for e in survey.events.found]
    parts.append(_table("Events", ("time (s)", "kind", "name", "detail"), events))
    for title, caption, image in plots(survey):
        source = f"data:image/png;base64,{b64encode(image).decode()}"
        parts += [_tag("h2", title), _tag("p", caption), f'<img alt="{title}" src="{source}">']
    timing = ("topic", "count", "median (ms)", "99% (ms)", "worst (ms)")
    joints = ("joint", "RMS error (rad)", "peak speed (rad/s)", "peak torque (N·m)", "peak (°C)")
    for title, key, columns in (
        ("Tick intervals", "intervals", timing),
        ("From a joint state to its answer", "latencies", timing),
        ("Joints", "joints", joints),
    ):
        rows = [(name, *row.values()) for name, row in figures[key].items()]
        parts.append(_table(title, columns, rows))
    parts.append(_table("Messages", ("topic", "count"), figures["messages"].items()))
    parts.append(_table("Options", ("option", "value"), figures["options"].items()))
    return HEAD + "\n".join(parts) + "\n</html>\n"


def _tag(name: str, content: object) -> str:
    """All text passes through here, since any node on the network can put words in a log."""
    return f"<{name}>{escape('' if content is None else str(content))}</{name}>"


def _table(title: str, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = ["".join(_tag("th", column) for column in columns)]
    lines += ["".join(_tag("td", cell) for cell in row) for row in rows]
    body = "\n".join(f"<tr>{line}</tr>" for line in lines)
    return f"{_tag('h2', title)}\n<table>\n{body}\n</table>"
