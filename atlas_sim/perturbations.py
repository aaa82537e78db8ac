"""What trials do to the plant: pushes, payloads, mass errors, friction and task disturbances."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import mujoco
import numpy as np
from pydantic import model_validator

from atlas_core.arrays import Floats
from atlas_core.files import Record
from atlas_core.robot import Robot
from atlas_sim.deformables import deformables_of
from atlas_sim.ground_truth import GroundTruth
from atlas_sim.plant import Plant, SpecEdit
from atlas_sim.scenes.terrain import ground_geoms

SHOVE_TIME = 0.1  # s over which an impulse arrives
DOWN = 0.01  # m above where it lay, below which a knocked object is down


@dataclass(frozen=True)
class Shove:
    """An impulse that arrives as a constant force over `SHOVE_TIME`."""

    start: float  # s
    impulse_world: Floats  # N·s

    @classmethod
    def sample(cls, rng: np.random.Generator, impulse: float, duration: float) -> Self:
        """Draws a level shove from a random side, at a random time in a trial of this length."""
        start, angle = rng.uniform(0.1, 0.85) * duration, rng.uniform(0, math.tau)
        return cls(start, impulse * np.array([math.cos(angle), math.sin(angle), 0]))

    def force(self, time: float) -> Floats:
        return self.impulse_world / SHOVE_TIME * (0 <= time - self.start < SHOVE_TIME)


def randomize_masses(
    robot: Robot, mass_error: float, rng: np.random.Generator, then: SpecEdit | None = None
) -> SpecEdit:
    """An edit that puts each link's mass and inertia off by up to the share `mass_error`.

    The error has a part that all links share and a part of each link's own. Without the first,
    the errors would cancel and the robot's mass would hardly change. `then` is a further edit.
    """

    def edit(spec: mujoco.MjSpec) -> None:
        shared = rng.uniform(-mass_error, mass_error)
        for body in filter(None, map(spec.body, robot.urdf.links)):
            error = np.clip(shared + rng.uniform(-mass_error, mass_error), -mass_error, mass_error)
            body.mass, body.inertia = (1 + error) * body.mass, (1 + error) * body.inertia
            body.fullinertia = (1 + error) * body.fullinertia
        if then:
            then(spec)

    return edit


class Perturbations:
    """Changes a running plant in ways that the controller is not told of."""

    def __init__(self, plant: Plant) -> None:
        self._plant, model, robot = plant, plant.model, plant.robot
        self._ours = model.body_rootid == model.body(robot.urdf.base).id
        self.heaviest_link = int(np.argmax(model.body_mass * self._ours))
        self._floor = ground_geoms(model)
        self._frictions = model.geom_friction.copy(), model.pair_friction.copy()
        self._deformables = deformables_of(model)

    def add_payload(self, kilograms: float) -> None:
        """Adds mass to the hands, or to the base of a robot without any."""
        model, robot = self._plant.model, self._plant.robot
        carriers = [model.body(link).id for link in robot.file.hands or [robot.urdf.base]]
        model.body_mass[carriers] += kilograms / len(carriers)
        mujoco.mj_setConst(model, mujoco.MjData(model))

    def set_friction(self, friction: float) -> None:
        """Sets the ground's friction, and that of any geom or pair that would overrule it."""
        model = self._plant.model
        rivals = model.geom_priority >= model.geom_priority[self._floor].min()
        model.geom_friction[rivals & self._ours[model.geom_bodyid], 0] = friction
        model.geom_friction[self._floor, 0] = friction
        on_floor = self._floor[model.pair_geom1] | self._floor[model.pair_geom2]
        model.pair_friction[on_floor, :2] = friction

    def restore_friction(self) -> None:
        model = self._plant.model
        model.geom_friction[:], model.pair_friction[:] = self._frictions

    def push(self, force_world: Floats, body: str | None = None) -> None:
        """Applies a force to a thing, by default the robot's heaviest link, until replaced."""
        bodies = self.bodies_of(body)
        self._plant.data.xfrc_applied[bodies, :3] = force_world / len(bodies)

    def bodies_of(self, thing: str | None) -> list[int]:
        """Returns the bodies that share a push: one, or all that a deformable moves with."""
        if soft := self._deformables.get(thing or ""):
            return list(soft.bodies[soft.free] if soft.free.any() else np.unique(soft.bodies))
        return [self._plant.model.body(thing or self.heaviest_link).id]

    def push_at(self, joint: str, force_world: Floats) -> None:
        """Applies a force where a joint is now, to the link that it moves, until replaced."""
        data = self._plant.data
        link = data.body(self._plant.model.joint(joint).bodyid[0])
        lever = data.joint(joint).xanchor - link.xipos
        link.xfrc_applied = np.r_[force_world, np.cross(lever, force_world)]

    def drive_joint(self, body: str, torque: float) -> None:
        """Applies an outside torque to the joint that a body is on, until it is replaced."""
        self._plant.data.joint(self._plant.model.body(body).jntadr[0]).qfrc_applied = torque


class Disturbance(Record):
    """What a manipulation task must recover from.

    Without a `body`, the task's thing is pushed down as it is lifted, until it is down or out of
    the hand. With one, that body's joint is driven from the task's start, `until` a position.
    """

    force: float  # N, or N·m on a hinge
    body: str = ""
    until: float | None = None  # rad or m

    @model_validator(mode="after")
    def _has_an_end(self) -> Self:
        if bool(self.body) != (self.until is not None):
            raise ValueError("'body' and 'until' go together")
        return self

    def act(self, thing: str, truth: GroundTruth, perturbations: Perturbations) -> Iterator[None]:
        """Yields at each tick, until it is over."""
        if self.until is not None:
            perturbations.drive_joint(self.body, self.force)
            while (self.until - truth.body_joint_position(self.body)) * self.force >= 0:
                yield
            perturbations.drive_joint(self.body, 0.0)
            return
        while not truth.is_lifted(thing):
            yield
        perturbations.push(np.array([0, 0, -self.force]), thing)
        while truth.rise(thing) >= DOWN and truth.is_touched(thing):
            yield
        perturbations.push(np.zeros(3), thing)
