"""What an episode's frames teach: the chunk that follows each, and the goal that it leads to."""

import numpy as np

from atlas_core.arrays import Floats, Indices
from atlas_policy.lbm.contract import HORIZON
from atlas_policy.lbm.features import Features

LAST_STEPS = 6  # of an episode, at which it counts as finished
PAUSE, STILL = 10, 0.001  # so many frames, in each of which no pose moves by so many metres


def lessons(
    features: Features, state: Floats, action: Floats, frames: Indices
) -> dict[str, np.ndarray]:
    """A row for each of `frames`."""
    goals, last = next_pauses(action, features.commanded_places), len(action) - 1
    states, chunks = [], []
    for frame in frames:
        steps = np.r_[np.minimum(frame + np.arange(HORIZON), last), goals[frame]]
        finished = (steps > last - LAST_STEPS).astype(float)
        states.append(features.of_state(state[frame]))
        chunks.append(features.of_actions(action[steps], finished, state[frame]))
    rows = np.array(chunks)
    return {
        "state": np.array(states),
        "actions": rows[:, :HORIZON],
        "goal": rows[:, HORIZON],
        "state_mask": np.tile(features.state_mask, (len(frames), 1)),
        "action_mask": np.tile(features.action_mask, (len(frames), 1)),
    }


def next_pauses(action: Floats, places: list[int]) -> Indices:
    """For each frame, the end of the pause that it is in or comes to next, or of the episode."""
    moves = np.abs(np.diff(action[:, places], axis=0)).max(axis=1, initial=0) > STILL
    moving = np.r_[-1, np.flatnonzero(moves)]
    ends = np.r_[moving[1:][np.diff(moving) > PAUSE], len(action) - 1]
    return ends[np.searchsorted(ends, np.arange(len(action)))]
