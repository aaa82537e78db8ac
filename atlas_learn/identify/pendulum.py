"""One motor that swings a load, from its position and torque.

ratio * torque = inertia * acceleration + mass_arm * g * sin(position - zero_angle)
                 + damping * speed + (friction + load_friction * ratio * |torque|) * sign(speed)
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from atlas_core.arrays import Floats
from atlas_core.errors import AtlasError
from atlas_core.robot import GRAVITY
from atlas_data.bench_log.reader import SAY_UNIT, BenchLog
from atlas_learn.identify.findings import (
    HEAT,
    RATIO,
    SLIGHT_LOAD_FRICTION,
    SPEED_LIMIT,
    Findings,
    Identification,
    Panel,
    is_determined,
)
from atlas_learn.identify.fitting import Estimate, Values, fit, rms, values_of
from atlas_learn.identify.signals import MIN_WINDOWS, SPOILT, averaged

WINDOW = 0.25  # s; faster than this, backlash and a flexing arm make the inertia seem smaller
MIN_SWING = 0.05  # rad
STILL = 0.02  # rad/s over a whole window, where friction may hold any torque
SMOOTHING = 0.01  # s, of the speed that friction goes by
POOR = 0.5  # of the torque left unexplained


@dataclass(frozen=True)
class Load:
    """What has been measured of the pendulum itself."""

    mass_arm: float | None = None  # kg·m
    inertia: float | None = None  # kg·m², about the axis


class Swings:
    """The terms of the equation, averaged over each window in which the load moves."""

    def __init__(self, log: BenchLog, angle_unit: float = 1.0) -> None:
        if len(joints := log.needing("torque").joints) > 1:
            names = ", ".join(joints)
            raise AtlasError(f"{log.path}: a pendulum has one joint; choose by --joints: {names}")
        (joint,), period = joints.values(), log.period
        position, torque = angle_unit * joint["position"], joint["torque"]
        if len(position) * period < 2 * WINDOW:
            raise AtlasError(f"{log.path}: too short for a fit")
        speed = np.gradient(position, period)
        smooth = ndimage.gaussian_filter1d(speed, SMOOTHING / period)
        terms = [period * np.arange(len(torque)), torque, np.gradient(speed, period), speed]
        terms += [np.sin(position), np.cos(position), np.sign(smooth)]
        keep = averaged(np.isnan(np.sum(terms, axis=0)), period, WINDOW) < SPOILT
        keep &= averaged(np.abs(np.nan_to_num(smooth)), period, WINDOW) > STILL * angle_unit
        if keep.sum() < MIN_WINDOWS or np.nanmax(position) - np.nanmin(position) < MIN_SWING:
            raise AtlasError(f"{log.path}: the load does not swing for long enough between gaps")
        self.time, self.torque, *rest = (
            averaged(np.nan_to_num(t), period, WINDOW)[keep] for t in terms
        )
        self.terms = np.column_stack(rest)
        loaded = averaged(np.nan_to_num(np.sign(smooth) * np.abs(torque)), period, WINDOW)[keep]
        self._ripple = loaded - self.terms[:, -1] * np.abs(self.torque)  # that a mean hides
        if not self.torque.any():
            raise AtlasError(f"{log.path}: the torque is always 0")

    def needed(self, bench: Values) -> Floats:
        """Load friction goes by this torque: the measured one would only explain itself."""
        weight, zero = GRAVITY * bench["mass_arm"], bench["zero_angle"]
        swinging = bench["inertia"], bench["damping"], weight * np.cos(zero), -weight * np.sin(zero)
        through_gears = self.terms @ [*swinging, bench["friction"]] / bench.get(RATIO, 1.0)
        share = bench.get("load_friction", 0.0)
        lost = share * self.terms[:, -1] * np.sign(through_gears)
        return (through_gears + share * self._ripple) / (1 - lost)

    def errors(self, bench: Values) -> Floats:
        return self.needed(bench) - self.torque

    def unconstrained(self) -> tuple[Floats, float]:
        """A factor for each term, and the share of the torque that they leave unexplained."""
        factors = np.linalg.lstsq(self.terms, self.torque, rcond=None)[0]
        return factors, rms(self.terms @ factors - self.torque) / rms(self.torque)

    def panel(self, title: str, bench: Values) -> Panel:
        curve = {"fit": (self.time, self.needed(bench))}
        return Panel(title, ("s", "torque (N·m)"), (self.time, self.torque), curve)


def identify_pendulum(log: BenchLog, second: BenchLog | None, load: Load) -> Identification:
    swings = Swings(log)
    start, size = _first_guess(log, swings), rms(swings.torque)
    known = {"mass_arm": load.mass_arm} if load.mass_arm else {}
    if known:
        start[RATIO] = known["mass_arm"] / start.pop("mass_arm")
    findings = Findings()

    def fitted(start: Values) -> dict[str, Estimate]:
        return fit(lambda bench: swings.errors({**bench, **known}), start, signed=["zero_angle"])

    found = fitted(start | {"load_friction": 0.03})
    if not is_determined(found["load_friction"], SLIGHT_LOAD_FRICTION):
        found = fitted(start)
        findings.lack(["load_friction"], "this motion does not tell it, so the rest take it as 0")
    bench = values_of(found) | known
    if load.inertia is not None:
        found["armature"] = Estimate(bench["inertia"] - load.inertia, found["inertia"].margin)
        if found["armature"].value < 0:
            raise AtlasError(
                f"--load-inertia is more than all that was found: {bench['inertia']:.3g}"
            )

    fastest = np.abs(swings.terms[:, 1]).max()
    slight = {"friction": 0.01 * size, "damping": 0.01 * size / fastest}
    findings.add(found, slight | {"zero_angle": 0.05, "load_friction": SLIGHT_LOAD_FRICTION})
    if load.inertia is None:
        findings.lack(["armature"], "it is part of the inertia; give --load-inertia")
    if not known:
        findings.lack([RATIO], "the logged torque is taken as true; give --mass-arm")
    findings.lack(["peak_torque", *SPEED_LIMIT, "latency"], "this bench reads no commands")
    findings.lack(HEAT, "this bench reads no temperatures")

    result = Identification({"": findings}, panels=[swings.panel(log.path.name, bench)])
    result.errors = _errors(swings, bench)
    if result.errors["torque_rms"] > POOR * size:
        result.notes.append("The fit is poor: this may not be a pendulum.")
    if second:
        other = Swings(second)
        result.validation = _errors(other, bench)
        result.panels.append(other.panel(f"{second.path.name}, not fitted to", bench))
    return result


def _first_guess(log: BenchLog, swings: Swings) -> dict[str, float]:
    (inertia, _, sine, cosine, *_), unexplained = swings.unconstrained()
    is_wide = np.abs(swings.terms[:, 1]).max() > 20  # rad/s
    if is_wide and Swings(log, np.pi / 180).unconstrained()[1] < 0.7 * unexplained:
        raise AtlasError(f"{log.path}: the position seems to be in degrees. {SAY_UNIT}")
    if inertia <= 0:
        raise AtlasError(
            f"{log.path}: the load accelerates against the torque; is one of their signs reversed?"
        )
    size = rms(swings.torque)
    return {
        "inertia": inertia,
        "mass_arm": np.hypot(sine, cosine) / GRAVITY,
        "zero_angle": round(np.arctan2(-cosine, sine), 1),
        "friction": 0.1 * size,
        "damping": 0.1 * size / rms(swings.terms[:, 1]),
    }


def _errors(swings: Swings, bench: Values) -> dict[str, float]:
    return {"torque_rms": rms(swings.errors(bench)), "measured_torque_rms": rms(swings.torque)}
