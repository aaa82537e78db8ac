import json
from pathlib import Path

import numpy as np
import pytest
from exports import (
    DEFAULTS,
    KP,
    graph_of,
    graph_with,
    imported,
    mjlab_metadata,
    weights,
    with_metadata,
)

from atlas_bringup.cli import main
from atlas_core.errors import AtlasError
from atlas_policy.policy import Policy

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"


def test_it_prints_the_contract_and_its_assumptions_and_writes_one_file(biped, tmp_path, capsys):
    source, output = graph_with(tmp_path / "p.onnx", 10, mjlab_metadata()), tmp_path / "out.onnx"
    command = ["import", str(tmp_path), "--robot", "biped", "-o"]
    assert main([*command, str(output)]) == 0
    rows = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert ["3-6", "joint_position", "4", "1", "1"] in rows
    assert ["1", "waist_pitch", "position", "0.1", "0.5", "80", "3"] in rows
    assert ["Assumed:"] in rows
    assert "50 Hz" in Policy(output, biped).contract.provenance["assumed"]

    assert main([*command, str(output), "--json"]) == 0  # its own output is no second source
    assert json.loads(capsys.readouterr().out)["format"] == "mjlab"
    before = source.read_bytes()
    assert main(["import", str(source), *command[2:], str(source)]) == 1
    assert source.read_bytes() == before


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (
            {"observation_names": ["joint_pos", "foot_height"]},
            "'foot_height', which .* cannot sense",
        ),
        ({"observation_names": ["root_lin_vel_w"]}, "'root_lin_vel_w', which .* cannot sense"),
        ({"observation_names": ["gyro"]}, "--term gyro=TERM"),
        ({"observation_names": ["phase"]}, "--gait-period"),
        ({"observation_names": ["joint_pos"]}, "width 10, but the contract's terms add up to 4"),
        ({"observation_terms_scale": [1, 1]}, "2 entries for 3 observation_names"),
        ({"observation_terms_scale": [1, (1, 2, 3), 1]}, "4 values, but its scale has 3"),
        ({"joint_names": ["right_knee", "waist_pitch", "left_nee", "waist_roll"]}, "'left_knee'"),
        ({"joint_damping": [1, 1, 1]}, "kd has 3 values for 4 joints"),
        ({"joint_stiffness": [1, 1, np.nan, 1]}, "joint_stiffness.2: .* finite"),
        ({"joint_stiffness": [0] * 4, "joint_damping": [0] * 4}, "kp is 0 at every joint"),
        ({"joint_stiffness": [1] * 4, "joint_damping": [-0.0] * 4}, "kp is at most 1"),
        ({"joint_damping": [-0.0] * 4}, "kd is 0 on every joint"),
        ({"joint_stiffness": sorted(KP)}, "kp is 150 at left_knee but 40 at right_knee"),
        ({"default_joint_pos": sorted(DEFAULTS)}, "default is 0.5 at left_knee but 0 at"),
        ({"default_joint_pos": [-0.5, 0, -0.5, 0]}, "outside its range"),
        ({"action_scale": [0]}, "scale is 0 on every joint"),
    ],
)
def test_a_fault_in_the_metadata_is_refused_by_name(changes, message, biped, tmp_path):
    with pytest.raises(AtlasError, match=message):
        imported(graph_with(tmp_path / "p.onnx", 10, mjlab_metadata(**changes)), biped)


def test_the_options_that_it_names_do_what_it_says(biped, tmp_path):
    metadata = mjlab_metadata(observation_names=["gyro", "phase"], joint_stiffness=sorted(KP))
    options = {"terms": {"gyro": "angular_velocity"}, "gait_period": 0.6, "force": True}
    result = imported(graph_with(tmp_path / "p.onnx", 5, metadata), biped, **options)
    terms = [(row.term, row.period) for row in result.policy.contract.observations]
    assert terms == [("angular_velocity", None), ("gait_clock", 0.6)]
    assert "another order" in result.warnings[0]


def test_a_normaliser_betrays_terms_of_the_same_width_in_another_order(biped, tmp_path):
    nodes = [("Sub", "obs mean", "centred"), ("MatMul", "centred w", "actions")]
    constants = {"mean": [0, 0, 0.1, 0.05, 0, -0.98], "w": weights(6)}
    path = graph_of(tmp_path / "p.onnx", nodes, {"obs": [1, 6]}, {"actions": [1, 4]}, constants)
    names = ["base_ang_vel", "projected_gravity"]
    assert not imported(
        with_metadata(path, mjlab_metadata(observation_names=names)), biped
    ).warnings
    with pytest.raises(AtlasError, match="input 2 should be gravity"):
        imported(with_metadata(path, mjlab_metadata(observation_names=names[::-1])), biped)


G1 = "extends: unitree_g1\nimu: {{frame: imu}}\nmodel: {}/robots/g1/scene_29dof.xml"
PLAYGROUND = (
    "extends: unitree_g1\nmodel: {}/robots/g1_playground/scene_mjx_feetonly_flat_terrain.xml"
)
G1_LEGS = """{{version: 1, name: legs, model: {}/robots/g1/g1_12dof.xml, imu: {{frame: pelvis}},
actuators: {{motor: {{no_load_speed: 30}}}}, joints: {{"*": {{actuator: motor, kp: 40, kd: 1}}}},
groups: {{legs: ["*"]}},
poses: {{home: {{"*_hip_pitch_*": -0.1, "*_knee_*": 0.3, "*_ankle_pitch_*": -0.2}}}},
feet: [left_ankle_roll_link, right_ankle_roll_link]}}"""
TRON = f"extends: {EXAMPLES}/tron1/robot.yaml\nmodel: {{}}/robots/tron1/robot.xml"


@pytest.mark.parametrize(
    ("folder", "robot", "options", "speed"),
    [
        ("unitree_rl_lab_g1", G1, [], 0.48),
        ("holosoma_g1", G1, [], 0.38),
        ("playground_g1", PLAYGROUND, ["--from", "playground"], 0.60),
        ("unitree_rl_gym_g1", G1_LEGS, ["--trust"], 0.48),
        ("limx_tron1", TRON, ["--contract", EXAMPLES / "tron1/contract.yaml"], 0.47),
    ],
    ids=["unitree", "holosoma", "playground", "torchscript", "tron1"],
)
def test_a_real_policy_moves_as_in_a_bare_loop(
    folder, robot, options, speed, outside_data, tmp_path, capsys
):
    (robot_file := tmp_path / "robot.yaml").write_text(robot.format(outside_data))
    source, output = outside_data / "policies" / folder, tmp_path / "policy.onnx"
    trial = "--velocity", 0.5, 0, 0, "--trials", 1, "--set", "duration=4.5"
    for command in (["import", source, "-o", output, *options], ["eval", output, *trial]):
        assert main([*map(str, command), "--robot", str(robot_file), "--json"]) == 0
        result = json.loads(capsys.readouterr().out)
    assert result["successes"] == 1
    assert result["metrics"]["forward_speed"] == pytest.approx(speed, abs=0.1)
