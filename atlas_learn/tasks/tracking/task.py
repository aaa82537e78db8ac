"""The tracking task: episodes along a reference, disturbances, observations and the curriculum."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from atlas_core.files import write_yaml
from atlas_core.robot import Robot
from atlas_core.rotations import angle_between, gravity_in_body, rotate_about_z, world_x_in_body
from atlas_learn import RATE
from atlas_learn.envs.batch import concat, where
from atlas_learn.envs.batch_plant import BatchPlant
from atlas_learn.envs.physics.backend import Backend
from atlas_learn.motion.kinematic_model import KinematicModel
from atlas_learn.rl.export import export
from atlas_learn.rl.ppo_config import TRACKING_PPO
from atlas_learn.rl.symmetry import joint_mirror, observation_mirror
from atlas_learn.rl.task import RandomEvent, RlTask, TaskTables
from atlas_learn.tasks.residual_policy import residual_mlp
from atlas_learn.tasks.tracking.assistive_force import assisting_force, next_level, rotation_error
from atlas_learn.tasks.tracking.clips import load_motion
from atlas_learn.tasks.tracking.feed_forward import TrackingFeedForward
from atlas_learn.tasks.tracking.initial_states import ReferenceStateInitializer
from atlas_learn.tasks.tracking.mirroring import mirrored_course
from atlas_learn.tasks.tracking.policy import MirroredPolicy, RightingPolicy, TrackingPolicy
from atlas_learn.tasks.tracking.prepared_recipe import PreparedRecipe
from atlas_learn.tasks.tracking.recipe import Recipe
from atlas_learn.tasks.tracking.reference import prepare
from atlas_learn.tasks.tracking.rewards import REWARDS, TrackingErrors, is_lost
from atlas_policy.contract import Contract
from atlas_policy.mirror import SCALAR, VECTOR, Mirror
from atlas_policy.stopping import ORIENTATION
from atlas_sim.body_plan import BodyPlan

REWARD_SCALE = 0.02
FAILURE_PENALTY = 2.0  # on top of the rewards that a failure forgoes, which come to about 6
PUSH_TIME, PUSH_SPIN = 3.0, 0.3  # s on average between pushes, and rad/s at most
DRIFT_MEMORY = 0.985  # the share of the drift that is kept at each step
# Of a start: at the first frame the stance is whatever the last behavior left.
SCATTER, FIRST_SCATTER = 0.03, 0.08  # rad, of the learned joints
DROP = 0.16  # m for each rad of scatter, so that no foot starts in the floor
START_TURN, START_SPEED = 0.1, 0.1  # rad and m/s at most


class BaseTrackingTask(RlTask[TrackingErrors]):
    """Trains a residual policy to follow a recipe's references through pushes.

    A subclass says how the policy knows of the reference, and ends its constructor with `start`.
    """

    _played: Tensor  # the feed-forward action at each frame

    def __init__(self, prepared: PreparedRecipe, count: int, backend: Backend, seed: int) -> None:
        self._prepared, self.reference = prepared, prepared.reference
        recipe, reference, robot = prepared.recipe, prepared.reference, prepared.reference.robot
        learned = prepared.learned
        self.name, self.actions, self.level, self._recipe = recipe.name, len(learned), 0.0, recipe
        self._record, self._metadata = prepared.record(), prepared.metadata()
        model = prepared.model_config()
        plant = BatchPlant(robot, model, recipe.randomisation, count, backend, seed)
        super().__init__(robot, prepared.contract(), plant, self._tables())
        batch = plant.batch
        self._initial_states = ReferenceStateInitializer(reference.frames, batch, reference.starts)
        self._last_frame = batch.columns(reference.last_frames)
        self._is_first = batch.columns(np.isin(range(reference.frames), reference.starts)) > 0
        self._mass = reference.kinematics.model.body_mass.sum()
        self._size = BodyPlan(robot).size

        simulated, ours = robot.indices(plant.joints), robot.indices(learned)
        self._simulated = batch.columns(simulated)
        self._learned = batch.columns([plant.joints.index(name) for name in learned])
        self._is_angled = batch.constant(robot.kp[ours] > 0)  # a wheel's angle is no error
        self._rolls = not robot.kp[ours].all()
        # The reference as the plant's own rows, which are both the starts and the goals.
        qpos = [reference.pose[:, np.r_[:7, 7 + simulated]]]
        qvel = [reference.velocity[:, np.r_[:6, 6 + simulated]]]
        if recipe.object and reference.object_pose is not None:
            assert reference.object_velocity is not None
            qpos, qvel = [*qpos, reference.object_pose], [*qvel, reference.object_velocity]
        self._qpos, self._qvel = batch.constant(np.hstack(qpos)), batch.constant(np.hstack(qvel))
        self._limbs = batch.constant(reference.limbs)
        self._stances = batch.constant(prepared.stances()[:, np.r_[:7, 7 + simulated]])
        self._contacts = batch.constant(reference.touching)

        self._frame, self._starting = batch.integers(0, 0), batch.all_rows()
        self._action, self._output = batch.zeros(len(robot.joints)), batch.zeros(len(learned))
        self._drift, self._feet_before = batch.zeros(2), torch.zeros_like(plant.foot_position)
        self._output_change = self._output

    def network(self, inputs: int, outputs: int) -> torch.nn.Module:
        return residual_mlp(inputs, outputs, self.ppo_config.hidden, gain=0.05)

    def export(self, network: torch.nn.Module, contract: Contract, path: Path) -> float:
        """Write the policy with any course embedded, and any mirrored policy beside it."""
        graph, samples = self.exportable(network)
        difference = export(graph, contract, samples, path, self._metadata)
        if name := self._recipe.mirror:
            graph = MirroredPolicy(graph, self.reference.kinematics.model, contract)
            metadata = mirrored_course(self._prepared.course()).as_metadata()
            export(graph, contract, samples, path.with_stem(name), metadata)
        return difference

    def write_record(self, policy: Path) -> Path:
        path = policy.with_suffix(".yaml")
        write_yaml(path, record := self._record.model_dump(mode="json", exclude_unset=True))
        if name := self._recipe.mirror:
            mirrored = {"name": name, "description": f"As {self.name}, but to the other side"}
            write_yaml(path.with_stem(name), record | mirrored | {"policy": f"{name}.onnx"})
        return path

    def act(self, output: Tensor) -> Tensor:
        self._action = self._action_for(output)
        self._frame = self._frame + 1
        self._output_change, self._output = output - self._output, output
        return self._actions.targets(self._action)[:, self._simulated]

    def is_over(self) -> Tensor:
        return self._frame >= self._last_frame[self._frame]

    def update_curriculum(self, log: Mapping[str, float], progress: float) -> None:
        self.level = next_level(self.level, log["task/failures_per_minute"], progress)
        self._initial_states.update()

    def summary(self, log: Mapping[str, float]) -> str:
        return (
            f"assistance {1 - self.level:.2f}  lost {log['task/failures_per_minute']:.1f}/min  "
            f"limb error {log['task/limb_error']:.3f} m"
        )

    def measure(self) -> TrackingErrors:
        plant, goal = self.plant, self._qpos[self._frame]
        offset, speed = plant.qpos - goal, plant.qvel[:, :6] - self._qvel[self._frame, :6]
        feet, touching = plant.foot_position.clone(), (plant.contacts > 0).float()
        planted = touching[:, : feet.shape[1], None] * (not self._rolls)
        slip = where(self._starting, 0.0, RATE * (feet - self._feet_before)[..., :2] * planted)
        self._drift = DRIFT_MEMORY * self._drift + speed[:, :2] / RATE
        self._feet_before = feet
        held = float(self._recipe.object is not None)
        return TrackingErrors(
            height=offset[:, 2],
            drift=self._drift,
            angle=angle_between(plant.base_orientation, goal[:, 3:7]),
            velocity=speed[:, :3],
            spin=speed[:, 3:],
            joints=offset[:, 7 + self._learned] * self._is_angled,
            limbs=plant.limb_position - plant.sensed_base[:, None] - self._limbs[self._frame],
            contacts=touching - self._contacts[self._frame],
            object_position=held * (offset[:, -7:-4] - offset[:, :3]),
            object_angle=held * angle_between(plant.qpos[:, -4:], goal[:, -4:]),
            slip=slip,
            end_stop_gap=plant.end_stop_gap[:, self._learned],
            load=plant.load[:, self._learned],
            output_change=where(self._starting, 0.0, self._output_change),
        )

    def privileged(self, state: TrackingErrors) -> Tensor:
        e = state
        return concat(
            *(10 * e.height, 6 * e.drift, 3 * e.velocity, 8 * e.limbs, e.contacts),
            *(8 * e.object_position, 3 * e.object_angle),
        )

    @abstractmethod
    def _action_for(self, output: Tensor) -> Tensor:
        """Add the network's output to the feed-forward of the latest observation."""

    def _groups(self, features: Tensor) -> dict[str, Tensor]:
        plant = self.plant
        hidden = plant.payload / self._mass * 10, plant.friction, 100 * plant.latency
        return {"actor": features, "critic": concat(features, self._critic_state, *hidden)}

    def _mirrors_with(self, actor: Mirror) -> dict[str, Mirror]:
        file, links = self.reference.robot.file, list(self.reference.contacts)
        base = SCALAR, Mirror.flipping(1, -1), VECTOR
        limbs = Mirror.pairing([*file.feet, *file.hands], VECTOR)
        rest = Mirror.pairing(links, SCALAR), VECTOR, *[SCALAR] * 4
        return {
            "actor": actor,
            "critic": Mirror.joined([actor, *base, limbs, *rest]),
            "action": joint_mirror(self.reference.kinematics.model, self._prepared.learned),
        }

    def _tables(self) -> TaskTables[TrackingErrors]:
        recipe = self._recipe
        events = {
            "assistance": RandomEvent(1 / RATE, self._assist),
            "push": RandomEvent(PUSH_TIME, self._push),
        }
        if recipe.object:
            events["object_push"] = RandomEvent(PUSH_TIME, partial(self._push, first_column=-6))
        return TaskTables(
            rewards={
                name: replace(row, weight=recipe.rewards.get(name, row.weight))
                for name, row in REWARDS.items()
                if recipe.object or not name.startswith("object")
            },
            terminations={"lost": partial(is_lost, leeway=recipe.leeway)},
            events=events,
            metrics={
                "limb_error": lambda e: e.limbs.norm(dim=2).mean(dim=1),
                "drift": lambda e: e.drift.norm(dim=1),
            },
            reward_scale=REWARD_SCALE,
            failure_penalty=FAILURE_PENALTY,
        )

    def _push(self, chosen: Tensor, first_column: int = 0) -> None:
        """Pushes grow as the assistance fades."""
        speed, spin = self.level * self._recipe.push, self.level * PUSH_SPIN
        self.plant.push(chosen, speed, spin, first_column)

    def _assist(self, _: Tensor) -> None:
        plant, e = self.plant, self.state
        rotation = rotation_error(plant.base_orientation, self._qpos[self._frame, 3:7])
        strength = (1 - self.level) * self._mass
        force = assisting_force(strength, self._size, e, rotation)
        plant.force[:, :6] = where(self.result.ended, 0.0, force)

    def reset(self, ended: Tensor) -> None:
        batch, box = self._batch, self._recipe.object
        self._initial_states.record(self._frame, self.result.failed)
        self._frame = frame = where(ended, self._initial_states.draw(), self._frame)
        qpos, qvel, is_first = self._qpos[frame], self._qvel[frame], self._is_first[frame]
        scatter = SCATTER + (FIRST_SCATTER - SCATTER) * is_first[:, None]
        qpos[:, 7 + self._learned] += batch.around_zero(scatter, self.actions)
        qpos[:, 2:3] += DROP * scatter
        if len(self._stances):
            stance = self._stances[(batch.random() * len(self._stances)).long()]
            qpos[:, : stance.shape[1]] += stance * is_first[:, None]
        qvel[:, :2] += batch.around_zero(START_SPEED, 2)
        if box:  # later it may be between the arms, where there is no room to move it
            qpos[:, -7:-5] += batch.around_zero(box.shift, 2) * is_first[:, None]
            qpos[:, -4:] = rotate_about_z(qpos[:, -4:], batch.around_zero(box.turn) * is_first)
        elif not self._recipe.righting:  # which leaves it no sense of its heading
            qpos[:, 3:7] = rotate_about_z(qpos[:, 3:7], batch.around_zero(START_TURN) * ~is_first)
        last = self._played[frame - (~is_first).long()]
        self.plant.reset(ended, qpos, qvel, self._actions.targets(last)[:, self._simulated])
        self._action = where(ended, where(is_first, 0.0, last), self._action)
        self._drift, self._starting = where(ended, 0.0, self._drift), ended


class TrackingTask(BaseTrackingTask):
    """Trains a policy whose graph holds one reference, and looks it up by the time."""

    ppo_config = TRACKING_PPO

    def __init__(
        self, recipe: Recipe, robot: Robot, count: int, backend: Backend, seed: int
    ) -> None:
        assert recipe.reference
        motion = load_motion(recipe, recipe.reference, robot)
        reference = prepare(motion, KinematicModel(robot), recipe.lead_in, recipe.lead_out)
        super().__init__(prepared := PreparedRecipe(recipe, reference), count, backend, seed)
        self._feed_forward = TrackingFeedForward(prepared, self.contract).to(backend.device)
        self._played = self._feed_forward.actions
        self._features = self._batch.zeros(len(self._feed_forward.reflex))
        self.start()

    def exportable(self, network: torch.nn.Module) -> tuple[torch.nn.Module, Tensor]:
        tracker, robot = TrackingPolicy(self._feed_forward, network), self.reference.robot
        if not self._recipe.righting:
            return tracker, self._observation
        down = gravity_in_body(self.reference.pose[0, ORIENTATION]) @ robot.imu_rotation
        samples = self._observation.clone()
        samples[::2, -1] += self._prepared.righting_time
        actions = (self._prepared.righting - robot.home) * (robot.kp > 0)
        return RightingPolicy(tracker, actions, down), samples

    def mirrors(self) -> dict[str, Mirror] | None:
        if not self._recipe.symmetric:
            return None
        seen = observation_mirror(self.reference.kinematics.model, self.contract, history=True)
        return self._mirrors_with(self._feed_forward.mirror(seen))

    def observe(self) -> dict[str, Tensor]:
        plant = self.plant
        senses = plant.senses(None, None, self._action, self._frame[:, None] / RATE)
        senses.start_direction = plant.in_imu_frame(world_x_in_body(plant.base_orientation))
        self._observation = self._observer.observe(plant.noisy(senses), self._starting)
        self._features = features = self._feed_forward.features(self._observation, self._frame)
        return self._groups(features)

    def _action_for(self, output: Tensor) -> Tensor:
        return self._feed_forward.action(output, self._features, self._frame)
