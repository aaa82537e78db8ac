"""Datasets laid out as lerobot does it, written without Atlas's writer."""

import json
import os

import av
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from demonstrations import ACTION, COLUMNS, FPS, STATE

CAMERA = "observation.images.top"
FILE = "chunk-000/file-000"


def png(image):
    encoder = av.CodecContext.create("png", "w")
    encoder.height, encoder.width, encoder.pix_fmt = *image.shape[:2], "rgb24"
    packets = encoder.encode(av.VideoFrame.from_ndarray(image, format="rgb24")) + encoder.encode()
    return b"".join(map(bytes, packets))


def film(path, images, codec="libx264", without=()):
    """With lerobot's own settings, which are far from lossless."""
    path.parent.mkdir(parents=True, exist_ok=True)
    options = {"crf": "30", "g": "2", "threads": "1"}
    options |= {"preset": "12"} if codec == "libsvtav1" else {"mbtree": "0"}  # the same every run
    with av.open(str(path), "w", options={"movflags": "faststart"}) as file:
        stream = file.add_stream(codec, rate=FPS, options=options)
        stream.codec_context.height, stream.codec_context.width = images.shape[1:3]
        for number, image in enumerate(images):
            if number not in without:
                frame = av.VideoFrame.from_ndarray(image, format="rgb24")
                frame.pts = number
                file.mux(stream.encode(frame))
        file.mux(stream.encode())
    os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))  # as root, SVT-AV1 takes real time


def foreign(folder, demonstrations, codec="png", group=None, names=COLUMNS):
    """Every episode is in one table and one video, or has its pictures in the table."""
    state, action, images = (np.concatenate(part) for part in zip(*demonstrations, strict=True))
    lengths = [len(shown[0]) for shown in demonstrations]
    ends, numbers = np.cumsum(lengths), np.arange(len(lengths))
    frames = np.concatenate([np.arange(length) for length in lengths])
    rows = {
        STATE: list(state),
        ACTION: list(action),
        "next.done": np.isin(np.arange(ends[-1]), ends - 1),
        "timestamp": np.float32(frames / FPS),
        "frame_index": frames,
        "episode_index": np.repeat(numbers, lengths),
    }
    episodes = {
        "episode_index": numbers,
        "length": lengths,
        "tasks": [[f"task {number}"] for number in numbers],
        "data/chunk_index": 0 * numbers,
        "data/file_index": 0 * numbers,
    }
    if codec == "png":
        rows[CAMERA] = [{"bytes": png(image), "path": "frame.png"} for image in images]
    else:
        film(folder / f"videos/{CAMERA}/{FILE}.mp4", images, codec)
        episodes[f"videos/{CAMERA}/chunk_index"] = 0 * numbers
        episodes[f"videos/{CAMERA}/file_index"] = 0 * numbers
        episodes[f"videos/{CAMERA}/from_timestamp"] = (ends - lengths) / FPS
    tasks = {"task_index": numbers, "__index_level_0__": [t for (t,) in episodes["tasks"]]}
    for name, columns in (
        (f"data/{FILE}", rows),
        (f"meta/episodes/{FILE}", episodes),
        ("meta/tasks", tasks),
    ):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(pa.table(columns), folder / f"{name}.parquet", row_group_size=group)
    vector = {"dtype": "float32", "shape": [state.shape[1]], "names": names}
    camera = {"dtype": "image" if codec == "png" else "video", "shape": images.shape[1:]}
    done = {"dtype": "bool", "shape": [1], "names": None}
    info = {
        "codebase_version": "v3.0",
        "fps": FPS,
        "robot_type": None,
        "total_episodes": len(lengths),
        "total_frames": sum(lengths),
        "features": {STATE: vector, ACTION: vector, "next.done": done, CAMERA: camera},
    }
    (folder / "meta/info.json").write_text(json.dumps(info))
    (folder / "meta/stats.json").write_text("{}")
    return folder


def edit_info(folder, **changes):
    path = folder / "meta/info.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def edit_rows(folder, change):
    path = folder / f"data/{FILE}.parquet"
    pq.write_table(change(pq.read_table(path)), path)
