"""A mistake gets one clear message, before any process starts."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest
from graphs import linear_policy, neck_contract

import atlas_stack.preflight  # noqa: F401  (MuJoCo's import starts a process)
from atlas_bringup.cli import main, parser
from atlas_core.errors import AtlasError
from atlas_core.robot import Robot
from atlas_core.robot.file import BUILT_IN
from atlas_policy.importing.convert import find_graph
from atlas_policy.library import SHIPPED
from atlas_stack.options import Options


@pytest.fixture
def refusal(capfd, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(subprocess, "Popen", lambda *_, **__: pytest.fail("a process was started"))

    def run(*arguments):
        assert main(list(map(str, arguments))) == 1
        out, err = capfd.readouterr()
        assert (out, err.count("\n")) == ("", 1)
        return err

    return run


@pytest.mark.parametrize("share", [0, 0.001, 0.5, 0.999])
def test_a_truncated_onnx_file(share, refusal, tmp_path):
    whole = (SHIPPED / "walk.onnx").read_bytes()
    (tmp_path / "cut.onnx").write_bytes(whole[: int(share * len(whole))])
    assert "cut.onnx: not a whole, valid ONNX file" in refusal("up", "--policy", "cut.onnx")


@pytest.mark.parametrize("flag", ["--policy", "--standby", "--robot"])
@pytest.mark.parametrize("name", ["absent.onnx", "absent.yaml"])
def test_a_missing_file(flag, name, refusal):
    assert f"{name}: no such file" in refusal("up", flag, name)


def joint(name, **changes):
    return {"name": name, "default": 0, "scale": 1, "kp": 10, "kd": 1} | changes


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"joints": [joint("neck_yaw"), joint("nek_pitch")]}, "did you mean 'neck_pitch'"),
        ({"joints": [joint("neck_yaw"), joint("neck_yaw")]}, "listed twice"),
        ({"joints": [joint("neck_yaw"), joint("neck_pitch", kp=0)]}, "joints.1: kp must"),
        ({"joints": [joint("neck_yaw"), joint("left_thumb_tip", kd=9)]}, "chatter"),
        (
            {
                "joints": [joint("neck_yaw")],
                "observations": [{"term": "last_action", "history": 2}],
            },
            "drives 1 joints",
        ),
        ({"observations": [{"term": "gravity"}]}, "width 2, but the contract's terms add up to 3"),
        ({"observations": [{"term": "gravty"}]}, "did you mean 'gravity'"),
        ({"observations": [{"term": "last_action", "scale": [1, 2, 3]}]}, "its scale has 3"),
        ({"observations": [{"term": "last_action", "histroy": 1}]}, "did you mean 'history'"),
        ({"observations": [{"term": "gait_clock"}]}, "needs a 'period'"),
        ({"commands": {"forward": [0.2, 1]}}, "must include 0"),
        ({"rate": 900}, "above the robot's 500 Hz"),
        ({"version": 2, "novelty": 1}, "format version 2 is unknown"),
    ],
)
@pytest.mark.parametrize("beside", [False, True])
def test_a_wrong_contract(changes, message, beside, refusal, tmp_path):
    contract = neck_contract(**changes)
    path = linear_policy(tmp_path / "p.onnx", np.eye(2), None if beside else contract)
    if beside:
        (path := tmp_path / "p.yaml").write_text(json.dumps(contract | {"graph": "p.onnx"}))
    assert message in refusal("up", "--policy", path)


def test_a_policy_without_the_legs_is_not_judged_on_its_support(refusal, tmp_path):
    path = linear_policy(tmp_path / "p.onnx", np.eye(2), neck_contract())
    assert "a policy for its legs" in refusal("eval", path)


def test_a_policy_without_a_contract(refusal, tmp_path):
    assert "has no contract" in refusal("eval", linear_policy(tmp_path / "p.onnx", np.eye(2)))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("latancy: 0.004", "unknown key 'latancy'; did you mean 'latency'"),
        ("actuators: {large: {peak_torqe: 3}}", "actuators.large: unknown key 'peak_torqe'"),
        ("rate: fast", "rate: Input should be a valid number"),
        ("latency: .nan", "latency: Input should be a finite number"),
        ("poses: {home: {left_nee: 0.5}}", "did you mean 'left_knee'"),
        ("poses: {home: {left_knee: 3}}", "outside -0.15 to 2.6"),
        ("joints: {left_knee: {actuator: huge, kp: 1, kd: 1}}", "unknown actuator 'huge'"),
        ("joints: {left_thumb_tip: {actuator: finger, kp: 1, kd: 9}}", "chatter"),
        ("groups: {neck: [neck_yaw]}", "'neck_pitch' must be in exactly one group"),
        ("poses: {home: {left_nee: null}}", "left_nee: Input should be a valid number"),
        ("model_defaults: {left_nee: {armature: 1}}", "did you mean 'left_knee'"),
        ("locked_joints: [neck_yew]", "locked_joints: unknown joint 'neck_yew'"),
        ("frames: {nose: {link: haed}}", "frames: unknown link 'haed'"),
        ("frames: {head: {link: torso}}", "already has a link named 'head'"),
        ("imu: {frame: nose}", "unknown link 'nose'"),
        ("imu: {frame: chip}", "unknown link 'chip'"),
        ("model: absent.urdf", "absent.urdf: no such file"),
        ("model: robot.yaml", "not a usable URDF"),
    ],
)
def test_a_wrong_robot_file(line, message, refusal, tmp_path):
    (tmp_path / "robot.yaml").write_text(f"extends: {BUILT_IN / 'biped.yaml'}\n{line}\n")
    assert message in refusal("up", "--robot", "robot.yaml")


def test_a_robot_file_that_extends_itself(refusal, tmp_path):
    (tmp_path / "robot.yaml").write_text("extends: robot.yaml")
    assert "loops" in refusal("up", "--robot", "robot.yaml")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("up --scene moon", "unknown scene 'moon'; choose from: flat"),
        ("up --provider tpu", "unknown provider"),
        ("up --real-time-factor nan", "between 0.01 and 100"),
        ("up --namespace a-b", "no ROS namespace"),
        ("up wheeled --policy walk", "unknown joint 'left_ankle_pitch'"),
        ("eval wlak", "did you mean 'walk'"),
        ("eval walk --set shoove=3", "did you mean 'shove'"),
        ("eval walk --set shove", "NAME=VALUE"),
    ],
)
def test_a_wrong_option(arguments, message, refusal):
    assert message in refusal(*arguments.split())


def test_options_mean_the_same_as_flags_and_as_launch_arguments():
    options = Options("wheeled", policy=("a b.onnx", "-c.yaml"), viewer=True, real_time_factor=0.5)
    assert Options.from_values(vars(parser().parse_args(["up", *options.as_flags()]))) == options
    as_text = {"configuration": "wheeled", "policy": "a b.onnx,-c.yaml", "viewer": "True"}
    assert Options.from_values(as_text | {"real_time_factor": "0.5"}) == options


def test_a_reader_that_has_gone_gets_no_traceback():
    reading, writing = os.pipe()
    os.close(reading)
    command = [sys.executable, "-m", "atlas_bringup.cli", "up", "test_stand", "--check"]
    result = subprocess.run(command, stdout=writing, stderr=subprocess.PIPE, check=False)
    os.close(writing)
    assert (result.returncode, result.stderr) == (141, b"")


def test_an_overlay_never_replaces_a_file_that_its_robot_extends(tmp_path):
    from atlas_learn.identify.overlay import write_overlay

    (fit := tmp_path / "identified.yaml").write_text("extends: test_stand")
    (mine := tmp_path / "mine.yaml").write_text("extends: identified.yaml")
    with pytest.raises(AtlasError, match="which it extends"):
        write_overlay(fit, Robot(mine), None, None)
    assert fit.read_text() == "extends: test_stand"


def test_an_import_does_not_pass_over_an_original_that_has_its_output_name(tmp_path):
    for name in ("policy.onnx", "model_500.onnx"):
        (tmp_path / name).write_bytes(b"an export")
    with pytest.raises(AtlasError, match="several ONNX files"):
        find_graph(tmp_path, tmp_path / "policy.onnx")


def test_zero_steps_of_an_lbm_are_not_taken_for_the_default(refusal):
    assert "--steps must be at least 1" in refusal("train", "lbm", "--data", "d", "--steps", 0)
