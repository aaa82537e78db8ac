"""The steered task: episodes, disturbances, observations and the curriculum."""

from collections.abc import Mapping

import array_api_compat.torch as xp
import torch
from atlas_learn.batch_plant import BatchPlant
from atlas_learn.physics.backend import Backend
from atlas_learn.rewards import total, weighted
from atlas_learn.steered.demands import Demands
from atlas_learn.steered.gait import Gait
from atlas_learn.steered.meter import STRIDE_MIRROR, StrideMeter, privileged_stride
from atlas_learn.steered.stride import Stride, turn_error, velocity_error
from atlas_learn.symmetry import SCALAR, Mirror, joint_mirror, observation_mirror
from atlas_learn.task import PER_MINUTE, Step, Task
from atlas_learn.training_model import Cut
from atlas_learn.worlds import pick, side_by_side
from torch import Tensor

from atlas_core.errors import AtlasError
from atlas_core.robot import Robot
from atlas_learn import RATE
from atlas_policy.actions import Actions
from atlas_policy.observations import ObservationBuilder
from atlas_sim.model import robot_spec, standing_height

EPISODE_STEPS = 1000
PUSH_TIME, PUSH_SPIN = 4.0, 0.3  # s on average between them, and rad/s at most
TAKEOVER_TIME, TAKEOVER_STEPS = 10.0, 4  # s on average between them, and steps blind at most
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
        self._observer = ObservationBuilder(self.contract, robot, plant.joints, xp, worlds.device)
        self._actions = Actions(self.contract, xp, worlds.device)

        ours = [*driven, *self.demands.upper_joints]
        self._to_plant = worlds.columns([ours.index(name) for name in plant.joints])
        self._strides = StrideMeter(plant, robot, driven)
        self._upright = worlds.constant([0, 0, height + 0.008, 1, 0, 0, 0]).expand(count, -1)

        self._own_targets = worlds.zeros(len(driven))
        self._recent_actions = worlds.zeros(3, len(driven))  # newest first
        self._blind_steps, self._steps = worlds.whole(0, 0), worlds.whole(0, 0)
        self._clock, self._fresh = worlds.zeros(), worlds.every()
        self._truth = torch.zeros_like(privileged_stride(self._measure()))
        self._renew(worlds.every())
        self._steps = worlds.whole(0, EPISODE_STEPS - 1)  # so that they end apart

    def network(self, inputs: int, outputs: int) -> torch.nn.Module:
        return self._gait.network(inputs, self.contract, list(self.tuning.hidden))

    def exportable(self, network: torch.nn.Module) -> tuple[torch.nn.Module, Tensor]:
        return network, self._observation

    def mirrors(self) -> dict[str, Mirror]:
        model, contract = self.plant.model, self.contract
        frame = observation_mirror(model, contract, history=False)
        return {
            "actor": observation_mirror(model, contract, history=True),
            "critic": Mirror.joined([frame, STRIDE_MIRROR, *[SCALAR] * 4]),
            "action": joint_mirror(model, contract.driven),
        }

    def observe(self) -> dict[str, Tensor]:
        plant, demands, action = self.plant, self.demands, self._recent_actions[:, 0]
        senses = plant.senses(
            demands.velocity, demands.height[:, None], action, self._clock[:, None]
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

        terms = weighted(self._gait.rewards, s) | weighted(self._gait.polish, s, self.level)
        fell = (s.gravity[:, 2] > -0.6) | (self.plant.base_position[:, 2] < 0.4)
        earned = REWARD_SCALE * total(terms)
        log = terms | {
            "task/falls_per_minute": PER_MINUTE * fell,
            "task/standing_falls_per_minute": PER_MINUTE * (fell & ~s.commanded),
            "task/velocity_error": velocity_error(s),
            "task/turn_error": turn_error(s),
            "task/resting": s.resting,
        }
        step = Step(pick(fell, -FALL_PENALTY, earned), fell, self._steps >= EPISODE_STEPS, log)
        step = step.without(diverged)
        self._truth = pick(step.ended, 0.0, privileged_stride(s))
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
        targets = torch.cat([self._own_targets, self.demands.pose], dim=1)
        return targets.index_select(1, self._to_plant)

    def _measure(self) -> Stride:
        demands, centre = self.demands, self.plant.center_of_mass
        return self._strides.measure(
            demands.velocity, demands.height, self._clock, self._recent_actions, centre
        )

    def _disturb(self) -> None:
        worlds, demands, gait = self._worlds, self.demands, self._gait
        pushed = demands.due(PUSH_TIME) & (
            self._strides.smooth_velocity[:, 0].abs() < gait.pushed_below
        )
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
        self._steps = self._steps * ~ended
        self._blind_steps = self._blind_steps * ~ended
        self._strides.renew(ended)
