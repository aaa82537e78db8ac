"""The result of an identification: the parameters that a log determined, and the others."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from atlas_core.arrays import Floats
from atlas_learn.identify.fitting import Estimate, values_of

SMALL_LOAD_FRICTION = 0.01
UNITS = {
    "inertia": "kg·m²",
    "armature": "kg·m²",
    "mass_arm": "kg·m",
    "zero_angle": "rad",
    "friction": "N·m",
    "damping": "N·m·s/rad",
    "load_friction": "",
    "torque_constant_ratio": "",
    "load": "N·m",
    "load_slope": "N·m/rad",
    "peak_torque": "N·m",
    "stall_torque": "N·m",
    "no_load_speed": "rad/s",
    "continuous_torque": "N·m",
    "thermal_time": "s",
    "latency": "s",
}
RATIO = "torque_constant_ratio"
MECHANICS = (RATIO, "armature", "friction", "damping", "load_friction")
SPEED_LIMIT = ("no_load_speed", "stall_torque")
THERMAL = ("continuous_torque", "thermal_time")
SIGNED = ("zero_angle", "load", "load_slope")


@dataclass
class Parameters:
    """The estimates for one actuator type or joint, and why any are not determined."""

    estimates: dict[str, Estimate] = field(default_factory=dict)
    undetermined: dict[str, str] = field(default_factory=dict)  # why, with or without an estimate

    @property
    def values(self) -> dict[str, float]:
        return values_of(self.estimates)

    @property
    def determined(self) -> dict[str, float]:
        return {name: value for name, value in self.values.items() if name not in self.undetermined}

    def add(
        self, estimates: Mapping[str, Estimate], negligible: Mapping[str, float] | None = None
    ) -> None:
        """Add estimates, and mark as undetermined those whose interval is too wide."""
        for name, found in estimates.items():
            if found.margin < float("inf"):
                self.estimates[name] = found
            if not found.is_determined((negligible or {}).get(name, 0)):
                self.undetermined[name] = "its interval is too wide"

    def leave_out(self, names: Iterable[str], why: str) -> None:
        """Mark these parameters as undetermined, for this reason."""
        self.undetermined |= dict.fromkeys(names, why)


@dataclass(frozen=True)
class Panel:
    """One plot of a fit against its measurement."""

    title: str
    labels: tuple[str, str]  # of x and y
    measured: tuple[Floats, Floats]
    fitted: Mapping[str, tuple[Floats, Floats]]  # by label


@dataclass
class Identification:
    """All that a fit gave: parameters, errors, plots and notes for the user."""

    parts: dict[str, Parameters]  # by type of drive or by joint; "" is the whole robot or bench
    errors: dict[str, float] = field(default_factory=dict)  # of the fit, on its own data
    validation: dict[str, float] = field(default_factory=dict)  # on data that it has not seen
    panels: list[Panel] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def interval(name: str, estimate: Estimate) -> tuple[float, float]:
    """Return an estimate's confidence interval, cut off at 0 if it cannot be negative."""
    low = estimate.value - estimate.margin
    return low if name in SIGNED else max(low, 0.0), estimate.value + estimate.margin


def summary(result: Identification) -> dict[str, Any]:
    """Return an identification as `--json` prints it."""

    def by_part(read: Callable[[Parameters], Mapping[str, Any]]) -> dict[str, Any]:
        """What belongs to the whole stands at the top, beside a mapping for each part."""
        parts = {part: dict(read(params)) for part, params in result.parts.items()}
        whole = parts.pop("", {})
        return parts | whole

    names = {name for params in result.parts.values() for name in params.estimates}
    return {
        "parameters": by_part(lambda params: params.values),
        "intervals": by_part(lambda f: {n: interval(n, e) for n, e in f.estimates.items()}),
        "undetermined": by_part(lambda params: params.undetermined),
        "units": {name: unit for name, unit in UNITS.items() if name in names},
        "fit": result.errors,
        "validation": result.validation or None,
        "notes": result.notes,
    }
