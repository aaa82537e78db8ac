"""A flight log's report, as one HTML page."""

from atlas_data.flight_log.plots import plots
from atlas_data.flight_log.survey import Survey
from atlas_data.page import document, picture, table, tag


def page(survey: Survey) -> str:
    figures = survey.figures()
    parts = [
        tag("h1", f"{figures['robot']}: {figures['duration']:.1f} s from {figures['start']}"),
        tag("p", figures["log"]),
    ]
    if cut := figures["cut_segments"]:
        parts.append(tag("p", f"Cut short, or still being written: {', '.join(cut)}"))
    if lost := figures["unreadable_bytes"]:
        parts.append(tag("p", f"{lost} bytes could not be read."))
    events = [(f"{e.time:.2f}", e.kind, e.name, e.detail) for e in survey.events.found]
    parts.append(table("Events", ("time (s)", "kind", "name", "detail"), events))
    parts += [picture(*plot) for plot in plots(survey)]
    timing = ("topic", "count", "median (ms)", "99% (ms)", "worst (ms)")
    joints = ("joint", "RMS error (rad)", "peak speed (rad/s)", "peak torque (N·m)", "peak (°C)")
    for title, key, columns in (
        ("Tick intervals", "intervals", timing),
        ("From a joint state to its answer", "latencies", timing),
        ("Joints", "joints", joints),
    ):
        rows = [(name, *row.values()) for name, row in figures[key].items()]
        parts.append(table(title, columns, rows))
    parts.append(table("Messages", ("topic", "count"), figures["messages"].items()))
    parts.append(table("Options", ("option", "value"), figures["options"].items()))
    return document("Atlas flight log", parts)
