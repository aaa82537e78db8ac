"""The true locomotion state, from which rewards and the critic's privileged input are made."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from atlas_core.robot import Robot
from atlas_core.rotations import gravity_in_body, in_heading_frame, quaternion_yaw
from atlas_learn import RATE
from atlas_learn.envs.batch import concat, squares, where
from atlas_learn.envs.batch_plant import BatchPlant
from atlas_policy.mirror import SCALAR, VECTOR, Mirror


@dataclass(frozen=True)
class LocomotionState:
    """The true state after a step: a row a simulation, vectors in the heading frame."""

    command: Tensor  # forward, sideways, turn
    velocity: Tensor  # forward, sideways, turn
    smooth_velocity: Tensor  # without the sway of the gait
    climb: Tensor  # m/s
    height_error: Tensor  # m
    gravity: Tensor
    spin: Tensor  # rad/s
    commanded: Tensor  # asked to move
    unsettled: Tensor  # lately moving or off balance, so that steps are in order
    clock: Tensor  # s
    contact: Tensor
    foot_height: Tensor  # m above where it is when planted
    foot_velocity: Tensor
    foot_tilt: Tensor  # squared sine
    foot_gap: Tensor  # from the right foot to the left
    capture_point: Tensor  # from midway between the feet
    hip_offsets: Tensor  # rad, of the roll and yaw joints
    upper_offsets: Tensor  # rad, of the driven joints above the legs
    joint_velocity: Tensor
    end_stop_gap: Tensor  # rad
    load: Tensor  # torque over continuous torque
    action_change: Tensor
    action_jerk: Tensor

    @property
    def resting(self) -> Tensor:
        return ~self.unsettled


def velocity_error(s: LocomotionState) -> Tensor:
    """Return the distance in m/s between the smoothed planar velocity and its command."""
    return torch.sqrt(squares(s.smooth_velocity[:, :2] - s.command[:, :2]))


def turn_error(s: LocomotionState) -> Tensor:
    """Return the difference in rad/s between the smoothed yaw rate and its command."""
    return torch.abs(s.smooth_velocity[:, 2] - s.command[:, 2])


SMOOTHING = 0.07  # a step, of the velocity that is judged against the command
PENDULUM_TIME = 0.32  # s: sqrt(height / g), which turns velocity into a capture point
LOCOMOTION_MIRROR = Mirror.joined(
    [
        *[Mirror.flipping(1, -1, -1)] * 2,
        Mirror.flipping(1, -1, -1, 1),
        *[Mirror.swapping(1)] * 2,
        Mirror.swapping(*VECTOR.sign),
        *[SCALAR] * 3,
    ]
)


class LocomotionStateReader:
    """Computes the `LocomotionState` of a batch, and keeps the history that it needs."""

    def __init__(self, plant: BatchPlant, robot: Robot, driven: Sequence[str]) -> None:
        self._plant, batch = plant, plant.batch
        self._driven = batch.columns([plant.joints.index(name) for name in driven])
        hips = [i for i, name in enumerate(driven) if name.endswith(("hip_roll", "hip_yaw"))]
        self._hips = batch.columns(hips)
        self._above = batch.columns([i for i, n in enumerate(driven) if n not in robot.leg_joints])
        self._home = batch.constant(robot.home[robot.indices(driven)])
        self._ankle_height = -robot.urdf.contact_spheres(robot.file.feet[0])[:, 2].min()
        self._margin = batch.constant([0.10, 0.02])
        self.smooth_velocity, self._points_before = batch.zeros(3), batch.zeros(3, 3)
        self._starting, self._unsettled_for = batch.all_rows(), batch.zeros()

    def reset(self, ended: Tensor) -> None:
        """Forget the history of the episodes that have ended. Call it after every step."""
        self._starting = ended
        self.smooth_velocity = where(ended, 0.0, self.smooth_velocity)
        self._unsettled_for = where(ended, 0.5, self._unsettled_for)

    def measure(
        self, command: Tensor, height: Tensor, clock: Tensor, actions: Tensor, centre: Tensor
    ) -> LocomotionState:
        """Call once a step: it also advances what is smoothed or differenced.

        `actions` are the last three, newest first. `centre` is that of all the mass on the feet.
        """
        plant, (action, last, before_last) = self._plant, actions.unbind(dim=1)
        yaw = quaternion_yaw(plant.base_orientation)
        feet, driven = plant.foot_position, self._of_driven(plant.position)
        points = torch.cat([feet, centre[:, None]], dim=1)
        speeds = where(self._starting, 0.0, RATE * (points - self._points_before))
        capture_point = points[:, 2] + PENDULUM_TIME * speeds[:, 2] - feet.mean(dim=1)
        in_world = [plant.base_velocity_world, feet[:, 0] - feet[:, 1], capture_point]
        vectors = torch.cat([torch.stack(in_world, dim=1), speeds[:, :2]], dim=1)
        vectors = in_heading_frame(vectors, yaw[:, None])
        base_velocity, foot_gap, capture_point = vectors[:, 0], vectors[:, 1], vectors[:, 2, :2]

        gravity = gravity_in_body(plant.base_orientation)
        velocity = concat(base_velocity[:, :2], -(gravity * plant.base_spin).sum(dim=1))
        commanded = command.abs().sum(dim=1) > 0.05
        off_balance = (capture_point.abs() > foot_gap[:, :2].abs() / 2 + self._margin).any(dim=1)
        self._points_before = points
        self.smooth_velocity = self.smooth_velocity.lerp(velocity, SMOOTHING)
        self._unsettled_for = where(commanded | off_balance, 0.9, self._unsettled_for - 1 / RATE)
        return LocomotionState(
            command=command,
            velocity=velocity,
            smooth_velocity=self.smooth_velocity,
            climb=base_velocity[:, 2],
            height_error=plant.base_position[:, 2] - height,
            gravity=gravity,
            spin=plant.base_spin,
            commanded=commanded,
            unsettled=self._unsettled_for > 0,
            clock=clock,
            contact=plant.contacts > 0,
            foot_height=feet[..., 2] - self._ankle_height,
            foot_velocity=vectors[:, 3:],
            foot_tilt=1 - plant.foot_up[..., 2] ** 2,
            foot_gap=foot_gap,
            capture_point=capture_point,
            hip_offsets=driven[:, self._hips],
            upper_offsets=(driven - self._home)[:, self._above],
            joint_velocity=self._of_driven(plant.velocity),
            end_stop_gap=self._of_driven(plant.end_stop_gap),
            load=self._of_driven(plant.load),
            action_change=action - last,
            action_jerk=action - 2 * last + before_last,
        )

    def _of_driven(self, joints: Tensor) -> Tensor:
        return joints.index_select(1, self._driven)  # a fifth of the time that indexing takes


def privileged_locomotion(s: LocomotionState) -> Tensor:
    """Return the part of the state that the critic sees, scaled to about 1."""
    return concat(
        *(s.velocity, s.smooth_velocity, 6 * s.capture_point, 4 * s.foot_gap[:, :2]),
        *(s.contact, 12 * s.foot_height, 0.5 * s.foot_velocity),
        *(2 * s.climb, 10 * s.height_error, s.unsettled),
    )
