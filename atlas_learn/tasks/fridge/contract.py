"""The fridge policy's contract, and the behavior record under which it runs."""

import copy
from typing import Any

from atlas_core.robot import Robot
from atlas_learn import RATE
from atlas_learn.tasks.fridge.ranges import BEHIND, FRIDGE
from atlas_learn.tasks.residual_policy import driven_joints
from atlas_policy.contract import Commands, Contract, Observation

NAME = "fridge"
ACTION_SCALE = 0.25  # rad, as the walker's is
SPAN = 1.3  # m across, which the arms sweep as the torso turns
# Wrists are stiff, since training takes them to be locked. The upper arms turn softly, so that
# the squeeze is shared along the arm in the same way whatever the fridge's width.
KP = {"*_forearm_roll": 300.0, "*_wrist_*": 900.0, "*_shoulder_yaw": 70.0}
KD = {"*_forearm_roll": 7.0, "*_wrist_*": 12.0, "*_shoulder_yaw": 12.0}
COMMANDS = Commands(
    forward=(-0.5, 0.7), sideways=(-0.25, 0.25), turn=(-0.8, 0.8), acceleration=(1.2, 1.2, 2.4)
)


def with_own_gains(robot: Robot) -> Robot:
    """Return a copy of the robot with the arm gains that the grasp needs."""
    tuned = copy.copy(robot)
    tuned.kp, tuned.kd = robot.posed(KP, robot.kp), robot.posed(KD, robot.kd)
    return tuned


def fridge_contract(robot: Robot, walker: Contract) -> Contract:
    """Return a contract that drives every joint, and observes three terms and then `walker`'s."""
    joints = driven_joints(robot, robot.joints, ACTION_SCALE)
    upper = list(walker.watched)
    observations = [
        Observation(term="lift_phase"),  # the graph reads it by position
        Observation(term="joint_position", joints=upper, scale=6.0),
        Observation(term="last_action", select=robot.indices(upper).tolist(), scale=1.5),
    ]
    for observation in walker.observations:
        legs: dict[str, Any] = {"joints": observation.joints or walker.driven}
        if observation.term == "last_action":
            legs = {"select": robot.indices(walker.driven).tolist()}
        is_of_joints = observation.term.startswith(("joint_", "last_"))
        observations.append(observation.model_copy(update=legs if is_of_joints else {}))
    standing = (walker.commands.height[1],) * 2
    return Contract(
        version=1,
        rate=RATE,
        joints=joints,
        observations=observations,
        action_clip=30.0,
        commands=COMMANDS.model_copy(update={"height": standing}),
    )


def fridge_record(robot: Robot, duration: float) -> dict[str, Any]:
    """Return the behavior's record, for a lift that lasts `duration` seconds."""
    return {
        "version": 1,
        "name": NAME,
        "description": "Lift the fridge behind the robot, and carry it where cmd_vel steers",
        "robot": robot.file.name,
        "policy": f"{NAME}.onnx",
        "entry": {
            "configurations": [robot.file.configuration],
            "from_balance": True,
            "from_home": True,
            "max_speed": 0.3,
            "max_tilt": 0.2,
            "heat_margin": 40,
        },
        "envelope": {"max_tilt": 2.0},
        "hand_over": 0.1,
        "load": {
            "lift_time": duration,
            "empty_at": {"left_shoulder_roll": -0.08, "right_shoulder_roll": 0.08},
            "pickup": {
                "size": list(FRIDGE.size),
                "position": [-BEHIND, 0, FRIDGE.size[2] / 2],
                "span": SPAN,
            },
        },
        "successor": "walk",
    }
