import errno
import json
import os
import resource
import shutil
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest
from demonstrations import ACTION, COLUMNS, SCHEMA, SIZE, STATE, demonstration, perform, record
from foreign_datasets import edit_info, foreign

from atlas_core.errors import AtlasError
from atlas_data.dataset import commit, layout
from atlas_data.dataset.check import check
from atlas_data.dataset.reader import Dataset
from atlas_data.dataset.writer import DatasetWriter

SHOWN = [demonstration(seed, 8 + seed) for seed in range(5)]


def contents(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def assert_holds(folder, shown):
    dataset = Dataset(folder)
    assert check(dataset) == []
    for episode, (state, action, images) in zip(dataset.episodes, shown, strict=True):
        columns = dataset.columns(episode.index)
        assert np.array_equal(columns[STATE], state)
        assert np.array_equal(columns[ACTION], action)
        error = np.array(list(dataset.frames(episode.index, "left")), float) - images
        assert np.sqrt(np.mean(error**2)) < 1.5


def assert_tidy(folder, shown):
    """As lerobot reads it: every table that there is, whatever the count says."""
    states = np.concatenate([state for state, _, _ in shown])
    assert pq.read_table(folder / "data")["index"].to_pylist() == list(range(len(states)))
    ends = pq.read_table(folder / "meta/episodes")["dataset_to_index"].to_pylist()
    assert ends == np.cumsum([len(state) for state, _, _ in shown]).tolist()
    assert len(list(folder.rglob("*.mp4"))) == len(shown)
    stats = json.loads((folder / "meta/stats.json").read_text())
    assert stats[STATE]["count"] == [len(states)]
    colours = np.concatenate([images for _, _, images in shown]).reshape(-1, 3) / 255
    for key, values in ((STATE, states), ("observation.images.left", colours)):
        for name in ("min", "max", "mean", "std"):
            assert np.allclose(np.ravel(stats[key][name]), getattr(values, name)(0), atol=1e-6)


def test_what_is_kept_comes_back(tmp_path):
    with DatasetWriter(tmp_path, **SCHEMA) as writer:
        assert perform(writer, *SHOWN[0], "lève-le").keep("policy", "failure", seed="7") == 0
        perform(writer, *SHOWN[1]).discard()
        assert perform(writer, *SHOWN[2]).keep("scripted", "success") == 1
        perform(writer, *SHOWN[3])
        assert writer.episodes == 2
    assert_holds(tmp_path, [SHOWN[0], SHOWN[2]])
    assert_tidy(tmp_path, [SHOWN[0], SHOWN[2]])
    dataset = Dataset(tmp_path)
    assert {name: getattr(dataset, name) for name in SCHEMA} == SCHEMA
    assert [(e.prompt, e.source, e.outcome, e.labels) for e in dataset.episodes] == [
        ("lève-le", "policy", "failure", {"seed": "7"}),
        ("wave", "scripted", "success", {}),
    ]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["data", "meta", "videos"]


def test_adding_rewrites_only_the_last_table_and_the_totals(tmp_path, monkeypatch):
    monkeypatch.setattr(commit, "EPISODES_PER_TABLE", 2)
    for module in (layout, commit):
        monkeypatch.setattr(module, "FILES_PER_CHUNK", 2)
    record(record(tmp_path, *SHOWN[:2]), SHOWN[2])
    before = {path: path.stat().st_ino for path in tmp_path.rglob("*.*")}
    record(tmp_path, SHOWN[3])
    rewritten = {str(p.relative_to(tmp_path)) for p in before if p.stat().st_ino != before[p]}
    assert rewritten == {layout.INFO, layout.STATS, "meta/episodes/chunk-000/file-001.parquet"}
    assert_holds(record(tmp_path, SHOWN[4]), SHOWN)
    assert_tidy(tmp_path, SHOWN)


def test_a_vector_of_one_and_an_odd_size_and_no_camera(tmp_path):
    for name, cameras in (("odd", {"eye": (7, 9)}), ("blind", {})):
        schema = SCHEMA | {"vectors": {"reward": ["reward"]}, "cameras": cameras}
        with DatasetWriter(tmp_path / name, **schema) as writer:
            episode = writer.begin("wait")
            episode.add({"reward": [0.5]}, dict.fromkeys(cameras, np.zeros((7, 9, 3), np.uint8)))
            episode.keep("policy", "unknown")
        assert Dataset(tmp_path / name).columns(0)["reward"].tolist() == [[0.5]]
        assert check(Dataset(tmp_path / name)) == []


def test_a_death_before_any_rename_loses_only_the_open_episode(tmp_path, monkeypatch):
    """A copy of the folder is what `kill -9` would leave at that moment."""
    monkeypatch.setattr(commit, "EPISODES_PER_TABLE", 2)
    folder, copies, replace, kept = tmp_path / "live", [], Path.replace, 0

    def copy_and_replace(path, place):
        copies.append((shutil.copytree(folder, tmp_path / str(len(copies))), kept))
        return replace(path, place)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", copy_and_replace)
        with DatasetWriter(folder, **SCHEMA) as writer:
            for kept in range(3):
                perform(writer, *SHOWN[kept], f"task {kept}").keep("scripted", "success")
    assert len(copies) == 1 + 3 * 6
    for number, (copy, kept) in enumerate(copies):
        if number:  # the first is from before there was a dataset
            assert_holds(copy, SHOWN[:kept])
        if kept:
            assert_tidy(record(copy), SHOWN[:kept])
        assert_tidy(record(copy, SHOWN[4]), [*SHOWN[:kept], SHOWN[4]])
        tasks = pq.read_table(copy / layout.TASKS)["task"].to_pylist()
        assert tasks == [*(f"task {n}" for n in range(kept)), "wave"]


@pytest.mark.parametrize("failing", range(10))
def test_recording_goes_on_after_a_failure_at_any_step(tmp_path, monkeypatch, failing):
    calls = iter(range(100))

    def fsync(_):
        if next(calls) == failing:
            raise OSError(errno.ENOSPC, "full")

    with DatasetWriter(record(tmp_path, SHOWN[0]), **SCHEMA) as writer:
        monkeypatch.setattr(os, "fsync", fsync)
        with pytest.raises(AtlasError, match="No space left"):
            perform(writer, *SHOWN[1]).keep("scripted", "success")
        perform(writer, *SHOWN[2]).keep("scripted", "success")
    shown = SHOWN[:3] if failing == 9 else [SHOWN[0], SHOWN[2]]  # the last step follows the count
    assert_holds(tmp_path, shown)
    assert_tidy(tmp_path, shown)


@pytest.mark.parametrize("room", [0, 1000, 4000, 20_000])
def test_writes_that_the_system_refuses_leave_the_dataset_as_it_was(tmp_path, room):
    before, limits = contents(record(tmp_path, SHOWN[0])), resource.getrlimit(resource.RLIMIT_FSIZE)

    def record_with_little_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
        try:
            record(tmp_path, SHOWN[1])
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)

    with pytest.raises(AtlasError, match=r"cannot write to .*: File too large"):
        record_with_little_room()
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"fps": 15}, "its fps is 30, not 15"),
        ({"robot_type": "biped"}, "its robot type is 'test_stand', not 'biped'"),
        ({"cameras": {"left": (96, 96)}}, "its cameras are"),
        ({"vectors": {STATE: COLUMNS}}, "its vectors are"),
        ({"vectors": {STATE: COLUMNS, ACTION: COLUMNS[::-1]}}, "column 0 of 'action' is 'x'"),
        ({"fps": 29.97}, "whole number"),
        ({"cameras": {"../left": SIZE}}, "only letters"),
        ({"cameras": {"left": (0, 4)}}, "each side"),
        ({"vectors": {"index": ["a"]}}, "its own use"),
        ({"vectors": {STATE: ["a", "a"]}}, "distinct"),
    ],
)
def test_another_schema_is_refused(tmp_path, change, message):
    before = contents(record(tmp_path, SHOWN[0]))
    with pytest.raises(AtlasError, match=message):
        DatasetWriter(tmp_path, **SCHEMA | change)
    assert contents(record(tmp_path)) == before


def test_folders_that_are_not_ours_are_left_alone(tmp_path):
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes/thesis.txt").write_text("mine")
    edit_info(foreign(tmp_path / "theirs", SHOWN[:2]), robot_type="test_stand")
    edit_info(record(tmp_path / "edited", *SHOWN[:3]), total_episodes=1)
    theirs = Dataset(tmp_path / "theirs")
    before = contents(tmp_path)
    for name, schema, message in (
        ("notes", SCHEMA, "has other files"),
        ("notes/thesis.txt", SCHEMA, "cannot write"),
        ("theirs", {name: getattr(theirs, name) for name in SCHEMA}, "another program"),
        ("edited", SCHEMA, "another program"),
    ):
        with pytest.raises(AtlasError, match=message):
            DatasetWriter(tmp_path / name, **schema)
    assert contents(tmp_path) == before


def test_one_writer_and_one_episode_at_a_time(tmp_path):
    with DatasetWriter(tmp_path, **SCHEMA) as writer:
        episode = perform(writer, *SHOWN[0])
        with pytest.raises(AtlasError, match="another recording"):
            DatasetWriter(tmp_path, **SCHEMA)
        with pytest.raises(AtlasError, match="still open"):
            writer.begin("wave")
        episode.keep("scripted", "success")
        later = perform(writer, *SHOWN[1])
        episode.discard()
        with pytest.raises(AtlasError, match="already been kept"):
            episode.keep("scripted", "success")
        later.keep("scripted", "success")
    with pytest.raises(AtlasError, match="closed"):
        writer.begin("wave")
    assert_holds(tmp_path, SHOWN[:2])


def test_a_refusal_leaves_the_episode_open_and_unchanged(tmp_path):
    state, action, images = SHOWN[0]
    vectors, seen = {STATE: state[0], ACTION: action[0]}, {"left": images[0]}
    with DatasetWriter(tmp_path, **SCHEMA) as writer:
        episode = perform(writer, *SHOWN[0])
        for frame, message in (
            ((vectors | {ACTION: action[0] * np.nan}, seen), "'x' of 'action' is not finite"),
            ((vectors | {ACTION: action[0, :3]}, seen), "has the shape"),
            (({STATE: state[0]}, seen), "needs the vectors"),
            ((vectors, {"right": images[0]}), "needs the images"),
            ((vectors, {"left": images[0] / 255}), "is float64"),
        ):
            with pytest.raises(AtlasError, match=message):
                episode.add(*frame)
        with pytest.raises(AtlasError, match="did you mean 'success'"):
            episode.keep("scripted", "succes")
        episode.keep("scripted", "success")
        with pytest.raises(AtlasError, match="must be some text"):
            writer.begin(" ")
        with pytest.raises(AtlasError, match="at least one frame"):
            writer.begin("wave").keep("scripted", "success")
    assert_holds(tmp_path, SHOWN[:1])
