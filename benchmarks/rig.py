"""What the benchmarks share: a live stack, its cost, and figures beside their limits."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from atlas_bringup.cli.common import connected
from atlas_bringup.runner import Runner
from atlas_captain.client import Client
from atlas_core.arrays import Floats
from atlas_stack.options import Options


@contextmanager
def live_stack(options: Options) -> Iterator[tuple[Runner, Client]]:
    options = replace(options, namespace=f"bench_{os.getpid()}")
    with Runner(options, quiet=True) as runner, connected(options, timeout=60) as client:
        before = cpu_ticks()
        yield runner, client
        spent = cpu_ticks() - before
    print(f"(the host kept {spent[-1] / spent.sum():.1%} of this machine's time for others)")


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


def resident_megabytes(pid: int) -> float:
    pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE") / 1e6


def show(name: str, value: float, unit: str, limit: float, *, at_least: bool = False) -> None:
    met = value >= limit if at_least else value <= limit
    ratio = f"{value / limit:5.2f} of" if limit else "        "
    bound = f"{'at least' if at_least else 'at most'} {limit:.4g}"
    print(
        f"{name:36}{value:9.4g} {unit:12}{ratio} {bound:18}{'met' if met else 'MISSED'}", flush=True
    )
