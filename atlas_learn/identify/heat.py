"""A winding's heat: it lags, by its thermal time, a rise that goes with the square of torque."""

import numpy as np
from scipy import signal

from atlas_core.arrays import Floats
from atlas_core.robot import AMBIENT_TEMPERATURE, Robot
from atlas_learn.identify.drive import Joint
from atlas_learn.identify.findings import HEAT, Findings, Panel
from atlas_learn.identify.fitting import Values, fit, values_of
from atlas_learn.identify.signals import noise_of

MIN_RISE = 0.5  # K
MIN_READINGS = 20


def fit_heat(name: str, joints: list[Joint], robot: Robot, findings: Findings) -> Panel | None:
    """Continuous torque is that which ends at the robot file's `max_temperature`."""
    trace, period = joints[0].trace, robot.period
    readings = trace.temperature[:, [joint.column for joint in joints]]
    good = np.isfinite(readings).all(axis=1) & (trace.temperature_time >= trace.time[0])
    if good.sum() < MIN_READINGS:
        findings.lack(HEAT, "the log has no temperatures")
        return None
    if not all(np.isfinite(joint.reported).any() for joint in joints):
        findings.lack(HEAT, "the drives report no torque")
        return None
    time, readings = trace.temperature_time[good], readings[good].T
    warmed = np.ptp(readings, axis=1) > MIN_RISE
    if not warmed.any():
        findings.lack(HEAT, f"no winding's temperature changed by {MIN_RISE:g} K")
        return None
    readings = readings[warmed]
    hot = [joint for joint, has_warmed in zip(joints, warmed, strict=True) if has_warmed]
    heating, refused = np.stack([_squared_torques(joint, findings) for joint in hot], axis=1)
    ticks = np.clip(np.round((time - trace.time[1]) / period).astype(int), 0, heating.shape[1] - 1)
    allowed_rise = robot.max_temperature[joints[0].column] - AMBIENT_TEMPERATURE

    def predicted(winding: Values) -> Floats:
        kept = np.exp(-period / winding["thermal_time"])
        lagged = signal.lfilter([1 - kept], [1, -kept], heating + winding["waste"] * refused)
        lagged = lagged[:, ticks]
        from_cold = winding["ambient"] + allowed_rise * lagged / winding["continuous_torque"] ** 2
        fading = kept ** (ticks - ticks[0])  # of whatever heat each began with
        return from_cold + np.outer((readings - from_cold) @ fading / (fading @ fading), fading)

    start = {
        "continuous_torque": float(np.sqrt(heating.max())) / 2,
        "thermal_time": 100.0,
        "ambient": float(readings.min()),
        "waste": 0.5,  # MuJoCo's drives heat by what is asked beyond their peak; others may not
    }
    found = fit(lambda winding: (predicted(winding) - readings).ravel(), start, signed=["ambient"])
    findings.add({key: found[key] for key in HEAT})
    loose = [key for key in HEAT if key in findings.undetermined]
    findings.lack(loose, "the windings did not warm and cool for long enough")
    hottest = int(np.ptp(readings, axis=1).argmax())
    curve = {"fit": (time, predicted(values_of(found))[hottest])}
    return Panel(f"{name}: the warmest winding", ("s", "°C"), (time, readings[hottest]), curve)


def _squared_torques(joint: Joint, findings: Findings) -> Floats:
    """Two rows: what it gave, and what more was asked of it at its peak."""
    demand, torque = np.nan_to_num([joint.demand(), joint.reported])
    at_peak = np.abs(torque) > 0.97 * findings.values.get("peak_torque", np.inf)
    return np.array([torque**2 - noise_of(torque) ** 2, at_peak * (demand**2 - torque**2)])
