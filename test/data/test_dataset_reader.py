import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow.parquet as pq
import pytest
from demonstrations import COLUMNS, SCHEMA, SIZE, STATE, demonstration, record
from foreign_datasets import FILE, edit_info, foreign

from atlas_bringup.cli import main
from atlas_core.errors import AtlasError
from atlas_data.dataset import reviews
from atlas_data.dataset.layout import Feature
from atlas_data.dataset.reader import Dataset
from atlas_data.dataset.writer import DatasetWriter

SHOWN = [demonstration(seed, 11 + 2 * seed) for seed in range(3)]


@pytest.mark.parametrize(("codec", "group"), [("png", 7), ("libx264", None), ("libsvtav1", 11)])
def test_episodes_that_share_their_files(tmp_path, codec, group):
    dataset = Dataset(foreign(tmp_path, SHOWN, codec, group, {"motors": COLUMNS}))
    assert (dataset.vectors[STATE], dataset.cameras) == (COLUMNS, {"top": SIZE})
    everything = np.concatenate([images for _, _, images in SHOWN]).astype(float)
    for episode, (state, _, images) in zip(dataset.episodes, SHOWN, strict=True):
        assert (episode.prompt, episode.source) == (f"task {episode.index}", "unknown")
        assert np.array_equal(dataset.columns(episode.index)[STATE], state)
        assert dataset.columns(episode.index)["next.done"][-2:].tolist() == [[0], [1]]
        frames = np.array(list(dataset.frames(episode.index, "top")))
        assert abs(frames - images.astype(float)).mean() <= (0 if codec == "png" else 5)
        assert np.array_equal(list(dataset.frames(episode.index, "top", 5)), frames[5:])
        nearest = np.square(everything - frames[0]).sum((1, 2, 3)).argmin()
        assert np.array_equal(everything[nearest], images[0])


def test_only_the_episodes_own_rows_are_read(tmp_path):
    path = foreign(tmp_path, SHOWN, group=11) / f"data/{FILE}.parquet"
    column = pq.read_metadata(path).row_group(0).column(0)
    with path.open("r+b") as file:
        file.seek(column.data_page_offset)
        file.write(b"\xff" * 40)
    assert np.array_equal(Dataset(tmp_path).columns(2)[STATE], SHOWN[2][0])
    with pytest.raises(AtlasError, match="damaged"):
        Dataset(tmp_path).columns(0)


def test_a_row_group_is_decoded_once_for_all_its_episodes(tmp_path, monkeypatch):
    dataset, decoded = Dataset(foreign(tmp_path, SHOWN, group=None)), []
    batches = pq.ParquetFile.iter_batches

    def counted(*arguments, **options):
        decoded.append(arguments)
        yield from batches(*arguments, **options)

    monkeypatch.setattr(pq.ParquetFile, "iter_batches", counted)
    for index, (state, _, _) in enumerate(SHOWN):
        assert len(dataset.timing(index)[0]) == len(state)
        assert np.array_equal(dataset.columns(index)[STATE], state)
    assert len(decoded) == 2  # the timing, and the vectors


@pytest.mark.parametrize(
    "names", [["a", "b"], [["a", "b"]], {"l": ["a"], "r": ["b"]}, {"b": 1, "a": 0}]
)
def test_the_ways_to_name_columns(names):
    assert Feature(dtype="float32", shape=(2,), names=names).columns() == ("a", "b")
    assert Feature(dtype="float32", shape=(3,), names=names).columns() == ("0", "1", "2")


def test_channels_first_or_last():
    for shape in ((3, 48, 64), (48, 64, 3), (48, 64, 1)):
        assert Feature(dtype="video", shape=shape).size() == (48, 64)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"codebase_version": "v1.6"}, "its format is 'v1.6'"),
        ({"fps": 0}, "fps"),
        ({"total_episodes": 10**12}, "describes episode 1"),
        ({"data_path": "../{file_index}.parquet"}, "outside itself"),
        ({"data_path": "{episode_index}.parquet"}, "unknown placeholder"),
        ({"features": {STATE: {"dtype": "float32", "shape": [9]}}}, "9 numbers in each row"),
        ({"features": {"other": {"dtype": "float32", "shape": [9]}}}, "no column 'other'"),
    ],
)
def test_a_wrong_description_is_named(tmp_path, change, message):
    edit_info(foreign(tmp_path, SHOWN[:1]), **change)
    with pytest.raises(AtlasError, match=message):
        Dataset(tmp_path).columns(0)


def test_reviews_apply_and_leave_the_raw_data(tmp_path, capsys):
    record(tmp_path, *SHOWN)
    raw = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    def review(*arguments):
        return main(["dataset", "review", str(tmp_path), *arguments])

    assert review("0", "--reject", "--note", "<b>dropped</b>") == 0
    assert review("1", "--reject", "--prompt", "salue à gauche") == 0
    assert review("1", "--accept") == 0
    assert [(e.accepted, e.rejected, e.prompt, e.note) for e in Dataset(tmp_path).episodes] == [
        (False, True, "wave", "<b>dropped</b>"),
        (True, False, "salue à gauche", ""),
        (False, False, "wave", ""),
    ]
    assert review("1", "--prompt", "") == 0
    assert Dataset(tmp_path).episodes[1].prompt == "wave"
    assert [review("3", "--accept"), review("0"), review("0", "--note", "x" * 2001)] == [1, 1, 1]
    assert "has no episode 3" in capsys.readouterr().err
    assert {path: path.read_bytes() for path in raw} == raw


def test_reviewers_at_once_and_during_a_recording_lose_nothing(tmp_path):
    with DatasetWriter(record(tmp_path, *SHOWN), **SCHEMA), ThreadPoolExecutor(6) as pool:
        jobs = [pool.submit(reviews.review, tmp_path, index, rejected=True) for index in range(3)]
        jobs += [pool.submit(reviews.review, tmp_path, index, note="slow") for index in range(3)]
        for job in jobs:
            job.result()
    assert {(e.rejected, e.note) for e in Dataset(tmp_path).episodes} == {(True, "slow")}


def test_reviews_that_cannot_be_read_are_neither_ignored_nor_replaced(tmp_path):
    path = record(tmp_path, SHOWN[0]) / reviews.REVIEWS
    path.write_text(text := json.dumps({"version": 1, "episodes": {"0": {"rejcted": True}}}))
    for use in (Dataset, lambda folder: reviews.review(folder, 0, rejected=False)):
        with pytest.raises(AtlasError, match="did you mean 'rejected'"):
            use(tmp_path)
    assert path.read_text() == text
