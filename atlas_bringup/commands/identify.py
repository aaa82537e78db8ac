"""`atlas identify`."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from atlas_bringup.commands.common import Commands, add_command, finite, progress, report
from atlas_bringup.commands.tables import table
from atlas_core.errors import AtlasError, missing_extra

if TYPE_CHECKING:
    from atlas_learn.identify.findings import Identification

OVERLAY, PLOT = "identified.yaml", "fit.png"


def register(commands: Commands) -> None:
    parser = add_command(commands, "identify", identify, reports=True)
    parser.add_argument("log", type=Path, metavar="LOG", help="a flight log")
    parser.add_argument("--validate", type=Path, metavar="LOG", help="try the fit on this one")
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        metavar="DIR",
        help=f"for {OVERLAY} and {PLOT} (default: LOG-fit)",
    )
    parser.add_argument("--robot", default="", metavar="FILE", help="default: the log's own")
    parser.add_argument(
        "--joints", nargs="+", action="extend", default=[], metavar="NAME", help="names or patterns"
    )
    parser.add_argument("--start", type=finite, default=0.0, metavar="S", help="skip this long")


def identify(arguments: argparse.Namespace) -> None:
    """Fit motors to a log, plot the fit, and write it as an overlay for the robot file."""
    try:
        from atlas_bringup.identification import from_flight_log
        from atlas_learn.identify.overlay import write_overlay
        from atlas_learn.identify.plots import write_plots
        from atlas_learn.identify.summary import summary
    except ModuleNotFoundError:
        raise missing_extra("identifying motors", "identify") from None

    folder = arguments.output or Path(f"{arguments.log.resolve().stem}-fit")
    joints = [name for word in arguments.joints for name in word.split(",") if name]
    result, robot = from_flight_log(
        arguments.log, arguments.validate, arguments.robot, joints, arguments.start, progress
    )
    if (folder / OVERLAY).resolve() == robot.path.resolve():
        raise AtlasError(f"the overlay would replace {robot.path}, which it extends; change -o")
    write_plots(folder / PLOT, result.panels)
    drives = {kind: findings.determined for kind, findings in result.parts.items()}
    write_overlay(folder / OVERLAY, robot, drives, drives.pop("").get("latency"))
    files = {"plot": str(folder / PLOT), "overlay": str(folder / OVERLAY)}
    text = [_describe(result), *(f"{what}: {path}" for what, path in files.items())]
    report(arguments, summary(result) | files, "\n".join(text))


def _describe(result: "Identification") -> str:
    from atlas_learn.identify.findings import UNITS
    from atlas_learn.identify.summary import interval

    rows = []
    for part, findings in result.parts.items():
        for name in findings.estimates | findings.undetermined:
            found, why = findings.estimates.get(name), findings.undetermined.get(name)
            value = f"{round(found.value, 7):.4g} {UNITS[name]}" if found else ""
            bounds = "{:.4g} to {:.4g}".format(*interval(name, found)) if found else ""
            rows.append([part, name, value, bounds, f"not determined: {why}" if why else ""])
    lines = [table(["", "parameter", "value", "95% interval", ""], rows), *result.notes]
    for label, errors in (("fit", result.errors), ("validation", result.validation)):
        if errors:
            lines.append(f"{label}: " + ", ".join(f"{k} {v:.3g}" for k, v in errors.items()))
    return "\n".join(lines)
