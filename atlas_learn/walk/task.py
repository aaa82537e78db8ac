"""The walking task: episodes, disturbances, observations and the curriculum."""

import math
from dataclasses import replace

import numpy as np

from atlas_core.arrays import Floats, Indices, Mask
from atlas_core.errors import AtlasError
from atlas_core.robot import Robot
from atlas_core.rotations import gravity_in_body, heading, in_heading_frame
from atlas_learn.batch_plant import BatchPlant, Randomisation
from atlas_learn.symmetry import SCALAR, VECTOR, Mirror, joint_mirror, observation_mirror
from atlas_learn.walk import rewards
from atlas_learn.walk.demands import Demands
from atlas_learn.walk.interface import GAIT_PERIOD, LIFT_THRESHOLD, RATE, UPPER_BODY, walk_contract
from atlas_policy.actions import Actions
from atlas_policy.observer import Observer
from atlas_policy.terms import Senses
from atlas_sim.model import robot_spec, standing_height

EPISODE_STEPS = 1000
PUSH_TIME, PUSH_SPEED = 4.0, 0.85  # s on average between pushes, and m/s at most
TAKEOVER_TIME, TAKEOVER_STEPS = 10.0, 4  # s on average between them, and steps blind at most
SMOOTHING = 0.07  # a step, of the velocity that is judged against the command
PENDULUM_TIME = 0.32  # s: sqrt(height / g), which turns velocity into a capture point
REWARD_SCALE = 0.04
FALL_PENALTY = 6.0  # on top of the rewards that a fall forgoes, which come to about 15


class WalkTask:
    def __init__(self, robot: Robot, count: int, threads: int, seed: int) -> None:
        if robot.file.configuration != "biped" or "legs" not in robot.groups:
            raise AtlasError(f"{robot.path}: 'walk' needs a biped with a joint group named 'legs'")
        self.count, self.level = count, 0.2
        self._rng, ranges = np.random.default_rng(seed), Randomisation()
        self._height = round(standing_height(robot_spec(robot).compile(), robot, robot.home), 3)
        self.contract = walk_contract(robot, self._height, ranges)
        legs = self.contract.driven
        moving = [*legs, *robot.matching(UPPER_BODY)]
        self.plant = plant = BatchPlant(robot, moving, ranges, count, 1 / RATE, threads, self._rng)
        self.demands = Demands(robot, self.contract.commands, count, self._rng)
        self._observer = Observer(self.contract, robot, plant.joints)
        self._actions = Actions(self.contract)

        self._legs = np.array([plant.joints.index(name) for name in legs])
        self._upper = np.array([plant.joints.index(name) for name in self.demands.upper_joints])
        self._hips = [i for i, name in enumerate(legs) if name.endswith(("hip_roll", "hip_yaw"))]
        self._lower_stop, self._upper_stop, self._continuous_torque = (
            figures[robot.indices(legs)]
            for figures in (robot.lower, robot.upper, robot.continuous_torque)
        )
        self._ankle_height = -robot.urdf.contact_spheres(robot.file.feet[0])[:, 2].min()

        self._targets = np.zeros((count, len(plant.joints)))
        self._recent_actions = np.zeros((3, count, len(legs)))  # newest first
        self._steps, self._blind_steps = np.zeros(count, int), np.zeros(count, int)
        self._clock, self._unsettled_for = np.zeros(count), np.zeros(count)
        self._fresh = np.ones(count, bool)
        self._smooth_velocity, self._tilt_bias = np.zeros((count, 3)), np.zeros((count, 3))
        self._feet_before, self._centre_before = np.zeros((count, 2, 3)), np.zeros((count, 3))
        self._reset(np.arange(count))
        self._steps[:] = self._rng.integers(EPISODE_STEPS, size=count)  # so they end apart
        self._stride = self._measure()

    def mirrors(self) -> dict[str, Mirror]:
        model, contract, swap = self.plant.model, self.contract, Mirror.swapping
        planar, velocity = Mirror.flipping(1, -1), Mirror.flipping(1, -1, -1)
        privileged = [velocity, velocity, planar, Mirror.flipping(-1, 1), swap(1), swap(1)]
        privileged += [swap(*VECTOR.sign), *[SCALAR] * 7]
        return {
            "actor": observation_mirror(model, contract, history=True),
            "critic": Mirror.joined(
                [observation_mirror(model, contract, history=False), *privileged]
            ),
            "action": joint_mirror(model, contract.driven),
        }

    def observe(self) -> dict[str, Floats]:
        """Call once a step. The actor gets noisy senses; the critic gets the truth."""
        plant, s = self.plant, self._stride
        senses = Senses(
            joint_position=plant.position,
            joint_velocity=plant.velocity,
            angular_velocity=plant.base_spin,
            gravity=gravity_in_body(plant.base_orientation),
            linear_velocity=None,
            velocity_command=self.demands.velocity,
            height_command=self.demands.height[:, None],
            last_action=self._recent_actions[0],
            time=self._clock[:, None],
        )
        noisy = replace(
            senses,
            joint_position=self._noisy(senses.joint_position, 0.006),
            joint_velocity=self._noisy(senses.joint_velocity, 0.15),
            angular_velocity=self._noisy(senses.angular_velocity, 0.05),
            gravity=self._noisy(senses.gravity + self._tilt_bias, 0.008),
        )
        privileged = [
            *(s.velocity, s.smooth_velocity, 6 * s.capture_point, 4 * s.foot_gap[:, :2]),
            *(s.contact, 12 * s.foot_height, 0.5 * s.foot_velocity.reshape(self.count, -1)),
            *(2 * s.climb, 10 * s.height_error, s.unsettled, self._blind_steps / 2),
            *(plant.payload / 5, plant.friction, plant.delay / 2),
        ]
        critic = np.column_stack([self._observer.frame(senses), *privileged]).astype(np.float32)
        return {"actor": self._observer.observe(noisy, self._fresh), "critic": critic}

    def step(self, output: Floats) -> tuple[Floats, Mask, Mask, dict[str, float]]:
        """Returns rewards, which episodes fell, which ran out of time, and means for the log."""
        self._act(output)
        self.plant.step(self._targets)
        self._steps += 1
        self._clock += 1 / RATE
        s = self._advance()

        terms = {name: weight * term(s) for name, (weight, term) in rewards.REWARDS.items()}
        terms |= {name: self.level * w * term(s) for name, (w, term) in rewards.POLISH.items()}
        fell = ~((s.gravity[:, 2] < -0.6) & (self.plant.base_position[:, 2] > 0.4))
        reward = np.where(fell, -FALL_PENALTY, REWARD_SCALE * np.maximum(sum(terms.values()), 0))
        timed_out = (self._steps >= EPISODE_STEPS) & ~fell
        log = {f"reward/{name}": value.mean() for name, value in terms.items()} | {
            "task/falls_per_minute": 60 * RATE * fell.mean(),
            "task/standing_falls_per_minute": 60 * RATE * (fell & ~s.commanded).mean(),
            "task/velocity_error": rewards.velocity_error(s).mean(),
            "task/turn_error": rewards.turn_error(s).mean(),
            "task/resting": s.resting.mean(),
        }

        self.demands.step(self.level)
        self._disturb()
        if (ended := np.flatnonzero(fell | timed_out)).size:
            self._reset(ended)
        self._stride = self._measure()
        self._feet_before[:], self._centre_before[:] = (
            self.plant.foot_position,
            self.plant.center_of_mass,
        )
        return reward, fell, timed_out, log

    def promote(self, log: dict[str, float]) -> None:
        """The curriculum waits for good tracking: making it harder sooner only slows learning."""
        if log["task/falls_per_minute"] < 6 and log["task/velocity_error"] < 0.34:
            self.level = min(1.0, self.level + 0.004)

    def _act(self, output: Floats) -> None:
        # While blind, the old targets stand, as they do until a dead policy's offer expires.
        self._fresh = self._blind_steps > 0
        self._blind_steps -= self._fresh
        action = self._actions.clipped(output)
        self._recent_actions = np.roll(self._recent_actions, 1, axis=0)
        self._recent_actions[0] = action * ~self._fresh[:, None]
        held = self._targets[:, self._legs]
        self._targets[:, self._legs] = np.where(
            self._fresh[:, None], held, self._actions.targets(action)
        )
        self._targets[:, self._upper] = self.demands.pose

    def _advance(self) -> rewards.Stride:
        s = self._measure()
        self._smooth_velocity += SMOOTHING * (s.velocity - self._smooth_velocity)
        support = np.abs(s.foot_gap[:, :2]) / 2 + [0.10, 0.02]
        off_balance = (np.abs(s.capture_point) > support).any(axis=1)
        self._unsettled_for = np.where(
            s.commanded | off_balance, 0.9, self._unsettled_for - 1 / RATE
        )
        return s

    def _measure(self) -> rewards.Stride:
        plant, actions = self.plant, self._recent_actions
        yaw = heading(plant.base_orientation)
        feet, legs = plant.foot_position, plant.position[:, self._legs]
        velocity = in_heading_frame(plant.base_velocity_world, yaw)
        centre = plant.center_of_mass
        capture_point = centre + PENDULUM_TIME * RATE * (centre - self._centre_before)
        phases = math.tau * (self._clock[:, None] / GAIT_PERIOD + [0, 0.5])
        return rewards.Stride(
            command=self.demands.velocity,
            velocity=np.column_stack([velocity[:, :2], plant.base_spin[:, 2]]),
            smooth_velocity=self._smooth_velocity,
            climb=velocity[:, 2],
            height_error=plant.base_position[:, 2] - self.demands.height,
            gravity=gravity_in_body(plant.base_orientation),
            spin=plant.base_spin,
            commanded=np.abs(self.demands.velocity).sum(axis=1) > 0.05,
            unsettled=self._unsettled_for > 0,
            swing=np.maximum(np.sin(phases) - LIFT_THRESHOLD, 0) / (1 - LIFT_THRESHOLD),
            contact=plant.foot_contacts > 0,
            foot_height=feet[..., 2] - self._ankle_height,
            foot_velocity=in_heading_frame(RATE * (feet - self._feet_before), yaw[:, None]),
            foot_tilt=1 - plant.foot_up[..., 2] ** 2,
            foot_gap=in_heading_frame(feet[:, 0] - feet[:, 1], yaw),
            capture_point=in_heading_frame(capture_point - feet.mean(axis=1), yaw)[:, :2],
            hip_offsets=legs[:, self._hips],
            joint_velocity=plant.velocity[:, self._legs],
            end_stop_gap=np.minimum(legs - self._lower_stop, self._upper_stop - legs),
            load=plant.torque[:, self._legs] / self._continuous_torque,
            action_change=actions[0] - actions[1],
            action_jerk=actions[0] - 2 * actions[1] + actions[2],
        )

    def _disturb(self) -> None:
        rng, pushed = self._rng, self.demands.due(PUSH_TIME)
        angle = rng.uniform(0, math.tau, len(pushed))
        speed = self.level * rng.uniform(0.1, PUSH_SPEED, len(pushed))
        self.plant.base_velocity_world[pushed, :2] += (speed * [np.cos(angle), np.sin(angle)]).T
        self.plant.base_spin[pushed] += self.level * rng.uniform(-0.3, 0.3, (len(pushed), 3))

        # A takeover in mid-stride: no history, a clock that is out of step, and often a stop.
        taken = self.demands.due(TAKEOVER_TIME / self.level)
        self._forget(taken)
        self._blind_steps[taken] = rng.integers(TAKEOVER_STEPS + 1, size=len(taken))
        self.demands.velocity[taken] *= rng.random((len(taken), 1)) < 0.5

    def _forget(self, rows: Indices) -> None:
        self._fresh[rows], self._recent_actions[:, rows] = True, 0
        self._clock[rows] = self._rng.uniform(0, GAIT_PERIOD, len(rows))

    def _reset(self, rows: Indices) -> None:
        self.demands.reset(rows, self.level)
        self._forget(rows)
        scatter = self._rng.uniform(-0.04, 0.04, (len(rows), len(self._legs)))
        self._targets[rows[:, None], self._legs] = self._actions.defaults + scatter
        self._targets[rows[:, None], self._upper] = self.demands.pose[rows]
        self.plant.reset(rows, self._height + 0.008, self._targets[rows])
        self._steps[rows] = self._blind_steps[rows] = self._smooth_velocity[rows] = 0
        self._unsettled_for[rows] = 0.5
        self._tilt_bias[rows, :2] = self._rng.uniform(-0.012, 0.012, (len(rows), 2))
        self._feet_before[rows] = self.plant.foot_position[rows]
        self._centre_before[rows] = self.plant.center_of_mass[rows]

    def _noisy(self, values: Floats, size: float) -> Floats:
        return values + size * (2 * self._rng.random(values.shape, np.float32) - 1)
