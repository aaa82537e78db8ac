"""The velocity task's episodes, events and observations, as a recipe configures them."""

import math
from collections.abc import Callable, Mapping
from functools import partial

import torch
from torch import Tensor

from atlas_core.errors import AtlasError, unknown
from atlas_core.rotations import heading, rotate_about_z
from atlas_learn import RATE
from atlas_learn.envs.batch import Batch, concat, where
from atlas_learn.envs.batch_plant import BatchPlant
from atlas_learn.envs.physics.backend import Backend
from atlas_learn.envs.terrain import Terrain
from atlas_learn.envs.training_model import ModelConfig
from atlas_learn.rl.symmetry import joint_mirror, observation_mirror
from atlas_learn.rl.task import RandomEvent, RlTask, TaskTables
from atlas_learn.tasks.velocity.commands import HeadingHold, VelocityCommandSampler
from atlas_learn.tasks.velocity.gait import Gait
from atlas_learn.tasks.velocity.height_scan import TerrainScanner
from atlas_learn.tasks.velocity.recipe import GaitRecipe
from atlas_learn.tasks.velocity.rewards import (
    TERMINATIONS,
    reward_table,
    turn_error,
    velocity_error,
)
from atlas_learn.tasks.velocity.state import (
    ALONG_FOOT,
    LOCOMOTION_MIRROR,
    LocomotionState,
    LocomotionStateReader,
    privileged_locomotion,
)
from atlas_learn.tasks.velocity.stepping import SteppingNetwork
from atlas_learn.tasks.velocity.wheel_balancer import BalancingNetwork
from atlas_policy.mirror import SCALAR, Mirror

EPISODE_STEPS = 1000
REWARD_SCALE = 0.03
PUSH_STEPS = 4  # for which a shove or a punch lasts
KNEE = 3  # its place among a leg's joints
SCATTER, DROP = 0.04, 0.008  # of a start: rad of the driven joints, and m above the ground
LOOK_AHEAD = 0.25  # s of travel, to where the critic sees the ground's height
SENSED = {"joint_position", "joint_velocity", "angular_velocity", "gravity", "last_action", "time"}
SENSED |= {"velocity_command", "height_command", "height_scan"}


class VelocityTask(RlTask[LocomotionState]):
    """Trains a policy to follow velocity commands, over rough ground and through disturbances."""

    def __init__(self, gait: Gait, count: int, backend: Backend, seed: int) -> None:
        self._gait, recipe, robot, body = gait, gait.recipe, gait.robot, gait.body
        self.name, self.ppo_config, self.level = recipe.name, recipe.ppo, recipe.curriculum.start
        self._actor = SteppingNetwork if recipe.stepping else BalancingNetwork
        tables, simulated = self._tables(), [*gait.driven, *gait.upper]
        self.terrain = Terrain(recipe.terrain, body.size, Batch(count, backend.device), seed)
        stairs, touching = recipe.terrain.stairs, list(robot.file.feet)
        if stairs:
            touching += [
                body.model.body(body.model.joint(leg[KNEE]).bodyid[0]).name for leg in body.legs
            ]
        model = ModelConfig(
            simulated, robot.home, touching, gait.driven, recipe.timestep, self.terrain.slabs
        )
        plant = BatchPlant(robot, model, gait.ranges, count, backend, seed)
        super().__init__(robot, gait.contract, plant, tables)
        batch, self.actions = plant.batch, len(gait.driven)
        if unsensed := self._observer.senses - SENSED:
            raise AtlasError(f"observations: '{min(unsensed)}' cannot be trained on in this task")
        self._hold = HeadingHold(gait, stairs, plant.base_orientation, batch) if stairs else None
        self.commands = VelocityCommandSampler(gait, batch, seed, self._hold)
        self.scanner = None
        if scan := recipe.height_scan:
            self.scanner = TerrainScanner(gait.contract.scan, scan.faults, self.terrain, plant)
        self._along_foot = body.size * batch.constant(ALONG_FOOT)[:, None]

        # A passive joint follows its leader, and its column holds only its place.
        columns = [simulated.index(name) if name in simulated else 0 for name in plant.joints]
        self._to_plant = batch.columns(columns)
        self._locomotion = LocomotionStateReader(plant, gait)
        self._upright = batch.constant([1, 0, 0, 0]).expand(count, -1)
        self._links = batch.columns(plant.model.jnt_bodyid)
        self._heaviest = int(plant.model.body_mass.argmax())
        self._push, self._pushed_link = batch.zeros(3), batch.integers(0, 0)
        self._own_targets = batch.zeros(self.actions)
        self._recent_actions = batch.zeros(3, self.actions)  # newest first
        # Counts of steps: those of the episode, and those left of a push and of a gap.
        self._steps = self._push_steps = self._gap_steps = batch.integers(0, 0)
        self._clock, self._fresh = batch.zeros(), batch.all_rows()
        self.start()
        self._steps = batch.integers(0, EPISODE_STEPS - 1)  # so that they end apart

    def network(self, inputs: int, outputs: int) -> torch.nn.Module:
        return self._actor(inputs, self._gait, self.ppo_config.hidden)

    def exportable(self, network: torch.nn.Module) -> tuple[torch.nn.Module, Tensor]:
        return network, self._observation

    def mirrors(self) -> dict[str, Mirror]:
        model, contract = self.plant.model, self.contract
        frame = observation_mirror(model, contract, history=False)
        action = joint_mirror(model, contract.driven)
        return {
            "actor": observation_mirror(model, contract, history=True),
            "critic": Mirror.joined([frame, LOCOMOTION_MIRROR, *[SCALAR] * 6]),
            "action": action,
            "output": self._actor.output_mirror(action),
        }

    def observe(self) -> dict[str, Tensor]:
        plant, commands, action = self.plant, self.commands, self._recent_actions[:, 0]
        senses = plant.senses(commands.velocity, commands.height, action, self._clock[:, None])
        noisy = plant.noisy(senses)
        if self.scanner:
            senses.height_scan, noisy.height_scan = self.scanner.exact(), self.scanner.mapped()
        self._observation = self._observer.observe(noisy, self._fresh)
        self._fresh = ~self._batch.all_rows()
        payload = plant.payload / (5 * self._gait.body.heft)
        hidden = self._gap_steps / 2, payload, plant.friction, 100 * plant.latency
        critic = concat(self._observer.frame(senses), self._critic_state, *hidden)
        return {"actor": self._observation, "critic": critic}

    def act(self, output: Tensor) -> Tensor:
        action, in_gap = self._actions.clipped(output), self._gap_steps > 0
        self._recent_actions = torch.cat([action[:, None], self._recent_actions[:, :2]], dim=1)
        self._own_targets = where(in_gap, self._own_targets, self._actions.targets(action))
        force = where(self._push_steps > 0, self._push, torch.zeros_like(self._push))
        self.plant.push_link(self._pushed_link, force)
        self._gap_steps, self._push_steps = (self._gap_steps - 1).relu(), self._push_steps - 1
        self._steps, self._clock = self._steps + 1, self._clock + 1 / RATE
        return self._targets()

    def measure(self) -> LocomotionState:
        plant, velocity, height = self.plant, self.commands.velocity, self.commands.height[:, 0]
        ground, centre = self.terrain.height(plant.foot_position), plant.center_of_mass
        yaw, actions = heading(plant.base_orientation), self._recent_actions
        along = self._along_foot * concat(yaw.cos(), yaw.sin())[:, None, None]
        relief = (
            self.terrain.height(plant.foot_position[:, :, None, :2] + along) - ground[..., None]
        )
        return self._locomotion.measure(
            velocity, height, self._clock, actions, centre, ground, relief
        )

    def privileged(self, state: LocomotionState) -> Tensor:
        plant = self.plant
        way = LOOK_AHEAD * plant.base_velocity_world
        heights = self.terrain.height(
            torch.stack([plant.base_position + n * way for n in range(3)])
        )
        rises = 12 / self._gait.body.size * heights.diff(dim=0).T
        return concat(privileged_locomotion(state), rises)

    def is_over(self) -> Tensor:
        return self._steps >= EPISODE_STEPS

    def reset(self, ended: Tensor) -> None:
        batch, plant = self._batch, self.plant
        self.commands.step(ended, self.level, self._gait.recipe.curriculum.extremes)
        self._forget(ended)
        scattered = self._actions.defaults + batch.around_zero(SCATTER, self.actions)
        self._own_targets = where(ended, scattered, self._own_targets)
        place, pose = self.terrain.starts(self.level), self._targets()
        place[:, 2] += self._gait.body.standing_height + DROP
        yaw = batch.around_zero(math.pi)
        if self._hold:
            yaw = self._hold.start(ended, self.terrain.is_among_stairs(place), yaw)
        if self.scanner:
            self.scanner.step(ended)
        facing = rotate_about_z(self._upright, yaw)
        plant.reset(ended, torch.cat([place, facing, pose], 1), torch.zeros_like(plant.qvel), pose)
        self._steps, self._gap_steps = self._steps * ~ended, self._gap_steps * ~ended
        self._push_steps = self._push_steps * ~ended
        self._locomotion.reset(ended)

    def update_curriculum(self, log: Mapping[str, float], progress: float) -> None:
        """The level rises while falls are rare. A limit on the error would hold the error there."""
        curriculum = self._gait.recipe.curriculum
        step = curriculum.step * (log["task/failures_per_minute"] < curriculum.falls)
        self.level = min(1.0, max(self.level + step, progress / curriculum.deadline))

    def summary(self, log: Mapping[str, float]) -> str:
        return (
            f"level {self.level:.2f}  falls {log['task/failures_per_minute']:.1f}/min  "
            f"velocity error {log['task/velocity_error']:.2f} m/s"
        )

    def _tables(self) -> TaskTables[LocomotionState]:
        recipe, pace = self._gait.recipe, self._gait.body.pace
        return TaskTables(
            rewards=reward_table(recipe.rewards),
            terminations={
                name: partial(TERMINATIONS[name], limit=limit)  # type: ignore[call-arg]
                for name, limit in recipe.terminations.items()
            },
            events={
                name: RandomEvent(row.every, partial(EVENTS[name], self, row.size))
                for name, row in recipe.events.items()
            },
            metrics={
                "velocity_error": lambda s: pace * velocity_error(s),
                "turn_error": turn_error,
                "resting": lambda s: s.resting,
            },
            reward_scale=REWARD_SCALE,
            failure_penalty=REWARD_SCALE * recipe.fall_penalty,
        )

    def _shove(self, speed: float, chosen: Tensor) -> None:
        """Push the heaviest link, level and from any side; the robot gains up to `speed`."""
        angle = self._batch.around_zero(math.pi)
        direction = concat(angle.cos(), angle.sin(), torch.zeros_like(angle))
        self._start_push(chosen, speed * direction, self._heaviest)

    def _punch(self, speed: float, chosen: Tensor) -> None:
        """Push any link in any direction."""
        direction = torch.nn.functional.normalize(torch.randn_like(self._push))
        link = self._links[self._batch.integers(0, len(self._links) - 1)]
        self._start_push(chosen, speed * direction, link)

    def _start_push(self, chosen: Tensor, velocity: Tensor, link: Tensor | int) -> None:
        body, share = self._gait.body, self.level * self._batch.uniform(0.15, 1, 1)
        impulse = body.mass * body.pace * share * velocity
        self._push = where(chosen, impulse * RATE / PUSH_STEPS, self._push)
        self._pushed_link = where(chosen, link, self._pushed_link)
        self._push_steps = where(chosen, PUSH_STEPS, self._push_steps)

    def _drop_out(self, seconds: float, chosen: Tensor) -> None:
        """Lose the targets for up to this long, as a loose cable or a busy computer does."""
        steps = self._batch.integers(0, round(self.level * seconds * RATE))
        self._gap_steps = where(chosen, steps, self._gap_steps)

    def _take_over(self, seconds: float, chosen: Tensor) -> None:
        """Take over in mid-stride after a gap: with no history, out of step, and often to stop."""
        chosen = chosen & self._batch.chance(self.level)
        self._drop_out(seconds, chosen)
        self._forget(chosen)
        self.commands.halt(chosen & self._batch.chance(0.5))

    def _forget(self, chosen: Tensor) -> None:
        self._fresh = self._fresh | chosen
        self._recent_actions = where(chosen, 0.0, self._recent_actions)
        self._clock = where(chosen, self._batch.uniform(0, self._gait.period), self._clock)

    def _targets(self) -> Tensor:
        targets = torch.cat([self._own_targets, self.commands.pose], dim=1)
        return targets.index_select(1, self._to_plant)


# Each takes the size that the recipe gives it, and the simulations that it befalls.
EVENTS: dict[str, Callable[[VelocityTask, float, Tensor], None]] = {
    "shove": VelocityTask._shove,
    "punch": VelocityTask._punch,
    "takeover": VelocityTask._take_over,
    "dropout": VelocityTask._drop_out,
}


def check_tables(recipe: GaitRecipe) -> None:
    """Refuse a recipe that names an unknown reward, termination or event."""
    reward_table(recipe.rewards)
    for kind, names, known in (
        ("termination", recipe.terminations, TERMINATIONS),
        ("event", recipe.events, EVENTS),
    ):
        if strays := names.keys() - known.keys():
            raise AtlasError(unknown(kind, min(strays), known))
