"""The report of `atlas check` as an HTML page, with plots of the margins."""

import math
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from atlas_core.files import replacing
from atlas_data.report import WIDTH, Figure, document, drawn, picture, table, tag
from atlas_eval.check.rollout import Rollout
from atlas_eval.check.run import COLUMNS, CheckReport
from atlas_eval.check.sweeps import RolloutsByLevel, Sweep
from atlas_eval.check.tracking_checks import AXES, HEADING_TOLERANCE, heading_shifts
from atlas_eval.trial import TRIAL_PERIOD

COLOURS = ("C0", "C1", "C2", "C4")  # red is for failures


def write_page(path: Path, report: CheckReport) -> None:
    """Write the report as one self-contained HTML file."""
    runner, failed = report.runner, report.failed
    verdict = f"fails {', '.join(failed)}" if failed else "passes"
    parts = [
        tag("h1", f"{runner.policy.path.name} {verdict}"),
        tag("p", f"{runner.policy.path} on {runner.robot.path}, in simulation."),
        table("Checks", COLUMNS, report.rows()),
    ]
    if report.searches or report.headings:
        parts.append(picture("Margins", *drawn(partial(_margins, report))))
    if report.nominal and runner.takes_velocity:
        parts.append(picture("Commands", *drawn(partial(_commands, report, report.nominal))))
    joints, keys = runner.policy.contract.joints, ("default", "scale", "kp", "kd")
    cells = [(j.name, j.target, *(f"{getattr(j, key):.4g}" for key in keys)) for j in joints]
    parts.append(table("Joints", ("joint", "target", *keys), cells))
    with replacing(path) as scratch:
        scratch.write_text(document("Atlas policy check", parts), "utf-8", "replace")


def _margins(report: CheckReport, figure: Figure) -> str:
    count = len(report.searches) + bool(report.headings)
    columns = 4 if count > 6 else 3
    rows = math.ceil(count / columns)
    figure.set_size_inches(WIDTH, 2.9 * rows)
    panels = [figure.add_subplot(rows, columns, number + 1) for number in range(count)]
    for axes, (name, by_direction) in zip(panels, report.searches.items(), strict=False):
        _sweep(axes, report.sweeps[name], by_direction, report.results[name].figures["fails"])
        axes.set_ylabel(report.runner.metric_name)
    if report.headings:
        _headings(panels[-1], report.headings)
    return (
        "A dot is a trial that it came through, and a cross at the top is one that it did not. "
        "The dashed line is what is required, and the red ground begins at the mildest failure."
    )


def _sweep(
    axes: Any, sweep: Sweep, by_direction: dict[str, RolloutsByLevel], fails: float | None
) -> None:
    for row, (direction, by_level) in enumerate(by_direction.items()):
        passed = {
            level: rollout.metric for level, rollout in by_level.items() if not rollout.failure
        }
        axes.plot(
            list(passed), list(passed.values()), "o-", color=COLOURS[row], label=direction, ms=4
        )
        _crosses(axes, [level for level in by_level if level not in passed], row, COLOURS[row])
    axes.axvline(sweep.required, color="black", linestyle="--")
    levels = [
        0,
        sweep.required,
        *(level for by_level in by_direction.values() for level in by_level),
    ]
    ends = sorted([0, 1.08 * max(levels) or 1], key=sweep.severity)
    if fails is not None:
        axes.axvspan(fails, ends[1], color="C3", alpha=0.1, linewidth=0)
    label = sweep.name.replace("_", " ") + f" ({sweep.unit})" * bool(sweep.unit)
    axes.set(xlabel=label, xlim=ends, ylim=(0, 1.35 * max(axes.get_ylim()[1], 0.1)))
    if len(by_direction) > 1:
        axes.legend(
            loc="lower center",
            bbox_to_anchor=(0.5, 0.98),
            ncols=4,
            frameon=False,
            fontsize=8,
            handlelength=1,
            columnspacing=1,
        )


def _headings(axes: Any, rollouts: dict[int, Rollout]) -> None:
    shifts = heading_shifts(rollouts)
    axes.plot(list(shifts), list(shifts.values()), "o", ms=4, clip_on=False)
    _crosses(axes, [heading for heading in rollouts if heading not in shifts], 0, "C3")
    axes.axhline(HEADING_TOLERANCE, color="black", linestyle="--")
    axes.set(xlabel="heading (°)", ylabel="change in velocity (m/s, rad/s)")
    axes.set_xticks(list(rollouts)[::2])
    axes.set_ylim(0, 1.35 * max(HEADING_TOLERANCE, *shifts.values(), 0))


def _crosses(axes: Any, places: list[Any], row: int, colour: str) -> None:
    heights = [0.96 - 0.05 * row] * len(places)
    axes.plot(places, heights, "x", color=colour, mew=1.5, transform=axes.get_xaxis_transform())


def _commands(report: CheckReport, rollout: Rollout, figure: Figure) -> str:
    figure.set_size_inches(WIDTH, 5)
    panels: Any = figure.subplots(len(AXES), sharex=True)
    segments = report.runner.full_script()
    edges = np.cumsum([0, *(segment.seconds for segment in segments)])
    for axis, (axes, values) in enumerate(zip(panels, rollout.velocities.T, strict=True)):
        axes.plot(TRIAL_PERIOD * np.arange(len(values)), values)
        commands = [segment.command[axis] for segment in segments]
        axes.stairs(commands, edges, baseline=None, color="black", zorder=3)
        axes.set(ylabel=AXES[axis], xlim=(0, edges[-1]))
    for segment, start in zip(segments, edges, strict=False):
        top, middle = panels[0], start + segment.seconds / 2
        top.text(middle, 1.04, segment.name, ha="center", transform=top.get_xaxis_transform())
    panels[-1].set_xlabel("time (s)")
    return "The base's true velocity, undisturbed, and in black the command."
