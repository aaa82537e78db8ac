"""The vectorized simulation: many randomized copies of the training model, stepped together."""

import math
from dataclasses import replace

import torch
from torch import Tensor

from atlas_core.robot import Robot
from atlas_core.robot.end_stops import push_allowed
from atlas_core.rotations import gravity_in_body
from atlas_learn import RATE
from atlas_learn.envs import domain_randomization
from atlas_learn.envs.batch import Batch, concat, where
from atlas_learn.envs.physics.backend import Backend
from atlas_learn.envs.training_model import ModelConfig, training_model
from atlas_policy.terms import Senses
from atlas_policy.trained_plant import absolute_ranges

SANE = 1e4  # no position, speed or torque of a simulation that still works is larger


class BatchPlant:
    """Simulates a batch of robots with their drives, action latency, pushes and sensor noise.

    Tensors have a row for each simulation, and joint tensors a column for each of `joints`. `qpos`
    and `qvel` hold the base, then the joints, then any box. Sensed positions are half a centimetre
    behind at walking speed, and mean nothing between `reset` and the next `step`.
    """

    def __init__(
        self,
        robot: Robot,
        config: ModelConfig,
        ranges: domain_randomization.DomainRandomization,
        count: int,
        backend: Backend,
        seed: int,
    ) -> None:
        self.batch = batch = Batch(count, backend.device)
        self.model = model = training_model(robot, config)
        self.joints = tuple(model.joint(1 + i).name for i in range(model.nactuator))
        varied = dict(ranges) | {"latency": ranges.latency_on(robot)}
        self.ranges = varied | absolute_ranges(robot, self.joints, varied)  # for a contract
        models = domain_randomization.RandomizedModels(model, robot, ranges, count, seed)
        models.set_ground_friction(config.terrain)
        if config.box:
            self.box_friction = batch.constant(models.randomize_box(config.box))
        if config.box and config.grasp:
            self.box_size = batch.constant(models.randomize_box_shape(config.box, config.grasp))
        self.payload, self.friction = map(batch.constant, (models.payload, models.friction))
        substeps = round(1 / (RATE * config.timestep))
        self.physics = physics = backend.physics(model, count, substeps, models.fields)
        self.kick = batch.zeros(model.nv)  # added to qvel by the next step, once
        self.force = batch.zeros(model.nv)  # generalised; it stays
        self.latency = batch.zeros()  # s

        self.qpos, self.qvel = qpos, qvel = physics.qpos, physics.qvel
        self.base_position, self.base_orientation = qpos[:, :3], qpos[:, 3:7]
        self.base_velocity_world, self.base_spin = qvel[:, :3], qvel[:, 3:6]
        self.position = qpos[:, 7 : 7 + len(self.joints)]
        self.velocity = qvel[:, 6 : 6 + len(self.joints)]
        feet, limbs = len(robot.file.feet), len(robot.file.feet) + len(robot.file.hands)
        widths = [3, 3, 3 * limbs, 3 * feet, 1, len(config.touching)]
        *sensed, self.box_contacts = physics.sensors.split(
            [*widths, model.nsensordata - sum(widths)], dim=1
        )
        self.center_of_mass, self.sensed_base, limb_position, foot_up, own, self.contacts = sensed
        self.self_contacts = own[:, 0]
        self.limb_position = limb_position.unflatten(1, (limbs, 3))  # feet, then hands
        self.foot_position = self.limb_position[:, :feet]
        self.foot_up = foot_up.unflatten(1, (feet, 3))

        rows = robot.indices(self.joints)
        actuated = [model.actuator(i).name for i in range(model.nactuator)]
        to_actuators = batch.columns([self.joints.index(name) for name in actuated])
        self._to_inputs = to_actuators.repeat_interleave(3)
        self._from_actuators = batch.columns([actuated.index(name) for name in self.joints])
        self._continuous_torque = batch.constant(robot.continuous_torque[rows])
        self._kp = batch.constant(robot.kp[rows]).clamp(min=1.0)
        self._stops = [
            batch.constant(x[rows]) for x in (robot.lower, robot.upper, robot.peak_torque)
        ]
        # A drive's inputs are position, velocity and torque. One without kp follows a velocity.
        inputs = [[kp > 0, kp == 0, 0] for kp in robot.kp[robot.indices(actuated)]]
        self._inputs = batch.constant(inputs).flatten()
        periods = 1 + math.ceil(self.ranges["latency"][1] * RATE)
        self._timestep = config.timestep
        # How long before each substep's end the targets of each age were sent.
        self._ages = batch.constant(
            [
                [(1 + i) * config.timestep + age / RATE for age in range(periods)]
                for i in range(substeps)
            ]
        )
        self._sent = batch.zeros(periods, model.nu)  # newest first
        self._tilt_bias, self._rows = batch.zeros(3), batch.columns(range(count))
        self._has_load_friction = bool(robot.load_friction[rows].any())
        self._load_friction = batch.constant(robot.load_friction[rows])
        self._steepest_friction = batch.constant(robot.kd[rows] / 2)
        self.imu_rotation = batch.constant(robot.imu_rotation)

    @property
    def torque(self) -> Tensor:
        return self.physics.torque.index_select(1, self._from_actuators)

    @property
    def load(self) -> Tensor:
        """Each joint's torque as a share of its continuous torque."""
        return self.torque / self._continuous_torque

    @property
    def end_stop_gap(self) -> Tensor:
        """Each joint's distance from its nearer end stop, in rad."""
        return torch.minimum(self.position - self._stops[0], self._stops[1] - self.position)

    def reset(self, chosen: Tensor, qpos: Tensor, qvel: Tensor, targets: Tensor) -> None:
        """Start the chosen simulations afresh. `targets` hold until the first action arrives."""
        batch = self.batch
        self.physics.place(chosen, qpos, qvel)
        self.kick = where(chosen, 0.0, self.kick)
        self.latency = where(chosen, batch.uniform(*self.ranges["latency"]), self.latency)
        self._sent = where(chosen, self._as_controls(targets)[:, None], self._sent)
        bias = batch.around_zero(domain_randomization.TILT_BIAS, 3)
        self._tilt_bias = where(chosen, bias, self._tilt_bias)

    def step(self, targets: Tensor) -> Tensor:
        """Simulate one policy period. A simulation keeps its old targets until its latency is over.

        Returns the mask of those that diverged. They read as zeros, and must be reset.
        """
        physics, position = self.physics, self.position
        push = push_allowed(self._kp * (targets - position), position, *self._stops)
        newest = self._as_controls(position + push / self._kp)
        self._sent = torch.cat([newest[:, None], self._sent[:, :-1]], dim=1)
        # Targets that arrive within a substep count for the share of it that is left.
        arrived = ((self._ages - self.latency[:, None, None]) / self._timestep).clamp(0, 1)
        controls = self._sent[:, -1:]
        for age in reversed(range(self._sent.shape[1] - 1)):
            controls = controls.lerp(self._sent[:, age : age + 1], arrived[..., age : age + 1])
        controls = controls.expand(-1, len(self._ages), -1)
        diverged = physics.step(controls, self.kick, self._force_with_gear_losses())
        self.kick.zero_()
        outputs = physics.qpos, physics.qvel, physics.sensors, physics.torque
        diverged = diverged | ~(torch.cat(outputs, dim=1).abs().amax(dim=1) < SANE)
        for output in outputs:
            output.masked_fill_(diverged[:, None], 0.0)
        return diverged

    def push(
        self, chosen: Tensor, speed: Tensor | float, spin: float, first_column: int = 0
    ) -> None:
        """Kick a free body from any side at the next step, by at most these m/s and rad/s."""
        batch = self.batch
        angle, size = batch.uniform(0, math.tau), speed * batch.uniform(0.12, 1)
        level = size * angle.cos(), size * angle.sin(), batch.zeros()
        kick = concat(*level, batch.around_zero(spin, 3))
        self.kick[:, first_column:][:, :6] = where(~chosen, 0.0, kick)

    def push_link(self, bodies: Tensor, force_world: Tensor) -> None:
        """Apply a force to one body of each simulation, in place of the last."""
        forces = self.physics.link_force.zero_()
        forces[self._rows, bodies] = force_world.to(forces.dtype)

    def in_imu_frame(self, vector_base: Tensor) -> Tensor:
        return vector_base @ self.imu_rotation

    def senses(
        self, velocity: Tensor | None, height: Tensor | None, last_action: Tensor, time: Tensor
    ) -> Senses:
        """Return the noise-free inputs of the observation terms, with these commands."""
        spin = self.in_imu_frame(self.base_spin)
        down = self.in_imu_frame(gravity_in_body(self.base_orientation))
        return Senses(
            self.position, self.velocity, spin, down, None, velocity, height, last_action, time
        )

    def noisy(self, senses: Senses) -> Senses:
        """Add sensor noise, and the episode's IMU tilt bias, to noise-free `senses`."""
        noisy = replace(senses, gravity=senses.gravity + self._tilt_bias)
        for name, size in domain_randomization.NOISE.items():
            if (values := getattr(noisy, name)) is not None:
                setattr(noisy, name, values + self.batch.around_zero(size, values.shape[1]))
        return noisy

    def _force_with_gear_losses(self) -> Tensor:
        """Load friction is held for a period, so it fades near rest, where it would chatter."""
        if not self._has_load_friction:
            return self.force
        most, force = self._load_friction * self.torque.abs(), self.force.clone()
        loss = (self._steepest_friction * self.velocity).clamp(-most, most)
        force[:, 6 : 6 + len(self.joints)] -= loss
        return force

    def _as_controls(self, targets: Tensor) -> Tensor:
        return targets.gather(1, self._to_inputs.expand(len(targets), -1)) * self._inputs
