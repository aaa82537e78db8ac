"""The body's figures, and the static poses that it was designed to hold."""

from itertools import product
from math import pi

import mujoco
import numpy as np
import pytest
from statics import LOAD, Rig, load_robot

from atlas_core.robot import CONFIGURATIONS
from atlas_sim.model import KD_COLUMN, KP_COLUMN
from atlas_sim.scenes import FLOOR

SIDES = ("left", "right")
SOLES = {"left_sole_pad", "right_sole_pad"}
PALMS = {"left_palm_pad", "right_palm_pad"}
TREADS = ["left_tread_shell", "right_tread_shell"]

CONTINUOUS_SHARE = 0.4  # of peak torque

# Peak torque (N·m), no-load speed (rad/s) and armature (kg·m²).
LARGE, SMALL, FINGER = (320, 24, 0.12), (90, 28, 0.025), (6, 12, 0.003)
DRIVES = {
    LARGE: "hip_pitch hip_roll knee ankle_pitch wheel waist shoulder elbow",
    SMALL: "hip_yaw ankle_roll forearm_roll wrist neck",
    FINGER: "finger thumb",
}
ENDLESS = "hip_pitch hip_yaw waist_yaw shoulder forearm_roll neck_yaw wheel"

REACH_PITCH = 0.8
REACH = {
    "*_hip_pitch": -2.25,
    "*_knee": 1.9,
    "*_ankle_pitch": -0.45,
    "waist_pitch": 0.16,
    "*_shoulder_pitch": -0.85,
}
CARRY = {
    "*_hip_pitch": -0.2,
    "*_knee": 0.4,
    "*_ankle_pitch": -0.2,
    "waist_pitch": -0.25,
    "*_shoulder_pitch": -0.3,
    "left_shoulder_yaw": -0.6,
    "right_shoulder_yaw": 0.6,
    "*_elbow": -1.32,
    "*_forearm_roll": pi,
    "*_wrist_pitch": -0.8,
}
HANDSTAND_LEAN = 0.04  # rad, which puts the weight over the middle of the palms
HANDSTAND = {
    "*_shoulder_pitch": -pi,
    "*_wrist_pitch": pi / 2 + HANDSTAND_LEAN,
    "*_finger_*_base": 0.2,
}
LOOK = {"*_shoulder_pitch": -0.4, "*_elbow": -1.3, "neck_pitch": 0.7}
PINCH = {
    "*_elbow": -pi / 2,
    "*_forearm_roll": -pi / 2,  # stands the pads upright, so that only friction bears the weight
    "*_finger_*_base": -1.95,
    "*_finger_*_tip": 0.38,
    "*_thumb_base": -0.837,
    "*_thumb_tip": -0.734,
}
SQUEEZE = {  # N·m
    "left_finger_*_base": -1.0,
    "left_finger_*_tip": -0.3,
    "left_thumb_base": 2.0,
    "left_thumb_tip": 0.6,
}


def named(robot, words):
    return {joint for joint in robot.joints if any(word in joint for word in words.split())}


def assert_holds(rig):
    """At rest, borne by the drives alone, at torques that they can keep up for ever."""
    assert np.abs(rig.data.qvel[: rig.dofs.max() + 1]).max() < 0.05  # the base and the joints
    assert rig.self_collisions() == []
    assert rig.at_end_stops() == []
    assert rig.torque_share().max() < CONTINUOUS_SHARE


def steered(angle):
    """A shallow crouch with both legs turned. Yaw follows pitch and roll, so these turn too."""
    return {
        "*_hip_pitch": -0.25 * np.cos(angle),
        "*_hip_roll": 0.25 * np.sin(angle),
        "*_hip_yaw": angle,
        "*_knee": 0.5,
        "left_shoulder_roll": 0.3,
        "right_shoulder_roll": -0.3,
    }


def pinching():
    rig = Rig("test_stand", PINCH, load=([0.03] * 3, 0.21))  # a cube of steel
    fingers = rig.robot.groups["left_gripper"]
    rig.model.actuator_gainprm[fingers, KP_COLUMN] = rig.robot.kp[fingers]
    rig.model.actuator_gainprm[fingers, KD_COLUMN] = rig.robot.kd[fingers]
    rig.feed_forward[:] = rig.robot.posed(SQUEEZE)
    rig.put_load("left_hand", [0, 0, -0.0075])
    return rig


@pytest.mark.parametrize(
    ("configuration", "total", "legs", "waist", "floating"),
    [("biped", 45, 12, 3, True), ("wheeled", 43, 10, 3, True), ("test_stand", 30, 0, 0, False)],
)
def test_joint_counts(configuration, total, legs, waist, floating):
    rig = Rig(configuration, {})
    expected = {"legs": legs, "waist": waist, "neck": 2}
    expected |= {f"{side}_{part}": 7 for side in SIDES for part in ("arm", "gripper")}
    assert {name: len(rig.robot.groups.get(name, [])) for name in expected} == expected
    assert len(rig.robot.joints) == total
    assert rig.model.nv == total + 6 * floating


@pytest.mark.parametrize("configuration", ["biped", "wheeled"])
def test_masses(configuration):
    model = Rig(configuration, {}).model
    assert model.body("pelvis").mass == pytest.approx(11)
    branches = {"pelvis": 90, "left_hip": 16.8, "left_shoulder": 10, "neck": 3.4}
    assert {link: model.body(link).subtreemass[0] for link in branches} == pytest.approx(branches)
    assert sum(model.body(link).mass for link in ("waist", "spine", "torso")) == pytest.approx(22)


@pytest.mark.parametrize("configuration", ["biped", "test_stand"])
def test_height(configuration):
    rig = Rig(configuration, {})
    crown = rig.clearance("head") + 2 * rig.model.geom("head").size[0]
    assert crown == pytest.approx(1.9, abs=0.02)


def test_lengths():
    rig = Rig("biped", {})
    for first, second, metres in [
        ("left_hip_pitch", "right_hip_pitch", 0.26),
        ("left_hip_pitch", "left_knee", 0.42),
        ("left_knee", "left_ankle_pitch", 0.42),
        ("left_shoulder_pitch", "left_elbow", 0.33),
        ("left_elbow", "left_wrist_pitch", 0.30),
    ]:
        between = rig.data.joint(first).xanchor - rig.data.joint(second).xanchor
        assert np.linalg.norm(between) == pytest.approx(metres), (first, second)
    sole = rig.model.geom("left_sole_pad")
    assert 2 * sole.size[:2] == pytest.approx([0.28, 0.12])
    assert sole.pos[0] == 0  # symmetric front to back


def test_wheels_are_round_and_stand_apart():
    rig = Rig("wheeled", {})
    for tread in TREADS:
        assert rig.model.geom(tread).type == mujoco.mjtGeom.mjGEOM_ELLIPSOID
        assert rig.model.geom(tread).size[:2] == pytest.approx([0.13, 0.13])
    left, right = (rig.data.geom(tread).xpos for tread in TREADS)
    assert left[1] - right[1] >= 0.36


@pytest.mark.parametrize("configuration", CONFIGURATIONS)
def test_joints_without_end_stops(configuration):
    rig = Rig(configuration, {})
    endless = {name for name in rig.robot.joints if not rig.model.joint(name).limited}
    assert endless == named(rig.robot, ENDLESS)


@pytest.mark.parametrize("configuration", CONFIGURATIONS)
def test_actuator_of_each_joint(configuration):
    robot = load_robot(configuration)
    expected = {joint: drive for drive, words in DRIVES.items() for joint in named(robot, words)}
    drives = zip(robot.peak_torque, robot.no_load_speed, robot.armature, strict=True)
    assert dict(zip(robot.joints, drives, strict=True)) == expected
    # The xacro model names each joint's actuator too, for tools that read only the URDF.
    for name, joint in robot.urdf.joints.items():
        assert (joint.peak_torque, joint.no_load_speed) == expected[name][:2], name


@pytest.mark.parametrize("configuration", CONFIGURATIONS)
def test_left_and_right_limbs_are_identical(configuration):
    rig = Rig(configuration, {})

    def parts(side):
        """Sideways offsets go unsigned, since a limb is mounted on either side."""
        for link in rig.robot.urdf.links:
            if link.startswith(side) and link != f"{side}_camera":
                body = rig.model.body(link)
                x, y, z = body.pos
                figures = [[x, abs(y), z], body.quat, body.mass, body.ipos, body.inertia]
                for joint in map(rig.model.joint, np.flatnonzero(rig.model.jnt_bodyid == body.id)):
                    figures += [joint.axis, joint.range, joint.armature]
                solid = (rig.model.geom_bodyid == body.id) & (rig.model.geom_contype != 0)
                for geom in map(rig.model.geom, np.flatnonzero(solid)):
                    figures += [geom.type, geom.size, geom.pos, geom.quat, geom.friction]
                yield link.removeprefix(side), np.concatenate(figures).tolist()

    left, right = (dict(parts(side)) for side in SIDES)
    assert "_palm" in left
    assert left == right


@pytest.mark.parametrize("configuration", CONFIGURATIONS)
def test_only_the_thumb_nests_in_another_part(configuration):
    model = Rig(configuration, {}).model
    pairs = (divmod(signature, 1 << 16) for signature in model.exclude_signature)
    assert {(model.body(first).name, model.body(second).name) for first, second in pairs} == {
        (f"{side}_palm", f"{side}_thumb_{part}_link") for side in SIDES for part in ("base", "tip")
    }


def test_the_hand_clears_the_forearm_over_the_range_of_the_wrist():
    rig = Rig("test_stand", {})
    wrist = ["left_wrist_pitch", "left_wrist_yaw"]
    ranges = [np.linspace(*rig.model.joint(name).range, 15) for name in wrist]
    for angles in product(*ranges):
        rig.pose({"*_elbow": -pi / 2, **dict(zip(wrist, angles, strict=True))})
        assert rig.self_collisions() == [], angles


def test_reaches_the_floor():
    rig = Rig("biped", REACH, pitch=REACH_PITCH)
    rig.run(2.0)
    assert_holds(rig)
    assert set(rig.pressing(FLOOR)) == SOLES  # so the fingers do not prop it up
    for side in SIDES:
        assert rig.clearance(f"{side}_finger_*") < 0.015


def test_holds_a_heavy_box_between_forearms_and_chest():
    rig = Rig("biped", CARRY, load=([0.30, 0.45, 0.35], 46))
    rig.put_load("torso", [0.27, 0, 0.335])
    rig.run(2.0)
    settled = rig.load_in("torso")
    rig.run(2.0)
    assert_holds(rig)
    assert set(rig.pressing(FLOOR)) == SOLES
    assert set(rig.pressing(LOAD)) == {"chest_pad", "left_forearm_pad_rod", "right_forearm_pad_rod"}
    assert rig.load_in("torso") == pytest.approx(settled, abs=0.002)


def test_stands_on_flat_palms():
    rig = Rig("biped", HANDSTAND, pitch=pi - HANDSTAND_LEAN)
    rig.run(4.0)
    assert_holds(rig)
    forces = rig.pressing(FLOOR)
    assert all(shape in PALMS or "finger" in shape for shape in forces)  # knuckles lie flush
    assert sum(forces[palm] for palm in PALMS) > 0.85 * sum(forces.values())
    for palm in PALMS:
        corners = [force for names, force in rig.contacts() if names == {palm, FLOOR}]
        assert len(corners) == 4
        assert min(corners) > 0


@pytest.mark.parametrize("facing", [1, -1], ids=["front", "back"])
def test_lies_down(facing):
    rig = Rig("biped", {"*_ankle_pitch": 1.2 * facing}, pitch=facing * pi / 2)
    rig.run(1.0)
    assert_holds(rig)
    assert set(rig.pressing(FLOOR)) == {"chest_pad", "pelvis"}
    assert rig.data.body("torso").xmat[6] == pytest.approx(-facing, abs=0.01)  # how far x points up


@pytest.mark.parametrize("direction", [1, -1], ids=["left", "right"])
def test_steers_both_wheels_a_quarter_turn(direction):
    rig = Rig("wheeled", {})
    for angle in np.linspace(0, direction * pi / 2, 19):
        rig.pose(steered(angle))
        assert rig.self_collisions() == [], angle
        assert rig.at_end_stops() == [], angle
    for side, tread in zip(SIDES, TREADS, strict=True):
        assert abs(rig.data.joint(f"{side}_wheel").xaxis[0]) == pytest.approx(1)
        assert rig.clearance(tread) < 0.001

    # Two wheels need active balance, so solve for the torques instead of simulating.
    forces, torques, unbalanced = rig.equilibrium(TREADS)
    assert np.linalg.norm(unbalanced) < 5  # N·m: the weight is within 6 mm of the line of support
    assert np.all(np.hypot(*forces.T[:2]) < rig.model.geom(FLOOR).friction[0] * forces[:, 2])
    assert np.abs(torques / rig.robot.peak_torque).max() < CONTINUOUS_SHARE


@pytest.mark.parametrize("camera", SIDES)
def test_sees_both_hands(camera):
    rig = Rig("biped", LOOK)
    rig.run(2.0)
    assert_holds(rig)
    eye = rig.data.camera(camera)
    half_view = np.tan(np.radians(rig.model.camera(camera).fovy[0]) / 2)
    hit = np.empty(1, dtype=np.int32)
    for side, part in product(SIDES, ["palm_pad", "finger_a_tip_pad", "finger_b_tip_pad"]):
        shape = f"{side}_{part}"
        ray = rig.data.geom(shape).xpos - eye.xpos
        right, up, behind = ray @ eye.xmat.reshape(3, 3)
        assert max(abs(right), abs(up)) < -behind * half_view, shape  # even in a square image
        drawn = np.array([1, 1, 1, 0, 0, 0], dtype=np.uint8)  # the groups that a camera shows
        mujoco.mj_ray(rig.model, rig.data, eye.xpos, ray, drawn, True, -1, hit)
        assert hit[0] >= 0, shape
        assert rig.model.geom(hit[0]).name.startswith(
            tuple(f"drawn_{side}_{name}" for name in ("palm", "hand", "thumb", "finger"))
        ), shape


def test_pinches_a_small_part():
    rig = pinching()
    rig.run(0.5)
    settled = rig.load_in("left_hand")
    rig.run(1.0)
    assert_holds(rig)
    forces = rig.pressing(LOAD)
    assert set(forces) == {f"left_{digit}_tip_pad" for digit in ("finger_a", "finger_b", "thumb")}
    assert forces["left_thumb_tip_pad"] > 25  # N
    # MuJoCo's soft friction lets any load creep, here by about 1 mm/s.
    assert rig.load_in("left_hand") == pytest.approx(settled, abs=0.002)


def test_a_pinched_part_falls_without_friction():
    rig = pinching()
    rig.model.geom_friction[:, 0] = 0.01
    rig.run(1.0)
    assert set(rig.pressing(LOAD)) == {FLOOR}
