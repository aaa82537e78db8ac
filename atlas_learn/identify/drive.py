"""From a drive's commands to the torque that it reports: the delay, and the torque-speed limit."""

from dataclasses import dataclass

import numpy as np

from atlas_core.arrays import Floats, Mask
from atlas_core.msgs.types import KD, KP, POSITION, TORQUE, VELOCITY
from atlas_data.flight_log.trace import Trace
from atlas_learn.identify.findings import SPEED_LIMIT, Findings, Panel
from atlas_learn.identify.fitting import BLOCKS, Estimate, Values, deviation, fit, values_of
from atlas_learn.identify.signals import delayed, noise_of

MAX_DELAY = 0.1  # s, as in a robot file
CLEAR = 5.0  # deviations by which torque must fall short of the demand to count as held back
MIN_SHORTFALL = 0.03  # of the demand
TOLERANCE = 0.05  # so few samples may pass a limit by more than this share of the peak
MIN_SAMPLES = 8  # on a part of the limit, for it to count as seen
MAX_POINTS = 4000  # in a plot


@dataclass(frozen=True)
class Joint:
    """One joint of a trace, by the step from each tick to the next.

    As in the simulator, a step's torque follows from the state before it, and is reported after.
    """

    trace: Trace
    column: int
    lag: int = 0  # ticks

    @property
    def speed(self) -> Floats:
        return self.trace.velocity[:-1, self.column]

    @property
    def reported(self) -> Floats:
        return self.trace.torque[1:, self.column]

    @property
    def whole(self) -> Mask:
        whole = self.trace.whole
        before = delayed(whole[:-1] * 1.0, self.lag + 1) > 0
        return whole[:-1] & whole[1:] & before & (np.arange(len(before)) > self.lag)

    def demand(self, *, later: int = 0, implicit: bool = False) -> Floats:
        """What the command asks for. The simulator damps `implicit`ly: on the resulting speed."""
        trace, i = self.trace, self.column
        command = delayed(trace.setpoint[:-1, :, i], self.lag + later).T
        speed = trace.velocity[1:, i] if implicit else self.speed
        spring = command[KP] * (command[POSITION] - trace.position[:-1, i])
        return spring + command[KD] * (command[VELOCITY] - speed) + command[TORQUE]

    def held_back(self, *, surely: bool) -> Mask:
        """Where it gave less than was asked; `surely`, even if a command was a tick off."""
        known = self.whole & np.isfinite(self.reported)
        if not known.any():
            return known
        demand = self.demand()
        noise = deviation((demand - self.reported)[known])
        others = [self.demand(later=ticks) for ticks in (-1, 1)] if surely else []
        asked = np.min(np.sign(demand) * [demand, *others], axis=0)
        shortfall = asked - np.sign(demand) * self.reported
        return known & (shortfall > np.maximum(CLEAR * noise, MIN_SHORTFALL * asked))


def best_delay(misfits: Floats, period: float) -> Estimate:
    """`misfits` has a row for each delay in ticks, and a column for each stretch of the log."""
    best = int(misfits.sum(axis=1).argmin())
    excess = misfits - misfits[best]
    as_good = excess.mean(axis=1) <= 2 * excess.std(axis=1) / np.sqrt(misfits.shape[1])
    ticks = int(np.abs(np.flatnonzero(as_good) - best).max())
    return Estimate(best * period, (ticks + 0.5) * period)


def by_block(errors: Floats) -> Floats:
    return np.array([block.sum() for block in np.array_split(errors, BLOCKS)])


def reporting_misfit(joint: Joint, peak: float) -> Floats:
    """By stretch of the log. It is bounded, so that saturation has little say."""
    errors = np.minimum(np.abs(joint.demand() - joint.reported) / peak, 0.1) ** 2
    return by_block(np.nan_to_num(errors) * joint.trace.whole[1:])


def fit_limits(name: str, joints: list[Joint], findings: Findings) -> Panel | None:
    """|torque| <= min(peak, stall * (1 - speed / no-load speed)), with speed along the torque."""
    torque = np.concatenate([joint.reported for joint in joints])
    speed = np.concatenate([joint.speed for joint in joints])
    seen = np.concatenate([joint.whole for joint in joints]) & np.isfinite(torque)
    if not seen.any():
        findings.lack(["peak_torque", *SPEED_LIMIT], "the drives report no torque")
        return None
    held, surely_held = (
        np.concatenate([joint.held_back(surely=surely) for joint in joints])[seen]
        for surely in (False, True)
    )
    way = np.sign(np.concatenate([joint.demand() for joint in joints]))[seen]
    torque, speed = way * torque[seen], way * speed[seen]
    strongest, fastest = float(np.abs(torque).max()), float(np.abs(speed).max())
    found = _fit_limit(torque[held], speed[held], surely_held[held], strongest, fastest, joints)
    findings.add(found)
    if "peak_torque" not in found:
        why = f"no drive was held to it; they gave up to {strongest:.3g} N·m"
        findings.lack(["peak_torque"], why)
    if "no_load_speed" not in found:
        why = f"no drive was held back by its speed; they ran at up to {fastest:.3g} rad/s"
        findings.lack(SPEED_LIMIT, why)

    busiest = np.argsort(np.hypot(torque / strongest, speed / max(fastest, 1e-9)))[-MAX_POINTS:]
    speeds = np.linspace(speed.min(), fastest, 200)
    limit = _limit(values_of(found), speeds)
    curves = {"limit": (speeds, np.where(limit < 1.3 * strongest, limit, np.nan))} if found else {}
    labels = "speed along the torque (rad/s)", "torque (N·m)"
    return Panel(f"{name}: torque against speed", labels, (speed[busiest], torque[busiest]), curves)


def _fit_limit(
    torque: Floats, speed: Floats, sure: Mask, strongest: float, fastest: float, joints: list[Joint]
) -> dict[str, Estimate]:
    """Of the samples that were held back. A limit that the drives went past is none."""
    found: dict[str, Estimate] = {}
    torque_noise = max(noise_of(np.nan_to_num(joint.reported)) for joint in joints)
    speed_noise = max(noise_of(np.nan_to_num(joint.speed)) for joint in joints)
    flat = torque > 0.95 * strongest - 2 * CLEAR * torque_noise
    sloping = sure & ~flat & (speed > 0.3 * fastest)

    def off_line(line: Values) -> Floats:
        """Speed is noisy too, so the distance is taken across the line."""
        slope = line["stall_torque"] / line["no_load_speed"]
        return (_limit(line, speed) - torque)[sloping] / np.hypot(torque_noise, slope * speed_noise)

    if sloping.sum() >= MIN_SAMPLES:
        start = {"no_load_speed": fastest, "stall_torque": 2 * strongest}
        line = fit(off_line, start, robust=True)
        passed = (torque > _limit(values_of(line), speed) + TOLERANCE * strongest).mean()
        if line["no_load_speed"].value > 0.9 * fastest and passed < TOLERANCE:
            found |= line
            flat &= _limit(values_of(line), speed) > 1.05 * strongest
    if flat.sum() >= MIN_SAMPLES:
        start = {"peak_torque": strongest}
        found |= fit(lambda limit: limit["peak_torque"] - torque[flat], start, robust=True)
    return found


def _limit(limits: Values, speed: Floats) -> Floats:
    peak = np.full(len(speed), limits.get("peak_torque", np.inf))
    if "no_load_speed" not in limits:
        return peak
    return np.minimum(peak, limits["stall_torque"] * (1 - speed / limits["no_load_speed"]))
