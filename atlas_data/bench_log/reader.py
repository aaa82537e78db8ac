"""Reads a user's CSV log or bag of one motor or of several, into SI units at an even rate."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path

import numpy as np

from atlas_core.arrays import Floats
from atlas_core.errors import AtlasError, naming, unknown
from atlas_core.msgs import topics
from atlas_core.msgs.joint_order import arranged_state
from atlas_data.bench_log.column_names import QUANTITIES, ColumnName
from atlas_data.flight_log.reader import FlightLog, decode
from atlas_data.sheet import MAX_ROWS, Sheet

MIN_ROWS = 100
PERIODS = (5e-5, 0.0334)  # s
BRIDGED, BRIDGED_PERIODS = 0.02, 2.5  # a gap up to the longer of these is interpolated
MAX_REPEATS = 0.1  # of the rows may have the time of the row before
MAX_JOINTS = 50
MAX_SAMPLES = 12_000_000
SAY_UNIT = "State units in the header or by --column, as in 'time (ms)' and 'position (deg)'"


@dataclass(frozen=True)
class BenchLog:
    """The evenly sampled signals of each joint in a bench log."""

    path: Path
    period: float  # s
    joints: dict[str, dict[str, Floats]]  # by name, then by quantity; not-a-number in a gap

    def needing(self, quantity: str) -> "BenchLog":
        """Keep the joints that have this quantity. It is an error if none has."""
        joints = {name: joint for name, joint in self.joints.items() if quantity in joint}
        if not joints:
            raise AtlasError(f"{self.path}: {_lacks(quantity)}")
        return replace(self, joints=joints)


def read_bench_log(
    path: Path, named: Mapping[str, str] | None = None, joints: Sequence[str] = ()
) -> BenchLog:
    """Read a CSV log, and find its columns and their units from its header.

    `named` gives a quantity's column where the header does not say. `joints` are glob patterns.
    """
    for quantity in named or {}:
        if quantity not in QUANTITIES:
            raise AtlasError("--column: " + unknown("quantity", quantity, QUANTITIES))
    given = {quantity: ColumnName.of(text) for quantity, text in (named or {}).items()}

    def is_time(cell: str) -> bool:
        name = ColumnName.of(cell)
        return name.words == given["time"].words if "time" in given else name.quantity == "time"

    sheet = Sheet(path, is_time, "the time (see --column time=NAME)")
    with naming(path):
        columns = _chosen(_columns(sheet.header, given), joints)
        sizes = [name.size(key[1], sheet.units[i]) for key, (i, name) in columns.items()]
        _check_size(len(sheet.lines), len(columns))
    values = sheet.numbers([i for i, _ in columns.values()])
    values *= np.array(sizes)[:, None]
    series = dict(zip(columns, values, strict=True))
    time, headings = (
        series.pop(("", "time")),
        {key: name.text for key, (_, name) in columns.items()},
    )
    return _evenly_sampled(path, time, series, headings, lambda row: f"line {sheet.lines[row]}")


def bench_log_of_bag(bag: FlightLog, joints: Sequence[str] = ()) -> BenchLog:
    """Read the positions and efforts in a bag's joint states. `joints` are glob patterns."""
    with naming(bag.path):
        names = tuple(_matching(bag.joints, joints))
        rows = []
        for entry in bag.entries([topics.JOINT_STATES.name]):
            state = arranged_state(decode(topics.JOINT_STATES, entry), names)
            rows.append(np.r_[state.stamp, state.position, state.torque])
            if len(rows) > MAX_ROWS:
                raise AtlasError(f"over the limit of {MAX_ROWS} joint states")
            _check_size(len(rows), len(rows[0]))
        time, *values = np.transpose(rows)
        if not np.nan_to_num(values[len(names) :]).any():
            raise AtlasError("its joint states have no efforts, which a fit needs")
    keys = [(name, quantity) for quantity in ("position", "torque") for name in names]
    series, headings = dict(zip(keys, values, strict=True)), {key: " ".join(key) for key in keys}
    return _evenly_sampled(bag.path, time, series, headings, lambda row: f"message {row + 1}")


def _evenly_sampled(
    path: Path,
    time: Floats,
    series: Mapping[tuple[str, str], Floats],
    headings: Mapping[tuple[str, str], str],
    place: Callable[[int], str],
) -> BenchLog:
    """`series` go by joint and quantity. `place` says where a row is in the file."""
    rows, period = _rows_in_order(path, time, place)
    time = time[rows] - time[rows[0]]
    grid = period * np.arange(round(time[-1] / period) + 1)
    with naming(path):
        _check_size(len(grid), len(series) + 1)
    log = BenchLog(path, period, {})
    for (joint, quantity), column in series.items():
        if np.isfinite(column[rows]).sum() >= MIN_ROWS:
            even = _resampled(time, column[rows], grid, is_angle=quantity == "position")
            log.joints.setdefault(joint, {})[quantity] = even
        elif quantity != "velocity":
            name = headings[joint, quantity]
            raise AtlasError(f"{path}: fewer than {MIN_ROWS} numbers under {name!r}")
    for quantities in log.joints.values():
        _check_speed(log, quantities)
    return log


Columns = dict[tuple[str, str], tuple[int, ColumnName]]  # by joint and quantity


def _columns(header: list[str], given: Mapping[str, ColumnName]) -> Columns:
    names = [ColumnName.of(text) for text in header]
    found: list[tuple[str, int, ColumnName]] = []
    for quantity, wanted in given.items():
        if not (matches := [i for i, name in enumerate(names) if name.words == wanted.words]):
            raise AtlasError(unknown("column", wanted.text, header))
        found += [
            (quantity, i, replace(names[i], unit=wanted.unit or names[i].unit)) for i in matches
        ]
    taken = {i for _, i, _ in found}
    for i, name in enumerate(names):
        if name.quantity and name.quantity not in given and i not in taken:
            found.append((name.quantity, i, name))
    positions = [name for quantity, _, name in found if quantity == "position"]
    if not positions:
        raise AtlasError(f"{_lacks('position')}. The header has: {', '.join(header)[:300]}")
    columns: Columns = {}
    for quantity, i, name in found:
        alone = len(positions) == 1 and sum(other == quantity for other, _, _ in found) == 1
        is_its = len(positions) == 1 and name.joint == positions[0].joint
        key = "" if quantity == "time" or alone or is_its else name.joint, quantity
        if key in columns:
            both = f"{columns[key][1].text!r} and {name.text!r}"
            raise AtlasError(f"both {both} are a {quantity}; choose by --column {quantity}=NAME")
        columns[key] = i, name
    return columns


def _chosen(columns: Columns, patterns: Sequence[str]) -> Columns:
    chosen = _matching([joint for joint, quantity in columns if quantity == "position"], patterns)
    return {key: column for key, column in columns.items() if key[0] in chosen or key[1] == "time"}


def _matching(joints: Sequence[str], patterns: Sequence[str]) -> list[str]:
    chosen = set() if patterns else set(joints)
    for pattern in patterns:
        if not (matches := {name for name in joints if fnmatchcase(name.lower(), pattern.lower())}):
            raise AtlasError(unknown("joint", pattern, filter(None, joints)))
        chosen |= matches
    if len(chosen) > MAX_JOINTS:
        raise AtlasError(f"more than the limit of {MAX_JOINTS} joints; choose some by --joints")
    return [name for name in joints if name in chosen]


def _check_size(rows: int, columns: int) -> None:
    """Blank cells and gaps in time take no room in a file, but they do in memory."""
    if rows * columns > MAX_SAMPLES:
        raise AtlasError(
            f"{columns} columns of {rows} samples, gaps included, are over the limit of "
            f"{MAX_SAMPLES} in all; choose some by --joints"
        )


def _lacks(quantity: str) -> str:
    return f"no column is known to be the {quantity}; name it by --column {quantity}=NAME"


def _rows_in_order(
    path: Path, time: Floats, place: Callable[[int], str]
) -> tuple[list[int], float]:
    """The rows to use, and their usual interval. The newest may come first."""
    if len(time) < MIN_ROWS:
        raise AtlasError(f"{path}: {len(time)} rows of numbers; a fit needs {MIN_ROWS}")
    rows = np.arange(len(time))[:: -1 if np.median(np.diff(time)) < 0 else 1]
    steps = np.diff(time[rows])
    if (back := np.flatnonzero(~(steps >= 0))).size:
        where = place(rows[back[0] + 1])
        raise AtlasError(f"{path}, {where}: time goes back; a file holds one run, in order")
    if (steps == 0).mean() > MAX_REPEATS:
        raise AtlasError(f"{path}: many rows have the same time; save it with more digits")
    period = float(np.median(steps[steps > 0]))
    if not PERIODS[0] <= period <= PERIODS[1]:
        rates = f"{1 / PERIODS[1]:.0f} to {1 / PERIODS[0]:.0f} Hz"
        raise AtlasError(f"{path}: a row every {period:.3g} s is not {rates}. {SAY_UNIT}")
    if steps.sum() > MAX_ROWS * period:
        where = place(rows[steps.argmax() + 1])
        raise AtlasError(f"{path}, {where}: time leaps by {steps.max():.3g} s")
    return rows[np.append(True, steps > 0)].tolist(), period


def _resampled(time: Floats, values: Floats, grid: Floats, *, is_angle: bool) -> Floats:
    time, values, period = time[np.isfinite(values)], values[np.isfinite(values)], grid[1]
    if is_angle and 6 < np.ptp(values) < 6.3:  # an encoder that wraps round
        values = np.unwrap(values)
    after = np.clip(np.searchsorted(time, grid), 1, len(time) - 1)
    known = time[after] - time[after - 1] <= max(BRIDGED, BRIDGED_PERIODS * period)
    known &= (grid > time[0] - period / 2) & (grid < time[-1] + period / 2)
    return np.where(known, np.interp(grid, time, values), np.nan)


def _check_speed(log: BenchLog, joint: Mapping[str, Floats]) -> None:
    """A velocity is not needed, but it shows up a unit that the header has kept quiet about."""
    if "velocity" not in joint:
        return
    span = max(round(0.05 / log.period), 1)
    moved = joint["position"][span:] - joint["position"][:-span]
    covered = np.convolve(joint["velocity"][1:], np.full(span, log.period), "valid")
    both = np.isfinite(moved + covered)
    if both.any() and np.ptp(joint["position"][span:][both]) > 0.05:
        ratio = moved[both] @ covered[both] / (moved[both] @ moved[both])
        if not 0.5 < ratio < 2:
            raise AtlasError(
                f"{log.path}: the velocity is {ratio:.3g} times the position's rate. {SAY_UNIT}"
            )
