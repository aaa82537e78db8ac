"""A flight log's report: one HTML page of events, plots and tables."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from atlas_core.msgs import topics
from atlas_data.flight_log.format import DriveLimits
from atlas_data.flight_log.summary import COMMANDED, LOAD_REACH, LogSummary
from atlas_data.report import WIDTH, Figure, document, drawn, picture, table, tag

SHOWN_JOINTS = 6
MAX_MARKS = 60  # events; more would hide the curves


def _timing(summary: LogSummary, figure: Figure) -> str:
    panels = _timeline(summary, figure, "tick interval (ms)", "state to answer (ms)")
    colours = {name: f"C{i}" for i, name in enumerate(sorted(summary.intervals))}
    for axes, group in zip(panels, (summary.intervals, summary.latencies), strict=True):
        for name, durations in sorted(group.items()):
            times, _, peaks = durations.series.read()
            axes.plot(times, peaks, label=name, color=colours.get(name))
        axes.set_yscale("log")
        axes.yaxis.get_major_locator().set_params(subs=(1, 2, 5))
        axes.yaxis.set_major_formatter("{x:g}")
        axes.minorticks_off()
        _legend(axes)
    return "The worst value at each moment, from the times at which the messages were sent."


def _velocity(summary: LogSummary, figure: Figure) -> str:
    panels = _timeline(summary, figure, "forward (m/s)", "sideways (m/s)", "turn (rad/s)")
    curves = {
        topics.TRUE_ODOMETRY.name: ("true", "C1"),
        topics.ODOMETRY.name: ("estimated", "C0"),
        COMMANDED: (COMMANDED, "black"),
    }
    for name, (label, colour) in curves.items():
        if name in summary.velocities:
            times, means, _ = summary.velocities[name].read()
            for axes, values in zip(panels, means.T, strict=True):
                axes.plot(times, values, label=label, color=colour)
    _legend(panels[0])
    return "Of the base, in its own frame. The command is shown before a policy clamps it."


def _joints(summary: LogSummary, figure: Figure) -> str:
    (axes,) = _timeline(summary, figure, "|target - position| (rad)")
    times, means, _ = summary.joint_errors.read()
    for joint in np.argsort(-summary.joint_rms())[:SHOWN_JOINTS]:
        axes.plot(times, means[:, joint], label=_literal(summary.joints[joint]))
    _legend(axes)
    return (
        "The joints that are furthest from their targets. "
        "A policy gets torque by aiming past a joint, so some distance is intended."
    )


def _load(summary: LogSummary, figure: Figure) -> str:
    kinds: dict[DriveLimits, list[int]] = {}
    for joint, drive in enumerate(summary.log.run.drives.values()):
        kinds.setdefault(drive, []).append(joint)
    rows = max(-(-len(kinds) // 3), 1)
    figure.set_size_inches(WIDTH, 3.2 * rows)
    for number, (drive, joints) in enumerate(kinds.items(), 1):
        axes = figure.add_subplot(rows, min(len(kinds), 3), number)
        speed, torque = drive.no_load_speed, drive.peak_torque
        if (samples := summary.load[joints].sum(axis=0)).any():
            extent = (0, LOAD_REACH * speed, 0, LOAD_REACH * torque)
            axes.imshow(samples.T, norm="log", origin="lower", extent=extent, aspect="auto")
        axes.plot([0, drive.corner_speed, speed], [torque, torque, 0], color="C3")
        axes.axhline(drive.continuous_torque, color="C3", linestyle="--")
        title = _literal(f"{drive.actuator}: {len(joints)} joints")
        axes.set(title=title, xlabel="|speed| (rad/s)", ylabel="|torque| (N·m)")
    return (
        "Every joint state, yellow where there are most. The solid line is the drive's limit, "
        "and the dashed one is the torque that it can hold for ever."
    )


def _temperature(summary: LogSummary, figure: Figure) -> str:
    (axes,) = _timeline(summary, figure, "winding (°C)")
    times, _, peaks = summary.temperatures.read()
    if not len(times):
        return "The robot reported no temperatures."
    limits = np.array([drive.max_temperature for drive in summary.log.run.drives.values()])
    for joint in np.argsort(limits - np.fmax.reduce(peaks))[:SHOWN_JOINTS]:
        label = f"{summary.joints[joint]} (limit {limits[joint]:g})"
        axes.plot(times, peaks[:, joint], label=_literal(label))
    _legend(axes)
    return "The joints that came nearest to their limits."


def _motion(summary: LogSummary, figure: Figure) -> str:
    position, torque = _timeline(summary, figure, "position (rad)", "effort (N·m)")
    times, angles, _ = summary.positions.read()
    travel = np.fmax.reduce(angles) - np.fmin.reduce(angles)
    for joint in np.argsort(-travel)[:SHOWN_JOINTS]:
        position.plot(times, angles[:, joint], label=_literal(summary.joints[joint]))
        torque.plot(times, summary.torques.read()[1][:, joint])
    _legend(position)
    return "The joints that move furthest."


def _timeline(summary: LogSummary, figure: Figure, *labels: str) -> Any:
    """Panels over the log's time, with changes of mode in grey and faults in red."""
    figure.set_size_inches(WIDTH, 1.2 + 1.7 * len(labels))
    panels: Any = figure.subplots(len(labels), sharex=True, squeeze=False)[:, 0]
    marks = [event for event in summary.events.found if event.kind in ("mode", "fault")]
    marks = sorted(marks, key=lambda event: event.kind)[:MAX_MARKS]  # faults come first
    for axes, label in zip(panels, labels, strict=True):
        axes.set(ylabel=label, xlim=(0, max(summary.duration, 0.1)))
        for event in marks:
            axes.axvline(event.time, color="C3" if event.kind == "fault" else "grey", linestyle=":")
    room = summary.duration / 60  # s that a label takes
    labelled: list[float] = []
    for event in marks:
        if all(abs(event.time - time) > room for time in labelled):
            labelled.append(event.time)
            panels[0].text(
                event.time,
                1.02,
                _literal(event.name[:24]),
                transform=panels[0].get_xaxis_transform(),
                color="C3" if event.kind == "fault" else "dimgrey",
                rotation=40,
            )
    panels[-1].set_xlabel("time (s)")
    return panels


def _legend(axes: Any) -> None:
    if axes.get_legend_handles_labels()[0]:
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)


def _literal(text: str) -> str:
    """Matplotlib would read what stands between dollar signs as a formula."""
    return text.replace("$", r"\$")


PLOTS = {
    "Timing": _timing,
    "Velocity tracking": _velocity,
    "Joint tracking": _joints,
    "Torque against speed": _load,
    "Temperature": _temperature,
}


def _plots(summary: LogSummary) -> Mapping[str, Callable[[LogSummary, Figure], str]]:
    """A plain bag gets the plots that it has the topics for."""
    if summary.log.run.drives:
        return PLOTS
    has = {
        "Timing": summary.intervals,
        "Velocity tracking": summary.velocities,
        "Joint tracking": summary.joint_rms().any(),
    }
    return {"Joint motion": _motion} | {title: PLOTS[title] for title in has if has[title]}


def page(summary: LogSummary) -> str:
    """Render a log's summary as a self-contained HTML page."""
    figures = summary.figures()
    name = figures["robot"] or summary.log.path.name
    parts = [
        tag("h1", f"{name}: {figures['duration']:.1f} s from {figures['start']}"),
        tag("p", figures["log"]),
    ]
    peaks = {name: row["peak_temperature"] for name, row in figures["joints"].items()}
    if hottest := max((name for name in peaks if peaks[name]), key=peaks.__getitem__, default=""):
        parts.append(tag("p", f"The hottest joint was {hottest}, at {peaks[hottest]:.0f} °C."))
    if cut := figures["cut_segments"]:
        parts.append(tag("p", f"Cut short, or still being written: {', '.join(cut)}"))
    if lost := figures["unreadable_bytes"]:
        parts.append(tag("p", f"{lost} bytes could not be read."))
    events = [(f"{e.time:.2f}", e.kind, e.name, e.detail) for e in summary.events.found]
    parts.append(table("Events", ("time (s)", "kind", "name", "detail"), events))
    parts += [
        picture(title, *drawn(partial(draw, summary))) for title, draw in _plots(summary).items()
    ]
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
