"""Draws a demonstration and its replays, and writes them as episodes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from atlas_core.arrays import Floats
from atlas_core.images import fitted
from atlas_data.dataset.layout import ACTION, STATE
from atlas_data.dataset.recording import SIZE
from atlas_data.dataset.writer import DatasetWriter
from atlas_learn.lbm.demonstration import Trajectory
from atlas_learn.lbm.replays import Counterfactuals, hidden, place_in_image, set_scene
from atlas_learn.lbm.verdicts import IMAGE_STRIDE, THING_IN_IMAGE, VERDICTS, verdicts_label
from atlas_policy.lbm.contract import UNKNOWN
from atlas_sim.appearance import Appearance, AppearanceRandomizer
from atlas_sim.cameras import camera_renderer
from atlas_sim.plant import Plant
from atlas_sim.scenes.placement import loose_things
from atlas_stack.stack import Stack
from atlas_stack.world import plant_for

REPLAY = "replay"  # the source of a counterfactual episode
LOOK_FRAMES = 3  # that share an image when looks vary; the trainer keeps ten a second
ELSEWHERE = 0.3  # the share of the replays without their thing that are in another scene
MISSING = 0.1  # the chance that an image lacks one of the things that the task is not about


@dataclass(frozen=True)
class CollectionSettings:
    """Says where episodes are recorded, with which cameras, and how often they are disturbed."""

    folder: Path
    cameras: Sequence[str]  # all, if empty
    disturbed: float  # the chance of a disturbance, in a task that can recover from one
    joints: Sequence[str] = ()  # patterns of the joints to command, in place of the task's
    appearance: Appearance = "usual"
    outcomes: float = 0.0  # the chance of each kind of replay; above 0, frames get verdicts
    elsewhere: Sequence[str] = ()  # other scenes, for the replays without their thing


class EpisodeRenderer:
    """Renders trajectories after they are simulated, with a new look for each image if asked.

    A model sees one image at a time, so a look need not last.
    """

    def __init__(
        self,
        writer: DatasetWriter,
        stack: Stack,
        into: CollectionSettings,
        rng: np.random.Generator,
    ) -> None:
        self._writer, self._stack, self._into, self._rng = writer, stack, into, rng
        self._stride = 1 if into.appearance == "usual" else LOOK_FRAMES
        self._looks = AppearanceRandomizer(into.appearance, rng)
        self._plant = plant_for(stack.robot, stack.options, edit_spec=self._looks.add_assets)
        self._replays = Counterfactuals(self._plant, list(into.cameras), rng)

    def write(self, taken: Trajectory, thing: str, prompt: str, **labels: str) -> int:
        """Write a demonstration, and after a success perhaps its replays. Returns its index."""
        into, rng, ours = self._into, self._rng, (self._plant, self._looks)
        outcome = "failure" if taken.failure else "success"
        index = self._write(taken, thing, prompt, *ours, "scripted", outcome, labels)
        is_failed, is_absent = rng.random(2) < (0 if taken.failure else into.outcomes)
        if is_failed and (replay := self._replays.failed(taken, thing)):
            self._write(replay, thing, prompt, *ours, REPLAY, "failure", labels)
        if is_absent:
            other = self._other_scene() if into.elsewhere and rng.random() < ELSEWHERE else None
            if replay := self._replays.absent(taken, thing, other[0] if other else None):
                self._write(replay, thing, prompt, *other or ours, REPLAY, "failure", labels)
        return index

    def _sighting(self, plant: Plant, thing: str) -> dict[str, Floats]:
        row = np.full((len(self._into.cameras), 2), float(UNKNOWN))
        if plant is self._plant:  # in another scene, the same name is another thing
            set_scene(plant, plant.data.qpos)  # the look has moved the cameras
            for i, camera in enumerate(self._into.cameras):
                if (place := place_in_image(plant, camera, thing)) is not None:
                    row[i] = place
        return {THING_IN_IMAGE: row.ravel()}

    def _other_scene(self) -> tuple[Plant, AppearanceRandomizer]:
        rng, looks = self._rng, AppearanceRandomizer(self._into.appearance, self._rng)
        options = replace(self._stack.options, task="", scene=str(rng.choice(self._into.elsewhere)))
        seed = int(rng.integers(2**31))
        return plant_for(self._stack.robot, options, seed, looks.add_assets), looks

    def _write(
        self,
        taken: Trajectory,
        thing: str,
        prompt: str,
        plant: Plant,
        looks: AppearanceRandomizer,
        source: str,
        outcome: str,
        labels: dict[str, str],
    ) -> int:
        cameras, into = plant.robot.file.cameras, self._into
        others = [
            address
            for name, address in loose_things(plant.model, plant.robot).items()
            if name != thing
        ]
        episode = self._writer.begin(prompt)
        for frame, scene in enumerate(taken.scenes):
            if frame % self._stride == 0:
                set_scene(plant, scene)
                looks.draw(plant)
                missing = [
                    each for each in others if into.outcomes and self._rng.random() < MISSING
                ]
                render, qpos = camera_renderer().render, hidden(scene, missing)
                images = {
                    name: fitted(render(plant.model, name, cameras[name].size, qpos), SIZE)
                    for name in into.cameras
                }
                seen = self._sighting(plant, thing) if into.outcomes else {}
            episode.add({STATE: taken.states[frame], ACTION: taken.actions[frame]} | seen, images)
        looks.restore()  # or the last image's clutter would decide what a replay can show
        if self._stride > 1:
            labels = labels | {IMAGE_STRIDE: str(self._stride)}
        if into.outcomes:
            labels = labels | {VERDICTS: verdicts_label(taken.verdicts)}
        return episode.keep(source, outcome, **labels)
