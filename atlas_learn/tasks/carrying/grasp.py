"""Measures the true state of the grasp, for the rewards and the critic."""

import math
from collections.abc import Sequence
from itertools import product

import numpy as np
import torch
from torch import Tensor

from atlas_core.behavior import Abort
from atlas_core.errors import AtlasError
from atlas_core.robot import GRAVITY
from atlas_core.rotations import in_heading_frame, quaternion_yaw, rotation_matrix, wrap
from atlas_learn import RATE
from atlas_learn.envs.batch import concat, squares, where
from atlas_learn.envs.batch_plant import BatchPlant
from atlas_learn.envs.training_model import Grasp
from atlas_learn.tasks.carrying.commands import LiftCommandSampler
from atlas_learn.tasks.carrying.lift import Lift
from atlas_learn.tasks.carrying.rewards import GraspState
from atlas_learn.tasks.velocity.state import LocomotionState
from atlas_policy.mirror import SCALAR, VECTOR, Mirror

NEAR_GROUND = 0.02  # m
LEEWAY = 0.02  # m; put back any nearer than the reference has it, it may land on a foot
LOST_HEIGHT, LOST_TILT = 0.22, 0.55  # m and about rad from the reference
AIRBORNE = 0.05  # m; a load that has been this high is dropped if lost, and else only left behind
GRASP_MIRROR = Mirror.joined([SCALAR, *[VECTOR] * 3, *[SCALAR] * 4])


def grasp_of(lift: Lift) -> Grasp:
    """Return what the training model must keep for this lift."""
    recipe, box = lift.recipe, lift.load.box
    sensed = dict.fromkeys(shape for touch in recipe.touches.values() for shape in touch.shapes)
    return Grasp([*sensed], recipe.solid, box.size_error, box.centre_shift, lift.load.supports)


class GraspStateReader:
    """Computes the `GraspState` of a batch, and keeps the history that it needs.

    `missing` marks the simulations without a load, and `declined` also those that have given it up.
    """

    def __init__(
        self, plant: BatchPlant, lift: Lift, aborts: Sequence[Abort], commands: LiftCommandSampler
    ) -> None:
        self._plant, self._commands, batch = plant, commands, plant.batch
        robot, phases, times = lift.robot, lift.recipe.phases, lift.times
        self._growth = (plant.box_size[:, 2] - lift.load.box.size[2]) / 2  # m, of its centre
        self._corners = batch.constant([*product((-0.5, 0.5), repeat=3)]) * plant.box_size[:, None]
        self._ground, self._side = lift.load.height, math.copysign(1, lift.load.position[0])
        self._pose, self._hands = batch.constant(lift.load_pose), batch.constant(lift.hands)
        self._up = rotation_matrix(self._pose[:, 3:])[..., 2]
        self._weight = batch.constant(lift.weight.clip(min=0))
        self._holding = batch.constant(times >= phases.grasp).bool()
        self._lifted = batch.constant(times >= phases.lift).bool()
        self._standing = batch.constant(times >= phases.stand).bool()
        self._squatting = batch.constant(times > phases.reach).bool() & ~self._standing
        self._landing = batch.constant(times < (phases.lift + phases.stand) / 2).bool()
        self._sideways = batch.constant([0, 1, 0])
        self._ankles = batch.constant([0, 0, -robot.urdf.contact_spheres(robot.file.feet[0])[0, 2]])
        self._upper = batch.columns([plant.joints.index(name) for name in lift.gait.upper])
        body = lift.gait.body
        ankles = [body.about("y", leg)[-1] for leg in body.legs]
        self._ankle_joints = batch.columns([plant.joints.index(name) for name in ankles])
        self._mass = float(plant.model.body(robot.urdf.base).subtreemass[0])
        self._read_touches(lift)
        self._read_aborts(lift, aborts)
        self._heights_before, self._grip_before = batch.zeros(8), batch.zeros(2, 3)
        self._climb_before = batch.zeros()
        self.missing = self.declined = self.was_airborne = ~batch.all_rows()

    @property
    def is_squatting(self) -> Tensor:
        return self._squatting[self._commands.frame]

    def centre_of_mass(self) -> Tensor:
        """Return that of the robot and the share of the load that it should bear by now."""
        plant = self._plant
        borne = (plant.payload * self._weight[self._commands.frame] * ~self._is_empty())[:, None]
        return plant.center_of_mass.lerp(plant.qpos[:, -7:-4], borne / (borne + self._mass))

    def aborting(self) -> Tensor:
        """Choose the simulations in which the controller would find one of the record's aborts."""
        angles, commands = wrap(self._plant.position)[:, None], self._commands
        is_met = ((angles >= self._above) & (angles <= self._below)).all(dim=2)
        return (is_met & self._abort_is_due[commands.frame]).any(dim=1) & (commands.direction >= 0)

    def measure(
        self, locomotion: LocomotionState, upper_output: Tensor, starting: Tensor
    ) -> GraspState:
        """Call once a step: it also advances what is differenced."""
        plant, frame = self._plant, self._commands.frame
        centre, rotation = plant.qpos[:, -7:-4], rotation_matrix(plant.qpos[:, -4:])
        yaw, squatting = quaternion_yaw(plant.base_orientation), self.is_squatting
        hands, holding = plant.limb_position[:, 2:], self._holding[frame]
        heights = centre[:, 2:] + (self._corners * rotation[:, None, 2]).sum(dim=2) - self._ground
        falling = RATE * (self._heights_before - heights) * (heights < NEAR_GROUND)
        grip = (hands - centre[:, None]) @ rotation
        slip = RATE * (grip - self._grip_before).norm(dim=2).mean(dim=1)
        climb = plant.qvel[:, -4].clone()
        jolt = RATE * (climb - self._climb_before) / GRAVITY
        self._heights_before, self._grip_before, self._climb_before = heights, grip, climb

        origin = plant.foot_position.mean(dim=1) - self._ankles
        in_world = [rotation[..., 2], centre - hands.mean(dim=1), centre - origin]
        in_world += (hands - origin[:, None]).unbind(1)
        vectors = in_heading_frame(torch.stack(in_world, dim=1), yaw[:, None])
        nearer = self._side * (self._pose[frame, 0] - vectors[:, 2, 0])
        hand_error = vectors[:, 3:] - self._hands[frame]
        hand_error *= 1 - self._sideways * holding[:, None, None]  # the load decides that
        height_error = centre[:, 2] - self._growth * self._up[frame, 2] - self._pose[frame, 2]
        tilt_error = vectors[:, 0] - self._up[frame]

        is_lost = (height_error.abs() > LOST_HEIGHT) | (squares(tilt_error) > LOST_TILT**2)
        self.was_airborne = self.was_airborne | (heights.amin(dim=1) > AIRBORNE) & ~self.missing
        is_left = is_lost & ~self.was_airborne & (rotation[:, 2, 2] > math.cos(LOST_TILT))
        declining = (is_left | self.aborting()) & ~self.declined
        self.declined = self.declined | declining
        empty, is_low = self._is_empty(), ~self._lifted[frame]
        carrying = self._standing[frame] & ~empty
        touched = ((plant.box_contacts > 0).float() @ self._shapes).clamp(max=1)
        landing = self._landing[frame] & ~starting & ~self.missing
        return GraspState(
            locomotion=locomotion,
            height_error=where(empty, 0.0, height_error),
            tilt_error=where(empty, 0.0, tilt_error),
            place=where(self.missing, 0.0, vectors[:, 1].clamp(-1, 1)),
            slip=where(empty | starting, 0.0, slip),
            jolt=where(starting | ~carrying, 0.0, jolt),
            landing_speed=where(~landing, 0.0, falling.amax(dim=1)),
            untouched=(self._touches[frame] * (1 - touched)).sum(dim=1) * ~empty,
            hand_error=where(~squatting, 0.0, hand_error),
            holding=holding & ~empty,
            reaching=is_low,
            shuffling=squatting & ~locomotion.contact.all(dim=1),
            crowding=(nearer - LEEWAY) * ((self._commands.direction < 0) & is_low & ~empty),
            sway=where(~squatting, 0.0, locomotion.capture_point),
            rocking=where(~squatting, 0.0, plant.torque[:, self._ankle_joints].sum(dim=1)),
            upper_load=plant.load[:, self._upper],
            upper_output=upper_output,
            dropped=is_lost & ~is_left & ~self.missing,
            declined=self.declined,
            declining=declining,
        )

    def _is_empty(self) -> Tensor:
        return self.declined & ~self.was_airborne

    def _read_touches(self, lift: Lift) -> None:
        rows, batch, sensed = lift.recipe.touches.values(), self._plant.batch, grasp_of(lift).sensed
        self._shapes = batch.constant([[shape in row.shapes for row in rows] for shape in sensed])
        spans = [row.during or (lift.recipe.phases.grasp, math.inf) for row in rows]
        weights = np.array([row.weight for row in rows])
        self._touches = batch.constant(_within(lift, spans) * weights / weights.sum())

    def _read_aborts(self, lift: Lift, aborts: Sequence[Abort]) -> None:
        joints, batch = self._plant.joints, self._plant.batch
        for name in {name for each in aborts for name in each.above | each.below} - set(joints):
            raise AtlasError(f"aborts: '{name}' is no joint that moves in training")
        above = [[each.above.get(name, -math.inf) for name in joints] for each in aborts]
        below = [[each.below.get(name, math.inf) for name in joints] for each in aborts]
        self._above, self._below = (batch.constant(x).view(-1, len(joints)) for x in (above, below))
        spans = [each.during or (0.0, math.inf) for each in aborts]
        self._abort_is_due = batch.constant(_within(lift, spans)).bool()


def _within(lift: Lift, spans: Sequence[tuple[float, float]]) -> np.ndarray:
    """Whether each frame, a row, is within each span of seconds."""
    start, end = np.reshape(spans, (-1, 2)).T
    return (start <= lift.times[:, None]) & (lift.times[:, None] <= end)


def privileged_grasp(h: GraspState) -> Tensor:
    """Return the part of the grasp state that the critic sees, scaled to about 1."""
    return concat(
        *(10 * h.height_error, 5 * h.tilt_error, 6 * h.place, 10 * h.hand_error.mean(dim=1)),
        *(2 * h.untouched, 5 * h.slip.clamp(max=0.6), h.holding, h.declined),
    )
