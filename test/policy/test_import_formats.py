"""Each framework's export gives the input and the targets that its own code would."""

import json
import math

import numpy as np
import pytest
from exports import (
    DEFAULTS,
    JOINTS,
    KD,
    KP,
    RandomSenses,
    assert_close,
    graph_of,
    graph_with,
    holosoma_metadata,
    imported,
    mjlab_metadata,
    weights,
)

from atlas_core.errors import AtlasError
from atlas_core.msgs import types
from atlas_core.msgs.types import POSITION, VELOCITY
from atlas_core.robot import Robot

# The biped's knees are its joints 3 and 9, and its waist's pitch and roll are 12 and 13.
DEPLOY = """\
joint_ids_map: [9, 12, 3, 13]
step_dt: 0.02
stiffness: [0, 0, 0, 150, 0, 0, 0, 0, 0, 150, 0, 0, 80, 40]
damping: [0, 0, 0, 4, 0, 0, 0, 0, 0, 4, 0, 0, 3, 1]
default_joint_pos: [0.5, 0.1, 0.5, 0.0]
commands:
  base_velocity:
    ranges: {lin_vel_x: [-0.5, 1.0], lin_vel_y: [-0.3, 0.3], ang_vel_z: [-2, 2], heading: null}
actions:
  JointPositionAction:
    clip: null
    joint_names: [.*]
    scale: [0.25, 0.25, 0.25, 0.25]
    offset: [0.5, 0.1, 0.5, 0.0]
    joint_ids: null
observations:
  joint_vel_rel: {params: {}, clip: [-1, 1], scale: [0.05, 0.05, 0.05, 0.05], history_length: 2}
  projected_gravity: {params: {}, clip: null, scale: null, history_length: 2}
"""


@pytest.fixture(scope="module")
def biped(biped, tmp_path_factory):
    """The biped, with its first joints in Unitree's motor slots."""
    path = tmp_path_factory.mktemp("slots") / "robot.yaml"
    motors = json.dumps(biped.joints[:14])
    path.write_text(f"extends: biped\ndrivers: {{unitree: {{motors: {motors}}}}}")
    return Robot(path)


def unitree_export(folder, text=DEPLOY, width=14):
    graph_with(folder / "exported/policy.onnx", width)
    (folder / "params").mkdir(exist_ok=True)
    (folder / "params/deploy.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return folder


def two_steps(policy, robot, **settings):
    old, new = RandomSenses(robot, 0, **settings), RandomSenses(robot, 1, **settings)
    old.given_to(policy)
    return old, new, new.given_to(policy)


def test_unitree_has_gains_by_motor_and_the_rest_in_the_policys_order(biped, tmp_path):
    result = imported(unitree_export(tmp_path), biped)
    policy = result.policy
    old, new, setpoint = two_steps(policy, biped)
    speeds = [0.05 * senses.dq.clip(-1, 1) for senses in (old, new)]
    assert_close(policy.observation, *speeds, old.gravity, new.gravity)
    assert_close(setpoint[POSITION], DEFAULTS + 0.25 * policy.observation @ weights(14))
    assert (list(policy.joints), *setpoint[types.KP :].tolist()) == (JOINTS, KP, KD)
    assert policy.contract.commands.turn == (-2, 2)
    assert "an IMU in the frame of 'pelvis'" in result.assumptions[0]


def test_the_imu_that_was_assumed_can_be_named(biped, tmp_path):
    result = imported(unitree_export(tmp_path), biped, imu="torso")
    assert result.policy.contract.imu == "torso"
    assert not any("IMU" in text for text in result.assumptions)


def test_unitree_switches_give_whole_frames_and_scale_before_the_clip(biped, tmp_path):
    text = DEPLOY.replace(
        "observations:", "observations:\n  use_gym_history: true\n  scale_first: true"
    )
    policy = imported(unitree_export(tmp_path, text), biped).policy
    old, new, _ = two_steps(policy, biped)
    assert_close(policy.observation, 0.05 * old.dq, old.gravity, 0.05 * new.dq, new.gravity)


def test_unitree_gains_may_skip_the_motors_that_a_variant_lacks(biped, tmp_path):
    text = DEPLOY.replace("[0, 0, 0, ", "[").replace(" 0, 0, 0, 0, 0,", "").replace(" 0, 0,", "")
    joints = imported(unitree_export(tmp_path, text), biped).policy.contract.joints
    assert [joint.kp for joint in joints] == KP


def test_unitree_groups_go_to_the_inputs_of_their_names(biped, tmp_path):
    text = DEPLOY.partition("observations:")[0] + (
        "observations:\n"
        "  clock: {gait_phase: {params: {period: 0.8}}}\n"
        "  body: {joint_pos: {params: {asset_cfg: {joint_ids: [3, 0]}}}}\n"
    )
    nodes = [("Concat", "body clock", "actions", {"axis": 1})]
    path = unitree_export(tmp_path, text) / "exported/policy.onnx"
    graph_of(path, nodes, {"body": [1, 2], "clock": [1, 2]}, {"actions": [1, 4]}, {})
    _, new, setpoint = two_steps(imported(path, biped).policy, biped)
    phase = math.tau * 0.02 / 0.8
    assert_close(
        (setpoint[POSITION] - DEFAULTS) / 0.25, new.q[[3, 0]], np.sin(phase), np.cos(phase)
    )


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode(),
        lambda text: text.encode("utf-16"),
        lambda text: text.replace("0.02", "2e-2").replace("0.05", "5E-2"),
        lambda text: "# mine\n---\n" + text.replace("\n", "  # so\n"),
        lambda text: text.replace("[-1, 1]", "!!python/tuple [-1, 1]").replace(
            "ids: null", "ids: !!python/object/apply:builtins.slice [null, null, null]"
        ),
        lambda text: text + "note: !!python/object/apply:os.mkdir [ran]\n",
    ],
    ids=["windows", "utf-16", "exponents", "comments", "tags", "call"],
)
def test_yaml_as_people_save_it_reads_like_a_clean_file(saved, biped, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    clean = imported(unitree_export(tmp_path), biped).policy.contract
    assert imported(unitree_export(tmp_path, saved(DEPLOY)), biped).policy.contract == clean
    assert not (tmp_path / "ran").exists()


def test_another_policys_description_is_not_borrowed(biped, tmp_path):
    graph_with(tmp_path / "theirs/policy.onnx", 14)
    (tmp_path / "theirs/deploy.yaml").write_text(DEPLOY)
    mine = graph_with(tmp_path / "mine/policy.onnx", 14)
    with pytest.raises(AtlasError, match=r"describes nothing.*--from playground.*--contract"):
        imported(mine, biped)
    assert imported(mine, biped, description=tmp_path / "theirs/deploy.yaml").format == "unitree"


def test_mjlab_lists_have_semicolons_inside_their_entries(biped, tmp_path):
    metadata = mjlab_metadata(
        observation_terms_scale=[(0.25, 0.5, 1), 2, 1],
        observation_terms_clip=[(-math.inf, math.inf), (-0.1, math.inf), (-math.inf, math.inf)],
        observation_terms_history_length=[2, 0, 0],
        observation_terms_flatten_history_dim=[True] * 3,
    )
    result = imported(graph_with(tmp_path / "p.onnx", 13, metadata), biped)
    old, new, _ = two_steps(result.policy, biped)
    gyros = [senses.gyro * [0.25, 0.5, 1] for senses in (old, new)]
    angles = 2 * np.maximum(new.q - DEFAULTS, -0.1)
    assert_close(result.policy.observation, *gyros, angles, new.command)
    assert "50 Hz (--rate)" in result.assumptions[0]
    faster = imported(tmp_path, biped, rate=100)
    assert faster.policy.period == 0.01
    assert faster.assumptions == result.assumptions[1:]


def descriptors(**changes):
    def term(name, width, history=0, **more):
        overloads = {"clip": None, "scale": None, "history_length": history}
        return {"name": name, "shape": [width], "overloads": overloads, **more}

    legs = {"joint_names": JOINTS[:3], "offset": DEFAULTS[:3], "scale": [[0.5, 1, 0.5]] * 2}
    wheel = {"joint_names": JOINTS[3:], "offset": 0.0, "scale": 30.0, "clip": [[-0.1, 0.1]]}
    watched = {"joint_names": ["neck_pitch", "left_knee"], "joint_pos_offsets": [0.2, 0.5]}
    body = {
        "joint_names": ["neck_pitch", *JOINTS[::-1]],
        "default_joint_pos": [0.2, *DEFAULTS[::-1]],
        "default_joint_stiffness": [9, 0, 150, 80, 150],
        "default_joint_damping": [1, *KD[::-1]],
    }
    terms = [
        term("base_lin_vel", 3),
        term("generated_commands", 3),
        term("joint_pos_rel", 2, history=2, **watched),
    ]
    file = {
        "actions": [
            {"name": "joint_position_action", **legs},
            {"name": "joint_velocity_action", **wheel},
        ],
        "articulations": {"robot": body | changes},
        "observations": {"policy": terms},
        "scene": {"decimation": 4, "dt": 0.02, "physics_dt": 0.005},
    }
    return json.dumps(file)


def test_isaac_lab_mixes_position_and_velocity_actions_and_watches_joints(biped, tmp_path):
    graph_with(tmp_path / "exported/policy.onnx", 10)
    (tmp_path / "io_descriptors").mkdir()
    (tmp_path / "io_descriptors/IO_descriptors.yaml").write_text(descriptors())
    policy = imported(tmp_path, biped).policy
    old, new, setpoint = two_steps(policy, biped)
    columns = biped.indices(["neck_pitch", "left_knee"])
    angles = [senses.state.position[columns] - [0.2, 0.5] for senses in (old, new)]
    velocity = new.velocity + np.cross(new.gyro, policy.contract.base_point)
    assert_close(policy.observation, velocity, new.command, *angles)
    action = policy.observation @ weights(10)
    assert_close(setpoint[POSITION, :3], DEFAULTS[:3] + action[:3] * [0.5, 1, 0.5])
    assert_close(setpoint[VELOCITY], 0, 0, 0, 0.1 * np.sign(action[3]))
    assert setpoint[types.KP].tolist() == [150, 80, 150, 0]


def test_isaac_labs_height_scan_is_told_by_the_graphs_width(biped, tmp_path):
    graph_with(tmp_path / "policy.onnx", 10 + 187)
    (tmp_path / "IO_descriptors.yaml").write_text(descriptors())
    result = imported(tmp_path, biped)
    scan = result.policy.contract.observations[-1]
    assert (scan.term, scan.offset, scan.clip) == ("height_scan", 0.5, (-1, 1))
    assert any("1.6 m by 1 m" in text for text in result.assumptions)


def test_mjlabs_height_scan_takes_its_grid_from_the_user(biped, tmp_path):
    lists = {"observation_names": ["height_scan"], "observation_terms_scale": [0.2]}
    graph_with(tmp_path / "p.onnx", 9, mjlab_metadata(**lists))
    (changes := tmp_path / "grid.yaml").write_text("height_scan: {size: [1, 1], resolution: 0.5}")
    policy = imported(tmp_path, biped, contract=changes).policy
    assert policy.observation == pytest.approx([0.2 * 0.954] * 9, abs=1e-3)


def test_isaac_labs_zero_gains_must_be_given(biped, tmp_path):
    graph_with(tmp_path / "policy.onnx", 10)
    zeros = dict.fromkeys(["default_joint_stiffness", "default_joint_damping"], [0] * 5)
    (tmp_path / "IO_descriptors.yaml").write_text(descriptors(**zeros))
    with pytest.raises(AtlasError, match=r"kp is 0.*--contract.*--robot-gains"):
        imported(tmp_path, biped)
    (changes := tmp_path / "gains.yaml").write_text('joints: {"*_knee": {kp: 99}}')
    joints = imported(tmp_path, biped, robot_gains=True, contract=changes).policy.contract.joints
    assert [joint.kp for joint in joints] == [99, biped.kp[12], 99, 0]


def experiment():
    def term(function, scale=1.0, clip=None):
        return {"func": f"holosoma.terms.locomotion:{function}", "scale": scale, "clip": clip}

    terms = {
        "sin_phase": term("sin_phase"),
        "speeds": term("dof_vel", 0.5, [-1, 1]),
        "command_ang_vel": term("command_ang_vel"),
    }
    control = {"action_scale": 0.25, "action_scales_by_effort_limit_over_p_gain": True}
    return {
        "observation": {"groups": {"actor_obs": {"terms": terms, "history_length": 2}}},
        "simulator": {"config": {"sim": {"fps": 200, "control_decimation": 4}}},
        "command": {"setup_terms": {"locomotion_gait": {"params": {"gait_period": 0.5}}}},
        "robot": {
            "init_state": {"default_joint_angles": dict(zip(JOINTS, DEFAULTS, strict=True))},
            "control": control,
            "dof_effort_limit_list": [300, 80, 300, 20],
        },
    }


def test_holosoma_sorts_its_terms_pads_with_zeros_and_stops_its_clock(biped, tmp_path):
    metadata = holosoma_metadata(experiment_config=experiment())
    policy = imported(graph_with(tmp_path / "p.onnx", 14, metadata), biped).policy
    first, walking, standing = (
        RandomSenses(biped, 0),
        RandomSenses(biped, 1),
        RandomSenses(biped, 2, (0, 0, 0)),
    )
    first.given_to(policy)
    assert_close(policy.observation, 0, 0.1, np.zeros(8), (0.5 * first.dq).clip(-1, 1))
    walking.given_to(policy)
    standing.given_to(policy)
    sine = math.sin(math.tau * 0.02 / 0.5)
    assert_close(policy.observation[:6], 0.1, 0, sine, -sine, 0, 0)
    assert [joint.scale for joint in policy.contract.joints] == [0.5, 0.25, 0.5, 0.125]


def test_holosoma_without_its_experiment_is_not_guessed_for_an_unknown_robot(biped, tmp_path):
    with pytest.raises(AtlasError, match=r"no experiment_config.*--contract"):
        imported(graph_with(tmp_path / "p.onnx", 25, holosoma_metadata()), biped)


def test_mjlab_watches_a_joint_that_had_no_actuator_once_it_is_told_which(biped, tmp_path):
    names, angles = [*JOINTS[:2], "neck_yaw", *JOINTS[2:]], [*DEFAULTS[:2], 0.2, *DEFAULTS[2:]]
    changes = {
        "joint_names": names,
        "default_joint_pos": angles,
        "observation_names": ["joint_pos"],
    }
    path = graph_with(tmp_path / "p.onnx", 5, mjlab_metadata(**changes))
    with pytest.raises(AtlasError, match="1 had no actuator in training"):
        imported(path, biped)
    (tmp_path / "told.yaml").write_text("watched: {neck_yaw: 0.2}")
    policy = imported(path, biped, contract=tmp_path / "told.yaml").policy
    _, new, setpoint = two_steps(policy, biped)
    assert_close(policy.observation, new.state.position[biped.indices(names)] - angles)
    assert (list(policy.joints), setpoint[types.KP].tolist()) == (JOINTS, KP)
