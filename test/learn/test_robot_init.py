"""`atlas robot init`, and the reading of models as their makers write them."""

import json

import mujoco
import numpy as np
import pinocchio
import pytest

from atlas_bringup.cli import main
from atlas_control.settling import Settling
from atlas_core.robot import Robot
from atlas_core.robot.file import BUILT_IN
from atlas_core.robot.rigid_body import RigidBody
from atlas_sim.plant import Plant

LEG = """
<body name="{side}_thigh" pos="0 {y} 0">
  <joint name="{side}_hip_roll" axis="1 0 0"/><joint name="{side}_hip[0]" pos="0 0 -.02"/>
  <geom type="capsule" fromto="0 0 0 0 0 -.3" size=".03" mass="2"/>
  <body name="{side}_shin" pos="0 0 -.3">
    <joint name="{side}_knee" range="0 2"/><geom type="capsule" fromto="0 0 0 0 0 -.25" size=".02"/>
    <body name="{side}_foot" pos="0 0 -.3">
      <joint name="{side}_ankle"/><joint name="{side}_ankle_roll" axis="1 0 0"/>
      <inertial pos="0 0 -.02" mass="1" diaginertia=".0006 .0034 .0038"/>
      <geom name="{side}_sole" type="mesh" mesh="foot"/>
    </body>
  </body>
</body>"""
WALKER = f"""
<mujoco><compiler angle="radian"/><default><joint axis="0 1 0" range="-1 1"/></default>
<asset><mesh name="foot" file="lost.stl"/><texture name="skin" type="2d" file="lost.png"/></asset>
<worldbody><geom name="ground" type="plane" size="0 0 1"/>
  <body name="trunk" pos="0 0 1"><freejoint/><site name="chip"/>
  <geom size=".1" pos="0 0 .1" mass="9"/>
  {LEG.format(side="left", y=0.1)}{LEG.format(side="right", y=-0.1)}</body></worldbody>
<contact><pair geom1="left_sole" geom2="ground"/></contact>
<actuator><motor joint="left_knee" gear="35" ctrlrange="-2 2"/></actuator>
<sensor><gyro site="chip"/></sensor></mujoco>"""

LINK = """<link name="{name}"><inertial><mass value="1"/>
<inertia ixx=".01" iyy=".01" izz=".01" ixy="0" ixz="0" iyz="0"/></inertial>{shapes}</link>"""
MESH = (
    '<collision><geometry><mesh filename="package://parts/meshes/cube.obj"/></geometry></collision>'
)
MARKER = '<visual><geometry><box size="0 0 0"/></geometry></visual>'
ARM = f"""<robot name="arm" xmlns:xacro="http://ros.org/wiki/xacro"><link name="world"/>
{LINK.format(name="base", shapes=MARKER)}{LINK.format(name="tool", shapes=MESH)}
<joint name="free" type="floating"><parent link="world"/><child link="base"/></joint>
<joint name="spin" type="revolute"><parent link="base"/><child link="tool"/>
<limit lower="-1e6" upper="1e6" effort="$(arg torque)" velocity="9"/></joint></robot>"""


@pytest.fixture
def init(tmp_path, capsys):
    """The report, and the robot that was written."""

    def run(model, *options):
        output = tmp_path / "out" / "robot.yaml"
        status = main(["robot", "init", str(model), "-o", str(output), "--json", *options])
        printed = capsys.readouterr()
        return (json.loads(printed.out), Robot(output)) if status == 0 else (printed.err, None)

    return run


@pytest.fixture
def walker(tmp_path):
    (tmp_path / "walker.mjcf").write_text(WALKER)
    return tmp_path / "walker.mjcf"


def test_it_finds_the_limbs_of_the_built_in_body_without_their_names(init, biped):
    report, robot = init(BUILT_IN / "atlas.urdf.xacro")
    assert report["stands"]
    assert report["warnings"] == []
    assert (robot.file.feet, robot.leg_joints) == (biped.file.feet, biped.leg_joints)
    for group in ("waist", "neck"):
        assert list(robot.groups[group]) == list(biped.groups[group])
    assert set(robot.groups["left_arm"]) > set(biped.groups["left_arm"])  # with the fingers
    assert (robot.peak_torque == biped.peak_torque).all()


def test_wheels_are_damped_and_hold_no_angle(init):
    _, robot = init(BUILT_IN / "atlas.urdf.xacro", "--arg", "configuration=wheeled")
    assert robot.file.configuration == "wheeled"
    assert [robot.joints[i] for i in np.flatnonzero(robot.kp == 0)] == ["left_wheel", "right_wheel"]


def test_a_model_without_its_meshes_gets_a_warning_and_stands(init, walker):
    report, robot = init(walker)
    assert "lost.stl" in report["warnings"][0]
    assert report["stands"]
    assert robot.file.soles["left_foot"].size[0] > 0.1
    assert robot.file.imu.frame == "chip"
    knee = robot.indices(["left_knee"])[0]
    assert robot.peak_torque[knee] == 70
    assert robot.home[knee] > 0.3


def test_each_guess_is_marked_on_its_line(init, walker):
    report, robot = init(walker)
    lines = robot.path.read_text().splitlines()
    marked = {line.partition(":")[0].strip() for line in lines[1:] if "# GUESS: " in line}
    assert marked == set(report["guesses"])
    assert marked >= {"peak_torque", "no_load_speed", "armature", "joints", "home", "soles"}
    assert robot.file.actuators[robot.file.joints["left_knee"].actuator].peak_torque is None


def test_several_joints_in_a_body_move_it_alike_in_both_models(init, walker):
    _, robot = init(walker)
    plant, body = Plant(robot), RigidBody(robot, floating=False)
    angles = np.random.default_rng(0).uniform(0, 1, len(robot.joints))
    plant.data.qpos[7:] = angles
    mujoco.mj_kinematics(plant.model, plant.data)
    pinocchio.framesForwardKinematics(body.model, body.data, body.configuration(angles))
    ours = plant.data.body("left_foot").xpos - plant.data.body("trunk").xpos
    assert body.data.oMf[body.model.getFrameId("left_foot")].translation == pytest.approx(ours)


def test_a_joint_that_is_locked_may_share_its_name_with_a_link(init, walker):
    walker.write_text(WALKER.replace("left_knee", "left_shin"))
    assert RigidBody(init(walker)[1], floating=False, joints=["right_knee"]).model.nv == 1


def test_the_ankles_level_a_keyframes_feet_unless_it_was_named(init, walker):
    leg = [0, -0.2, 0.4, -0.25, 0]
    key = f'<keyframe><key name="home" qpos="0 0 1 1 0 0 0 {" ".join(map(str, leg * 2))}"/>'
    walker.write_text(WALKER.replace("</mujoco>", f"{key}</keyframe></mujoco>"))
    assert init(walker)[1].home == pytest.approx([0, -0.2, 0.4, -0.2, 0] * 2, abs=0.001)
    assert init(walker, "--keyframe", "home", "--force")[1].home == pytest.approx(leg * 2)


def test_a_ros_package_is_found_without_ros(init, tmp_path):
    (tmp_path / "parts/meshes").mkdir(parents=True)
    corners = "".join(f"v {x} {y} {z}\n" for x in (0, 0.1) for y in (0, 0.1) for z in (0, 0.1))
    (tmp_path / "parts/meshes/cube.obj").write_text(corners)
    (tmp_path / "parts/arm.xacro").write_text(ARM)
    model = tmp_path / "arm.urdf.xacro"
    include = '<xacro:include filename="$(find parts)/arm.xacro"/>'
    model.write_text(f'<robot name="a" xmlns:xacro="http://ros.org/wiki/xacro">{include}</robot>')
    assert "needs the argument 'torque'" in init(model)[0]
    report, robot = init(model, "--arg", "torque=12")
    assert report["warnings"] == []
    assert Plant(robot).model.nmesh == 1
    assert (robot.urdf.base, robot.file.floating) == ("base", False)
    assert (list(robot.continuous), list(robot.peak_torque)) == ([True], [12])
    model.write_text(model.read_text().replace("parts", "absent"))
    assert "the package 'absent' is neither" in init(model, "--force")[0]


def test_nothing_is_written_over_or_after_a_failure(init, walker, tmp_path):
    assert "unknown keyframe 'sit'" in init(walker, "--keyframe", "sit")[0]
    assert not (tmp_path / "out").exists()
    _, robot = init(walker)
    robot.path.write_text("mine")
    assert "--force replaces it" in init(walker)[0]
    assert robot.path.read_text() == "mine"
    assert main(["robot", "init", str(walker), "-o", str(walker), "--force"]) == 1
    assert walker.read_text() == WALKER


@pytest.mark.parametrize("text", ["", "<robot/>", "<mujoco/>", "<robot><link/></robot>", "solid a"])
def test_what_is_no_model_is_refused_by_name(init, walker, text):
    walker.write_text(text)
    assert init(walker)[0].startswith(f"atlas: {walker}: ")


@pytest.mark.parametrize("model", ["robot.urdf", "robot.xml"])
def test_both_models_of_a_wheeled_biped_give_the_same_robot(init, outside_data, model):
    _, robot = init(outside_data / "robots/tron1" / model)
    assert robot.file.feet == ["wheel_L_Link", "wheel_R_Link"]
    assert list(robot.peak_torque) == [80, 80, 80, 40] * 2
    assert list(robot.continuous) == list(robot.kp == 0) == [False, False, False, True] * 2


def test_it_parks_in_a_squat_that_it_can_stand_in(init, walker):
    _, robot = init(walker)
    knee = robot.joints.index("left_knee")
    assert robot.poses["parked"][knee] > robot.home[knee] + 1
    assert Settling(robot).squats


def test_canted_hips_park_with_the_feet_straight(init, tmp_path):
    model = WALKER
    for side, sign in (("left", 1), ("right", -1)):
        hip, yaw = f'<joint name="{side}_hip[0]"', f'<joint name="{side}_hip_yaw" axis="0 0 1"/>'
        model = model.replace(hip, f'{yaw}{hip} axis="0 .9 {sign * 0.4}"')
    (tmp_path / "canted.xml").write_text(model)
    _, robot = init(tmp_path / "canted.xml")
    parked, body = robot.poses["parked"], RigidBody(robot, floating=False)
    assert parked[robot.joints.index("left_knee")] > 1.2
    assert body.link_motion("left_foot", parked, 0 * parked)[1][1, 1] > 0.995
