"""Small made-up demonstrations, for tests of what reads and writes datasets."""

import numpy as np

from atlas_data.dataset.writer import DatasetWriter

FPS, SIZE = 30, (32, 48)
STATE, ACTION = "observation.state", "action"
COLUMNS = ("x", "y", "yaw", "qw", "qx", "qy", "qz", "gripper")
SCHEMA = {
    "fps": FPS,
    "robot_type": "test_stand",
    "vectors": {STATE: COLUMNS, ACTION: COLUMNS},
    "cameras": {"left": SIZE},
}


def pose(time):
    x, y, half = 0.3 * np.sin(2 * time), 0.2 * np.cos(3 * time), 0.4 * time
    turn = [np.cos(half), 0.6 * np.sin(half), 0 * time, 0.8 * np.sin(half)]
    return np.column_stack([x, y, 0.9 * time, *turn, np.sin(5 * time) > 0])


def picture(x, y):
    """A red spot on a ramp of blue."""
    down, across = np.mgrid[: SIZE[0], : SIZE[1]]
    spot = np.exp(-((across - 24 - 60 * x) ** 2 + (down - 16 - 50 * y) ** 2) / 30)
    return np.dstack([30 + 220 * spot, 40 + 2 * down, 20 + 3 * across]).astype(np.uint8)


def demonstration(seed=0, length=60):
    """The state, the action, which leads it by 0.1 s, and the images."""
    time = seed + np.arange(length) / FPS
    state = pose(time) + np.random.default_rng(seed).normal(0, 1e-4, (length, len(COLUMNS)))
    images = np.array([picture(x, y) for x, y in state[:, :2]])
    return state.astype(np.float32), pose(time + 0.1).astype(np.float32), images


def perform(writer, state, action, images, prompt="wave"):
    episode = writer.begin(prompt)
    for measured, commanded, image in zip(state, action, images, strict=True):
        episode.add({STATE: measured, ACTION: commanded}, {"left": image})
    return episode


def record(folder, *demonstrations):
    with DatasetWriter(folder, **SCHEMA) as writer:
        for shown in demonstrations:
            perform(writer, *shown).keep("scripted", "success")
    return folder
