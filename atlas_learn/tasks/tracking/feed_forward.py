"""The fixed part of a tracking policy: feed-forward targets, the features and the wheels' reflex.

    features = (observation - what a perfect robot would observe now, cues about what comes next)
    action = feed-forward + residual(features) + reflex(features)

The reference is inside the exported graph, so the runtime needs nothing but the clock.
"""

import math

import array_api_compat.torch as xp
import mujoco
import numpy as np
import torch
from torch import Tensor

from atlas_core.arrays import Floats
from atlas_core.errors import AtlasError
from atlas_core.rotations import gravity_in_body, world_x_in_body
from atlas_learn import RATE
from atlas_learn.motion.feasibility import inverse_dynamics
from atlas_learn.motion.kinematic_model import KinematicModel
from atlas_learn.motion.signals import smoothed
from atlas_learn.rl.symmetry import joint_mirror
from atlas_learn.tasks.residual_policy import table
from atlas_learn.tasks.tracking.prepared_recipe import PreparedRecipe
from atlas_learn.tasks.tracking.recipe import Reflex
from atlas_learn.tasks.tracking.reference import TrackingReference, configuration
from atlas_policy.contract import Contract
from atlas_policy.mirror import SCALAR, Mirror
from atlas_policy.observations import ObservationBuilder
from atlas_policy.stopping import JOINTS, ORIENTATION, POSITION
from atlas_policy.terms import Senses

SCALES = {  # which bring a usual error to about 1
    "angular_velocity": 1.0,
    "gravity": 8.0,
    "start_direction": 5.0,
    "joint_position": 5.0,
    "joint_velocity": 0.4,
    "last_action": 0.6,  # in units of the correction
    "time": 0.0,
}
CORRECTION, WHEEL_CORRECTION = 0.25, 2.0  # rad and rad/s for an output of 1
MAX_OUTPUT = 6.0
AHEAD = 8  # frames
CYCLES = (0.5, 1, 2, 4, 8, 16)  # of the clock's waves over the reference
BLUR = 0.05  # s; the accelerations of a reference are noisy, and its contacts switch at once
MAX_SHARE = 0.6  # of peak torque
MAX_ASYMMETRY = 0.2  # rad between a joint and its mirror image, in a symmetric reference


class TrackingFeedForward(torch.nn.Module):
    """Holds the reference as tables, and computes everything around the learned residual."""

    def __init__(self, prepared: PreparedRecipe, contract: Contract) -> None:
        super().__init__()
        recipe, reference, learned = prepared.recipe, prepared.reference, prepared.learned
        robot, targets = reference.robot, inverse_dynamics_targets(reference)
        targets = _symmetrized(targets, reference) if recipe.symmetric else targets
        actions = targets - robot.home * (robot.kp > 0)
        reflex = reflex_gains(recipe.reflex, reference.kinematics)
        reach = np.where(robot.kp > 0, CORRECTION, WHEEL_CORRECTION)
        reach *= np.isin(robot.joints, learned)
        observer = ObservationBuilder(contract, robot, robot.joints, xp)
        scales, wrapped, gains, self.newest = [], [], [], dict[str, slice]()
        for observation, width in zip(contract.observations, observer.term_widths, strict=True):
            scale, turns = np.full(width, SCALES[observation.term]), np.zeros(width)
            if observation.term == "last_action":
                scale = np.divide(scale, reach, out=np.zeros(width), where=reach > 0)
            if observation.term == "joint_position":
                turns = robot.continuous[robot.indices(observation.joints or [])]
            scales += [*scale] * observation.history
            wrapped += [*turns] * observation.history
            gain = reflex.get(observation.term, np.zeros(width))
            gain = gain[robot.indices(observation.joints)] if observation.joints else gain
            gains += [0.0] * width * (observation.history - 1) + [*gain]
            self.newest[observation.term] = slice(len(scales) - width, len(scales))
        columns = np.flatnonzero(scales)
        self.columns, self.actions = table(columns, int), table(actions)
        self.expected = table(_expected(observer, reference, actions)[:, columns])
        self.cues = table(_cues(reference, learned))
        self.scales = table(np.array(scales)[columns])
        self.wrapped = table(math.tau * np.array(wrapped)[columns])
        self.spread = table(np.diag(reach)[robot.indices(learned)])
        self.reflex = table(np.array(gains)[columns, None] / np.array(scales)[columns, None])
        # By frame and joint, 1 where the reflex acts: on a learned wheel that is not in the air.
        self.rolling = table(np.outer(reference.touching.any(axis=1), robot.kp == 0) * (reach > 0))
        self._last_frame = reference.frames - 1

    def mirror(self, observation: Mirror) -> Mirror:
        """Return the features' mirror map for a symmetric reference: errors swap, cues stay."""
        kept = self.columns.tolist()
        source = tuple(kept.index(observation.source[column]) for column in kept)
        errors = Mirror(source, tuple(observation.sign[column] for column in kept))
        return Mirror.joined([errors, *[SCALAR] * self.cues.shape[1]])

    def frame(self, observation: Tensor) -> Tensor:
        """Return the frame of the reference at the observation's time."""
        return (observation[:, -1] * RATE + 0.5).clamp(0, self._last_frame).long()

    def features(self, observation: Tensor, frame: Tensor) -> Tensor:
        """Return the network's input: scaled tracking errors, then the frame's cues."""
        error = observation[:, self.columns] - self.expected[frame]
        error = error - self.wrapped * (error / math.tau).round()
        return torch.cat([(error * self.scales).clamp(-10, 10), self.cues[frame]], dim=1)

    def action(self, output: Tensor, features: Tensor, frame: Tensor) -> Tensor:
        """Add the network's output and the reflex to the frame's feed-forward action."""
        reflex = features[:, : self.reflex.shape[0]] @ self.reflex * self.rolling[frame]
        return self.actions[frame] + output.clamp(-MAX_OUTPUT, MAX_OUTPUT) @ self.spread + reflex


def inverse_dynamics_targets(reference: TrackingReference) -> Floats:
    """Return the targets that would play the reference on a perfect robot, by inverse dynamics.

    A target is a position, or a velocity where kp is 0. It solves kp (target - q) - kd dq = torque
    a frame ahead, since it takes that long to act. A rehearsed motion keeps its own targets.
    """
    kinematics, robot = reference.kinematics, reference.robot
    limit = MAX_SHARE * robot.peak_torque
    poses = np.array([configuration(kinematics, pose) for pose in reference.pose])
    needed, _ = inverse_dynamics(kinematics.motion(poses, reference.contacts), kinematics)
    torque = smoothed(np.clip(needed, -limit, limit), BLUR, slope=False)
    position, velocity = reference.pose[:, JOINTS], reference.velocity[:, 6:]
    stiff = position + (robot.kd * velocity + torque) / np.maximum(robot.kp, 1.0)
    targets = np.where(robot.kp > 0, stiff, velocity + torque / (robot.kd + robot.passive))
    return np.where(np.isnan(reference.targets), [*targets[1:], targets[-1]], reference.targets)


def reflex_gains(reflex: Reflex, kinematics: KinematicModel) -> dict[str, Floats]:
    """Return the wheels' feedback gains by observation term, for each value or each joint."""
    robot, model = kinematics.robot, kinematics.model
    wheels = (robot.kp == 0) & ~robot.passive
    feet = [kinematics.body(foot) for foot in robot.file.feet]
    kinematics.set_qpos(kinematics.home)
    centre, hubs = np.empty((3, model.nv)), kinematics.data.xpos[feet]
    mujoco.mj_jacSubtreeCom(model, kinematics.data, centre, kinematics.base)
    forward = np.tile([1.0, 0, 0], (len(feet), 1))
    axle = kinematics.jacobian_along(np.array(feet), hubs, forward).mean(axis=0)
    leans = (centre[0] - axle)[kinematics.dof_of] / (kinematics.com()[2] - hubs[:, 2].mean())
    return {
        "gravity": reflex.lean * robot.imu_rotation[0],
        "angular_velocity": reflex.pitch_rate * robot.imu_rotation[1],
        "joint_position": reflex.lean * leans * ~wheels,
        "joint_velocity": reflex.speed * wheels / max(wheels.sum(), 1),
    }


def _symmetrized(targets: Floats, reference: TrackingReference) -> Floats:
    """Average the two sides' targets, which inverse dynamics may have loaded unevenly."""
    names, angles = list(reference.robot.joints), reference.pose[:, JOINTS]
    mirror = joint_mirror(reference.kinematics.model, names)
    gaps = np.abs(angles - angles[:, mirror.source] * mirror.sign).max(axis=0)
    if gaps.max() > MAX_ASYMMETRY:
        joint = names[gaps.argmax()]
        raise AtlasError(
            f"symmetric: the reference has {joint} {gaps.max():.2f} rad from its mirror image"
        )
    return (targets + targets[:, mirror.source] * mirror.sign) / 2


def _expected(builder: ObservationBuilder, reference: TrackingReference, actions: Floats) -> Floats:
    """Return what a robot would observe at each frame if it followed the reference exactly."""
    robot, orientation = reference.robot, reference.pose[:, ORIENTATION]
    senses = {
        "joint_position": reference.pose[:, JOINTS],
        "joint_velocity": reference.velocity[:, 6:],
        "angular_velocity": reference.velocity[:, 3:6] @ robot.imu_rotation,
        "gravity": gravity_in_body(orientation) @ robot.imu_rotation,
        "start_direction": world_x_in_body(orientation) @ robot.imu_rotation,
        "last_action": np.vstack([0 * actions[0], actions[:-1]]),
        "time": np.zeros((reference.frames, 1)),
    }
    unused = dict.fromkeys(["linear_velocity", "velocity_command", "height_command"])
    rows = []
    for frame in range(reference.frames):
        now = {name: torch.tensor(values[frame : frame + 1]) for name, values in senses.items()}
        rows.append(builder.observe(Senses(**now, **unused), torch.tensor([frame == 0])))
    return torch.cat(rows).numpy()


def _cues(reference: TrackingReference, learned: list[str]) -> Floats:
    def ahead(rows: Floats, frames: int) -> Floats:
        return rows[np.minimum(np.arange(len(rows)) + frames, len(rows) - 1)]

    robot, orientation = reference.robot, reference.pose[:, ORIENTATION]
    joints = (reference.pose[:, JOINTS] - robot.home)[:, robot.indices(learned)]
    forward, down = world_x_in_body(orientation), gravity_in_body(orientation)
    axes = np.stack([forward, np.cross(forward, down), -down], axis=1)
    feet = np.column_stack([reference.contacts[foot] for foot in robot.file.feet]) - 0.5
    clock = math.tau * np.linspace(0, 1, reference.frames)[:, None] * CYCLES
    parts = [
        1.5 * np.sin(joints),
        2.0 * np.tanh(ahead(joints, AHEAD) - joints),
        np.einsum("ti,tij->tj", reference.velocity[:, POSITION], axes),
        0.4 * reference.velocity[:, 3:6],
        down + np.array([0, 0, 1]),
        *(ahead(feet, frames) for frames in (0, AHEAD // 2, AHEAD)),
        0.5 * np.cos(clock),
        0.5 * np.sin(clock),
    ]
    return np.hstack(parts)
