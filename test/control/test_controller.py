"""Operating the whole stack in lockstep."""

from dataclasses import replace

import numpy as np
import pytest
from graphs import linear_policy, neck_contract
from hypothesis import given, settings
from hypothesis import strategies as st
from task_runs import place

from atlas_core.msgs import topics
from atlas_core.msgs.plant_port import is_passive
from atlas_core.msgs.types import KD, KP, POSITION, TORQUE, VELOCITY, JointValues
from atlas_core.robot.end_stops import MARGIN
from atlas_policy.library import SHIPPED
from atlas_stack.lockstep import Lockstep
from atlas_stack.options import Options
from atlas_stack.stack import Stack


def start(run, behavior):
    return run.bus.call(topics.start_service(behavior))


def outcome(run):
    return run.bus.latest[topics.BEHAVIOR_STATUS.name]


def aim(run, **targets):
    values = JointValues(0.0, tuple(targets), np.array(list(targets.values())))
    run.bus.publisher(topics.JOINT_TARGETS)(values)


def angle(run, joint):
    return run.plant.position[run.plant.robot.joints.index(joint)]


def test_the_robot_is_let_go_only_once_a_policy_has_it(biped_stack):
    run = Lockstep(biped_stack)
    run.run(0.5)
    assert (run.mode, run.plant.supported) == ("hold", True)
    run.start("walk")
    run.run(0.1)
    assert (run.mode, run.plant.supported) == ("walk", False)
    assert run.controller.controller.arbiter.owners == {"legs": "policy"}
    assert "topple" in start(run, "hold").message

    run.bus.call(topics.SIM_RESET)
    run.run(0.1)
    assert (run.mode, run.plant.supported) == ("hold", True)
    assert start(run, "walk").success


def test_stop_returns_to_balancing_and_ignores_cmd_vel(biped_stack):
    run = Lockstep(biped_stack)
    run.start("walk")
    run.run(0.5)
    run.bus.call(topics.STOP)
    for _ in range(15):
        run.bus.publisher(topics.VELOCITY_COMMAND)(np.array([1.0, 0, 0]))
        run.run(0.1)
    assert (run.mode, outcome(run).message) == ("balance", "succeeded: stopped")
    assert np.linalg.norm(run.plant.true_odometry().position[:2]) < 0.1


@pytest.mark.parametrize("mode", ["hold", "balance", "walk", "park", "settle"])
def test_an_estop_reaches_the_actuators_within_two_ticks(mode, biped_stack):
    run = Lockstep(biped_stack)
    if mode in ("balance", "walk", "park"):
        run.start("balance" if mode == "balance" else "walk")
        run.run(0.1)
    if mode in ("park", "settle"):
        run.start("park")
        run.run(0.1)
    assert run.mode == mode
    assert not is_passive(run.plant.applied)
    run.bus.call(topics.ESTOP)
    run.step()
    assert is_passive(run.bus.latest[topics.JOINT_COMMAND.name].setpoint)
    run.step()  # the drives have it now, and their own latency follows
    run.run(run.plant.robot.file.latency)
    assert is_passive(run.plant.applied)
    assert run.plant.applied[KD].all()


def test_parking_ends_low_and_passive_without_a_hard_landing(biped_stack):
    run = Lockstep(biped_stack)
    run.start("walk")
    run.run(1.0)
    run.start("park")
    head_heights = []
    for _ in range(450):
        run.run(0.02)
        head_heights.append(run.plant.data.body("head").xpos[2])
    assert (run.mode, outcome(run).message) == ("passive", "succeeded: parked")
    assert run.plant.true_odometry().position[2] < 0.5
    assert -np.diff(head_heights).min() / 0.02 < 1.5  # m/s; a topple from standing reaches 5
    assert not run.controller.controller.supervisor.faults


@pytest.mark.parametrize(
    ("topic", "change", "reason"),
    [
        (topics.IMU, lambda s: replace(s, orientation=np.array([0.95, 0.31, 0, 0])), "tilted"),
        (topics.IMU, lambda s: replace(s, acceleration=s.acceleration + 40), "speed"),
        (topics.IMU, lambda _: None, "no IMU"),
        (topics.JOINT_STATES, lambda _: None, "no joint states"),
        (topics.JOINT_STATES, lambda s: replace(s, position=s.position + 0.6), "home pose"),
        (topics.TEMPERATURES, lambda t: replace(t, values=t.values + 80), "too hot"),
        (topics.OFFERS["policy"], lambda _: None, "policy node has no warm model"),
        (topics.OFFERS["standby"], lambda _: None, "standby node has no warm model"),
    ],
)
def test_a_refusal_names_the_entry_condition(topic, change, reason, biped_stack):
    run = Lockstep(biped_stack)
    run.bus.call(topics.ESTOP)
    run.step()
    run.bus.call(topics.RESET)
    run.bus.filters[topic.name] = change
    run.run(0.15)
    reply = start(run, "walk")
    assert not reply.success
    assert reason in reply.message
    assert run.mode == "passive"


def stack_with(tmp_path, record):
    path = tmp_path / "mine.yaml"
    path.write_text(f"version: 1\nname: mine\npolicy: {SHIPPED / 'walk.onnx'}\n{record}")
    return Stack(Options(policy=(str(path),)))


def test_a_behavior_for_another_configuration_is_refused(tmp_path):
    run = Lockstep(stack_with(tmp_path, "entry: {configurations: [wheeled]}"))
    assert "needs the configuration wheeled" in start(run, "mine").message


@pytest.mark.parametrize(("record", "after"), [("", "balance"), ("successor: walk", "walk")])
def test_a_timed_behavior_hands_on_when_it_ends(record, after, tmp_path):
    run = Lockstep(stack_with(tmp_path, f"duration: 0.5\n{record}"))
    run.start("mine")
    run.run(0.4)
    assert run.mode == "mine"
    run.run(1.0)
    assert run.mode == after
    assert not run.controller.controller.supervisor.faults
    assert run.truth.tilt < 0.2


def test_a_policy_without_the_legs_leaves_them_to_the_support_or_the_standby(tmp_path):
    path = linear_policy(tmp_path / "nod.onnx", np.zeros((2, 2)), neck_contract())
    run = Lockstep(Stack(Options(policy=(str(path),))))
    arbiter = run.controller.controller.arbiter
    for behavior, owners, supported in [
        ("nod", {"neck": "policy"}, True),
        ("balance", {"legs": "policy"}, False),
        ("nod", {"neck": "policy", "legs": "standby"}, False),
    ]:
        run.start(behavior)
        run.run(0.4)
        assert (run.mode, arbiter.owners, run.plant.supported) == (behavior, owners, supported)


def test_a_standby_that_has_the_legs_keeps_its_own_gait_clock(tmp_path):
    path = linear_policy(tmp_path / "nod.onnx", np.zeros((2, 2)), neck_contract())
    run = Lockstep(stack := Stack(Options(policy=(str(path),))))
    run.start("balance")
    run.run(0.4)
    began = run.time
    run.start("nod")
    run.run(0.4)
    assert stack.loaded[topics.STANDBY][0].policy.started == pytest.approx(began, abs=0.05)


def test_joint_targets_move_what_the_policy_leaves_free_at_a_limited_speed(biped_stack):
    run = Lockstep(biped_stack)
    run.start("walk")
    aim(run, left_elbow=-9.0, left_knee=2.0)
    run.run(0.5)
    assert angle(run, "left_elbow") == pytest.approx(-0.5 - 0.5 * 1.5, abs=0.12)
    run.run(1.5)
    assert angle(run, "left_elbow") == pytest.approx(-2.5 + MARGIN, abs=0.05)
    assert angle(run, "left_knee") < 1.0


@pytest.mark.parametrize(
    ("targets", "complaint"),
    [
        ({"neck_yaw": 1.0, "nek_pitch": 1.0}, "neck_pitch"),
        ({"neck_yaw": 1.0, "neck_pitch": np.nan}, "finite"),
    ],
)
def test_bad_joint_targets_move_nothing_and_are_reported(targets, complaint):
    run = Lockstep(Stack(Options("test_stand")))
    aim(run, **targets)
    run.run(0.3)
    assert abs(angle(run, "neck_yaw")) < 0.01
    assert complaint in run.controller.status().values["joint_targets"]


def test_hold_takes_a_joint_without_end_stops_home_by_the_nearer_way():
    run = Lockstep(Stack(Options("test_stand")))
    aim(run, neck_yaw=6.0)
    run.run(4.3)
    run.start("hold")
    run.run(1.0)
    assert angle(run, "neck_yaw") == pytest.approx(2 * np.pi, abs=0.02)
    assert outcome(run).values["state"] == "succeeded"


def test_the_estimate_follows_the_true_velocity_and_height(biped_stack):
    run, errors = Lockstep(biped_stack), []
    run.start("walk")
    for _ in range(300):
        run.bus.publisher(topics.VELOCITY_COMMAND)(np.array([0.8, 0.2, 0.8]))  # past half a turn
        run.run(0.02)
        estimate, true = (run.bus.latest[t.name] for t in (topics.ODOMETRY, topics.TRUE_ODOMETRY))
        errors.append(
            [
                *(estimate.linear_velocity - true.linear_velocity),
                estimate.position[2] - true.position[2],
            ]
        )
    assert np.sqrt(np.mean(np.square(errors), axis=0)).max() < 0.065  # most at landings
    assert np.linalg.norm(estimate.position - true.position) < 0.25


WILD = st.one_of(st.floats(-3, 3), st.floats(), st.sampled_from([1e30, -1e300, 50.0]))
SERVICES = [topics.STOP, topics.ESTOP, topics.RESET, topics.SIM_RESET]
SERVICES += [topics.start_service(name) for name in ("hold", "balance", "walk", "walk", "park")]
SERVICES += [topics.start_service(name) for name in ("whole_body", "walk_and_reach")]
EVENTS = st.one_of(
    st.tuples(st.just("call"), st.sampled_from(SERVICES)),
    st.tuples(st.just("call"), st.sampled_from(SERVICES)),
    st.tuples(st.sampled_from(["freeze", "thaw"]), st.sampled_from(["policy", "standby", "sim"])),
    st.tuples(st.sampled_from(["freeze", "thaw", "restart"]), st.just("controller")),
    st.tuples(st.sampled_from(["velocity", "height", "target", "state", "imu", "stamp"]), WILD),
    st.tuples(st.just("pose"), st.tuples(st.sampled_from(list(topics.POSE_TARGETS)), WILD, WILD)),
    st.tuples(
        st.just("offer"), st.tuples(st.sampled_from(["policy", "standby"]), st.integers(0, 4), WILD)
    ),
)


def happen(run, kind, detail):
    def changed(values, index, value):
        values = values.copy()
        values[index] = value
        return values

    filters = run.bus.filters
    filters.clear()
    if kind == "call":
        run.bus.call(detail)
    elif kind in ("freeze", "thaw"):
        (run.frozen.add if kind == "freeze" else run.frozen.discard)(detail)
    elif kind == "restart":
        run.restart(detail)
    elif kind == "velocity":
        run.bus.publisher(topics.VELOCITY_COMMAND)(np.full(3, detail))
    elif kind == "height":
        run.bus.publisher(topics.HEIGHT_COMMAND)(detail)
    elif kind == "target":
        aim(run, waist_yaw=detail, left_elbow=detail, left_thumb_base=detail)
    elif kind == "pose":
        part, far, turn = detail
        place(run, part, (far, 0.2, abs(far)), (turn, 0, 0, 0.5), "heading")
    elif kind == "state":
        filters["joint_states"] = lambda s: replace(s, position=changed(s.position, 3, detail))
    elif kind == "stamp":
        filters["joint_states"] = lambda s: replace(
            s, stamp=s.stamp + np.nan_to_num(detail) % 7 - 3
        )
    elif kind == "imu":
        filters["imu"] = lambda s: replace(s, angular_velocity=np.full(3, detail))
    else:
        source, row, value = detail
        filters[f"offers/{source}"] = lambda o: replace(o, setpoint=changed(o.setpoint, row, value))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@settings(max_examples=60)
@given(
    st.sampled_from([None, "walk", "whole_body", "walk_and_reach"]),
    st.booleans(),
    st.lists(st.tuples(EVENTS, st.integers(1, 40)), min_size=8, max_size=25),
)
def test_no_sequence_of_events_gives_a_bad_command_or_leaves_an_estop(
    biped_stack, first, dead, events
):
    run, robot, estopped = Lockstep(biped_stack), biped_stack.robot, set()  # the nodes that heard
    sent, step, was_estopped = [run.plant.applied], run.plant.step, False
    run.plant.step = lambda setpoint: sent.append(setpoint) or step(setpoint)
    commands = run.bus.reader(topics.JOINT_COMMAND)
    if first:
        run.start(first)
        run.run(0.05)
    if dead:
        run.frozen.add("controller")
        run.run(0.15)
    was_lost = dead
    while commands():
        pass
    for (kind, detail), ticks in events:
        happen(run, kind, detail)
        listening = {"controller", "sim"} - run.frozen
        if detail == topics.ESTOP:
            estopped, was_estopped = estopped | listening, True
        elif detail == topics.RESET and "controller" in listening:
            estopped.clear()
            was_estopped &= was_lost  # the plant may hold an e-stop of which it has yet to tell
        elif kind == "restart":
            estopped.discard("controller")
        was_lost |= kind == "restart" or len(listening) < 2
        for _ in range(ticks):
            run.step()
            assert np.isfinite(sent[-1]).all()
            assert run.controller.is_estopped or "controller" not in estopped
            assert was_estopped or not run.controller.is_estopped
            if (
                "sim" in estopped
                and "sim" in listening
                and not run.bus.latest["joint_states"].cradled
            ):
                assert is_passive(sent[-1])
            if (command := commands()) is None:
                continue
            setpoint, state = command.setpoint, run.controller.controller.sensors.state
            assert np.isfinite(setpoint).all()
            assert setpoint[KP:].min() >= 0
            assert is_passive(setpoint) or "controller" not in estopped
            torque = (
                setpoint[KP] * (setpoint[POSITION] - state.position)
                + setpoint[KD] * (setpoint[VELOCITY] - state.velocity)
                + setpoint[TORQUE]
            )
            assert (np.abs(torque) <= robot.peak_torque + 1e-3).all()
