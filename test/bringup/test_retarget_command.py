import json
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from flight_logs import described, entry, write_log
from made_clips import Export, foot_faults, routine

from atlas_bringup.cli import main
from atlas_core.errors import AtlasError
from atlas_core.msgs import topics
from atlas_core.msgs.types import JointState, Odometry
from atlas_core.robot import Robot
from atlas_data.flight_log.reader import FlightLog
from atlas_data.motion import read_motion, write_motion
from atlas_learn.motion import load_reference
from atlas_learn.motion.from_flight_log import logged_motion
from atlas_learn.motion.kinematic_model import KinematicModel
from atlas_sim.gl import working_backend


def test_the_report_is_one_json_object_in_seconds_and_metres(tmp_path, capsys):
    clip, output = Export(frame_time=0.08).write(tmp_path / "clip.bvh"), tmp_path / "new" / "jump"
    assert main(["retarget", str(clip), "-o", str(output), "--no-video", "--json"]) == 0
    report, motion = json.loads(capsys.readouterr().out), read_motion(output)
    assert report["duration"] == motion.duration == 2.5
    assert report["root_travel"] == pytest.approx(
        np.hypot(*routine().base_position[-1, :2]), abs=0.03
    )
    assert (report["source"]["stated_frame_time"], report["source"]["frame_time"]) == (0.08, 0.02)
    assert report["foot_sink"] < 0.001 > report["foot_slide"]
    assert motion.base_position[0, :2].tolist() == [0, 0]


def test_a_preview_is_made_beside_the_motion_and_needs_no_pinocchio(tmp_path):
    av = pytest.importorskip("av")
    if (backend := working_backend()) is None:
        pytest.skip("nothing can render here")
    write_motion(routine(), tmp_path / "whole.npz")
    (tmp_path / "take.mp4").write_text("footage")
    code = """
import sys, atlas_sim.gl
from atlas_bringup.cli import main
atlas_sim.gl.working_backend = lambda: sys.argv[1]
for name, end in ("part", "0.04"), ("part", "0.2"), ("take", "0.2"):
    assert not main(["retarget", "whole.npz", "-o", name + ".npz", "--end", end])
assert "pinocchio" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", code, backend], cwd=tmp_path, check=True)
    assert (tmp_path / "take.mp4").read_text() == "footage", "only a preview may be replaced"
    with av.open(str(tmp_path / "part.mp4")) as video:
        frames = [frame.to_ndarray(format="gray") for frame in video.decode()]
    assert len(frames) == 6
    assert frames[0].std() > 10


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("clip.bvh -o clip.bvh", "needs a name of its own"),
        ("clip.bvh -o out.npz --video out.gif", "a video's name must end in"),
        ("cut.bvh -o out.npz --no-video", "cut.bvh, line 1: the file is cut short"),
        ("lfs.bvh -o out.npz --no-video", "git lfs pull"),
        ("take.fbx -o out.npz --no-video", "export it as BVH"),
        ("move.yaml -o out.npz --no-video --up z", "only BVH takes"),
    ],
)
def test_a_refusal_names_its_cause_and_writes_nothing(
    tmp_path, monkeypatch, capsys, arguments, message
):
    monkeypatch.chdir(tmp_path)
    source = tmp_path / arguments.split()[0]
    source.write_text("version https://git-lfs.github.com/spec/v1" * (source.stem == "lfs"))
    assert main(["retarget", *arguments.split()]) == 1
    assert message in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == [source]


def logged(folder, stack, frames, odometry=topics.ODOMETRY):
    """The routine, done 3 m from the origin and facing -x, with its joints in another order."""
    motion, entries, zeros = routine(), [], np.zeros(len(routine().joints))
    for i in frames:
        time, (w, x, y, z) = 7 + i / motion.rate, motion.base_orientation[i]
        state = JointState(time, motion.joints[::-1], motion.joint_position[i, ::-1], zeros, zeros)
        at = motion.base_position[i] * [-1, -1, 1] + [3, 0, 0]
        base = Odometry(time, "pelvis", at, np.array([-z, -y, x, w]), zeros[:3], zeros[:3])
        entries.append(entry(topics.JOINT_STATES, state, time))
        entries += [entry(odometry, base, time, 1)] if odometry else []
    return write_log(folder, entries, described(stack))


def test_a_flight_log_gives_back_what_the_robot_did(tmp_path, biped_stack, biped):
    original, log = routine(), logged(tmp_path, biped_stack, range(routine().frames))
    for path in (log, next(log.glob("*.mcap"))):
        motion = load_reference(path, biped)
        np.testing.assert_allclose(motion.joint_position, original.joint_position, atol=1e-5)
        np.testing.assert_allclose(motion.base_position, original.base_position, atol=1e-3)
    assert (motion.contacts["left_foot"] == original.contacts["left_foot"]).mean() > 0.95


def test_a_hoisted_robots_log_is_set_on_the_floor(tmp_path, biped_stack, biped):
    entries, zeros = [], np.zeros(len(biped.joints))
    for time in np.arange(20) / 50:
        state = JointState(time, biped.joints, biped.home, zeros, zeros)
        base = Odometry(time, "pelvis", zeros[:3], np.array([1.0, 0, 0, 0]), zeros[:3], zeros[:3])
        entries += [entry(topics.JOINT_STATES, state, time), entry(topics.ODOMETRY, base, time, 1)]
    motion = load_reference(write_log(tmp_path, entries, described(biped_stack)), biped)
    assert motion.base_position[:, 2] == pytest.approx(KinematicModel(biped).home[2], abs=1e-3)


def test_the_end_of_a_long_log_takes_no_more_memory_than_its_beginning(tmp_path):
    names, ones = tuple(f"joint_{n}" for n in range(45)), np.ones(45)
    states = (JointState(time, names, time * ones, ones, ones) for time in np.arange(2001) / 100)
    log = FlightLog(write_log(tmp_path, (entry(topics.JOINT_STATES, s, s.stamp) for s in states)))
    peaks = []
    for start in (0.005, 19.005):
        tracemalloc.start()
        try:
            motion, _ = logged_motion(log, start, start + 0.9)
            peaks.append(tracemalloc.get_traced_memory()[1])
        finally:
            tracemalloc.stop()
        np.testing.assert_allclose(motion.joint_position[:, 0], start + np.arange(46) / 50)
    assert peaks[1] < 2 * peaks[0]


def test_a_log_with_a_hole_or_no_odometry_is_refused(tmp_path, biped_stack, biped):
    log = logged(tmp_path / "hole", biped_stack, [*range(20), *range(50, 70)])
    with pytest.raises(AtlasError, match=r"breaks off between 0\.38 s and 1\.00 s"):
        load_reference(log, biped)
    with pytest.raises(AtlasError, match=r"breaks off between 0\.38 s and 1\.00 s"):
        load_reference(log, biped, start=0.7)
    assert load_reference(log, biped, start=1.05).duration == pytest.approx(0.32)
    with pytest.raises(AtlasError, match="no odometry"):
        load_reference(logged(tmp_path / "bare", biped_stack, range(50), None), biped)


def test_a_motion_of_the_biped_is_fitted_to_other_robots(tmp_path, biped):
    write_motion(routine(), tmp_path / "biped.npz")
    wheeled = Robot("wheeled")
    motion = load_reference(tmp_path / "biped.npz", wheeled, start=1.4)
    assert (motion.configuration, motion.joints) == ("wheeled", wheeled.joints)
    jumps = []
    for each, robot in ((motion, wheeled), (routine(), biped)):
        kinematics = KinematicModel(robot)
        ends = kinematics.configurations(each)[[-motion.frames, -1]]
        jumps.append(
            np.ptp(kinematics.body_poses(ends, [kinematics.body(robot.file.feet[0])])[0][:, 0, 0])
        )
    assert jumps[0] == pytest.approx(jumps[1], abs=0.03)
    assert not motion.contacts["left_tyre"][20:30].any()
    assert foot_faults(motion, wheeled)[1] < 0.001
    write_motion(
        load_reference(tmp_path / "biped.npz", Robot("test_stand"), end=0.1), tmp_path / "arms"
    )
    with pytest.raises(AtlasError, match="has no legs to copy"):
        load_reference(tmp_path / "arms", wheeled)
