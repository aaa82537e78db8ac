"""Identifies one motor that swings a pendulum, from its position and torque.

ratio * torque = inertia * acceleration + mass_arm * g * sin(position - zero_angle)
                 + damping * speed + (friction + load_friction * ratio * |torque|) * sign(speed)
"""

from functools import partial

import numpy as np
from scipy import ndimage

from atlas_core.arrays import Floats
from atlas_core.errors import AtlasError
from atlas_core.robot import GRAVITY
from atlas_data.bench_log.reader import SAY_UNIT, BenchLog
from atlas_learn.identify.fitting import (
    MAX_BAD_SHARE,
    MIN_WINDOWS,
    Estimate,
    Values,
    fit,
    rms,
    values_of,
    window_means,
)
from atlas_learn.identify.results import (
    RATIO,
    SMALL_LOAD_FRICTION,
    SPEED_LIMIT,
    THERMAL,
    Identification,
    Panel,
    Parameters,
)

WINDOW = 0.25  # s; faster than this, backlash and a flexing arm make the inertia seem smaller
MIN_SWING = 0.05  # rad
STILL = 0.02  # rad/s over a whole window, where friction may hold any torque
SMOOTHING = 0.01  # s, of the speed that friction goes by
POOR = 0.5  # of the torque left unexplained


class PendulumWindows:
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
        mean = partial(window_means, period=period, window=WINDOW)
        keep = mean(np.isnan(np.sum(terms, axis=0))) < MAX_BAD_SHARE
        keep &= mean(np.abs(np.nan_to_num(smooth))) > STILL * angle_unit
        if keep.sum() < MIN_WINDOWS or np.nanmax(position) - np.nanmin(position) < MIN_SWING:
            raise AtlasError(f"{log.path}: the load does not swing for long enough between gaps")
        self.time, self.torque, *rest = (mean(np.nan_to_num(term))[keep] for term in terms)
        self.terms = np.column_stack(rest)
        loaded = mean(np.nan_to_num(np.sign(smooth) * np.abs(torque)))[keep]
        self._ripple = loaded - self.terms[:, -1] * np.abs(self.torque)  # lost by averaging
        if not self.torque.any():
            raise AtlasError(f"{log.path}: the torque is always 0")

    def needed(self, bench: Values) -> Floats:
        """Return the torque that would explain the motion, with these parameters.

        Load friction is taken from this torque, since the measured one would only explain itself.
        """
        weight, zero = GRAVITY * bench["mass_arm"], bench["zero_angle"]
        swinging = bench["inertia"], bench["damping"], weight * np.cos(zero), -weight * np.sin(zero)
        through_gears = self.terms @ [*swinging, bench["friction"]] / bench.get(RATIO, 1.0)
        share = bench.get("load_friction", 0.0)
        lost = share * self.terms[:, -1] * np.sign(through_gears)
        return (through_gears + share * self._ripple) / (1 - lost)

    def errors(self, bench: Values) -> Floats:
        return self.needed(bench) - self.torque

    def unconstrained(self) -> tuple[Floats, float]:
        """Return each term's least-squares factor, and the share of torque left unexplained."""
        factors = np.linalg.lstsq(self.terms, self.torque, rcond=None)[0]
        return factors, rms(self.terms @ factors - self.torque) / rms(self.torque)

    def panel(self, title: str, bench: Values) -> Panel:
        curve = {"fit": (self.time, self.needed(bench))}
        return Panel(title, ("s", "torque (N·m)"), (self.time, self.torque), curve)


def identify_pendulum(
    log: BenchLog, second: BenchLog | None, mass_arm: float | None, load_inertia: float | None
) -> Identification:
    """Fit the pendulum's equation to `log`, and validate it on `second`.

    If known, `mass_arm` (kg·m) gives the torque constant, and `load_inertia` (kg·m², about the
    axis) gives the armature.
    """
    windows = PendulumWindows(log)
    start, size = _first_guess(log, windows), rms(windows.torque)
    known = {"mass_arm": mass_arm} if mass_arm else {}
    if known:
        start[RATIO] = known["mass_arm"] / start.pop("mass_arm")
    params = Parameters()

    def fitted(start: Values) -> dict[str, Estimate]:
        return fit(lambda bench: windows.errors({**bench, **known}), start, signed=["zero_angle"])

    found = fitted(start | {"load_friction": 0.03})
    if not found["load_friction"].is_determined(SMALL_LOAD_FRICTION):
        found = fitted(start)
        why = "this motion does not tell it, so the rest take it as 0"
        params.leave_out(["load_friction"], why)
    bench = values_of(found) | known
    if load_inertia is not None:
        found["armature"] = Estimate(bench["inertia"] - load_inertia, found["inertia"].margin)
        if found["armature"].value < 0:
            total = bench["inertia"]
            raise AtlasError(f"--load-inertia is more than all that was found: {total:.3g}")

    fastest = np.abs(windows.terms[:, 1]).max()
    small = {"friction": 0.01 * size, "damping": 0.01 * size / fastest}
    params.add(found, small | {"zero_angle": 0.05, "load_friction": SMALL_LOAD_FRICTION})
    if load_inertia is None:
        params.leave_out(["armature"], "it is part of the inertia; give --load-inertia")
    if not known:
        params.leave_out([RATIO], "the logged torque is taken as true; give --mass-arm")
    params.leave_out(["peak_torque", *SPEED_LIMIT, "latency"], "this bench reads no commands")
    params.leave_out(THERMAL, "this bench reads no temperatures")

    result = Identification({"": params}, panels=[windows.panel(log.path.name, bench)])
    result.errors = _errors(windows, bench)
    if result.errors["torque_rms"] > POOR * size:
        result.notes.append("The fit is poor: this may not be a pendulum.")
    if second:
        other = PendulumWindows(second)
        result.validation = _errors(other, bench)
        result.panels.append(other.panel(f"{second.path.name}, not fitted to", bench))
    return result


def _first_guess(log: BenchLog, windows: PendulumWindows) -> dict[str, float]:
    (inertia, _, sine, cosine, *_), unexplained = windows.unconstrained()
    is_fast = np.abs(windows.terms[:, 1]).max() > 20  # rad/s
    if is_fast and PendulumWindows(log, np.pi / 180).unconstrained()[1] < 0.7 * unexplained:
        raise AtlasError(f"{log.path}: the position seems to be in degrees. {SAY_UNIT}")
    if inertia <= 0:
        raise AtlasError(
            f"{log.path}: the load accelerates against the torque; is one of their signs reversed?"
        )
    size = rms(windows.torque)
    return {
        "inertia": inertia,
        "mass_arm": np.hypot(sine, cosine) / GRAVITY,
        "zero_angle": round(np.arctan2(-cosine, sine), 1),
        "friction": 0.1 * size,
        "damping": 0.1 * size / rms(windows.terms[:, 1]),
    }


def _errors(windows: PendulumWindows, bench: Values) -> dict[str, float]:
    return {"torque_rms": rms(windows.errors(bench)), "measured_torque_rms": rms(windows.torque)}
