"""The true locomotion state, from which rewards and the critic's privileged input are made."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from atlas_core.rotations import gravity_in_body, in_heading_frame, quaternion_yaw
from atlas_learn import RATE
from atlas_learn.envs.batch import concat, where
from atlas_learn.envs.batch_plant import BatchPlant
from atlas_learn.tasks.velocity.gait import Gait
from atlas_learn.tasks.velocity.stepping import lift
from atlas_policy.mirror import SCALAR, VECTOR, Mirror

SMOOTHING = 0.07  # the weight of each step in the moving average of the velocity's error
PENDULUM_TIME = 0.32  # s: sqrt(height / g), which turns velocity into a capture point
BALANCE_MARGIN = (0.10, 0.02)  # m ahead of and beside the feet, for the capture point
SETTLING_TIME = 0.9  # s for which steps are in order after a command or a stumble
ALONG_FOOT = (-0.17, -0.05, 0.05, 0.17)  # m ahead of the ankle: past the heel to past the toe
LOCOMOTION_MIRROR = Mirror.joined(
    [
        *[Mirror.flipping(1, -1, -1)] * 2,
        Mirror.flipping(1, -1, -1, 1),
        *[Mirror.swapping(1)] * 2,
        Mirror.swapping(*VECTOR.sign),
        *[SCALAR] * 3,
    ]
)


@dataclass(frozen=True)
class LocomotionState:
    """The true state after a step: a row a simulation, vectors in the heading frame.

    Lengths and speeds are scaled to the reference body, so that one reward suits any robot.
    """

    command: Tensor  # forward and sideways in m/s, turn in rad/s
    velocity: Tensor  # the same
    mean_error: Tensor  # of the velocity, without the sway of the gait
    climb: Tensor  # m/s
    height_error: Tensor  # m, of the base over the ground under the feet
    crouch: Tensor  # m by which the commanded height is below that at home
    gravity: Tensor  # the unit vector in the base's frame
    spin: Tensor  # rad/s
    commanded: Tensor  # asked to move
    unsettled: Tensor  # lately moving or off balance, so that steps are in order
    swing: Tensor  # m by which the stepping pattern lifts each foot
    contact: Tensor  # of each foot with the ground
    self_contact: Tensor
    shin_contact: Tensor  # of either with the ground; it is simulated only if there are stairs
    relief: Tensor  # m of the ground above that under each ankle, at the places `ALONG_FOOT`
    foot_height: Tensor  # m above where it would be planted
    foot_velocity: Tensor  # m/s
    foot_tilt: Tensor  # squared sine
    foot_gap: Tensor  # m from the right foot to the left, less that at home
    capture_point: Tensor  # m from midway between the feet
    hip_offsets: Tensor  # rad from home, of the roll and yaw joints
    hip_load: Tensor  # their torque over continuous torque
    hip_yaw: Tensor  # rad from home, of the yaw joints alone
    upper_offsets: Tensor  # rad from home, of the driven joints above the legs
    arm_spread: Tensor  # rad from home, by which each driven shoulder holds its arm out
    joint_velocity: Tensor  # rad/s; this and the rest are of the driven joints
    speed_share: Tensor  # speed over no-load speed
    end_stop_gap: Tensor  # rad
    load: Tensor  # torque over continuous torque
    action_change: Tensor
    action_jerk: Tensor

    @property
    def resting(self) -> Tensor:
        return ~self.unsettled


class LocomotionStateReader:
    """Computes the `LocomotionState` of a batch, and keeps the history that it needs."""

    def __init__(self, plant: BatchPlant, gait: Gait) -> None:
        self._plant, self._gait, batch = plant, gait, plant.batch
        body, robot, driven = gait.body, gait.robot, gait.driven
        self._driven = batch.columns([plant.joints.index(name) for name in driven])
        hips = [joint for leg in body.legs for joint in leg[:3]]
        sideways = [*body.about("x", hips), *body.about("z", hips)]
        self._yaws = batch.columns([driven.index(name) for name in body.about("z", hips)])
        self._hips = batch.columns([driven.index(name) for name in sideways])
        in_legs = {joint for leg in body.legs for joint in leg}
        self._above = batch.columns([i for i, name in enumerate(driven) if name not in in_legs])
        shoulders = body.about("x", [j for arm in body.arms for j in arm if j in driven])
        self._shoulders = batch.columns([driven.index(name) for name in shoulders])
        placed = map(body.data.joint, shoulders)
        self._outwards = batch.constant([j.xaxis[0] * j.xanchor[1] for j in placed]).sign()
        self._home = batch.constant(robot.home[robot.indices(driven)])
        self._no_load_speed = batch.constant(robot.no_load_speed[robot.indices(driven)])
        self._feet = batch.columns([robot.file.feet.index(foot) for foot in body.feet])
        left, right = (body.data.body(foot).xpos for foot in body.feet)
        self._ankle_height = body.standing_height + left[2]
        self._home_gap = batch.constant(left - right) / body.size
        self._level = batch.zeros(2, len(ALONG_FOOT))
        self._margin = batch.constant(BALANCE_MARGIN)
        self._to_reference = batch.constant([1 / body.pace, 1 / body.pace, 1])
        self._mean_error, self._points_before = batch.zeros(3), batch.zeros(3, 3)
        self._starting, self._unsettled_for = batch.all_rows(), batch.zeros()

    def reset(self, ended: Tensor) -> None:
        """Forget the history of the episodes that have ended. Call it after every step."""
        self._starting = ended
        self._mean_error = where(ended, 0.0, self._mean_error)
        self._unsettled_for = where(ended, 0.5, self._unsettled_for)

    def measure(
        self,
        command: Tensor,
        height: Tensor,
        clock: Tensor,
        actions: Tensor,
        centre: Tensor,
        ground: Tensor,
        relief: Tensor | None = None,
    ) -> LocomotionState:
        """Call once a step: it also advances what is smoothed or differenced.

        `actions` are the last three, newest first. `centre` is that of all the mass on the feet,
        and `ground` the height of the ground under each foot. `relief` is level if left out.
        """
        plant, (action, last, before_last) = self._plant, actions.unbind(dim=1)
        size, pace = self._gait.body.size, self._gait.body.pace
        command = command * self._to_reference
        yaw, feet = quaternion_yaw(plant.base_orientation), self._left_first(plant.foot_position)
        points = torch.cat([feet, centre[:, None]], dim=1) / size
        speeds = where(self._starting, 0.0, RATE * pace * (points - self._points_before))
        capture_point = points[:, 2] + PENDULUM_TIME * speeds[:, 2] - points[:, :2].mean(dim=1)
        in_world = [plant.base_velocity_world / pace, points[:, 0] - points[:, 1], capture_point]
        vectors = torch.cat([torch.stack(in_world, dim=1), speeds[:, :2]], dim=1)
        vectors = in_heading_frame(vectors, yaw[:, None])
        base_velocity, foot_gap, capture_point = vectors[:, 0], vectors[:, 1], vectors[:, 2, :2]

        gravity = gravity_in_body(plant.base_orientation)
        velocity = concat(base_velocity[:, :2], -(gravity * plant.base_spin).sum(dim=1))
        commanded = command.abs().sum(dim=1) > 0.05
        off_balance = (capture_point.abs() > foot_gap[:, :2].abs() / 2 + self._margin).any(dim=1)
        self._points_before = points
        self._mean_error = self._mean_error.lerp(velocity - command, SMOOTHING)
        waited = self._unsettled_for - 1 / (RATE * pace)
        self._unsettled_for = where(commanded | off_balance, SETTLING_TIME, waited)
        wave = torch.sin(math.tau / self._gait.period * clock)
        offsets = self._of_driven(plant.position) - self._home
        joint_velocity, load = self._of_driven(plant.velocity), self._of_driven(plant.load)
        return LocomotionState(
            command=command,
            velocity=velocity,
            mean_error=self._mean_error,
            climb=base_velocity[:, 2],
            height_error=(plant.base_position[:, 2] - ground.mean(dim=1) - height) / size,
            crouch=(self._gait.body.standing_height - height) / size,
            gravity=gravity,
            spin=pace * plant.base_spin,
            commanded=commanded,
            unsettled=self._unsettled_for > 0,
            swing=self._gait.step_height / size * lift(torch.stack([wave, -wave], dim=1)),
            contact=self._left_first(plant.contacts) > 0,
            self_contact=plant.self_contacts > 0,
            shin_contact=(plant.contacts[:, 2:] > 0).any(dim=1),
            relief=self._level if relief is None else self._left_first(relief) / size,
            foot_height=(feet[..., 2] - self._left_first(ground) - self._ankle_height) / size,
            foot_velocity=vectors[:, 3:],
            foot_tilt=1 - self._left_first(plant.foot_up[..., 2]) ** 2,
            foot_gap=foot_gap - self._home_gap,
            capture_point=capture_point,
            hip_offsets=offsets.index_select(1, self._hips),
            hip_load=load.index_select(1, self._hips),
            hip_yaw=offsets.index_select(1, self._yaws),
            upper_offsets=offsets.index_select(1, self._above),
            arm_spread=offsets.index_select(1, self._shoulders) * self._outwards,
            joint_velocity=pace * joint_velocity,
            speed_share=joint_velocity.abs() / self._no_load_speed,
            end_stop_gap=self._of_driven(plant.end_stop_gap),
            load=load,
            action_change=action - last,
            action_jerk=action - 2 * last + before_last,
        )

    def _left_first(self, feet: Tensor) -> Tensor:
        return feet.index_select(1, self._feet)

    def _of_driven(self, joints: Tensor) -> Tensor:
        return joints.index_select(1, self._driven)  # a fifth of the time that indexing takes


def privileged_locomotion(s: LocomotionState) -> Tensor:
    """Return the part of the state that the critic sees, scaled to about 1."""
    return concat(
        *(s.velocity, 3 * s.mean_error, 6 * s.capture_point, 4 * s.foot_gap[:, :2]),
        *(s.contact, 12 * s.foot_height, 0.5 * s.foot_velocity),
        *(2 * s.climb, 10 * s.height_error, s.unsettled),
    )
