"""Rehearses a motion in a process of its own, for the console, whose loop must not wait."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from atlas_captain.client import Client
from atlas_captain.playback import MotionSource, RehearsedMotion
from atlas_core.errors import AtlasError
from atlas_data.motion import read_motion

POLL_PERIOD, TIMEOUT = 0.1, 900.0  # s
NICENESS = 10  # so that the control loops keep their cores


def rehearse_apart(source: MotionSource, client: Client) -> RehearsedMotion:
    """Wait on the client's clock for `atlas_eval.rehearsal`. An interruption ends the process."""
    with tempfile.TemporaryDirectory() as folder:
        results = motion_file, verdict_file = f"{folder}/motion.npz", f"{folder}/verdict.json"
        request = [source.model_dump_json(), json.dumps(client.stack_files()), *results]
        with subprocess.Popen([sys.executable, "-m", "atlas_eval.rehearsal", *request]) as process:
            try:
                os.setpriority(os.PRIO_PROCESS, process.pid, NICENESS)
                deadline = time.monotonic() + TIMEOUT
                while process.poll() is None:
                    if time.monotonic() > deadline:
                        raise AtlasError(f"the rehearsal took over {TIMEOUT:g} s; play less of it")
                    client.sleep(POLL_PERIOD)
            finally:
                process.kill()
        if process.returncode:
            raise AtlasError(f"the rehearsal's process ended with status {process.returncode}")
        verdict = json.loads(Path(verdict_file).read_text())
        if "refusal" in verdict:
            raise AtlasError(verdict["refusal"])
        return RehearsedMotion(read_motion(Path(motion_file)), **verdict)
