"""Replaying logs of lockstep runs."""

import json

import numpy as np
import pytest
from flight_logs import EPOCH, described, tapped, write_log

from atlas_bringup.cli import main
from atlas_core.msgs import topics

OFFERS = topics.OFFERS[topics.POLICY].name


@pytest.fixture(scope="module")
def entries(biped_stack):
    """A walk whose velocity times out, then a stop."""
    run, entries = tapped(biped_stack)
    drive = run.bus.publisher(topics.VELOCITY_COMMAND)
    run.run(0.1)
    run.start("walk")
    run.bus.publisher(topics.HEIGHT_COMMAND)(0.8)
    for _ in range(8):
        run.run(0.046)
        drive(np.array([0.3, 0.0, 0.2]))
    run.run(0.7)
    run.bus.call(topics.STOP)
    run.run(0.1)
    return entries


@pytest.fixture(scope="module")
def way_out(biped_stack):
    """A lift that is stopped, and played backwards."""
    run, entries = tapped(biped_stack)
    run.start("balance")
    run.run(0.206)
    run.start("fridge")
    run.run(0.304)
    run.bus.call(topics.STOP)
    run.run(0.4)
    return entries


@pytest.fixture
def replay(biped_stack, tmp_path, capsys):
    def run(entries, *arguments, run=None):
        folder = write_log(tmp_path, entries, run or described(biped_stack), segment_bytes=300_000)
        failed = main(["log", "replay", str(folder), "--json", *map(str, arguments)])
        output, error = capsys.readouterr()
        return error.splitlines()[-1] if failed else json.loads(output)

    return run


@pytest.fixture
def altered(biped_stack, tmp_path):
    """Writes the shipped policy with a changed contract."""

    def write(name="candidate", rate=None, **knee):
        policy = biped_stack.loaded[topics.POLICY][0].policy
        contract = policy.contract.model_dump(exclude_none=True) | {"graph": str(policy.path)}
        contract["rate"] = rate or contract["rate"]
        contract["joints"][policy.joints.index("left_knee")].update(knee)
        (path := tmp_path / f"{name}.yaml").write_text(json.dumps(contract))
        return path

    return write


def seconds(entry):
    return (entry.sent - EPOCH) / 1e9


def as_sent(entries):
    """Without the nodes' record of the commands that they took, as 0.1.0 logged a run."""
    return [entry for entry in entries if not entry.topic.startswith("inputs/")]


@pytest.mark.parametrize("node", ["policy", "standby"])
def test_a_policy_agrees_with_its_own_log(entries, replay, node):
    found = replay(entries, "--node", node)
    assert (found["agrees"], found["first"], found["skipped"]) == (True, None, 0)
    assert found["compared"] > 50


def test_weights_that_have_changed_since_are_named(entries, biped_stack, altered, tmp_path, capsys):
    run = described(biped_stack)
    run.options["policy"] = [str(altered("walk", scale=3.0))]
    assert main(["log", "replay", str(write_log(tmp_path, entries, run))]) == 0
    assert "the weights differ" in capsys.readouterr().out


def test_another_policy_differs_where_it_was_changed(entries, replay, altered):
    found = replay(entries, "--policy", altered(scale=3.0))
    assert not found["agrees"]
    assert found["first"]["joint"] == found["worst"]["joint"] == "left_knee"
    assert found["first"]["time"] == pytest.approx(0.12, abs=0.05)
    assert found["worst"]["size"] == found["joints"]["left_knee"] > 1e-3


def test_other_gains_are_a_difference_too(entries, replay, altered):
    found = replay(entries, "--policy", altered(kp=123.0))
    assert (found["agrees"], found["differing"], found["other_gains"]) == (False, 0, ["left_knee"])


def test_a_message_that_came_too_late_for_its_turn_is_found_out(entries, replay):
    """Each velocity is now sent just before the offer that did not see it."""
    moved, offer = [], None
    for entry in as_sent(entries):
        offer = entry if entry.topic == OFFERS else offer
        if entry.topic == topics.VELOCITY_COMMAND.name:
            entry = entry._replace(sent=offer.sent - 1_000_000)
        moved.append(entry)
    assert replay(moved)["agrees"]


@pytest.mark.parametrize("topic", ["joint_states", "imu", OFFERS])
def test_a_hole_in_the_log_is_not_blamed_on_the_policy(entries, replay, topic):
    found = replay([e for e in entries if not (e.topic == topic and 0.4 < seconds(e) < 0.45)])
    assert found["agrees"]
    assert found["compared"] > 5


def test_a_doubt_about_one_input_is_settled_however_many_others_are_in_doubt(entries, replay):
    """One IMU sample seems late, and 20 repeats of the velocity come just before it."""
    offer = next(e for e in entries if e.topic == OFFERS and seconds(e) > 0.3)
    imu, state, velocity = (
        next(e for e in reversed(entries) if e.topic == topic and e.sent < offer.sent)
        for topic in ("imu", "joint_states", "cmd_vel")
    )
    changed = [e._replace(sent=state.sent + 1) if e is imu else e for e in as_sent(entries)]
    place = changed.index(state)
    changed[place:place] = [velocity._replace(sent=state.sent - 1 - n) for n in range(20)]
    found = replay(changed)
    assert (found["agrees"], found["skipped"]) == (True, 0)


@pytest.mark.parametrize("node", topics.OFFERS)
@pytest.mark.parametrize("command", ["cmd_vel", "cmd_height"])
def test_commands_that_the_recorder_missed_are_replayed(entries, replay, node, command):
    found = replay([entry for entry in entries if entry.topic != command], "--node", node)
    assert (found["agrees"], found["skipped"]) == (True, 0)


def test_a_command_that_only_the_recorder_heard_is_not_replayed(entries, replay):
    before = next(entry for entry in entries if seconds(entry) > 1.1)
    velocity = next(entry for entry in entries if entry.topic == "cmd_vel")
    stray = velocity._replace(sent=before.sent - 1, received=before.received - 1)
    log = sorted([*entries, stray])
    assert replay(log)["agrees"]
    assert not replay(as_sent(log))["agrees"]


def test_without_the_commands_it_differs(entries, replay):
    assert not replay([e for e in entries if not e.topic.endswith("cmd_vel")])["agrees"]


def test_a_logged_policy_that_has_gone_can_be_named_anew(entries, replay, altered, biped_stack):
    run = described(biped_stack)
    run.options["policy"] = ["gone/walk.onnx"]
    assert "walk.onnx: no such file" in replay(entries, run=run)
    assert replay(entries, "--policy", altered("walk"), run=run)["agrees"]


@pytest.mark.parametrize("is_old", [False, True])
def test_a_change_of_gait_replays_as_it_was_logged(biped_stack, replay, monkeypatch, is_old):
    run, entries = tapped(biped_stack)
    with monkeypatch.context() as patch:
        if is_old:  # 0.1.0 started each gait's clock anew
            patch.setattr("atlas_policy.node._have_same_period", lambda *_: False)
        for gait in ("walk", "stairs"):
            run.start(gait)
            run.run(0.3)
    lacking = (topics.BEHAVIOR_CLOCK.name, topics.GAIT_START.name) if is_old else ()
    for node in topics.OFFERS:
        found = replay([entry for entry in entries if entry.topic not in lacking], "--node", node)
        assert (found["agrees"], found["skipped"]) == (True, 0)


def test_what_cannot_be_compared_is_refused(entries, replay, altered):
    assert "runs at 25 Hz" in replay(entries, "--policy", altered(rate=25))
    assert "unknown behavior" in replay(entries, "--policy", altered(), "--behavior", "dance")
    assert "no policy ran" in replay([e for e in entries if seconds(e) < 0.1])


@pytest.mark.parametrize("lacking", ["", topics.BEHAVIOR_CLOCK.name])
def test_a_way_out_replays_also_from_a_log_that_has_only_the_modes(way_out, replay, lacking):
    found = replay([entry for entry in way_out if entry.topic != lacking])
    assert (found["agrees"], found["skipped"]) == (True, 0)
