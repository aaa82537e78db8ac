"""A plain rosbag2 in `atlas log report`, `atlas retarget` and `atlas identify`."""

import json

import numpy as np
import pytest
from bags import STORAGES, write_bag
from bench_logs import PENDULUM, pendulum
from flight_logs import entry
from made_clips import routine

from atlas_bringup.cli import main
from atlas_core.errors import AtlasError
from atlas_core.msgs import topics
from atlas_core.msgs.types import JointState, Odometry
from atlas_data.flight_log.rosbag import open_log
from atlas_data.flight_log.trace import read_trace
from atlas_learn.motion import load_reference

NONE = np.empty(0)


def states(frames, columns=slice(None), *, stamped=True, order=0):
    """The routine's positions alone, as `joint_state_publisher` gives them."""
    motion = routine()
    for i in frames:
        time, angles = 5 + i / 50, motion.joint_position[i, columns]
        state = JointState(time * stamped, motion.joints[columns], angles, NONE, NONE)
        yield entry(topics.JOINT_STATES, state, time, order)


@pytest.mark.parametrize("storage", STORAGES)
def test_a_robot_that_stands_needs_only_its_joints(tmp_path, biped, storage):
    bag = write_bag(tmp_path / "bag", states(range(20), stamped=storage == "mcap"), storage)
    file = next(bag.glob(f"*.{storage}"))
    for path in (bag, file, bag):
        motion, original = load_reference(path, biped), routine().part(slice(20))
        np.testing.assert_allclose(motion.joint_position, original.joint_position, atol=1e-5)
        np.testing.assert_allclose(motion.base_position, original.base_position, atol=0.002)
        (bag / "metadata.yaml").unlink(missing_ok=True)  # as a recorder that is killed leaves it


def test_a_namespace_two_publishers_and_an_odometry_of_another_name(tmp_path, biped):
    motion, entries = routine(), []
    for i in range(motion.frames):
        pose = motion.base_position[i], motion.base_orientation[i]
        base = Odometry(5 + i / 50, "pelvis", *pose, np.zeros(3), np.zeros(3))
        entries += [*states([i], slice(-1, None))] * (i % 5 == 0)
        entries += [*states([i], slice(-1), order=1), entry(topics.ODOMETRY, base, base.stamp, 2)]
    names = {"joint_states": "/robot/joint_states", "odom": "/odometry/filtered"}
    found = load_reference(write_bag(tmp_path / "bag", entries, names=names), biped)
    np.testing.assert_allclose(found.joint_position, motion.joint_position, atol=0.01)
    np.testing.assert_allclose(found.base_position, motion.base_position, atol=1e-3)


def test_a_pendulums_bag_is_identified_and_reported(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("atlas_learn.identify.plots.write_plots", lambda *_: None)
    rows = pendulum()
    swings = (JointState(1 + row[0], ("Motor",), *row[1:, None]) for row in rows)
    write_bag(tmp_path / "bag", (entry(topics.JOINT_STATES, s, s.stamp) for s in swings), "db3")
    assert main(["identify", "bag", "--json"]) == 0
    found = json.loads(capsys.readouterr().out)["parameters"]
    assert {name: found[name] for name in PENDULUM} == pytest.approx(PENDULUM, rel=0.05)
    assert main(["log", "report", "bag", "--json"]) == 0
    joint = json.loads(capsys.readouterr().out)["joints"]["Motor"]
    assert joint["peak_torque"] == pytest.approx(abs(rows[:, 3]).max(), abs=1e-4)
    assert "Joint motion" in (tmp_path / "bag.html").read_text()


def test_efforts_that_are_always_zero_count_as_not_measured(tmp_path, biped):
    efforts = np.where(np.arange(len(biped.joints)) < 3, 5.0, 0.0)
    sent = (JointState(1 + i / 500, biped.joints, biped.home, NONE, efforts) for i in range(200))
    bag = write_bag(tmp_path / "bag", (entry(topics.JOINT_STATES, s, s.stamp) for s in sent))
    torque = read_trace(open_log(bag), biped).torque
    assert (torque[:, :3] == 5).all()
    assert np.isnan(torque[:, 3:]).all()


def test_a_fit_asks_for_what_the_bag_lacks(tmp_path, capsys):
    bag = str(write_bag(tmp_path / "bag", states(range(110))))
    for flags, cause in (
        ([], "name it with --robot"),
        (["--robot", "biped"], "neither joint commands nor the joints' efforts"),
        (["--bench", "pendulum", "--joints", "left_knee"], "no efforts"),
        (["--bench", "servo"], "no targets"),
    ):
        assert main(["identify", bag, "-o", str(tmp_path / "fit"), *flags]) == 1
        assert cause in capsys.readouterr().err


@pytest.mark.parametrize("storage", STORAGES)
def test_a_bag_that_is_cut_short_or_has_no_joints_is_refused(tmp_path, storage):
    file = next(write_bag(tmp_path / "bag", states(range(50)), storage).glob(f"*.{storage}"))
    for content in (file.read_bytes()[:30_000], b"time,position\n" * 99):
        file.write_bytes(content)
        with pytest.raises(AtlasError, match="not a rosbag2, or one that is cut short"):
            open_log(file.parent)
    other = write_bag(tmp_path / "other", [entry(topics.MODE, "walk", 0)], storage)
    with pytest.raises(AtlasError, match="nor a bag with joint states; its topics are: /mode"):
        open_log(other)
