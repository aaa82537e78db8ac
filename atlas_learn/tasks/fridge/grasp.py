"""Measures the true state of the grasp, for the rewards and the critic."""

from itertools import product

import torch
from torch import Tensor

from atlas_core.robot import GRAVITY, Robot
from atlas_core.rotations import in_heading_frame, quaternion_yaw, rotation_matrix
from atlas_learn import RATE
from atlas_learn.envs.batch import concat, where
from atlas_learn.envs.batch_plant import BatchPlant
from atlas_learn.envs.training_model import Grasp
from atlas_learn.tasks.fridge.commands import LiftCommandSampler
from atlas_learn.tasks.fridge.lift import GRIPPED, RISEN, TURNED, Lift
from atlas_learn.tasks.fridge.ranges import CENTRE_SHIFT, FRIDGE, SIZE_ERROR
from atlas_learn.tasks.fridge.rewards import GraspState
from atlas_learn.tasks.velocity.state import LocomotionState
from atlas_policy.mirror import SCALAR, VECTOR, Mirror

NEAR_FLOOR = 0.02  # m
LEEWAY = 0.02  # m; put back any nearer the feet than the animation has it, it may land on a heel
ARM_PADS = [
    f"{side}_{pad}" for side in ("left", "right") for pad in ("forearm_pad_rod", "palm_pad")
]
GRASP = Grasp(
    sensed=[*ARM_PADS, "chest_pad"],
    others=["pelvis", "left_upper_arm_rod", "right_upper_arm_rod"],
    size_error=SIZE_ERROR,
    centre_shift=CENTRE_SHIFT,
)
GRASP_MIRROR = Mirror.joined([SCALAR, *[VECTOR] * 3, Mirror.swapping(1), *[SCALAR] * 3])


class GraspStateReader:
    """Computes the `GraspState` of a batch, and keeps the history that it needs."""

    def __init__(
        self, plant: BatchPlant, robot: Robot, lift: Lift, commands: LiftCommandSampler
    ) -> None:
        self._plant, self._commands, batch = plant, commands, plant.batch
        self.growth = plant.box_size - batch.constant(FRIDGE.size)
        bottom = batch.constant([(x, y, -0.5) for x, y in product((-0.5, 0.5), repeat=2)])
        self._corners = bottom * plant.box_size[:, None]
        self._height, self._hands = batch.constant(lift.fridge[:, 2]), batch.constant(lift.hands)
        self._ahead = batch.constant(lift.fridge[:, 0])
        self._up = rotation_matrix(batch.constant(lift.fridge[:, 3:]))[..., 2]
        self._squeeze, self._weight = batch.constant(lift.squeeze), batch.constant(lift.weight)
        self._sideways = batch.constant([0, 1, 0])
        self._ankles = batch.constant([0, 0, -robot.urdf.contact_spheres(robot.file.feet[0])[0, 2]])
        gripped = round(RATE * GRIPPED)
        self._grip_height = float(lift.hands[gripped, 0, 2] - lift.fridge[gripped, 2])
        self._waist = plant.joints.index("waist_pitch")
        self._ankle_joints = batch.columns(
            [plant.joints.index(name) for name in robot.matching(["*_ankle_pitch"])]
        )
        self._mass = float(plant.model.body(robot.urdf.base).subtreemass[0])
        self._heights_before, self._grip_before = batch.zeros(4), batch.zeros(2, 3)
        self._climb_before = batch.zeros()

    def centre_of_mass(self) -> Tensor:
        """Return that of the robot and the share of the fridge that it should bear by now."""
        plant, commands = self._plant, self._commands
        borne = (plant.payload * self._weight[commands.frame] * ~commands.empty)[:, None]
        return plant.center_of_mass.lerp(plant.qpos[:, -7:-4], borne / (borne + self._mass))

    def is_squatting(self) -> Tensor:
        return (self._commands.frame > RATE * TURNED) & (self._commands.frame < RATE * RISEN)

    def measure(
        self, locomotion: LocomotionState, upper_output: Tensor, starting: Tensor
    ) -> GraspState:
        """Call once a step: it also advances what is differenced."""
        plant, frame, empty = self._plant, self._commands.frame, self._commands.empty
        centre, rotation = plant.qpos[:, -7:-4], rotation_matrix(plant.qpos[:, -4:])
        yaw, squatting = quaternion_yaw(plant.base_orientation), self.is_squatting()
        hands, squeeze = plant.limb_position[:, 2:], self._squeeze[frame]
        heights = centre[:, 2:] + (self._corners * rotation[:, None, 2]).sum(dim=2)
        falling = RATE * (self._heights_before - heights) * (heights < NEAR_FLOOR)
        grip = (hands - centre[:, None]) @ rotation
        slip = RATE * (grip - self._grip_before).norm(dim=2).mean(dim=1)
        climb = plant.qvel[:, -4].clone()
        jolt = RATE * (climb - self._climb_before) / GRAVITY
        self._heights_before, self._grip_before, self._climb_before = heights, grip, climb
        carrying = (frame >= RATE * RISEN) & ~empty

        shallowness = grip[..., 2].mean(dim=1) - self.growth[:, 2] / 2 - self._grip_height
        origin = plant.foot_position.mean(dim=1) - self._ankles
        in_world = [
            rotation[..., 2],
            centre - hands.mean(dim=1),
            *(hands - origin[:, None]).unbind(1),
        ]
        vectors = in_heading_frame(torch.stack(in_world, dim=1), yaw[:, None])
        ahead = in_heading_frame(centre - origin, yaw)[:, 0]
        put_back = (self._commands.direction < 0) & (self._weight[frame] < 0.5) & ~empty
        hand_error = vectors[:, 2:] - self._hands[frame]
        hand_error *= 1 - self._sideways * squeeze[:, None, None]  # the fridge decides that
        touching = plant.box_contacts > 0
        height_error = centre[:, 2] - self.growth[:, 2] / 2 - self._height[frame]
        return GraspState(
            locomotion=locomotion,
            height_error=where(empty, 0.0, height_error),
            tilt_error=where(empty, 0.0, vectors[:, 0] - self._up[frame]),
            place=where(empty, 0.0, vectors[:, 1]),
            shallowness=where(empty | (squeeze < 1), 0.0, shallowness),
            slip=where(empty | starting, 0.0, slip),
            jolt=where(starting | ~carrying, 0.0, jolt),
            landing_speed=where(empty | starting, 0.0, falling.amax(dim=1)),
            arms=touching[:, :-1].unflatten(1, (2, 2)).any(dim=2),
            chest=touching[:, -1],
            hand_error=where(~squatting, 0.0, hand_error),
            squeezing=(squeeze == 1) & ~empty,
            reaching=self._weight[frame] < 0.5,
            carrying=carrying,
            shuffling=(frame < RATE * RISEN) & ~locomotion.contact.all(dim=1),
            crowding=where(~put_back, 0.0, ahead - self._ahead[frame] - LEEWAY),
            sway=where(~squatting, 0.0, locomotion.capture_point),
            rocking=where(~squatting, 0.0, plant.torque[:, self._ankle_joints].sum(dim=1)),
            waist_load=plant.load[:, self._waist],
            upper_output=upper_output,
        )


def privileged_grasp(h: GraspState) -> Tensor:
    """Return the part of the grasp state that the critic sees, scaled to about 1."""
    return concat(
        *(10 * h.height_error, 5 * h.tilt_error, 6 * h.place, 10 * h.hand_error.mean(dim=1)),
        *(h.arms, h.chest, 5 * h.slip.clamp(max=0.6), h.waist_load),
    )
