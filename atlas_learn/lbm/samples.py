"""Batches from a weighted mix of datasets. Only a pool of episodes is in memory at a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from atlas_core.arrays import Floats, Pixels
from atlas_core.errors import AtlasError
from atlas_core.images import fitted
from atlas_core.topics import FRAME_RATE
from atlas_data.dataset.reader import Dataset
from atlas_policy.lbm.contract import HORIZON, Embodiment
from atlas_policy.lbm.features import Features
from atlas_policy.lbm.text import tidy

STATE, ACTION = "observation.state", "action"
POOL_BYTES = 4 * 1024**3  # for all datasets together
TURNOVER = 2  # samples for each frame of an episode before another takes its place in a full pool
LAST_STEPS = 6  # of an episode, at which it counts as finished
MIN_SCALE = 0.03  # m or rad; a feature that hardly varies must not be blown up
SURVEYED = 2000  # chunks of each dataset, for the statistics


@dataclass(frozen=True)
class Loaded:
    prompt: str
    state: Floats
    action: Floats
    images: Pixels  # frame, camera, and then as usual


class Source:
    """One dataset, without its rejected and failed episodes."""

    def __init__(self, folder: Path) -> None:
        self.dataset = dataset = Dataset(folder)
        if dataset.fps != FRAME_RATE:
            raise AtlasError(f"{folder}: recorded at {dataset.fps:g} Hz, not at {FRAME_RATE}")
        if missing := {STATE, ACTION} - dataset.vectors.keys():
            raise AtlasError(f"{folder}: it has no feature '{min(missing)}'")
        self.episodes = [
            episode
            for episode in dataset.episodes
            if episode.length and not episode.rejected and episode.outcome != "failure"
        ]
        if not self.episodes:
            raise AtlasError(f"{folder}: it has no episode that is neither rejected nor failed")
        self.embodiment = Embodiment(
            robot_type=dataset.robot_type,
            cameras=tuple(dataset.cameras),
            state=tuple(dataset.vectors[STATE]),
            action=tuple(dataset.vectors[ACTION]),
        )
        self._folder, self._pool, self._queue = folder, list[Loaded](), list[int]()
        self._drawn = 0

    def rows(self, index: int) -> tuple[Floats, Floats]:
        columns = self.dataset.columns(index)
        if not (np.isfinite(columns[STATE]).all() and np.isfinite(columns[ACTION]).all()):
            raise AtlasError(f"{self._folder}: episode {index} is not finite; reject it")
        return columns[STATE], columns[ACTION]

    def draw(
        self, rng: np.random.Generator, cameras: Sequence[str], size: tuple[int, int], room: float
    ) -> Loaded:
        """The pool grows by an episode a draw until it has all, or `room` bytes, and then turns."""
        pool, self._drawn = self._pool, self._drawn + 1
        if len(pool) < len(self.episodes):
            if sum(loaded.images.nbytes for loaded in pool) < room:
                pool.append(self._load(rng, cameras, size))
                return pool[-1]
            if self._drawn > TURNOVER * len(pool[0].state):
                pool[:], self._drawn = [*pool[1:], self._load(rng, cameras, size)], 0
        return pool[rng.integers(len(pool))]

    def _load(
        self, rng: np.random.Generator, cameras: Sequence[str], size: tuple[int, int]
    ) -> Loaded:
        self._queue = self._queue or rng.permutation(len(self.episodes)).tolist()
        episode = self.episodes[self._queue.pop()]
        state, action = self.rows(episode.index)
        images = np.zeros((len(state), len(cameras), *size, 3), np.uint8)
        for camera in self.dataset.cameras:
            frames = [fitted(frame, size) for frame in self.dataset.frames(episode.index, camera)]
            if len(frames) != len(state):
                raise AtlasError(f"{self._folder}: episode {episode.index} lacks frames; reject it")
            images[:, cameras.index(camera)] = frames
        return Loaded(tidy(episode.prompt), state, action, images)


class Mix:
    def __init__(
        self,
        weighted: Sequence[tuple[Path, float]],
        size: tuple[int, int],
        encode: Callable[[str], Floats],
    ) -> None:
        self._sources, self._size = [Source(folder) for folder, _ in weighted], size
        self._shares = np.array([weight for _, weight in weighted]) / sum(w for _, w in weighted)
        self.embodiments = tuple(dict.fromkeys(source.embodiment for source in self._sources))
        self.cameras = list(dict.fromkeys(n for each in self.embodiments for n in each.cameras))
        if not self.cameras:
            raise AtlasError("none of the datasets has a camera")
        self._features = [Features(s.embodiment, self.embodiments) for s in self._sources]
        prompts = {tidy(e.prompt) for source in self._sources for e in source.episodes}
        self.prompts = {prompt: encode(prompt) for prompt in sorted(prompts)}
        self.episodes = sum(len(source.episodes) for source in self._sources)

    def batch(self, rng: np.random.Generator, count: int) -> dict[str, np.ndarray]:
        samples = []
        for i in rng.choice(len(self._sources), count, p=self._shares):
            room = POOL_BYTES / len(self._sources)
            loaded = self._sources[i].draw(rng, self.cameras, self._size, room)
            frame = int(rng.integers(len(loaded.state)))
            sample = _sample(self._features[i], loaded.state, loaded.action, frame)
            text = self.prompts[loaded.prompt].astype(np.float32)
            samples.append(sample | {"images": loaded.images[frame], "text": text})
        return {name: np.stack([sample[name] for sample in samples]) for name in samples[0]}

    def statistics(self) -> dict[str, Floats]:
        """Of the features as the model sees them, each over the datasets that have it."""
        rng, samples = np.random.default_rng(0), []
        for source, features in zip(self._sources, self._features, strict=True):
            chosen = rng.permutation(len(source.episodes))[: SURVEYED // 10]
            for episode in (source.episodes[i] for i in chosen):
                state, action = source.rows(episode.index)
                frames = rng.permutation(len(state))[: SURVEYED // len(chosen)]
                samples += [_sample(features, state, action, frame) for frame in frames]
        found = {}
        for name, key in (("state", "state"), ("action", "actions")):
            values = np.array([np.where(s[f"{name}_mask"], s[key], np.nan) for s in samples])
            found[f"{name}_mean"] = np.nanmean(values, axis=0)
            found[f"{name}_scale"] = np.maximum(np.nanstd(values, axis=0), MIN_SCALE)
        found["action_scale"][:, -1] = 0.5  # `finished` is rare in a chunk's first steps
        return found


def _sample(features: Features, state: Floats, action: Floats, frame: int) -> dict[str, np.ndarray]:
    steps = frame + np.arange(HORIZON)
    commands = action[np.minimum(steps, len(action) - 1)]
    finished = (steps >= len(action) - LAST_STEPS).astype(float)
    return {
        "state": features.of_state(state[frame]),
        "actions": features.of_actions(commands, finished, state[frame]),
        "state_mask": features.state_mask,
        "action_mask": features.action_mask,
    }
