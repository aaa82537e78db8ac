"""Motions that other tools have retargeted: CSV, BeyondMimic's `.npz` and GMR's `.pkl`."""

import os
import pickle
from functools import cache

import numpy as np
import pytest
from made_clips import foot_faults, routine

from atlas_bringup.cli import main
from atlas_core.errors import AtlasError
from atlas_core.robot import Robot
from atlas_data.motion import read_motion, write_motion
from atlas_learn.motion import load_reference
from atlas_learn.motion.kinematic_model import KinematicModel
from atlas_learn.motion.source_robot import G1_SKELETON

# Where Isaac Lab has each of the G1's joints, as `joint_ids_map` in Unitree's deploy.yaml says.
ISAAC_ORDER = [0, 6, 12, 1, 7, 13, 2, 8, 14, 3, 9, 15, 22, 4, 10, 16, 23, 5, 11, 17, 24]
ISAAC_ORDER += [18, 25, 19, 26, 20, 27, 21, 28]


@cache
def rows():
    """The routine as a CSV has it, hovering and drifting as retargeted motions do."""
    motion = routine()
    position = motion.base_position + np.outer(np.linspace(0.03, 0.05, motion.frames), [0, 0, 1])
    return np.hstack([position, np.roll(motion.base_orientation, -1, 1), motion.joint_position])


def gmr(**changes):
    parts = np.split(rows(), [3, 7], axis=1)
    arrays = dict(zip(("root_pos", "root_rot", "dof_pos"), parts, strict=True))
    return arrays | {"fps": np.float64(50), "local_body_pos": None} | changes


def as_csv(table, delimiter=",", decimal="."):
    lines = [delimiter.join(f"{x:.9f}".replace(".", decimal) for x in row) for row in table]
    return "\r\n".join(lines).encode()


SAVED = {
    "plain.csv": lambda: as_csv(rows()),
    "excel.csv": lambda: b"\xef\xbb\xbfTake 3\r\n\r\n" + as_csv(rows(), ";", ","),
    "named.csv": lambda: (
        ",".join(["x", "y", "z", "qx", "qy", "qz", "qw", *routine().joints[::-1]]).encode()
        + b"\n"
        + as_csv(np.hstack([rows()[:, :7], rows()[:, :6:-1]]))
    ),
    **{f"{n}.pkl": lambda n=n: pickle.dumps(gmr(), protocol=n) for n in (2, 4, 5)},
}


@pytest.mark.parametrize("name", SAVED)
def test_the_angles_stay_and_the_floor_and_contacts_are_found(tmp_path, biped, name):
    (path := tmp_path / name).write_bytes(SAVED[name]())
    motion, original = load_reference(path, biped, rate=50 if "csv" in name else None), routine()
    np.testing.assert_allclose(motion.joint_position, original.joint_position, atol=1e-8)
    np.testing.assert_allclose(motion.base_position, original.base_position, atol=0.006)
    for foot in biped.file.feet:
        assert (motion.contacts[foot] == original.contacts[foot]).mean() > 0.92
        assert not motion.contacts[foot][88:100].any(), "the jump"


@pytest.fixture(scope="module")
def g1_squat():
    """A G1 that bends its knees and lifts one arm, and where its links are meanwhile."""
    kinematics = KinematicModel(Robot(G1_SKELETON))
    qpos, share = np.tile(kinematics.home, (20, 1)), np.linspace(0, 1, 20)
    qpos[:, 7:] += np.outer(share, kinematics.robot.posed({"left_shoulder_pitch*": -1.0}))
    bend = {"*_hip_pitch*": -0.2, "*_knee*": 0.4, "*_ankle_pitch*": -0.2}
    qpos[:, 7:] += np.outer(share, kinematics.robot.posed(bend))
    links = kinematics.body_poses(qpos, list(range(1, kinematics.model.nbody)))[0]
    arrays = {"fps": [50], "body_pos_w": links, "body_quat_w": np.tile([1.0, 0, 0, 0], (20, 30, 1))}
    return kinematics.robot, qpos[:, 7:], arrays


@pytest.mark.parametrize("order", [range(29), ISAAC_ORDER], ids=["mjlab", "BeyondMimic"])
def test_the_links_tell_the_order_of_nameless_joints(tmp_path, g1_squat, order):
    g1, angles, arrays = g1_squat
    np.savez(tmp_path / "take.npz", joint_pos=angles[:, order], **arrays)
    assert (load_reference(tmp_path / "take.npz", g1).joint_position == angles).all()
    np.savez(tmp_path / "take.npz", joint_pos=np.roll(angles[:, order], 1, 1), **arrays)
    with pytest.raises(AtlasError, match=r"its links are .* from that robot's"):
        load_reference(tmp_path / "take.npz", g1)


def test_a_g1s_motion_fits_the_biped_without_the_g1s_model(tmp_path, g1_squat, biped):
    g1, angles, arrays = g1_squat
    np.savez(tmp_path / "take.npz", joint_pos=angles, **arrays)
    write_motion(load_reference(tmp_path / "take.npz", g1), tmp_path / "ours.npz")
    for name in ("take.npz", "ours.npz"):
        motion = load_reference(tmp_path / name, biped)
        moved = dict(zip(motion.joints, np.ptp(motion.joint_position, axis=0), strict=True))
        assert moved["left_shoulder_pitch"] == pytest.approx(1.0, abs=0.2)
        assert moved["right_shoulder_pitch"] < 0.1 < moved["right_knee"]


def test_the_source_robot_and_the_rate_can_be_named(tmp_path):
    (path := tmp_path / "take.csv").write_bytes(as_csv(rows()[:11]))
    command = ["retarget", str(path), "-o", str(tmp_path / "out.npz"), "--no-video"]
    command += ["--robot", "wheeled", "--motion-rate", "25"]
    assert main(command) == 1
    assert main([*command, "--source-robot", "biped"]) == 0
    assert read_motion(tmp_path / "out.npz").duration == 0.4


class Trap:
    def __reduce__(self):
        return os.mkdir, ("sprung",)


def npz(**arrays):
    np.savez("scratch.npz", **arrays)
    with open("scratch.npz", "rb") as file:
        return file.read()


REFUSED = [
    (".csv", lambda: as_csv(rows()), "give them with --motion-rate"),
    (".csv", lambda: as_csv(rows())[:-200], "line 126: no number in column"),
    (".csv", lambda: as_csv(rows()).replace(b"0.000000000", b"NaN", 1), "line 1: no number"),
    (".csv", lambda: as_csv(rows()) + b"\n#REF!" + b",1" * 51, "line 127: '#REF!' under"),
    (".csv", lambda: as_csv(rows()[:, 1:]), "no quaternion"),
    (".csv", lambda: as_csv(rows()[:, :5]), "5 columns"),
    (".csv", lambda: b"name,age\nAda,36", "no rows of numbers"),
    (".pkl", lambda: pickle.dumps(gmr(fps=Trap())), "mkdir', which could run code"),
    (".pkl", lambda: pickle.dumps(gmr())[:5000], "cut short"),
    (".pkl", lambda: b"\x80\x04}r\xff\xff\xff\x7f.", "limit of 1000000 items"),
    (".pkl", lambda: pickle.dumps([1, 2]), "does not hold a dict"),
    (".pkl", lambda: pickle.dumps(gmr(fps=0)), "a rate of 0 Hz"),
    (".pkl", lambda: pickle.dumps(gmr(root_pos=rows()[1:, :3])), r"'root_pos' has the shape"),
    (".pkl", lambda: pickle.dumps(gmr(dof_pos=rows()[:, 7:] * np.nan)), "not finite"),
    (".pkl", lambda: pickle.dumps(gmr(dof_pos=rows()[:, 7:] * 57.3)), "out of its range"),
    (".pkl", lambda: pickle.dumps(gmr(dof_pos=rows()[:, 7:20])), "the motion 13.*--source-robot"),
    (".pkl", lambda: pickle.dumps(gmr(root_rot=routine().base_orientation)), "the wrong order"),
    (".npz", lambda: npz(poses=np.zeros((9, 156))), "neither 'joint_pos' nor 'dof_pos'"),
    (".npz", lambda: npz(joint_pos=np.array([Trap()])), "not a motion file"),
    (".npz", lambda: npz(joint_pos=rows())[:-99], "damaged"),
    (".npz", lambda: npz(joint_pos=np.zeros(2**25 + 1, bool)), "unpacks to more than 256 MiB"),
]


@pytest.mark.parametrize(("suffix", "content", "cause"), REFUSED)
def test_a_refusal_names_its_cause(tmp_path, monkeypatch, biped, suffix, content, cause):
    monkeypatch.chdir(tmp_path)
    (path := tmp_path / f"take{suffix}").write_bytes(content())
    with pytest.raises(AtlasError, match=cause):
        load_reference(path, biped)
    assert not (tmp_path / "sprung").exists()


def test_other_peoples_motions(outside_data, g1_playground, biped):
    g1, folder = Robot(g1_playground / "robot.yaml"), outside_data / "motions"
    dance, box = folder / "G1_Take_102.bvh_60hz.csv", folder / "sub3_largebox_003_mj_w_obj.npz"
    for path, rate, angles in (
        (dance, 60, np.loadtxt(dance, delimiter=",")[:, 7:]),
        (box, None, np.load(box)["joint_pos"][:, 7:]),
        (folder / "gmr_walk.pkl", None, None),
    ):
        motion = load_reference(path, g1, rate=rate)
        assert angles is None or (motion.joint_position == angles).all()
        assert (motion.object_pose is not None) == (path == box)
        assert all(0.3 < motion.contacts[foot].mean() < 1 for foot in g1.file.feet)
        assert max(foot_faults(load_reference(path, biped, rate=rate, end=2), biped)) < 0.002
