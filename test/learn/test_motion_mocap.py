from dataclasses import replace

import numpy as np
import pytest
from made_clips import NAMINGS, Export, foot_faults, routine

from atlas_core.errors import AtlasError
from atlas_core.robot import Robot
from atlas_data.motion.bvh import read_bvh
from atlas_learn.motion import load_reference
from atlas_learn.motion.audit import audit, travel
from atlas_learn.motion.kinematic_model import KinematicModel
from atlas_learn.motion.loading import ReferenceLoader
from atlas_learn.motion.mocap.balance import MAX_SHIFT
from atlas_learn.motion.mocap.conventions import Overrides, _rest_frames, interpret
from atlas_learn.motion.mocap.skeleton import NEEDED

STANDING = slice(0, 20)
REAL_CLIPS = {  # Hz, metres in a unit, up
    "02_04_jump_balance": (120, 0.01, "y"),
    "05_20_dance_jete_en_tourant": (120, 0.0564, "y"),
    "07_01_walk": (120, 0.01, "y"),
    "131_01_walk_metres": (120, 1, "y"),
    "131_03_hop": (120, 0.0564, "y"),
    "13_40_jump": (120, 0.01, "y"),
    "16_01_jump": (120, 0.0564, "y"),
    "backflip": (60, 0.01, "y"),
    "pybvh_test1_zup": (30, 0.0254, "z"),
    "rokoko_mixamo_names_dance": (100, 0.01, "y"),
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "clip.bvh"


def understood(export, path, **given):
    return interpret(read_bvh(export.write(path)), Overrides(**given))


@pytest.mark.parametrize("naming", NAMINGS)
def test_joints_are_found_in_each_naming(path, naming):
    export = Export(naming, prefix="rig:Take1:")
    _, found = understood(export, path)
    assert found.joints_found_by == ("shape" if naming == "nameless" else "names")
    assert [found.joints[role] for role in NEEDED] == [export.name(*r.split("_")) for r in NEEDED]


@pytest.mark.parametrize(
    "export",
    [
        Export(unit=1.0, up="z", order="XYZ", six_channels=True),
        Export(unit=0.0254, up="-y", order="YZX", rest_frame=True),
        Export(unit=0.001, order="ZYX", own_axes=True),
        Export(frame_time=0.08),
        Export(frame_time=0.01),
        Export(frame_time=0),
    ],
    ids=range(6),
)
def test_an_exporters_conventions_change_nothing(path, export):
    plain, _ = understood(Export(), path)
    person, found = understood(export, path)
    assert (found.unit, found.up, found.frame_time) == (export.unit, export.up, 0.02)
    assert found.skipped_frames == export.rest_frame
    level = person.frames["left_foot"][0] @ plain.frames["left_foot"][0].T
    np.testing.assert_allclose(level[2], [0, 0, 1], atol=1e-3)
    for name, points in plain.points.items():
        np.testing.assert_allclose(person.points[name], points @ level.T, atol=1e-3)
    for name, axes in plain.frames.items():
        np.testing.assert_allclose(
            person.frames[name], level @ axes, atol=0.35 * export.own_axes + 1e-3
        )


@pytest.mark.parametrize(("hops", "frame_time"), [(1, 0.04), (3, 0.02)])
def test_one_small_hop_does_not_overrule_the_frame_time_and_several_do(path, hops, frame_time):
    """A depth camera's jitter looks like one."""
    clip = read_bvh(Export(frames=slice(1), frame_time=0.04).write(path))
    fall = 9.81 / 2 * (0.02 * np.arange(-30, 30)) ** 2
    values = np.repeat(clip.values, hops * len(fall), axis=0)
    values[:, 1] += np.tile(100 * np.maximum(0.14 - fall, 0), hops)
    assert interpret(replace(clip, values=values), Overrides())[1].frame_time == frame_time


def test_what_was_guessed_can_be_overridden(path):
    _, found = understood(Export(), path, frame_time=0.05, unit="0.012", joints={"head": "Spine"})
    assert (found.frame_time, found.unit, found.joints["head"]) == (0.05, 0.012, "Spine")
    assert understood(Export(), path, up="z")[1].up == "z"
    for given, message in [
        ({"joints": {"left_knee": "LeftLge"}}, "did you mean 'LeftLeg'"),
        ({"joints": {"tail": "Hips"}}, "unknown role 'tail'"),
        ({"unit": "m"}, "legs would be 84 m long"),
        ({"frame_time": 0}, "the frame time 0 s is outside"),
    ]:
        with pytest.raises(AtlasError, match=message):
            understood(Export(), path, **given)


def test_the_robots_own_motion_comes_back_from_a_clip(path, biped):
    original, motion = routine(), load_reference(Export(own_axes=True).write(path), biped)
    assert motion.duration == original.duration
    errors = np.abs(motion.joint_position - original.joint_position)
    assert errors[:, biped.indices(biped.matching(["*_knee", "*_elbow", "*_sh*"]))].mean() < 0.06
    astray = np.abs(motion.base_position - original.base_position).max(0)
    assert (astray < [MAX_SHIFT, MAX_SHIFT, 0.02]).all()  # the routine is not in balance itself
    for foot in biped.file.feet:
        assert (motion.contacts[foot] == original.contacts[foot]).mean() > 0.9
    assert max(foot_faults(motion, biped)) < 0.001


def test_the_audit_sees_the_faults_that_an_independent_judge_does(biped):
    original = routine()
    drift = np.outer(np.arange(original.frames) / original.rate, [0.1, 0, 0]) - [0, 0, 0.002]
    spoilt = replace(original, base_position=original.base_position + drift)
    found, (sink, _, skate) = audit(spoilt, KinematicModel(biped)), foot_faults(spoilt, biped)
    assert (found["foot_sink"], sink) == pytest.approx((0.002, 0.002), abs=1e-4)
    assert (found["foot_slide"], skate) == pytest.approx((0.164, 0.164), abs=0.005)
    crossed = original.joint_position + biped.posed({"left_hip_roll": -0.3})
    assert (
        audit(replace(original, joint_position=crossed), KinematicModel(biped))["self_collision"]
        > 0.02
    )


def test_a_clip_made_on_a_treadmill_travels(path, biped):
    belt = np.outer(np.arange(routine().frames) / 50, [-0.8, 0, 0])
    motion = load_reference(Export(moved=belt).write(path), biped)
    assert travel(motion)["root_travel"] == pytest.approx(
        travel(routine())["root_travel"], abs=0.15
    )
    assert max(foot_faults(motion, biped)) < 0.001


@pytest.mark.parametrize(("way", "steer"), [([1, 0, 0], 0.0), ([0.6, 0.8, 0], 0.93)])
def test_wheels_steer_and_roll_where_feet_slide(path, way, steer):
    wheeled = Robot("wheeled")
    glide = np.outer(np.arange(routine().frames) / 50, way) * 1.5
    motion = load_reference(Export(frames=STANDING, moved=glide).write(path), wheeled)
    assert all(down.all() for down in motion.contacts.values())
    wheels, yaws = (
        motion.joint_position[:, wheeled.indices(wheeled.matching([name]))]
        for name in ("*_wheel", "*_hip_yaw")
    )
    assert 0.13 * (wheels[-1] - wheels[0]) == pytest.approx(1.5 * motion.duration, abs=0.08)
    assert yaws.mean(0) == pytest.approx(steer, abs=0.2)
    assert audit(motion, KinematicModel(wheeled))["foot_slide"] < 0.01


def test_the_test_stand_takes_the_arms(path):
    stand, original = Robot("test_stand"), routine()
    motion = load_reference(Export().write(path), stand, start=0.5, end=1.5)
    assert (motion.duration, motion.contacts, np.abs(motion.base_position).max()) == (1.0, {}, 0)
    for joint in ("left_shoulder_roll", "right_elbow"):
        wanted = original.joint_position[25:76, original.joints.index(joint)]
        assert motion.joint_position[:, stand.joints.index(joint)] == pytest.approx(wanted, abs=0.2)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda frame: np.clip((frame - 84) / 20, 0, 1) * [0, 0, 0.5], "the ground is not level"),
        (lambda frame: (frame > 60) * [3, 0, 0], r"at 1.20 s the body leaps 3.0. m"),
    ],
)
def test_what_cannot_be_followed_is_refused_with_the_cause_and_can_be_trimmed(
    path, biped, change, message
):
    Export(moved=change(np.arange(routine().frames)[:, None])).write(path)
    with pytest.raises(AtlasError, match=message):
        load_reference(path, biped)
    assert load_reference(path, biped, end=0.2).frames == 11
    with pytest.raises(AtlasError, match=r"it lasts 2\.50 s, so there is no motion from 3 s"):
        load_reference(path, biped, start=3)


@pytest.mark.parametrize("name", REAL_CLIPS)
def test_other_peoples_clips_neither_sink_nor_skate(outside_data, biped, name):
    motion, found = ReferenceLoader(outside_data / "mocap" / f"{name}.bvh", biped).run()
    rate, unit, up = REAL_CLIPS[name]
    assert (1 / found["frame_time"], found["unit"]) == pytest.approx((rate, unit), rel=0.001)
    assert found["up"] == up
    assert max(foot_faults(motion, biped)) < 0.002
    assert audit(motion, KinematicModel(biped))["self_collision"] < 0.002
    assert (biped.lower <= motion.joint_position).all()
    assert (motion.joint_position <= biped.upper).all()
    assert np.mean([motion.contacts[foot] for foot in biped.file.feet]) > 0.2


def test_a_g1_walks_with_steps_of_its_own_size(outside_data, g1_playground):
    g1 = Robot(g1_playground / "robot.yaml")
    motion, found = ReferenceLoader(outside_data / "mocap" / "07_01_walk.bvh", g1).run()
    assert 0.7 < found["scale"] < 0.8
    assert travel(motion)["root_travel"] == pytest.approx(3.5 * found["scale"], rel=0.05)
    assert max(foot_faults(motion, g1)) < 0.002


def test_a_smaller_robot_still_falls_at_g(path, g1_playground):
    kinematics = KinematicModel(Robot(g1_playground / "robot.yaml"))
    jump = load_reference(Export().write(path), kinematics.robot, start=1.4)
    heights = kinematics.com_path(kinematics.configurations(jump))[17:32, 2]
    assert 2 * np.polyfit(np.arange(15) / 50, heights, 2)[0] == pytest.approx(-9.81, abs=0.7)


def test_a_skeleton_without_a_spine_stands_upright(tmp_path, biped):
    def chain(side, joints):
        turns = "CHANNELS 3 Zrotation Xrotation Yrotation"
        opened = [f"JOINT {side}{name} {{ OFFSET {offset} {turns}\n" for name, offset in joints]
        return "".join(opened) + "End Site { OFFSET 0 -8 14 } } } }\n"

    limbs = "".join(
        chain(side, [("UpLeg", f"{10 * x} 0 0"), ("Leg", "0 -42 0"), ("Foot", "0 -42 0")])
        + chain(side, [("Arm", f"{20 * x} 50 0"), ("ForeArm", "0 -28 0"), ("Hand", "0 -25 0")])
        for side, x in (("Left", 1), ("Right", -1))
    )
    (path := tmp_path / "stick.bvh").write_text(
        f"HIERARCHY\nROOT Hips {{ OFFSET 0 92 0\n{limbs}}}\nMOTION\nFrames: 9\nFrame Time: 0.04\n"
        + ("0 " * 36 + "\n") * 9
    )
    assert load_reference(path, biped).base_orientation[:, 0].min() > 0.99


@pytest.mark.parametrize("far_away", [False, True])
def test_a_smeared_rest_pose_is_left_out_of_a_run(far_away):
    """The hands come down from a T over four frames, at three times the speed of the run."""
    frames = np.arange(60)[:, None, None]
    body = np.array([[0, 0, 1.7], [0, 0, 0], [0, 0.3, 0.9]]) + frames * [0.05, 0, 0]
    assert _rest_frames(body) == 0
    body[:, 2, 2] += 0.16 * (4 - np.arange(60)).clip(min=0)
    body[:5] -= far_away * np.array([2.5, 0, 0])
    assert _rest_frames(body) == 4 + far_away
