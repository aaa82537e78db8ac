"""A dataset's usable episodes, in a robot's own names and units."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from atlas_core.arrays import Floats, Pixels
from atlas_core.errors import AtlasError, naming, unknown
from atlas_core.msgs.command_columns import Columns
from atlas_core.msgs.task_command import robot_type
from atlas_core.robot import Robot
from atlas_data.dataset.layout import ACTION, STATE
from atlas_data.dataset.reader import Dataset
from atlas_learn.lbm.verdicts import (
    THING_IN_IMAGE,
    VERDICTS,
    image_columns,
    image_stride,
    verdicts_of,
)
from atlas_policy.lbm.contract import MAX_RATE, MIN_RATE, UNKNOWN, Embodiment
from atlas_policy.lbm.mapping import ColumnMap, MappingFile
from atlas_policy.lbm.text import normalise_prompt


class UsableEpisodes:
    """A dataset without its rejected episodes, and without failed ones that nobody accepted.

    A failed one stays if it has verdicts, which teach a model what failure looks like.
    """

    def __init__(
        self,
        folder: Path,
        robot: Robot | None = None,
        mapping: MappingFile | None = None,
        held_out: Sequence[str] = (),
    ) -> None:
        """The dataset is taken for `robot`'s, if one is given, whatever robot it names.

        `held_out` are prompts that no episode has, and that a model of it is to take all the same.
        """
        self.dataset = dataset = Dataset(folder)
        self.folder = folder
        if not MIN_RATE <= dataset.fps <= MAX_RATE:
            rates = f"{MIN_RATE} to {MAX_RATE}"
            raise AtlasError(f"{folder}: recorded at {dataset.fps:g} Hz; an LBM runs at {rates}")
        shown = [episode for episode in dataset.episodes if episode.is_usable]
        if not shown:
            raise AtlasError(f"{folder}: it has no episode that is neither rejected nor failed")
        judged = [e for e in dataset.episodes if VERDICTS in e.labels and not e.rejected]
        self.episodes = shown + [episode for episode in judged if not episode.is_usable]
        with naming(folder):
            for episode in self.episodes:
                verdicts_of(episode)
                image_stride(episode)
        self.prompts = {normalise_prompt(text) for text in (*held_out, *(e.prompt for e in shown))}
        longest = max((episode.length for episode in judged), default=0) / dataset.fps
        with_verdicts = (*held_out, *(episode.prompt for episode in judged)) if judged else ()
        self.judged = dict.fromkeys(map(normalise_prompt, with_verdicts), longest)  # s
        with naming(f"{mapping.path} does not fit {folder}" if mapping else folder):
            self._state, self._action, self._cameras = _maps(dataset, mapping)
        columns = Columns(self._action.names)
        measured = [name for name in columns.joints if name in self._state.names]
        fingers = robot.finger_joints if robot else ()
        self.embodiment = Embodiment(
            robot_type=robot_type(robot) if robot else dataset.robot_type,
            cameras=tuple(self._cameras),
            state=self._state.names,
            action=self._action.names,
            rate=dataset.fps,
            relative=() if columns.poses else tuple(n for n in measured if n not in fingers),
        )

    def rows(self, index: int) -> tuple[Floats, Floats]:
        """Read an episode's states and actions, which must be finite."""
        columns = self.dataset.columns(index)
        state, action = self._state.to_ours(columns), self._action.to_ours(columns)
        if not (np.isfinite(state).all() and np.isfinite(action).all()):
            raise AtlasError(f"{self.folder}: episode {index} is not finite; reject it")
        return state.astype(np.float32), action.astype(np.float32)

    def sightings(self, index: int, cameras: Sequence[str]) -> Floats:
        """By frame and camera, where the task's thing is in the image, as far as it is recorded."""
        columns = self.dataset.vectors.get(THING_IN_IMAGE, ())
        wanted = image_columns([self._cameras.get(camera, "") for camera in cameras])
        found = np.full((self.dataset.episodes[index].length, len(wanted)), UNKNOWN, np.float32)
        if known := [i for i, name in enumerate(wanted) if name in columns]:
            stored = self.dataset.columns(index)[THING_IN_IMAGE]
            found[:, known] = stored[:, [columns.index(wanted[i]) for i in known]]
        return found.reshape(len(found), -1, 2)

    def frames(self, index: int, camera: str) -> Iterator[Pixels]:
        """An episode's images from one of the embodiment's cameras."""
        return self.dataset.frames(index, self._cameras[camera])


def _maps(
    dataset: Dataset, mapping: MappingFile | None
) -> tuple[ColumnMap, ColumnMap, dict[str, str]]:
    """The maps of the state and the action, and the dataset's camera for each of ours."""
    if mapping is None:
        if missing := {STATE, ACTION} - dataset.vectors.keys():
            raise AtlasError(f"it has no feature '{min(missing)}'; name another with --mapping")
        state, action = (ColumnMap.identity(key, dataset.vectors[key]) for key in (STATE, ACTION))
        return state, action, {name: name for name in dataset.cameras}
    names, cameras = {key: name for name, key in dataset.camera_keys.items()}, dict[str, str]()
    for path, ours in mapping.camera_keys.items():
        if (key := ".".join(path)) not in names:
            raise AtlasError(unknown("camera", key, names))
        if cameras.setdefault(ours, names[key]) != names[key]:
            raise AtlasError(f"two of its cameras are '{ours}'")
    state, action = (
        ColumnMap(each).ordered_as(dataset.vectors) for each in (mapping.state, mapping.action)
    )
    return state, action, cameras
