"""The fridge task: episodes along the lift and back, disturbances and the curriculum."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from atlas_core.errors import AtlasError
from atlas_core.files import write_yaml
from atlas_core.robot import Robot
from atlas_core.rotations import quaternion_yaw, rotate_about_z, rotation_matrix
from atlas_learn import RATE
from atlas_learn.envs.batch import concat, where
from atlas_learn.envs.batch_plant import BatchPlant
from atlas_learn.envs.domain_randomization import DomainRandomization
from atlas_learn.envs.physics.backend import Backend
from atlas_learn.envs.training_model import ModelConfig
from atlas_learn.rl.ppo_config import FRIDGE_PPO
from atlas_learn.rl.symmetry import joint_mirror, observation_mirror
from atlas_learn.rl.task import PER_MINUTE, RandomEvent, Reward, RlTask, TaskTables
from atlas_learn.tasks.fridge import contract
from atlas_learn.tasks.fridge.commands import LiftCommandSampler
from atlas_learn.tasks.fridge.grasp import GRASP, GRASP_MIRROR, GraspStateReader, privileged_grasp
from atlas_learn.tasks.fridge.lift import GRIPPED, Lift
from atlas_learn.tasks.fridge.network import CUES, FridgePolicy, LiftFeedForward, PhaseExperts
from atlas_learn.tasks.fridge.ranges import FRIDGE
from atlas_learn.tasks.fridge.rewards import REWARDS, WALKING_REWARDS, GraspState, bump, has_failed
from atlas_learn.tasks.velocity.gait import Gait
from atlas_learn.tasks.velocity.recipe import BUILT_IN, read_gait_recipe
from atlas_learn.tasks.velocity.rewards import reward_table, velocity_error
from atlas_learn.tasks.velocity.state import (
    LOCOMOTION_MIRROR,
    LocomotionState,
    LocomotionStateReader,
    privileged_locomotion,
)
from atlas_policy.mirror import SCALAR, Mirror

# Weak motors, soft gains and a slippery grip teach what a heavier fridge would.
RANGES = DomainRandomization(
    floor_friction=(0.5, 1.2), torque_scale=(0.74, 1.0), gain_scale=(0.8, 1.12)
)
SLIPPERY = FRIDGE.model_copy(update={"friction": (0.55, 1.2)})
REWARD_SCALE = 0.02
FAILURE_PENALTY = 4.0  # on top of the rewards that a failure forgoes, which come to about 18
BUMP_PENALTY = 5.0  # for each m/s
PUSH_TIME, PUSH_SPIN = 4.0, 0.2  # s on average between pushes, and rad/s at most
PUSH, SQUAT_PUSH, FRIDGE_PUSH = 0.5, 0.28, 0.6  # m/s at most
PIVOT = 3.0  # rad/s at most; it turns the fridge in the grip, as a long carry does
TUG, TUG_TIME = 50.0, 2.5  # N·m at most about the floor, of a steady level push on it; s on average
SCATTER, DROP = 0.035, 0.005  # of a start: rad of the legs, and m above the floor
OUT_OF_REACH = 30.0  # m, where the fridge is in an episode without one


class FridgeTask(RlTask[GraspState]):
    """Trains the fridge policy on episodes that start anywhere along the lift."""

    name, ppo_config = contract.NAME, FRIDGE_PPO

    def __init__(self, robot: Robot, count: int, backend: Backend, seed: int) -> None:
        if robot.file.configuration != "biped":
            raise AtlasError(f"{robot.path}: '{self.name}' needs the configuration biped")
        self._robot = robot = contract.with_own_gains(robot)
        self.lift = lift = Lift.of(robot)
        self.level = 0.5
        self._gait = Gait(read_gait_recipe(BUILT_IN["walk"]), robot)
        self._walker = walker = self._gait.contract
        self._learned = learned = [*walker.watched, *walker.driven]
        locked, feet = lift.pose[-1, 7:], robot.file.feet
        model = ModelConfig(learned, locked, feet, walker.driven, box=SLIPPERY, grasp=GRASP)
        plant = BatchPlant(robot, model, RANGES, count, backend, seed)
        super().__init__(robot, contract.fridge_contract(robot, walker), plant, self._tables())
        batch, self.actions = plant.batch, len(learned)
        self._feed_forward = LiftFeedForward(self.contract, walker, robot, lift).to(batch.device)
        self.commands = LiftCommandSampler(lift.frames, self.contract.commands, batch)
        self._locomotion = LocomotionStateReader(plant, self._gait)
        self._grasp = GraspStateReader(plant, robot, lift, self.commands)

        simulated = robot.indices(plant.joints)
        self._simulated = batch.columns(simulated)
        self._is_leg = batch.constant(np.isin(plant.joints, walker.driven))
        qpos = lift.pose[:, np.r_[:7, 7 + simulated]]
        self._qpos = batch.constant(np.hstack([qpos, lift.fridge]))
        self._targets = batch.constant(lift.targets - robot.home) / walker.joints[0].scale
        self._standing = batch.zeros(1) + walker.commands.height[1]
        self._action, self._outputs = batch.zeros(len(robot.joints)), batch.zeros(3, self.actions)
        self._clock, self._starting = batch.zeros(), batch.all_rows()
        self._tug = batch.zeros()
        self.start()

    def network(self, inputs: int, outputs: int) -> torch.nn.Module:
        return PhaseExperts(inputs, self._gait, self.ppo_config.hidden)

    def exportable(self, network: torch.nn.Module) -> tuple[torch.nn.Module, Tensor]:
        policy = FridgePolicy(self._feed_forward, network, self.lift, self.contract)
        return policy, self._observation

    def write_record(self, policy: Path) -> Path:
        path = policy.with_suffix(".yaml")
        write_yaml(path, contract.fridge_record(self._robot, (self.lift.frames - 1) / RATE))
        return path

    def mirrors(self) -> dict[str, Mirror]:
        """The mirror image of a lift turns its torso the other way round."""
        model, walker = self.plant.model, self._walker
        upper = joint_mirror(model, list(walker.watched))
        walkers = observation_mirror(model, walker, history=True)
        actor = Mirror.joined([*[SCALAR] * CUES, upper, upper, walkers])
        return {
            "actor": actor,
            "critic": Mirror.joined([actor, LOCOMOTION_MIRROR, GRASP_MIRROR, *[SCALAR] * 5]),
            "action": joint_mirror(model, self._learned),
        }

    def observe(self) -> dict[str, Tensor]:
        plant, commands = self.plant, self.commands
        senses = plant.senses(commands.velocity, self._standing, self._action, self._clock[:, None])
        senses.lift_phase = concat(commands.frame / RATE, commands.direction)
        self._observation = self._observer.observe(plant.noisy(senses), self._starting)
        features = self._feed_forward.features(self._observation)
        payload = (plant.payload * ~commands.empty - 27) / 8
        hidden = payload, plant.friction, 100 * plant.latency, 4 * (plant.box_friction - 1)
        critic = concat(features, self._critic_state, *hidden, self._tug / 30)
        return {"actor": features, "critic": critic}

    def act(self, output: Tensor) -> Tensor:
        self._action = self._feed_forward.action(output, self._observation)
        self._outputs = torch.cat([output[:, None], self._outputs[:, :2]], dim=1)
        self._outputs = where(self._starting, output[:, None], self._outputs)
        self._clock = self._clock + 1 / RATE
        self.commands.advance()
        return self._actions.targets(self._action)[:, self._simulated]

    def is_over(self) -> Tensor:
        return self.commands.finished

    def update_curriculum(self, log: Mapping[str, float], progress: float) -> None:
        if log["task/failures_per_minute"] < 3.0:
            self.level = min(1.0, self.level + 0.006)

    def summary(self, log: Mapping[str, float]) -> str:
        stages = ", ".join(
            f"{log[f'task/{stage}']:.1f} {stage.replace('_', ' ')}"
            for stage in ("lifting", "carrying", "setting_down")
        )
        return f"level {self.level:.2f}  failures/min: {stages}"

    def measure(self) -> GraspState:
        """Measure relative to the animation, whose own motion is no error."""
        commands, goal = self.commands, self._qpos[self.commands.frame]
        centre, floor = self._grasp.centre_of_mass(), self._batch.zeros(2)
        s = self._locomotion.measure(
            commands.velocity, goal[:, 2], self._clock, self._outputs, centre, floor
        )
        squatting = self._grasp.is_squatting()
        hidden = "velocity", "mean_error", "climb", "joint_velocity"
        s = replace(
            s,
            gravity=(rotation_matrix(goal[:, 3:7]) @ s.gravity[..., None])[..., 0],
            spin=where(squatting, 0.3 * s.spin, s.spin),
            **{name: where(squatting, 0.0, getattr(s, name)) for name in hidden},
        )
        upper_output = self._outputs[:, 0, : len(self._walker.watched)]
        return self._grasp.measure(s, upper_output, self._starting)

    def privileged(self, state: GraspState) -> Tensor:
        return concat(privileged_locomotion(state.locomotion), privileged_grasp(state))

    def _tables(self) -> TaskTables[GraspState]:
        def walking(row: Reward[LocomotionState]) -> Reward[GraspState]:
            return Reward(row.weight, lambda h: row.term(h.locomotion))

        def failing(direction: int) -> Callable[[GraspState], Tensor]:
            return lambda h: PER_MINUTE * (has_failed(h) & (self.commands.direction == direction))

        walkers = reward_table(self._gait.recipe.rewards | WALKING_REWARDS)
        return TaskTables(
            rewards={name: walking(row) for name, row in walkers.items()} | REWARDS,
            terminations={"failed": has_failed},
            events={
                "push": RandomEvent(PUSH_TIME, self._push),
                "knock": RandomEvent(PUSH_TIME, self._knock),
                "tug": RandomEvent(TUG_TIME, self._change_tug),
            },
            metrics={
                "lifting": failing(1),
                "carrying": failing(0),
                "setting_down": failing(-1),
                "set_downs_per_minute": lambda _: PER_MINUTE * self.commands.finished,
                "shallowness": lambda h: h.shallowness,
                "bump": lambda h: PER_MINUTE * bump(h),
                "velocity_error": lambda h: velocity_error(h.locomotion),
            },
            reward_scale=REWARD_SCALE,
            failure_penalty=FAILURE_PENALTY,
            cost=lambda h: BUMP_PENALTY * bump(h),
        )

    def _push(self, chosen: Tensor) -> None:
        speed = where(self._grasp.is_squatting(), SQUAT_PUSH, self._batch.zeros() + PUSH)
        self.plant.push(chosen, self.level * speed, self.level * PUSH_SPIN)

    def _knock(self, chosen: Tensor) -> None:
        plant, knocked = self.plant, chosen & self.state.squeezing
        plant.push(knocked, self.level * FRIDGE_PUSH, self.level * PUSH_SPIN, first_column=-6)
        pivot = self._batch.around_zero(self.level * PIVOT)
        plant.kick[:, -2] += pivot * (knocked & self.state.carrying)

    def _change_tug(self, chosen: Tensor) -> None:
        plant, tipping = self.plant, self.state.squeezing & ~self.state.carrying
        self._tug = where(chosen, self._batch.around_zero(TUG), self._tug)
        tug = self.level * self._tug * tipping / plant.qpos[:, -5].clamp(min=0.3)
        yaw = quaternion_yaw(plant.base_orientation)
        force = concat(tug * yaw.cos(), tug * yaw.sin())
        plant.force[:, -6:-4] = plant.force[:, -6:-4].lerp(force, 0.1)

    def reset(self, ended: Tensor) -> None:
        batch, plant, commands = self._batch, self.plant, self.commands
        commands.reset(ended)
        qpos, held = self._qpos[commands.frame], commands.frame >= round(RATE * GRIPPED)
        scatter = batch.around_zero(SCATTER, len(plant.joints)) * self._is_leg
        qpos[:, 7:-7] += where(held, 0.3 * scatter, scatter)
        qpos[:, 2] += DROP
        # A held fridge must stay out of the chest and the floor, whatever its size.
        depth, _, height = self._grasp.growth.unbind(dim=1)
        along = where(
            held, -depth / 2 - batch.uniform(0.01, 0.035), batch.around_zero(FRIDGE.shift)
        )
        offset = concat(along, batch.around_zero(FRIDGE.shift) * ~held, height / 2)
        qpos[:, -7:-4] += (rotation_matrix(qpos[:, -4:]) @ offset[..., None])[..., 0]
        qpos[:, -5] += 0.012 * held
        qpos[:, -7] -= OUT_OF_REACH * commands.empty
        qpos[:, -4:] = rotate_about_z(qpos[:, -4:], batch.around_zero(FRIDGE.turn) * ~held)
        action = self._targets[commands.frame]
        targets = self._actions.targets(action)[:, self._simulated]
        plant.reset(ended, qpos, torch.zeros_like(plant.qvel), targets)
        self._action = where(ended, action, self._action)
        self._clock = where(ended, batch.uniform(0, self._gait.period), self._clock)
        self._starting = ended
        self._locomotion.reset(ended)
