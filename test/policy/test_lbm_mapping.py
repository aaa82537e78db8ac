"""A mapping file converts columns both ways, and says what is wrong with it."""

import math

import numpy as np
import pytest

from atlas_core.errors import AtlasError
from atlas_policy.lbm.mapping import ColumnMap, MappingFile
from atlas_stack.lbm import load_lbm

TEXT = """version: 1
server: ws://127.0.0.1:1
rate: 15
cameras: {top: left}
state:
  arm: [{name: left_elbow, unit: deg, scale: -1, offset: 0.5}, {constant: 7}, null]
  grip: {width: {ends: [100, 0], joints: {left_thumb_base: [-2, -1], left_finger_a_base: [0, -2]}}}
action:
  arm: {b: neck_yaw, a: right_elbow}
"""


def written(folder, old="", new=""):
    (path := folder / "mapping.yaml").write_text(TEXT.replace(old, new))
    return path


def test_units_and_grippers_go_there_and_back(tmp_path):
    state = ColumnMap(MappingFile.read(written(tmp_path)).state)
    ours = state.to_ours({"arm": np.array([[90.0, 1, np.nan]]), "grip": np.array([[25.0]])})
    assert state.names == ("left_elbow", "left_thumb_base", "left_finger_a_base")
    assert ours[0] == pytest.approx([0.5 - math.pi / 2, -1.25, -1.5])
    theirs = state.to_theirs(ours[0])
    assert [*theirs["arm"], *theirs["grip"]] == pytest.approx([90, 7, 0, 25])


def test_named_columns_take_a_datasets_order(tmp_path):
    action = ColumnMap(MappingFile.read(written(tmp_path)).action)
    assert action.ordered_as({"arm": ["a", "b"]}).names == ("right_elbow", "neck_yaw")


@pytest.mark.parametrize(
    ("part", "theirs", "message"),
    [
        ("action", {"arm": "abc"}, "it leaves out c of 'arm'"),
        ("action", {"arm": "a"}, "arm: unknown column 'b'"),
        ("action", {"arms": "ab"}, "unknown key 'arm'; did you mean 'arms'"),
        ("state", {"arm": "wxyz"}, "it maps 3 columns of 'arm', which has 4: w, x, y, z"),
    ],
)
def test_a_column_that_is_left_out_is_named(tmp_path, part, theirs, message):
    columns = ColumnMap(getattr(MappingFile.read(written(tmp_path)), part))
    with pytest.raises(AtlasError, match=message):
        columns.ordered_as(theirs)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("rate: 15", "", "needs its 'rate'"),
        ("rate: 15", "rate: 500", "rate: .* 100"),
        ("server:", "#", "names no 'server'"),
        ("scale: -1", "scale: 0", "arm.0: its scale must not be 0"),
        ("[100, 0]", "[1, 1]", "its two ends must differ"),
        ("name: left_elbow,", "", "arm.0: give a name"),
        ("neck_yaw", "right_elbow", "two of its columns are 'right_elbow'"),
        ("neck_yaw", "neck_jaw", "did you mean 'neck_yaw'"),
        ("top: left", "top: wrist", "unknown camera 'wrist'"),
        ("neck_yaw", "left_hand.x", "go together, in this order: left_hand.x, left_hand.y"),
        ("neck_yaw", "left_knee", "walk drives left_knee, so the LBM cannot"),
    ],
)
def test_a_mapping_that_could_not_run_is_refused(tmp_path, biped_stack, old, new, message):
    pytest.importorskip("msgpack")
    with pytest.raises(AtlasError, match=f"mapping.yaml: .*{message}"):
        load_lbm(biped_stack, str(written(tmp_path, old, new)))
