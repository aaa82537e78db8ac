"""Rehearsal: an animation's keys are played open loop as PD targets in simulation.

The motion that results is physically feasible by construction.
"""

from dataclasses import dataclass, replace

import numpy as np
import torch

from atlas_core.arrays import Floats, Mask
from atlas_core.errors import AtlasError
from atlas_data.motion import Motion
from atlas_data.motion.animation import Animation
from atlas_learn.envs.batch_plant import BatchPlant
from atlas_learn.envs.domain_randomization import DomainRandomization
from atlas_learn.envs.physics.backend import Backend
from atlas_learn.envs.training_model import ModelConfig
from atlas_learn.motion.editing import with_contacts
from atlas_learn.motion.geometry import from_angles, to_quaternions
from atlas_learn.motion.keyframes.poses import written_poses
from atlas_learn.motion.kinematic_model import KinematicModel
from atlas_learn.motion.signals import derivative, sample_times, spline

MAX_DURATION = 30.0  # s
# Fixed dynamics, within the ranges that training draws from.
TYPICAL = DomainRandomization(
    mass_scale=(1, 1),
    mass_shift=(0, 0),
    floor_friction=(0.7, 0.7),
    gain_scale=(1, 1),
    torque_scale=(0.9, 0.9),
    damping_scale=(1.5, 1.5),
    latency=(0.005, 0.005),
)


@dataclass(frozen=True)
class RehearsalRollouts:
    """A batch of simulated rehearsals. Arrays are indexed by rollout, and then by frame."""

    configurations: Floats  # of the kinematic model
    targets: Floats  # of `robot.joints`: a position, or a velocity where kp is 0
    on_floor: Mask  # by link of `Rehearsal.links`
    diverged: Mask  # one for each rollout


class Rehearsal:
    """A batch of simulations that play variants of one animation from its first key."""

    def __init__(self, animation: Animation, kinematics: KinematicModel, rollouts: int = 1) -> None:
        robot, self.kinematics = kinematics.robot, kinematics
        self.key_times = np.array([key.time for key in animation.keys]) - animation.keys[0].time
        if not kinematics.floating or any(key.object for key in animation.keys):
            raise AtlasError("rehearsed: it is for a floating robot, without an object")
        if self.key_times[-1] > MAX_DURATION:
            raise AtlasError(f"rehearsed: it may last {MAX_DURATION:g} s at most")
        self.poses, self.links = written_poses(animation, robot), kinematics.solid_links
        named = robot.matching(name for key in animation.keys[1:] for name in key.joints)
        varies = np.ptp(self.poses, axis=0) > 0
        moving = {*robot.leg_joints, *named, *np.array(robot.joints)[varies]}
        model = ModelConfig(moving, self.poses[0], self.links)
        self._plant = BatchPlant(robot, model, TYPICAL, rollouts, Backend.choose("cpu", 1), 0)
        self._simulated = robot.indices(self._plant.joints)
        self._columns = np.r_[:7, kinematics.qpos_of[self._simulated]]

        self._start = kinematics.home.copy()
        self._start[kinematics.qpos_of] = self.poses[0] * (robot.kp > 0)
        angles = animation.figures(animation.keys[0].base, np.zeros(6))[None, 3:]
        self._start[3:7] = to_quaternions(from_angles(angles))[0]
        kinematics.set_qpos(self._start)
        self._start[2] -= min(kinematics.height(kinematics.body(link)) for link in self.links)

    def play(self, poses: Floats) -> RehearsalRollouts:
        """Simulate one rollout for each entry of `poses`, which is shaped like `self.poses`."""
        plant, robot, rollouts = self._plant, self.kinematics.robot, len(poses)
        times = sample_times(self.key_times[-1])
        curves = np.array([spline(self.key_times, each, times) for each in poses])
        # Aiming ahead keeps a drive's damping from braking it.
        lead = (robot.kp > 0) * robot.kd / np.maximum(robot.kp, 1.0)
        targets = curves + lead * np.array([derivative(curve) for curve in curves])
        sent = torch.tensor(targets[..., self._simulated], dtype=torch.float32)
        start = torch.tensor(self._start[self._columns], dtype=torch.float32).repeat(rollouts, 1)
        plant.reset(plant.batch.all_rows(), start, torch.zeros_like(plant.qvel), sent[:, 0])

        configurations = np.tile(self._start, (rollouts, len(times), 1))
        on_floor = np.zeros((rollouts, len(times), len(self.links)), bool)
        diverged = np.zeros(rollouts, bool)
        for frame in range(1, len(times)):
            diverged |= plant.step(sent[:, frame - 1]).numpy()
            configurations[:, frame, self._columns] = plant.qpos.numpy()
            on_floor[:, frame] = plant.contacts.numpy() > 0
        configurations[diverged] = self._start
        return RehearsalRollouts(configurations, targets, on_floor, diverged)


def rehearse(animation: Animation, kinematics: KinematicModel) -> Motion:
    """Simulate an animation as it is written, and return the motion with its PD targets."""
    rehearsal = Rehearsal(animation, kinematics)
    rollouts = rehearsal.play(rehearsal.poses[None])
    if rollouts.diverged[0]:
        raise AtlasError("rehearsed: the simulation diverged; move the joints less suddenly")
    motion = with_contacts(kinematics.motion(rollouts.configurations[0], {}), kinematics)
    return replace(motion, joint_target=rollouts.targets[0])
