"""The `drive` policy, on wheels: its contract, residual actor, rewards and configuration."""

from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor, exp

from atlas_core.robot import GRAVITY, Robot
from atlas_learn import RATE
from atlas_learn.envs.batch import squares
from atlas_learn.envs.domain_randomization import DomainRandomization
from atlas_learn.rl.ppo_config import DRIVE_PPO
from atlas_learn.rl.task import Rewards
from atlas_learn.tasks.residual_policy import driven_joints, residual_mlp, table
from atlas_learn.tasks.velocity import walk
from atlas_learn.tasks.velocity.config import VelocityConfig
from atlas_learn.tasks.velocity.state import LocomotionState, turn_error, velocity_error
from atlas_learn.tasks.velocity.wheel_balancer import TRACK, WHEEL_RADIUS, balance, input_matrix
from atlas_policy.contract import Commands, Contract, Observation

WHEELS = ["left_wheel", "right_wheel"]
ACTION_SCALE, WHEEL_SCALE = 0.16, 2.0  # rad and rad/s for an action of 1
TOP_ACTION = 13.0  # a wheel's target stays where the controller's speed limit leaves it alone
ACCELERATION = (4.0, 4.0, 2.0)  # of commands: reversing speed and turn at once would tip it
MAX_CROUCH = 0.3  # m
MAX_LAG = 0.4  # m by which it remembers having rolled further than it was asked to

LEANING = ["waist_*", "*_shoulder_pitch", "*_shoulder_roll"]  # driven, beside the legs
UPPER_BODY = {name: walk.UPPER_BODY[name] for name in ("*_shoulder_yaw", "*_elbow")}


def drive_contract(robot: Robot, standing_height: float, ranges: DomainRandomization) -> Contract:
    """Return the driving contract: it drives the legs, the wheels, the waist and the shoulders."""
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


class BalancingNetwork(torch.nn.Module):
    """An MLP that adds a residual to the controller in `wheel_balancer.py`.

    The robot stays up from the first sample on, so that all samples go into driving well. The
    controller is inside the exported graph.
    """

    def __init__(self, inputs: int, contract: Contract, hidden: Sequence[int]) -> None:
        super().__init__()
        joints, self._top_speed = contract.driven, contract.commands.forward[1]
        self.mlp = residual_mlp(inputs, len(joints), hidden)
        wheels = [[(name == wheel) / WHEEL_SCALE for name in joints] for wheel in WHEELS]
        folds = walk.leg_folds(joints) * walk.FOLDS_PER_METRE / ACTION_SCALE
        waist = [(name == "waist_pitch") / ACTION_SCALE for name in joints]
        hips = [
            [((name == f"left_{hip}") - (name == f"right_{hip}")) / ACTION_SCALE for name in joints]
            for hip in ("hip_roll", "hip_yaw")
        ]
        self.to_inputs = table(input_matrix(contract, inputs), persistent=False)
        self.to_action = table([*wheels, *folds, waist, *hips], persistent=False)

    def forward(self, observation: Tensor) -> Tensor:
        action: Tensor = self.mlp(observation)
        return action + balance(observation @ self.to_inputs, self._top_speed) @ self.to_action


# These rewards are walking's.
KEPT = ["velocity", "mean_velocity", "turn", "mean_turn", "rocking", "bouncing"]
KEPT += ["end_stops", "heat"]


def leaning(s: LocomotionState) -> Tensor:
    """Reward a roll into the turn. Pitch is freer, since launching and braking need it."""
    roll_error = s.gravity[:, 1] - s.velocity[:, 0] * s.velocity[:, 2] / GRAVITY
    return exp(-(roll_error**2) / 0.02 - s.gravity[:, 0] ** 2 / 0.3)


def shortfall(s: LocomotionState) -> Tensor:
    """Penalize the velocity error, with a slope that lasts across a reversal at full speed."""
    return velocity_error(s).clamp(max=4) + 5 * velocity_error(s).clamp(max=0.4)


def splay(s: LocomotionState) -> Tensor:
    """Penalize wheels that are staggered or not `TRACK` apart."""
    return (s.foot_gap[:, 0].abs() + (s.foot_gap[:, 1] - TRACK).abs()).clamp(max=0.5)


REWARDS: Rewards[LocomotionState] = {name: walk.REWARDS[name] for name in KEPT} | {
    "alive": (9.0, lambda s: torch.ones_like(s.climb)),
    "shortfall": (-1.5, shortfall),
    "turn_shortfall": (-3.0, lambda s: turn_error(s).clamp(max=1.0)),
    "height": (0.7, lambda s: exp(-((s.height_error / 0.08) ** 2))),
    "leaning": (0.6, leaning),
    "on_the_floor": (1.5, lambda s: s.contact.all(dim=1).float()),
    "holding_still": (0.8, lambda s: ~s.commanded * exp(-squares(s.velocity) / 0.01)),
    "splay": (-2.0, splay),
    "hip_offsets": (-2.5, lambda s: squares(s.hip_offsets)),
    "posture": (-1.2, lambda s: squares(s.upper_offsets)),
}


DRIVE = VelocityConfig(
    name="drive",
    configuration="wheeled",
    contract=drive_contract,
    network=BalancingNetwork,
    rewards=REWARDS,
    regularizers=walk.REGULARIZERS,
    upper_body=UPPER_BODY,
    ranges=DomainRandomization(
        payload=(0.0, 6.0), floor_friction=(0.6, 1.2), damping_scale=(0.5, 2.5)
    ),
    curriculum_error=0.75,
    ppo_config=DRIVE_PPO,
    command_time=4.0,
    standing_share=0.15,
    max_sideways=2.7,
    push_speed=0.8,
    pushed_below=2.05,
)
