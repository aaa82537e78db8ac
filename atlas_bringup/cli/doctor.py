"""`atlas doctor`."""

import argparse
from dataclasses import asdict

from atlas_bringup.cli.common import Commands, add_command, report
from atlas_stack.doctor import CHECKS


def register(commands: Commands) -> None:
    """Add `atlas doctor` to the parser."""
    add_command(commands, "doctor", doctor)


def doctor(arguments: argparse.Namespace) -> int:
    """Check ROS, rendering, ONNX providers, real-time privileges and timer jitter."""
    findings = [finding for check in CHECKS for finding in check()]
    lines = []
    for finding in findings:
        lines.append(f"{finding.verdict:8}{finding.check:10} {finding.found}")
        if finding.remedy:
            lines.append(f"{'':19}to mend it: {finding.remedy}")
    report(arguments, {"findings": [asdict(finding) for finding in findings]}, "\n".join(lines))
    return any(finding.verdict == "failed" for finding in findings)
