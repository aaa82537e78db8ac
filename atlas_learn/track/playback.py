"""The joint targets that would play a reference on a perfect robot. The policy corrects them."""

import mujoco
import numpy as np

from atlas_core.arrays import Floats
from atlas_learn.batch_plant import RATE
from atlas_learn.track.reference import JOINTS, Body, Reference

BLUR = 2.5  # frames; accelerations of a reference are noisy, and its contacts switch at once
MAX_SHARE = 0.6  # of peak torque
# Forces that the floor's contacts need not balance: a reference is never quite consistent.
EQUATION_WEIGHTS = np.array([1, 1, 1, 0.5, 0.5, 0.2])  # base forces, then moments in 1/m
FORCE_COSTS = np.array([0.15, 0.15, 0.02])


def playback(reference: Reference, body: Body) -> Floats:
    """For each frame and each of `robot.joints`: a position, or a velocity where kp is 0.

    From kp (target - q) - kd dq = torque, a frame ahead, since a target takes that long to act.
    """
    robot, limit = body.robot, MAX_SHARE * body.robot.peak_torque
    torque = np.clip(_blurred(_torques(reference, body)), -limit, limit)
    position, velocity = reference.pose[:, JOINTS], reference.velocity[:, 6:]
    stiff = position + (robot.kd * velocity + torque) / np.maximum(robot.kp, 1.0)
    targets = np.where(robot.kp > 0, stiff, velocity + torque / robot.kd)
    return np.vstack([targets[1:], targets[-1]])


def _torques(reference: Reference, body: Body) -> Floats:
    """Inverse dynamics, with the floor pushing from straight below each link that touches it."""
    model, data = body.model, body.data
    accelerations = _blurred(np.gradient(reference.velocity, 1 / RATE, axis=0))
    torques = np.zeros((reference.frames, model.nv))
    for frame, torque in enumerate(torques):
        data.qpos[body.positions] = reference.pose[frame]
        data.qvel[body.velocities] = reference.velocity[frame]
        data.qacc[body.velocities] = accelerations[frame]
        for stage in (mujoco.mj_kinematics, mujoco.mj_comPos, mujoco.mj_comVel):
            stage(model, data)
        mujoco.mj_rne(model, data, 1, torque)
        links = [data.body(link) for link, on in reference.contacts.items() if on[frame]]
        jacobian = np.zeros((3 * len(links), model.nv))
        for i, link in enumerate(links):
            below = link.xpos * [1, 1, 0]
            mujoco.mj_jac(model, data, jacobian[3 * i : 3 * i + 3], None, below, link.id)
        effect = EQUATION_WEIGHTS[:, None] * jacobian[:, :6].T
        normal = effect.T @ effect + np.diag(np.tile(FORCE_COSTS**2, len(links)))
        torque -= np.linalg.solve(normal, effect.T @ (EQUATION_WEIGHTS * torque[:6])) @ jacobian
    return torques[:, body.velocities[6:]]


def _blurred(rows: Floats) -> Floats:
    reach = round(3 * BLUR)
    kernel = np.exp(-0.5 * (np.arange(-reach, reach + 1) / BLUR) ** 2)
    padded = np.pad(rows, ((reach, reach), (0, 0)), mode="edge")
    return np.lib.stride_tricks.sliding_window_view(padded, len(kernel), axis=0) @ (
        kernel / kernel.sum()
    )
