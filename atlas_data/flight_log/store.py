"""The folder of all runs: finding them, and keeping their total under a cap."""

import os
import re
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from atlas_core.errors import AtlasError
from atlas_data.flight_log.bag_index import write_bag_index
from atlas_data.flight_log.segment import read_run
from atlas_data.locking import locked

RUN_NAME = re.compile(r"\d{4}-\d\d-\d\dT\d\d-\d\d-\d\d\.\d{6}Z")
SEGMENT_NAME = re.compile(r"segment_\d{6}\.mcap")


def logs_folder(option: str = "") -> Path:
    """The folder of all runs: the one given, or else `atlas/logs` in the XDG state folder."""
    if option:
        return Path(os.path.expanduser(option)).absolute()
    state = Path(os.environ.get("XDG_STATE_HOME", ""))
    return (state if state.is_absolute() else Path.home() / ".local/state") / "atlas/logs"


def new_run_name() -> str:
    """Name a run's folder after the time in UTC, so that names sort by age all year."""
    return f"{datetime.now(UTC):%Y-%m-%dT%H-%M-%S.%fZ}"


def segment_name(number: int) -> str:
    """The file name of a run's segment of this number."""
    return f"segment_{number:06}.mcap"


def runs(root: Path) -> list[Path]:
    """List the runs' folders, oldest first."""
    return [path for path in _named(root, RUN_NAME) if os.path.isdir(path)]


def segments(folder: Path) -> list[Path]:
    """List a run's segment files, oldest first."""
    return [path for path in _named(folder, SEGMENT_NAME) if os.path.isfile(path)]


def prune(root: Path, limit: int, own: Path) -> None:
    """Delete the oldest segments until at most `limit` bytes are left.

    `own` is the caller's run, with no segment open. Other recorders' runs are left to them.
    """
    # Our own goes last even if the clock was wrong when it began.
    folders = [folder for folder in runs(root) if folder != own and not folder.is_symlink()]
    sizes = {folder: _sizes(folder) for folder in [*folders, own]}
    excess = sum(sum(run.values()) for run in sizes.values()) - limit
    for folder, run in sizes.items():
        if excess <= 0:
            return
        with suppress(OSError, AtlasError), locked(folder) as free:
            if not run or not (free or folder == own):
                continue
            for path, size in run.items():
                if excess > 0 and _is_ours(path):
                    path.unlink()
                    excess -= size
            write_bag_index(folder, segments(folder))
            if folder != own:
                folder.rmdir()  # which fails, as it should, if anything is left in it


def _sizes(folder: Path) -> dict[Path, int]:
    sizes = {}
    for path in segments(folder):
        with suppress(OSError):  # another recorder may be deleting it
            sizes[path] = path.lstat().st_size
    return sizes


def _is_ours(path: Path) -> bool:
    """A segment's name is not proof enough to delete a file."""
    try:
        read_run(path)
    except AtlasError:
        return False
    return not path.is_symlink()


def _named(folder: Path, pattern: re.Pattern[str]) -> list[Path]:
    try:
        return [folder / name for name in sorted(os.listdir(folder)) if pattern.fullmatch(name)]
    except OSError:
        return []
