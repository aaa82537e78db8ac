"""A drive's commands against its reported torque, and the torque-speed limit that they show."""

from dataclasses import dataclass

import numpy as np

from atlas_core.arrays import Floats, Mask
from atlas_core.msgs.types import KD, KP, POSITION, TORQUE, VELOCITY
from atlas_core.robot import Robot
from atlas_data.flight_log.trace import Trace
from atlas_learn.identify.fitting import (
    Estimate,
    Values,
    delayed,
    fit,
    noise_of,
    robust_std,
    values_of,
)
from atlas_learn.identify.results import SPEED_LIMIT, Panel, Parameters

MAX_DELAY = 0.1  # s, as in a robot file
SIGMAS = 5.0  # deviations by which torque must fall short of the demand to count as held back
MIN_SHORTFALL = 0.03  # of the demand
TOLERANCE = 0.05  # so few samples may pass a limit by more than this share of the peak
MIN_SAMPLES = 8  # on a part of the limit, for it to count as seen
MAX_POINTS = 4000  # in a plot


@dataclass(frozen=True)
class JointTrace:
    """One joint of a trace, as steps from each tick to the next, with its commands delayed.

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
    def reports_torque(self) -> bool:
        return bool(np.isfinite(self.reported).any())

    @property
    def whole(self) -> Mask:
        """The steps whose states and delayed command were all logged."""
        whole = self.trace.whole
        before = delayed(whole[:-1] * 1.0, self.lag + 1) > 0
        return whole[:-1] & whole[1:] & before & (np.arange(len(before)) > self.lag)

    def demand(self, *, later: int = 0, implicit: bool = False) -> Floats:
        """Return the PD law's torque. With `implicit`, it damps on the speed after the step.

        The simulator does so. `later` adds ticks to the lag.
        """
        trace, i = self.trace, self.column
        command = delayed(trace.setpoint[:-1, :, i], self.lag + later).T
        speed = trace.velocity[1:, i] if implicit else self.speed
        spring = command[KP] * (command[POSITION] - trace.position[:-1, i])
        return spring + command[KD] * (command[VELOCITY] - speed) + command[TORQUE]

    def saturated(self, *, surely: bool) -> Mask:
        """Mark where the drive gave less than was asked; `surely`, even if the lag is off."""
        known = self.whole & np.isfinite(self.reported)
        if not known.any():
            return known
        demand = self.demand()
        noise = robust_std((demand - self.reported)[known])
        others = [self.demand(later=ticks) for ticks in (-1, 1)] if surely else []
        asked = np.min(np.sign(demand) * [demand, *others], axis=0)
        shortfall = asked - np.sign(demand) * self.reported
        return known & (shortfall > np.maximum(SIGMAS * noise, MIN_SHORTFALL * asked))


def joints_by_actuator(robot: Robot) -> dict[str, list[int]]:
    """Return the indices of the joints that each of the robot file's actuator types drives."""
    kinds = np.array(robot.actuator_types)
    return {kind: np.flatnonzero(kinds == kind).tolist() for kind in robot.file.actuators}


def fit_limits(name: str, joints: list[JointTrace], params: Parameters) -> Panel | None:
    """Fit one actuator type's torque-speed curve into `params`, and return its plot.

    |torque| <= min(peak, stall * (1 - speed / no-load speed)), with speed along the torque.
    """
    torque = np.concatenate([joint.reported for joint in joints])
    speed = np.concatenate([joint.speed for joint in joints])
    seen = np.concatenate([joint.whole for joint in joints]) & np.isfinite(torque)
    if not seen.any():
        params.leave_out(["peak_torque", *SPEED_LIMIT], "the drives report no torque")
        return None
    limited, surely_saturated = (
        np.concatenate([joint.saturated(surely=surely) for joint in joints])[seen]
        for surely in (False, True)
    )
    sign = np.sign(np.concatenate([joint.demand() for joint in joints]))[seen]
    torque, speed = sign * torque[seen], sign * speed[seen]
    top_torque, top_speed = float(np.abs(torque).max()), float(np.abs(speed).max())
    found = _fit_limit(
        torque[limited], speed[limited], surely_saturated[limited], top_torque, top_speed, joints
    )
    params.add(found)
    if "peak_torque" not in found:
        why = f"no drive was held to it; they gave up to {top_torque:.3g} N·m"
        params.leave_out(["peak_torque"], why)
    if "no_load_speed" not in found:
        why = f"no drive was held back by its speed; they ran at up to {top_speed:.3g} rad/s"
        params.leave_out(SPEED_LIMIT, why)

    busiest = np.argsort(np.hypot(torque / top_torque, speed / max(top_speed, 1e-9)))[-MAX_POINTS:]
    speeds = np.linspace(speed.min(), top_speed, 200)
    limit = _limit(values_of(found), speeds)
    curves = {"limit": (speeds, np.where(limit < 1.3 * top_torque, limit, np.nan))} if found else {}
    labels = "speed along the torque (rad/s)", "torque (N·m)"
    return Panel(f"{name}: torque against speed", labels, (speed[busiest], torque[busiest]), curves)


def _fit_limit(
    torque: Floats,
    speed: Floats,
    sure: Mask,
    top_torque: float,
    top_speed: float,
    joints: list[JointTrace],
) -> dict[str, Estimate]:
    """Fit the limits to saturated samples. A speed limit that the drives exceeded is rejected."""
    found: dict[str, Estimate] = {}
    torque_noise = max(noise_of(np.nan_to_num(joint.reported)) for joint in joints)
    speed_noise = max(noise_of(np.nan_to_num(joint.speed)) for joint in joints)
    flat = torque > 0.95 * top_torque - 2 * SIGMAS * torque_noise
    sloping = sure & ~flat & (speed > 0.3 * top_speed)

    def off_line(line: Values) -> Floats:
        """Speed is noisy too, so the distance is taken across the line."""
        slope = line["stall_torque"] / line["no_load_speed"]
        return (_limit(line, speed) - torque)[sloping] / np.hypot(torque_noise, slope * speed_noise)

    if sloping.sum() >= MIN_SAMPLES:
        start = {"no_load_speed": top_speed, "stall_torque": 2 * top_torque}
        line = fit(off_line, start, robust=True)
        passed = (torque > _limit(values_of(line), speed) + TOLERANCE * top_torque).mean()
        if line["no_load_speed"].value > 0.9 * top_speed and passed < TOLERANCE:
            found |= line
            flat &= _limit(values_of(line), speed) > 1.05 * top_torque
    if flat.sum() >= MIN_SAMPLES:
        start = {"peak_torque": top_torque}
        found |= fit(lambda limit: limit["peak_torque"] - torque[flat], start, robust=True)
    return found


def _limit(limits: Values, speed: Floats) -> Floats:
    peak = np.full(len(speed), limits.get("peak_torque", np.inf))
    if "no_load_speed" not in limits:
        return peak
    return np.minimum(peak, limits["stall_torque"] * (1 - speed / limits["no_load_speed"]))
