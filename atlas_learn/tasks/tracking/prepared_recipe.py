"""Derives a tracking policy's training model, contract, record and course from its recipe."""

import math
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from atlas_core import CONFIGURATIONS
from atlas_core.arrays import Floats
from atlas_core.behavior import Behavior, Entry
from atlas_core.errors import AtlasError, naming
from atlas_core.files import merged, parse
from atlas_core.robot import Robot
from atlas_core.robot.file import parent_name
from atlas_data.motion.animation import read_animation
from atlas_learn import RATE
from atlas_learn.envs.training_model import ModelConfig
from atlas_learn.motion.keyframes.poses import written_poses
from atlas_learn.motion.signals import sample_times, spline
from atlas_learn.tasks.residual_policy import driven_joints
from atlas_learn.tasks.tracking.envelope import tracking_envelope
from atlas_learn.tasks.tracking.mirroring import check_symmetry
from atlas_learn.tasks.tracking.recipe import Recipe
from atlas_learn.tasks.tracking.reference import TrackingReference, lowest_foot
from atlas_policy.contract import Contract, Observation
from atlas_policy.library import AT_REST
from atlas_policy.stopping import JOINTS, ORIENTATION, POSITION
from atlas_sim.course import Course

LIGHT = 0.04  # of the robot's mass: a joint that carries less hardly bears on its balance
STILL = 0.05  # rad; a joint that moves less is locked, unless it is learned
HAND_OVER = 0.15  # s
STANCES = np.linspace(0.1, 1.1, 11)  # shares of the home pose's bend in the legs
# Lying any way round, in any pose. Neither a balancer nor a stiff pose helps a robot half-way up.
FROM_A_FALL = {
    "entry": {"min_tilt": 0.8, "max_tilt": 3.14, "max_pose_error": math.tau},
    "hand_over": 0.6,
    "on_stop": "damp",
    "on_fault": "damp",
}
# No `stop` cuts a phase short, so it must not begin on the hoist, or out of a turn (rad/s).
BEFORE_PHASES = {"entry": {"from_balance": True, "max_spin": 0.6}}


class PreparedRecipe:
    """A recipe with its reference loaded, from which the rest of a behavior is worked out."""

    def __init__(self, recipe: Recipe, reference: TrackingReference) -> None:
        self.recipe, self.reference, robot = recipe, reference, reference.robot
        self.learned = _learned_joints(recipe, robot)
        if recipe.mirror or recipe.symmetric:
            check_symmetry(robot, self.learned, "mirror" if recipe.mirror else "symmetric")
        self.righting = _righting_poses(recipe.righting, robot) if recipe.righting else np.empty(0)
        self.righting_time = len(self.righting) / RATE  # s before the reference begins
        model = reference.kinematics.model
        carried = model.body_subtreemass[[model.joint(name).bodyid[0] for name in robot.joints]]
        self.heavy = carried > LIGHT * model.body_mass.sum()  # by joint

    def model_config(self) -> ModelConfig:
        """Lock the joints that are light or still, and keep the contacts that the motion needs."""
        recipe, reference, learned = self.recipe, self.reference, self.learned
        robot, joints = reference.robot, reference.pose[:, 7:]
        with naming(recipe.reference or "library"):
            robot.check_links(touching := list(reference.contacts))
        bears_weight = len(touching) > len(robot.file.feet)
        all_contacts = recipe.all_contacts or bears_weight or recipe.object is not None
        moves = (all_contacts | self.heavy) & (np.ptp(joints, axis=0) > STILL)
        moving = {*learned, *compress(robot.joints, moves)}
        colliding = () if all_contacts else robot.leg_joints
        return ModelConfig(moving, joints.mean(axis=0), touching, colliding, box=recipe.object)

    def stances(self) -> Floats:
        """Return the other stances to start from, as differences from the reference's first pose.

        A built-in robot's walker stands at home. An imported one may have nearly straight legs.
        """
        reference, robot, first = self.reference, self.reference.robot, self.reference.pose[0]
        if parent_name(robot.path) in CONFIGURATIONS or not self.recipe.lead_in:
            return np.empty((0, len(first)))
        poses = np.tile(first, (len(STANCES), 1))
        poses[:, JOINTS] += np.outer(
            STANCES - 1, robot.home * np.isin(robot.joints, robot.leg_joints)
        )
        poses[:, JOINTS] = poses[:, JOINTS].clip(robot.lower, robot.upper)
        poses[:, 2] -= [lowest_foot(reference.kinematics, pose) for pose in poses]
        return poses - first

    def contract(self) -> Contract:
        """Return what the policy observes and drives."""
        robot, learned, righting_time = self.reference.robot, self.learned, self.righting_time
        joints = driven_joints(robot, robot.joints, scale=1.0)
        angled = [joint.name for joint in joints if joint.name in learned and joint.kp]
        observations = [
            Observation(term="angular_velocity", history=3),
            Observation(term="gravity", history=3),
            *[Observation(term="start_direction")] * (not righting_time),  # a roll spoils it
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
            duration=righting_time + self.reference.duration,
            plant=dict(self.recipe.randomisation),
        )

    def record(self) -> Behavior:
        """Return the behavior's record: when it may start, and what counts as a fall."""
        recipe, reference, righting_time = self.recipe, self.reference, self.righting_time
        record: dict[str, Any] = {
            "version": 1,
            "name": recipe.name,
            "description": recipe.description or f"Follow {Path(recipe.reference or '').name}",
            "robot": reference.robot.file.name,
            "policy": f"{recipe.name}.onnx",
            "entry": {"configurations": [reference.robot.file.configuration], **AT_REST},
            "envelope": tracking_envelope(reference, righting_time),
            "hand_over": HAND_OVER,
            "duration": righting_time + reference.duration,
        }
        record["entry"]["from_home"] = True
        if (reach := np.abs(self.stances()[:, JOINTS]).max(initial=0)) > 0:
            record["entry"]["max_pose_error"] = round(max(reach + 0.1, Entry().max_pose_error), 2)
        record = merged(record, FROM_A_FALL) if righting_time else record
        record = merged(record, recipe.behavior)
        behavior = parse(Behavior, record, "behavior")
        if behavior.envelope.phases and not behavior.entry.min_tilt:  # 0 unless it starts lying
            return parse(Behavior, merged(BEFORE_PHASES, record), "behavior")
        return behavior

    def metadata(self) -> dict[str, str]:
        """Return what the ONNX file holds besides the contract."""
        return self.course().as_metadata()

    def course(self) -> Course:
        """Return the reference and the success criteria that the ONNX file embeds for the judge."""

        def rows(values: Any) -> Any:
            return np.round(values, 4).tolist()

        recipe, reference, robot = self.recipe, self.reference, self.reference.robot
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
            righting_time=self.righting_time,
        )
        with naming("judge"):
            robot.check_links(course.links)
        return course


def _learned_joints(recipe: Recipe, robot: Robot) -> list[str]:
    """List the joints whose targets the network corrects. The others play the reference."""
    patterns: list[str] = []
    for name in recipe.learned:
        if name in robot.groups:
            patterns += [robot.joints[i] for i in robot.groups[name]]
        elif "learned" in recipe.model_fields_set:  # a robot may lack a group of the default
            patterns.append(name)
    try:
        joints = robot.matching(patterns or robot.leg_joints)
        return [joint for joint in joints if joint not in robot.urdf.passive]
    except AtlasError as error:
        raise AtlasError(f"learned: {error} (or a group: {', '.join(robot.groups)})") from None


def _righting_poses(path: Path, robot: Robot) -> Floats:
    """Sample the joints of a righting animation at each frame."""
    animation = read_animation(path)
    with naming(path):
        poses = written_poses(animation, robot)
        times = np.array([key.time for key in animation.keys])
        return spline(times, poses, sample_times(times[-1]))[:-1]
