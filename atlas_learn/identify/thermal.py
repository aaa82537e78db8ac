"""Fits a first-order thermal model of a winding, which heats with the square of torque."""

import numpy as np
from scipy import signal

from atlas_core.arrays import Floats
from atlas_core.robot import RATED_AMBIENT, Robot
from atlas_learn.identify.drive import JointTrace
from atlas_learn.identify.fitting import Values, fit, noise_of, values_of
from atlas_learn.identify.results import THERMAL, Panel, Parameters

MIN_RISE = 0.5  # K
MIN_READINGS = 20


def fit_thermal(
    name: str, joints: list[JointTrace], robot: Robot, params: Parameters
) -> Panel | None:
    """Fit continuous torque and thermal time into `params`, and return the fit's plot.

    Continuous torque is that at which a winding settles at the robot file's `max_temperature`.
    """
    trace, period = joints[0].trace, robot.period
    readings = trace.temperature[:, [joint.column for joint in joints]]
    good = np.isfinite(readings).all(axis=1) & (trace.temperature_time >= trace.time[0])
    if good.sum() < MIN_READINGS:
        params.leave_out(THERMAL, "the log has no temperatures")
        return None
    if not all(joint.reports_torque for joint in joints):
        params.leave_out(THERMAL, "the drives report no torque")
        return None
    time, readings = trace.temperature_time[good], readings[good].T
    warmed = np.ptp(readings, axis=1) > MIN_RISE
    if not warmed.any():
        params.leave_out(THERMAL, f"no winding's temperature changed by {MIN_RISE:g} K")
        return None
    readings = readings[warmed]
    hot = [joint for joint, has_warmed in zip(joints, warmed, strict=True) if has_warmed]
    heating, excess = np.stack([_squared_torques(joint, params) for joint in hot], axis=1)
    ticks = np.clip(np.round((time - trace.time[1]) / period).astype(int), 0, heating.shape[1] - 1)
    allowed_rise = robot.max_temperature[joints[0].column] - RATED_AMBIENT

    def predicted(winding: Values) -> Floats:
        kept = np.exp(-period / winding["thermal_time"])
        lagged = signal.lfilter([1 - kept], [1, -kept], heating + winding["waste"] * excess)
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
    params.add({key: found[key] for key in THERMAL})
    loose = [key for key in THERMAL if key in params.undetermined]
    params.leave_out(loose, "the windings did not warm and cool for long enough")
    hottest = int(np.ptp(readings, axis=1).argmax())
    curve = {"fit": (time, predicted(values_of(found))[hottest])}
    return Panel(f"{name}: the warmest winding", ("s", "°C"), (time, readings[hottest]), curve)


def _squared_torques(joint: JointTrace, params: Parameters) -> Floats:
    """Return two rows: the squared torque, and the excess of the squared demand at peak torque."""
    demand, torque = np.nan_to_num([joint.demand(), joint.reported])
    at_peak = np.abs(torque) > 0.97 * params.values.get("peak_torque", np.inf)
    return np.array([torque**2 - noise_of(torque) ** 2, at_peak * (demand**2 - torque**2)])
