"""Loads training batches from a weighted mix of datasets.

A dataset that exceeds its share of memory is streamed through a rotating pool of episodes.
"""

import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from atlas_core.arrays import Floats, Indices
from atlas_core.errors import AtlasError
from atlas_core.images import fitted
from atlas_learn.lbm.episodes import UsableEpisodes
from atlas_learn.lbm.verdicts import image_stride, imitated, verdicts_of
from atlas_policy.lbm.contract import HORIZON, Embodiment
from atlas_policy.lbm.features import FeatureCodec
from atlas_policy.lbm.text import normalise_prompt

KEPT_RATE = 10  # Hz of the frames that are kept, since neighbours teach much the same
TURNOVER = 6  # samples for each kept frame of an episode before another takes its place
MAX_SHIFT = 4  # pixels by which images are moved, so that the encoder's cells fall anywhere
MIN_SCALE = 0.05  # m or rad; a feature that hardly varies must not be blown up
MAX_REACH = 0.2  # m; as a position's scale, since a grasp needs centimetres however far it walks
MAX_TURN = 0.5  # rad likewise, for a joint's offset
POSITION_WEIGHT = 4.0  # the weight of a position in the loss, beside 1 for anything else
STATISTICS_SAMPLES, STATISTICS_IN_ALL = 2000, 10_000  # chunks of each dataset, and of them all
ENDING = 0.2  # s before an episode's end, from which it counts as finished
PAUSE, STILL = 1 / 3, 0.03  # s in which no position moves faster than this, in m/s or rad/s


@dataclass(frozen=True)
class LoadedEpisode:
    """An episode in memory, decoded into training samples."""

    prompt: str
    samples: dict[str, np.ndarray]  # a row for each frame that is kept

    def __len__(self) -> int:
        return len(self.samples["state"])

    @cached_property
    def size(self) -> int:
        return sum(rows.nbytes for rows in self.samples.values())


class EpisodePool:
    """Keeps as many of one dataset's episodes in memory as fit in `room` bytes."""

    def __init__(
        self,
        source: UsableEpisodes,
        features: FeatureCodec,
        cameras: Sequence[str],
        size: tuple[int, int],
        room: float,
    ) -> None:
        self.source, self.features, self._episodes = source, features, source.episodes
        self._cameras, self._size, self._room = cameras, size, room
        self._loaded, self._queue, self._drawn = list[LoadedEpisode](), list[int](), 0
        self._longest = 0  # of the episodes that have been loaded, in samples

    def keep_part(self, part: int, parts: int) -> float:
        """Keep only every `parts`th episode, and return their share of the frames."""
        self._loaded, self._queue = [], []
        self._episodes, self._room = self._episodes[part::parts], self._room / parts
        return sum(e.length for e in self._episodes) / sum(e.length for e in self.source.episodes)

    def draw(self, rng: np.random.Generator) -> LoadedEpisode:
        """Pick an episode by length. Each draw loads one until the pool is full and rotates."""
        loaded, self._drawn = self._loaded, self._drawn + 1
        if len(loaded) < len(self._episodes):
            if sum(each.size for each in loaded) < self._room:
                loaded.append(self._load(rng))
                return loaded[-1]
            if self._drawn > TURNOVER * len(loaded[0]):
                loaded[:], self._drawn = [*loaded[1:], self._load(rng)], 0
        while len(drawn := loaded[rng.integers(len(loaded))]) < rng.random() * self._longest:
            pass
        return drawn

    def _load(self, rng: np.random.Generator) -> LoadedEpisode:
        source, stride = self.source, max(round(self.features.rate / KEPT_RATE), 1)
        self._queue = self._queue or rng.permutation(len(self._episodes)).tolist()
        episode = self._episodes[self._queue.pop()]
        state, action = source.rows(episode.index)
        kept = np.unique(np.r_[0, np.arange(rng.integers(stride), len(state), stride)])
        if image_stride(episode) > 1:
            kept = np.arange(0, len(state), image_stride(episode))
        self._longest = max(self._longest, len(kept))
        images = np.zeros((len(kept), len(self._cameras), *self._size, 3), np.uint8)
        for camera in source.embodiment.cameras:
            count, wanted, pictures = 0, set(kept.tolist()), []
            for count, frame in enumerate(source.frames(episode.index, camera), 1):
                if count - 1 in wanted:
                    pictures.append(fitted(frame, self._size))
            if count != len(state):
                raise AtlasError(
                    f"{source.folder}: episode {episode.index} lacks frames; reject it"
                )
            images[:, self._cameras.index(camera)] = pictures
        samples = training_samples(self.features, state, action, kept) | {"images": images}
        samples["action_mask"] *= imitated(episode)[kept, None]
        samples["verdict"] = verdicts_of(episode)[kept]
        samples["sighting"] = source.sightings(episode.index, self._cameras)[kept]
        return LoadedEpisode(normalise_prompt(episode.prompt), samples)


class DatasetMix:
    """Draws batches from several datasets by their weights, in one layout for all embodiments."""

    def __init__(
        self,
        weighted: Sequence[tuple[UsableEpisodes, float]],
        size: tuple[int, int],
        encode: Callable[[str], Floats],
        memory: float,
        embodiments: Sequence[Embodiment] = (),
    ) -> None:
        """`memory` is the bytes that its episodes may take. `embodiments` are the only ones that
        the network can learn, if it exists already.
        """
        sources = [source for source, _ in weighted]
        self._shares = np.array([weight for _, weight in weighted]) / sum(w for _, w in weighted)
        self.embodiments = tuple(embodiments or dict.fromkeys(s.embodiment for s in sources))
        stored = {_layout(each): each for each in self.embodiments}
        for source in sources:
            if _layout(source.embodiment) not in stored:
                known = [f"{e.robot_type} with {', '.join(e.cameras)}" for e in self.embodiments]
                raise AtlasError(
                    f"{source.folder}: its robot, cameras, columns or rate are new to the model, "
                    f"which knows {'; '.join(known)}"
                )
        self.cameras = list(dict.fromkeys(n for each in self.embodiments for n in each.cameras))
        if not self.cameras:
            raise AtlasError("none of the datasets has a camera")
        frames = np.array([sum(e.length for e in source.episodes) for source in sources])
        codecs = {key: FeatureCodec(each, self.embodiments) for key, each in stored.items()}
        self._pools = [
            EpisodePool(source, codecs[_layout(source.embodiment)], self.cameras, size, room)
            for source, room in zip(sources, memory * frames / frames.sum(), strict=True)
        ]
        self.taught = {each: set[str]() for each in self.embodiments}  # the prompts of each
        for source in sources:
            self.taught[stored[_layout(source.embodiment)]] |= source.prompts
        # By prompt that has verdicts, the longest episode (s).
        self.judged = dict(sorted(item for source in sources for item in source.judged.items()))
        prompts = set(self.judged).union(*self.taught.values())
        self.prompts = {prompt: encode(prompt).astype(np.float32) for prompt in sorted(prompts)}
        self.episodes = sum(len(source.episodes) for source in sources)
        contents = [(e.index, e.length, e.prompt) for source in sources for e in source.episodes]
        self.fingerprint = zlib.crc32(repr(sorted(contents)).encode())

    def keep_part(self, part: int, parts: int) -> None:
        """Deal the episodes out in turn, and keep one part. Together the parts keep the mix."""
        for i, pool in enumerate(self._pools):
            self._shares[i] *= pool.keep_part(part % parts, parts)
            part -= len(pool.source.episodes)
        self._shares /= self._shares.sum()

    def batch(self, rng: np.random.Generator, count: int) -> dict[str, np.ndarray]:
        """Draw `count` samples, and augment their images with one random shift."""
        samples = []
        for i in rng.choice(len(self._pools), count, p=self._shares):
            loaded = self._pools[i].draw(rng)
            frame = rng.integers(len(loaded))
            sample = {name: rows[frame] for name, rows in loaded.samples.items()}
            samples.append(sample | {"text": self.prompts[loaded.prompt]})
        batch = {name: np.stack([sample[name] for sample in samples]) for name in samples[0]}
        shift = rng.integers(-MAX_SHIFT, MAX_SHIFT + 1, 2)
        images = np.roll(batch["images"], shift, (2, 3))
        return batch | {"images": images, "shift": shift.astype(np.float32)}

    def statistics(self) -> dict[str, Floats]:
        """Return each feature's normalisation, over the datasets that have it, and loss weight."""
        rng, samples = np.random.default_rng(0), []
        count = max(min(STATISTICS_SAMPLES, STATISTICS_IN_ALL // len(self._pools)), 20)
        for pool in self._pools:
            chosen = rng.permutation(len(pool.source.episodes))[: count // 20]
            for i in chosen:
                state, action = pool.source.rows(pool.source.episodes[i].index)
                frames = rng.permutation(len(state))[: count // len(chosen)]
                samples.append(training_samples(pool.features, state, action, frames))
        every = {name: np.concatenate([each[name] for each in samples]) for name in samples[0]}
        masked = {
            "state": np.where(every["state_mask"], every["state"], np.nan),
            "action": np.where(every["action_mask"][:, None], every["actions"], np.nan),
        }
        found = {}
        for name, values in masked.items():
            values[..., np.isnan(values).reshape(-1, values.shape[-1]).all(axis=0)] = 0.0
            found[f"{name}_mean"] = np.nanmean(values, axis=0)
            found[f"{name}_scale"] = np.maximum(np.nanstd(values, axis=0), MIN_SCALE)
        found["action_scale"][:, -1] = 0.5  # `finished` is rare in a chunk's first steps
        features = self._pools[0].features
        positions, largest = features.positions, np.where(features.offsets, MAX_TURN, MAX_REACH)
        found["action_mean"][:, positions] = 0.0  # a hand that is there is then exactly there
        found["action_scale"][:, positions] = np.minimum(found["action_scale"], largest)[
            :, positions
        ]
        return found | {"emphasis": np.where(positions, POSITION_WEIGHT, 1.0)}


def _layout(embodiment: Embodiment) -> Embodiment:
    """What a dataset decides. Which joints are relative is up to the network, once it exists."""
    return embodiment.model_copy(update={"relative": ()})


def training_samples(
    features: FeatureCodec, state: Floats, action: Floats, frames: Indices
) -> dict[str, np.ndarray]:
    """Return for each of `frames` its state, the action chunk that follows, and its goal."""
    goals, last = next_pauses(action, features.commanded_places, features.rate), len(action) - 1
    states, chunks = [], []
    for frame in frames:
        steps = np.r_[np.minimum(frame + np.arange(HORIZON), last), goals[frame]]
        finished = (steps > last - max(round(ENDING * features.rate), 1)).astype(float)
        states.append(features.encode_state(state[frame]))
        chunks.append(features.encode_actions(action[steps], finished, state[frame]))
    rows = np.array(chunks)
    return {
        "state": np.array(states),
        "actions": rows[:, :HORIZON],
        "goal": rows[:, HORIZON],
        "state_mask": np.tile(features.state_mask, (len(frames), 1)),
        "action_mask": np.tile(features.action_mask, (len(frames), 1)),
    }


def next_pauses(action: Floats, places: list[int], rate: float) -> Indices:
    """Find for each frame the end of its current or next pause, or else of the episode."""
    moves = np.abs(np.diff(action[:, places], axis=0)).max(axis=1, initial=0) > STILL / rate
    moving = np.r_[-1, np.flatnonzero(moves)]
    ends = np.r_[moving[1:][np.diff(moving) > round(PAUSE * rate)], len(action) - 1]
    return ends[np.searchsorted(ends, np.arange(len(action)))]
