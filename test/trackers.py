"""A general tracker that needs no training, and streams for it."""

import numpy as np
from graphs import linear_policy

from atlas_core.msgs.types import BASE_COLUMNS, ReferenceChunk


def tracker_contract(robot, observations):
    joints = [
        {"name": name, "default": home, "scale": 1, "kp": 4 * kp, "kd": kd}
        for name, home, kp, kd in zip(robot.joints, robot.home, robot.kp, robot.kd, strict=True)
    ]
    keys = {"joints": joints, "observations": observations, "reference_stream": True}
    return {"version": 1, "rate": 50, **keys}


def stiff_tracker(robot, path):
    """It plays the reference's angles, and its ankles push against a tilt. It cannot step."""
    observations = [
        {"term": "reference_joint_position", "steps": [2], "offset": robot.home.tolist()},
        {"term": "gravity", "select": [0]},
        {"term": "angular_velocity", "select": [1]},
    ]
    ankles = robot.posed({"*_ankle_pitch": 1})
    weights = np.vstack([np.eye(len(robot.joints)), 0.5 * ankles, 0.15 * ankles])
    return linear_policy(path, weights, tracker_contract(robot, observations))


def chunk(times, poses, joints, name="a"):
    return ReferenceChunk(name, np.asarray(times, float), (*BASE_COLUMNS, *joints), poses)


def striding(robot, times, speed=1.5, height=0.95):
    """Poses of a gait with a cycle of 1 s, which goes along the world's y axis from far away."""
    times = np.asarray(times)[:, None]
    swing = robot.posed({"left_hip_pitch": 0.4, "right_hip_pitch": -0.4})
    position = [7, 3, height] + times * [0, speed, 0]
    facing = np.tile([0.5**0.5, 0, 0, 0.5**0.5], (len(times), 1))
    return np.hstack([position, facing, robot.home + swing * np.sin(2 * np.pi * times)])
