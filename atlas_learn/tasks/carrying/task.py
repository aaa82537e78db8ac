"""The carrying task: episodes along a lift and back, their disturbances and the curriculum."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor

from atlas_core.behavior import Behavior
from atlas_core.errors import AtlasError
from atlas_core.files import parse, write_yaml
from atlas_core.rotations import rotation_matrix
from atlas_learn import RATE
from atlas_learn.envs.batch import concat, where
from atlas_learn.envs.batch_plant import BatchPlant
from atlas_learn.envs.physics.backend import Backend
from atlas_learn.envs.training_model import ModelConfig
from atlas_learn.rl.export import export
from atlas_learn.rl.symmetry import joint_mirror, observation_mirror
from atlas_learn.rl.task import PER_MINUTE, RandomEvent, Reward, RlTask, TaskTables
from atlas_learn.tasks.carrying import rewards
from atlas_learn.tasks.carrying.commands import LiftCommandSampler
from atlas_learn.tasks.carrying.contract import ACTION_SCALE, carrying_contract, carrying_record
from atlas_learn.tasks.carrying.grasp import (
    GRASP_MIRROR,
    GraspStateReader,
    grasp_of,
    privileged_grasp,
)
from atlas_learn.tasks.carrying.lift import Lift
from atlas_learn.tasks.carrying.network import CUES, CarryingPolicy, LiftFeedForward, PhaseExperts
from atlas_learn.tasks.carrying.placement import StartStateSampler
from atlas_learn.tasks.carrying.restart_buffer import RestartBuffer
from atlas_learn.tasks.carrying.rewards import GraspState
from atlas_learn.tasks.velocity.recipe import RewardRow
from atlas_learn.tasks.velocity.rewards import reward_table, velocity_error
from atlas_learn.tasks.velocity.state import (
    LOCOMOTION_MIRROR,
    LocomotionState,
    LocomotionStateReader,
    privileged_locomotion,
)
from atlas_policy.contract import Contract
from atlas_policy.mirror import SCALAR, Mirror
from atlas_sim.loads import METADATA_KEY

REWARD_SCALE = 0.02
FAILURE_PENALTY = 4.0  # on top of the rewards that a failure forgoes, which come to about 18
PUSH_TIME, PUSH_SPIN = 5.0, 0.2  # s on average between pushes, and rad/s at most
PUSH, SQUAT_PUSH, LOAD_PUSH = 0.5, 0.28, 0.6  # m/s at most
FIRST_LEVEL, LEVEL_STEP, MAX_FAILURES = 0.3, 0.004, 2.5  # the level rises below so many a minute


class CarryingTask(RlTask[GraspState]):
    """Trains a policy to lift a load, carry it under velocity commands, and set it down."""

    def __init__(self, lift: Lift, count: int, backend: Backend, seed: int) -> None:
        self.lift, recipe, robot, walker = lift, lift.recipe, lift.robot, lift.gait.contract
        self.name, self.ppo_config, self.level = recipe.name, recipe.ppo, FIRST_LEVEL
        way_out = parse(Behavior, carrying_record(lift), "behavior").way_out
        self._learned = learned = [*walker.watched, *walker.driven]
        locked, feet, box = lift.pose[-1, 7:], robot.file.feet, lift.load.box
        model = ModelConfig(learned, locked, feet, walker.driven, box=box, grasp=grasp_of(lift))
        plant = BatchPlant(robot, model, recipe.randomisation, count, backend, seed)
        super().__init__(robot, carrying_contract(lift), plant, self._tables())
        batch, self.actions = plant.batch, len(learned)
        self._feed_forward = LiftFeedForward(self.contract, lift).to(batch.device)
        self.commands = LiftCommandSampler(lift, batch)
        self._locomotion = LocomotionStateReader(plant, lift.gait)
        self.grasp = GraspStateReader(plant, lift, way_out.aborts if way_out else [], self.commands)
        self._placer, self._restarts = StartStateSampler(plant, lift), RestartBuffer(batch)

        self._simulated = batch.columns(robot.indices(plant.joints))
        self._base = batch.constant(lift.pose[:, :7])
        self._targets = batch.constant(lift.targets - robot.home) / ACTION_SCALE
        self._shape = 10 * (plant.box_size - batch.constant(box.size))  # for the critic
        self._standing = batch.zeros(1) + walker.commands.height[1]
        self._action, self._outputs = batch.zeros(len(robot.joints)), batch.zeros(3, self.actions)
        self._clock, self._starting = batch.zeros(), batch.all_rows()
        self._moved = self._starting  # since the last step, so that no speed can be differenced
        # First episodes are cut short, or all simulations would go through each phase together.
        self._first_steps = batch.integers(1, 2 * lift.frames)
        self.start()

    def network(self, inputs: int, outputs: int) -> torch.nn.Module:
        return PhaseExperts(inputs, self.lift)

    def pretrain(self, network: torch.nn.Module) -> None:
        """Refuse to start from nothing, since the rewards assume a robot that already walks."""
        raise AtlasError(
            f"{self.name} starts from the weights of walk, and none ship for this robot: run "
            "`atlas train walk` for it, and give the result with --warm-start"
        )

    def exportable(self, network: torch.nn.Module) -> tuple[torch.nn.Module, Tensor]:
        return CarryingPolicy(self._feed_forward, network), self._observation

    def export(self, network: torch.nn.Module, contract: Contract, path: Path) -> float:
        graph, samples = self.exportable(network)
        metadata = {METADATA_KEY: self.lift.load.model_dump_json()}
        return export(graph, contract, samples, path, metadata)

    def write_record(self, policy: Path) -> Path:
        write_yaml(path := policy.with_suffix(".yaml"), carrying_record(self.lift))
        return path

    def mirrors(self) -> dict[str, Mirror] | None:
        """The mirror image of a lift that turns its torso turns it the other way round."""
        if not self.lift.recipe.symmetric:
            return None
        model, walker = self.plant.model, self.lift.gait.contract
        upper = joint_mirror(model, list(walker.watched))
        walkers = observation_mirror(model, walker, history=True)
        actor = Mirror.joined([*[SCALAR] * CUES, upper, upper, walkers])
        return {
            "actor": actor,
            "critic": Mirror.joined([actor, LOCOMOTION_MIRROR, GRASP_MIRROR, *[SCALAR] * 8]),
            "action": joint_mirror(model, self._learned),
        }

    def observe(self) -> dict[str, Tensor]:
        plant, commands, box = self.plant, self.commands, self.lift.load.box
        senses = plant.senses(commands.velocity, self._standing, self._action, self._clock[:, None])
        senses.lift_phase = concat(commands.frame / RATE, commands.direction)
        self._observation = self._observer.observe(plant.noisy(senses), self._starting)
        features = self._feed_forward.features(self._observation)
        load = 4 * (plant.payload / box.mass[1] - 0.8), 4 * (plant.box_friction - 1)
        hidden = *load, self._shape, self.grasp.missing, plant.friction, 100 * plant.latency
        return {"actor": features, "critic": concat(features, self._critic_state, *hidden)}

    def act(self, output: Tensor) -> Tensor:
        self._action = self._feed_forward.action(output, self._observation)
        self._outputs = torch.cat([output[:, None], self._outputs[:, :2]], dim=1)
        self._outputs = where(self._starting, output[:, None], self._outputs)
        self._clock, self._first_steps = self._clock + 1 / RATE, self._first_steps - 1
        # Without a load and without an abort it walks on, as the robot would.
        has_given_up = self.grasp.declined & ~self.grasp.missing & (self.commands.direction == 0)
        self.commands.advance(leaving=self.grasp.aborting() | has_given_up)
        return self._actions.targets(self._action)[:, self._simulated]

    def is_over(self) -> Tensor:
        return self.commands.finished | (self._first_steps == 0)

    def update_curriculum(self, log: Mapping[str, float], progress: float) -> None:
        """The pushes grow while the policy copes, and are at their full size by half time."""
        is_coping = log["task/failures_per_minute"] < MAX_FAILURES
        self.level = min(1.0, max(self.level + LEVEL_STEP * is_coping, 2 * progress))

    def summary(self, log: Mapping[str, float]) -> str:
        stages = ", ".join(
            f"{log[f'task/{stage}']:.1f} {stage.replace('_', ' ')}"
            for stage in ("lifting", "carrying", "setting_down")
        )
        done = f"{log['task/deliveries']:.1f} delivered, {log['task/declines']:.1f} declined"
        return f"level {self.level:.2f}  a minute: {done}, failed {stages}"

    def measure(self) -> GraspState:
        """Measure relative to the reference, whose own motion is no error."""
        commands, goal = self.commands, self._base[self.commands.frame]
        centre, floor = self.grasp.centre_of_mass(), self._batch.zeros(2)
        s = self._locomotion.measure(
            commands.velocity, goal[:, 2], self._clock, self._outputs, centre, floor
        )
        squatting = self.grasp.is_squatting
        hidden = "velocity", "mean_error", "climb", "joint_velocity", "crouch"
        s = replace(
            s,
            gravity=(rotation_matrix(goal[:, 3:7]) @ s.gravity[..., None])[..., 0],
            spin=where(squatting, 0.3 * s.spin, s.spin),
            **{name: where(squatting, 0.0, getattr(s, name)) for name in hidden},
        )
        upper_output = self._outputs[:, 0, : len(self.lift.gait.upper)]
        return self.grasp.measure(s, upper_output, self._moved)

    def privileged(self, state: GraspState) -> Tensor:
        return concat(privileged_locomotion(state.locomotion), privileged_grasp(state))

    def reset(self, ended: Tensor) -> None:
        batch, plant, commands, grasp = self._batch, self.plant, self.commands, self.grasp
        shifted = self._placer.follow(commands, ~ended)
        flags = concat(grasp.missing, grasp.declined, grasp.was_airborne, self._placer.is_away)
        parts = plant.qpos, plant.qvel, self._action, self._clock[:, None], flags, commands.state()
        retrying, saved = self._restarts.choose(concat(*parts), ended, self.result.failed)
        *earlier, earlier_commands = saved.split([part.shape[1] for part in parts], dim=1)

        commands.reset(ended)
        missing = batch.chance(self.lift.recipe.missed)
        fresh = (
            self._placer.start(commands.frame, missing),
            torch.zeros_like(plant.qvel),
            self._targets[commands.frame],
            batch.uniform(0, self.lift.gait.period, 1),
            concat(missing, missing, batch.zeros(2)),
        )
        commands.restore(retrying, earlier_commands)
        qpos, qvel, action, clock, new_flags = (
            where(retrying, then, now) for then, now in zip(earlier, fresh, strict=True)
        )
        plant.reset(ended, qpos, qvel, self._actions.targets(action)[:, self._simulated])
        self._action = where(ended, action, self._action)
        self._clock = where(ended, clock[:, 0], self._clock)
        flags = where(ended, new_flags, flags).bool()
        grasp.missing, grasp.declined, grasp.was_airborne, self._placer.is_away = flags.unbind(1)
        self._starting, self._moved = ended, ended | shifted
        self._locomotion.reset(self._moved)

    def _tables(self) -> TaskTables[GraspState]:
        def walking(row: Reward[LocomotionState]) -> Reward[GraspState]:
            return Reward(row.weight, lambda h: row.term(h.locomotion), row.ramped)

        def failing(direction: int) -> Callable[[GraspState], Tensor]:
            return lambda h: (
                PER_MINUTE
                * ((rewards.has_fallen(h) | h.dropped) & (self.commands.direction == direction))
            )

        weights, own = rewards.WALKING_REWARDS | self.lift.recipe.rewards, rewards.REWARDS
        rows = dict(self.lift.gait.recipe.rewards)
        for name in weights.keys() - own.keys():
            rows[name] = rows.get(name, RewardRow(weight=0)).model_copy(
                update={"weight": weights[name]}
            )
        table = {name: walking(row) for name, row in sorted(reward_table(rows).items())}
        table |= {
            name: replace(row, weight=weights.get(name, row.weight)) for name, row in own.items()
        }
        return TaskTables(
            rewards=table,
            terminations={"fell": rewards.has_fallen, "dropped": lambda h: h.dropped},
            events={
                "push": RandomEvent(PUSH_TIME, self._push),
                "knock": RandomEvent(PUSH_TIME, self._knock),
            },
            metrics={
                "lifting": failing(1),
                "carrying": failing(0),
                "setting_down": failing(-1),
                "falls": lambda h: PER_MINUTE * rewards.has_fallen(h),
                "declines": lambda h: PER_MINUTE * h.declining,
                "deliveries": lambda h: (
                    PER_MINUTE * (self.commands.finished & self.grasp.was_airborne & ~h.declined)
                ),
                "bump": lambda h: PER_MINUTE * rewards.bump(h),
                "velocity_error": lambda h: velocity_error(h.locomotion),
            },
            reward_scale=REWARD_SCALE,
            failure_penalty=FAILURE_PENALTY,
            cost=rewards.cost,
        )

    def _push(self, chosen: Tensor) -> None:
        speed = where(self.grasp.is_squatting, SQUAT_PUSH, self._batch.zeros() + PUSH)
        self.plant.push(chosen, self.level * speed, self.level * PUSH_SPIN)

    def _knock(self, chosen: Tensor) -> None:
        knocked = chosen & self.state.holding
        self.plant.push(knocked, self.level * LOAD_PUSH, self.level * PUSH_SPIN, first_column=-6)
