"""What a trial does to the plant, and what it reads from it."""

import copy
import math
from dataclasses import dataclass
from typing import Self

import mujoco
import numpy as np

from atlas_core.arrays import Floats
from atlas_core.robot import Robot
from atlas_core.rotations import gravity_in_body, heading, in_heading_frame, tilt_of
from atlas_sim.model import joint_addresses
from atlas_sim.plant import Plant
from atlas_sim.scenes import FLOOR
from atlas_sim.walk_trial import SHOVE_TIME, Truth


@dataclass(frozen=True)
class Shove:
    start: float  # s
    impulse_world: Floats  # N·s

    @classmethod
    def drawn(cls, rng: np.random.Generator, impulse: float, duration: float) -> Self:
        """Level, from any side, at some time in a trial of this length."""
        start, angle = rng.uniform(0.1, 0.85) * duration, rng.uniform(0, math.tau)
        return cls(start, impulse * np.array([math.cos(angle), math.sin(angle), 0]))

    def force(self, time: float) -> Floats:
        return self.impulse_world / SHOVE_TIME * (0 <= time - self.start < SHOVE_TIME)


def randomize_masses(
    spec: mujoco.MjSpec, robot: Robot, error: float, rng: np.random.Generator
) -> None:
    """Change each link's mass by up to this share: all of them together, and each by itself."""
    together = rng.uniform(-error, error)
    for body in filter(None, map(spec.body, robot.urdf.links)):
        scale = 1 + np.clip(together + rng.uniform(-error, error), -error, error)
        body.mass, body.inertia = scale * body.mass, scale * body.inertia
        body.fullinertia = scale * body.fullinertia


class Perturbations:
    def __init__(self, plant: Plant) -> None:
        self._plant, model, robot = plant, plant.model, plant.robot
        self._base = model.body(robot.urdf.base)
        self._ours = model.body_rootid == self._base.id
        self._heaviest = int(np.argmax(model.body_mass * self._ours))
        self._floor = model.geom(FLOOR).id
        feet = model.body_weldid[[model.body(foot).id for foot in robot.file.feet]]
        self._not_foot = (self._ours & ~np.isin(model.body_weldid, feet))[model.geom_bodyid]
        self._scratch = copy.copy(plant.data)
        self._frictions = model.geom_friction.copy(), model.pair_friction.copy()

    def add_payload(self, kilograms: float) -> None:
        """Add mass to the hands, or to the base of a robot without any."""
        model, robot = self._plant.model, self._plant.robot
        carriers = [model.body(link).id for link in robot.file.hands or [robot.urdf.base]]
        model.body_mass[carriers] += kilograms / len(carriers)
        mujoco.mj_setConst(model, self._scratch)

    def randomize_link_masses(self, rng: np.random.Generator, mass_error: float) -> None:
        """Make each link heavier or lighter than the robot file says, by at most this share."""
        model = self._plant.model
        scale = 1 + self._ours * rng.uniform(-mass_error, mass_error, model.nbody)
        model.body_mass *= scale
        model.body_inertia *= scale[:, None]
        mujoco.mj_setConst(model, self._scratch)

    def set_friction(self, friction: float) -> None:
        """In an MJCF model, a sole or a pair of shapes may overrule the floor."""
        model = self._plant.model
        rivals = model.geom_priority >= model.geom_priority[self._floor]
        model.geom_friction[rivals & self._ours[model.geom_bodyid], 0] = friction
        model.geom_friction[self._floor, 0] = friction
        on_floor = (model.pair_geom1 == self._floor) | (model.pair_geom2 == self._floor)
        model.pair_friction[on_floor, :2] = friction

    def restore_friction(self) -> None:
        model = self._plant.model
        model.geom_friction[:], model.pair_friction[:] = self._frictions

    def push(self, force_world: Floats) -> None:
        """The force stays until it is replaced."""
        self._plant.data.xfrc_applied[self._heaviest, :3] = force_world

    def is_clear(self, start: Floats, goal: Floats) -> bool:
        """Whether the robot can go between two poses, all joints at one speed, untouched."""
        model, data = self._plant.model, self._scratch
        positions = joint_addresses(model, self._plant.robot.joints)[0]
        for reach in np.linspace(0, np.abs(goal - start).max(), 9)[1:]:
            data.qpos[positions] = start + np.clip(goal - start, -reach, reach)
            mujoco.mj_kinematics(model, data)
            mujoco.mj_collision(model, data)
            if self._ours[model.geom_bodyid[data.contact.geom]].all(axis=1).any():
                return False
        return True

    def truth(self) -> Truth:
        data = self._plant.data
        orientation, free = data.xquat[self._base.id], data.qvel[self._base.dofadr[0] :]
        down = gravity_in_body(orientation)
        forward, sideways, _ = in_heading_frame(free[:3], heading(orientation))
        pairs = data.contact.geom
        on_floor = pairs[(pairs == self._floor).any(axis=1)]
        return Truth(
            velocity=np.array([forward, sideways, -down @ free[3:6]]),
            position=data.xpos[self._base.id].copy(),
            tilt=float(tilt_of(orientation)),
            grounded=bool(self._not_foot[on_floor].any()),
        )
