"""Identifies position servos in the air, each on its own, from positions, targets and the gains.

inertia * acceleration = kp * (target - position) + kd * (target speed - speed)
                         - damping * speed - friction * sign(speed) - load - load_slope * position

Targets act after the latency. No torque is measured, so the equation is simulated, and the fit is
to position, over short stretches that each start from a measured state.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from atlas_core.arrays import Floats, Indices
from atlas_core.errors import AtlasError
from atlas_data.bench_log.reader import SAY_UNIT, BenchLog
from atlas_learn.identify.fitting import Values, fit, rms, values_of
from atlas_learn.identify.results import (
    RATIO,
    SPEED_LIMIT,
    THERMAL,
    Identification,
    Panel,
    Parameters,
)

HELD_OUT = 0.3  # of the log, at its end, unless there is a second one
STRETCH = 0.5  # s that the fit simulates from each measured state
MAX_STRETCHES, MIN_STRETCHES = 200, 4
MIN_TRAVEL = 0.05  # rad
MAX_LAG = 1.0  # rad, RMS, between a servo and its target
LOADS = ("load", "load_slope")
IDEAL = {"friction": 0.0, "damping": 0.0, "latency": 0.0}


@dataclass(frozen=True)
class ServoGains:
    """The PD gains with which the logged targets were followed."""

    kp: float
    kd: float


class ServoLog:
    """One joint's samples within `span`, and a simulation of the servo to compare with them."""

    def __init__(
        self,
        joint: Mapping[str, Floats],
        period: float,
        gains: ServoGains,
        span: slice = slice(None),
    ) -> None:
        self.position, self.target = joint["position"][span], joint["target"][span]
        self._period, self._gains, self._first = period, gains, span.start or 0
        self._speed = np.gradient(self.position, period)
        target_speed = joint["target_velocity"][span] if "target_velocity" in joint else 0.0
        self._command_torque = gains.kp * self.target + gains.kd * target_speed
        self.whole = np.isfinite(self._speed + self._command_torque)
        length = round(STRETCH / period)
        ticks = np.arange(len(self.whole) // length * length).reshape(-1, length)
        ticks = ticks[self.whole[ticks].all(axis=1)]
        self._stretches = ticks[:: len(ticks) // MAX_STRETCHES + 1]

    @property
    def is_exercised(self) -> bool:
        if len(self._stretches) < MIN_STRETCHES:
            return False
        return all(np.ptp(x[self.whole]) > MIN_TRAVEL for x in (self.position, self.target))

    def errors(self, servo: Values) -> Floats:
        ticks = self._stretches
        errors = self._simulated(servo, ticks) - self.position[ticks]
        return errors.reshape(*errors.shape[:-2], -1)

    def free_run(self, servo: Values) -> Floats:
        """Simulate the position open loop, restarting from the log only after a gap."""
        position, ticks = np.full(len(self.whole), np.nan), np.flatnonzero(self.whole)
        for unbroken in np.split(ticks, 1 + np.flatnonzero(np.diff(ticks) > 1)):
            position[unbroken] = self._simulated(servo, unbroken[None])[0]
        return position

    def panel(self, title: str, runs: Mapping[str, Floats]) -> Panel:
        time = self._period * (self._first + np.arange(len(self.whole)))
        curves = {label: (time, run - self.target) for label, run in runs.items()}
        labels = "s", "position less target (rad)"
        return Panel(title, labels, (time, self.position - self.target), curves)

    def _simulated(self, servo: Values, ticks: Indices) -> Floats:
        """Integrate by the trapezoidal rule, which adds no delay. A row of `ticks` is a stretch."""
        step, known = self._period, np.flatnonzero(self.whole)
        late = ticks - np.asarray(servo["latency"])[..., None] / step
        torques = np.interp(late, known, self._command_torque[known])
        spring, drag = self._gains.kp + servo["load_slope"], self._gains.kd + servo["damping"]
        lost = drag / 2 + spring * step / 4
        kept, moved = servo["inertia"] / step - lost, servo["inertia"] / step + lost
        position, speed, path = self.position[ticks[:, 0]], self._speed[ticks[:, 0]], []
        for torque in np.moveaxis(torques, -1, 0):
            path.append(position)
            free = kept * speed + torque - spring * position - servo["load"]
            friction = np.minimum(np.maximum(free, -servo["friction"]), servo["friction"])
            after = (free - friction) / moved
            position, speed = position + step * (speed + after) / 2, after
        return np.stack(np.broadcast_arrays(*path), axis=-1)


def identify_servos(
    log: BenchLog, second: BenchLog | None, gains: ServoGains, progress: Callable[[str], None]
) -> Identification:
    """Fit each servo in `log`, and validate it on `second`, or else on the end of the log."""
    result = Identification({"": Parameters()})
    errors: dict[str, dict[str, list[Floats]]] = {"fit": {}, "validation": {}}
    for name in log.needing("target").joints:
        seen, unseen = _split(log, second, name, gains)
        if not seen.is_exercised:
            result.notes.append(f"{name or 'The joint'} is not driven to and fro for long enough.")
            continue
        if rms((seen.position - seen.target)[seen.whole]) > MAX_LAG:
            raise AtlasError(
                f"{log.path}: {name} is over {MAX_LAG:g} rad off its target. {SAY_UNIT}"
            )
        progress(f"fitting {name or log.path.name}")
        result.parts[name], ideal = _fit(seen, gains, log.period)
        models = {"fit": result.parts[name].values, "ideal motor": ideal}
        for part, servo in (("fit", seen), ("validation", unseen)):
            runs = {label: servo.free_run(model) for label, model in models.items()}
            compared = zip(("position_rms", "ideal_position_rms"), runs.values(), strict=True)
            for key, run in (*compared, ("target_position_rms", servo.target)):
                errors[part].setdefault(key, []).append((run - servo.position)[servo.whole])
        result.panels.append(unseen.panel(f"{name}, not fitted to".lstrip(", "), runs))
    if not result.panels:
        raise AtlasError(f"{log.path}: no joint is driven to and fro for long enough between gaps")
    result.errors, result.validation = (
        {key: rms(np.concatenate(each)) for key, each in part.items()} for part in errors.values()
    )
    whole = result.parts[""]
    whole.leave_out(["armature"], "it is part of the inertia")
    needing_torque = [RATIO, "load_friction", "peak_torque", *SPEED_LIMIT]
    whole.leave_out(needing_torque, "this bench reads no torque")
    whole.leave_out(THERMAL, "this bench reads no temperatures")
    if not second:
        note = f"Validation is on the last {HELD_OUT:.0%}, which the fit has not seen."
        result.notes.append(note)
    return result


def _split(
    log: BenchLog, second: BenchLog | None, name: str, gains: ServoGains
) -> tuple[ServoLog, ServoLog]:
    joint = log.joints[name]
    if second is None:
        cut = round((1 - HELD_OUT) * len(joint["position"]))
        spans = slice(cut), slice(cut, None)
        seen, unseen = (ServoLog(joint, log.period, gains, span) for span in spans)
    elif name in second.needing("target").joints:
        seen, unseen = (ServoLog(each.joints[name], each.period, gains) for each in (log, second))
    else:
        raise AtlasError(f"{second.path}: has no position and target of '{name}'")
    if not unseen.whole.any():
        raise AtlasError(f"{(second or log).path}: nothing of '{name}' is left to validate on")
    return seen, unseen


def _fit(servo: ServoLog, gains: ServoGains, period: float) -> tuple[Parameters, dict[str, float]]:
    """Return the fitted parameters, and those of the best motor without friction or latency."""
    torque = gains.kp * rms((servo.target - servo.position)[servo.whole])
    start = {"inertia": gains.kp / 30**2, "load": 0.1 * torque, "load_slope": 0.01 * gains.kp}
    ideal = fit(lambda body: servo.errors({**body, **IDEAL}), start, signed=LOADS, batched=True)
    start |= {"friction": 0.1 * torque, "damping": 0.1 * gains.kd or 0.01, "latency": period}
    found, params = fit(servo.errors, start, signed=LOADS, batched=True), Parameters()
    small = {"friction": 0.02 * torque, "load": 0.1 * torque, "load_slope": 0.01 * gains.kp}
    params.add(found, small | {"damping": 0.02 * gains.kd, "latency": period})
    return params, values_of(ideal) | IDEAL
