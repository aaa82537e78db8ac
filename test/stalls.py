"""A live test is run again if it failed while the machine itself stood still.

A virtual machine's CPU can be taken away for longer than the stack's timeouts, which then rightly
raise faults. Run as a program, this file prints each such stall until it or its input ends.
"""

import os
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress

PRIORITY = 60  # above every node, so that one which hogs a CPU is not excused
PERIOD, STALL = 0.01, 0.04  # s; an offer expires once its successor is this late


class MachineStalled(AssertionError):
    pass


@contextmanager
def blaming_stalls():
    """Turns a failure into `MachineStalled`, if a CPU stood still meanwhile."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-S", __file__], **pipes) as sentinel:
        try:
            yield sentinel
        except Exception as error:
            sentinel.kill()
            if stalls := [float(line) for line in sentinel.stdout]:
                raise MachineStalled(f"a CPU stood still for {max(stalls):.3f} s") from error
            raise
        finally:
            sentinel.kill()


def watch(cpu):
    os.sched_setaffinity(0, {cpu})
    with suppress(OSError):
        os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(PRIORITY))
    before = time.monotonic()
    while True:
        time.sleep(PERIOD)
        now = time.monotonic()
        if now - before > STALL:
            os.write(1, f"{now - before:.3f}\n".encode())
        before = now


if __name__ == "__main__":
    for cpu in os.sched_getaffinity(0):
        threading.Thread(target=watch, args=[cpu], daemon=True).start()
    sys.stdin.read()
