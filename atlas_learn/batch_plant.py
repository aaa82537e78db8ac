"""Many differently randomised copies of the training model, stepped together on the CPU."""

from dataclasses import dataclass

import mujoco
import numpy as np
from mujoco.batch import Batch

from atlas_core.arrays import Floats, Indices
from atlas_core.end_stops import push_allowed
from atlas_core.robot import Robot
from atlas_learn.training_model import TIMESTEP, training_model
from atlas_sim.model import KD_COLUMN, KP_COLUMN, joint_addresses
from atlas_sim.scenes import FLOOR


@dataclass(frozen=True)
class Randomisation:
    """Each is drawn uniformly. A policy's contract records them."""

    mass_scale: tuple[float, float] = (0.9, 1.1)  # of each link
    mass_shift: tuple[float, float] = (-0.02, 0.02)  # m, of each link's centre, on each axis
    payload: tuple[float, float] = (0.0, 11.0)  # kg, shared between the hands
    floor_friction: tuple[float, float] = (0.4, 1.2)
    gain_scale: tuple[float, float] = (0.88, 1.12)  # of each kp and kd
    torque_scale: tuple[float, float] = (0.8, 1.0)  # of each peak torque
    damping_scale: tuple[float, float] = (0.5, 5.0)  # also stands in for dry friction
    latency: tuple[float, float] = (0.0, 0.015)  # s, from a state to the torque that answers it


class BatchPlant:
    """Arrays have a row for each simulation, and joint arrays a column for each of `joints`."""

    def __init__(
        self,
        robot: Robot,
        joints: list[str],
        ranges: Randomisation,
        count: int,
        period: float,
        threads: int,
        rng: np.random.Generator,
    ) -> None:
        self.joints = tuple(name for name in robot.joints if name in joints)
        self.model = training_model(robot, self.joints)
        self._batch = Batch(self.model, count, threads)
        self._rng, self._ranges = rng, ranges
        self._substeps = np.arange(round(period / TIMESTEP))
        self._qpos, self._qvel = self._batch.bind("qpos"), self._batch.bind("qvel")
        self._position_columns, self._velocity_columns = joint_addresses(self.model, self.joints)
        self.base_position, self.base_orientation = self._qpos[:, :3], self._qpos[:, 3:7]
        self.base_velocity_world, self.base_spin = self._qvel[:, :3], self._qvel[:, 3:6]
        self.torque = self._batch.bind("actuator_force")
        sensors = self._batch.bind("sensordata")
        self.center_of_mass = sensors[:, :3]
        feet = sensors[:, 3 : 3 + 7 * len(robot.file.feet)].reshape(count, -1, 7)
        self.foot_contacts, self.foot_position, self.foot_up = (
            feet[..., 0],
            feet[..., 1:4],
            feet[..., 4:],
        )

        chosen = robot.indices(self.joints)
        self._kp = robot.kp[chosen]
        self._stops = robot.lower[chosen], robot.upper[chosen], robot.peak_torque[chosen]
        self._targets = np.zeros((count, len(chosen)))
        self._controls = np.zeros((count, len(self._substeps), len(chosen), 3))
        self.delay = np.zeros(count, dtype=int)  # substeps
        self.payload, self.friction = self._randomise(robot, count)

    @property
    def position(self) -> Floats:
        return np.asarray(self._qpos[:, self._position_columns])

    @property
    def velocity(self) -> Floats:
        return np.asarray(self._qvel[:, self._velocity_columns])

    def reset(self, rows: Indices, height: float, pose: Floats) -> None:
        self._batch.reset(rows, stage=0)
        self._qpos[rows, 2] = height
        self._qpos[rows[:, None], self._position_columns] = self._targets[rows] = pose
        shortest, longest = (round(latency / TIMESTEP) for latency in self._ranges.latency)
        self.delay[rows] = self._rng.integers(shortest, longest + 1, len(rows))
        self._batch.forward(rows)

    def step(self, targets: Floats) -> None:
        """One policy period. Each simulation keeps its old targets until its delay has passed."""
        position = self.position
        push = push_allowed(self._kp * (targets - position), position, *self._stops)
        targets = position + push / self._kp
        arrived = self._substeps >= self.delay[:, None]
        self._controls[..., 0] = np.where(
            arrived[..., None], targets[:, None], self._targets[:, None]
        )
        self._targets = targets
        controls = self._controls.reshape(*arrived.shape, -1)
        self._batch.rollout(len(self._substeps), controls, int(mujoco.mjtState.mjSTATE_CTRL), ())

    def _randomise(self, robot: Robot, count: int) -> tuple[Floats, Floats]:
        def scale(values: Floats, bounds: tuple[float, float]) -> None:
            values *= self._rng.uniform(*bounds, values.shape)

        ranges, expand = self._ranges, self._batch.expand
        scale(expand("body_mass"), ranges.mass_scale)
        scale(expand("dof_damping"), ranges.damping_scale)
        scale(expand("actuator_gainprm")[..., KP_COLUMN], ranges.gain_scale)
        scale(expand("actuator_gainprm")[..., KD_COLUMN], ranges.gain_scale)
        scale(expand("actuator_forcerange"), ranges.torque_scale)
        centres = expand("body_ipos")[:, 1:]
        centres += self._rng.uniform(*ranges.mass_shift, centres.shape)

        loaded = self._rng.random(count) < 0.75  # empty hands are the usual case, so keep some
        payload = self._rng.uniform(*ranges.payload, count) * loaded
        shares = self._rng.dirichlet([2.0] * len(robot.file.hands), count)
        hands = [self.model.body(hand).id for hand in robot.file.hands]
        expand("body_mass")[:, hands] += payload[:, None] * shares
        friction = self._rng.uniform(*ranges.floor_friction, count)
        expand("geom_friction")[:, self.model.geom(FLOOR).id, 0] = friction
        self._batch.set_const()
        return payload, friction
