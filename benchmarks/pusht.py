"""Our LBM's network and trainer on PushT, a task whose data and score are other people's.

It trains on the 206 human demonstrations of Diffusion Policy (Chi et al., 2023), and is scored in
gym-pusht: an episode succeeds if the T covers over 95% of its goal within 300 steps. It needs
`pip install gym-pusht 'zarr<3'`. Run it again to resume the training.
"""

import argparse
import time
from pathlib import Path
from typing import Any

import gym_pusht  # noqa: F401  # it registers the environment
import gymnasium
import numpy as np
import torch
import zarr
from PIL import Image
from rig import show

from atlas_core.arrays import Floats, Pixels
from atlas_data.dataset.layout import ACTION, STATE
from atlas_data.dataset.writer import DatasetWriter
from atlas_learn.lbm.episodes import UsableEpisodes
from atlas_learn.lbm.sizes import SIZES
from atlas_learn.lbm.train import LbmRun, train
from atlas_policy.lbm.action_queue import ActionQueue
from atlas_policy.lbm.contract import Query
from atlas_policy.lbm.model import Lbm

PROMPT, RATE, COLUMNS = "push the block onto the goal", 10, ("x", "y")
PIXELS_A_UNIT = 200.0  # of the 512 of the table, so that a push is as large as a joint's turn
PREFIX = 2  # steps; the simulator waits for a chunk, so they only show the model its velocity
FIRST_SEED = 100_000  # of Diffusion Policy's test episodes
PUBLISHED = 64.0  # %, of LeRobot's Diffusion Policy over 500 episodes


def convert(source: Path, folder: Path, side: int) -> None:
    """Write the episodes that the LeRobot dataset in `folder` still lacks."""
    replay = zarr.open(str(source), mode="r")
    data, ends = replay["data"], replay["meta/episode_ends"][:]
    vectors, cameras = {STATE: COLUMNS, ACTION: COLUMNS}, {"top": (side, side)}
    with DatasetWriter(
        folder, fps=RATE, robot_type="pusht", vectors=vectors, cameras=cameras
    ) as writer:
        for start, end in list(zip([0, *ends[:-1]], ends, strict=True))[writer.episodes :]:
            episode = writer.begin(PROMPT)
            rows = (data[key][start:end] for key in ("state", "action", "img"))
            for state, action, image in zip(*rows, strict=True):
                pusher = state[:2]  # the rest is the T's true pose
                numbers = {STATE: pusher / PIXELS_A_UNIT, ACTION: action / PIXELS_A_UNIT}
                episode.add(numbers, {"top": enlarged(image, side)})
            episode.keep("teleoperation", "unknown")


def enlarged(image: Floats, side: int) -> Pixels:
    picture = Image.fromarray(image.astype(np.uint8))
    return np.asarray(picture.resize((side, side), Image.Resampling.BILINEAR))


def rollout(lbm: Lbm, environment: Any, seed: int) -> tuple[bool, float]:
    """Return whether the episode succeeded, and its highest reward."""
    lbm.rng = np.random.default_rng(seed)
    seen, _ = environment.reset(seed=seed)
    queue, best = ActionQueue(lbm.embodiment, seen["agent_pos"] / PIXELS_A_UNIT), 0.0
    while True:
        if queue.needs_chunk:
            images = {"top": enlarged(seen["pixels"], lbm.image_size[0])}
            state, prefix = seen["agent_pos"] / PIXELS_A_UNIT, queue.commit_prefix(PREFIX)
            queue.switch_to(lbm.chunk(Query(PROMPT, state, images, prefix)))
        action = np.clip(queue.advance(0)[0] * PIXELS_A_UNIT, 0, 512)
        seen, reward, succeeded, timed_out, _ = environment.step(action.astype(np.float32))
        queue.advance(1)
        best = max(best, reward)
        if succeeded or timed_out:
            return bool(succeeded), best


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("replay", type=Path, help="pusht_cchi_v7_replay.zarr")
    parser.add_argument("-o", "--output", type=Path, default=Path("runs/pusht"), metavar="DIR")
    parser.add_argument("--size", choices=SIZES, default="tiny")
    parser.add_argument("--steps", type=int, default=20_000)
    parser.add_argument("--batch", type=int, default=128)
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    parser.add_argument("--episodes", type=int, default=200, help="that are scored")
    arguments = parser.parse_args()
    if not (arguments.replay / "meta" / "episode_ends").is_dir():
        parser.error(f"{arguments.replay} is not PushT's replay buffer")

    side = SIZES[arguments.size].pixels
    convert(arguments.replay, dataset := arguments.output / f"dataset_{side}", side)
    torch.set_num_threads(arguments.threads)
    device = torch.device("cuda:0" if torch.cuda.is_available() else "cpu")
    settings = arguments.size, arguments.steps, arguments.batch
    began = time.monotonic()
    model = train(
        LbmRun(arguments.output, [(UsableEpisodes(dataset), 1)], device, *settings), print
    )
    assert model
    print(f"trained for {(time.monotonic() - began) / 60:.1f} min on {device}")

    lbm = Lbm(model, "pusht")
    environment = gymnasium.make("gym_pusht/PushT-v0", obs_type="pixels_agent_pos")
    results = [rollout(lbm, environment, FIRST_SEED + i) for i in range(arguments.episodes)]
    successes, rewards = np.mean(results, axis=0)
    show(f"successes in {len(results)} episodes", 100 * successes, "%", PUBLISHED, at_least=True)
    print(f"the mean of the episodes' highest rewards is {rewards:.3f}")


if __name__ == "__main__":
    main()
