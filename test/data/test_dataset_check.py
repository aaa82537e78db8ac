import json
import shutil
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from demonstrations import ACTION, COLUMNS, FPS, STATE, demonstration, picture, record
from foreign_datasets import CAMERA, FILE, edit_info, edit_rows, film, foreign

from atlas_bringup.cli import main
from atlas_data.dataset import reviews
from atlas_data.dataset.check import check
from atlas_data.dataset.reader import Dataset

CLEAN = demonstration(0, 75)


def found(folder):
    return [(f.kind, f.episode, f.frame, f.feature) for f in check(Dataset(folder))]


@pytest.fixture
def shown():
    return tuple(part.copy() for part in CLEAN)


@pytest.mark.parametrize("unit", [1.0, 57.3, 0.001])
def test_clean_data_in_any_unit(tmp_path, unit):
    episodes = [demonstration(seed) for seed in range(4)]
    assert found(foreign(tmp_path, [(unit * s, unit * a, i) for s, a, i in episodes])) == []


def test_what_steps_without_moving_is_no_jump(tmp_path, shown):
    state, action, _ = shown
    time = np.arange(75) / FPS
    for values in (state, action):
        values[20:45, 3:7] *= -1  # the same rotation
        values[:, 2] = (values[:, 2] + 2 + np.pi) % (2 * np.pi) - np.pi
    assert found(foreign(tmp_path / "named", [shown])) == []
    state[:, 7] = time > 1
    assert found(foreign(tmp_path / "nameless", [shown], names=None)) == []
    for values, lead in ((state, 0.0), (action, 0.1)):
        angle = (2.5 + lead + time / 2 + np.pi) % (2 * np.pi) - np.pi
        values[:, :3] = np.outer(angle, [0.6, 0.0, 0.8])  # a rotation vector, past half a turn
    assert found(foreign(tmp_path / "vector", [shown], names=None)) == []


@pytest.mark.parametrize("span", [slice(30, None), slice(30, 31), slice(1, None), slice(74, None)])
@pytest.mark.parametrize(("part", "key"), [(0, STATE), (1, ACTION)])
def test_a_jump(tmp_path, shown, span, part, key):
    shown[part][span, 1] += 0.15
    assert found(foreign(tmp_path, [shown])) == [("jump", 0, span.start, key)]


def test_a_jump_of_a_rotation_that_also_changes_sign(tmp_path, shown):
    w, x, y, z = shown[1][40:, 3:7].T.copy()
    shown[1][40:, 3:7] = -0.8 * shown[1][40:, 3:7] - 0.6 * np.column_stack([-x, w, -z, y])
    assert found(foreign(tmp_path, [shown])) == [("jump", 0, 40, ACTION)]


@pytest.mark.parametrize(("wait", "expected"), [(15, []), (40, [("idle_start", 0, 0, None)])])
def test_an_idle_start_despite_noise(tmp_path, wait, expected):
    state, action, images = (np.concatenate([part[[0] * wait], part]) for part in CLEAN)
    state += np.random.default_rng(0).normal(0, 1e-3, state.shape).astype(np.float32)
    assert found(record(tmp_path, (state, action, images))) == expected


def test_state_recorded_as_the_action(tmp_path, shown):
    shown[1][:, :7] = shown[0][:, :7]
    assert found(record(tmp_path, CLEAN, shown)) == [("action_equals_state", 1, None, ACTION)]


@pytest.mark.parametrize("codec", ["png", "libx264", "libsvtav1"])
def test_a_frozen_camera(tmp_path, codec):
    episodes = [CLEAN]
    for span in (slice(40, 50), slice(45, None), slice(0, 15), slice(0, None)):
        images = CLEAN[2].copy()
        images[span] = images[span.start]
        episodes.append((*CLEAN[:2], images))
    findings = found(foreign(tmp_path, episodes, codec))
    assert [entry[:2] for entry in findings] == [("frozen_frames", n) for n in (1, 2, 3, 4)]
    assert np.allclose([entry[2] for entry in findings], [40, 45, 0, 0], atol=2)


def test_a_pause_and_a_hand_out_of_view_are_no_freeze(tmp_path):
    paused = tuple(part[[*range(30), *[30] * 30, *range(30, 75)]] for part in CLEAN)
    away = np.array([picture(0.45 + 0.6 * np.cos(t / 12), 0) for t in range(75)])
    assert np.array_equal(away[0], away[8])
    assert found(record(tmp_path, paused, (*CLEAN[:2], away))) == []


def test_a_frozen_state(tmp_path, shown):
    shown[0][45:] = shown[0][45]
    assert found(record(tmp_path, shown)) == [("frozen_frames", 0, 45, STATE)]


def test_numbers_that_are_not_finite(tmp_path, shown):
    shown[0][9, 2] = np.nan
    assert found(foreign(tmp_path, [shown])) == [("not_finite", 0, 9, STATE)]


@pytest.mark.parametrize(("late", "kind"), [(2 / FPS, "dropped_frames"), (0.004, "bad_timestamps")])
def test_a_gap_in_time(tmp_path, late, kind):
    stamps = pa.array(np.float32(np.arange(75) / FPS + late * (np.arange(75) >= 20)))
    edit_rows(foreign(tmp_path, [CLEAN]), lambda t: t.set_column(3, "timestamp", stamps))
    assert [entry[:3] for entry in found(tmp_path)] == [(kind, 0, 20)]


def test_rows_that_are_lacking(tmp_path):
    folder = foreign(tmp_path, [CLEAN, CLEAN], "libx264")
    edit_rows(folder, lambda table: table.take([*range(100), *range(103, 150)]))
    assert found(folder) == [("dropped_frames", 1, None, None)]


@pytest.mark.parametrize(("without", "frame"), [((85, 86), 10), (range(140, 150), 65)])
def test_a_video_that_lacks_frames(tmp_path, without, frame):
    folder = foreign(tmp_path, [CLEAN, CLEAN], "libx264")
    film(folder / f"videos/{CAMERA}/{FILE}.mp4", np.tile(CLEAN[2], (2, 1, 1, 1)), without=without)
    assert found(folder) == [("dropped_frames", 1, frame, "top")]


def test_every_file_missing_empty_or_cut_short_is_named(tmp_path, capsys):
    whole = record(tmp_path / "whole", demonstration(0, 12), demonstration(1, 12))
    for number, original in enumerate(filter(Path.is_file, whole.rglob("*"))):
        folder = shutil.copytree(whole, tmp_path / str(number))
        path, content = folder / original.relative_to(whole), original.read_bytes()
        for size in (len(content) // 2, 0, None):
            path.unlink() if size is None else path.write_bytes(content[:size])
            assert main(["dataset", "check", str(folder), "--json"]) == 1
            out, error = capsys.readouterr()
            if path.name == "info.json":
                assert "meta/info.json" in error
                continue
            (finding,) = json.loads(out)["findings"]
            assert finding["kind"] == ("missing_file" if size is None else "damaged_file")
            assert str(folder / "meta/episodes" if "episodes" in path.parts else path) in out


def test_the_command_passes_once_the_bad_episode_is_rejected(tmp_path, shown, capsys):
    shown[1][30:, 0] += 0.5
    command = ["dataset", "check", str(record(tmp_path, CLEAN, shown))]
    assert main(command) == 1
    assert "episode 1, frame 30, action: jump: 'x' jumps by 0.489" in capsys.readouterr().out
    reviews.review(tmp_path, 1, rejected=True)
    assert main([*command, "--json"]) == 0
    data = json.loads(capsys.readouterr().out)
    assert (data["episodes"], data["frames"], data["rejected"]) == (2, 150, [1])
    assert [finding["kind"] for finding in data["findings"]] == ["jump"]


def renamed(folder, names):
    edit_rows(
        folder, lambda table: table.rename_columns([names.get(n, n) for n in table.column_names])
    )
    features = json.loads((folder / "meta/info.json").read_text())["features"]
    edit_info(folder, features={names.get(key, key): value for key, value in features.items()})
    return folder


@pytest.mark.parametrize(
    ("state", "action"),
    [("state", "actions"), ("observation.state.arm", "action.arm"), ("joint_position", "action")],
)
def test_state_and_action_are_found_under_their_usual_names(tmp_path, state, action):
    folder = renamed(foreign(tmp_path, [(CLEAN[0], *CLEAN[::2])]), {STATE: state, ACTION: action})
    assert found(folder) == [("action_equals_state", 0, None, action)]


def test_a_check_that_cannot_run_says_so(tmp_path, capsys):
    main(["dataset", "check", str(renamed(foreign(tmp_path, [CLEAN]), {ACTION: "u"}))])
    assert (
        "not checked: action_equals_state: no feature is named as the action"
        in capsys.readouterr().out
    )


@pytest.mark.parametrize(("unit", "counts"), [(1.0, 255), (57.3, 4096)])
def test_a_column_in_counts_hides_neither_motion_nor_a_jump(tmp_path, shown, unit, counts):
    for values in shown[:2]:
        values *= unit
        values[:, 7] = counts * np.clip(np.arange(75) / 20 - 2.5, 0, 1)
    shown[1][:, 7] *= 0.9
    assert found(foreign(tmp_path / "clean", [shown], names=None)) == []
    shown[1][30:, 0] += 0.4 * unit
    assert found(foreign(tmp_path / "jump", [shown], names=None)) == [("jump", 0, 30, ACTION)]


@pytest.mark.parametrize("name", ["kLeftHandPinky", "7"])
def test_fingers_move_in_steps(tmp_path, shown, name):
    shown[0][:, 7], shown[1][:, 7] = np.arange(75) // 15 * 0.3, np.arange(3, 78) // 15 * 0.3
    assert found(foreign(tmp_path, [shown], names=[*COLUMNS[:7], name])) == []


def test_a_servo_that_starts_late_is_not_frozen(tmp_path):
    late, early = (np.r_[[0] * wait, :75][:75] for wait in (24, 18))
    assert found(foreign(tmp_path, [(CLEAN[0][late], CLEAN[1][early], CLEAN[2][late])])) == []


def test_parts_that_ride_along_with_a_commanded_base_are_no_copies(tmp_path, shown):
    shown[1][:, :7], shown[1][:, 7] = shown[0][:, :7], 0.5
    assert found(foreign(tmp_path, [shown], names=[*COLUMNS[:7], "base.forward"])) == []


def test_a_hand_that_leaves_the_view_at_once_is_no_freeze(tmp_path, shown):
    shown[2][:] = picture(2, 0)
    for frame, image in enumerate(shown[2][:40]):
        image[frame % 4 * 8 :][:8, :4] = 255
    assert found(foreign(tmp_path, [shown])) == []


@pytest.mark.parametrize("drift", [0.01, 1 / FPS])
def test_an_episode_whose_time_in_the_video_has_drifted(tmp_path, drift):
    folder = foreign(tmp_path, [CLEAN, demonstration(1, 30)], "libx264")
    right = list(Dataset(folder).frames(1, "top"))
    path, column = folder / f"meta/episodes/{FILE}.parquet", f"videos/{CAMERA}/from_timestamp"
    rows = pq.read_table(path).to_pydict() | {column: [0.0, 2.5 + drift]}
    pq.write_table(pa.table(rows), path)
    assert found(folder) == [("bad_timestamps", 1, 0, "top")]
    assert np.array_equal(list(Dataset(folder).frames(1, "top")), right)
