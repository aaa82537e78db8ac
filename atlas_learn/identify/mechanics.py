"""Where a drive's torque goes: into the links, which the model knows, and into the drive itself.

ratio * demand = links + armature * acceleration + damping * speed
                 + (friction + load_friction * ratio * |demand|) * sign(speed)
"""

from dataclasses import dataclass, replace

import numpy as np
import pinocchio
from scipy import ndimage

from atlas_core.arrays import Floats, Mask
from atlas_core.robot import Robot
from atlas_core.robot.rigid_body import RigidBody
from atlas_data.flight_log.trace import Trace
from atlas_learn.identify.drive import MAX_DELAY, Joint
from atlas_learn.identify.findings import MECHANICS, RATIO, SLIGHT_LOAD_FRICTION, Findings
from atlas_learn.identify.fitting import Values, deviation, fit, values_of
from atlas_learn.identify.signals import SPOILT, averaged, noise_of

MIN_SPEED = 0.1  # rad/s, below which a joint may be sticking
MAX_STICKING = 0.08  # of a window
END_STOP = 0.03  # rad from a stop, within which the stop may bear load
TRUSTED = 0.65  # shares of peak torque and of no-load speed, added up
LEAD = "lead"  # s by which friction turns round before the speed does; it would pass for inertia


@dataclass(frozen=True)
class Windows:
    """The terms of the equation for one joint, averaged over each window in which it slides."""

    time: Floats
    demand: Floats
    links: Floats
    acceleration: Floats
    speed: Floats
    direction: Floats
    directed_load: Floats
    reversal: Floats  # 1/s, the rate of change of direction
    loaded_reversal: Floats

    def needed(self, drive: Values) -> Floats:
        """The demand that would explain the motion."""
        own = drive["armature"] * self.acceleration + drive["damping"] * self.speed
        lead = drive.get(LEAD, 0.0)
        dry = drive["friction"] * (self.direction + lead * self.reversal)
        loaded = drive["load_friction"] * (self.directed_load + lead * self.loaded_reversal)
        return (self.links + own + dry) / drive[RATIO] + loaded

    def errors(self, drive: Values) -> Floats:
        return self.needed(drive) - self.demand


def link_torques(trace: Trace, robot: Robot) -> Floats:
    """What the links alone take in each step. The IMU gives gravity and the base's motion."""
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


def usable_steps(joint: Joint, robot: Robot, links: Floats, free: Mask) -> Mask:
    """`free` is where the floor has no hold on it."""
    position, i = joint.trace.position[1:, joint.column], joint.column
    inside = (position > robot.lower[i] + END_STOP) & (position < robot.upper[i] - END_STOP)
    held = joint.held_back(surely=False)
    if not np.isfinite(joint.reported).any():  # so it is trusted only well within its limits
        demand = np.nan_to_num(replace(joint, lag=0).demand())
        load = np.abs(demand) / robot.peak_torque[i] + np.abs(joint.speed) / robot.no_load_speed[i]
        held = ndimage.maximum_filter1d(load, 2 * round(MAX_DELAY / robot.period) + 1) > TRUSTED
    return free & inside & joint.whole & np.isfinite(links[:, i]) & ~held


def windows_of(joint: Joint, links: Floats, usable: Mask, period: float) -> Windows:
    trace, speed = joint.trace, np.nan_to_num(joint.trace.velocity[1:, joint.column])
    direction, demand = np.sign(speed), joint.demand(implicit=True)
    sticking = np.abs(speed) < max(MIN_SPEED, 3 * noise_of(speed))
    keep = (averaged(~usable, period) < SPOILT) & (averaged(sticking, period) < MAX_STICKING)
    load, reversal = np.abs(joint.demand()), np.gradient(direction) / period
    terms = (
        trace.time[1:],
        demand,
        links[:, joint.column],
        (speed - joint.speed) / period,
        speed,
        direction,
        direction * load,
        reversal,
        reversal * load,
    )
    return Windows(*(averaged(np.nan_to_num(term), period)[keep] for term in terms))


def fit_mechanics(joints: list[Windows], stated: Values, peak: float) -> Findings:
    """One set of figures for all these joints. `stated` is what the robot file says."""
    findings, start = Findings(), {RATIO: 1.0, "load_friction": 0.03, LEAD: 0.005}
    start |= {"armature": 4e-4 * peak, "friction": 3e-3 * peak, "damping": 1e-3 * peak}
    if not joints:
        findings.lack(MECHANICS, "no such joint moved freely for long enough")
        return findings
    noises, known = [1.0] * len(joints), dict[str, float]()

    def errors(drive: Values) -> Floats:
        scaled = zip(joints, noises, strict=True)
        return np.concatenate([joint.errors({**drive, **known}) / noise for joint, noise in scaled])

    for _ in range(2):  # a heavy joint's errors are larger, and must not drown a light one's
        found = fit(errors, start, signed=[LEAD], robust=True)
        noises = [deviation(joint.errors(values_of(found))) for joint in joints]
    negligible = {
        "load_friction": SLIGHT_LOAD_FRICTION,
        "friction": 2e-4 * peak,
        "damping": 5e-5 * peak,
    }
    findings.add({RATIO: found[RATIO]})
    if RATIO in findings.undetermined:
        known[RATIO], findings = stated[RATIO], Findings()
        findings.lack([RATIO], "no known load was moved, so the rest take the robot file's value")
        del start[RATIO]
        found = fit(errors, start, signed=[LEAD], robust=True)
    findings.add({name: found[name] for name in MECHANICS if name in found}, negligible)
    return findings
