"""A reference that comes as a stream, and the terms that observe it."""

import json
from dataclasses import replace

import numpy as np
import pytest
from graphs import linear_policy, neck_contract
from trackers import chunk, striding, tracker_contract
from transforms3d.euler import euler2mat, euler2quat

from atlas_bringup.cli import main
from atlas_core.errors import AtlasError
from atlas_core.msgs import topics
from atlas_core.msgs.types import POSITION, ImuSample, JointState
from atlas_core.robot import Robot
from atlas_core.rotations import rotate_about_z
from atlas_data.flight_log.reader import decode
from atlas_data.flight_log.tap import Tap
from atlas_policy.contract import Contract
from atlas_policy.policy import Policy
from atlas_policy.stopping import standing_pose
from atlas_policy.stream import ReferenceStream

TIMES, HEIGHT = np.arange(91) / 30, 0.95


@pytest.fixture
def stream(biped):
    contract = tracker_contract(biped, [{"term": "reference_height", "steps": [10]}])
    return ReferenceStream(Contract(**contract), biped, HEIGHT)


def follow(stream, steps):
    return np.array([stream.window(step)[1] for step in steps])


def step(policy, robot, count, orientation=(1.0, 0, 0, 0), spin=(0.0, 0, 0), joints=None):
    position, velocity = (robot.home, 0 * robot.home) if joints is None else joints
    state = JointState(count / 50, robot.joints, position, velocity, velocity)
    imu = ImuSample(0, "", np.array(orientation), np.array(spin), np.zeros(3))
    return policy.step(state, imu, np.zeros(3), (np.zeros(3), 0), reset=count == 0)


def test_a_window_shows_future_frames_in_the_references_own_frame(biped, tmp_path):
    observations = [
        {"term": "reference_joint_position", "steps": [12, 0], "select": [0, len(biped.joints)]},
        {"term": "reference_linear_velocity"},
        {"term": "reference_orientation", "select": [0]},
        {"term": "reference_joint_position", "select": [0], "history": 2, "delay": 3},
    ]
    weights = np.zeros((8, len(biped.joints)))
    contract = tracker_contract(biped, observations)
    policy = Policy(linear_policy(tmp_path / "p.onnx", weights, contract), biped)
    facing = euler2quat(0, 0, -2.0)
    step(policy, biped, 0, facing)
    policy.stream.take(chunk(1e9 + TIMES, striding(biped, TIMES), biped.joints))
    for count in range(1, 90):
        step(policy, biped, count, facing)
    time = float(policy.stream.status().values["time"])
    ahead, now, *past = striding(biped, time + np.array([12, 0, -4, -3]) / 50)[:, 7]
    assert policy.observation == pytest.approx([ahead, now, 1.5, 0, 0, 1, *past], abs=0.004)


@pytest.mark.parametrize("cause", ["late", "jump", "skip", "halt"])
def test_a_broken_stream_walks_to_a_stand_and_is_not_taken_up_again(biped, stream, cause):
    stream.take(chunk(TIMES, striding(biped, TIMES), biped.joints))
    poses, later = follow(stream, range(130)), 3.03 + TIMES
    if cause == "jump":
        stream.take(chunk(later, striding(biped, later + 1), biped.joints))
    elif cause == "skip":
        stream.take(chunk(later + 1, striding(biped, later), biped.joints))
    elif cause == "halt":
        stream.halt()
    poses = np.vstack([poses, follow(stream, range(130, 300))])
    status = stream.status()
    assert status.values["state"] == "standing"
    assert cause.replace("halt", "stopped") in status.values["reason"]
    assert poses[-1, 2:] == pytest.approx(standing_pose(biped, HEIGHT)[2:], abs=1e-6)
    speeds = 50 * np.diff(poses[100:], axis=0)
    assert np.abs(50 * np.diff(speeds[:, 0])).max() < 2.1  # m/s²
    assert np.abs(speeds[:, 7:]).max() < 2.7  # rad/s, as in the gait
    braking = (speeds[:, 0] > 0.2) & (speeds[:, 0] < 1.4)
    assert speeds[braking, 7].min() < -0.3 < 0.3 < speeds[braking, 7].max()  # it still steps

    stream.take(chunk(later + 5, striding(biped, later), biped.joints))
    assert not stream.is_moving
    stream.take(chunk(TIMES, striding(biped, TIMES), biped.joints, name="b"))
    again = follow(stream, range(300, 400))
    assert np.abs(np.diff(np.vstack([poses[-1], again]), axis=0)).max() < 0.07
    assert again[-1, 0] > poses[-1, 0] + 1


def test_single_frames_overlaps_and_flipped_quaternions_give_the_same_reference(biped, stream):
    poses = striding(biped, TIMES)
    stream.take(chunk(TIMES, poses, biped.joints))
    whole = follow(stream, range(140))
    stream.reset()
    poses[::2, 3:7] *= -1
    legs = np.r_[:7, 7 + biped.indices(biped.leg_joints)]
    for count, expected in enumerate(whole):
        np.testing.assert_allclose(stream.window(count)[1], expected, atol=1e-6)
        sent = slice(max((newest := count * 30 // 50) - 2, 0), newest + 1)
        stream.take(chunk(TIMES[sent], poses[sent][:, legs], biped.leg_joints))


def changed(column, value):
    def change(sent):
        sent.values[:, column] = value
        return sent

    return change


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (changed(9, np.nan), "not finite"),
        (changed(2, 95), "in metres"),
        (changed(3, 2), "unit quaternions"),
        (changed(10, 45), "left_knee is 4"),
        (changed(slice(3, 7), [0, 1, 0, 0]), "upright"),
        (lambda it: replace(it, times=it.times[::-1]), "do not rise"),
        (lambda it: replace(it, names=(*it.names[:-1], "tail")), "unknown joint 'tail'"),
        (lambda it: replace(it, names=it.names[1:], values=it.values[:, 1:]), "base/trans_x"),
        (lambda it: replace(it, times=np.arange(251.0)), "over 250 frames"),
    ],
)
def test_a_wrong_message_moves_nothing_and_says_why(biped, stream, spoil, reason):
    stream.take(spoil(chunk(TIMES, striding(biped, TIMES), biped.joints)))
    assert reason in stream.status().message
    assert np.abs(follow(stream, range(100)) - standing_pose(biped, HEIGHT)).max() < 1e-9


def test_a_chunk_survives_the_wire(biped):
    tap, sent = Tap(lambda: 0), chunk(5 + TIMES, striding(biped, TIMES), biped.joints)
    tap.listeners["reference"](sent)
    heard = decode(topics.REFERENCE, tap.take()[0])
    assert (heard.stream, heard.names) == (sent.stream, sent.names)
    np.testing.assert_allclose(np.c_[heard.times, heard.values], np.c_[sent.times, sent.values])


def test_only_a_reference_has_future_steps(biped, tmp_path):
    contract = neck_contract(observations=[{"term": "joint_position", "steps": [1]}])
    with pytest.raises(AtlasError, match="'steps' is for the terms of a reference"):
        Policy(linear_policy(tmp_path / "p.onnx", np.eye(2), contract), biped)


def test_twist2_is_given_the_input_that_its_own_server_builds(outside_data, tmp_path, capsys):
    """The reference, then the robot; ten such frames before this one; and the reference again."""
    model = outside_data / "robots/g1/g1_29dof_rev_1_0.urdf"
    (file := tmp_path / "g1.yaml").write_text(f"extends: unitree_g1\nmodel: {model}")
    source, path = outside_data / "policies/twist2_g1", tmp_path / "twist2.onnx"
    assert main(["import", str(source), "--robot", str(file), "-o", str(path), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["format"] == "twist2"
    robot, rng, frames = Robot(str(file)), np.random.default_rng(0), []
    policy = Policy(path, robot)
    assert policy.joints == robot.joints
    defaults, action = np.array([joint.default for joint in policy.contract.joints]), np.zeros(29)
    axes, times = euler2mat(0.1, 0.2, 0), np.arange(100) / 50

    def angles(time):
        return robot.home + 0.1 * np.asarray(time)[..., None]

    way = np.c_[np.sin(times / 2), 1 - np.cos(times / 2), 0.7 + 0 * times]  # 0.5 m/s and rad/s
    turns = rotate_about_z(np.tile(euler2quat(0.1, 0.2, 0), (100, 1)), times / 2)
    for count in range(70):
        (roll, pitch, yaw), spin = rng.uniform(-0.3, 0.3, (2, 3))
        position, velocity = robot.home + rng.uniform(-0.1, 0.1, 29), rng.normal(size=29)
        setpoint = step(
            policy, robot, count, euler2quat(roll, pitch, yaw), spin, (position, velocity)
        )
        policy.stream.take(chunk(times, np.c_[way, turns, angles(times)], robot.joints))
        time = float(policy.stream.status().values["time"]) + 0.02
        reference = np.r_[0.5 * axes[0, :2], 0.7, 0.1, 0.2, 0.5 * axes[2, 2], angles(time)]
        velocity[[4, 5, 10, 11]] = 0
        own = np.r_[spin / 4, roll, pitch, position - defaults, velocity / 20, action]
        frames.append(np.r_[reference, own])
        action = (setpoint[POSITION] - defaults) / 0.5
    expected = np.concatenate([frames[-1], *frames[-11:-1], reference])
    np.testing.assert_allclose(policy.observation, expected, atol=1e-3)
