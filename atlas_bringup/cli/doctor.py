"""`atlas doctor`."""

import argparse
from collections.abc import Iterator
from dataclasses import asdict

from atlas_bringup.cli.common import Commands, add_command, progress, report
from atlas_core.errors import missing_extra
from atlas_stack.doctor import CHECKS, Diagnosis


def register(commands: Commands) -> None:
    """Add `atlas doctor` to the parser."""
    add = add_command(commands, "doctor", doctor).add_argument
    add("--gpu", action="store_true", help="also run every CUDA path beside the CPU, and time it")


def doctor(arguments: argparse.Namespace) -> int:
    """Check ROS, rendering, ONNX providers, real-time privileges and timer jitter."""
    findings = [finding for check in CHECKS for finding in check()]
    if arguments.gpu:
        findings += _gpu_findings()
    lines = []
    for finding in findings:
        lines.append(f"{finding.verdict:8}{finding.check:10} {finding.found}")
        if finding.remedy:
            lines.append(f"{'':19}to mend it: {finding.remedy}")
    report(arguments, {"findings": [asdict(finding) for finding in findings]}, "\n".join(lines))
    return any(finding.verdict == "failed" for finding in findings)


def _gpu_findings() -> Iterator[Diagnosis]:
    try:
        from atlas_learn import gpu_checks
    except ModuleNotFoundError:
        raise missing_extra("--gpu", "train") from None
    for name in gpu_checks.CHECKS:
        progress(f"checking {name} on the GPU")
        yield gpu_checks.diagnose(name)
