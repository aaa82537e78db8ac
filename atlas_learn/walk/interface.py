"""What the walking policy senses and drives, and the gait that it starts from."""

from atlas_core.robot import Robot
from atlas_learn import RATE
from atlas_learn.driven import driven_joints
from atlas_learn.randomisation import Randomisation
from atlas_policy.contract import Commands, Contract, Observation

GAIT_PERIOD = 0.72  # s for a step with each leg
ACTION_SCALE = 0.25  # rad
HEIGHT_SCALE = 4.0  # of the observed height command, 1/m
MAX_CROUCH = 0.35  # m
LIFT_THRESHOLD = 0.2  # a foot is up while the sine of its phase is above this

# Folding a leg by these angles raises its foot by about 9 cm and keeps it level.
FOLD = {"hip_pitch": -0.3, "knee": 0.6, "ankle_pitch": -0.3}
FOLDS_PER_METRE = 7.0  # of crouch

# Joints that another source moves, with the targets it gives them in training (rad).
UPPER_BODY = {
    "waist_pitch": (-0.8, 0.85),
    "waist_roll": (-0.3, 0.3),
    "waist_yaw": (-4.0, 4.0),
    "*_shoulder_pitch": (-2.6, 1.3),
    "left_shoulder_roll": (-0.5, 1.6),
    "right_shoulder_roll": (-1.6, 0.5),
    "*_shoulder_yaw": (-1.4, 1.4),
    "*_elbow": (-2.2, 0.6),
}


def walk_contract(robot: Robot, standing_height: float, ranges: Randomisation) -> Contract:
    upper = robot.matching(UPPER_BODY)
    joints = driven_joints(robot, [robot.joints[i] for i in robot.groups["legs"]], ACTION_SCALE)
    observations = [
        Observation(term="angular_velocity", scale=0.7, history=4),
        Observation(term="gravity", offset=[0, 0, -1], scale=5.0, history=4),
        Observation(term="joint_position", scale=2.0, history=4),
        Observation(term="joint_velocity", scale=0.2, history=3),
        Observation(term="last_action", scale=0.5, history=4),
        Observation(term="joint_position", joints=["waist_pitch", "waist_roll"], scale=2.0),
        Observation(term="joint_direction", joints=["waist_yaw"]),
        Observation(
            term="joint_position", joints=[n for n in upper if "waist" not in n], scale=0.7
        ),
        Observation(term="joint_velocity", joints=upper, scale=0.3),
        # The marching network reads these last three by position.
        Observation(term="velocity_command", scale=[1.5, 2.5, 1.5]),
        Observation(term="height_command", offset=standing_height, scale=HEIGHT_SCALE),
        Observation(term="gait_clock", period=GAIT_PERIOD),
    ]
    return Contract(
        version=1,
        rate=RATE,
        joints=joints,
        watched=dict(zip(upper, robot.home[robot.indices(upper)], strict=True)),
        observations=observations,
        action_clip=10.0,
        commands=Commands(
            forward=(-1.0, 1.4),
            sideways=(-0.5, 0.5),
            turn=(-1.2, 1.2),
            height=(standing_height - MAX_CROUCH, standing_height),
        ),
        plant=dict(ranges),
    )
