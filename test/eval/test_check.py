"""`atlas check` passes a sound policy, and fails each fault that users of such stacks report."""

import copy
import json
import os
import time
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import onnx
import pytest
from graphs import linear_policy, neck_contract
from hypothesis import given, settings
from hypothesis import strategies as st
from transforms3d.euler import quat2euler
from transforms3d.quaternions import quat2mat

from atlas_bringup.cli import main
from atlas_core.robot import Robot
from atlas_eval.check.rollout import CommandSegment, Stress
from atlas_eval.check.static_checks import gains
from atlas_eval.check.sweeps import Sweep, margin, search
from atlas_eval.check.tracking_checks import check_commands
from atlas_policy.contract import METADATA_KEY
from atlas_policy.library import SHIPPED
from atlas_policy.policy import Policy
from atlas_sim.perturbations import Perturbations
from atlas_sim.plant import Plant
from atlas_stack.lockstep import Lockstep


@pytest.fixture
def check(capsys, monkeypatch, tmp_path):
    """Runs the checks that are named, in this process, and returns their findings."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0})
    monkeypatch.setattr("atlas_eval.check.run.HEADINGS", (0, 180))
    monkeypatch.setattr("atlas_eval.check.rollout.STEADY_TIME", 0.7)
    monkeypatch.setattr("atlas_eval.check.rollout.STOP_TIME", 0.1)

    def run(policy, only, *options):
        if "-o" not in options:
            monkeypatch.setattr("atlas_bringup.cli.check.find_spec", lambda _: None)
        names = [f"--only={name}" for name in only.split()]
        status = main(["check", str(policy), "--json", "--quick", *names, *map(str, options)])
        result = json.loads(capsys.readouterr().out)
        checks = {name: result["checks"][name] for name in only.split()}
        assert result["passed"] == (status == 0) == ("fail" not in verdicts(checks))
        return checks

    return run


def verdicts(checks):
    return [found["verdict"] for found in checks.values()]


def corrupted_walk(path, corrupt):
    model = onnx.load(SHIPPED / "walk.onnx")
    (entry,) = (entry for entry in model.metadata_props if entry.key == METADATA_KEY)
    corrupt(contract := json.loads(entry.value))
    entry.value = json.dumps(contract)
    onnx.save(model, path)
    return path


def gains_in_actuator_order(contract):
    gains = sorted((joint["kp"], joint["kd"]) for joint in contract["joints"])
    for joint, (kp, kd) in zip(contract["joints"], gains, strict=True):
        joint.update(kp=kp, kd=kd)


def each_joint(change):
    return lambda contract: [joint.update(change(joint)) for joint in contract["joints"]]


def newest_first(count):
    return lambda contract: [o.update(newest_first=True) for o in contract["observations"][:count]]


def gravity_before_gyro(contract):
    contract["observations"][:2] = contract["observations"][1::-1]


def test_the_shipped_walk_passes_and_gets_a_page(check, tmp_path):
    policy = corrupted_walk(tmp_path / "<b>$x^$.onnx", lambda _: None)
    checks = check(policy, "plant gains history commands delay", "-o", "page.html")
    assert set(verdicts(checks)) == {"pass"}
    assert checks["commands"]["spells"]["backward"]["velocity"][0] < -0.3
    page = (tmp_path / "page.html").read_text()
    assert "&lt;b&gt;$x^$.onnx passes" in page
    assert page.count('src="data:image/png') == page.count("src=") == 2


@pytest.mark.parametrize(
    ("corrupt", "name", "words"),
    [
        (gains_in_actuator_order, "gains", "another order"),
        (each_joint(lambda _: {"kp": 1, "kd": -0.0}), "gains", "kp is at most 1"),
        (each_joint(lambda j: {"kp": 40000 / j["kp"]}), "gains", "weak drives"),
        (newest_first(5), "history", "reversed"),
        (newest_first(1), "history", "angular_velocity"),
        (gravity_before_gyro, "commands", "fell"),
        (lambda contract: contract["plant"].update(mass=[30, 40]), "plant", "mass is 9"),
    ],
)
def test_a_fault_in_the_contract_fails(check, tmp_path, corrupt, name, words):
    found = check(corrupted_walk(tmp_path / "p.onnx", corrupt), name)[name]
    assert found["verdict"] == "fail"
    assert words in found["summary"]


@pytest.mark.parametrize(
    ("kp", "kd", "words"), [(2, 40, "swapped"), (1e6, 3000, "so high"), (400, 0.01, "no damping")]
)
def test_absurd_gains_are_named(biped, tmp_path, kp, kd, words):
    contract = neck_contract()
    contract["joints"][0].update(kp=kp, kd=kd)
    policy = Policy(linear_policy(tmp_path / "p.onnx", np.eye(2), contract), biped)
    biped = copy.copy(biped)
    biped.damping = 0 * biped.damping
    assert words in gains(policy, biped).summary


def misread(monkeypatch, change):
    """`change` gives the IMU's sample and the velocity as the policy is to see them."""
    step = Policy.step

    def wrong(self, state, imu, velocity, *rest, **options):
        return step(self, state, *change(imu, velocity), *rest, **options)

    monkeypatch.setattr(Policy, "step", wrong)


def test_a_quaternion_in_the_wrong_order_fails_before_any_sweep(check, monkeypatch):
    misread(monkeypatch, lambda imu, v: (replace(imu, orientation=np.roll(imu.orientation, -1)), v))
    assert verdicts(check("walk", "commands push")) == ["fail", "skip"]


def test_a_gyro_that_is_rotated_again_fails_only_when_it_faces_away(check, monkeypatch):
    def rotated(imu, velocity):
        spin = imu.angular_velocity @ quat2mat(imu.orientation)
        return replace(imu, angular_velocity=spin), velocity

    misread(monkeypatch, rotated)
    assert "when it faces 180°; " in check("walk", "heading")["heading"]["summary"]


def test_a_velocity_in_the_worlds_frame_fails_likewise(check, monkeypatch, g1_playground):
    misread(monkeypatch, lambda imu, velocity: (imu, quat2mat(imu.orientation) @ velocity))
    found = check(
        g1_playground / "joystick.yaml", "heading", "--robot", g1_playground / "robot.yaml"
    )
    assert "when it faces 180°; " in found["heading"]["summary"]


def test_each_stress_reaches_the_robot(biped_stack):
    run = Lockstep(biped_stack)
    model, mass = run.plant.model, run.plant.model.body_mass.sum()
    Stress(delay=20, tilt_error=0.2, velocity_error=0.5, friction=0.3, payload=7, heading=2).apply(
        run
    )
    run.run(0.02)
    assert model.body_mass.sum() - mass == pytest.approx(7)
    assert model.geom("floor").friction[0] == 0.3
    estimate = run.bus.latest["odom"]
    assert quat2euler(estimate.orientation) == pytest.approx((0, 0.2, 2), abs=0.02)
    assert estimate.linear_velocity == pytest.approx((0.5, 0, 0), abs=0.1)
    marked = run.plant.holding_home()
    ticks = next(n for n in range(99) if run.plant.step(marked) or run.plant.applied is marked)
    assert ticks * biped_stack.robot.period == pytest.approx(0.02 + biped_stack.robot.file.latency)


def test_what_is_required_decides(check):
    found = check("walk", "delay", "--require", "delay=300")["delay"]
    assert (found["verdict"], found["passes"], found["fails"]) == ("fail", None, 300)


def test_floor_friction_reaches_a_model_whose_pairs_overrule_the_floor(g1_playground):
    plant = Plant(Robot(g1_playground / "robot.yaml"))
    Perturbations(plant).set_friction(0.123)
    plant.release()
    for _ in range(50):
        plant.step(plant.holding_home())
    assert set(plant.data.contact.friction[:, 0]) == {0.123}


def test_a_slow_policy_fails_and_a_fixed_base_is_not_pushed(check, monkeypatch, tmp_path):
    policy = linear_policy(tmp_path / "p.onnx", np.zeros((2, 2)), neck_contract(rate=500))
    misread(monkeypatch, lambda *senses: time.sleep(0.0011) or senses)
    checks = check(policy, "inference push heading", "--robot", "test_stand")
    assert verdicts(checks) == ["fail", "skip", "skip"]


@settings(max_examples=30)
@given(st.integers(0, 21), st.floats(0.5, 20.5), st.sampled_from([1, -1]))
def test_bisection_brackets_the_true_margin_in_few_trials(limit, required, sign):
    levels, required = tuple(sign * k for k in range(1, 21)), sign * required
    sweep = Sweep("delay", "ms", required, levels, {"": 0})

    def rollout(stress, *_):
        fell = sign * stress.delay > limit
        return SimpleNamespace(failure="toppled" if fell else None, fell=fell)

    by_level = search(SimpleNamespace(run=rollout, short_script=list), sweep, "", 0, quick=False)
    found = margin(sweep, {"": by_level})
    levels = sorted((*levels, required), key=abs)
    assert found.figures["passes"] == next((x for x in levels[::-1] if abs(x) <= limit), None)
    assert found.figures["fails"] == next((x for x in levels if abs(x) > limit), None)
    assert (found.verdict == "pass") == (abs(required) <= limit)
    assert found.summary.startswith("falls") == (found.figures["fails"] is not None)
    assert len(by_level) <= 6


@pytest.mark.parametrize(
    ("asked", "made", "verdict"),
    [
        (0.5, 0.4, "pass"),
        (0.5, 0.3, "warn"),
        (0.2, -0.15, "fail"),
        (0, 1, "fail"),
    ],
)
def test_staying_up_is_not_enough(biped, asked, made, verdict):
    rollout = SimpleNamespace(failure=None, steady_means=[np.array([0, 0, made])], load=np.zeros(1))
    segments = [CommandSegment("turning", 3, np.array([0, 0, asked]))]
    assert check_commands(biped, segments, rollout, commanded=True).verdict == verdict


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--only dealy", "did you mean 'delay'"),
        ("--only push --skip push", "nothing to check"),
        ("--require delay=-1", "--require: delay"),
        ("--require delay=1e12", "--require: delay"),
        ("-o walk.onnx", "must end in .html"),
    ],
)
def test_a_wrong_option(options, message, capsys):
    assert main(["check", "walk", *options.split()]) == 1
    assert message in capsys.readouterr().err


@pytest.mark.parametrize(
    ("command", "velocity", "verdict"),
    [
        ([0, 0, 0.5], [0.01, 0, 0.02], "warn"),
        ([0, 0, 0.5], [0, 0, 1], "fail"),
        ([0, 0, 0.5], [0.45, 0, 0], "fail"),
        ([0.5, 0, 0], [0, 0, 0], "fail"),
    ],
)
def test_only_staying_put_for_a_turn_is_excused(biped, command, velocity, verdict):
    rollout = SimpleNamespace(failure=None, steady_means=[np.array(velocity)], load=np.zeros(1))
    segments = [CommandSegment("moving", 1, np.array(command))]
    assert check_commands(biped, segments, rollout, commanded=True).verdict == verdict
