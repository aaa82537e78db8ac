"""Asking Linux for steady timing."""

import ctypes
import gc
import os
import signal
import time
from pathlib import Path

MCL_CURRENT, MCL_FUTURE, MCL_ONFAULT = 1, 2, 4
PR_SET_PDEATHSIG = 1
IDLE_PERIOD = 0.25  # s over which idle time is measured; Linux counts it in hundredths
SPARE_CORES = 0.1  # with fewer idle, some process is probably waiting for a CPU


def end_with_parent() -> None:
    """Have the kernel send this process SIGTERM when its parent ends, however that happens."""
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGTERM)


def enter_real_time(priority: int, cpus: set[int]) -> dict[str, str]:
    """Do what is allowed for this process, once it is set up. Returns how each step went."""
    gc.collect()
    gc.freeze()
    gc.disable()  # the loops make no reference cycles, so counting frees everything
    outcome = {"scheduler": f"SCHED_FIFO {priority}", "memory": "locked", "cpus": "any"}
    # Code that has not run yet is read in now, so that no tick ever waits for the disk.
    lock = ctypes.CDLL(None).mlockall
    if lock(MCL_CURRENT) != 0 or lock(MCL_FUTURE | MCL_ONFAULT) != 0:
        outcome["memory"] = "not allowed"
    threads = [int(name) for name in os.listdir("/proc/self/task")]  # DDS receives on its own
    try:
        for thread in threads:
            os.sched_setscheduler(thread, os.SCHED_FIFO, os.sched_param(priority))
    except OSError:
        outcome["scheduler"] = "not allowed"
    if cpus:
        try:
            for thread in threads:
                os.sched_setaffinity(thread, cpus)
            outcome["cpus"] = ",".join(map(str, sorted(cpus)))
        except OSError:
            outcome["cpus"] = "not allowed"
    return outcome


class PriorityBackoff:
    """Makes a real-time thread an ordinary one for as long as the CPUs have no idle time.

    It then shares them with the processes that it would starve, and so does less work itself.
    """

    def __init__(self) -> None:
        self._granted = os.sched_getscheduler(0), os.sched_getparam(0)
        self._last = time.monotonic(), idle_seconds()

    def step(self, now: float) -> None:
        """`now` is monotonic."""
        then, before = self._last
        if self._granted[0] != os.SCHED_FIFO or now - then < IDLE_PERIOD:
            return
        idle = idle_seconds()
        self._last = now, idle
        is_spare = idle - before > SPARE_CORES * (now - then)
        os.sched_setscheduler(
            0, *self._granted if is_spare else (os.SCHED_OTHER, os.sched_param(0))
        )


def idle_seconds() -> float:
    """Since the computer started, summed over the CPUs that this process may use."""
    ours = {f"cpu{number}" for number in os.sched_getaffinity(0)}
    rows = map(str.split, Path("/proc/stat").read_text().splitlines())
    ticks = sum(int(row[4]) + int(row[5]) for row in rows if row[0] in ours)  # idle and iowait
    return ticks / os.sysconf("SC_CLK_TCK")
