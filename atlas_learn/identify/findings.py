"""What a log has told about some drives, and what it could not."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from atlas_core.arrays import Floats
from atlas_learn.identify.fitting import Estimate, values_of

LOOSEST = 0.2  # of a value: with a wider margin than this, it is not determined
SLIGHT_LOAD_FRICTION = 0.01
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
HEAT = ("continuous_torque", "thermal_time")
SIGNED = ("zero_angle", "load", "load_slope")


def is_determined(found: Estimate, negligible: float) -> bool:
    """A margin that is `negligible` will do however small the value, which may well be 0."""
    return found.margin <= max(LOOSEST * abs(found.value), negligible)


@dataclass
class Findings:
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
        for name, found in estimates.items():
            if found.margin < float("inf"):
                self.estimates[name] = found
            if not is_determined(found, (negligible or {}).get(name, 0)):
                self.undetermined[name] = "its interval is too wide"

    def lack(self, names: Iterable[str], why: str) -> None:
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
    parts: dict[str, Findings]  # by type of drive or by joint; "" is the whole robot or bench
    errors: dict[str, float] = field(default_factory=dict)  # of the fit, on its own data
    validation: dict[str, float] = field(default_factory=dict)  # on data that it has not seen
    panels: list[Panel] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
