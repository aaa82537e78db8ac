"""The G1's robot file: what `atlas robot init` writes for each variant, and users' own files."""

import json
import re
import xml.etree.ElementTree as ET
from pathlib import Path

import numpy as np
import pytest

from atlas_bringup.cli import main
from atlas_core.robot import Robot
from atlas_eval.whole_body_trial import WholeBodyRun
from atlas_sim.ground_truth import Pose
from atlas_sim.plant import Plant
from atlas_stack.options import Options
from atlas_stack.preflight import preflight

URDF, MJCF = "g1/g1_29dof_rev_1_0.urdf", "g1_playground/g1_mjx_feetonly.xml"
SHORT, MODE_15 = "g1/g1_23dof_rev_1_0.urdf", "g1/g1_29dof_mode_15.urdf"
WITH_HANDS = "g1/g1_29dof_with_hand_rev_1_0.urdf"
PROBES = [f"left_{name}_joint" for name in ("hip_pitch", "hip_roll", "knee", "elbow", "wrist_yaw")]


@pytest.fixture
def models(outside_data):
    return outside_data / "robots"


@pytest.fixture
def init(models, tmp_path):
    def run(model):
        assert main(["robot", "init", str(models / model), "-o", str(tmp_path / "g1.yaml")]) == 0
        return Robot(tmp_path / "g1.yaml")

    return run


@pytest.fixture
def edited(models, tmp_path):
    """A copy of a URDF under other names, with some joints fixed."""

    def copy(model, locked="$^"):
        tree = ET.parse(models / model)
        tree.getroot().set("name", "mine")
        for joint in tree.findall("joint"):
            if re.match(locked, joint.get("name")):
                joint.set("type", "fixed")
        tree.write(tmp_path / "mine.urdf")
        return tmp_path / "mine.urdf"

    return copy


@pytest.fixture
def own_file(models, tmp_path):
    def load(model, text):
        (tmp_path / "own.yaml").write_text(f"extends: unitree_g1\nmodel: {models / model}\n{text}")
        return Robot(tmp_path / "own.yaml")

    return load


@pytest.mark.parametrize(
    ("model", "locked", "mode", "empty_slots"),
    [
        (URDF, "$^", 5, []),
        (MODE_15, "$^", 15, []),
        (WITH_HANDS, "$^", 5, []),
        (SHORT, "$^", 4, [13, 14, 20, 21, 27, 28]),
        (URDF, "waist_(roll|pitch)", 6, [13, 14]),
        (MODE_15, "waist_(roll|pitch)", 16, [13, 14]),
    ],
)
def test_each_variant_is_ready_for_the_driver(init, edited, model, locked, mode, empty_slots):
    robot = init(edited(model, locked))
    driver = robot.file.drivers["unitree"]
    assert driver["variants"] == [mode]
    assert [slot for slot, name in enumerate(driver["motors"]) if not name] == empty_slots
    assert driver["motors"][22] == "right_shoulder_pitch_joint"
    options = ["--robot", str(robot.path), "--driver", "unitree", "--interface", "lo"]
    assert main(["up", "--check", *options]) == 0


@pytest.mark.parametrize(
    ("model", "speeds", "armatures"),
    [
        (URDF, [32, 20, 20, 37, 22], [0.0102, 0.0251, 0.0251, 0.0036, 0.00425]),
        (MODE_15, [20, 20, 20, 37, 27], [0.0251, 0.0251, 0.0251, 0.0036, 0.00218]),
        ("g1/scene_29dof.xml", [32, 32, 20, 37, 22], [0.01] * 5),  # an older hip, and its own
    ],
)
def test_speed_and_armature_follow_the_motor(init, model, speeds, armatures):
    robot = init(model)
    assert list(robot.no_load_speed[robot.indices(PROBES)]) == speeds
    assert robot.armature[robot.indices(PROBES)] == pytest.approx(armatures, rel=0.01)


def test_an_mjcf_gets_the_speeds_of_the_urdf_and_a_urdf_the_armatures_of_the_mjcf(init, own_file):
    from_mjcf, from_urdf = init(MJCF), own_file(URDF, "")
    assert (from_mjcf.no_load_speed == from_urdf.no_load_speed).all()
    assert from_urdf.armature == pytest.approx(from_mjcf.armature, rel=1e-3)
    assert not from_mjcf.damping.any()  # or a policy's kd would act twice


def test_fingers_are_named_as_out_of_reach_and_are_no_part_of_an_arm(init, capsys):
    robot = init(WITH_HANDS)
    assert "left_hand_thumb_0_joint and 13 more: in none of" in capsys.readouterr().err
    assert [len(robot.groups[name]) for name in ("left_arm", "left_hand")] == [7, 7]


def test_a_neck_that_the_driver_cannot_reach_is_locked(init, edited):
    model, mount = edited(URDF), '<joint name="head_joint" type="fixed">'
    neck = mount.replace("fixed", "revolute") + '<limit upper="1" effort="1" velocity="1"/>'
    model.write_text(model.read_text().replace(mount, neck))
    robot = init(model)
    assert robot.file.locked_joints == ["head_joint"]
    assert len(robot.joints) == Plant(robot).model.nv - 6 == 29


def test_a_joint_of_an_mjcf_can_be_locked_too(own_file):
    robot = own_file(MJCF, "locked_joints: [waist_roll_joint]")
    assert len(robot.joints) == Plant(robot).model.nv - 6 == 28


def test_arms_that_hinge_on_the_world_are_one_robot(init, models, tmp_path):
    tree = ET.parse(models / "g1/g1_29dof.xml")  # cut down as Unitree's g1_dual_arm.xml is
    model, world = tree.getroot(), tree.find("worldbody")
    world[:] = tree.findall(".//body[@name='torso_link']/body[joint]")
    model[:] = [*tree.findall("compiler"), *tree.findall("default"), *tree.findall("asset"), world]
    tree.write(tmp_path / "arms.xml")
    robot = init(tmp_path / "arms.xml")
    assert (len(robot.joints), robot.file.drivers["unitree"]["variants"]) == (14, [9])
    assert Plant(robot).model.nv == 14

    one_arm = {  # as the first release wrote it
        "version": 1,
        "name": "arm",
        "model": "arms.xml",
        "floating": False,
        "actuators": {"drive": {"no_load_speed": 30, "peak_torque": 25}},
        "joints": {"left_*": {"actuator": "drive", "kp": 10, "kd": 0.4}},
        "groups": {"arm": ["left_*"]},
        "poses": {"home": {}},
        "imu": {"frame": "left_shoulder_pitch_link"},
    }
    (tmp_path / "arm.yaml").write_text(json.dumps(one_arm))
    assert len(Robot(tmp_path / "arm.yaml").joints) == 6


def test_a_larger_robot_with_the_same_joint_names_is_no_g1(init, edited):
    model = edited(URDF)
    model.write_text(model.read_text().replace('xyz="0.100 ', 'xyz="0.150 '))
    assert init(model).file.drivers == {}


@pytest.mark.parametrize("model", [URDF, MJCF])
def test_hands_and_feet_follow_their_targets(init, model):
    stack = preflight(Options(robot=str(init(model).path)))
    run = WholeBodyRun(stack, np.random.default_rng(0), lambda _: None)
    run.start("whole_body")
    run.wait(0.5)
    hands = ("left_hand", "right_hand")
    for hand in hands:
        position, orientation = run.truth.pose(hand)
        run.targets[hand] = Pose(position + np.array([0.08, 0, 0.12]), orientation)
    run.wait(2)
    assert run.errors(hands)[0] < 0.01
    run.targets["left_foot"] = Pose(np.array([0.15, 0.12, 0]), np.array([1.0, 0, 0, 0]))
    run.wait(2.5)
    assert run.truth.pose("left_foot").position[0] > 0.09  # the ankle is behind the sole's middle


@pytest.mark.parametrize("model", [URDF, SHORT])
def test_the_head_camera_is_where_unitree_mounts_it_and_upright(init, model):
    data = Plant(init(model)).data
    camera, mount = data.camera("head"), data.body("d435_link")
    right, _, back = camera.xmat.reshape(3, 3).T
    ahead, left, _ = mount.xmat.reshape(3, 3).T
    assert camera.xpos == pytest.approx(mount.xpos, abs=1e-3)
    assert np.array([right, back]) == pytest.approx(-np.array([left, ahead]), abs=1e-3)


def test_the_example_is_what_init_writes(init, models, tmp_path):
    example = Path(__file__).parents[2] / "examples/g1/robot.yaml"
    (tmp_path / "copy.yaml").write_text(f"extends: {example}\nmodel: {models / URDF}")
    assert Robot(tmp_path / "copy.yaml").file == init(URDF).file.model_copy(
        update={"model": models / URDF}
    )


@pytest.mark.parametrize(
    ("model", "figure", "value"),
    [
        (URDF, "armature", 0.01),  # as the first release's `robot init` and example wrote
        (MJCF, "damping", 0.0),  # likewise
        (URDF, "no_load_speed", 30),
        (MJCF, "no_load_speed", 30),
        (MJCF, "armature", 0),
        (URDF, "peak_torque", 88),
    ],
)
def test_a_figure_under_motor_holds_for_every_joint(own_file, model, figure, value):
    text = f"actuators:\n  motor:\n    {figure}: {value}\nimu: {{frame: imu_in_pelvis}}"
    robot = own_file(model, text)
    assert set(getattr(robot, figure)) == {value}
    assert (robot.target_frames, robot.file.cameras, robot.file.hands) == ({}, {}, [])


def test_own_gains_keep_their_reach_and_the_joint_its_motor(own_file):
    robot = own_file(URDF, 'joints: {"*": {kp: 90}, "*_knee_*": {actuator: motor, kp: 150, kd: 4}}')
    assert list(robot.kp[robot.indices(PROBES)]) == [90, 90, 150, 90, 10]
    assert robot.armature[robot.indices(["left_knee_joint"])] == 0.0251


def test_unitrees_own_policy_passes_the_check(init, outside_data, tmp_path, capsys):
    robot, policy = ["--robot", str(init(URDF).path)], str(tmp_path / "stroll.onnx")
    source = outside_data / "policies/unitree_rl_lab_g1"
    assert main(["import", str(source), "-o", policy, *robot]) == 0
    capsys.readouterr()
    only = [f"--only={name}" for name in ("plant", "gains", "commands")]
    page = ["-o", str(tmp_path / "page.html")]
    assert main(["check", policy, "--quick", "--json", *page, *only, *robot]) == 0
    commands = json.loads(capsys.readouterr().out)["checks"]["commands"]
    assert commands["verdict"] == "warn"
    assert commands["summary"].endswith("so it does not turn on the spot")


def test_substeps_keep_a_stiffly_damped_wrist_from_chattering(own_file):
    def speed_after_a_jolt(text):
        robot = own_file(URDF, 'joints: {"*_wrist_*": {kp: 40, kd: 10}}\n' + text)
        plant, wrist = Plant(robot), robot.indices(["left_wrist_roll_joint"])[0]
        plant.data.joint(robot.joints[wrist]).qvel = 6
        for _ in range(50):
            plant.step(plant.holding_home())
        assert plant.data.time == pytest.approx(plant.time)
        return abs(plant.velocity[wrist])

    assert speed_after_a_jolt("") < 0.1
    assert speed_after_a_jolt("max_substeps: 1") > 1


def test_a_simulated_g1_walks_with_no_policy_of_its_own_and_shows_without_meshes(init, capsys):
    pytest.importorskip("av")
    from atlas_sim.video import _lacks_shapes

    robot = init(URDF)
    capsys.readouterr()
    assert main(["eval", "walk", "--robot", str(robot.path), "--trials=1", "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert result["successes"] == 1
    assert result["metrics"]["velocity_error"] < 0.15
    assert _lacks_shapes(Plant(robot))
    plant = Plant(Robot("biped"))
    assert not _lacks_shapes(plant)
    plant.model.geom_rgba[:, 3] = 0  # as some makers hide their collision shapes
    assert _lacks_shapes(plant)
