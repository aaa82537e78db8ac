"""The unitree driver: its bytes, and the stack on the emulated G1 in lockstep."""

import shutil
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from hardware_rig import Rig, Wire, g1_file, robot_file

from atlas_control.faults import FAULTS
from atlas_control.hardware import unitree as driver_module
from atlas_control.hardware import unitree_switcher
from atlas_control.hardware.registry import load_driver
from atlas_control.supervisor import CROUCH_TIME, SINK_TIME, SOFTEN_TIME
from atlas_core.errors import AtlasError
from atlas_core.msgs import topics
from atlas_core.msgs.types import KD, KP, JointValues, Mode
from atlas_core.robot import Robot
from atlas_core.wire import unitree
from atlas_core.wire.unitree import COMMAND_FRAME, STATE_FRAME, Response
from atlas_sim.emulators.unitree import UnitreeEmulator
from atlas_stack.options import Options
from atlas_stack.preflight import preflight
from atlas_stack.stack import Stack

pytest.importorskip("cyclonedds", reason="the extra 'unitree' is not installed")


def test_the_crc_agrees_with_long_division():
    words = np.random.default_rng(0).integers(2**32, size=50, dtype="<u4")
    remainder = 0xFFFFFFFF
    for word in words.tolist():
        remainder ^= word
        for _ in range(32):
            remainder = (remainder << 1) ^ (0x104C11DB7 if remainder >> 31 else 0)
    assert unitree.crc(words.tobytes()) == remainder


def test_messages_have_the_bytes_that_unitrees_sdk_gives_them():
    command = COMMAND_FRAME.blank()
    motors, command["mode_machine"] = command["motor_cmd"], 5
    motors["mode"][0], motors["q"][0], motors["kp"][0], motors["kd"][28] = 1, 0.5, 40, 2
    data = COMMAND_FRAME.encode(command)
    assert (len(data), data[:8].hex(), data[:-5:-1].hex()) == (1000, "000501000000003f", "64a47af3")

    state = STATE_FRAME.blank()
    motors, state["mode_machine"], state["tick"] = state["motor_state"], 5, 1234
    motors["mode"][0], motors["q"][0], motors["temperature"][28] = 1, 0.5, (30, 40)
    state["imu_state"]["quaternion"][0], state["wireless_remote"][3] = 1, 2
    data = STATE_FRAME.encode(state)
    assert (len(data), data[68:76].hex(), data[:-5:-1].hex()) == (
        2088,
        "000001000000003f",
        "4821bcc7",
    )
    with_dirty_padding = data[:10] + b"\xff\xff" + data[12:]
    assert STATE_FRAME.decode(with_dirty_padding)["tick"] == 1234


@pytest.mark.parametrize(
    ("name", "minimal", "complete"),
    [  # from the C++ that is generated in unitree_sdk2 21d0a3b
        ("LowState_", "2f38296b52aa0230b92d378b1e39", "2be9706c9587e8d8afd8bfc6de7b"),
        ("LowCmd_", "6569fc15f0d47aa8600b9e91fbbc", "42b0283aa7e1bb592ec898a0dbed"),
        ("BmsState_", "4b98d809a63f63c7cb31a818506b", "0cdba6862498f554ba927ba18de0"),
        ("Request_", "cba4dc965d393ada76b4de081925", "c47a4429fcbf539486498753c48f"),
        ("Response_", "48c997d379c3e18c530b5f8fe946", "d1c32cc02214901a464a6c51325d"),
    ],
)
def test_types_are_announced_with_the_identifiers_of_unitrees_sdk(name, minimal, complete):
    from atlas_core.wire.unitree_dds import dds_type

    announced = dds_type(name).__idl__.get_type_info()
    hashes = [
        bytes(kind.typeid_with_size.type_id.value).hex()
        for kind in (announced.minimal, announced.complete)
    ]
    assert hashes == [minimal, complete]


@pytest.fixture(scope="module")
def stack(g1_playground, tmp_path_factory):
    robot = g1_file(tmp_path_factory.mktemp("g1"), g1_playground)
    policy = str(g1_playground / "joystick.yaml")
    return Stack(Options(robot=str(robot), policy=(policy,), driver="unitree"))


@pytest.fixture
def rig_for(monkeypatch):
    def make(stack, **options):
        wire = Wire()
        monkeypatch.setattr("atlas_core.wire.unitree_dds.UnitreeLink", lambda *_: wire)
        monkeypatch.setattr(unitree_switcher, "RELEASE_WAIT", 0)
        monkeypatch.setattr(driver_module, "LISTEN_TIME", 0)
        driver = load_driver("unitree", stack.robot, "lo")
        return Rig(stack, driver, UnitreeEmulator(stack.robot, wire), wire, **options)

    return make


@pytest.fixture
def new_rig(stack, rig_for):
    return partial(rig_for, stack)


@pytest.fixture
def holding(new_rig):
    rig = new_rig().bring_up()
    rig.finish("hold")
    assert not damped(rig)
    return rig


def damped(rig):
    setpoint = rig.emulator.setpoint
    return not setpoint[KP].any() and np.allclose(setpoint[KD], rig.robot.kd)


def test_the_days_sequence(holding):
    rig, hoist, plant = holding, holding.emulator.hoist, holding.emulator.plant
    hanging = plant.true_odometry().position[2]
    hoist.lower()
    rig.run(0.7)
    assert plant.true_odometry().position[2] == pytest.approx(hanging - 0.15, abs=0.01)
    rig.start("balance")
    rig.run(0.1)
    hoist.release()
    rig.run(1)
    rig.start("joystick")
    rig.emulator.obey("sticks 0 1 0")
    rig.run(1)
    start = plant.true_odometry().position
    assert np.hypot(*start[:2]) < 0.4  # the dead-man is not held yet
    rig.emulator.obey("press R1")
    rig.run(3)
    assert plant.true_odometry().position[0] - start[0] > 1.2

    rig.emulator.obey("press")
    rig.run(0.5)
    rig.start("park")
    rig.run(CROUCH_TIME - 0.1)
    hoist.lower()  # this policy never stops stepping, so it would topple as it settles
    while rig.supervisor.mode == Mode.PARK:
        rig.run(0.02)
    rig.run(SINK_TIME)
    knee = rig.robot.indices(["left_knee_joint"])
    # The legs push as if they bore the weight, which here hangs on the hoist.
    assert plant.position[knee] == pytest.approx(rig.robot.poses["parked"][knee] - 0.4, abs=0.2)
    rig.run(SOFTEN_TIME + 0.1)
    assert (rig.supervisor.mode, rig.supervisor.faults) == (Mode.PASSIVE, {})
    assert damped(rig)
    assert rig.emulator.refused == 0
    hoist.lift()
    rig.run(0.7)
    assert plant.true_odometry().position[2] == pytest.approx(hanging, abs=0.01)


def test_the_g1_stays_up_through_a_pulled_cable_and_a_killed_controller(holding):
    rig, plant = holding, holding.emulator.plant
    rig.emulator.hoist.lower()
    rig.run(0.7)
    rig.start("joystick")
    rig.run(0.1)
    rig.emulator.hoist.release()
    rig.run(1, (0.8, 0, 0))
    rig.wire.filters[unitree.STATES.name] = lambda _: None
    rig.run(0.1, (0.8, 0, 0))
    rig.wire.filters.clear()
    rig.run(1, (0.8, 0, 0))
    assert (rig.latest(topics.MODE), rig.supervisor.faults) == ("joystick", {})

    rig.bus.frozen.add("controller")  # this policy observes the estimate, which the plant takes on
    rig.run(3, (0.8, 0, 0))
    rig.start_controller("controller-2")
    rig.run(0.2)
    assert rig.bus.call(topics.RESET).message == "cleared controller_lost"
    start = plant.true_odometry().position
    rig.run(1.3, (0.8, 0, 0))
    assert (rig.latest(topics.MODE), start[2] > 0.7) == ("balance", True)
    assert np.linalg.norm(plant.true_odometry().position - start) < 0.33  # it wanders at 0.15 m/s


def test_joints_go_to_their_slots_whatever_the_order(stack, new_rig, g1_playground, tmp_path):
    motors = [None, *reversed(stack.robot.joints)]
    rig = new_rig()
    driver = load_driver("unitree", Robot(g1_file(tmp_path, g1_playground, motors=motors)), "lo")
    driver.connect(rig.wire)
    reading = driver.read(0)
    slots = STATE_FRAME.decode(rig.wire.latest[unitree.STATES.name])["motor_state"]["q"]
    assert (reading.position == slots[29:0:-1]).all()
    driver.take_control()
    driver.write(np.tile(np.arange(1.0, 30), (5, 1)))
    sent = COMMAND_FRAME.decode(rig.wire.latest[unitree.COMMANDS.name])["motor_cmd"]
    assert sent["kp"].tolist() == [0, *range(29, 0, -1), 0, 0, 0, 0, 0]
    assert sent["mode"].tolist() == [0, *[1] * 29, 0, 0, 0, 0, 0]


def test_a_dry_run_sends_not_even_a_request(new_rig):
    rig = new_rig(dry_run=True)
    rig.node.configure()
    rig.run(0.3)
    rig.node.clean_up()
    assert rig.latest(topics.JOINT_STATES)
    assert rig.emulator.received == 0


def test_the_wrong_variant_is_refused(new_rig):
    rig = new_rig()
    rig.emulator.variant = 6
    with pytest.raises(AtlasError, match=r"it is variant 6 .* describes variant 5"):
        rig.node.configure()
    assert rig.emulator.received == 0


def answering(code, text):
    def rewrite(data):
        response = Response.decode(data)
        return Response(response.id, response.api, code, text).encode()

    return rewrite


@pytest.mark.parametrize(
    ("responses", "message"),
    [
        (lambda _: None, "does not answer"),
        (answering(0, '{"name": "ai"}'), "'ai' stays on"),
        (answering(7, '{"name": ""}'), "status 7"),
        (answering(0, "[]"), "does not say"),
    ],
)
def test_no_command_is_sent_until_the_built_in_controller_is_off(new_rig, responses, message):
    rig = new_rig()
    rig.wire.filters[unitree.RESPONSES.name] = responses
    with pytest.raises(AtlasError, match=message):
        rig.bring_up()
    rig.run(0.05)
    assert unitree.COMMANDS.name not in rig.wire.latest


def test_another_commander_is_refused(new_rig):
    rig = new_rig()
    send = rig.wire.publisher(unitree.COMMANDS)
    rig.wire.meanwhile = lambda: (rig.emulator.step(), send(b"theirs"))
    with pytest.raises(AtlasError, match="another program is sending rt/lowcmd"):
        rig.bring_up()


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda data, _: data[:72] + bytes([data[72] ^ 1]) + data[73:], "CRC"),
        (lambda data, _: data[:-4], "2084 bytes"),
        (lambda _, old: old, "stale"),
    ],
)
def test_corrupt_and_stale_states_are_dropped(holding, spoil, cause):
    last, old = holding.latest(topics.JOINT_STATES), holding.wire.latest[unitree.STATES.name]
    holding.wire.filters[unitree.STATES.name] = lambda data: spoil(data, old)
    holding.run(0.15)
    assert holding.latest(topics.JOINT_STATES) is last
    assert damped(holding)
    assert holding.supervisor.mode == Mode.PASSIVE
    assert cause in holding.node.status().values["last_rejection"]


def test_the_remotes_estop_needs_both_buttons(holding):
    holding.emulator.obey("press B")
    holding.run(0.05)
    assert not damped(holding)
    holding.emulator.obey("press L2 B")
    holding.run(2 * holding.robot.period)
    assert damped(holding)
    holding.run(0.02)
    assert holding.supervisor.mode == Mode.ESTOP


def test_sticks_heat_and_battery_reach_the_bus(holding):
    holding.emulator.obey("press R1")
    holding.emulator.obey("sticks 1 0.05 -0.55")  # right, within the dead zone, and half left
    plant = holding.emulator.plant
    plant.charge, plant.data.act[plant.model.actuator_actadr[3]] = 0.5, 40.5
    holding.run(0.25)
    assert holding.latest(topics.VELOCITY_COMMAND) == pytest.approx([0, -0.3, 0.4])
    assert holding.latest(topics.BATTERY) == 0.5
    assert holding.latest(topics.TEMPERATURES).values[2:5].tolist() == [25, 65, 25]


@pytest.fixture
def walking(holding):
    holding.emulator.obey("lower")
    holding.run(0.7)
    holding.start("balance")
    holding.run(0.1)
    holding.emulator.obey("release")
    holding.start("joystick")
    holding.run(0.5, velocity=(0.5, 0, 0))
    return holding


@pytest.mark.parametrize(
    ("order", "fault", "cause", "mode"),
    [
        (
            "heat left_knee_joint 86 90",
            "casing_overtemperature",
            "left_knee_joint is at 86",
            "park",
        ),
        ("heat left_knee_joint 60 121", "overtemperature", "left_knee_joint is at 121", "park"),
        (
            "error left_elbow_joint 0x400",
            "motor_error",
            "left_elbow_joint reports an err",
            "balance",
        ),
        ("error waist_yaw_joint 0x80000002", "motor_error", "disconnected and trans", "balance"),
        ("freeze left_knee_joint", "joint_frozen", "left_knee_joint stays at exactly", "balance"),
        ("remote off", "remote_lost", "its e-stop is gone", "balance"),
    ],
)
def test_what_the_robot_reports_is_a_fault_in_words(walking, order, fault, cause, mode):
    walking.emulator.obey(order)
    walking.run(FAULTS[fault].deadline, velocity=(0.5, 0, 0))
    assert list(walking.supervisor.faults) == [fault]
    assert cause in walking.supervisor.faults[fault]
    assert walking.supervisor.mode == mode
    assert not damped(walking)


def test_a_warm_motor_and_a_passing_or_unknown_status_are_only_warnings(holding):
    for order in ("heat left_knee_joint 85 99", "error left_elbow_joint 0x40000000"):
        holding.emulator.obey(order)
    holding.emulator.obey("error right_elbow_joint 0x100000")
    holding.run(1)
    assert not holding.supervisor.faults
    assert holding.node.status().values["warning"].split("; ") == [
        "left_elbow_joint reports a timeout of its commands (0x40000000)",
        "right_elbow_joint reports an unknown status (0x100000)",
        "the casing of left_knee_joint is at 85 °C, and its limit is 85 °C",
    ]


def test_a_remote_is_missed_only_once_heard_and_until_it_is_back(new_rig):
    rig = new_rig()
    rig.emulator.obey("remote off")
    rig.bring_up().run(3.1)
    assert not rig.supervisor.faults
    assert "the remote has not been heard" in rig.node.status().values["warning"]
    for order, seconds, lost in (("on", 1.1, False), ("off", 2.7, False), ("off", 0.2, True)):
        rig.emulator.obey(f"remote {order}")
        rig.run(seconds)
        rig.bus.call(topics.RESET)
        rig.run(0.12)
        assert ("remote_lost" in rig.supervisor.faults) is lost
    rig.emulator.obey("remote on")
    rig.run(0.01)
    rig.bus.call(topics.RESET)
    rig.run(0.12)
    assert not rig.supervisor.faults


def test_a_remote_that_is_silent_at_rest_is_not_taken_for_lost(new_rig):
    rig = new_rig().bring_up()
    for order, seconds in (("press R1", 1.1), ("press", 0.1), ("remote off", 3.1)):
        rig.emulator.obey(order)
        rig.run(seconds)
    assert not rig.supervisor.faults
    assert "not been heard at rest" in rig.node.status().values["warning"]


@pytest.mark.parametrize(
    ("order", "message"),
    [
        ("heat left_knee_joint hot 3", "heat takes"),
        ("heat left_knee_joint 99999 3", "heat takes"),
        ("error left_knee_joint -1", "error takes"),
        ("error left_knee_joint", "error takes"),
        ("freeze left_knee", "did you mean 'left_knee_joint'"),
        ("remote", "on or off"),
    ],
)
def test_the_emulator_refuses_a_bad_order(stack, order, message):
    with pytest.raises(AtlasError, match=message):
        UnitreeEmulator(stack.robot, Wire()).obey(order)


def stand_without(folder, left_out):
    """The test stand, with a motor slot for each joint that has no word of `left_out` in it."""
    joints = Robot("test_stand").joints
    motors = [name for name in joints if not any(word in name for word in left_out)]
    drivers = {"unitree": {"motors": motors[::-1], "variants": [5]}}
    return str(robot_file(folder, "test_stand", drivers=drivers))


def test_a_body_joint_without_a_slot_is_refused(tmp_path):
    with pytest.raises(AtlasError, match="'left_wrist_yaw' must be in one slot, and is in 0"):
        load_driver(
            "unitree", Robot(stand_without(tmp_path, ["finger", "thumb", "left_wrist_yaw"])), "lo"
        )


def test_fingers_without_a_slot_are_named_and_do_not_stop_the_body(rig_for, tmp_path, caplog):
    path = stand_without(tmp_path, ["finger", "thumb"])
    stack = preflight(Options(robot=path, driver="unitree", interface="lo"))
    robot, rig = stack.robot, rig_for(stack).bring_up()
    assert "cannot reach these fingers" in caplog.text
    assert rig.node.status().values["unreachable"] == ", ".join(robot.finger_joints)

    rig.finish("hold")
    names = ("left_elbow", *robot.finger_joints)
    (elbow, *fingers) = joints = robot.indices(names)
    targets = robot.upper[joints]
    targets[0] = robot.home[elbow] - 0.4
    rig.bus.publisher(topics.JOINT_TARGETS)(JointValues(0.0, names, targets))
    rig.run(1)
    state = rig.latest(topics.JOINT_STATES)
    assert not rig.supervisor.faults
    assert rig.emulator.plant.position[elbow] == pytest.approx(targets[0], abs=0.1)
    assert (state.position[fingers] == robot.home[fingers]).all()
    assert np.isnan(state.torque[fingers]).all()
    assert not rig.latest(topics.GRASP).values.any()


def test_the_g1_example_loads_with_unitrees_urdf(outside_data, tmp_path):
    shutil.copy(Path(__file__).parents[2] / "examples/g1/robot.yaml", tmp_path)
    shutil.copy(outside_data / "robots/g1/g1_29dof_rev_1_0.urdf", tmp_path)
    robot = Robot(tmp_path / "robot.yaml")
    load_driver("unitree", robot, "lo")
    assert tuple(robot.file.drivers["unitree"]["motors"]) == robot.joints
