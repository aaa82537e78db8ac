"""The velocity task's episodes, disturbances, observations and curriculum."""

from collections.abc import Mapping

import torch
from torch import Tensor

from atlas_core.errors import AtlasError
from atlas_core.robot import Robot
from atlas_learn import RATE
from atlas_learn.envs.batch import concat, where
from atlas_learn.envs.batch_plant import BatchPlant
from atlas_learn.envs.physics.backend import Backend
from atlas_learn.envs.training_model import ModelConfig
from atlas_learn.rl.symmetry import joint_mirror, observation_mirror
from atlas_learn.rl.task import PER_MINUTE, RlTask, StepResult, total, weighted
from atlas_learn.tasks.velocity.commands import VelocityCommandSampler
from atlas_learn.tasks.velocity.config import VelocityConfig
from atlas_learn.tasks.velocity.state import (
    LOCOMOTION_MIRROR,
    LocomotionState,
    LocomotionStateReader,
    privileged_locomotion,
    turn_error,
    velocity_error,
)
from atlas_policy.mirror import SCALAR, Mirror
from atlas_sim.model import robot_spec, standing_height

EPISODE_STEPS = 1000
PUSH_TIME, PUSH_SPIN = 4.0, 0.3  # s on average between them, and rad/s at most
TAKEOVER_TIME, TAKEOVER_STEPS = 10.0, 4  # s on average between them, and steps blind at most
REWARD_SCALE = 0.04
FALL_PENALTY = 6.0  # on top of the rewards that a fall forgoes, which come to about 15


class VelocityTask(RlTask):
    """Trains a policy to follow velocity commands through pushes and take-overs in mid-stride."""

    def __init__(
        self, config: VelocityConfig, robot: Robot, count: int, backend: Backend, seed: int
    ) -> None:
        if robot.file.configuration != config.configuration or "legs" not in robot.groups:
            raise AtlasError(
                f"{robot.path}: '{config.name}' needs the configuration {config.configuration}, "
                "with a joint group named 'legs'"
            )
        self._config, self.name, self.ppo_config = config, config.name, config.ppo_config
        height = round(standing_height(robot_spec(robot).compile(), robot, robot.home), 3)
        contract, self.level = config.contract(robot, height, config.ranges), 0.2
        driven, upper = contract.driven, robot.matching(config.upper_body)
        model = ModelConfig([*driven, *upper], robot.home, robot.file.feet)
        plant = BatchPlant(robot, model, config.ranges, count, backend, seed)
        super().__init__(robot, contract, plant)
        batch, self.actions = plant.batch, len(driven)
        self.commands = VelocityCommandSampler(config, robot, contract.commands, batch)

        self._to_plant = batch.columns([[*driven, *upper].index(name) for name in plant.joints])
        self._locomotion = LocomotionStateReader(plant, robot, driven)
        self._upright = batch.constant([0, 0, height + 0.008, 1, 0, 0, 0]).expand(count, -1)

        self._own_targets = batch.zeros(len(driven))
        self._recent_actions = batch.zeros(3, len(driven))  # newest first
        self._blind_steps, self._steps = batch.integers(0, 0), batch.integers(0, 0)
        self._clock, self._fresh = batch.zeros(), batch.all_rows()
        self._critic_state = torch.zeros_like(privileged_locomotion(self._measure()))
        self._reset(batch.all_rows())
        self._steps = batch.integers(0, EPISODE_STEPS - 1)  # so that they end apart

    def network(self, inputs: int, outputs: int) -> torch.nn.Module:
        return self._config.network(inputs, self.contract, self.ppo_config.hidden)

    def exportable(self, network: torch.nn.Module) -> tuple[torch.nn.Module, Tensor]:
        return network, self._observation

    def mirrors(self) -> dict[str, Mirror]:
        model, contract = self.plant.model, self.contract
        frame = observation_mirror(model, contract, history=False)
        return {
            "actor": observation_mirror(model, contract, history=True),
            "critic": Mirror.joined([frame, LOCOMOTION_MIRROR, *[SCALAR] * 4]),
            "action": joint_mirror(model, contract.driven),
        }

    def observe(self) -> dict[str, Tensor]:
        plant, commands, action = self.plant, self.commands, self._recent_actions[:, 0]
        senses = plant.senses(
            commands.velocity, commands.height[:, None], action, self._clock[:, None]
        )
        self._observation = self._observer.observe(plant.noisy(senses), self._fresh)
        hidden = self._blind_steps / 2, plant.payload / 5, plant.friction, plant.delay / 2
        critic = concat(self._observer.frame(senses), self._critic_state, *hidden)
        return {"actor": self._observation, "critic": critic}

    def step(self, output: Tensor) -> StepResult:
        self._act(output)
        diverged = self.plant.step(self._targets())
        self._steps, self._clock = self._steps + 1, self._clock + 1 / RATE
        s, config = self._measure(), self._config

        terms = weighted(config.rewards, s) | weighted(config.regularizers, s, self.level)
        fell = (s.gravity[:, 2] > -0.6) | (self.plant.base_position[:, 2] < 0.4)
        earned = REWARD_SCALE * total(terms)
        log = terms | {
            "task/falls_per_minute": PER_MINUTE * fell,
            "task/standing_falls_per_minute": PER_MINUTE * (fell & ~s.commanded),
            "task/velocity_error": velocity_error(s),
            "task/turn_error": turn_error(s),
            "task/resting": s.resting,
        }
        reward, timed_out = where(fell, -FALL_PENALTY, earned), self._steps >= EPISODE_STEPS
        step = StepResult(reward, fell, timed_out, log).without(diverged)
        self._critic_state = where(step.ended, 0.0, privileged_locomotion(s))
        self._disturb()
        self._reset(step.ended)
        return step

    def update_curriculum(self, log: Mapping[str, float], progress: float) -> None:
        """The curriculum waits for good tracking: making it harder sooner only slows learning."""
        tracks_well = log["task/velocity_error"] < self._config.curriculum_error
        if tracks_well and log["task/falls_per_minute"] < 6:
            self.level = min(1.0, self.level + 0.004)

    def summary(self, log: Mapping[str, float]) -> str:
        return (
            f"level {self.level:.2f}  falls {log['task/falls_per_minute']:.1f}/min  "
            f"velocity error {log['task/velocity_error']:.2f} m/s"
        )

    def _act(self, output: Tensor) -> None:
        # While blind, the old targets stand, as they do until a dead policy's offer expires.
        self._fresh = blind = self._blind_steps > 0
        self._blind_steps = (self._blind_steps - 1).relu()
        action = self._actions.clipped(output)
        newest = where(blind, 0.0, action)[:, None]
        self._recent_actions = torch.cat([newest, self._recent_actions[:, :2]], dim=1)
        self._own_targets = where(blind, self._own_targets, self._actions.targets(action))

    def _targets(self) -> Tensor:
        targets = torch.cat([self._own_targets, self.commands.pose], dim=1)
        return targets.index_select(1, self._to_plant)

    def _measure(self) -> LocomotionState:
        commands, centre = self.commands, self.plant.center_of_mass
        return self._locomotion.measure(
            commands.velocity, commands.height, self._clock, self._recent_actions, centre
        )

    def _disturb(self) -> None:
        batch, commands, config = self._batch, self.commands, self._config
        slow = self._locomotion.smooth_velocity[:, 0].abs() < config.pushed_below
        pushed = batch.due(PUSH_TIME) & slow
        self.plant.push(pushed, self.level * config.push_speed, self.level * PUSH_SPIN)

        # A takeover in mid-stride: no history, a clock that is out of step, and often a stop.
        taken = batch.due(TAKEOVER_TIME / self.level)
        self._forget(taken)
        self._blind_steps = where(taken, batch.integers(0, TAKEOVER_STEPS), self._blind_steps)
        commands.halt(taken & batch.chance(0.5))

    def _forget(self, chosen: Tensor) -> None:
        self._fresh = self._fresh | chosen
        self._recent_actions = where(chosen, 0.0, self._recent_actions)
        self._clock = where(chosen, self._batch.uniform(0, self._config.period), self._clock)

    def _reset(self, ended: Tensor) -> None:
        """Advance the commands, and start new episodes in place of those that have ended."""
        batch, plant = self._batch, self.plant
        self.commands.step(ended, self.level)
        self._forget(ended)
        scattered = self._actions.defaults + batch.around_zero(0.04, self.actions)
        self._own_targets = where(ended, scattered, self._own_targets)
        pose = self._targets()
        plant.reset(ended, torch.cat([self._upright, pose], 1), torch.zeros_like(plant.qvel), pose)
        self._steps = self._steps * ~ended
        self._blind_steps = self._blind_steps * ~ended
        self._locomotion.reset(ended)
