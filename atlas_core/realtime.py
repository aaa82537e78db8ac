"""Asking Linux for steady timing."""

import ctypes
import gc
import os
import signal

MCL_CURRENT, MCL_FUTURE, MCL_ONFAULT = 1, 2, 4
PR_SET_PDEATHSIG = 1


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
