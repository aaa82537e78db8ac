import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from made_clips import foot_faults

from atlas_core.errors import AtlasError
from atlas_core.robot import Robot
from atlas_learn.motion import load_reference
from atlas_learn.motion.audit import audit
from atlas_learn.motion.feasibility import effort, inverse_dynamics
from atlas_learn.motion.geometry import from_quaternions
from atlas_learn.motion.kinematic_model import KinematicModel

BOW = Path(__file__).parents[2] / "examples" / "motions" / "bow.yaml"
CROUCH = '{"*_hip_pitch": -80, "*_knee": 90, "*_ankle_pitch": -40}'


@pytest.fixture(scope="module")
def kinematics(biped):
    return KinematicModel(biped)


@pytest.fixture
def animated(tmp_path, biped):
    def load(*keys, robot=biped):
        lines = ["version: 1", "angles: degrees", "keys:", *(f"  - {{{key}}}" for key in keys)]
        (tmp_path / "move.yaml").write_text("\n".join(lines))
        return load_reference(tmp_path / "move.yaml", robot)

    return load


def test_the_bow_goes_from_home_to_home_on_still_feet_and_within_the_limits(biped, kinematics):
    bow = load_reference(BOW, biped)
    assert bow.duration == 4.0
    np.testing.assert_allclose(
        kinematics.configurations(bow)[[0, -1]], [kinematics.home] * 2, atol=2e-3
    )
    assert all(down.all() for down in bow.contacts.values())
    assert max(foot_faults(bow, biped)) < 1e-4
    chest = kinematics.body_poses(kinematics.configurations(bow), [kinematics.body("torso")])[1][
        :, 0
    ]
    assert np.degrees(np.arccos(chest[:, 2, 2].min())) > 40
    assert np.abs(np.diff(bow.joint_position, 2, axis=0)).max() * bow.rate**2 < 20
    found = effort(bow, kinematics)
    assert (found["too_fast"], found["too_weak"], found["unsupported_seconds"]) == ([], [], 0)


def test_a_backflip_turns_all_the_way_round_and_falls_freely(animated, biped, kinematics):
    flip = animated(
        f"time: 0, joints: {CROUCH}",
        "time: 0.3, pose: home, base: {pitch: -15}",
        f"time: 0.6, planted: [], base: {{pitch: -190}}, joints: {CROUCH}",
        "time: 0.9, planted: ['*_foot'], base: {x: -0.4, pitch: -340}",
        "time: 1.5, pose: home",
    )
    ahead = from_quaternions(flip.base_orientation)[:, :, 0]
    assert np.unwrap(np.arctan2(ahead[:, 2], ahead[:, 0]))[-1] == pytest.approx(2 * np.pi, abs=0.02)
    assert np.flatnonzero(~flip.contacts["left_foot"]).tolist() == list(range(16, 45))
    centres = kinematics.com_path(kinematics.configurations(flip))[20:41]
    assert np.diff(centres, 2, axis=0).mean(0) * 50**2 == pytest.approx([0, 0, -9.81], abs=0.05)
    assert max(foot_faults(flip, biped)) < 1e-3


def test_planted_hands_lie_flat_and_stay_through_a_handstand(animated, kinematics):
    reach = (
        '{"*_hip_pitch": -130, "*_knee": 75, "*_ankle_pitch": -35, waist_pitch: 30, "*_elbow": -6,'
        '"*_shoulder_pitch": -130, "*_finger_*": 0, "*_wrist_pitch": 80, "*_forearm_roll": 180}'
    )
    upright = '{"*_hip_pitch": 0, "*_knee": 10, waist_pitch: 0, "*_shoulder_pitch": -178}'
    stand = animated(
        f"time: 0, planted: ['*_foot', '*_palm'], joints: {reach}",
        f"time: 1, planted: ['*_palm'], balanced: true, base: {{pitch: 180}}, joints: {upright}",
    )
    links = [kinematics.body(link) for link in ("left_palm", "right_palm", "left_foot")]
    positions, rotations = kinematics.body_poses(kinematics.configurations(stand), links)
    assert np.ptp(positions[:, :2], axis=0).max() < 1e-3
    assert rotations[:, :2, 2, 0] == pytest.approx(-1, abs=1e-3)
    assert positions[-1, 2, 2] > 1.8
    assert kinematics.com()[:2] == pytest.approx(positions[-1, :2, :2].mean(0), abs=0.08)
    assert stand.contacts["left_palm"].all()


def test_wheels_roll_sideways_once_they_are_steered(animated):
    wheeled = Robot("wheeled")
    steered = "{left_hip_yaw: 90, right_hip_yaw: -90, '*_hip_pitch': 0, '*_knee': 10}"
    dash = animated(f"time: 0, joints: {steered}", "time: 1, base: {y: 1}", robot=wheeled)
    spun = dash.joint_position[-1, wheeled.indices(["left_wheel", "right_wheel"])]
    assert 0.13 * spun == pytest.approx([1, -1], abs=0.05)
    assert dash.base_position[-1, :2] == pytest.approx([0, 1], abs=0.02)
    assert audit(dash, KinematicModel(wheeled))["foot_slide"] < 0.01


def test_a_held_object_goes_with_its_link_and_stays_where_it_is_let_go(animated):
    carry = animated(
        "time: 0, object: {x: 0.5, z: 1}",
        "time: 0.2, object: {held_by: torso}",
        "time: 0.8, joints: {waist_yaw: 90}, object: {}",
        "time: 1.0, pose: home",
        "time: 1.4, object: {z: 0.3}",
    )
    half = np.sqrt(0.5)
    assert carry.object_pose[10] == pytest.approx([0.5, 0, 1, 1, 0, 0, 0], abs=1e-3)
    assert carry.object_pose[25, :3] == pytest.approx([half / 2, half / 2, 1], abs=0.01)
    assert carry.object_pose[-1] == pytest.approx([0, 0.5, 0.3, half, 0, 0, half], abs=0.01)


def test_the_effort_agrees_with_statics_and_names_what_is_beyond_a_drive(animated):
    stand = Robot("test_stand")
    kinematics, shoulder = KinematicModel(stand), stand.joints.index("left_shoulder_pitch")
    out = "joints: {left_shoulder_pitch: -90, left_shoulder_roll: 0, left_elbow: 0}"
    held = animated(f"time: 0, {out}", "time: 0.1", robot=stand)
    torque = inverse_dynamics(held, kinematics)[0][2, shoulder]
    arm = kinematics.body("left_shoulder")
    lever = kinematics.data.subtree_com[arm, 0] - kinematics.data.xpos[arm, 0]
    assert torque == pytest.approx(-9.81 * kinematics.model.body_subtreemass[arm] * lever, rel=0.01)
    whirl = animated(
        f"time: 0, {out}", "time: 0.2, joints: {left_shoulder_pitch: -450}", robot=stand
    )
    found = effort(whirl, kinematics)
    (fast,) = found["too_fast"]
    assert (fast["joint"], fast["limit"], fast["time"]) == ("left_shoulder_pitch", 24, 0.1)
    assert fast["needed"] == pytest.approx(1.5 * 2 * np.pi / 0.2, rel=0.02)
    assert "left_shoulder_pitch" in [row["joint"] for row in found["too_weak"]]


def test_hanging_in_the_air_is_reported(animated, kinematics):
    hover = animated("time: 0, planted: [], base: {z: 1.5}", "time: 0.5")
    assert effort(hover, kinematics)["unsupported_seconds"] == pytest.approx(0.52)


@pytest.mark.parametrize(
    ("key", "message"),
    [
        ("time: 0", "must come at least 0.02 s after"),
        ("time: 1, pose: hmoe", "the key at 1 s: unknown pose 'hmoe'; did you mean 'home'"),
        ("time: 1, joints: {left_knee: 170}", "'left_knee' is at 170, outside .* to 149 degrees"),
        ("time: 1, planted: [left_fot]", "did you mean 'left_foot'"),
        ("time: 1, base: {z: 2}", "cannot get to its 'z' with left_foot, right_foot on the floor"),
        ("time: 1, bsae: {}", "did you mean 'base'"),
        ("time: 0.1, object: {held_by: hand}", "unknown link 'hand'"),
        ("time: 5000", "longer than the limit"),
    ],
)
def test_a_mistake_is_named(animated, key, message):
    with pytest.raises(AtlasError, match=f"move.yaml: .*{message}"):
        animated("time: 0", key)


def test_an_animation_comes_out_the_same_in_every_process():
    """Python orders a set of names differently in each, and sums depend on the order."""
    script = f"""
import zlib
from atlas_core.robot import Robot
from atlas_learn.motion import load_reference
for name, robot in [("handstand", "biped"), ("side_dash", "wheeled")]:
    motion = load_reference({str(BOW.parent)!r} + f"/{{name}}.yaml", Robot(robot))
    print(zlib.crc32(motion.joint_position.tobytes()))
"""
    command = [sys.executable, "-c", script]
    first, second = (
        subprocess.check_output(command, env=os.environ | {"PYTHONHASHSEED": seed}) for seed in "12"
    )
    assert first == second
