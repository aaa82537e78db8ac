"""The findings of `atlas check` as a page, with plots of the margins."""

import math
from functools import partial
from typing import Any

import numpy as np

from atlas_data.report import WIDTH, Figure, document, drawn, picture, table, tag
from atlas_eval.check.conduct import AXES, HEADING_TOLERANCE, heading_shifts
from atlas_eval.check.examination import Examination
from atlas_eval.check.exercise import Attempt
from atlas_eval.check.sweeps import Sweep, Tries
from atlas_eval.trial import TRIAL_PERIOD

COLOURS = ("C0", "C1", "C2", "C4")  # red is for failures


def page(result: Examination) -> str:
    exercise, failed = result.exercise, result.failed
    rows = [(name, found.verdict.upper(), found.summary) for name, found in result.findings.items()]
    verdict = f"fails {', '.join(failed)}" if failed else "passes"
    parts = [
        tag("h1", f"{exercise.policy.path.name} {verdict}"),
        tag("p", f"{exercise.policy.path} on {exercise.robot.path}, in simulation."),
        table("Checks", ("check", "verdict", "finding"), rows),
    ]
    if result.tries or result.headings:
        parts.append(picture("Margins", *drawn(partial(_margins, result))))
    if result.tour and exercise.is_steered:
        parts.append(picture("Commands", *drawn(partial(_tour, result, result.tour))))
    joints = [
        (j.name, j.target, j.default, j.scale, j.kp, j.kd) for j in exercise.policy.contract.joints
    ]
    cells = [(*row[:2], *(f"{figure:.4g}" for figure in row[2:])) for row in joints]
    parts.append(table("Joints", ("joint", "target", "default", "scale", "kp", "kd"), cells))
    return document("Atlas policy check", parts)


def _margins(result: Examination, figure: Figure) -> str:
    count = len(result.tries) + bool(result.headings)
    columns = 4 if count > 6 else 3
    rows = math.ceil(count / columns)
    figure.set_size_inches(WIDTH, 2.9 * rows)
    panels = [figure.add_subplot(rows, columns, number + 1) for number in range(count)]
    for axes, (name, by_direction) in zip(panels, result.tries.items(), strict=False):
        _sweep(axes, result.sweeps[name], by_direction, result.findings[name].figures["fails"])
        axes.set_ylabel(result.exercise.measured)
    if result.headings:
        _headings(panels[-1], result.headings)
    return (
        "A dot is a trial that it came through, and a cross at the top is one that it did not. "
        "The dashed line is what is required, and the red ground begins at the mildest failure."
    )


def _sweep(axes: Any, sweep: Sweep, by_direction: dict[str, Tries], fails: float | None) -> None:
    for row, (colour, (direction, tries)) in enumerate(
        zip(COLOURS, by_direction.items(), strict=False)
    ):
        passed = {level: attempt.measure for level, attempt in tries.items() if not attempt.failure}
        axes.plot(list(passed), list(passed.values()), "o-", color=colour, label=direction, ms=4)
        _crosses(axes, [level for level in tries if level not in passed], row, colour)
    axes.axvline(sweep.required, color="black", linestyle="--")
    levels = [0, sweep.required, *(level for tries in by_direction.values() for level in tries)]
    ends = sorted([0, 1.08 * max(levels) or 1], key=sweep.harshness)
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


def _headings(axes: Any, attempts: dict[int, Attempt]) -> None:
    shifts = heading_shifts(attempts)
    axes.plot(list(shifts), list(shifts.values()), "o", ms=4, clip_on=False)
    _crosses(axes, [heading for heading in attempts if heading not in shifts], 0, "C3")
    axes.axhline(HEADING_TOLERANCE, color="black", linestyle="--")
    axes.set(xlabel="heading (°)", ylabel="change in velocity (m/s, rad/s)")
    axes.set_xticks(list(attempts)[::2])
    axes.set_ylim(0, 1.35 * max(HEADING_TOLERANCE, *shifts.values(), 0))


def _crosses(axes: Any, places: list[Any], row: int, colour: str) -> None:
    heights = [0.96 - 0.05 * row] * len(places)
    axes.plot(places, heights, "x", color=colour, mew=1.5, transform=axes.get_xaxis_transform())


def _tour(result: Examination, attempt: Attempt, figure: Figure) -> str:
    figure.set_size_inches(WIDTH, 5)
    panels: Any = figure.subplots(len(AXES), sharex=True)
    spells = result.exercise.tour()
    edges = np.cumsum([0, *(spell.seconds for spell in spells)])
    for axis, (axes, values) in enumerate(zip(panels, attempt.velocities.T, strict=True)):
        axes.plot(TRIAL_PERIOD * np.arange(len(values)), values)
        commands = [spell.command[axis] for spell in spells]
        axes.stairs(commands, edges, baseline=None, color="black", zorder=3)
        axes.set(ylabel=AXES[axis], xlim=(0, edges[-1]))
    for spell, start in zip(spells, edges, strict=False):
        middle = start + spell.seconds / 2
        panels[0].text(
            middle, 1.04, spell.name, ha="center", transform=panels[0].get_xaxis_transform()
        )
    panels[-1].set_xlabel("time (s)")
    return "The base's true velocity, undisturbed, and in black the command."
