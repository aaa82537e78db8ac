"""Models as their makers write them: mimic joints, loops, passive joints and faulty visuals."""

import mujoco
import numpy as np
import pinocchio
import pytest
from made_models import hinge, legs, urdf_of

from atlas_control.limiter import Limiter
from atlas_core.errors import AtlasError
from atlas_core.msgs import topics
from atlas_core.msgs.types import KP, POSITION, TORQUE, PoseTarget
from atlas_core.robot import Robot
from atlas_core.robot.rigid_body import RigidBody
from atlas_learn.envs.training_model import ModelConfig, training_model
from atlas_learn.motion import load_reference
from atlas_learn.motion.source_robot import with_all_joints
from atlas_learn.robot_init.generate import draft_robot_file, write_robot_file
from atlas_sim.plant import Plant
from atlas_stack.lockstep import Lockstep
from atlas_stack.options import Options
from atlas_stack.stack import Stack

MIMIC = '<mimic joint="{}" multiplier="{}" offset="{}"/>'
FINGER = (
    hinge("finger", "base", axis="0 0 1")
    + hinge("middle", "finger_link", ".2 0 0", "0 0 1", inside=MIMIC.format("finger", 0.5, 0.1))
    + hinge("tip", "middle_link", ".2 0 0", "0 0 1", inside=MIMIC.format("middle", -2, 0))
)
# A file from when every joint had a drive.
STORED = """{version: 1, name: hand, model: model.urdf, floating: false, imu: {frame: base},
actuators: {a: {armature: 0.01}}, joints: {"*": {actuator: a, kp: 100, kd: 3}},
groups: {arm: ["*"]}, poses: {home: {tip: 0.4}}}"""
# A parallelogram: the motor turns a crank, whose rod on a ball joint turns the elbow.
LINKAGE = """<mujoco><compiler angle="radian"/>
<default><joint axis="0 1 0" range="-2 2"/><geom type="capsule" size=".02" contype="0"/>
<motor ctrllimited="true" ctrlrange="-60 60"/></default>
<worldbody><body name="base" pos="0 0 1"><geom size=".1 .1"/>
<body name="upper"><joint name="shoulder"/><geom fromto="0 0 0 0 0 -.3"/>
  <body name="crank" pos="0 0 -.1"><joint name="motor"/><geom fromto="0 0 0 -.1 0 0"/>
    <body name="rod" pos="-.1 0 0"><joint type="ball" limited="false" damping=".01"/>
    <geom fromto="0 0 0 0 0 -.2"/></body></body>
  <body name="lower" pos="0 0 -.3"><joint name="elbow" ref=".3"/><geom fromto="-.1 0 0 .3 0 0"/>
    <site name="tool" pos=".3 0 0"/>
    <body name="tag" pos=".1 0 0"><joint name="swing" damping=".01"/>
    <geom fromto="0 0 0 0 0 -.05"/></body></body>
</body></body></worldbody>
<equality><connect body1="rod" body2="lower" anchor="0 0 -.2" solref=".004 1"/></equality>
<actuator><motor joint="shoulder"/><motor joint="motor"/></actuator></mujoco>"""


def initialised(folder, text, name="model.urdf", **options):
    (folder / name).write_text(text)
    output = folder / "robot.yaml"
    draft = draft_robot_file(folder / name, output, {}, None, **{"fixed": False} | options)
    return write_robot_file(draft, output)


def extended(robot, text):
    path = robot.path.with_name("more.yaml")
    path.write_text(f"extends: {robot.path.name}\n{text}")
    return Robot(path)


def settled(robot, **targets):
    plant = Plant(robot)
    setpoint = plant.holding_home()
    setpoint[POSITION, robot.indices(targets)] = list(targets.values())
    setpoint[[KP, TORQUE]] += 50 * robot.passive  # which must do nothing
    for _ in range(600):
        plant.step(setpoint)
    return plant


@pytest.fixture
def hand(tmp_path):
    (tmp_path / "model.urdf").write_text(urdf_of(FINGER))
    (tmp_path / "robot.yaml").write_text(STORED)
    return Robot(tmp_path / "robot.yaml")


def test_mimic_joints_follow_without_a_drive_though_a_stored_file_gives_them_one(hand):
    assert hand.home == pytest.approx([0, 0.1, -0.2])
    assert hand.upper[0] == pytest.approx(1.3)  # where the tip meets its stop
    plant = settled(hand, finger=1.0)
    assert plant.position == pytest.approx([1.0, 0.6, -1.2], abs=0.01)
    assert plant.torque == pytest.approx(0, abs=0.1)
    limited = Limiter(hand).limit(np.ones((5, 3)), plant.sense()[0])
    assert not limited[TORQUE:, 1:].any()


def test_a_locked_joint_takes_its_mimics_with_it(tmp_path):
    robot = initialised(tmp_path, urdf_of(FINGER + hinge("other", "base")), fixed=True)
    text = STORED.replace("tip: 0.4", "").replace("name:", "locked_joints: [finger], name:")
    robot.path.write_text(text)
    assert Plant(Robot(robot.path)).model.njnt == 1


def test_a_closed_loop_is_driven_by_its_motor_alone(tmp_path):
    robot = initialised(tmp_path, LINKAGE, "model.xml", fixed=True)
    assert set(robot.file.joints) == {"shoulder", "motor"}
    assert robot.file.passive_joints == ["swing"]
    bent = extended(robot, "poses: {home: {motor: 0.5}}")
    plant, elbow = Plant(bent), bent.indices(["elbow"])[0]
    assert bent.home[elbow] == pytest.approx(0.8, abs=1e-4)
    assert plant.data.efc_pos[: plant.data.ne] == pytest.approx(0, abs=1e-5)

    body = RigidBody(bent, floating=False)
    pinocchio.framesForwardKinematics(body.model, body.data, body.configuration(bent.home))
    tool = plant.data.site("tool").xpos - plant.data.body("base").xpos
    assert body.data.oMf[body.model.getFrameId("tool")].translation == pytest.approx(tool)
    assert settled(bent, motor=-0.4).position[elbow] == pytest.approx(-0.1, abs=0.03)


@pytest.mark.parametrize("kind", ["mimic", "loop"])
def test_whole_body_control_reaches_through_a_linkage(kind, tmp_path):
    if kind == "loop":
        robot, hand = initialised(tmp_path, LINKAGE, "model.xml", fixed=True), "tool"
    else:
        robot, hand = initialised(tmp_path, urdf_of(FINGER), fixed=True), "tip_link"
    robot = extended(robot, f"targets: {{left_hand: {hand}, right_hand: base}}")
    goal = robot.linkage.closed(robot.home + 0.4)
    position, rotation, *_ = RigidBody(robot, floating=False).link_motion(hand, goal, 0 * goal)
    mujoco.mju_mat2Quat(orientation := np.zeros(4), rotation.ravel())
    run = Lockstep(Stack(Options(robot=str(robot.path), standby="none")))
    run.start("whole_body")
    for _ in range(25):
        run.send(
            topics.POSE_TARGETS["left_hand"], PoseTarget(run.time, "odom", position, orientation)
        )
        run.run(0.1)
    assert not run.faults
    above = robot.indices(robot.urdf.joints_above(hand))
    assert run.plant.position[above] == pytest.approx(goal[above], abs=0.03)


def test_training_moves_or_locks_a_linkage_as_a_whole(hand, tmp_path):
    model = training_model(hand, ModelConfig(["finger"], hand.home, []))
    assert (model.njnt, model.neq, list(model.actuator_gear[:, 0])) == (3, 2, [1, 0, 0])
    model = training_model(hand, ModelConfig(["tip"], hand.home, []))
    assert (model.njnt, model.neq) == (0, 0)
    arm = initialised(tmp_path, LINKAGE, "model.xml", fixed=True)
    model = training_model(arm, ModelConfig(["shoulder"], arm.home, []))
    assert (model.njnt, model.neq) == (1, 0)
    assert model.body_mass.sum() == pytest.approx(Plant(arm).model.body_mass.sum())
    with pytest.raises(AtlasError, match="closed loop with a ball joint"):
        training_model(arm, ModelConfig(["motor"], arm.home, []))


@pytest.mark.parametrize(
    ("body", "joint"),
    [("", 'type="slide" ref=".1"'), ('quat="1 1 0 0"', 'pos=".1 0 0"'), ('euler=".5 0 0"', "")],
    ids=["slide", "off_centre", "euler"],
)
def test_training_locks_a_joint_where_the_plant_has_it(tmp_path, body, joint):
    text = f"""<mujoco><compiler angle="radian"/><worldbody><body name="base"><geom size=".1"/>
    <body name="arm" pos=".3 0 0" {body}><joint name="j" axis="0 1 1" range="-1 1" {joint}/>
    <geom size=".05" pos=".2 0 0"/></body></body></worldbody>
    <actuator><motor joint="j" ctrlrange="-60 60"/></actuator></mujoco>"""
    robot, pose = initialised(tmp_path, text, "model.xml", fixed=True), np.array([0.4])
    centres = []
    for moving in (["j"], []):
        data = mujoco.MjData(model := training_model(robot, ModelConfig(moving, pose, [])))
        data.qpos[:] = pose[: model.nq]
        mujoco.mj_fwdPosition(model, data)
        centres.append(data.body("base").subtree_com)
    assert centres[1] == pytest.approx(centres[0])


def test_a_motion_may_leave_out_the_mimic_joints(tmp_path):
    robot = initialised(tmp_path, urdf_of(legs() + FINGER))
    robot = extended(robot, "hands: []")
    angles = np.tile(robot.home[~robot.passive], (10, 1))
    angles[:, -1] = finger = np.linspace(0, 1, 10)
    base = np.tile([0, 0, 0.6, 0, 0, 0, 1], (10, 1))
    np.savetxt(path := tmp_path / "take.csv", np.c_[base, angles], delimiter=",")
    placed = load_reference(path, robot, rate=50).joint_position[:, robot.indices(["tip"])[0]]
    assert placed == pytest.approx(-finger - 0.2)


@pytest.mark.parametrize("given", ["motor", "elbow"])
def test_a_motion_may_give_either_side_of_a_loop(given, tmp_path):
    robot, turn = initialised(tmp_path, LINKAGE, "model.xml", fixed=True), np.linspace(0, 0.8, 5)
    sides = {"motor": turn, "elbow": turn + 0.3}
    angles = with_all_joints(np.c_[-turn, sides[given]], ["shoulder", given], robot)
    assert angles[:, robot.indices(sides)] == pytest.approx(np.c_[turn, turn + 0.3], abs=1e-4)


@pytest.mark.parametrize("hip_tilt", [0, 0.6])
def test_the_feet_are_level_and_straight_at_home(hip_tilt, tmp_path):
    robot = initialised(tmp_path, urdf_of(legs(hip_tilt)))
    plant = Plant(robot)
    assert robot.home[robot.indices(["left_knee"])] == pytest.approx(0.6, abs=0.01)
    for foot in robot.file.feet:
        assert plant.data.body(foot).xmat == pytest.approx(np.eye(3).ravel(), abs=0.003)
        assert robot.file.soles[foot].rpy == pytest.approx((0, 0, 0), abs=0.003)


BOX = '<geometry><box size=".1 .1 .1"/></geometry>'
COLOUR = '<material name="{}"><color rgba="{}"/></material>'


@pytest.mark.parametrize(
    "visual",
    [
        BOX + COLOUR.format("a", "1 0 0 1") + COLOUR.format("b", "0 1 0 1"),
        BOX + COLOUR.format("a", "red"),
        BOX + '<origin xyz="0 0"/>',
        '<geometry><box size=".1 0 -1"/></geometry>',
        '<geometry><mesh filename="cut.stl"/></geometry>',
        "<geometry/>",
    ],
)
def test_a_fault_in_one_visual_costs_at_most_that_visual(visual, tmp_path):
    (tmp_path / "cut.stl").write_text("version https://git-lfs.github.com/spec/v1")
    base = f'<visual name="v">{visual}</visual><visual name="v">{BOX}</visual>'
    robot = initialised(tmp_path, urdf_of(FINGER, base), fixed=True)
    assert Plant(robot).model.body("base").geomnum[0] >= 1


@pytest.mark.parametrize("looks", ['material="lost"', 'rgba="red"'])
def test_a_fault_in_the_looks_of_an_mjcf_model_does_not_stop_it(looks, tmp_path):
    text = LINKAGE.replace('size=".1 .1"', f'size=".1 .1" {looks}')
    assert len(initialised(tmp_path, text, "model.xml", fixed=True).joints) == 4


@pytest.mark.parametrize(("good", "bad"), [('xyz=".2 0 0"', 'xyz=".2 0"'), ('"80"', '"strong"')])
def test_an_error_gives_the_line_in_the_users_file(good, bad, tmp_path):
    before, _, after = ("<!--\n\n\n-->\n" + urdf_of(FINGER)).rpartition(good)
    with pytest.raises(AtlasError, match=f"line {before.count(chr(10)) + 1}, in joint 'tip'"):
        initialised(tmp_path, before + bad + after, fixed=True)


def test_an_empty_extends_extends_nothing(hand):
    hand.path.write_text(STORED.replace("name:", "extends: null, name:"))
    assert Robot(hand.path).joints == hand.joints
