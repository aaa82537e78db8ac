"""The clock, and messages as they cross ROS."""

from dataclasses import astuple, replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rclpy.serialization import deserialize_message, serialize_message

from atlas_core.msgs import codecs
from atlas_core.msgs.cdr import Packer
from atlas_core.msgs.types import ImuSample, JointCommand, JointState, Odometry, Offer
from atlas_core.ros.transport import message_class
from atlas_core.timing import Every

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
        (codecs.JOINT_STATE, JointState(STAMP, NAMES, *ROWS[:3], "sim-1", takeover="standby")),
        (codecs.COMMAND, JointCommand(STAMP, NAMES, ROWS, "new", balancing=True, resuming=True)),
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
        (codecs.JOINT_STATE, JointState(STAMP, names, *rows[:3], label, flag, label)),
        (codecs.JOINT_STATE, JointState(STAMP, names, rows[0], np.empty(0), rows[2], label, flag)),
        (codecs.COMMAND, JointCommand(STAMP, names, rows, label, flag, resuming=flag)),
        (codecs.OFFER, Offer(STAMP, names, rows, label, 20, 0.06)),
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


def test_a_stamp_that_could_not_be_sent_again_is_still_read():
    message = written(codecs.OFFER, Offer(STAMP, NAMES, ROWS, "walk", 20, 0.06))
    message.header.stamp.sec, message.header.stamp.nanosec = 2**31 - 1, 2 * 10**9
    packer, data = Packer(codecs.OFFER.packing), serialize_message(message)
    assert packer.unpack(data, lambda _: codecs.OFFER.read(message)).stamp == 2**31 + 1


def test_a_batch_is_unpacked_whatever_the_layouts_within_it():
    def read_slowly(data):
        return codecs.JOINT_STATE.read(deserialize_message(data, type(messages[0])))

    state = JointState(STAMP, NAMES, *ROWS[:3])
    states = [state, replace(state, names=NAMES[::-1]), JointState(STAMP, NAMES, *-ROWS[:3])]
    states.append(JointState(STAMP, NAMES[:1], *ROWS[:3, :1]))
    messages, found = [written(codecs.JOINT_STATE, each) for each in states], {}
    packer = Packer(codecs.JOINT_STATE.packing)
    for indices, group in packer.unpack_all([*map(packer.pack, states)], read_slowly):
        for index, torque in zip(indices, group.torque.T, strict=True):
            found[index] = group.names, torque.tolist()
    assert found == {i: (each.names, each.torque.tolist()) for i, each in enumerate(states)}


def test_stock_tools_find_figures_in_the_documented_fields():
    assert written(codecs.IMU, ImuSample(0.0, "", WXYZ, XYZ, XYZ)).orientation.w == 0.1
    target, gains = written(codecs.COMMAND, JointCommand(0.0, NAMES, ROWS, "")).points
    fields = target.positions, target.velocities, target.effort, gains.positions, gains.velocities
    np.testing.assert_equal(np.array(fields), ROWS)


def test_a_schedule_keeps_its_rate_and_survives_jumps_of_its_clock():
    due = Every(1 / 30)
    assert sum(due(tick * 0.002) for tick in range(5000)) == 300
    assert [due(time) for time in (100.0, 100.002, 3.0, 3.002)] == [True, False, True, False]
