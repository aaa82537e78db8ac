import json
import zipfile
from dataclasses import replace

import numpy as np
import pytest

from atlas_core.errors import AtlasError
from atlas_data.motion import Motion, read_motion, write_motion


@pytest.fixture
def motion():
    random = np.random.default_rng(0)
    return Motion(
        "bot",
        "biped",
        ("hip", "knee"),
        50.0,
        random.normal(size=(11, 3)),
        np.tile([1.0, 0, 0, 0], (11, 1)),
        random.normal(size=(11, 2)),
        {"foot": np.arange(11) < 4},
        random.normal(size=(11, 7)),
        "clip.bvh",
    )


def test_a_motion_comes_back_as_written_whatever_the_suffix(motion, tmp_path):
    write_motion(motion, tmp_path / "wave.motion")
    assert [path.name for path in tmp_path.iterdir()] == ["wave.motion"]
    back = read_motion(tmp_path / "wave.motion")
    np.testing.assert_equal(vars(back), vars(motion))
    assert back.duration == pytest.approx(0.2)
    write_motion(replace(motion, contacts={}, object_pose=None), tmp_path / "bare")
    assert read_motion(tmp_path / "bare").object_pose is None


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"header": np.array(json.dumps({"version": 2}))}, "version 2 is unknown"),
        ({"joint_position": np.zeros((11, 3))}, "'joint_position' has the shape"),
        ({"base_position": np.full((11, 3), np.nan)}, "not finite"),
        ({"contacts": np.array([{}], dtype=object)}, "allow_pickle"),
    ],
)
def test_a_wrong_array_is_named(motion, tmp_path, change, cause):
    path = tmp_path / "wave.npz"
    write_motion(motion, path)
    with np.load(path) as file:
        arrays = dict(file)
    np.savez(path, **arrays | change)
    with pytest.raises(AtlasError, match=cause):
        read_motion(path)


def test_a_cut_or_overstated_file_is_refused(motion, tmp_path):
    path = tmp_path / "wave.npz"
    write_motion(motion, path)
    path.write_bytes(path.read_bytes()[:900])
    with pytest.raises(AtlasError, match="damaged"):
        read_motion(path)
    with zipfile.ZipFile(path, "w") as archive, archive.open("contacts.npy", "w") as member:
        stated = {"descr": "<f8", "fortran_order": False, "shape": (10**6, 10**6)}
        np.lib.format.write_array_header_1_0(member, stated)
    with pytest.raises(AtlasError, match="unpacks to more than"):
        read_motion(path)
