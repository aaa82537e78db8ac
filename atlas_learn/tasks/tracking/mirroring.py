"""Mirror images in tracking: of a policy, which then goes the other way, and of its samples."""

import mujoco
import numpy as np
import torch
from torch import Tensor

from atlas_core.arrays import Floats
from atlas_core.errors import AtlasError
from atlas_core.robot import Robot
from atlas_learn.motion.kinematic_model import KinematicModel
from atlas_learn.rl.symmetry import SCALAR, Mirror, joint_mirror, observation_mirror, other_side
from atlas_learn.tasks.tracking.network import TrackingFeedForward
from atlas_learn.tasks.tracking.reference import JOINTS, TrackingReference
from atlas_policy.contract import Contract
from atlas_sim.course import Course
from atlas_sim.criteria import MEASURES, Criterion

ALIGNED = 0.9999  # the cosine of 0.8°
MAX_ASYMMETRY = 0.2  # rad between a joint and its twin, in a symmetric reference


class MirroredPolicy(torch.nn.Module):
    inputs: Tensor
    outputs: Tensor
    input_signs: Tensor
    output_signs: Tensor

    def __init__(self, graph: torch.nn.Module, model: mujoco.MjModel, contract: Contract) -> None:
        super().__init__()
        self.graph = graph
        mirrors = {
            "input": observation_mirror(model, contract, history=True),
            "output": joint_mirror(model, contract.driven),
        }
        for name, mirror in mirrors.items():
            self.register_buffer(f"{name}s", torch.tensor(mirror.source))
            self.register_buffer(f"{name}_signs", torch.tensor(mirror.sign, dtype=torch.float32))

    def forward(self, observation: Tensor) -> Tensor:
        action: Tensor = self.graph(observation[:, self.inputs] * self.input_signs)
        return action[:, self.outputs] * self.output_signs


def check_symmetry(robot: Robot, learned: list[str], key: str) -> None:
    """`key` is the recipe's, which asks for it."""
    twins = {joint: other_side(joint) for joint in robot.joints}
    if set(twins.values()) != set(twins) or any(twins[j] == j for j in robot.leg_joints):
        raise AtlasError(f"{key}: the joints' names must pair up by the words left and right")
    if abs(robot.imu_rotation[1, 1]) < ALIGNED:
        raise AtlasError(f"{key}: the IMU's y axis must point sideways")
    if {twins[joint] for joint in learned} != set(learned):
        raise AtlasError(f"{key}: the same joints must be learned on the left and on the right")


def symmetrized(
    targets: Floats, reference: TrackingReference, kinematics: KinematicModel
) -> Floats:
    """The same targets for both sides, which inverse dynamics may have loaded unevenly."""
    names, angles = list(kinematics.robot.joints), reference.pose[:, JOINTS]
    mirror = joint_mirror(kinematics.model, names)
    gaps = np.abs(angles - angles[:, mirror.source] * mirror.sign).max(axis=0)
    if gaps.max() > MAX_ASYMMETRY:
        joint = names[gaps.argmax()]
        raise AtlasError(
            f"symmetric: the reference has {joint} {gaps.max():.2f} rad from its mirror image"
        )
    return (targets + targets[:, mirror.source] * mirror.sign) / 2


def feature_mirror(
    feed_forward: TrackingFeedForward, model: mujoco.MjModel, contract: Contract
) -> Mirror:
    """For a symmetric reference: errors from it change sides, and the cues stay."""
    whole, kept = observation_mirror(model, contract, history=True), feed_forward.columns.tolist()
    errors = Mirror(
        tuple(kept.index(whole.source[column]) for column in kept),
        tuple(whole.sign[column] for column in kept),
    )
    return Mirror.joined([errors, *[SCALAR] * feed_forward.cues.shape[1]])


def mirrored_course(course: Course) -> Course:
    def flipped(rows: object, *sign: int) -> list[list[float]]:
        return (np.array(rows) * sign).tolist()

    changes: dict[str, object] = {
        "position": flipped(course.position, 1, -1, 1),
        "orientation": flipped(course.orientation, 1, -1, 1, -1),
        "limbs": {other_side(n): flipped(rows, 1, -1, 1) for n, rows in course.limbs.items()},
        "contacts": {other_side(link): rows for link, rows in course.contacts.items()},
        "criteria": {name: _mirrored(name, each) for name, each in course.criteria.items()},
    }
    return Course.model_validate(dict(course) | changes)


def _mirrored(measure: str, criterion: Criterion) -> Criterion:
    changes: dict[str, object] = {"links": [other_side(link) for link in criterion.links]}
    if MEASURES[measure].is_handed:
        changes["min"] = None if criterion.max is None else -criterion.max
        changes["max"] = None if criterion.min is None else -criterion.min
    return criterion.model_copy(update=changes)
