"""LeRobot v2.1: reading it as other tools write it, and exporting to it."""

import json
import shutil

import av
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from demonstrations import ACTION, COLUMNS, FPS, STATE, demonstration, record
from foreign_datasets import CAMERA, edit_info, film, foreign

from atlas_bringup.cli import main
from atlas_core.errors import AtlasError
from atlas_data.dataset import reviews
from atlas_data.dataset.check import check
from atlas_data.dataset.reader import Dataset

SHOWN = [demonstration(seed, 20) for seed in range(3)]


def as_groot_writes(folder):
    """In doubles, with no frame numbers, chunks of two, and statistics for the whole alone."""
    meta, lines = folder / "meta", []
    meta.mkdir(parents=True)
    for n, (state, action, images) in enumerate(SHOWN):
        rows = {STATE: state.tolist(), ACTION: action.tolist(), "timestamp": np.arange(20) / FPS}
        rows |= {"episode_index": [n] * 20, "task_index": [0] * 20}
        (folder / f"data/{n // 2}").mkdir(parents=True, exist_ok=True)
        pq.write_table(pa.table(rows), folder / f"data/{n // 2}/{n}.parquet")
        film(folder / f"videos/{CAMERA}/{n}.mp4", images)
        lines.append(json.dumps({"episode_index": n, "tasks": ["wave"], "length": 20}))
    vector = {"dtype": "float64", "shape": [8], "names": [COLUMNS]}
    info = {"codebase_version": "v2.1", "fps": 30.0, "total_episodes": 3, "total_frames": 60}
    info |= {"data_path": "data/{episode_chunk}/{episode_index}.parquet", "chunks_size": 2}
    info |= {"video_path": "videos/{video_key}/{episode_index}.mp4"}
    camera = {"dtype": "video", "shape": [32, 48, 3]}
    info["features"] = {STATE: vector, ACTION: vector, CAMERA: camera}
    (meta / "info.json").write_text(json.dumps(info))
    (meta / "episodes.jsonl").write_text("\n".join(lines))
    (meta / "tasks.jsonl").write_text('{"task_index": 0, "task": "wave"}\n')
    (meta / "stats.json").write_text("{}")
    return folder


SOURCES = {
    "recorded": lambda folder: record(folder, *SHOWN),
    "one video": lambda folder: foreign(folder, SHOWN, "libx264"),
    "pictures": lambda folder: foreign(folder, SHOWN),
    "GR00T": as_groot_writes,
}


@pytest.mark.parametrize("kind", SOURCES)
def test_an_export_has_the_same_numbers_and_the_reviews_applied(tmp_path, kind):
    source = SOURCES[kind](tmp_path / "source")
    reviews.review(source, 0, rejected=True)
    reviews.review(source, 2, prompt="bow")
    assert main(["dataset", "export", str(source), "-o", str(tmp_path / "out")]) == 0
    before, after = Dataset(source), Dataset(tmp_path / "out")
    assert [e.prompt for e in after.episodes] == [before.episodes[1].prompt, "bow"]
    assert check(after) == []
    (camera,) = after.cameras
    stats = (after.folder / "meta/episodes_stats.jsonl").read_text().splitlines()
    for n, (state, action, _) in enumerate(SHOWN[1:]):
        rows = pq.read_table(after.folder / f"data/chunk-000/episode_00000{n}.parquet").to_pydict()
        assert (rows[STATE], rows[ACTION]) == (state.tolist(), action.tolist())
        assert rows["index"] == [*range(20 * n, 20 * n + 20)]
        assert after.tasks()[rows["task_index"][0]] == after.episodes[n].prompt
        assert json.loads(stats[n])["stats"][STATE]["mean"] == pytest.approx(
            state.mean(0), abs=1e-6
        )
        error = np.subtract([*after.frames(n, camera)], [*before.frames(n + 1, camera)], dtype=int)
        assert abs(error).mean() <= (1.5 if kind == "one video" else 0)


def test_an_export_has_one_codec_for_a_camera(tmp_path):
    source = as_groot_writes(tmp_path / "source")
    film(source / f"videos/{CAMERA}/1.mp4", np.concatenate([SHOWN[1][2], SHOWN[2][2]]))
    assert main(["dataset", "export", str(source), "--all", "-o", str(tmp_path / "out")]) == 0
    formats = []
    for path in tmp_path.glob("out/videos/*/*/*.mp4"):
        with av.open(path) as file:
            formats.append(file.streams.video[0].codec_context.pix_fmt)
    described = json.loads((tmp_path / "out/meta/info.json").read_text())["features"][CAMERA]
    assert formats == [described["info"]["video.pix_fmt"]] * 3


def test_an_export_of_all_episodes_keeps_their_verdicts(tmp_path):
    source = record(tmp_path / "source", *SHOWN)
    reviews.review(source, 0, rejected=True)
    reviews.review(source, 2, rejected=False)
    assert main(["dataset", "export", str(source), "--all", "-o", str(tmp_path / "out")]) == 0
    verdicts = [(each.rejected, each.accepted) for each in Dataset(tmp_path / "out").episodes]
    assert verdicts == [(True, False), (False, False), (False, True)]


def test_an_export_replaces_nothing_and_leaves_nothing_if_it_fails(tmp_path, capsys):
    source = record(tmp_path / "source", *SHOWN[:2])
    assert main(["dataset", "export", str(source), "-o", str(source)]) == 1
    assert "is in use" in capsys.readouterr().err
    next(source.glob("videos/*/*/file-001.mp4")).write_bytes(b"")
    assert main(["dataset", "export", str(source), "-o", str(tmp_path / "out")]) == 1
    assert list(tmp_path.iterdir()) == [source]


def test_a_video_with_a_latin_1_tag_is_read_or_names_the_release_that_can(tmp_path):
    video = as_groot_writes(tmp_path) / f"videos/{CAMERA}/1.mp4"
    video.write_bytes(video.read_bytes().replace(b"VideoHandler", b"Vid\xe9oHandler"))
    found = ["needs PyAV 19" in str(finding) for finding in check(Dataset(tmp_path))]
    assert found == [True] * (int(av.__version__.partition(".")[0]) < 19)


def test_a_damaged_or_mismatched_file_is_named(tmp_path):
    whole = as_groot_writes(tmp_path / "whole")
    assert check(Dataset(whole)) == []
    folder = shutil.copytree(whole, tmp_path / "long")
    film(folder / f"videos/{CAMERA}/1.mp4", np.concatenate([SHOWN[1][2], SHOWN[2][2]]))
    assert [(f.kind, f.episode) for f in check(Dataset(folder))] == [("bad_timestamps", 1)]
    listing = whole / "meta/episodes.jsonl"
    listing.write_text(listing.read_text()[:-9])
    with pytest.raises(AtlasError, match=r"episodes\.jsonl, line 3: cut short"):
        Dataset(whole)
    edit_info(folder, data_path="{file_index}.parquet")
    with pytest.raises(AtlasError, match="unknown placeholder"):
        Dataset(folder)
