"""`atlas import`: converts a policy, and gives one that tracks a motion a `Course` to judge by."""

from pathlib import Path

import numpy as np
import onnx

from atlas_core.errors import AtlasError
from atlas_core.files import replacing
from atlas_core.robot import Robot
from atlas_core.rotations import matrix_yaw, tilt_of
from atlas_learn.motion.geometry import about, from_quaternions, to_quaternions
from atlas_policy.importing.convert import ImportResult, ScriptConverter, convert
from atlas_policy.importing.draft import ImportRequest
from atlas_policy.link_poses import LinkPoses
from atlas_policy.policy import Policy
from atlas_policy.reference import REFERENCE_KEY, ReferenceFrames
from atlas_sim.course import COURSE_KEY, Course

# m. A retargeted motion floats and sinks by centimetres, so only a clear leap counts as flight.
TOUCHING = 0.08
LYING = 1.0  # rad of tilt
FAR_FROM_STANDING = 0.8  # rad, of a leg's joint from home


def import_and_write(
    request: ImportRequest, robot: Robot, output: Path, from_script: ScriptConverter | None = None
) -> ImportResult:
    """Convert an export, and write it to `output`, which may not be one of its own files."""
    if output.suffix.lower() != ".onnx":
        raise AtlasError(f"{output}: the output's name must end in .onnx")
    imported = convert(request, robot, output, from_script)
    if output.exists() and any(output.samefile(path) for path in imported.files):
        raise AtlasError(f"{output}: is the source itself; choose another output")
    imported.warnings.extend(add_course(imported.model, imported.policy, robot))
    with replacing(output) as scratch:
        scratch.write_bytes(imported.model.SerializeToString())
    return imported


def add_course(model: onnx.ModelProto, policy: Policy, robot: Robot) -> list[str]:
    """Embeds a course if the policy has a reference, and returns warnings about its first pose."""
    if REFERENCE_KEY not in policy.metadata or not robot.file.floating:
        return []
    reference = ReferenceFrames.from_text(policy.metadata[REFERENCE_KEY])
    course = _course(reference, policy, robot)
    onnx.helper.set_model_props(model, policy.metadata | {COURSE_KEY: course.model_dump_json()})

    warnings = []
    errors = np.abs(reference.joint_position[0] - robot.home[robot.indices(policy.joints)])
    errors *= np.isin(policy.joints, robot.leg_joints)
    if errors.max() > FAR_FROM_STANDING:
        warnings.append(
            f"the motion begins with {policy.joints[errors.argmax()]} {errors.max():.2f} rad "
            "from home, and the robot may fall as it blends into that from a stand"
        )
    if tilt_of(np.array(course.orientation[0])) > LYING:
        warnings.append("the motion does not begin upright; are its quaternions in another order?")
    return warnings


def _course(reference: ReferenceFrames, policy: Policy, robot: Robot) -> Course:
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
    anchor = from_quaternions(reference.orientation[: len(frames)])
    base = anchor @ turns[:, 0].transpose(0, 2, 1)
    base = about("z", np.array(-matrix_yaw(base[0]))) @ base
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
        orientation=to_quaternions(base).round(4).tolist(),
        limbs={link: offsets[:, 1 + links.index(link)].round(4).tolist() for link in limbs},
        contacts=contacts,
    )
