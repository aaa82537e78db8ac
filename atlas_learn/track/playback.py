"""The joint targets that would play a reference on a perfect robot. The policy corrects them."""

import numpy as np

from atlas_core.arrays import Floats
from atlas_learn.motion.feasibility import inverse_dynamics
from atlas_learn.motion.kinematic_model import KinematicModel
from atlas_learn.motion.signals import smoothed
from atlas_learn.track.reference import JOINTS, Reference, configuration

BLUR = 0.05  # s; the accelerations of a reference are noisy, and its contacts switch at once
MAX_SHARE = 0.6  # of peak torque


def playback(reference: Reference, kinematics: KinematicModel) -> Floats:
    """For each frame and each of `robot.joints`: a position, or a velocity where kp is 0.

    From kp (target - q) - kd dq = torque, a frame ahead, since a target takes that long to act.
    A rehearsed motion has the very targets that caused it.
    """
    robot, limit = kinematics.robot, MAX_SHARE * kinematics.robot.peak_torque
    poses = np.array([configuration(kinematics, pose) for pose in reference.pose])
    needed, _ = inverse_dynamics(kinematics.motion(poses, reference.contacts), kinematics)
    torque = smoothed(np.clip(needed, -limit, limit), BLUR, slope=False)
    position, velocity = reference.pose[:, JOINTS], reference.velocity[:, 6:]
    stiff = position + (robot.kd * velocity + torque) / np.maximum(robot.kp, 1.0)
    targets = np.where(robot.kp > 0, stiff, velocity + torque / robot.kd)
    return np.where(np.isnan(reference.targets), [*targets[1:], targets[-1]], reference.targets)
