"""Checks of the machine that Atlas is to run on, each with its remedy."""

import importlib.util
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from atlas_core.errors import AtlasError, install_command
from atlas_core.realtime import enter_real_time
from atlas_core.ros.dds_profile import check_discovery
from atlas_sim.gl import working_backend

PERIOD, TICKS = 0.002, 1000  # s, of the loop whose jitter is measured
JITTER_LIMIT = 0.0005  # s at the 99th percentile
LIMITS_FILE = "/etc/security/limits.d/atlas.conf"


@dataclass(frozen=True)
class Diagnosis:
    """The result of one check of the machine."""

    check: str
    verdict: Literal["ok", "warning", "failed"]  # only what stops a simulated run has failed
    found: str
    remedy: str = ""


def check_ros() -> list[Diagnosis]:
    """Whether a ROS node starts."""
    if os.environ.get("ROS_DISTRO") and importlib.util.find_spec("ros_wheels_bootstrapper"):
        remedy = "use a shell without ROS sourced, or an environment without the 'ros' extra"
        return [
            Diagnosis("ros", "failed", "the pip build of ROS is mixed with a sourced one", remedy)
        ]
    try:
        check_discovery("localhost")
    except AtlasError as error:
        found, _, remedy = str(error).partition(": ")
        return [Diagnosis("ros", "failed", found, remedy)]
    probe = _python(
        "from atlas_core.ros.dds_profile import limit_discovery; limit_discovery('localhost');"
        "from atlas_core.ros.transport import RosBus; RosBus('doctor').close();"
        "import rclpy; print(rclpy.get_rmw_implementation_identifier())"
    )
    if probe.returncode:
        remedy = f"source your ROS installation, or run `{install_command('ros')}`"
        return [Diagnosis("ros", "failed", _last_line(probe), remedy)]
    domain = os.environ.get("ROS_DOMAIN_ID", "0")
    return [Diagnosis("ros", "ok", f"{probe.stdout.strip()}, domain {domain}")]


def check_rendering() -> list[Diagnosis]:
    """Whether MuJoCo can render without a display."""
    if backend := working_backend():
        return [Diagnosis("gl", "ok", f"videos render with {backend}")]
    return [Diagnosis("gl", "warning", "neither EGL nor OSMesa works", "apt install libosmesa6")]


def check_providers() -> list[Diagnosis]:
    """Which execution providers onnxruntime has."""
    probe = _python("import onnxruntime; print(*onnxruntime.get_available_providers())")
    if probe.returncode:
        remedy = "uninstall both onnxruntime and onnxruntime-gpu, then install one of them"
        return [Diagnosis("providers", "failed", _last_line(probe), remedy)]
    if "CUDAExecutionProvider" in probe.stdout:
        return [
            Diagnosis("providers", "ok", "cpu, cuda; `atlas up --provider cuda --check` loads it")
        ]
    return [Diagnosis("providers", "ok", "cpu; for cuda, swap in onnxruntime-gpu[cuda,cudnn]")]


def check_timing() -> list[Diagnosis]:
    """Whether real-time scheduling is allowed, and how much a timer jitters."""
    probe = _python(f"from {__name__} import time_a_loop; time_a_loop()")
    if probe.returncode:
        return [Diagnosis("jitter", "warning", _last_line(probe), "real time needs Linux")]
    granted, jitter = json.loads(probe.stdout)
    diagnoses = []
    for name, limit in (("scheduler", "rtprio 50"), ("memory", "memlock unlimited")):
        remedy = f"put 'YOUR_USER - {limit}' in {LIMITS_FILE}, and log in again"
        refused = granted[name] == "not allowed"
        diagnoses.append(
            Diagnosis(name, "warning" if refused else "ok", granted[name], remedy * refused)
        )
    remedy = "close other programs, choose the performance governor, or boot a PREEMPT_RT kernel"
    found, shaky = f"99% of wake-ups are within {jitter * 1e3:.2f} ms", jitter > JITTER_LIMIT
    return [*diagnoses, Diagnosis("jitter", "warning" if shaky else "ok", found, remedy * shaky)]


def time_a_loop() -> None:
    """Runs in a process of its own, which takes the privileges that the controller would."""
    granted, start, delays = enter_real_time(1, set()), time.monotonic(), []
    for tick in range(1, TICKS + 1):
        deadline = start + tick * PERIOD
        time.sleep(max(deadline - time.monotonic(), 0))
        delays.append(time.monotonic() - deadline)
    print(json.dumps([granted, sorted(delays)[int(0.99 * TICKS)]]))


def _python(code: str) -> "subprocess.CompletedProcess[str]":
    """What is checked may crash, so it runs apart."""
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)


def _last_line(probe: "subprocess.CompletedProcess[str]") -> str:
    return probe.stderr.strip().rpartition("\n")[2] or f"it ended with status {probe.returncode}"


CHECKS: tuple[Callable[[], list[Diagnosis]], ...] = (
    check_ros,
    check_rendering,
    check_providers,
    check_timing,
)
