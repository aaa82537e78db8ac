import numpy as np
import pytest

from atlas_core.errors import AtlasError
from atlas_data.motion import bvh
from atlas_data.motion.bvh import read_bvh

ARM = """HIERARCHY
ROOT Upper arm
{
  OFFSET 0 0 0
  CHANNELS 6 Xposition Yposition Zposition Zrotation Xrotation Yrotation
  JOINT Lower
  {
    OFFSET 0 2 0
    CHANNELS 3 Xrotation Yrotation Zrotation
    End Site
    {
      OFFSET 0 1 0
    }
  }
}
MOTION
Frames: 2
Frame Time: .04
0 0 0 0 0 0 0 0 0
5 0 0 90 90 0 90 0 0
"""


def read(tmp_path, content):
    path = tmp_path / "arm.bvh"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_bvh(path)


def tips(clip):
    return clip.poses([1, 2], slice(None))[0]


def test_rotations_apply_in_the_order_of_the_channels(tmp_path):
    clip = read(tmp_path, ARM)
    assert [joint.name for joint in clip.joints] == ["Upper arm", "Lower", "Lower end"]
    assert clip.frame_time == 0.04
    expected = [[[0, 2, 0], [0, 3, 0]], [[5, 0, 2], [6, 0, 2]]]
    np.testing.assert_allclose(tips(clip), expected, atol=1e-12)


@pytest.mark.parametrize(
    "content",
    [
        ARM.replace("\n", "\r\n"),
        ARM.replace("\n", "\r"),
        ARM.replace(" ", "\t"),
        ARM.rstrip(),
        ARM.replace("\n", " \n\n"),
        ARM.replace("\n{", " {").replace("Frames: ", "Frames:"),
        ARM.lower(),
        ARM.encode("utf-8-sig"),
        ARM.encode("utf-16"),
        ARM.replace("Lower", "Avant-bras é").encode("latin-1"),
    ],
    ids=range(10),
)
def test_the_way_a_file_was_saved_changes_nothing(tmp_path, content):
    np.testing.assert_array_equal(tips(read(tmp_path, content)), tips(read(tmp_path, ARM)))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252", "latin-1"])
def test_a_joints_name_keeps_its_accents(tmp_path, encoding):
    assert (
        read(tmp_path, ARM.replace("Lower", "Épaule").encode(encoding)).joints[1].name == "Épaule"
    )


@pytest.mark.parametrize("position", ["0 2 0", "0 0 0"])
def test_a_joints_position_channels_replace_its_offset_or_add_to_it(tmp_path, position):
    six = ARM.replace("CHANNELS 3", "CHANNELS 6 Xposition Yposition Zposition")
    six = six.replace(" 0 0 0\n5", f" {position} 0 0 0\n5")
    six = six.replace(" 90 0 0\n", f" {position} 90 0 0\n")
    np.testing.assert_array_equal(tips(read(tmp_path, six)), tips(read(tmp_path, ARM)))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("HIERARCHY", "<html>", "line 1: expected 'HIERARCHY'"),
        ("OFFSET 0 2 0", "OFFSET 0 2,5 0", "line 8: expected a number"),
        ("3 Xrotation", "3 Wrotation", "line 9: expected another channel"),
        ("  }\n}", "}", "line 15: expected 'CHANNELS'"),
        ("Frames: 2", "Frames: 999999999999", "line 17: expected 1 to 250000 frames"),
        ("Frames: 2", "Frames: 3", "line 20: the file is cut short, after 2 of its 3 frames"),
        ("Frames: 2", "Frames: 1", "line 20: more frames than the 1"),
        (".04", "-1", "line 18: the frame time is negative"),
        ("5 0 0", "nan 0 0", "line 20: expected a number within"),
        ("5 0 0", "0 0", "line 20: 8 numbers, where there are 9 channels"),
        ("5 0 0", "5 " * 200_000, "line 20: longer than the limit"),
        ("JOINT Lower", "JOINT a { OFFSET 0 0 0\n" * 5000, "line 69: beyond the limit"),
    ],
    ids=range(12),
)
def test_a_fault_is_named_with_its_line(tmp_path, old, new, message):
    with pytest.raises(AtlasError, match=f"arm.bvh, {message}"):
        read(tmp_path, ARM.replace(old, new))


def test_a_file_cut_anywhere_is_refused_with_a_line(tmp_path):
    for end in range(0, len(ARM) - 2, 5):
        with pytest.raises(AtlasError, match=r"line \d+"):
            read(tmp_path, ARM[:end])


def test_a_huge_file_is_refused_before_its_frames_are_read(tmp_path):
    path = tmp_path / "huge.bvh"
    with path.open("w") as file:
        file.write(ARM)
        file.truncate(bvh.MAX_BVH_BYTES + 1)
    with pytest.raises(AtlasError, match="line 17: the frames take more than the limit"):
        read_bvh(path)
