"""What the driving policy senses and drives."""

from functools import partial

from atlas_core.robot import Robot
from atlas_learn import RATE
from atlas_learn.driven import driven_joints
from atlas_learn.randomisation import Randomisation
from atlas_learn.walk import interface as walk
from atlas_policy.contract import Commands, Contract, Observation

WHEELS = ["left_wheel", "right_wheel"]
WHEEL_RADIUS, TRACK = 0.13, 0.42  # m
ACTION_SCALE, WHEEL_SCALE = 0.16, 2.0  # rad and rad/s for an action of 1
TOP_ACTION = 13.0  # a wheel's target stays where the controller's speed limit leaves it alone
ACCELERATION = (4.0, 4.0, 2.0)  # of commands: reversing speed and turn at once would tip it
MAX_CROUCH = 0.3  # m
MAX_LAG = 0.4  # m by which it remembers having rolled further than it was asked to

LEANING = ["waist_*", "*_shoulder_pitch", "*_shoulder_roll"]  # driven, beside the legs
UPPER_BODY = {name: walk.UPPER_BODY[name] for name in ("*_shoulder_yaw", "*_elbow")}


def drive_contract(robot: Robot, standing_height: float, ranges: Randomisation) -> Contract:
    names = [*robot.leg_joints, *robot.matching(LEANING)]
    joints = driven_joints(robot, names, ACTION_SCALE, WHEEL_SCALE)
    upper = robot.matching(UPPER_BODY)
    angled = [joint.name for joint in joints if joint.kp]
    speeds = [0.2 if joint.kp else 0.1 for joint in joints]
    actions = [0.5 if joint.kp else 0.2 for joint in joints]
    rolling = partial(Observation, term="rolling_error", joints=WHEELS, radius=WHEEL_RADIUS)
    observations = [
        Observation(term="angular_velocity", scale=0.7, history=3),
        Observation(term="gravity", offset=[0, 0, -1], scale=5.0, history=3),
        Observation(term="joint_position", joints=angled, scale=2.5, history=2),
        Observation(term="joint_velocity", scale=speeds, history=2),
        Observation(term="last_action", scale=actions, history=2),
        Observation(term="joint_position", joints=upper, scale=0.7),
        rolling(),
        rolling(integral=MAX_LAG, scale=3.0),
        Observation(term="velocity_command", scale=[0.7, 1.0, 0.8]),
        Observation(term="height_command", offset=standing_height, scale=walk.HEIGHT_SCALE),
    ]
    return Contract(
        version=1,
        rate=RATE,
        joints=joints,
        watched=dict(zip(upper, robot.home[robot.indices(upper)], strict=True)),
        observations=observations,
        action_clip=TOP_ACTION,
        commands=Commands(
            forward=(-2.55, 2.55),
            turn=(-2.2, 2.2),
            height=(standing_height - MAX_CROUCH, standing_height),
            acceleration=ACCELERATION,
        ),
        plant=dict(ranges),
    )
