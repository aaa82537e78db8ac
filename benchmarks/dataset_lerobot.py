"""The peer of `dataset.py`: the real lerobot, run by the Python of an environment of its own.

It loads the dataset `FOLDER/atlas`, saves what it sees, and writes the same episodes in each of
its own ways.
"""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
from lerobot import __version__
from lerobot.configs.video import RGBEncoderConfig
from lerobot.datasets.lerobot_dataset import LeRobotDataset

STATE, ACTION, CAMERA = "observation.state", "action", "observation.images.left"


def load(folder: Path) -> None:
    dataset = LeRobotDataset("local/atlas", folder / "atlas", return_uint8=True)
    items = [dataset[index] for index in range(len(dataset))]
    keys = (STATE, ACTION, CAMERA, "task", "episode_index")
    seen: dict[str, Any] = {
        key: np.array([np.asarray(item[key]) for item in items]) for key in keys
    }
    for key in (STATE, CAMERA):
        seen |= {f"{key}/{name}": values for name, values in dataset.meta.stats[key].items()}
    np.savez(folder / "seen.npz", version=__version__, **seen)


def write(folder: Path, codec: str) -> None:
    info = json.loads((folder / "atlas/meta/info.json").read_text())
    features = {
        key: {"dtype": known["dtype"], "shape": tuple(known["shape"]), "names": known["names"]}
        for key in (STATE, ACTION, CAMERA)
        if (known := info["features"][key])
    }
    options: dict[str, Any] = {"use_videos": codec != "png"}
    if codec == "png":
        features[CAMERA]["dtype"] = "image"
    else:
        options["rgb_encoder"] = RGBEncoderConfig(vcodec=codec)
    dataset = LeRobotDataset.create("local/own", info["fps"], features, folder / codec, **options)
    given = dict(np.load(folder / "given.npz"))
    for number, prompt in enumerate(given["task"]):
        for frame in range(given[STATE].shape[1]):
            dataset.add_frame(
                {key: given[key][number, frame] for key in features} | {"task": str(prompt)}
            )
        dataset.save_episode()
    dataset.finalize()


if __name__ == "__main__":
    load(Path(sys.argv[1]))
    for name in sys.argv[2:]:
        write(Path(sys.argv[1]), name)
