"""The result of one check."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any


class Verdict(StrEnum):
    """How a check ended. Only `FAIL` makes `atlas check` fail."""

    PASS = "pass"
    WARN = "warn"
    FAIL = "fail"
    SKIP = "skip"


@dataclass(frozen=True)
class CheckResult:
    """A check's verdict, a sentence that explains it, and the figures for `--json`."""

    verdict: Verdict
    summary: str
    figures: dict[str, Any] = field(default_factory=dict)


def verdict_from(
    failures: Sequence[str], warnings: Sequence[str], otherwise: str, **figures: Any
) -> CheckResult:
    """Fail on any failure, else warn on any warning, else pass with `otherwise` as the summary."""
    verdict = Verdict.FAIL if failures else Verdict.WARN if warnings else Verdict.PASS
    return CheckResult(verdict, "; ".join([*failures, *warnings]) or otherwise, figures)
