"""The shipped `drive`, through the whole stack."""

import json

import numpy as np
import pytest

from atlas_bringup.cli import main
from atlas_core.msgs import topics
from atlas_eval.scenarios.walk import MAX_SELF_CONTACT
from atlas_sim.command_ranges import DRIVING
from atlas_stack.lockstep import Lockstep
from atlas_stack.options import Options
from atlas_stack.stack import Stack


@pytest.fixture(scope="module")
def wheeled_stack():
    return Stack(Options("wheeled"))


@pytest.fixture
def run(wheeled_stack):
    run = Lockstep(wheeled_stack)
    run.start("drive")
    return run


def drive(run, velocity, seconds):
    for _ in range(round(seconds / 0.1)):
        run.bus.publisher(topics.VELOCITY_COMMAND)(np.array(velocity, float))
        run.run(0.1)
    return run.truth


def evaluate(capsys, *arguments):
    assert main(["eval", *map(str, arguments), "--trials", "1", "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def test_commands_fill_the_range_and_keep_to_the_sideways_limit():
    rng = np.random.default_rng(0)
    forward, sideways, turn = np.array([DRIVING.sample(rng) for _ in range(2000)]).T
    assert 2.4 < np.abs(forward * turn).max() <= 2.5
    assert min(forward.max(), -forward.min()) > 2.4
    assert not sideways.any()


def test_it_launches(capsys):
    arguments = "--velocity", 2.5, 0, 0, "--set", "duration=4", "--set", "launch=2"
    result = evaluate(capsys, "drive", *arguments)
    assert result["successes"] == 1
    assert result["metrics"]["launch_time"] <= 2.3


def test_it_leans_into_a_turn(run):
    truth = drive(run, [1.8, 0, 1.3], 4)
    assert truth.base_velocity[[0, 2]] == pytest.approx([1.8, 1.3], abs=0.25)
    pelvis = run.plant.data.body("pelvis")
    to_the_left = pelvis.xmat.reshape(3, 3)[:, 1] * [1, 1, 0]
    wheels = np.mean([run.plant.data.body(f"{s}_tyre").xpos for s in ("left", "right")], axis=0)
    assert (run.plant.data.subtree_com[pelvis.id] - wheels) @ to_the_left > 0.08


@pytest.mark.parametrize(
    "commands",
    [
        [([2.5, 0, 0.9], 2.5), ([2.5, 0, -0.9], 1.5)],
        [([2.55, 0, 2.2], 3.5)],
        [([-2.55, 0, 2.2], 2), ([0, 0, 0], 2)],
        [([1, 0, 0], 1.5)],
    ],
)
def test_a_command_within_its_ranges_neither_drops_nor_hurts_it(run, commands):
    for velocity, seconds in commands:
        for _ in range(round(seconds / 0.02)):
            run.send_velocity(np.array(velocity, float))
            run.run(0.02)
            assert not run.truth.has_fallen()
            assert run.truth.hardest_self_contact()[1] < MAX_SELF_CONTACT
    assert run.mode == "drive"


def test_the_standby_brakes_and_balances_when_the_policy_node_freezes(run):
    assert drive(run, [2, 0, 0], 3).base_velocity[0] > 1.7
    run.frozen.add(topics.POLICY)
    truth = drive(run, [2, 0, 0], 4.5)
    assert (run.mode, run.bus.latest[topics.IN_CONTROL.name]) == ("balance", "standby")
    assert np.abs(truth.base_velocity).max() < 0.25
    assert truth.tilt < 0.3


def test_parking_lowers_it_gently(run):
    run.run(0.5)
    run.start("park")
    heights, sinking = [], []
    for _ in range(220):  # it may wait 6 s to be at rest
        run.run(0.05)
        heights.append(run.plant.data.body("head").xpos[2])
        sinking.append(-run.plant.data.qvel[2])
    assert run.mode == "passive"
    assert run.plant.true_odometry().position[2] < 0.45
    assert -np.diff(heights)[np.array(heights[1:]) < 0.3].min(initial=0) / 0.05 < 0.7
    assert max(sinking) < 1.0
    assert not run.controller.controller.supervisor.faults


def test_its_legs_do_not_run_apart_backwards_in_a_crouch(run):
    run.bus.publisher(topics.HEIGHT_COMMAND)(0.0)
    assert drive(run, [-2, 0, 0], 4).base_velocity[0] < -1.6
    hips = run.plant.robot.indices(["left_hip_yaw", "right_hip_yaw"])
    assert np.abs(run.plant.position[hips]).max() < 0.2  # rad; running apart, 0.3 by now


def test_with_a_hot_knee_it_rises_and_slows_down(run):
    run.bus.publisher(topics.HEIGHT_COMMAND)(0.0)
    cool = drive(run, [1.5, 0, 0], 3)
    height, speed = cool.base.position[2], cool.base_velocity[0]
    knee = run.plant.robot.joints.index("left_knee")
    run.plant.data.act[run.plant.model.actuator_actadr[knee]] = 89  # K above the air
    hot = drive(run, [1.5, 0, 0], 3)
    assert hot.base.position[2] > height + 0.15
    assert 0.4 < hot.base_velocity[0] < 0.7 * speed
    assert run.mode == "drive"


def test_the_endurance_scenario_reports(capsys, tmp_path):
    pytest.importorskip("matplotlib")
    report = tmp_path / "endurance.png"
    settings = "minutes=0.13", "ambient_temperature=40", f"report={report}"
    result = evaluate(capsys, "endurance", *(f"--set={setting}" for setting in settings))
    assert 40 < result["metrics"]["peak_temperature"] < 60
    assert result["successes"] == 1
    assert result["metrics"]["mean_power"] > 300
    assert 0.05 < result["metrics"]["leg_coverage"] < 1
    assert report.read_bytes().startswith(b"\x89PNG")
