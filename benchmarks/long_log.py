"""The cost of reporting on a long flight log, beside one of a tenth its length."""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from rig import add_beside, drive, environment_of, live_stack, show

from atlas_data.flight_log.format import RECORDED, LogEntry, typestore
from atlas_data.flight_log.reader import STAMP, FlightLog, stamp_of
from atlas_data.flight_log.writer import LogWriter
from atlas_stack.options import Options

SECOND = 10**9  # ns
LOOP = 2  # s of the walk that are repeated


def recorded_walk(folder: Path) -> FlightLog:
    with live_stack(Options(logs=str(folder))) as (_, client):
        client.start("walk")
        drive(client, (0.5, 0.0, 0.0), LOOP + 4)
    return FlightLog(folder)


def later(entry: LogEntry, shift: int) -> LogEntry:
    data, (_, fields) = entry.data, typestore().fielddefs[RECORDED[entry.topic].codec.ros_type]
    if fields[0][0] == "header":
        stamp = STAMP.pack(*divmod(stamp_of(entry) + shift, SECOND))
        data = data[:4] + stamp[4:] + data[STAMP.size :]
    return LogEntry(entry.received + shift, entry.sent + shift, entry.topic, data)


def repeated(log: FlightLog, seconds: float, root: Path) -> LogWriter:
    entries = list(log.entries())
    end = entries[-1].received - 2 * SECOND  # before the nodes ended
    loop = [entry for entry in entries if end - LOOP * SECOND <= entry.received < end]
    writer = LogWriter(root, log.run)
    for start in range(0, round(seconds), LOOP):
        writer.write(start, [later(entry, start * SECOND) for entry in loop])
    writer.close()
    if writer.problem:
        raise SystemExit(writer.problem)
    return writer


def report_cost(folder: Path, checkout: Path) -> tuple[float, float]:
    """Seconds of CPU, and peak memory in MiB."""
    command = [sys.executable, "-m", "atlas_bringup.cli", "log", "report", str(folder)]
    quiet, variables = subprocess.DEVNULL, environment_of(checkout)
    with subprocess.Popen(
        command, cwd=folder, env=variables, stdout=quiet, stderr=quiet
    ) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit("`atlas log report` failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=5.0, help="of the long log")
    add_beside(parser)
    arguments, costs = parser.parse_args(), []
    longest = 60 * arguments.minutes
    with tempfile.TemporaryDirectory() as folder:
        walk = recorded_walk(Path(folder, "walk"))
        for name, seconds in (("short", longest / 10), ("long", longest)):
            log = repeated(walk, seconds, Path(folder, name))
            costs.append(cost := report_cost(log.folder, Path(__file__).resolve().parents[1]))
            print(f"{seconds:g} s, {log.written} messages: {cost[0]:.1f} s, {cost[1]:.0f} MiB")
        if arguments.beside:
            theirs = report_cost(log.folder, arguments.beside)[0]
            show("time, beside a fifth of theirs", cost[0], "s", theirs / 5)
    (short_time, short_memory), (long_time, long_memory) = costs
    show("time for ten times the log", long_time / short_time, "times", 10)
    show("memory for ten times the log", long_memory / short_memory, "times", 2)


if __name__ == "__main__":
    main()
