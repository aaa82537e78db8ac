"""The steered task: episodes, disturbances, observations and the curriculum."""

from collections.abc import Mapping

import array_api_compat.torch as xp
import torch
from torch import Tensor

from atlas_core.errors import AtlasError
from atlas_core.robot import Robot
from atlas_core.rotations import gravity_in_body, heading, in_heading_frame
from atlas_learn.batch_plant import RATE, BatchPlant
from atlas_learn.physics.backend import Backend
from atlas_learn.steered.demands import Demands
from atlas_learn.steered.gait import Gait
from atlas_learn.steered.stride import Stride, turn_error, velocity_error
from atlas_learn.symmetry import SCALAR, VECTOR, Mirror, joint_mirror, observation_mirror
from atlas_learn.task import PER_MINUTE, Step, Task
from atlas_learn.training_model import Cut
from atlas_learn.worlds import pick, side_by_side
from atlas_policy.actions import Actions
from atlas_policy.observer import Observer
from atlas_policy.terms import Senses
from atlas_sim.model import robot_spec, standing_height

EPISODE_STEPS = 1000
PUSH_TIME, PUSH_SPIN = 4.0, 0.3  # s on average between them, and rad/s at most
TAKEOVER_TIME, TAKEOVER_STEPS = 10.0, 4  # s on average between them, and steps blind at most
SMOOTHING = 0.07  # a step, of the velocity that is judged against the command
PENDULUM_TIME = 0.32  # s: sqrt(height / g), which turns velocity into a capture point
REWARD_SCALE = 0.04
FALL_PENALTY = 6.0  # on top of the rewards that a fall forgoes, which come to about 15


class SteeredTask(Task):
    def __init__(self, gait: Gait, robot: Robot, count: int, backend: Backend, seed: int) -> None:
        if robot.file.configuration != gait.configuration or "legs" not in robot.groups:
            raise AtlasError(
                f"{robot.path}: '{gait.name}' needs the configuration {gait.configuration}, "
                "with a joint group named 'legs'"
            )
        self._gait, self.name, self.tuning = gait, gait.name, gait.tuning
        height = round(standing_height(robot_spec(robot).compile(), robot, robot.home), 3)
        self.contract, self.level = gait.contract(robot, height, gait.ranges), 0.2
        driven = self.contract.driven
        cut = Cut([*driven, *robot.matching(gait.upper_body)], robot.home, robot.file.feet)
        self.plant = plant = BatchPlant(robot, cut, gait.ranges, count, backend, seed)
        self._worlds = worlds = plant.worlds
        self.actions = len(driven)
        self.demands = Demands(gait, robot, self.contract.commands, worlds)
        self._observer = Observer(self.contract, robot, plant.joints, xp, worlds.device)
        self._actions = Actions(self.contract, xp, worlds.device)

        ours = [*driven, *self.demands.upper_joints]
        self._driven = worlds.columns([plant.joints.index(name) for name in driven])
        self._to_plant = worlds.columns([ours.index(name) for name in plant.joints])
        hips = [i for i, name in enumerate(driven) if name.endswith(("hip_roll", "hip_yaw"))]
        self._hips = worlds.columns(hips)
        self._above = worlds.columns([i for i, n in enumerate(driven) if n not in robot.leg_joints])
        self._lower_stop, self._upper_stop, self._continuous_torque = (
            worlds.constant(figures[robot.indices(driven)])
            for figures in (robot.lower, robot.upper, robot.continuous_torque)
        )
        self._ankle_height = -robot.urdf.contact_spheres(robot.file.feet[0])[:, 2].min()
        self._upright = worlds.constant([0, 0, height + 0.008, 1, 0, 0, 0]).expand(count, -1)
        self._margin = worlds.constant([0.10, 0.02])

        self._own_targets = worlds.zeros(len(driven))
        self._recent_actions = worlds.zeros(3, len(driven))  # newest first
        self._blind_steps, self._steps = worlds.whole(0, 0), worlds.whole(0, 0)
        self._clock, self._unsettled_for = worlds.zeros(), worlds.zeros()
        self._fresh = self._starting = worlds.every()
        self._smooth_velocity, self._points_before = worlds.zeros(3), worlds.zeros(3, 3)
        self._truth = torch.zeros_like(self._privileged(self._measure()))
        self._renew(worlds.every())
        self._steps = worlds.whole(0, EPISODE_STEPS - 1)  # so that they end apart

    def network(self, inputs: int, outputs: int) -> torch.nn.Module:
        return self._gait.network(inputs, self.contract, list(self.tuning.hidden))

    def exportable(self, network: torch.nn.Module) -> tuple[torch.nn.Module, Tensor]:
        return network, self._observation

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

    def observe(self) -> dict[str, Tensor]:
        plant = self.plant
        senses = Senses(
            joint_position=plant.position,
            joint_velocity=plant.velocity,
            angular_velocity=plant.in_imu_frame(plant.base_spin),
            gravity=plant.in_imu_frame(gravity_in_body(plant.base_orientation)),
            linear_velocity=None,
            velocity_command=self.demands.velocity,
            height_command=self.demands.height[:, None],
            last_action=self._recent_actions[:, 0],
            time=self._clock[:, None],
        )
        self._observation = self._observer.observe(plant.noisy(senses), self._fresh)
        hidden = self._blind_steps / 2, plant.payload / 5, plant.friction, plant.delay / 2
        critic = side_by_side(self._observer.frame(senses), self._truth, *hidden)
        return {"actor": self._observation, "critic": critic}

    def step(self, output: Tensor) -> Step:
        self._act(output)
        diverged = self.plant.step(self._targets())
        self._steps, self._clock = self._steps + 1, self._clock + 1 / RATE
        s = self._measure()

        terms = {name: weight * term(s) for name, (weight, term) in self._gait.rewards.items()}
        terms |= {name: self.level * w * term(s) for name, (w, term) in self._gait.polish.items()}
        fell = (s.gravity[:, 2] > -0.6) | (self.plant.base_position[:, 2] < 0.4)
        earned = REWARD_SCALE * torch.stack(list(terms.values())).sum(dim=0).relu()
        log = {f"reward/{name}": value for name, value in terms.items()} | {
            "task/falls_per_minute": PER_MINUTE * fell,
            "task/standing_falls_per_minute": PER_MINUTE * (fell & ~s.commanded),
            "task/velocity_error": velocity_error(s),
            "task/turn_error": turn_error(s),
            "task/resting": s.resting,
        }
        step = Step(pick(fell, -FALL_PENALTY, earned), fell, self._steps >= EPISODE_STEPS, log)
        step = step.without(diverged)
        self._truth = pick(step.ended, 0.0, self._privileged(s))
        self._disturb()
        self._renew(step.ended)
        return step

    def promote(self, log: Mapping[str, float], progress: float) -> None:
        """The curriculum waits for good tracking: making it harder sooner only slows learning."""
        if log["task/falls_per_minute"] < 6 and log["task/velocity_error"] < self._gait.good_enough:
            self.level = min(1.0, self.level + 0.004)

    def headline(self, log: Mapping[str, float]) -> str:
        return (
            f"level {self.level:.2f}  falls {log['task/falls_per_minute']:.1f}/min  "
            f"velocity error {log['task/velocity_error']:.2f} m/s"
        )

    def _act(self, output: Tensor) -> None:
        # While blind, the old targets stand, as they do until a dead policy's offer expires.
        self._fresh = blind = self._blind_steps > 0
        self._blind_steps = (self._blind_steps - 1).relu()
        action = self._actions.clipped(output)
        newest = pick(blind, 0.0, action)[:, None]
        self._recent_actions = torch.cat([newest, self._recent_actions[:, :2]], dim=1)
        self._own_targets = pick(blind, self._own_targets, self._actions.targets(action))

    def _targets(self) -> Tensor:
        return torch.cat([self._own_targets, self.demands.pose], dim=1)[:, self._to_plant]

    def _measure(self) -> Stride:
        """Call once a step: it also advances what is smoothed or differenced."""
        plant, (action, last, before_last) = self.plant, self._recent_actions.unbind(dim=1)
        yaw = heading(plant.base_orientation)
        feet, driven = plant.foot_position, plant.position[:, self._driven]
        points = torch.cat([feet, plant.center_of_mass[:, None]], dim=1)
        speeds = pick(self._starting, 0.0, RATE * (points - self._points_before))
        capture_point = points[:, 2] + PENDULUM_TIME * speeds[:, 2] - feet.mean(dim=1)
        in_world = [plant.base_velocity_world, feet[:, 0] - feet[:, 1], capture_point]
        vectors = torch.cat([torch.stack(in_world, dim=1), speeds[:, :2]], dim=1)
        vectors = in_heading_frame(vectors, yaw[:, None])
        base_velocity, foot_gap, capture_point = vectors[:, 0], vectors[:, 1], vectors[:, 2, :2]

        gravity = gravity_in_body(plant.base_orientation)
        velocity = side_by_side(base_velocity[:, :2], -(gravity * plant.base_spin).sum(dim=1))
        commanded = self.demands.velocity.abs().sum(dim=1) > 0.05
        off_balance = (capture_point.abs() > foot_gap[:, :2].abs() / 2 + self._margin).any(dim=1)
        self._points_before = points
        self._smooth_velocity = self._smooth_velocity.lerp(velocity, SMOOTHING)
        self._unsettled_for = pick(commanded | off_balance, 0.9, self._unsettled_for - 1 / RATE)
        return Stride(
            command=self.demands.velocity,
            velocity=velocity,
            smooth_velocity=self._smooth_velocity,
            climb=base_velocity[:, 2],
            height_error=plant.base_position[:, 2] - self.demands.height,
            gravity=gravity,
            spin=plant.base_spin,
            commanded=commanded,
            unsettled=self._unsettled_for > 0,
            clock=self._clock,
            contact=plant.contacts > 0,
            foot_height=feet[..., 2] - self._ankle_height,
            foot_velocity=vectors[:, 3:],
            foot_tilt=1 - plant.foot_up[..., 2] ** 2,
            foot_gap=foot_gap,
            capture_point=capture_point,
            hip_offsets=driven[:, self._hips],
            upper_offsets=(driven - self._actions.defaults)[:, self._above],
            joint_velocity=plant.velocity[:, self._driven],
            end_stop_gap=torch.minimum(driven - self._lower_stop, self._upper_stop - driven),
            load=plant.torque[:, self._driven] / self._continuous_torque,
            action_change=action - last,
            action_jerk=action - 2 * last + before_last,
        )

    def _privileged(self, s: Stride) -> Tensor:
        return side_by_side(
            *(s.velocity, s.smooth_velocity, 6 * s.capture_point, 4 * s.foot_gap[:, :2]),
            *(s.contact, 12 * s.foot_height, 0.5 * s.foot_velocity),
            *(2 * s.climb, 10 * s.height_error, s.unsettled),
        )

    def _disturb(self) -> None:
        worlds, demands, gait = self._worlds, self.demands, self._gait
        pushed = demands.due(PUSH_TIME) & (self._smooth_velocity[:, 0].abs() < gait.pushed_below)
        self.plant.push(pushed, self.level * gait.push_speed, self.level * PUSH_SPIN)

        # A takeover in mid-stride: no history, a clock that is out of step, and often a stop.
        taken = demands.due(TAKEOVER_TIME / self.level)
        self._forget(taken)
        self._blind_steps = pick(taken, worlds.whole(0, TAKEOVER_STEPS), self._blind_steps)
        demands.halt(taken & worlds.chance(0.5))

    def _forget(self, chosen: Tensor) -> None:
        self._fresh = self._fresh | chosen
        self._recent_actions = pick(chosen, 0.0, self._recent_actions)
        self._clock = pick(chosen, self._worlds.uniform(0, self._gait.period), self._clock)

    def _renew(self, ended: Tensor) -> None:
        """New demands where they are due, and new episodes in place of those that have ended."""
        worlds, plant = self._worlds, self.plant
        self.demands.step(ended, self.level)
        self._forget(ended)
        scattered = self._actions.defaults + worlds.around_zero(0.04, self.actions)
        self._own_targets = pick(ended, scattered, self._own_targets)
        pose = self._targets()
        plant.reset(ended, torch.cat([self._upright, pose], 1), torch.zeros_like(plant.qvel), pose)
        self._steps, self._starting = self._steps * ~ended, ended
        self._blind_steps = self._blind_steps * ~ended
        self._smooth_velocity = pick(ended, 0.0, self._smooth_velocity)
        self._unsettled_for = pick(ended, 0.5, self._unsettled_for)
