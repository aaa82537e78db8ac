"""Where the robot and its load stand: at an episode's start, and when it comes back to a table."""

import numpy as np
import torch
from torch import Tensor

from atlas_core.rotations import in_heading_frame, quaternion_yaw, rotate_about_z
from atlas_learn import RATE
from atlas_learn.envs.batch import concat
from atlas_learn.envs.batch_plant import BatchPlant
from atlas_learn.tasks.carrying.commands import LiftCommandSampler
from atlas_learn.tasks.carrying.lift import Lift
from atlas_learn.tasks.velocity.stepping import NUDGE
from atlas_sim.loads.placed import nearest_centre

# What a walk leaves, at most: m by which each foot is ahead, and further out, and rad of its yaw.
STANCE = (0.04, 0.025, 0.1)
SCATTER, DROP = 0.015, 0.005  # rad of the legs, and m above the floor
OUT_OF_REACH, OPEN_FLOOR = 30.0, 15.0  # m along y: of a load that is missing, and of a carry


class StartStateSampler:
    """Draws start states, and stands in for the operator who steers a carry to its support.

    A carry follows random commands. So with a table or a rack, robot and load are moved together
    to an open floor at the top of the lift, and back before they come down.
    """

    def __init__(self, plant: BatchPlant, lift: Lift) -> None:
        self._plant, self._load, batch = plant, lift.load, plant.batch
        columns = np.r_[:7, 7 + lift.robot.indices(plant.joints)]
        self._qpos = batch.constant(lift.pose[:, columns])
        self._stand = round(RATE * lift.recipe.phases.stand)
        legs, driven = lift.gait.legs, lift.gait.driven
        spread = np.array([[name == joint for joint in plant.joints] for name in driven])
        ahead, aside, turned = (legs.moved(NUDGE * x) / NUDGE for x in np.eye(6)[[0, 1, 5]])
        rows = np.array([ahead[0] - ahead[1], aside[0] - aside[1], *turned])
        self._stances = batch.constant(np.array([*STANCE, STANCE[2]])[:, None] * rows @ spread)
        self._is_leg = batch.constant(spread.any(axis=0))
        self._level = batch.constant([1, 1, 0])
        self.is_away = ~batch.all_rows()

    def start(self, frame: Tensor, missing: Tensor) -> Tensor:
        """Return a `qpos` at these frames, in a stance that a walk may leave, beside a new load."""
        batch, load, size = self._plant.batch, self._load, self._plant.box_size
        robot = self._qpos[frame]
        robot[:, 7:] += batch.around_zero(1, len(self._stances)) @ self._stances
        robot[:, 7:] += batch.around_zero(SCATTER, len(self._is_leg)) * self._is_leg
        robot[:, 2] += DROP
        x, y = (middle + batch.around_zero(load.box.shift) for middle in load.position)
        yaw = batch.around_zero(load.box.turn)
        if not load.height:
            nearest = nearest_centre(size[:, 0], size[:, 1], yaw.cos(), yaw.sin()) + STANCE[0]
            x = x.sign() * torch.maximum(x.abs(), nearest)
        z = size[:, 2] / 2 + load.height * ~missing
        orientation = concat((yaw / 2).cos(), batch.zeros(2), (yaw / 2).sin())
        return concat(robot, x, y - OUT_OF_REACH * missing, z, orientation)

    def follow(self, commands: LiftCommandSampler, running: Tensor) -> Tensor:
        """Move the simulations that leave their support or come back to it, and return those."""
        plant, batch, box = self._plant, self._plant.batch, self._load.box
        if not self._load.supports:
            return ~batch.all_rows()
        leaving = running & (commands.frame == commands.top) & ~self.is_away
        returning = running & (commands.frame <= self._stand) & self.is_away
        self.is_away = (self.is_away | leaving) & ~returning
        goal = batch.around_zero(box.shift, 3) * self._level
        goal[:, 1] += OPEN_FLOOR * leaving
        yaw = quaternion_yaw(plant.base_orientation) + batch.around_zero(box.turn)
        feet = plant.foot_position.mean(dim=1) * self._level
        qpos, qvel = plant.qpos.clone(), plant.qvel.clone()
        for pose, twist in ((qpos[:, :7], qvel[:, :6]), (qpos[:, -7:], qvel[:, -6:])):
            pose[:, :3] = goal + in_heading_frame(pose[:, :3] - feet, yaw)
            pose[:, 3:] = rotate_about_z(pose[:, 3:], -yaw)
            twist[:, :3] = in_heading_frame(twist[:, :3], yaw)
        plant.physics.place(leaving | returning, qpos, qvel)
        return leaving | returning
