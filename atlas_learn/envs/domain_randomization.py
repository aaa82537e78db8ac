"""Domain randomization: how the simulated robots differ from each other and from the robot file.

Dynamics are drawn once for each simulation, and latency for each episode, as in Peng et al.,
"Sim-to-Real Transfer of Robotic Control with Dynamics Randomization" (2018).
"""

from collections.abc import Sequence
from typing import Self

import mujoco
import numpy as np
from pydantic import model_validator

from atlas_core.arrays import Floats
from atlas_core.files import Range, Record
from atlas_core.robot import Robot
from atlas_core.robot.file import USUAL_LATENCY
from atlas_learn.envs.terrain import Slab
from atlas_learn.envs.training_model import Grasp
from atlas_policy.trained_plant import FRICTION_SCALE
from atlas_sim.model import KD_COLUMN, KP_COLUMN
from atlas_sim.props import PROP, Box
from atlas_sim.scenes import FLOOR

LOADED_SHARE = 0.75  # of the robots carry a payload; empty hands are usual, so some are kept
MAX_LATENCY = 0.02  # s, a policy's period
# Sensor noise is uniform, up to these sizes in rad or rad/s.
NOISE = {"joint_position": 0.006, "joint_velocity": 0.15, "angular_velocity": 0.05}
NOISE |= {"gravity": 0.008, "start_direction": 0.008}
TILT_BIAS = 0.012  # rad at most, of the IMU for a whole episode


class DomainRandomization(Record):
    """The ranges from which dynamics are drawn uniformly. A policy's contract records them."""

    mass_scale: Range = (0.9, 1.1)  # of each link: a part that all share, and a part of its own
    mass_shift: Range = (-0.02, 0.02)  # m, of each link's centre, on each axis
    payload: Range = (0.0, 0.0)  # kg, shared between the hands
    floor_friction: Range = (0.4, 1.2)
    gain_scale: Range = (0.88, 1.12)  # of each kp and kd
    torque_scale: Range = (0.8, 1.0)  # of each peak torque
    damping_scale: Range = (0.5, 5.0)  # also stands in for slight dry friction
    latency: Range = (0.0, 0.015)  # s, from a state to the torque that answers it

    def latency_on(self, robot: Robot) -> Range:
        """Return the range of latency, raised by as much as this robot's is above the usual."""
        excess = max(robot.file.latency - USUAL_LATENCY, 0.0)
        return self.latency[0] + excess, self.latency[1] + excess

    @model_validator(mode="after")
    def _is_physical(self) -> Self:
        for name, (lowest, _) in self:
            if name.endswith(("scale", "friction")) and lowest <= 0:
                raise ValueError(f"{name} must be above 0")
        if self.payload[0] < 0:
            raise ValueError("payload must not be negative")
        if self.latency[0] < 0 or self.latency[1] > MAX_LATENCY:
            raise ValueError(f"latency must be from 0 to {MAX_LATENCY:g} s")
        return self


class RandomizedModels:
    """Draws the fields of the MuJoCo model that differ between simulations, a row for each."""

    def __init__(
        self,
        model: mujoco.MjModel,
        robot: Robot,
        ranges: DomainRandomization,
        count: int,
        seed: int,
    ) -> None:
        self._model, self._count, self._rng = model, count, np.random.default_rng(seed)
        self.fields: dict[str, Floats] = {}
        rng = self._rng
        lightest, heaviest = ranges.mass_scale
        scales = rng.uniform(lightest, heaviest, (count, 1 + model.nbody))
        scales = (scales[:, :1] + scales[:, 1:] - (lightest + heaviest) / 2).clip(
            lightest, heaviest
        )
        self._field("body_mass")[:] *= scales
        self._field("body_inertia")[:] *= scales[..., None]
        self._scale(self._field("dof_damping"), ranges.damping_scale)
        self._scale(self._field("actuator_gainprm")[..., KP_COLUMN], ranges.gain_scale)
        self._scale(self._field("actuator_gainprm")[..., KD_COLUMN], ranges.gain_scale)
        self._scale(self._field("actuator_forcerange"), ranges.torque_scale)
        if model.dof_frictionloss.any():
            self._scale(self._field("dof_frictionloss"), FRICTION_SCALE)
        centres = self._field("body_ipos")[:, 1:]
        centres += rng.uniform(*ranges.mass_shift, centres.shape)

        self.payload = rng.uniform(*ranges.payload, count) * (rng.random(count) < LOADED_SHARE)
        carriers = [model.body(link).id for link in robot.file.hands or [robot.urdf.base]]
        shares = rng.dirichlet([2.0] * len(carriers), count)
        self._field("body_mass")[:, carriers] += self.payload[:, None] * shares
        self.friction = rng.uniform(*ranges.floor_friction, count)

    def set_ground_friction(self, terrain: Sequence[Slab]) -> None:
        """Give the floor and the slabs each simulation's `friction`, or a slab's own if less."""
        limits = [np.inf, *(slab.friction for slab in terrain)]
        ground = self._model.geom(FLOOR).id + np.arange(len(limits))
        self._field("geom_friction")[:, ground, 0] = np.minimum(self.friction[:, None], limits)

    def randomize_box(self, box: Box) -> Floats:
        """Draw the box's mass, which becomes `payload`, and its friction, which is returned."""
        body, geom = self._model.body(PROP), self._model.geom(PROP)
        self.payload = mass = self._rng.uniform(*box.mass, self._count)
        self._field("body_mass")[:, body.id] = mass
        self._field("body_inertia")[:, body.id] *= mass[:, None] / body.mass
        friction = self._rng.uniform(*box.friction, self._count)
        self._field("geom_friction")[:, geom.id, 0] = friction
        return friction

    def randomize_box_shape(self, box: Box, grasp: Grasp) -> Floats:
        """Draw the box's centre of mass and its size, which is returned."""
        size, centre = self._rng.uniform(-1, 1, (2, self._count, 3))
        size = box.size + size * grasp.size_error
        self._field("geom_size")[:, self._model.geom(PROP).id] = size / 2
        self._field("body_ipos")[:, self._model.body(PROP).id] = centre * grasp.centre_shift
        return size

    def _field(self, name: str) -> Floats:
        if name not in self.fields:
            self.fields[name] = np.repeat(getattr(self._model, name)[None], self._count, axis=0)
        return self.fields[name]

    def _scale(self, values: Floats, bounds: Range) -> None:
        values *= self._rng.uniform(*bounds, values.shape)
