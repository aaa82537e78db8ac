"""Describes one robot's motion as a person's, so that it can be retargeted to another robot."""

import numpy as np

from atlas_core.arrays import Floats
from atlas_core.errors import AtlasError
from atlas_data.motion import Motion
from atlas_learn.motion.anatomy import Anatomy
from atlas_learn.motion.geometry import about, rotated, yaw_of
from atlas_learn.motion.kinematic_model import KinematicModel
from atlas_learn.motion.mocap.human_motion import ANKLE_HEIGHT, BALL, HEEL, HumanMotion
from atlas_learn.motion.mocap.skeleton import SIDES


def as_human_motion(motion: Motion, kinematics: KinematicModel) -> HumanMotion:
    """Read the joint positions and segment frames of a `HumanMotion` off a robot's motion."""
    anatomy = Anatomy(kinematics)
    if len(anatomy.feet) != 2 or len(anatomy.arms) != 2:
        raise AtlasError(
            f"made for the {motion.configuration}, which has no legs to copy, or no arms"
        )
    every = list(range(kinematics.model.nbody))
    positions, rotations = kinematics.body_poses(kinematics.configurations(motion), every)
    frames: dict[str, Floats] = {
        name: rotations[:, part.body] @ part.axes for name, part in anatomy.segments().items()
    }
    frames.setdefault("head", frames["chest"])  # without a neck
    points: dict[str, Floats] = {}
    for side, foot in zip(SIDES, anatomy.feet, strict=True):
        arm = anatomy.arms[side]
        frames.setdefault(f"{side}_hand", frames[f"{side}_forearm"])  # without a wrist
        axes: Floats = rotations[:, foot.segment.body] @ foot.segment.axes
        frames[f"{side}_foot"] = axes = axes if foot.wheel is None else about("z", yaw_of(axes))
        sole = np.r_[foot.sole.mean(0), -foot.height]
        above_sole = foot.leg.length * np.array([-(HEEL + BALL) / 2, 0, ANKLE_HEIGHT])
        points[f"{side}_ankle"] = positions[:, foot.segment.body] + rotated(axes, sole + above_sole)
        bodies = {"hip": foot.leg.upper, "knee": foot.leg.lower, "shoulder": arm.upper}
        bodies |= {"elbow": arm.lower, "wrist": anatomy.hands[side]}
        points |= {f"{side}_{name}": positions[:, part.body] for name, part in bodies.items()}
    return HumanMotion(points, frames)
