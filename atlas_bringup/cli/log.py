"""The commands under `atlas log`, which work on a recorded flight log."""

import argparse
import gc
import math
from collections.abc import Callable
from dataclasses import asdict, astuple
from pathlib import Path
from typing import TYPE_CHECKING, Any

from atlas_bringup.cli import common
from atlas_bringup.cli.common import Commands, Handler, add_command, finite, progress
from atlas_bringup.cli.tables import table
from atlas_core.errors import AtlasError

if TYPE_CHECKING:
    from atlas_eval.logs.replay import Comparison

TOLERANCE = 1e-4  # rad; far above single precision's rounding, and far below what a joint feels
WINDOWS = (0.01, 5.0)  # s


def register(commands: Commands) -> None:
    """Adds `atlas log` and its subcommands to the command line."""
    group = commands.add_parser("log", help="Plot, replay, simulate or repair a flight log.")
    actions = group.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def command(handler: Handler) -> Callable[..., object]:
        add = add_command(actions, handler.__name__, handler).add_argument
        add("log", nargs="?", metavar="LOG", help="a run's folder or segment; default: the newest")
        return add

    add = command(report)
    add("--output", type=Path, metavar="FILE", help="the page; default: LOG's name.html")
    add = command(replay)
    add("--policy", default="", metavar="FILE", help="a policy to run in place of the logged one")
    add("--behavior", default="", metavar="NAME", help="the behavior whose policy is replaced")
    add("--robot", default="", metavar="FILE", help="the robot file, if it has moved")
    add("--node", choices=("policy", "standby"), default="policy", help="the node to replay")
    add(
        "--tolerance",
        type=finite,
        default=TOLERANCE,
        metavar="RAD",
        help="the smallest error that counts as a difference",
    )
    add = command(gap)
    add("--robot", default="", metavar="FILE", help="the robot to simulate; default: the log's")
    add(
        "--window",
        type=finite,
        default=0.2,
        metavar="S",
        help="the length of each replay; default: 0.2",
    )
    add("--start", type=finite, default=0.0, metavar="S", help="the seconds to skip")
    add("--hoisted", action="store_true", help="the robot hung in the air")
    command(repair)


def report(arguments: argparse.Namespace) -> None:
    """Make one HTML page of a log's events, timing, tracking, torques and temperatures."""
    from atlas_core.files import replacing
    from atlas_data.flight_log.report import page
    from atlas_data.flight_log.rosbag import open_log
    from atlas_data.flight_log.summary import LogSummary

    log = open_log(_path(arguments), progress)
    name = log.path.resolve().name.removesuffix(".mcap").removesuffix(".db3")
    output = arguments.output or Path(f"{name}.html")
    if output.suffix.lower() not in (".html", ".htm"):  # so that a slip never overwrites a log
        raise AtlasError(f"{output}: the report's name must end in .html")
    gc.freeze()  # or the collector would spend as long on the imports as we do on the log
    summary = LogSummary(log)
    with replacing(output) as scratch:
        scratch.write_text(page(summary), "utf-8", "replace")
    lines = [f"{log.path}: {summary.duration:.1f} s, {summary.messages.total()} messages"]
    lines += [f"{file.name} is cut short, or still being written" for file in log.cut]
    lines += [
        f"fault at {event.time:.1f} s: {f'{event.name}: {event.detail}'!r}"
        for event in summary.events.found
        if event.kind == "fault"
    ]
    data = {"report": str(output), **summary.figures()}
    common.report(arguments, data, "\n".join([*lines, f"wrote {output}"]))


def replay(arguments: argparse.Namespace) -> None:
    """Feed a log to a policy, and show where its output differs from the logged one."""
    from atlas_data.flight_log.reader import FlightLog
    from atlas_eval.logs import replay
    from atlas_eval.logs.logged_behaviors import load_logged_behaviors

    if arguments.tolerance < 0:
        raise AtlasError("the tolerance must not be negative")
    if arguments.behavior and not arguments.policy:
        raise AtlasError("--behavior says what --policy replaces, so it needs --policy")
    log = FlightLog(_path(arguments), progress)
    behaviors, robot = load_logged_behaviors(
        log.run, arguments.node, arguments.robot, arguments.policy, arguments.behavior
    )
    found = replay.replay(log, arguments.node, behaviors, robot, arguments.tolerance)
    data = {"log": str(log.path), "agrees": found.agrees, **_plain(asdict(found))}
    text = _describe(found, arguments.tolerance)
    if not arguments.policy and 2 * found.differing > found.compared:  # inference is repeatable
        text += "\nthe weights differ from those that made this log; give those with --policy"
    common.report(arguments, data, text)


def gap(arguments: argparse.Namespace) -> None:
    """Replay a log's commands in simulation over short windows, and rank the joints by mismatch."""
    from atlas_data.flight_log.reader import FlightLog
    from atlas_data.flight_log.trace import read_trace
    from atlas_eval.logs.gap import joint_gaps
    from atlas_sim.plant import Plant
    from atlas_stack.hoisted import hanging_plant, is_hoisted, logged_robot

    if not WINDOWS[0] <= arguments.window <= WINDOWS[1]:
        raise AtlasError("the window must be from {:g} to {:g} s".format(*WINDOWS))
    log = FlightLog(_path(arguments), progress)
    robot = logged_robot(log, arguments.robot)
    progress(f"replaying {log.path}")
    plant = hanging_plant(robot) if arguments.hoisted or is_hoisted(log) else Plant(robot)
    gaps, windows = joint_gaps(read_trace(log, robot, arguments.start), plant, arguments.window)
    rows = [[g.joint, *map(_figure, astuple(g)[1:-1]), f"{g.worst_at:.1f}"] for g in gaps]
    header = ["joint", "position (rad)", "velocity (rad/s)", "torque (N·m)", "worst at (s)"]
    closing = f"RMS of simulated less logged, over {windows} windows of {arguments.window:g} s"
    data = {"log": str(log.path), "windows": windows, "joints": list(map(asdict, gaps))}
    common.report(arguments, data, f"{table(header, rows)}\n{closing}")


def repair(arguments: argparse.Namespace) -> None:
    """Mend segments that a crash cut short, so that other tools can open them."""
    from atlas_data.flight_log.reader import find_log
    from atlas_data.flight_log.repair import repair

    path = find_log(_path(arguments))
    mended = [str(file) for file in repair(path, progress)]
    text = "\n".join(f"mended {file}" for file in mended) or f"{path}: nothing needs mending"
    common.report(arguments, {"log": str(path), "mended": mended}, text)


def _path(arguments: argparse.Namespace) -> Path:
    from atlas_data.flight_log.store import logs_folder

    if arguments.log:
        return Path(arguments.log)
    if not logs_folder().exists():
        raise AtlasError(f"no run has been recorded in {logs_folder()}; name a log")
    return logs_folder()


def _figure(value: float | None) -> str:
    return "" if value is None else f"{value:.3g}"


def _describe(found: "Comparison", tolerance: float) -> str:
    lines = [f"{found.differing} of {found.compared} offers differ by more than {tolerance:g} rad"]
    for label, at in (("first", found.first), ("worst", found.worst)):
        if at and at.size:
            when = f"{at.time:.2f} s into the log (plant time {at.stamp:.3f})"
            lines.append(f"{label}: {at.joint} by {at.size:.3g} rad, {when}")
    if found.other_gains:
        lines.append(f"the gains differ for: {', '.join(sorted(found.other_gains))}")
    if found.unshared:
        lines.append(f"only one of the policies drives: {', '.join(sorted(found.unshared))}")
    if found.skipped:
        lines.append(f"{found.skipped} more were skipped, since the log lacks what led to them")
    return "\n".join(lines)


def _plain(value: Any) -> Any:
    """JSON has neither sets nor infinity."""
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return sorted(value) if isinstance(value, set) else None if value == math.inf else value
