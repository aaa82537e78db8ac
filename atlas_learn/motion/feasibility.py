"""Checks by inverse dynamics whether the actuators and the floor can produce a motion."""

from typing import Any

import daqp
import mujoco
import numpy as np

from atlas_core.arrays import Floats
from atlas_core.robot import GRAVITY
from atlas_data.motion import Motion
from atlas_learn.motion.kinematic_model import TOUCHING, KinematicModel
from atlas_learn.motion.signals import derivative, smoothed

FRICTION = 0.8
CONE = np.array([[FRICTION, 0, 1], [-FRICTION, 0, 1], [0, FRICTION, 1], [0, -FRICTION, 1]])
SMOOTHING = 0.02  # s; no controller follows the frame-to-frame jitter of an acceleration
UNSUPPORTED = 0.25  # of the robot's weight, or of that at an arm of 1 m, which no contact can give


def effort(motion: Motion, kinematics: KinematicModel) -> dict[str, Any]:
    """Report the joints that exceed their speed or torque limit, worst first."""
    robot = kinematics.robot
    speeds = derivative(motion.joint_position, motion.rate)
    torques, lacking = inverse_dynamics(motion, kinematics)
    fading = (robot.no_load_speed - np.abs(speeds)) / (robot.no_load_speed - robot.corner_speed)
    # Past its no-load speed a joint is reported as too fast, and not as too weak as well.
    driving = (torques * speeds > 0) & (fading > 0)
    available = robot.peak_torque * np.where(driving, fading.clip(0.1, 1), 1)

    def excess(needed: Floats, limits: Floats) -> list[dict[str, Any]]:
        shares = np.abs(needed) / limits
        return [
            {
                "joint": robot.joints[j],
                "time": i / motion.rate,
                "needed": abs(needed[i, j]),
                "limit": limits[i, j],
                "seconds": (shares[:, j] > 1).sum() / motion.rate,
            }
            for j in np.argsort(-shares.max(0))
            if shares[i := shares[:, j].argmax(), j] > 1
        ]

    return {
        "too_fast": excess(speeds, np.broadcast_to(robot.no_load_speed, speeds.shape)),
        "too_weak": excess(torques, available),
        "peak_speed_share": (np.abs(speeds) / robot.no_load_speed).max(),
        "peak_torque_share": (np.abs(torques) / available).max(),
        "unsupported_seconds": (lacking > UNSUPPORTED).sum() / motion.rate,
    }


def inverse_dynamics(motion: Motion, kinematics: KinematicModel) -> tuple[Floats, Floats]:
    """Return the joint torques, and the residual base force as a share of the robot's weight.

    The recursive Newton-Euler algorithm gives the generalised forces. A quadratic program then
    finds contact forces, within a friction pyramid, that supply as much of them as possible.
    """
    model, data, robot = kinematics.model, kinematics.data, kinematics.robot
    configurations = kinematics.configurations(motion)
    steps = np.empty((motion.frames - 1, model.nv))
    for i, step in enumerate(steps):
        mujoco.mj_differentiatePos(model, step, 1 / motion.rate, *configurations[i : i + 2])
    steps = np.pad(steps, ((1, 1), (0, 0)), "edge")
    velocities = (steps[1:] + steps[:-1]) / 2
    changes = np.diff(steps, axis=0) * motion.rate
    accelerations = smoothed(changes, SMOOTHING, motion.rate, slope=False)
    forces = np.empty_like(velocities)
    weight = GRAVITY * model.body_subtreemass[kinematics.base]
    for i, qpos in enumerate(configurations):
        kinematics.set_qpos(qpos)
        data.qvel[:], data.qacc[:] = velocities[i], accelerations[i]
        mujoco.mj_comVel(model, data)
        mujoco.mj_rne(model, data, 1, forces[i])
        forces[i] += model.dof_armature * data.qacc + model.dof_damping * data.qvel
        if kinematics.floating:
            forces[i] -= _support(kinematics, forces[i], weight)
    joints = kinematics.dof_of
    torques = forces[:, joints] + robot.friction * np.sign(velocities[:, joints])
    return torques, np.linalg.norm(forces[:, : 6 * kinematics.floating], axis=1) / weight


def _support(kinematics: KinematicModel, needed: Floats, weight: float) -> Floats:
    """The floor's share of these forces: within friction, and easiest on the joints."""
    bodies, widths, points, _ = kinematics.near_contacts()
    on = (bodies.min(1) == 0) & (widths < TOUCHING)
    if not on.any():
        return np.zeros_like(needed)
    at = np.repeat(np.flatnonzero(on), len(CONE))
    edges = weight * kinematics.jacobian_along(
        bodies[at].max(1), points[at], np.tile(CONE, (on.sum(), 1))
    )
    scales = np.full(len(needed), 30 / weight)
    scales[kinematics.dof_of] = 1 / kinematics.robot.peak_torque
    rows = edges * scales
    hessian, free = rows @ rows.T + 1e-4 * np.eye(len(at)), np.full(len(at), 1e30)
    sizes = daqp.solve(hessian, -rows @ (needed * scales), np.zeros((0, len(at))), free, 0 * free)
    return sizes[0] @ edges
