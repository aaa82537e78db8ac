"""The answer of one check."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any


class Verdict(StrEnum):
    PASS = "pass"
    WARN = "warn"
    FAIL = "fail"
    SKIP = "skip"


@dataclass(frozen=True)
class Finding:
    verdict: Verdict
    summary: str
    figures: dict[str, Any] = field(default_factory=dict)


def judged(
    failures: Sequence[str], doubts: Sequence[str], otherwise: str, **figures: Any
) -> Finding:
    verdict = Verdict.FAIL if failures else Verdict.WARN if doubts else Verdict.PASS
    return Finding(verdict, "; ".join([*failures, *doubts]) or otherwise, figures)
