"""An identification as plain data, for JSON."""

from collections.abc import Callable, Mapping
from typing import Any

from atlas_learn.identify.findings import SIGNED, UNITS, Findings, Identification
from atlas_learn.identify.fitting import Estimate


def interval(name: str, estimate: Estimate) -> tuple[float, float]:
    low = estimate.value - estimate.margin
    return low if name in SIGNED else max(low, 0.0), estimate.value + estimate.margin


def summary(result: Identification) -> dict[str, Any]:
    def by_part(read: Callable[[Findings], Mapping[str, Any]]) -> dict[str, Any]:
        """What belongs to the whole stands at the top, beside a mapping for each part."""
        parts = {part: dict(read(findings)) for part, findings in result.parts.items()}
        whole = parts.pop("", {})
        return parts | whole

    names = {name for findings in result.parts.values() for name in findings.estimates}
    return {
        "parameters": by_part(lambda findings: findings.values),
        "intervals": by_part(lambda f: {n: interval(n, e) for n, e in f.estimates.items()}),
        "undetermined": by_part(lambda findings: findings.undetermined),
        "units": {name: unit for name, unit in UNITS.items() if name in names},
        "fit": result.errors,
        "validation": result.validation or None,
        "notes": result.notes,
    }
