"""Fits a drive's armature, friction and torque constant, given the links' inverse dynamics.

ratio * demand = links + armature * acceleration + damping * speed
                 + (friction + load_friction * ratio * |demand|) * sign(speed)
"""

from dataclasses import replace

import numpy as np
import pinocchio
from scipy import ndimage

from atlas_core.arrays import Floats, Mask
from atlas_core.robot import Robot
from atlas_core.robot.rigid_body import RigidBody
from atlas_data.flight_log.trace import Trace
from atlas_learn.identify.drive import MAX_DELAY, JointTrace
from atlas_learn.identify.fitting import (
    MAX_BAD_SHARE,
    Values,
    fit,
    noise_of,
    robust_std,
    values_of,
    window_means,
)
from atlas_learn.identify.results import MECHANICS, RATIO, SMALL_LOAD_FRICTION, Parameters

MIN_SPEED = 0.1  # rad/s, below which a joint may be sticking
MAX_STICKING = 0.08  # of a window
END_STOP = 0.03  # rad from a stop, within which the stop may bear load
TRUSTED = 0.65  # shares of peak torque and of no-load speed, added up
LEAD = "lead"  # s by which friction turns round before the speed does; it would pass for inertia


class JointWindows:
    """The terms of the equation for one joint, averaged over each window in which it slides."""

    def __init__(self, joint: JointTrace, links: Floats, robot: Robot) -> None:
        trace, period = joint.trace, robot.period
        speed = np.nan_to_num(trace.velocity[1:, joint.column])
        sticking = np.abs(speed) < max(MIN_SPEED, 3 * noise_of(speed))
        keep = window_means(~_usable_steps(joint, robot, links), period) < MAX_BAD_SHARE
        keep &= window_means(sticking, period) < MAX_STICKING

        def mean(term: Floats) -> Floats:
            return window_means(np.nan_to_num(term), period)[keep]

        direction, load = np.sign(speed), np.abs(joint.demand())
        reversal = np.gradient(direction) / period  # 1/s
        self.time, self.demand = mean(trace.time[1:]), mean(joint.demand(implicit=True))
        self.links = mean(links[:, joint.column])
        self.speed, self.acceleration = mean(speed), mean((speed - joint.speed) / period)
        self.direction, self.directed_load = mean(direction), mean(direction * load)
        self.reversal, self.loaded_reversal = mean(reversal), mean(reversal * load)

    def needed(self, drive: Values) -> Floats:
        """Return the demand that would explain the motion, with these parameters."""
        own = drive["armature"] * self.acceleration + drive["damping"] * self.speed
        lead = drive.get(LEAD, 0.0)
        dry = drive["friction"] * (self.direction + lead * self.reversal)
        loaded = drive["load_friction"] * (self.directed_load + lead * self.loaded_reversal)
        return (self.links + own + dry) / drive[RATIO] + loaded

    def errors(self, drive: Values) -> Floats:
        return self.needed(drive) - self.demand


def link_torques(trace: Trace, robot: Robot) -> Floats:
    """Return the torque that the links alone take in each step, by inverse dynamics (RNEA).

    The IMU gives gravity and the base's motion.
    """
    body = RigidBody(robot, floating=True)
    model, rows, period = body.model, body.velocity_rows, robot.period
    model.armature[:], model.gravity = 0, pinocchio.Motion.Zero()
    velocity = np.zeros((len(trace.time), model.nv))
    velocity[:, rows] = trace.velocity
    velocity[:, 3:6] = trace.angular_velocity @ robot.imu_rotation.T
    acceleration, spin = np.diff(velocity, axis=0) / period, velocity[:-1, 3:6]
    swing = np.cross(spin, np.cross(spin, robot.imu_position))
    swing += np.cross(acceleration[:, 3:6], robot.imu_position)
    acceleration[:, :3] = trace.acceleration[1:] @ robot.imu_rotation.T - swing
    torques = [
        pinocchio.rnea(model, body.data, body.configuration(q), v, a)[rows]
        for q, v, a in zip(trace.position, velocity, acceleration, strict=False)
    ]
    return np.array(torques)


def _usable_steps(joint: JointTrace, robot: Robot, links: Floats) -> Mask:
    """Mark the steps in which the joint is off its end stops and its drive is not saturated."""
    position, i = joint.trace.position[1:, joint.column], joint.column
    inside = (position > robot.lower[i] + END_STOP) & (position < robot.upper[i] - END_STOP)
    held = joint.saturated(surely=False)
    if not joint.reports_torque:  # so it is trusted only well within its limits
        demand = np.nan_to_num(replace(joint, lag=0).demand())
        load = np.abs(demand) / robot.peak_torque[i] + np.abs(joint.speed) / robot.no_load_speed[i]
        held = ndimage.maximum_filter1d(load, 2 * round(MAX_DELAY / robot.period) + 1) > TRUSTED
    return inside & joint.whole & np.isfinite(links[:, i]) & ~held


def fit_mechanics(joints: list[JointWindows], nominal: Values, peak: float) -> Parameters:
    """Fit one set of parameters to all these joints. `nominal` is what the robot file says."""
    params, start = Parameters(), {RATIO: 1.0, "load_friction": 0.03, LEAD: 0.005}
    start |= {"armature": 4e-4 * peak, "friction": 3e-3 * peak, "damping": 1e-3 * peak}
    if not joints:
        params.leave_out(MECHANICS, "no such joint moved freely for long enough")
        return params
    noises, known = [1.0] * len(joints), dict[str, float]()

    def errors(drive: Values) -> Floats:
        scaled = zip(joints, noises, strict=True)
        return np.concatenate([joint.errors({**drive, **known}) / noise for joint, noise in scaled])

    for _ in range(2):  # a heavy joint's errors are larger, and must not drown a light one's
        found = fit(errors, start, signed=[LEAD], robust=True)
        noises = [robust_std(joint.errors(values_of(found))) for joint in joints]
    negligible = {
        "load_friction": SMALL_LOAD_FRICTION,
        "friction": 2e-4 * peak,
        "damping": 5e-5 * peak,
    }
    params.add({RATIO: found[RATIO]})
    if RATIO in params.undetermined:
        known[RATIO], params = nominal[RATIO], Parameters()
        params.leave_out(
            [RATIO], "no known load was moved, so the rest take the robot file's value"
        )
        del start[RATIO]
        found = fit(errors, start, signed=[LEAD], robust=True)
    params.add({name: found[name] for name in MECHANICS if name in found}, negligible)
    return params
