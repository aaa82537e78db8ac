import math
from dataclasses import replace

import numpy as np
import pytest
from graphs import linear_policy, neck_contract

from atlas_core.errors import AtlasError
from atlas_core.msgs import topics
from atlas_core.msgs.types import KD, KP, POSITION, ImuSample, JointState
from atlas_policy.commands import CommandInput
from atlas_policy.contract import Commands
from atlas_policy.policy import Policy
from atlas_policy.terms import TERMS
from atlas_stack.lockstep import LocalBus, Lockstep
from atlas_stack.options import Options
from atlas_stack.stack import Stack


def step(policy, robot, **angles):
    zero = np.zeros(3)
    state = JointState(0.0, robot.joints, robot.posed(angles), np.zeros(45), np.zeros(45))
    imu = ImuSample(0.0, "imu", np.array([1.0, 0, 0, 0]), zero, zero)
    return policy.step(state, imu, zero, (zero, 0.0), reset=True)


def test_outputs_and_gains_follow_the_contracts_order_not_the_robots(biped, tmp_path):
    policy = Policy(linear_policy(tmp_path / "p.onnx", np.eye(2), neck_contract()), biped)
    setpoint = step(policy, biped, neck_pitch=0.5, neck_yaw=-0.2)
    assert policy.joints == ("neck_pitch", "neck_yaw")
    np.testing.assert_allclose(
        setpoint[[POSITION, KP, KD]], [[0.3, -0.1], [40, 50], [2, 3]], atol=1e-6
    )


def test_the_tenth_turn_is_like_the_first(biped, tmp_path):
    policy = Policy(linear_policy(tmp_path / "p.onnx", np.eye(2), neck_contract()), biped)
    first, tenth = (
        step(policy, biped, neck_yaw=0.4 + turns * math.tau)[POSITION, 1] for turns in (0, 10)
    )
    assert tenth - first == pytest.approx(10 * math.tau, abs=1e-4)


def test_clipping_does_not_hide_an_infinite_output(biped, tmp_path):
    policy = Policy(linear_policy(tmp_path / "p.onnx", np.eye(2), neck_contract(), np.inf), biped)
    assert np.isnan(step(policy, biped)[POSITION]).all()


def test_a_new_term_is_given_the_senses_that_it_reads(biped, tmp_path, monkeypatch):
    def load(read):
        monkeypatch.setitem(TERMS, "new", lambda _: read)
        contract = neck_contract(observations=[{"term": "new"}])
        return Policy(linear_policy(tmp_path / "p.onnx", np.eye(2), contract), biped)

    assert not load(lambda senses: senses.gravity[..., :2]).needs_estimate
    assert load(lambda senses: senses.linear_velocity[..., :2]).needs_estimate
    assert load(lambda senses: -senses.lift_phase).lifts
    facing = load(lambda senses: senses.start_direction[..., :2])
    np.testing.assert_allclose(facing.observation, [1, 0], atol=1e-6)
    with pytest.raises(AtlasError, match="needs a reference motion"):
        load(lambda senses: senses.reference_offset[..., :2])


def test_each_loaded_policy_runs_at_its_own_rate(tmp_path):
    rates = {"slow": 10, "odd": 30, "fast": 500}
    files = [
        linear_policy(tmp_path / f"{name}.onnx", np.zeros((2, 2)), neck_contract(rate=rate), 0.4)
        for name, rate in rates.items()
    ]
    run = Lockstep(Stack(Options("test_stand", policy=tuple(map(str, files)))))
    offers = []
    run.bus.filters["offers/policy"] = lambda offer: offers.append(offer) or offer
    for name, rate in rates.items():
        run.start(name)
        run.run(0.5)
        offers.clear()
        run.run(1.0)
        assert run.mode == name
        assert len(offers) == pytest.approx(rate, abs=1)
    assert run.plant.position[run.plant.robot.joints.index("neck_yaw")] == pytest.approx(
        0.2, abs=0.02
    )


RANGES = Commands(forward=(-1, 1.4), sideways=(-0.5, 0.5), turn=(-1, 1), height=(0.6, 0.95))


@pytest.mark.parametrize("topic", [topics.VELOCITY_COMMAND, topics.STAMPED_VELOCITY_COMMAND])
def test_a_velocity_is_clamped_and_lapses_after_half_a_second(topic, biped):
    bus = LocalBus()
    commands, send = CommandInput(topics.POLICY, biped, bus), bus.publisher(topic)
    send(np.array([9.0, -9.0, 0.3]))
    commands.listen(10.0, obey=True)
    assert commands.velocity(10.49, RANGES).tolist() == [1.4, -0.5, 0.3]
    assert not commands.velocity(10.5, RANGES).any()
    send(np.array([1.0, np.nan, 0]))
    commands.listen(10.1, obey=True)
    assert not commands.velocity(10.1, RANGES).any()


def test_a_height_is_clamped_and_approached_slowly(biped):
    bus = LocalBus()
    commands = CommandInput(topics.POLICY, biped, bus)
    bus.publisher(topics.HEIGHT_COMMAND)(0.0)
    commands.listen(0.0, obey=True)
    assert [commands.next_height(0.5, RANGES) for _ in range(3)] == pytest.approx([0.75, 0.6, 0.6])


def test_a_robot_that_has_walked_downhill_does_not_crouch_after_whole_body_control():
    run = Lockstep(Stack(Options("biped")))
    run.bus.filters[topics.ODOMETRY.name] = lambda estimate: replace(
        estimate, position=estimate.position - [0, 0, 0.4]
    )
    run.start("balance")
    run.run(1.5)
    height = run.truth.base.position[2]
    run.start("whole_body")
    run.run(0.5)
    run.call(topics.STOP)
    run.run(0.6)
    assert run.mode == "balance"
    assert run.truth.base.position[2] == pytest.approx(height, abs=0.03)


def test_a_policy_without_a_height_leaves_the_next_one_standing_tall(biped):
    commands = CommandInput(topics.POLICY, biped, LocalBus())
    commands.next_height(0.02, Commands())
    assert commands.next_height(0.02, RANGES) == RANGES.height[1]
