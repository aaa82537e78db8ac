"""Datasets: fidelity, cost, survival of `kill -9`, and agreement with the real lerobot."""

import argparse
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np

from atlas_data.dataset.check import check
from atlas_data.dataset.reader import Dataset
from atlas_data.dataset.writer import DatasetWriter
from atlas_sim.gl import choose_backend

FPS, SIDE, LENGTH, WIDTH = 30, 96, 90, 32
STATE, ACTION, CAMERA = "observation.state", "action", "observation.images.left"
PROMPTS = ("pick up the part", "poser la pièce", "pick up the part")
FROZEN = range(40, 55)  # frames of the last episode
CODECS = ("libsvtav1", "h264", "png")
SCENE = """
<mujoco>
  <asset>
    <texture name="t" type="2d" builtin="checker" width="64" height="64" rgb1=".6 .5 .4"/>
    <material name="bench" texture="t" texrepeat="3 3"/>
  </asset>
  <worldbody>
    <light pos="1 -1 3"/>
    <geom type="plane" size="2 2 .1" material="bench"/>
    <geom type="box" size=".15 .1 .06" pos=".2 .2 .06" rgba=".1 .2 .9 1"/>
    <geom type="box" size=".02 .02 .02" pos="-.2 0 .02" rgba=".9 .1 .1 1"/>
    <body mocap="true"><geom type="capsule" size=".04" fromto="0 0 .1 .1 -.3 .3"/></body>
    <body mocap="true"><camera pos="0 -.6 .7" euler="42 0 0" fovy="70"/></body>
  </worldbody>
</mujoco>
"""
Episodes = dict[str, Any]  # by feature; episode x frame x ...


def rendered_episodes() -> Episodes:
    """A hand moves over a bench, before a camera that sways."""
    choose_backend()
    import mujoco

    rng = np.random.default_rng(0)
    rates, phases = rng.uniform(1, 3, (2, len(PROMPTS), 1, WIDTH))
    angles = rates * np.arange(LENGTH)[:, None] / FPS + 3 * phases
    state, action = (0.3 * np.sin(angles + lead).astype(np.float32) for lead in (0.0, 0.2))
    model = mujoco.MjModel.from_xml_string(SCENE)
    data, images = mujoco.MjData(model), []
    with mujoco.Renderer(model, SIDE, SIDE) as renderer:
        renderer.scene.flags[mujoco.mjtRndFlag.mjRND_SHADOW] = False
        for row in state.reshape(-1, WIDTH):
            data.mocap_pos[:, :2] = row[:2], 0.2 * row[2:4]
            mujoco.mj_forward(model, data)
            renderer.update_scene(data, 0)
            images.append(renderer.render())
    frames = np.reshape(images, (len(PROMPTS), LENGTH, SIDE, SIDE, 3))
    frames[-1, FROZEN] = frames[-1, FROZEN.start]
    return {STATE: state, ACTION: action, CAMERA: frames, "task": PROMPTS}


def writer_to(folder: Path) -> DatasetWriter:
    vectors = dict.fromkeys((STATE, ACTION), tuple(f"joint_{n}" for n in range(WIDTH)))
    return DatasetWriter(
        folder, fps=FPS, robot_type="bench", vectors=vectors, cameras={"left": (SIDE, SIDE)}
    )


def add(writer: DatasetWriter, given: Episodes, length: int = LENGTH) -> tuple[float, float]:
    """The next episode. Returns the CPU seconds that a frame took, and that keeping them did."""
    number = writer.episodes % len(PROMPTS)
    episode, start = writer.begin(PROMPTS[number]), time.process_time()
    for frame in range(length):
        vectors = {key: given[key][number, frame] for key in (STATE, ACTION)}
        episode.add(vectors, {"left": given[CAMERA][number, frame]})
    added = time.process_time()
    episode.keep("scripted", "success")
    return (added - start) / length, time.process_time() - added


def psnr(first: Any, second: Any) -> float:
    with np.errstate(divide="ignore"):
        return 10 * np.log10(255**2 / np.mean((np.asarray(first, float) - second) ** 2))


def read(folder: Path, given: Episodes) -> bool:
    """The numbers must be exact, and the check must find the freeze and nothing else."""
    dataset, numbers = Dataset(folder), range(len(PROMPTS))
    start = time.process_time()
    images = [list(dataset.frames(number, "left")) for number in numbers]
    decoded = time.process_time()
    sought = [next(dataset.frames(1, "left", frame)) for frame in range(LENGTH)]
    seek = (time.process_time() - decoded) / LENGTH
    same = np.array_equal(sought, images[1]) and all(
        np.array_equal(values, given[key][number]) and dataset.episodes[number].prompt == prompt
        for number, prompt in enumerate(PROMPTS)
        for key, values in dataset.columns(number).items()
    )
    found = [(finding.kind, finding.episode, finding.frame) for finding in check(dataset)]
    files = [*folder.rglob("*.mp4")] or [*folder.glob("data/*/*")]
    count = len(PROMPTS) * LENGTH
    print(
        f"{folder.name}: {psnr(images, given[CAMERA]):.1f} dB, "
        f"{sum(file.stat().st_size for file in files) / count:.0f} bytes and "
        f"{1e3 * (decoded - start) / count:.2f} ms a frame, {1e3 * seek:.1f} ms a seek; "
        f"same numbers: {same}; findings: {found}"
    )
    return same and found == [("frozen_frames", numbers[-1], FROZEN.start)]


def with_lerobot(python: Path, folder: Path, given: Episodes) -> bool:
    np.savez(folder / "given.npz", **given)
    settings = {"HF_HUB_OFFLINE": "1", "HF_HOME": str(folder / "cache"), "SVT_LOG": "1"}
    peer = Path(__file__).with_name("dataset_lerobot.py")
    environment = {"PATH": os.defpath, **settings}
    subprocess.run([python, peer, folder, *CODECS], env=environment, check=True)
    seen, ours = np.load(folder / "seen.npz"), Dataset(folder / "atlas")
    images = np.concatenate([list(ours.frames(e.index, "left")) for e in ours.episodes])
    state, colours = given[STATE].reshape(-1, WIDTH), given[CAMERA].reshape(-1, 3) / 255
    agreement = {
        "state": np.array_equal(seen[STATE], state),
        "action": np.array_equal(seen[ACTION], given[ACTION].reshape(-1, WIDTH)),
        "prompts": np.array_equal(seen["task"], np.repeat(PROMPTS, LENGTH)),
        "pixels": np.array_equal(seen[CAMERA].transpose(0, 2, 3, 1), images),
        "statistics": all(
            np.allclose(seen[f"{key}/{name}"].ravel(), getattr(values, name)(0), atol=slack)
            for key, values, slack in ((STATE, state, 1e-6), (CAMERA, colours, 0.01))
            for name in ("mean", "std")
        ),
    }
    print(f"lerobot {seen['version']} loads the same: {agreement}")
    return all([*agreement.values(), *(read(folder / codec, given) for codec in CODECS)])


def grow(folder: Path, given: Episodes, episodes: int) -> None:
    with writer_to(folder) as writer:
        costs = [add(writer, given, 2)[1] for _ in range(episodes)]
    start = time.process_time()
    Dataset(folder)
    opened = time.process_time()
    writer_to(folder).close()
    print(
        f"keeping an episode: {1e3 * np.mean(costs[:50]):.0f} ms at first, "
        f"{1e3 * np.mean(costs[-50:]):.0f} ms at {episodes}; opening them to read: "
        f"{opened - start:.2f} s, to add: {time.process_time() - opened:.2f} s"
    )


def record_for_ever(folder: Path, given: Episodes, kept: Any) -> None:
    with writer_to(folder) as writer:
        while True:
            add(writer, given, 5)  # so short that most of the time goes to keeping it
            kept.value = writer.episodes


def survives(folder: Path, given: Episodes, kills: int) -> bool:
    context, rng, sound = multiprocessing.get_context("fork"), np.random.default_rng(0), 0
    kept = context.RawValue("i", 0)
    for _ in range(kills):
        before = kept.value
        child = context.Process(target=record_for_ever, args=(folder, given, kept))
        child.start()
        while kept.value == before and child.is_alive():
            time.sleep(0.005)
        time.sleep(rng.uniform(0, 0.1))
        child.kill()
        child.join()
        dataset = Dataset(folder)
        sound += before < kept.value <= len(dataset.episodes) and not check(dataset)
    print(f"kill -9: {sound} of {kills} left every kept episode, and no finding")
    return sound == kills


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lerobot", type=Path, metavar="PYTHON", help="one that has lerobot")
    parser.add_argument("--episodes", type=int, default=2000)
    parser.add_argument("--kills", type=int, default=20)
    arguments, given = parser.parse_args(), rendered_episodes()
    with tempfile.TemporaryDirectory() as name:
        folder, costs = Path(name), []
        for _ in PROMPTS:
            with writer_to(folder / "atlas") as writer:
                costs.append(add(writer, given)[0])
        print(f"adding a frame: {1e3 * np.median(costs):.2f} ms of the {1e3 / FPS:.0f} that it has")
        passed = [
            read(folder / "atlas", given),
            survives(folder / "killed", given, arguments.kills),
        ]
        if arguments.lerobot:
            passed.append(with_lerobot(arguments.lerobot, folder, given))
        if arguments.episodes:
            grow(folder / "large", given, arguments.episodes)
    return not all(passed)


if __name__ == "__main__":
    sys.exit(main())
