"""`atlas dataset`."""

import argparse
import time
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
    group = commands.add_parser("dataset", help="Check or review a LeRobot dataset.")
    actions = group.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for handler in (check, review):
        parser = add_command(actions, handler.__name__, handler)
        parser.add_argument("folder", type=Path, metavar="DIR")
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
    from atlas_data.dataset.check import DatasetFinding, check
    from atlas_data.dataset.reader import Dataset

    info, shown = layout.read_info(arguments.folder), time.monotonic()

    def show(done: int) -> None:
        nonlocal shown
        if time.monotonic() > shown + PROGRESS_PERIOD:
            shown = time.monotonic()
            progress(f"checked {done} of {info.total_episodes} episodes")

    try:
        dataset = Dataset(arguments.folder)
    except layout.DatasetError as error:
        findings, rejected = [DatasetFinding(error.kind, str(error))], []
    else:
        info, findings = dataset.info, check(dataset, show)
        rejected = [episode.index for episode in dataset.episodes if episode.rejected]
    data = {
        "episodes": info.total_episodes,
        "frames": info.total_frames,
        "rejected": rejected,
        "findings": [asdict(finding) for finding in findings],
    }
    lines = [_describe(finding, finding.episode in rejected) for finding in findings]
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


def _describe(finding: "DatasetFinding", rejected: bool) -> str:
    where = []
    if finding.episode is not None:
        where.append(f"episode {finding.episode}" + (" (rejected)" if rejected else ""))
    if finding.frame is not None:
        where.append(f"frame {finding.frame}")
    if finding.feature:
        where.append(finding.feature)
    line = ": ".join(filter(None, [", ".join(where), finding.kind, finding.detail]))
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in line)  # names are a stranger's
