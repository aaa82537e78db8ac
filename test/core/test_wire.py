"""The plant's guard on commands, the clock, and messages as they cross ROS."""

from dataclasses import astuple, replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rclpy.serialization import deserialize_message, serialize_message

from atlas_core.msgs import codecs, topics
from atlas_core.msgs.cdr import Packer
from atlas_core.msgs.plant_port import PlantPort, damping
from atlas_core.msgs.types import KP, ImuSample, JointCommand, JointState, Odometry, Offer
from atlas_core.ros.transport import message_class
from atlas_core.timing import Every
from atlas_stack.lockstep import LocalBus

NAMES, ROWS, STAMP = ("a", "b"), np.arange(10.0).reshape(5, 2), 1_800_000_000.25
WXYZ, XYZ = np.array([0.1, 0.2, 0.3, 0.4]), np.array([1.0, 2.0, 3.0])


def written(codec, value):
    message = message_class(codec.ros_type)()
    codec.write(value, message, lambda name: message_class(name)())
    return deserialize_message(serialize_message(message), type(message))


@pytest.mark.parametrize(
    ("codec", "value"),
    [
        (codecs.JOINT_STATE, JointState(STAMP, NAMES, *ROWS[:3], "sim-1", cradled=True)),
        (codecs.IMU, ImuSample(STAMP, "imu", WXYZ, XYZ, -XYZ)),
        (codecs.ODOMETRY, Odometry(STAMP, "pelvis", XYZ, WXYZ, 2 * XYZ, -XYZ)),
        (codecs.COMMAND, JointCommand(STAMP, NAMES, ROWS, "controller-1", balancing=True)),
        (codecs.COMMAND, JointCommand(STAMP, NAMES, ROWS, "controller-1", estopped=True)),
        (codecs.OFFER, Offer(STAMP, NAMES, ROWS, "walk", 20, 0.06)),
    ],
)
def test_messages_survive_the_wire(codec, value):
    np.testing.assert_equal(astuple(codec.read(written(codec, value))), astuple(value))


LABELS = st.text(st.characters(min_codepoint=33, max_codepoint=0x2FF), max_size=9)


@given(st.lists(LABELS, max_size=4), LABELS, st.booleans())
def test_packed_bytes_mean_to_ros_what_the_codecs_write(names, label, flag):
    names, rows = tuple(names), np.arange(5.0 * len(names)).reshape(5, -1)
    for codec, value in [
        (codecs.JOINT_STATE, JointState(STAMP, names, *rows[:3], label, flag)),
        (codecs.JOINT_STATE, JointState(STAMP, names, rows[0], np.empty(0), rows[2], label, flag)),
        (codecs.COMMAND, JointCommand(STAMP, names, rows, label, flag)),
        (codecs.IMU, ImuSample(STAMP, label, WXYZ, XYZ, -XYZ)),
        (codecs.ODOMETRY, Odometry(STAMP, label, XYZ, WXYZ, 2 * XYZ, -XYZ)),
    ]:
        packer = Packer(codec.packing)
        data = packer.pack(value)
        assert deserialize_message(data, message_class(codec.ros_type)) == written(codec, value)
        np.testing.assert_equal(astuple(packer.unpack(data, pytest.fail)), astuple(value))


def test_a_message_that_does_not_fit_the_layout_is_read_the_usual_way():
    def read_slowly(data):
        return codecs.JOINT_STATE.read(deserialize_message(data, type(message)))

    packer, state = Packer(codecs.JOINT_STATE.packing), JointState(STAMP, NAMES, *ROWS[:3])
    packer.pack(state)
    message = written(codecs.JOINT_STATE, replace(state, names=NAMES[::-1]))
    assert packer.unpack(serialize_message(message), read_slowly).names == NAMES[::-1]
    message.velocity, message.effort = [], [1.0] * 4
    assert np.isnan(packer.unpack(serialize_message(message), read_slowly).velocity).all()


def test_stock_tools_find_figures_in_the_documented_fields():
    assert written(codecs.IMU, ImuSample(0.0, "", WXYZ, XYZ, XYZ)).orientation.w == 0.1
    target, gains = written(codecs.COMMAND, JointCommand(0.0, NAMES, ROWS, "")).points
    fields = target.positions, target.velocities, target.effort, gains.positions, gains.velocities
    np.testing.assert_equal(np.array(fields), ROWS)


@pytest.fixture
def offer_to_plant(biped):
    bus = LocalBus()
    port = PlantPort(biped, bus, "sim")

    def offer(time, sender="first", kp=0.0, **changes):
        setpoint = damping(biped, biped.home)
        setpoint[KP] = kp
        command = JointCommand(time, biped.joints, setpoint, sender)
        bus.publisher(topics.JOINT_COMMAND)(replace(command, **changes))
        return port.command(time)

    return offer


def test_a_sender_must_begin_passive_and_wait_its_turn(offer_to_plant):
    assert offer_to_plant(0.0, kp=100) is None
    assert offer_to_plant(0.002) is not None
    assert offer_to_plant(0.004, kp=100).setpoint[KP, 0] == 100
    assert offer_to_plant(0.006, "second").sender == "first"
    assert offer_to_plant(0.05, "second") is None, "a hiccup must not cost the first its place"
    assert offer_to_plant(0.052, kp=100).sender == "first"
    assert offer_to_plant(0.3, "second", kp=100) is None
    assert offer_to_plant(0.302, "second").sender == "second"


@pytest.mark.parametrize(
    "flaw", [{"kp": np.nan}, {"kp": -1}, {"stamp": 0.5}, {"stamp": 9.0}, {"names": ("x",) * 45}]
)
def test_the_plant_ignores_a_flawed_command(flaw, offer_to_plant):
    offer_to_plant(0.0)
    assert offer_to_plant(1.0, **flaw) is None


def test_the_plant_takes_joints_by_name(offer_to_plant, biped):
    backwards = damping(biped, biped.home)[:, ::-1]
    command = offer_to_plant(0.0, names=biped.joints[::-1], setpoint=backwards)
    np.testing.assert_equal(command.setpoint, damping(biped, biped.home))


def test_a_schedule_keeps_its_rate_and_survives_jumps_of_its_clock():
    due = Every(1 / 30)
    assert sum(due(tick * 0.002) for tick in range(5000)) == 300
    assert [due(time) for time in (100.0, 100.002, 3.0, 3.002)] == [True, False, True, False]
