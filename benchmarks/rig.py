"""What the benchmarks share: a live stack, its cost, and figures beside their limits."""

import argparse
import os
import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from atlas_bringup.cli.common import connected
from atlas_bringup.runner import Runner
from atlas_captain.client import Client
from atlas_core.arrays import Floats
from atlas_core.msgs import topics
from atlas_core.msgs.types import Status
from atlas_data.flight_log.reader import FlightLog
from atlas_data.flight_log.summary import LogSummary
from atlas_stack.options import Options


@contextmanager
def live_stack(options: Options) -> Iterator[tuple[Runner, Client]]:
    options = replace(options, namespace=f"bench_{os.getpid()}")
    with Runner(options, quiet=True) as runner, connected(options, timeout=60) as client:
        before = cpu_ticks()
        yield runner, client
        spent = cpu_ticks() - before
    print(f"(the host kept {spent[-1] / spent.sum():.1%} of this machine's time for others)")


def add_beside(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--beside",
        type=lambda text: Path(text).resolve(),
        metavar="CHECKOUT",
        help="of an earlier release, to compare with",
    )


def environment_of(checkout: Path) -> dict[str, str]:
    return {**os.environ, "PYTHONPATH": str(checkout)}


def figures_of(checkout: Path, script: str, *arguments: str) -> dict[str, float]:
    """Run another checkout's benchmark, and return what it gave to `show`."""
    command = [sys.executable, f"benchmarks/{script}.py", *arguments]
    printed = subprocess.check_output(
        command, cwd=checkout, env=environment_of(checkout), text=True
    )
    return {name: float(value) for name, value in re.findall(r"(?m)^(\S.*?)  +([\d.]+) ", printed)}


def cpu_ticks() -> Floats:
    """The machine's time so far by kind. The last is what a virtual machine's host has taken."""
    return np.array(Path("/proc/stat").read_text().split()[1:9], float)


def drive(client: Client, velocity: Sequence[float], seconds: float) -> None:
    end = time.monotonic() + seconds
    while (left := end - time.monotonic()) > 0:
        client.drive(velocity)
        time.sleep(min(left, 0.1))


def cpu_seconds(pid: int) -> float:
    """Of all the process's threads."""
    threads = Path(f"/proc/{pid}/task").glob("*/schedstat")
    return sum(int(path.read_text().split()[0]) for path in threads) / 1e9


def cores_used(pids: Mapping[str, int], work: Callable[[], None]) -> dict[str, float]:
    before, started = {name: cpu_seconds(pid) for name, pid in pids.items()}, time.monotonic()
    work()
    elapsed = time.monotonic() - started
    return {name: (cpu_seconds(pid) - before[name]) / elapsed for name, pid in pids.items()}


def resident_megabytes(pid: int) -> float:
    """Without mapped files, whose pages the system may take back and so hide a leak."""
    _, resident, shared, *_ = map(int, Path(f"/proc/{pid}/statm").read_text().split())
    return (resident - shared) * os.sysconf("SC_PAGE_SIZE") / 1e6


def show(name: str, value: float, unit: str, limit: float, *, at_least: bool = False) -> None:
    met = value >= limit if at_least else value <= limit
    ratio = f"{value / limit:5.2f} of" if limit else "        "
    bound = f"{'at least' if at_least else 'at most'} {limit:.4g}"
    print(
        f"{name:36}{value:9.4g} {unit:12}{ratio} {bound:18}{'met' if met else 'MISSED'}", flush=True
    )


def show_rates(
    rates: Mapping[str, float], first: Mapping[str, Status], last: Mapping[str, Status]
) -> None:
    """Between two reports of the nodes, with what went wrong."""
    for node, rate in rates.items():
        ticks, late, uptime = (
            float(last[node].values[key]) - float(first[node].values[key])
            for key in ("ticks", "late_ticks", "uptime")
        )
        show(f"{node}: rate", ticks / uptime, "Hz", 0.99 * rate, at_least=True)
        show(f"{node}: late ticks", 100 * late / ticks, "%", 0.1)
    show("faults, falls included", len(last["controller"].faults), "", 0)
    show("watchdog trips", int(last["sim"].values["watchdog_trips"]), "", 0)


def show_cores(cores: Mapping[str, float], limit: float) -> None:
    show("whole stack's CPU", sum(cores.values()), "cores", limit)
    print("   ", ", ".join(f"{name} {share:.2f}" for name, share in cores.items()))


def show_latency(logs: Path) -> None:
    delays = LogSummary(FlightLog(logs)).figures()["latencies"][topics.JOINT_COMMAND.name]
    show("state to command, 99th percentile", delays["p99_ms"], "ms", 2)
