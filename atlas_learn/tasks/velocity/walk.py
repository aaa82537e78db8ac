"""The `walk` policy: its contract, its residual actor, its rewards and its configuration."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, exp

from atlas_core.arrays import Floats
from atlas_core.robot import Robot
from atlas_learn import RATE
from atlas_learn.envs.batch import squares
from atlas_learn.envs.domain_randomization import DomainRandomization
from atlas_learn.rl.ppo_config import WALK_PPO
from atlas_learn.rl.task import Rewards
from atlas_learn.tasks.residual_policy import driven_joints, residual_mlp, table
from atlas_learn.tasks.velocity.config import VelocityConfig
from atlas_learn.tasks.velocity.state import LocomotionState, turn_error, velocity_error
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


def walk_contract(robot: Robot, standing_height: float, ranges: DomainRandomization) -> Contract:
    """Return the walker's contract: it drives the legs, and observes the upper body too."""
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


LEAD = 0.3  # rad of phase by which the march runs ahead, since the joints lag their targets
FORWARD = -8  # the column of the first command; after the commands comes only the clock


def leg_folds(joints: Sequence[str]) -> Floats:
    """Return `FOLD` as two rows over these joints, for the left leg and for the right."""
    sides = "left_", "right_"
    return np.array([[FOLD.get(name.removeprefix(side), 0.0) for name in joints] for side in sides])


class MarchingNetwork(torch.nn.Module):
    """An MLP that adds a residual to a fixed stepping pattern.

        action = residual + (gate * march + crouch) * fold

    The pattern saves millions of samples. One output gates it. The gate is biased open under a
    command and shut without one, and the MLP can overrule that, so it learns to step when pushed.
    All of this is inside the exported graph, so the contract needs no special action.
    """

    def __init__(
        self, inputs: int, contract: Contract, hidden: Sequence[int], gate_bias: float = 5.0
    ) -> None:
        """`gate_bias` is what a velocity command adds to the gate's logit."""
        super().__init__()
        self._gate_bias = gate_bias
        joints = contract.driven
        self.mlp = residual_mlp(inputs, len(joints) + 1, hidden)
        self.folds = table(leg_folds(joints) / ACTION_SCALE)

    def forward(self, observation: torch.Tensor) -> torch.Tensor:
        velocity, height = observation[:, FORWARD:-5], observation[:, -5:-4]
        cosines, sines = observation[:, -4:-2], observation[:, -2:]
        output = self.mlp(observation)

        commanded = (10 * velocity.abs().sum(1, keepdim=True)).clamp(max=1)
        gate = torch.sigmoid(3 * output[:, -1:] + self._gate_bias * commanded - 2.5)
        wave = sines * math.cos(LEAD) + cosines * math.sin(LEAD)
        march = ((wave - LIFT_THRESHOLD) / (1 - LIFT_THRESHOLD)).clamp(min=0)
        crouch = -height * (FOLDS_PER_METRE / HEIGHT_SCALE)
        action: torch.Tensor = output[:, :-1] + (gate * march + crouch) @ self.folds
        return action


STEP_HEIGHT = 0.09  # m
STANCE_WIDTH = 0.28  # m


def footwork(s: LocomotionState) -> Tensor:
    """Reward steps in time with the clock under a command, and standing without one.

    While the robot is unsettled, either is rewarded.
    """

    def following(swing: Tensor) -> Tensor:
        on_time = (s.contact == (swing == 0)).float().mean(dim=1)
        clearance = exp(-squares(s.foot_height - STEP_HEIGHT * swing) / 0.002)
        return (on_time + clearance) / 2

    wave = torch.sin(math.tau / GAIT_PERIOD * s.clock)
    # For each foot: 0 when it is due on the floor, and 1 at the top of its step.
    swing = (torch.stack([wave, -wave], dim=1) - LIFT_THRESHOLD).relu() / (1 - LIFT_THRESHOLD)
    marching, standing = following(swing), following(torch.zeros_like(swing))
    return torch.where(s.commanded, marching, torch.maximum(standing, 0.9 * marching * s.unsettled))


def untidy_stance(s: LocomotionState) -> Tensor:
    """Penalize feet that are staggered or not `STANCE_WIDTH` apart, when there is no command."""
    offset = s.foot_gap[:, 0] ** 2 + (s.foot_gap[:, 1] - STANCE_WIDTH) ** 2
    return torch.where(s.commanded, 0.0, offset.clamp(max=0.1))


def steadiness(s: LocomotionState) -> Tensor:
    """Reward a still base at rest. It is sharp at zero, or a sway in time with the clock stays."""
    speed = torch.sqrt(squares(s.velocity[:, :2]))
    return s.resting * (exp(-speed / 0.08) + exp(-torch.abs(s.spin[:, 2]) / 0.25)) / 2


def hard_landing(s: LocomotionState) -> Tensor:
    """Penalize a foot that comes down faster than 0.3 m/s near the floor."""
    return squares((s.foot_velocity[..., 2] + 0.3).clamp(max=0) * (s.foot_height < 0.025))


REWARDS: Rewards[LocomotionState] = {
    "alive": (2.6, lambda s: torch.ones_like(s.climb)),
    "velocity": (1.0, lambda s: exp(-squares((s.velocity - s.command)[:, :2]) / 0.25)),
    "mean_velocity": (1.2, lambda s: exp(-velocity_error(s) / 0.25)),
    # The two above go flat far from the command, where the policy would settle for a stroll.
    "shortfall": (-3.0, lambda s: velocity_error(s).clamp(max=1.2)),
    "turn": (0.7, lambda s: exp(-((s.velocity - s.command)[:, 2] ** 2) / 0.25)),
    "mean_turn": (0.5, lambda s: exp(-turn_error(s) / 0.25)),
    "turn_shortfall": (-1.0, lambda s: turn_error(s).clamp(max=1.0)),
    "height": (0.7, lambda s: exp(-((s.height_error / 0.06) ** 2))),
    "upright": (0.5, lambda s: exp(-squares(s.gravity[:, :2]) / 0.02)),
    "footwork": (1.5, footwork),
    "stillness": (0.3, lambda s: s.resting * exp(-squares(s.joint_velocity) / 4)),
    "steadiness": (1.5, steadiness),
    "fidgeting": (-0.5, lambda s: s.resting * squares(s.spin).clamp(max=0.5)),
    "off_centre": (-8.0, lambda s: s.resting * squares(s.capture_point)),
    "untidy_stance": (-3.0, untidy_stance),
    # Most falls begin with one foot catching the other.
    "narrow_stance": (-14.0, lambda s: (0.24 - s.foot_gap[:, 1]).relu()),
    "slip": (-0.3, lambda s: (squares(s.foot_velocity[..., :2]) * s.contact).sum(dim=1)),
    "hard_landing": (-0.5, hard_landing),
    "foot_tilt": (-1.0, lambda s: s.foot_tilt.sum(dim=1)),
    "hip_offsets": (-0.7, lambda s: squares(s.hip_offsets)),
    "rocking": (-0.05, lambda s: squares(s.spin[:, :2])),
    "bouncing": (-0.3, lambda s: s.climb**2),
    "end_stops": (-3.0, lambda s: (0.15 - s.end_stop_gap).relu().sum(dim=1)),
    "heat": (-0.03, lambda s: squares(s.load)),
}

REGULARIZERS: Rewards[LocomotionState] = {
    "action_change": (-0.02, lambda s: squares(s.action_change)),
    "action_jerk": (-0.006, lambda s: squares(s.action_jerk)),
}


WALK = VelocityConfig(
    name="walk",
    configuration="biped",
    contract=walk_contract,
    network=MarchingNetwork,
    rewards=REWARDS,
    regularizers=REGULARIZERS,
    upper_body=UPPER_BODY,
    ranges=DomainRandomization(payload=(0.0, 11.0)),
    curriculum_error=0.34,
    ppo_config=WALK_PPO,
    period=GAIT_PERIOD,
    crouch_slowing=1.2,
)
