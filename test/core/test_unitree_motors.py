"""Motor slots come from a robot's joints or from its file, and never from the model's order."""

import pytest
from made_models import G1_LEG, chain, urdf_of

from atlas_core.errors import AtlasError
from atlas_core.robot.unitree_motors import motor_slots, recognise
from atlas_core.robot.urdf import Urdf

ARM = [
    "shoulder_pitch",
    "shoulder_roll",
    "shoulder_yaw",
    "elbow",
    "wrist_roll",
    "wrist_pitch",
    "wrist_yaw",
]
WAIST = ["waist_yaw", "waist_roll", "waist_pitch"]


def recognised(path, leg, waist, arm, head=()):
    """The right arm comes first in the model, and a finger follows each arm."""

    def named(names, side=""):
        return [f"{side}{name}_joint" for name in names]

    top = f"{waist[-1]}_joint_link" if waist else "base"
    parts = chain("base", named(waist)) + chain(top, named(head))
    for side in ("right_", "left_"):
        parts += chain(top, named([*arm, "thumb"] if arm else [], side))
        parts += chain("base", named(leg.split(), side))
    path.write_text(urdf_of(parts))
    return recognise(Urdf(path, {}))


@pytest.mark.parametrize(
    ("name", "limbs", "slots"),
    [
        ("G1", (G1_LEG, WAIST, ARM), {14: "waist_pitch", 22: "right_shoulder_pitch"}),
        ("G1", (G1_LEG, WAIST[:1], ARM[:5]), {12: "waist_yaw", 13: None, 26: "right_wrist_roll"}),
        (
            "R1",
            (G1_LEG, WAIST[1::-1], ARM[:5], ["head_pitch", "head_yaw"]),
            {
                12: "waist_roll",
                13: "waist_yaw",
                14: None,
                22: "right_shoulder_pitch",
                30: "head_yaw",
            },
        ),
        (
            "H2",
            ("hip_pitch hip_roll hip_yaw knee ankle_roll ankle_pitch", WAIST, ARM, ["head_pitch"]),
            {4: "left_ankle_roll", 15: "left_shoulder_pitch", 29: "head_pitch"},
        ),
        (
            "H1-2",
            ("hip_yaw hip_pitch hip_roll knee ankle_pitch ankle_roll", ["torso"], ARM),
            {0: "left_hip_yaw", 12: "torso", 19: "left_wrist_yaw", 20: "right_shoulder_pitch"},
        ),
        (
            "H1",
            ("hip_yaw hip_roll hip_pitch knee ankle", ["torso"], ARM[:4]),
            {0: "right_hip_roll", 6: "torso", 9: None, 10: "left_ankle", 19: "left_elbow"},
        ),
    ],
)
def test_unitrees_robots_have_the_slots_of_its_sdk(name, limbs, slots, tmp_path):
    found = recognised(tmp_path / "robot.urdf", *limbs)
    assert found.name == name
    assert {i: found.motors[i] and found.motors[i][:-6] for i in slots} == slots


@pytest.mark.parametrize(
    "limbs",
    [
        ("hip_roll hip_pitch hip_yaw knee ankle_pitch ankle_roll", WAIST, ARM),
        (G1_LEG, WAIST[::-1], ARM),
        (G1_LEG, WAIST, ["shoulder", "elbow"]),
        (G1_LEG + " toe", [], []),
    ],
)
def test_a_robot_with_other_limbs_is_not_taken_for_one(limbs, tmp_path):
    assert recognised(tmp_path / "robot.urdf", *limbs) is None


def test_any_other_robot_is_asked_for_its_slots(biped):
    with pytest.raises(AtlasError, match=r"drivers: \{unitree: \{motors"):
        motor_slots(biped)
