"""A linear controller that keeps a robot on wheels near its reference, under the network."""

import mujoco
import numpy as np

from atlas_core.arrays import Floats
from atlas_core.files import Record
from atlas_core.robot import Robot
from atlas_learn.motion.feasibility import inverse_dynamics
from atlas_learn.motion.kinematic_model import KinematicModel
from atlas_learn.motion.signals import smoothed
from atlas_learn.tasks.tracking.reference import JOINTS, TrackingReference, configuration

BLUR = 0.05  # s; the accelerations of a reference are noisy, and its contacts switch at once
MAX_SHARE = 0.6  # of peak torque


def feed_forward_targets(reference: TrackingReference, kinematics: KinematicModel) -> Floats:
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


class Reflex(Record):
    """The rad/s that are added to each wheel's target. The defaults are those of `drive`."""

    lean: float = 33.0  # for a rad by which the mass leans too far ahead of the axle
    pitch_rate: float = 6.4  # for a rad/s
    speed: float = 1.27  # for a rad/s by which the wheels turn too fast; above 1, it brakes


def reflex_gains(reflex: Reflex, kinematics: KinematicModel) -> dict[str, Floats]:
    """By observation term, for the error of each of its values, or of each of `robot.joints`."""
    robot, model = kinematics.robot, kinematics.model
    wheels, feet = robot.kp == 0, [kinematics.body(foot) for foot in robot.file.feet]
    kinematics.set_qpos(kinematics.home)
    centre, hubs = np.empty((3, model.nv)), kinematics.data.xpos[feet]
    mujoco.mj_jacSubtreeCom(model, kinematics.data, centre, kinematics.base)
    axle = kinematics.jacobian_along(
        np.array(feet), hubs, np.tile([1.0, 0, 0], (len(feet), 1))
    ).mean(axis=0)
    leans = (centre[0] - axle)[kinematics.dof_of] / (kinematics.com()[2] - hubs[:, 2].mean())
    return {
        "gravity": reflex.lean * robot.imu_rotation[0],
        "angular_velocity": reflex.pitch_rate * robot.imu_rotation[1],
        "joint_position": reflex.lean * leans * ~wheels,
        "joint_velocity": reflex.speed * wheels / max(wheels.sum(), 1),
    }


def rolling_wheels(robot: Robot, reference: TrackingReference) -> Floats:
    """For each frame and joint: 1 for a wheel, unless the reference is in the air."""
    return np.outer(np.any(list(reference.contacts.values()), axis=0), robot.kp == 0).astype(float)
