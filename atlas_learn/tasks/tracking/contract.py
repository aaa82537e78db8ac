"""What a tracking policy senses and drives, and the record under which it runs."""

import math
from typing import Any

import numpy as np

from atlas_core.behavior import Behavior
from atlas_core.errors import AtlasError, unknown
from atlas_core.files import merged, parse
from atlas_core.robot import Robot
from atlas_learn import RATE
from atlas_learn.envs.training_model import ModelConfig
from atlas_learn.motion.kinematic_model import KinematicModel
from atlas_learn.tasks.residual_policy import driven_joints
from atlas_learn.tasks.tracking.envelope import tracking_envelope
from atlas_learn.tasks.tracking.recipe import Recipe
from atlas_learn.tasks.tracking.reference import ORIENTATION, POSITION, TrackingReference
from atlas_policy.contract import Contract, Observation
from atlas_policy.library import AT_REST
from atlas_sim.course import Course

LIGHT = 0.04  # of the robot's mass: a joint that carries less hardly bears on its balance
STILL = 0.05  # rad; a joint that moves less is locked, unless it is learned
HAND_OVER = 0.15  # s
# Lying any way round, in any pose. Neither a balancer nor a stiff pose helps a robot half-way up.
FROM_A_FALL = {
    "entry": {"min_tilt": 0.8, "max_tilt": 2.4, "max_pose_error": math.tau},
    "hand_over": 0.6,
    "on_stop": "damp",
    "on_fault": "damp",
}
# No `stop` cuts a phase short, so it must not begin on the hoist, or out of a turn (rad/s).
BEFORE_PHASES = {"entry": {"from_balance": True, "max_spin": 0.6}}


def learned_joints(recipe: Recipe, robot: Robot) -> list[str]:
    """The joints whose targets the network corrects. The others play the reference."""
    patterns: list[str] = []
    for name in recipe.learned:
        if name in robot.groups:
            patterns += [robot.joints[i] for i in robot.groups[name]]
        elif "learned" in recipe.model_fields_set:  # a robot may lack a group of the default
            patterns.append(name)
    try:
        return robot.matching(patterns or robot.leg_joints)
    except AtlasError as error:
        raise AtlasError(f"learned: {error} (or a group: {', '.join(robot.groups)})") from None


def tracking_model_config(
    recipe: Recipe, reference: TrackingReference, kinematics: KinematicModel, learned: list[str]
) -> ModelConfig:
    robot, model, joints = kinematics.robot, kinematics.model, reference.pose[:, 7:]
    for link in reference.contacts:
        if link not in robot.urdf.links:
            raise AtlasError(f"{recipe.reference}: {unknown('link', link, robot.urdf.links)}")
    bears_weight = len(reference.contacts) > len(robot.file.feet)
    all_contacts = recipe.all_contacts or bears_weight or recipe.object is not None
    carried = model.body_subtreemass[[model.joint(name).bodyid[0] for name in robot.joints]]
    matters = all_contacts | (carried > LIGHT * model.body_mass.sum())
    moves = matters & (np.ptp(joints, axis=0) > STILL)
    moving = [name for name, on in zip(robot.joints, moves, strict=True) if on or name in learned]
    return ModelConfig(
        moving, joints.mean(axis=0), list(reference.contacts), all_contacts, recipe.object
    )


def tracking_contract(
    recipe: Recipe,
    reference: TrackingReference,
    robot: Robot,
    learned: list[str],
    righting_time: float,
) -> Contract:
    joints = driven_joints(robot, robot.joints, scale=1.0)
    angled = [joint.name for joint in joints if joint.name in learned and joint.kp]
    observations = [
        Observation(term="angular_velocity", history=3),
        Observation(term="gravity", history=3),
        *[Observation(term="start_direction")] * (not righting_time),  # a roll turns it round
        Observation(term="joint_position", joints=angled, history=3),
        Observation(term="joint_velocity", joints=learned, history=2),
        Observation(term="last_action", history=2),
        Observation(term="time"),  # the graph reads it by position
    ]
    return Contract(
        version=1,
        rate=RATE,
        joints=joints,
        observations=observations,
        action_clip=1000.0,
        duration=righting_time + reference.duration,
        plant=dict(recipe.randomisation),
    )


def tracking_record(
    recipe: Recipe, reference: TrackingReference, kinematics: KinematicModel, righting_time: float
) -> Behavior:
    robot = kinematics.robot
    record: dict[str, Any] = {
        "version": 1,
        "name": recipe.name,
        "description": recipe.description or f"Follow {recipe.reference.name}",
        "robot": robot.file.name,
        "policy": f"{recipe.name}.onnx",
        "entry": {"configurations": [robot.file.configuration], **AT_REST},
        "envelope": tracking_envelope(reference, kinematics, righting_time),
        "hand_over": HAND_OVER,
        "duration": righting_time + reference.duration,
    }
    record = merged(record, FROM_A_FALL) if righting_time else record
    record = merged(record, recipe.behavior)
    behavior = parse(Behavior, record, "behavior")
    if behavior.envelope.phases and not behavior.entry.min_tilt:  # unless it starts on the floor
        return parse(Behavior, merged(BEFORE_PHASES, record), "behavior")
    return behavior


def tracking_course(
    recipe: Recipe, reference: TrackingReference, robot: Robot, righting_time: float
) -> Course:
    def rows(values: Any) -> Any:
        return np.round(values, 4).tolist()

    links = *robot.file.feet, *robot.file.hands
    course = Course(
        version=1,
        rate=RATE,
        position=rows(reference.pose[:, POSITION]),
        orientation=rows(reference.pose[:, ORIENTATION]),
        limbs={link: rows(reference.limbs[:, i]) for i, link in enumerate(links)},
        contacts={link: touching.tolist() for link, touching in reference.contacts.items()},
        box=recipe.object,
        box_pose=rows(reference.object_pose) if recipe.object else [],
        criteria=recipe.judge,
        righting_time=righting_time,
    )
    for link in course.links:
        if link not in robot.urdf.links:
            raise AtlasError(f"judge: {unknown('link', link, robot.urdf.links)}")
    return course
