"""Small references and recipes, made in code."""

import numpy as np

from atlas_core.files import write_yaml
from atlas_data.motion import Motion, write_motion
from atlas_learn.motion.kinematic_model import KinematicModel
from atlas_learn.tasks.tracking.reference import lowest_foot

BOX = {"size": [0.3, 0.3, 0.2], "mass": [2, 4]}


def swaying(robot, seconds=1.0, rate=50.0, arm=-0.6, **changes):
    """From home and back to it: a shallow squat, while the left arm swings."""
    wave = np.sin(np.linspace(0, np.pi, round(seconds * rate) + 1))[:, None] ** 2
    bend = {"*_hip_pitch": -0.08, "*_knee": 0.16, "left_shoulder_pitch": arm}
    bend |= {"*_ankle_pitch": -0.08} if robot.file.configuration == "biped" else {}
    joints = robot.home + wave * robot.posed(bend)
    pose, kinematics = (
        np.hstack([np.tile([0, 0, 0, 1.0, 0, 0, 0], (len(wave), 1)), joints]),
        KinematicModel(robot),
    )
    pose[:, 2] -= [lowest_foot(kinematics, row) for row in pose]
    fields = {
        "robot": robot.file.name,
        "configuration": robot.file.configuration,
        "joints": robot.joints,
        "rate": rate,
        "base_position": pose[:, :3],
        "base_orientation": pose[:, 3:7],
        "joint_position": joints,
        "contacts": dict.fromkeys(robot.file.feet, np.ones(len(wave), bool)),
        "object_pose": np.tile([0.7, 0, 0.1, 1, 0, 0, 0], (len(wave), 1)),
    }
    return Motion(**fields | changes)


def write_recipe(folder, motion, **keys):
    write_motion(motion, folder / "sway.npz")
    path = folder / "recipe.yaml"
    write_yaml(path, {"version": 1, "name": "sway", "reference": "sway.npz"} | keys)
    return path
