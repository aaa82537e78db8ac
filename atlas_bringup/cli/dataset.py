"""`atlas dataset`."""

import argparse
import time
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from atlas_bringup.cli.common import Commands, add_command, at_least, progress, report
from atlas_core.errors import AtlasError

if TYPE_CHECKING:
    from atlas_data.dataset.check import DatasetFinding

PROGRESS_PERIOD = 5.0  # s


def register(commands: Commands) -> None:
    """Add `atlas dataset` to the command line."""
    group = commands.add_parser("dataset", help="Check, review or export a LeRobot dataset.")
    actions = group.add_subparsers(title="commands", metavar="COMMAND", required=True)
    parsers = [add_command(actions, each.__name__, each) for each in (check, review, export)]
    for parser in parsers:
        parser.add_argument("folder", type=Path, metavar="DIR")
    _, parser, exporting = parsers
    add = exporting.add_argument
    add("-o", "--output", type=Path, required=True, metavar="DIR", help="a new or empty folder")
    add("--all", action="store_true", help="include the rejected and the failed episodes")
    parser.add_argument("episode", type=at_least(0), metavar="EPISODE", help="its index, from 0")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--accept", dest="rejected", action="store_const", const=False, help="train on it")
    add("--reject", dest="rejected", action="store_const", const=True, help="do not train on it")
    parser.add_argument(
        "--prompt", metavar="TEXT", help="a new prompt; '' restores the recorded one"
    )
    parser.add_argument("--note", metavar="TEXT", help="a note, which replaces any earlier one")


def check(arguments: argparse.Namespace) -> int:
    """Find dropped and frozen frames, idle starts, jumps, copied actions and missing files.

    The exit status is 1 if there is a finding outside the rejected episodes.
    """
    from atlas_data.dataset import layout
    from atlas_data.dataset.check import DatasetFinding, check, skipped_checks
    from atlas_data.dataset.reader import Dataset

    info = layout.read_info(arguments.folder)
    try:
        dataset = Dataset(arguments.folder)
    except layout.DatasetError as error:
        findings, rejected = [DatasetFinding(error.kind, str(error))], []
        skipped = {"episodes": "their list cannot be read"}
    else:
        info, findings = dataset.info, check(dataset, _counter("checked", info.total_episodes))
        skipped = skipped_checks(dataset)
        rejected = [episode.index for episode in dataset.episodes if episode.rejected]
    data = {
        "episodes": info.total_episodes,
        "frames": info.total_frames,
        "rejected": rejected,
        "findings": [asdict(finding) for finding in findings],
        "not_checked": skipped,
    }
    lines = [_describe(finding, finding.episode in rejected) for finding in findings]
    lines += [_printable(f"not checked: {kind}: {why}") for kind, why in skipped.items()]
    lines.append(
        f"episodes: {info.total_episodes} ({len(rejected)} rejected), "
        f"frames: {info.total_frames}, findings: {len(findings)}"
    )
    report(arguments, data, "\n".join(lines))
    return int(any(finding.episode not in rejected for finding in findings))


def review(arguments: argparse.Namespace) -> None:
    """Accept or reject an episode, or give it a new prompt or a note. The raw data stays."""
    from atlas_data.dataset.reviews import review

    changes = {name: getattr(arguments, name) for name in ("rejected", "prompt", "note")}
    if all(value is None for value in changes.values()):
        raise AtlasError("say what to do: --accept, --reject, --prompt TEXT or --note TEXT")
    now = review(arguments.folder, arguments.episode, **changes)
    parts = [{None: "undecided", False: "accepted", True: "rejected"}[now.rejected]]
    parts += [f"{name} {text!r}" for name in ("prompt", "note") if (text := getattr(now, name))]
    data = {"episode": arguments.episode, **now.model_dump()}
    report(arguments, data, f"episode {arguments.episode}: {', '.join(parts)}")


def export(arguments: argparse.Namespace) -> None:
    """Write a copy in the LeRobot v2.1 format, which openpi trains on, with the reviews applied."""
    from atlas_data.dataset.export import export_v2
    from atlas_data.dataset.reader import Dataset

    dataset, output = Dataset(arguments.folder), arguments.output
    episodes = [episode for episode in dataset.episodes if arguments.all or episode.is_usable]
    export_v2(dataset, episodes, output, _counter("exported", len(episodes)))
    text = f"{output} has {len(episodes)} episodes, as LeRobot v2.1"
    if left_out := len(dataset.episodes) - len(episodes):
        text += f"; {left_out} rejected or failed ones are left out, unless you add --all"
    report(arguments, {"dataset": str(output), "episodes": [e.index for e in episodes]}, text)


def _counter(verb: str, total: int) -> Callable[[int], None]:
    shown = time.monotonic()

    def show(done: int) -> None:
        nonlocal shown
        if time.monotonic() > shown + PROGRESS_PERIOD:
            shown = time.monotonic()
            progress(f"{verb} {done} of {total} episodes")

    return show


def _describe(finding: "DatasetFinding", rejected: bool) -> str:
    where = []
    if finding.episode is not None:
        where.append(f"episode {finding.episode}" + (" (rejected)" if rejected else ""))
    if finding.frame is not None:
        where.append(f"frame {finding.frame}")
    if finding.feature:
        where.append(finding.feature)
    return _printable(": ".join(filter(None, [", ".join(where), finding.kind, finding.detail])))


def _printable(line: str) -> str:
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in line)  # names are a stranger's
