"""Continues a reference motion to a stand. Played backwards, that also leads into a motion.

A pose is a row: the base's position and orientation, then every joint of the robot. A gait goes
on for some more cycles while its amplitude and its speed fade together, so the feet hardly slide.
"""

import numpy as np

from atlas_core.arrays import Floats
from atlas_core.robot import Robot
from atlas_core.rotations import in_heading_frame, quaternion_yaw, rotate_about_z, wrap_where
from atlas_policy.blend import blend_times, remaining

POSITION, ORIENTATION, JOINTS = slice(0, 3), slice(3, 7), slice(7, None)
BRAKING = 1.3  # m/s² on average
MIN_TIME, REST = 1.2, 0.6  # s of fading, and of standing after it
STILL = 0.03  # rad, m or m/s from standing, within which nothing needs to fade
WALKING = 0.3  # m/s, from which it looks for a gait
CYCLE = 0.5, 1.8  # s, the shortest and the longest of a gait
ALIKE, COMPARED = 0.25, 0.1  # rad RMS between the legs' poses a cycle apart, over so many s


def standing_pose(robot: Robot, height: float) -> Floats:
    """Return the pose of a robot at home, whose base is this high (m)."""
    return np.r_[0, 0, height, 1, 0, 0, 0, robot.home]


def to_a_stand(poses: Floats, rate: float, robot: Robot, height: float) -> Floats:
    """Return the poses that follow the last of `poses`, and end at rest in the home pose."""
    poses = np.vstack([poses[:1], poses])[-round((CYCLE[1] + COMPARED) * rate) - 1 :]
    yaw = np.unwrap(quaternion_yaw(poses[:, ORIENTATION]))
    tilt = rotate_about_z(poses[:, ORIENTATION], -yaw)
    shape = np.hstack([poses[:, 2:3], tilt * np.sign(tilt[:, :1]), poses[:, JOINTS]])
    travel = in_heading_frame(np.diff(poses[:, POSITION], axis=0), yaw[:-1])
    wheels = np.flatnonzero((robot.kp == 0) & robot.continuous)
    steps = np.column_stack([travel[:, :2], np.diff(yaw), np.diff(poses[:, 7 + wheels], axis=0)])

    last, period = poses[-1, JOINTS], 1
    if rate * np.hypot(*steps[-round(CYCLE[0] * rate) :, :2].mean(axis=0)) > WALKING:
        period = _gait_period(poses[:, 7 + robot.indices(robot.leg_joints)], rate)
    if period == 1:  # a clip's outermost frame is often a glitch
        steps = np.median(steps[-round(2 * COMPARED * rate) :], axis=0, keepdims=True)
    stand = np.r_[height, 1, 0, 0, 0, last + wrap_where(robot.continuous, robot.home - last)]
    stand[5 + wheels] = last[wheels]
    gap, speed = stand - shape[-1], rate * np.hypot(*steps[-period:, :2].mean(axis=0))
    seconds = max(speed / BRAKING, blend_times(gap).max(), MIN_TIME)
    if max(np.abs(gap).max(), speed) < STILL:
        seconds = REST / 2

    frames = np.arange(round((seconds + REST) * rate))
    amplitude = remaining((frames + 1) / rate, np.array(seconds))[:, None]
    phase = frames % period
    seam = (shape[-1] - shape[-1 - period]) * (1 - (phase[:, None] + 1) / period)
    shape = stand + amplitude * (shape[phase - period] + seam - stand)
    steps = amplitude * steps[phase - period]
    yaws = yaw[-1] + steps[:, 2].cumsum()
    position = poses[-1, POSITION] + in_heading_frame(steps[:, :3], steps[:, 2] - yaws).cumsum(0)
    tilt = shape[:, 1:5] / np.linalg.norm(shape[:, 1:5], axis=1, keepdims=True)
    orientation = rotate_about_z(tilt, yaws)
    orientation *= np.sign(orientation[0] @ poses[-1, ORIENTATION])
    shape[:, 5 + wheels] = last[wheels] + steps[:, 3:].cumsum(axis=0)
    return np.hstack([position[:, :2], shape[:, :1], orientation, shape[:, 5:]])


def _gait_period(legs: Floats, rate: float) -> int:
    """The frames after which the legs' last poses repeat, or 1 if they do not."""
    count = max(round(COMPARED * rate), 1)
    periods = range(round(CYCLE[0] * rate), len(legs) - count + 1)
    errors = [np.mean((legs[-count:] - legs[-count - n : -n]) ** 2) for n in periods]
    return periods[np.argmin(errors)] if errors and min(errors) < ALIKE**2 else 1
