"""`atlas selftest`, through the hardware node on emulated robots, in lockstep."""

import json
import math
from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import pytest
from hardware_rig import robot_file
from selftest_rig import hoisted, misread, named, record

from atlas_bringup.cli import main
from atlas_bringup.cli import selftest as command
from atlas_core.errors import AtlasError
from atlas_core.msgs import topics
from atlas_core.msgs.types import KP, POSITION, Mode
from atlas_core.robot import Robot
from atlas_learn.identify.selftest.collisions import CollisionChecker
from atlas_learn.identify.selftest.diagnosis import FAULTS, diagnose
from atlas_learn.identify.selftest.path import SPEED, plan_path
from atlas_learn.identify.selftest.recording import WINDOW
from atlas_stack.options import Options
from atlas_stack.stack import Stack


@pytest.fixture(scope="module")
def stand():
    return Stack(Options("test_stand"))


@pytest.fixture(scope="module")
def sound_arm(stand):
    return record(hoisted(stand, 0), "left_arm")


@pytest.fixture
def g1(outside_data, tmp_path):
    pytest.importorskip("cyclonedds", reason="the extra 'unitree' is not installed")
    model = str(outside_data / "robots/g1/g1_29dof_rev_1_0.urdf")
    path = robot_file(tmp_path, "unitree_g1", model=model)
    return Stack(Options(robot=str(path)))


@pytest.fixture
def selftest(monkeypatch, capsys):
    def run(link, *words):
        monkeypatch.setattr(command, "connected", lambda _: nullcontext(link.client()))
        monkeypatch.setattr(command, "time", link)
        return main(["selftest", *map(str, words)]), *capsys.readouterr()

    return run


def after(link, seconds, action):
    due = link.rig.time + seconds

    def meanwhile():
        if link.rig.time > due:
            link.meanwhile = lambda: None
            action()

    link.meanwhile = meanwhile


def test_a_sound_arm_moves_slowly_and_raises_no_alarm(sound_arm):
    reports, recording = diagnose(*sound_arm), sound_arm[1]
    assert not named(reports)
    assert not reports["left_elbow"].cannot_tell
    assert reports["left_elbow"].smallest_zero_error < math.radians(10)
    assert np.abs(np.diff(recording.target, axis=0)).max() / WINDOW < 1.1 * SPEED


@pytest.mark.parametrize("reports_torque", [True, False])
@pytest.mark.parametrize(
    ("joint", "sign", "degrees", "fault"),
    [("left_shoulder_pitch", -1, 0, "reversed"), ("left_elbow", 1, -10, "mis-zeroed")],
)
def test_wrong_readings_are_named(sound_arm, joint, sign, degrees, fault, reports_torque):
    robot, recording, *rest = sound_arm
    recording = misread(recording, robot.joints.index(joint), sign, math.radians(degrees))
    if not reports_torque:
        recording = replace(recording, reported=recording.reported * np.nan)
    reports = diagnose(robot, recording, *rest)
    assert named(reports) == [(joint, fault)]
    assert math.degrees(reports[joint].zero_error) == pytest.approx(degrees, abs=3)


def test_a_stiff_joint_fails_and_the_overlay_changes_its_limb_alone(stand, selftest, tmp_path):
    link, overlay = hoisted(stand, 1, "stiff neck_pitch 5"), tmp_path / "neck.yaml"
    status, out, _ = selftest(link, "neck", "--json", "-o", overlay)
    joints = json.loads(out)["joints"]
    assert status == 1
    assert {name: list(joint["faults"]) for name, joint in joints.items()} == {
        "neck_yaw": [],
        "neck_pitch": ["stiff"],
    }
    assert "mis-zeroed" in joints["neck_yaw"]["cannot_tell"]  # its axis is vertical

    before, changed, neck = stand.robot, Robot(overlay), stand.robot.groups["neck"]
    true = link.rig.emulator.plant.robot.friction + 5 * (np.array(before.joints) == "neck_pitch")
    assert changed.friction[neck] == pytest.approx(true[neck], rel=0.15)
    assert np.array_equal(np.delete(changed.friction, neck), np.delete(before.friction, neck))
    assert np.array_equal([changed.kp, changed.armature], [before.kp, before.armature])


def test_faults_planted_in_a_g1_are_named(g1):
    planted = {
        "dead left_knee_joint": "dead",
        "reverse right_hip_pitch_joint": "reversed",
        "offset left_elbow_joint 10": "mis-zeroed",
    }
    reports = diagnose(*record(hoisted(g1, 2, *planted), "legs", "left_arm"))
    assert named(reports) == [(order.split()[1], fault) for order, fault in planted.items()]


def test_fingers_that_the_driver_cannot_reach_do_not_pass(outside_data, selftest, tmp_path):
    pytest.importorskip("cyclonedds", reason="the extra 'unitree' is not installed")
    model, path = outside_data / "robots/g1/g1_29dof_with_hand_rev_1_0.urdf", tmp_path / "g1.yaml"
    assert main(["robot", "init", str(model), "-o", str(path)]) == 0
    link = hoisted(Stack(Options(robot=str(path))), 8)
    rig = link.rig
    status, _, error = selftest(link, "left_hand", "--hoisted")
    assert (status, rig.supervisor.mode) == (1, Mode.PASSIVE)
    assert "no joint of left_hand can be tested" in error
    rig.finish("hold")
    link.client().aim({"left_hand_index_0_joint": -1.2})
    rig.run(1)
    assert not rig.supervisor.faults  # a finger that reads the same for ever is not frozen


def test_a_reversed_knee_is_not_forced_against_its_end_stop(g1):
    link, knee = hoisted(g1, 3, "reverse left_knee_joint"), g1.robot.joints.index("left_knee_joint")
    run = record(link, "waist")
    assert named(diagnose(*run)) == [("left_knee_joint", "reversed")]
    pushed_by_hold = g1.robot.kp[knee] * (g1.robot.home[knee] + g1.robot.lower[knee])
    assert np.abs(run[1].reported[:, knee]).max() < pushed_by_hold / 2


@pytest.mark.parametrize("seconds", [0, 3])
def test_a_motor_that_reports_an_error_is_named_dead(g1, selftest, seconds):
    link = hoisted(g1, 4)
    after(link, seconds, lambda: link.rig.emulator.obey("error left_elbow_joint 0x80000000"))
    status, out, _ = selftest(link, "left_arm", "--hoisted")
    assert status == 1
    assert "left_elbow_joint is dead: " in out
    assert "disconnected" in out


def test_a_standing_robot_is_refused_whatever_the_flag_says(biped_stack, selftest):
    link = hoisted(biped_stack, 5)
    rig = link.rig
    assert "--hoisted" in selftest(link)[2]
    assert rig.supervisor.mode == Mode.PASSIVE
    rig.finish("hold")
    rig.emulator.hoist.lower()
    rig.run(0.7)
    rig.emulator.hoist.release()
    rig.run(0.2)
    assert "the feet bear" in selftest(link, "--hoisted")[2]
    rig.start("balance")
    status, _, error = selftest(link, "--hoisted")
    assert (status, rig.supervisor.mode) == (1, Mode.BALANCE)
    assert "the mode is balance" in error


def test_bad_input_moves_nothing(stand, selftest, tmp_path):
    link = hoisted(stand, 6)
    (taken := tmp_path / "taken.yaml").touch()
    assert "did you mean 'left_arm'" in selftest(link, "leftarm")[2]
    assert "name a new file" in selftest(link, "-o", taken)[2]
    other = robot_file(tmp_path, "test_stand", latency=0.01)
    assert "not started with" in selftest(link, "--robot", other)[2]
    assert link.rig.supervisor.mode == Mode.PASSIVE
    with pytest.raises(AtlasError, match="offset JOINT DEGREES"):
        link.rig.emulator.obey("offset left_elbow nan")


@pytest.mark.parametrize(("how", "expected"), [("ctrl-c", 130), ("stop", 1)])
def test_an_interrupted_test_leaves_the_robot_holding(stand, selftest, how, expected):
    def interrupt():
        if how == "ctrl-c":
            raise KeyboardInterrupt
        rig.bus.call(topics.STOP)

    link = hoisted(stand, 7)
    rig = link.rig
    after(link, 2, interrupt)
    assert selftest(link, "neck")[0] == expected
    rig.run(0.1)
    targets = rig.latest(topics.JOINT_COMMAND).setpoint[POSITION].copy()
    rig.run(0.3)
    setpoint = rig.latest(topics.JOINT_COMMAND).setpoint
    assert (rig.supervisor.mode, rig.supervisor.faults) == (Mode.HOLD, {})
    assert np.array_equal(setpoint[KP], rig.robot.kp)
    assert setpoint[POSITION] == pytest.approx(targets, abs=0.005)


def test_the_path_is_clear_whichever_leg_joint_is_reversed(biped):
    shapes, legs = CollisionChecker(biped), biped.groups["legs"].tolist()
    poses = np.array(plan_path(biped, shapes, biped.home, legs))
    assert np.ptp(poses, axis=0)[legs].min() > 0.25
    path = np.concatenate(np.linspace(poses[:-1], poses[1:], 20))
    for signs in [1, *(1 - 2 * np.eye(len(biped.joints))[legs])]:
        assert not any(shapes.touches(signs * pose) for pose in path)
    assert shapes.touches(biped.posed({"left_hip_roll": -0.7}, biped.home))


def test_the_path_keeps_to_what_the_controllers_guard_allows(biped, monkeypatch):
    monkeypatch.setattr("atlas_control.collision_guard.SELF_MARGIN", 0.2)  # as of coarser shapes
    shapes, arm = CollisionChecker(biped), biped.groups["left_arm"].tolist()
    poses = np.array(plan_path(biped, shapes, biped.home, arm))
    path = np.concatenate(np.linspace(poses[:-1], poses[1:], 10))
    assert np.ptp(path, axis=0)[arm].max() > 0.5
    assert all(shapes.guard.crowded(pose) <= shapes.guard.crowded(biped.home) for pose in path)


def test_a_joint_that_was_not_moved_is_said_so(sound_arm):
    robot, recording, _, shapes = sound_arm
    (report,) = diagnose(robot, recording, [robot.joints.index("neck_yaw")], shapes).values()
    assert (report.faults, tuple(report.cannot_tell)) == ({}, FAULTS)
