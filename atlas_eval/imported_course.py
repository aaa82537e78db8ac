"""Derives a `Course` for an imported tracking policy, so that `atlas eval` can judge it."""

import numpy as np
import onnx
from transforms3d.euler import euler2mat
from transforms3d.quaternions import mat2quat, quat2mat

from atlas_core.behavior import Entry
from atlas_core.robot import Robot
from atlas_core.rotations import matrix_yaw
from atlas_policy.link_poses import LinkPoses
from atlas_policy.policy import Policy
from atlas_policy.reference import REFERENCE_KEY, EmbeddedReference
from atlas_sim.course import COURSE_KEY, Course

# m. A retargeted motion floats and sinks by centimetres, so only a clear leap counts as flight.
TOUCHING = 0.08
LYING = 1.0  # rad of tilt


def add_course(model: onnx.ModelProto, policy: Policy, robot: Robot) -> list[str]:
    """Embeds a course if the policy has a reference, and returns warnings about its first pose."""
    if REFERENCE_KEY not in policy.metadata or not robot.file.floating:
        return []
    reference = EmbeddedReference.from_text(policy.metadata[REFERENCE_KEY])
    course = _course(reference, policy, robot)
    onnx.helper.set_model_props(model, policy.metadata | {COURSE_KEY: course.model_dump_json()})

    warnings = []
    errors = np.abs(reference.joint_position[0] - robot.home[robot.indices(policy.joints)])
    if errors.max() > Entry().max_pose_error:
        warnings.append(
            f"the motion begins with {policy.joints[errors.argmax()]} {errors.max():.2f} rad "
            "from home, so the robot will jerk towards it"
        )
    if quat2mat(course.orientation[0])[2, 2] < np.cos(LYING):
        warnings.append("the motion does not begin upright; are its quaternions in another order?")
    return warnings


def _course(reference: EmbeddedReference, policy: Policy, robot: Robot) -> Course:
    limbs = [*robot.file.feet, *robot.file.hands]
    links = [link for link in robot.urdf.links if link in limbs or robot.urdf.solids(link)]
    poses = LinkPoses(robot, [str(policy.contract.anchor), *links])
    pose, driven, frames = robot.home.copy(), robot.indices(policy.joints), []
    count = round((policy.contract.duration or 0) / policy.period) + 1
    for angles in reference.joint_position[:count]:
        pose[driven] = angles
        frames.append(poses(pose))
    # Axes: frame, link, and then those of a vector or a matrix.
    offsets, turns = (np.array([[link[part] for link in f] for f in frames]) for part in (0, 1))
    anchor = np.array([quat2mat(quaternion) for quaternion in reference.orientation[: len(frames)]])
    base = anchor @ turns[:, 0].transpose(0, 2, 1)
    base = euler2mat(0, 0, -matrix_yaw(base[0])) @ base
    offsets = offsets @ base.transpose(0, 2, 1)
    upward = np.einsum("fj,fljk->flk", base[:, 2], turns)
    to_course = base[0] @ turns[0, 0] @ anchor[0].T
    position = reference.position_world[: len(frames)] @ to_course.T - offsets[:, 0]
    position[:, :2] -= position[0, :2].copy()

    contacts = {}
    for index, link in enumerate(links, start=1):
        spheres = robot.urdf.contact_spheres(link)
        lowest = (upward[:, index] @ spheres[:, :3].T - spheres[:, 3]).min(axis=1)
        touching = position[:, 2] + offsets[:, index, 2] + lowest < TOUCHING
        if link in robot.file.feet or touching.any():
            contacts[link] = touching.tolist()
    return Course(
        version=1,
        rate=policy.contract.rate,
        position=position.round(4).tolist(),
        orientation=np.round([mat2quat(rotation) for rotation in base], 4).tolist(),
        limbs={link: offsets[:, 1 + links.index(link)].round(4).tolist() for link in limbs},
        contacts=contacts,
    )
