"""The tracking task for a policy that observes its reference: a general tracker.

It learns a library of motions, or from such a tracker's weights a single motion. The policy sees
future frames in place of a clock, and the moments at which it fails are drawn more often.
"""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import array_api_compat.torch as xp
import numpy as np
import torch
from torch import Tensor

from atlas_core.behavior import Behavior
from atlas_core.errors import AtlasError
from atlas_core.files import merged, parse
from atlas_core.robot import Robot
from atlas_core.rotations import in_heading_frame, quaternion_yaw, rotation_matrix
from atlas_learn import RATE
from atlas_learn.envs.batch import concat
from atlas_learn.envs.physics.backend import Backend
from atlas_learn.motion.kinematic_model import KinematicModel
from atlas_learn.rl.checkpoint import read_checkpoint
from atlas_learn.rl.ppo_config import GENERAL_PPO, WARM_GENERAL_PPO
from atlas_learn.tasks.tracking.clips import as_played, joined, load_library, load_motion
from atlas_learn.tasks.tracking.feed_forward import inverse_dynamics_targets
from atlas_learn.tasks.tracking.general_policy import (
    GeneralFeedForward,
    GeneralPolicy,
    observations,
)
from atlas_learn.tasks.tracking.mirroring import check_symmetry
from atlas_learn.tasks.tracking.prepared_recipe import PreparedRecipe
from atlas_learn.tasks.tracking.recipe import Recipe
from atlas_learn.tasks.tracking.reference import TrackingReference
from atlas_learn.tasks.tracking.rewards import TrackingErrors
from atlas_learn.tasks.tracking.task import BaseTrackingTask
from atlas_policy.contract import METADATA_KEY, OF_REFERENCE, Contract
from atlas_policy.graph import Graph
from atlas_policy.library import TRACKER
from atlas_policy.mirror import Mirror
from atlas_policy.observations import ObservationBuilder
from atlas_policy.reference import REFERENCE_KEY, ReferenceFrames
from atlas_policy.terms import Senses

ASSISTED_UPDATES = 650  # at most, or a long run would learn to lean on the force
FITTED_FRAMES, FITTING_EPOCHS, FITTING_BATCH = 20_000, 15, 256
NOT_FROM_A_TRACKER = ("object", "righting", "mirror", "symmetric", "lead_in", "lead_out")


def observes_a_reference(weights: Path) -> bool:
    """Whether an exported policy, or the run in a folder, is of this task's kind."""
    if weights.is_file():
        return f'"term":"{OF_REFERENCE}' in Graph(weights).metadata.get(METADATA_KEY, "")
    saved = read_checkpoint(weights)
    return saved is not None and f'"term":"{OF_REFERENCE}' in saved.contract


class PreparedTracker(PreparedRecipe):
    """A library gives a tracker of the topic `reference`. A single motion is stored in the file."""

    def __init__(self, recipe: Recipe, robot: Robot) -> None:
        kinematics = KinematicModel(robot)
        if unfit := [key for key in NOT_FROM_A_TRACKER if key in recipe.model_fields_set]:
            raise AtlasError(
                f"{unfit[0]}: a general tracker, or a start from one, takes no such key"
            )
        if recipe.reference:
            self.clips = [as_played(load_motion(recipe, recipe.reference, robot), kinematics)]
        else:
            self.clips = load_library(recipe, kinematics)
        super().__init__(recipe, joined(self.clips))
        if recipe.library and recipe.mirrored:
            check_symmetry(robot, self.learned, "mirrored")

    def contract(self) -> Contract:
        changes = {
            "observations": observations(self),
            "base_point": (0.0, 0.0, 0.0),  # so that it senses along the axes of the reference
            "anchor": self.reference.robot.urdf.base,
        }
        streaming = {"reference_stream": True, "duration": None} if self.recipe.library else {}
        return super().contract().model_copy(update=changes | streaming)

    def record(self) -> Behavior:
        if not (recipe := self.recipe).library:
            return super().record()
        file = self.reference.robot.file
        record = {"version": 1, "name": recipe.name, "robot": file.name, **TRACKER}
        record |= {"policy": f"{recipe.name}.onnx"}
        record |= {"description": recipe.description} if recipe.description else {}
        record = merged(record, {"entry": {"configurations": [file.configuration]}})
        return parse(Behavior, merged(record, recipe.behavior), "behavior")

    def metadata(self) -> dict[str, str]:
        if self.recipe.library:
            return {}
        return super().metadata() | {REFERENCE_KEY: frames_of(self.reference).as_text()}


def frames_of(clip: TrackingReference) -> ReferenceFrames:
    """Return a clip as the policy node would hold it."""
    return ReferenceFrames.of_poses(clip.pose, np.arange(len(clip.robot.joints)), RATE)


class GeneralTrackingTask(BaseTrackingTask):
    """Trains one residual policy on all the clips of a recipe."""

    def __init__(
        self, recipe: Recipe, robot: Robot, count: int, backend: Backend, seed: int
    ) -> None:
        self.ppo_config = WARM_GENERAL_PPO if recipe.warm_start else GENERAL_PPO
        super().__init__(prepared := PreparedTracker(recipe, robot), count, backend, seed)
        batch, self._clips = self._batch, prepared.clips
        self._feed_forward = GeneralFeedForward(prepared, self.contract).to(batch.device)
        senses = [frames_of(clip).senses(RATE) for clip in self._clips]
        self._senses = {
            name: batch.constant(np.vstack([each[name] for each in senses]))
            for name in senses[0].keys() & self._observer.senses
        }
        self._window = batch.columns(self.contract.reference_window)
        position, velocity = (
            self._senses[f"reference_joint_{x}"] for x in ("position", "velocity")
        )
        following = (batch.columns(range(len(position))) + 1).minimum(self._last_frame)
        self._played = self._feed_forward.targets(position, velocity)[following]
        self.start()

    def exportable(self, network: torch.nn.Module) -> tuple[torch.nn.Module, Tensor]:
        return GeneralPolicy(self._feed_forward, network), self._observation

    def mirrors(self) -> dict[str, Mirror] | None:
        """With tied weights, each clip teaches its mirror image too."""
        if not (self._recipe.library and self._recipe.mirrored):
            return None
        mirrors = self._mirrors_with(self._feed_forward.mirror())
        return mirrors | {"output": mirrors["action"]}

    def observe(self) -> dict[str, Tensor]:
        plant, frame = self.plant, self._frame
        senses = self._sense(frame, plant.noisy(plant.senses(None, None, self._action, frame)))
        own, wanted = map(rotation_matrix, (plant.base_orientation, self._qpos[frame, 3:7]))
        turn = own.mT @ wanted
        senses.reference_orientation = turn[:, :, :2].flatten(1).repeat(1, len(self._window))
        self._observation = self._observer.observe(senses, self._starting)
        features, self._fixed_action = self._feed_forward(self._observation)
        return self._groups(features)

    def privileged(self, state: TrackingErrors) -> Tensor:
        """Vectors are in the robot's heading frame, as the actor's features are."""
        e, yaw = state, quaternion_yaw(self.plant.base_orientation)
        drift = in_heading_frame(concat(e.drift, e.height), yaw)[:, :2]
        velocity, limbs = in_heading_frame(e.velocity, yaw), in_heading_frame(e.limbs, yaw[:, None])
        return super().privileged(replace(e, drift=drift, velocity=velocity, limbs=limbs))

    def update_curriculum(self, log: Mapping[str, float], progress: float) -> None:
        least = min(self.level + 1 / ASSISTED_UPDATES, 1.0)
        super().update_curriculum(log, progress)
        self.level = max(self.level, least)

    def pretrain(self, network: torch.nn.Module) -> None:
        """Fit the residual to the clips' inverse dynamics, whatever the errors are.

        So the robot bears its weight from the first step, and a stream needs no torques.
        """
        batch, fixed, reference = self._batch, self._feed_forward, self.reference
        chosen = range(0, len(self._clips), 1 + reference.frames // FITTED_FRAMES)
        spans = [reference.starts[i] + np.arange(self._clips[i].frames) for i in chosen]
        frames = batch.columns(np.concatenate(spans))
        targets = np.vstack([inverse_dynamics_targets(self._clips[i]) for i in chosen])
        wanted = batch.constant(targets) - fixed.home * fixed.is_angled - self._played[frames]
        wanted = wanted[:, fixed.learned] * fixed.per_output

        robot = reference.robot
        observer = ObservationBuilder(self.contract, robot, robot.joints, xp, batch.device)
        senses = self._sense(frames, observer.blank_senses(len(frames)))
        features = fixed(observer.observe(senses, True))[0]
        optimizer = torch.optim.Adam(network.parameters(), 1e-3)
        for _ in range(FITTING_EPOCHS):
            features[:, : fixed.feedback_width].normal_(std=0.7)
            for rows in torch.randperm(len(frames), device=batch.device).split(FITTING_BATCH):
                optimizer.zero_grad()
                torch.nn.functional.smooth_l1_loss(network(features[rows]), wanted[rows]).backward()
                optimizer.step()
        optimizer.zero_grad()

    def _action_for(self, output: Tensor) -> Tensor:
        return self._feed_forward.action(output, self._fixed_action)

    def _sense(self, frame: Tensor, senses: Senses) -> Senses:
        """Add the reference's window to the senses. It holds a clip's last frame."""
        frames = (frame[:, None] + self._window).minimum(self._last_frame[frame, None])
        return replace(senses, **{n: rows[frames].flatten(1) for n, rows in self._senses.items()})
