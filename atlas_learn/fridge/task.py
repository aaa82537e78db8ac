"""The fridge task: episodes along the lift and back, disturbances and the curriculum."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import array_api_compat.torch as xp
import numpy as np
import torch
from atlas_learn.batch_plant import BatchPlant
from atlas_learn.fridge.errands import Errands
from atlas_learn.fridge.holds import GRASP, HOLD_MIRROR, HoldMeter, privileged_hold
from atlas_learn.fridge.lift import GRIPPED, Lift
from atlas_learn.fridge.network import CUES, Carrier, Guide, Specialists
from atlas_learn.physics.backend import Backend
from atlas_learn.randomisation import Randomisation
from atlas_learn.rewards import total, weighted
from atlas_learn.steered.meter import STRIDE_MIRROR, StrideMeter, privileged_stride
from atlas_learn.steered.stride import Stride, velocity_error
from atlas_learn.symmetry import SCALAR, Mirror, joint_mirror, observation_mirror
from atlas_learn.task import PER_MINUTE, Step, Task, Tuning
from atlas_learn.training_model import Cut
from atlas_learn.walk import WALK
from atlas_learn.worlds import pick, side_by_side
from torch import Tensor

from atlas_core.errors import AtlasError
from atlas_core.files import write_yaml
from atlas_core.robot import Robot
from atlas_core.rotations import quaternion_yaw, rotate_about_z, rotation_matrix
from atlas_learn import RATE
from atlas_learn.fridge import interface, rewards
from atlas_policy.actions import Actions
from atlas_policy.observations import ObservationBuilder
from atlas_sim.scenes.fridge import FRIDGE

# Weak motors, soft gains and a slippery grip teach what a heavier fridge would.
RANGES = Randomisation(floor_friction=(0.5, 1.2), torque_scale=(0.74, 1.0), gain_scale=(0.8, 1.12))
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


class FridgeTask(Task):
    name = interface.NAME
    tuning = Tuning(
        exploration=0.22,
        entropy=0.0,
        kl=0.014,
        discount=0.988,
        epochs=3,
        batches=4,
        critic_head_start=15,
    )

    def __init__(self, robot: Robot, count: int, backend: Backend, seed: int) -> None:
        if robot.file.configuration != WALK.configuration:
            raise AtlasError(f"{robot.path}: '{self.name}' needs the configuration biped")
        self._robot = robot = interface.with_own_gains(robot)
        self.lift = lift = Lift.of(robot)
        self.level = 0.5
        self._walker = walker = WALK.contract(robot, round(lift.pose[0, 2], 3), RANGES)
        self.contract = interface.fridge_contract(robot, walker)
        self._learned = [*walker.watched, *walker.driven]
        self.actions = len(self._learned)
        cut = Cut(self._learned, lift.pose[-1, 7:], robot.file.feet, box=SLIPPERY, grasp=GRASP)
        self.plant = plant = BatchPlant(robot, cut, RANGES, count, backend, seed)
        self._worlds = worlds = plant.worlds
        self._guide = Guide(self.contract, walker, robot, lift).to(worlds.device)
        self._observer = ObservationBuilder(self.contract, robot, plant.joints, xp, worlds.device)
        self._actions = Actions(self.contract, xp, worlds.device)
        self.errands = Errands(lift.frames, self.contract.commands, worlds)
        self._strides = StrideMeter(plant, robot, walker.driven)
        self._holds = HoldMeter(plant, robot, lift, self.errands)

        simulated = robot.indices(plant.joints)
        self._simulated = worlds.columns(simulated)
        self._is_leg = worlds.constant(np.isin(plant.joints, walker.driven))
        self._qpos = worlds.constant(
            np.hstack([lift.pose[:, np.r_[:7, 7 + simulated]], lift.fridge])
        )
        self._targets = worlds.constant(lift.targets - robot.home) / walker.joints[0].scale
        self._standing = worlds.zeros(1) + walker.commands.height[1]
        self._action, self._outputs = worlds.zeros(len(robot.joints)), worlds.zeros(3, self.actions)
        self._clock, self._starting = worlds.zeros(), worlds.every()
        self._tug = worlds.zeros()
        self._truth = torch.zeros_like(self._privileged(*self._measure()))
        self._renew(worlds.every())

    def network(self, inputs: int, outputs: int) -> torch.nn.Module:
        joints = [self.contract.joints[i] for i in self._robot.indices(self._learned)]
        learned = self.contract.model_copy(update={"joints": joints})
        return Specialists(inputs, learned, list(self.tuning.hidden))

    def exportable(self, network: torch.nn.Module) -> tuple[torch.nn.Module, Tensor]:
        return Carrier(self._guide, network, self.lift, self.contract), self._observation

    def write_record(self, policy: Path) -> Path:
        path = policy.with_suffix(".yaml")
        write_yaml(path, interface.fridge_record(self._robot, (self.lift.frames - 1) / RATE))
        return path

    def mirrors(self) -> dict[str, Mirror]:
        """The mirror image of a lift turns its torso the other way round."""
        model, walker = self.plant.model, self._walker
        upper = joint_mirror(model, list(walker.watched))
        walkers = observation_mirror(model, walker, history=True)
        actor = Mirror.joined([*[SCALAR] * CUES, upper, upper, walkers])
        return {
            "actor": actor,
            "critic": Mirror.joined([actor, STRIDE_MIRROR, HOLD_MIRROR, *[SCALAR] * 5]),
            "action": joint_mirror(model, self._learned),
        }

    def observe(self) -> dict[str, Tensor]:
        plant, errands = self.plant, self.errands
        senses = plant.senses(errands.velocity, self._standing, self._action, self._clock[:, None])
        senses.lift_phase = side_by_side(errands.frame / RATE, errands.direction)
        self._observation = self._observer.observe(plant.noisy(senses), self._starting)
        features = self._guide.features(self._observation)
        payload = (plant.payload * ~errands.empty - 27) / 8
        hidden = payload, plant.friction, plant.delay / 2, 4 * (plant.box_friction - 1)
        return {
            "actor": features,
            "critic": side_by_side(features, self._truth, *hidden, self._tug / 30),
        }

    def step(self, output: Tensor) -> Step:
        errands = self.errands
        self._action = self._guide.action(output, self._observation)
        self._outputs = torch.cat([output[:, None], self._outputs[:, :2]], dim=1)
        self._outputs = pick(self._starting, output[:, None], self._outputs)
        diverged = self.plant.step(self._actions.targets(self._action)[:, self._simulated])
        self._clock = self._clock + 1 / RATE
        errands.advance()
        s, h = self._measure()

        terms = weighted(WALK.rewards | WALK.polish, s) | weighted(rewards.REWARDS, h)
        earned = REWARD_SCALE * total(terms)
        fell, lost = (s.gravity[:, 2] > -0.75) | (s.height_error < -0.25), rewards.is_lost(h)
        failed, at_top = fell | lost, errands.direction == 0
        log = terms | {
            "task/failures_per_minute": PER_MINUTE * failed,
            "task/lifting": PER_MINUTE * (failed & (errands.direction > 0)),
            "task/carrying": PER_MINUTE * (failed & at_top),
            "task/setting_down": PER_MINUTE * (failed & (errands.direction < 0)),
            "task/set_downs_per_minute": PER_MINUTE * errands.finished,
            "task/shallowness": h.shallowness,
            "task/bump": PER_MINUTE * rewards.bump(h),
            "task/velocity_error": velocity_error(s),
        }
        reward = pick(failed, -FAILURE_PENALTY, earned - BUMP_PENALTY * rewards.bump(h))
        step = Step(reward, failed, errands.finished, log).without(diverged)
        self._truth = pick(step.ended, 0.0, self._privileged(s, h))
        self._disturb(h)
        self._renew(step.ended)
        return step

    def promote(self, log: Mapping[str, float], progress: float) -> None:
        if log["task/failures_per_minute"] < 3.0:
            self.level = min(1.0, self.level + 0.006)

    def headline(self, log: Mapping[str, float]) -> str:
        stages = ", ".join(
            f"{log[f'task/{stage}']:.1f} {stage.replace('_', ' ')}"
            for stage in ("lifting", "carrying", "setting_down")
        )
        return f"level {self.level:.2f}  failures/min: {stages}"

    def _measure(self) -> tuple[Stride, rewards.Hold]:
        """The stride is relative to the animation, whose own motion is no error."""
        errands, goal = self.errands, self._qpos[self.errands.frame]
        centre = self._holds.centre_of_mass()
        s = self._strides.measure(errands.velocity, goal[:, 2], self._clock, self._outputs, centre)
        squatting = self._holds.is_squatting()
        hidden = "velocity", "smooth_velocity", "climb", "joint_velocity"
        s = replace(
            s,
            gravity=(rotation_matrix(goal[:, 3:7]) @ s.gravity[..., None])[..., 0],
            spin=pick(squatting, 0.3 * s.spin, s.spin),
            **{name: pick(squatting, 0.0, getattr(s, name)) for name in hidden},
        )
        upper_output = self._outputs[:, 0, : len(self._walker.watched)]
        return s, self._holds.measure(s, upper_output, self._starting)

    def _privileged(self, s: Stride, h: rewards.Hold) -> Tensor:
        return side_by_side(privileged_stride(s), privileged_hold(h))

    def _disturb(self, h: rewards.Hold) -> None:
        plant, worlds, chance = self.plant, self._worlds, 1 / (RATE * PUSH_TIME)
        speed = self.level * pick(self._holds.is_squatting(), SQUAT_PUSH, worlds.zeros() + PUSH)
        plant.push(worlds.chance(chance), speed, self.level * PUSH_SPIN)
        knocked = worlds.chance(chance) & h.squeezing
        plant.push(knocked, self.level * FRIDGE_PUSH, self.level * PUSH_SPIN, plant.model.nv - 6)
        self._tug = pick(worlds.chance(1 / (RATE * TUG_TIME)), worlds.around_zero(TUG), self._tug)
        tug = (
            self.level * self._tug * (h.squeezing & ~h.carrying) / plant.qpos[:, -5].clamp(min=0.3)
        )
        yaw = quaternion_yaw(plant.base_orientation)
        force = side_by_side(tug * yaw.cos(), tug * yaw.sin())
        plant.force[:, -6:-4] = plant.force[:, -6:-4].lerp(force, 0.1)
        plant.kick[:, -2] += worlds.around_zero(self.level * PIVOT) * (knocked & h.carrying)

    def _renew(self, ended: Tensor) -> None:
        worlds, plant, errands = self._worlds, self.plant, self.errands
        errands.renew(ended)
        qpos, held = self._qpos[errands.frame], errands.frame >= round(RATE * GRIPPED)
        scatter = worlds.around_zero(SCATTER, len(plant.joints)) * self._is_leg
        qpos[:, 7:-7] += pick(held, 0.3 * scatter, scatter)
        qpos[:, 2] += DROP
        # A held fridge must stay out of the chest and the floor, whatever its size.
        depth, _, height = self._holds.growth.unbind(dim=1)
        along = pick(
            held, -depth / 2 - worlds.uniform(0.01, 0.035), worlds.around_zero(FRIDGE.shift)
        )
        offset = side_by_side(along, worlds.around_zero(FRIDGE.shift) * ~held, height / 2)
        qpos[:, -7:-4] += (rotation_matrix(qpos[:, -4:]) @ offset[..., None])[..., 0]
        qpos[:, -5] += 0.012 * held
        qpos[:, -7] -= OUT_OF_REACH * errands.empty
        qpos[:, -4:] = rotate_about_z(qpos[:, -4:], worlds.around_zero(FRIDGE.turn) * ~held)
        action = self._targets[errands.frame]
        targets = self._actions.targets(action)[:, self._simulated]
        plant.reset(ended, qpos, torch.zeros_like(plant.qvel), targets)
        self._action = pick(ended, action, self._action)
        self._clock = pick(ended, worlds.uniform(0, WALK.period), self._clock)
        self._starting = ended
        self._strides.renew(ended)
