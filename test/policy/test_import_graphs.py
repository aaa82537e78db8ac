"""Graphs of other shapes than one observation and one action, and reference motions."""

import json
import sys

import numpy as np
import onnx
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
    imported,
    mjlab_metadata,
    tracking_graph,
    weights,
)
from transforms3d.euler import euler2mat, euler2quat

from atlas_control.state_estimator import StateEstimator
from atlas_core.errors import AtlasError
from atlas_core.msgs.types import POSITION
from atlas_eval.policy_import import add_course
from atlas_policy.library import load_behavior
from atlas_policy.policy import Policy
from atlas_policy.reference import REFERENCE_KEY, ReferenceFrames
from atlas_sim.course import COURSE_KEY, Course


def contract_file(folder, **keys):
    rows = zip(JOINTS, DEFAULTS, KP, KD, strict=True)
    joints = [{"name": n, "default": q, "scale": 1, "kp": kp, "kd": kd} for n, q, kp, kd in rows]
    contract = {"version": 1, "graph": "policy.onnx", "rate": 50, "joints": joints} | keys
    (folder / "contract.yaml").write_text(json.dumps(contract))
    return folder / "contract.yaml"


def test_an_encoder_of_rank_1_and_another_opset_feeds_the_middle_of_the_input(biped, tmp_path):
    for name, width, size, opset in (("encoder", 14, 2, 13), ("policy", 8, 4, 17)):
        nodes, constants = [("MatMul", "in w", "out")], {"w": weights(width, size)}
        graph_of(
            tmp_path / f"{name}.onnx", nodes, {"in": [width]}, {"out": [size]}, constants, opset
        )
    past = {"history": 2, "frame": "past", "newest_first": True}
    seen = [{"term": "gravity", **past}, {"term": "joint_velocity", **past}]
    own = [{"term": name} for name in ("angular_velocity", "encoded", "velocity_command")]
    path = contract_file(
        tmp_path, encoder={"graph": "encoder.onnx", "observations": seen}, observations=own
    )
    result = imported(tmp_path, biped, contract=path)
    onnx.checker.check_model(result.model)
    for policy in (result.policy, Policy(path, biped)):
        old, new = RandomSenses(biped, 0), RandomSenses(biped, 1)
        old.given_to(policy)
        latent = np.r_[new.gravity, new.dq, old.gravity, old.dq] @ weights(14, 2)
        action = np.r_[new.gyro, latent, new.command] @ weights(8)
        assert_close(new.given_to(policy)[POSITION], DEFAULTS + action)


@pytest.mark.parametrize("frames", [("a", "A", "a"), ("a", None, "a"), ("a", "a", "b")])
def test_a_slip_in_a_frames_name_is_refused(frames, biped, tmp_path):
    terms = [{"term": "gravity", "history": 2, "frame": frame} for frame in frames]
    with pytest.raises(AtlasError, match="two or more terms, with none between"):
        Policy(contract_file(tmp_path, observations=terms), biped)


def test_recurrent_state_is_fed_back_and_forgotten_at_a_take_over(biped, tmp_path):
    nodes = [
        ("Add", "obs h_in", "h_out"),
        ("Add", "c_in h_out", "c_out"),
        ("ReduceSum", "c_out", "actions", {"axes": [0], "keepdims": 0}),
    ]
    inputs = {"obs": [1, 4], "h_in": [1, 1, 4], "c_in": [1, 1, 4]}
    outputs = {"c_out": [1, 1, 4], "h_out": [1, 1, 4], "actions": [1, 4]}
    graph_of(tmp_path / "policy.onnx", nodes, inputs, outputs, {}, opset=11)
    path = contract_file(tmp_path, observations=[{"term": "joint_velocity"}])
    result = imported(tmp_path, biped, contract=path)
    assert "'h_in' gets 'h_out' back" in result.assumptions[0]
    onnx.save(result.model, tmp_path / "once.onnx")
    for policy in (result.policy, imported(tmp_path / "once.onnx", biped).policy):
        old, new = RandomSenses(biped, 0), RandomSenses(biped, 1)
        actions = [senses.given_to(policy)[POSITION] - DEFAULTS for senses in (old, new, old)]
        assert_close(np.ravel(actions), old.dq, 2 * old.dq + new.dq, old.dq)


def test_external_weights_are_taken_in_or_missed_by_name(biped, tmp_path):
    path = graph_with(tmp_path / "p.onnx", 10, mjlab_metadata())
    apart = {"save_as_external_data": True, "location": "p.onnx.data", "size_threshold": 0}
    onnx.save(onnx.load(path), path, **apart)
    (tmp_path / "whole.onnx").write_bytes(imported(path, biped).model.SerializeToString())
    (tmp_path / "p.onnx.data").unlink()
    policy = Policy(tmp_path / "whole.onnx", biped)
    targets = RandomSenses(biped, 0).given_to(policy)[POSITION]
    assert_close(targets, DEFAULTS + 0.5 * policy.observation @ weights(10))
    with pytest.raises(AtlasError, match=r"weights lie in another file.*p\.onnx\.data"):
        imported(path, biped)


def test_a_term_comes_from_another_packages_entry_point(biped, tmp_path, monkeypatch):
    (tmp_path / "my_terms.py").write_text(
        "def tilted(term):\n"
        "    limit = term.floats([term.observation.parameters['limit']])\n"
        "    return lambda senses: term.xp.minimum(senses.gravity[..., :2], limit)\n"
    )
    (info := tmp_path / "my_terms-1.0.dist-info").mkdir()
    (info / "METADATA").write_text("Name: my_terms\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[atlas_humanoid.terms]\ntilted = my_terms:tilted\n")
    graph_with(tmp_path / "policy.onnx", 2)
    path = contract_file(
        tmp_path, observations=[{"term": "tilted", "parameters": {"limit": -0.01}}]
    )
    with pytest.raises(AtlasError, match="unknown observation term 'tilted'"):
        Policy(path, biped)
    monkeypatch.setattr(sys, "path", [str(tmp_path), *sys.path])
    policy, senses = Policy(path, biped), RandomSenses(biped, 0)
    senses.given_to(policy)
    assert_close(policy.observation, np.minimum(senses.gravity[:2], -0.01))


def test_vectors_of_a_turned_imu_are_brought_to_the_base(biped, tmp_path, monkeypatch):
    mounting, place = euler2mat(np.pi, 0, np.pi / 2), np.array([0.1, 0, 0.2])
    monkeypatch.setattr(biped, "imu_rotation", mounting)
    monkeypatch.setattr(biped, "imu_position", place)
    terms = [{"term": name} for name in ("angular_velocity", "gravity", "linear_velocity")]
    graph_with(tmp_path / "policy.onnx", 9)
    policy = Policy(contract_file(tmp_path, observations=terms, base_point=[0, 0, 0]), biped)
    (senses := RandomSenses(biped, 0)).given_to(policy)
    spin = mounting @ senses.gyro
    velocity = mounting @ senses.velocity - np.cross(spin, place)
    assert_close(policy.observation, spin, mounting @ senses.gravity, velocity)


@pytest.fixture
def tracker(biped, tmp_path):
    """Its pelvis heads along y at 0.1 m a frame from (5, 5), and turns by 0.2 rad a frame."""
    frames = np.arange(4)
    pelvis = np.c_[5 + 0 * frames, 5 + 0.1 * frames, 0.98 + 0 * frames]
    turned = np.array([euler2quat(0, 0, np.pi / 2 + 0.2 * frame) for frame in frames])
    tables = {
        "joint_pos": DEFAULTS + 0.01 * frames[:, None],
        "joint_vel": np.ones((4, 4)) * frames[:, None],
        "body_pos_w": np.stack([0 * pelvis, pelvis], axis=1),
        "body_quat_w": np.stack([np.roll(turned, 1, axis=1), turned], axis=1),
    }
    metadata = mjlab_metadata(
        command_names=["motion"],
        observation_names=["command", "motion_anchor_pos_b", "motion_anchor_ori_b"],
        observation_history_lengths=[1, 1, 1],
        anchor_body_name=["pelvis"],
        body_names=["spine", "pelvis"],
    )
    return imported(tracking_graph(tmp_path / "p.onnx", 17, tables, metadata), biped)


@pytest.mark.parametrize(("yaw", "ground"), [(0, 0), (3.1, 0.4), (-2, -1)])
def test_a_reference_starts_wherever_and_however_the_robot_stands(yaw, ground, tracker, biped):
    policy, height = tracker.policy, StateEstimator(biped).standing_height
    assert policy.contract.duration == pytest.approx(0.06)
    for step, frame in enumerate([1, 2, 3, 3]):
        senses = RandomSenses(biped, step)
        senses.imu.orientation = euler2quat(0, 0, yaw)
        senses.state.position[:] = biped.home
        senses.given_to(policy, position=(-3, 2, ground + height))
        joints = np.r_[np.add(DEFAULTS, 0.01 * frame), [frame] * 4]
        rotation = euler2mat(0, 0, 0.2 * frame)[:, :2].ravel()
        assert_close(policy.observation, joints, 0.1 * frame, 0, 0.98 - height, rotation)


def test_a_motion_starts_from_any_stance_and_blends_in_all_but_the_legs(tracker, biped, tmp_path):
    onnx.save(tracker.model, path := tmp_path / "nod.onnx")
    loaded = load_behavior(str(path), biped)
    assert not loaded.behavior.entry.from_home
    policy, senses, shares = loaded.policy, RandomSenses(biped, 0), []
    senses.state.position[biped.indices(JOINTS)] = stance = np.add(DEFAULTS, [1, 1, 1, 0.1])
    for time in (0, 0.5, 1):
        senses.state.stamp, senses.is_first = time, time == 0
        targets = senses.given_to(policy)[POSITION]
        wanted = DEFAULTS + 0.5 * policy.observation @ weights(17)
        shares.append((targets - wanted) / (stance - wanted))
    assert_close(np.ravel(shares), [0, 1, 0, 1], [0, 0.5, 0, 0], [0, 0, 0, 0])


def test_its_course_begins_at_the_origin_facing_ahead(tracker, biped):
    assert add_course(tracker.model, tracker.policy, biped) == []
    [text] = [entry.value for entry in tracker.model.metadata_props if entry.key == COURSE_KEY]
    course = Course.model_validate_json(text)
    np.testing.assert_allclose(course.position[3], [0.3, 0, 0.98], atol=1e-3)
    np.testing.assert_allclose(course.orientation[3], euler2quat(0, 0, 0.6), atol=1e-3)
    assert course.contacts == dict.fromkeys(biped.file.feet, [True] * 4)


def test_a_csv_has_xyzw_and_the_robots_order_and_is_resampled(biped, tmp_path):
    graph_with(tmp_path / "policy.onnx", 4)
    path = contract_file(
        tmp_path, observations=[{"term": "reference_joint_position"}], anchor="pelvis"
    )
    with pytest.raises(AtlasError, match="give --motion"):
        imported(tmp_path, biped, contract=path)
    (motion := tmp_path / "nod.csv").write_text("0,0,1,0,0,0,1,1,2,3,4\n2,0,1,0,0,-1,0,3,4,5,6\n")
    (spoilt := tmp_path / "spoilt.csv").write_text(motion.read_text() + "#N/A" + ",1" * 10)
    with pytest.raises(AtlasError, match="line 3: no number in column 1"):
        imported(tmp_path, biped, contract=path, motion=spoilt, motion_rate=25)
    with pytest.raises(AtlasError, match="--motion-rate"):
        imported(tmp_path, biped, contract=path, motion=motion)
    policy = imported(tmp_path, biped, contract=path, motion=motion, motion_rate=25).policy
    reference = ReferenceFrames.from_text(policy.metadata[REFERENCE_KEY])
    middle = [table[1] for table in vars(reference).values()]
    assert_close(np.hstack(middle[:3]), 3, 4, 2, 5, [50] * 4, 1, 0, 1)
    assert_close(np.abs(middle[3] @ euler2quat(0, 0, -np.pi / 2)), 1)


@pytest.mark.parametrize("named", [False, True])
def test_an_npz_keeps_its_velocities_and_any_names_that_it_has(named, biped, tmp_path):
    graph_with(tmp_path / "policy.onnx", 4)
    path = contract_file(
        tmp_path, observations=[{"term": "reference_joint_position"}], anchor="pelvis"
    )
    angles, base = np.tile([1.0, 2, 3, 4], (2, 1)), np.tile([1.0, 0, 0, 0], (2, 1, 1))
    arrays = {"fps": 50, "body_pos_w": base[..., :3], "body_quat_w": base}
    if named:
        angles, arrays["joint_names"] = angles[:, ::-1], JOINTS[::-1]
    np.savez(motion := tmp_path / "nod.npz", joint_pos=angles, joint_vel=-angles, **arrays)
    policy = imported(tmp_path, biped, contract=path, motion=motion).policy
    reference = ReferenceFrames.from_text(policy.metadata[REFERENCE_KEY])
    assert_close(np.r_[reference.joint_position[1], -reference.joint_velocity[1]], [1, 2, 3, 4] * 2)
