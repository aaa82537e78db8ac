"""How soon Ctrl-C ends `atlas up` and all its nodes, also when one of them is frozen."""

import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from rig import drive, show

from atlas_bringup.cli.common import connected
from atlas_core.realtime import end_with_parent
from atlas_stack.options import Options

RUNS = 3


def time_to_end(*, frozen: bool) -> float:
    """In seconds, from a Ctrl-C in the middle of a walk."""
    options = Options(namespace=f"bench_{os.getpid()}")
    command = [sys.executable, "-m", "atlas_bringup.cli", "up", "--namespace", options.namespace]
    with tempfile.TemporaryDirectory() as logs:
        runner = subprocess.Popen(
            [*command, "--logs", logs], stderr=subprocess.DEVNULL, preexec_fn=end_with_parent
        )
        with connected(options, timeout=60) as client:
            client.start("walk")
            drive(client, (0.5, 0.0, 0.0), 2.0)
        nodes = Path(f"/proc/{runner.pid}/task/{runner.pid}/children").read_text().split()
        if frozen:
            os.kill(int(nodes[0]), signal.SIGSTOP)
        started = time.monotonic()
        runner.send_signal(signal.SIGINT)
        runner.wait()
        elapsed = time.monotonic() - started
    if any(Path("/proc", node).exists() for node in nodes):
        sys.exit("a node outlived `atlas up`")
    return elapsed


if __name__ == "__main__":
    for label, frozen in (("Ctrl-C, at worst", False), ("    with a node frozen", True)):
        show(label, max(time_to_end(frozen=frozen) for _ in range(RUNS)), "s", 3)
