"""The ros2_control driver, on our own emulated robot in lockstep."""

from dataclasses import replace

import numpy as np
import pytest
from hardware_rig import Rig, Wire, robot_file

from atlas_control.hardware.registry import load_driver
from atlas_core.errors import AtlasError
from atlas_core.msgs import topics
from atlas_core.msgs.joint_order import arranged_state
from atlas_core.msgs.types import KD, KP, POSITION, TORQUE, VELOCITY, Mode
from atlas_sim.emulators.ros2_control import Ros2ControlEmulator
from atlas_stack.options import Options
from atlas_stack.stack import Stack

STATES, IMU = "/robot_joint_states", "/imu_sensor_broadcaster/imu"


def new_rig(stack):
    wire = Wire()
    driver = load_driver("ros2_control", stack.robot, "")
    return Rig(stack, driver, Ros2ControlEmulator(stack.robot, wire), wire)


def stack_of(folder, configuration, command):
    drivers = {"ros2_control": {"command": command}}
    return Stack(Options(robot=str(robot_file(folder, configuration, drivers=drivers))))


@pytest.mark.parametrize("command", ["position", "effort"])
def test_the_biped_holds_is_lowered_and_balances(tmp_path, command):
    rig = new_rig(stack_of(tmp_path, "biped", command)).bring_up()
    rig.finish("hold")
    rig.emulator.hoist.lower()
    rig.run(0.7)
    standing = rig.emulator.plant.true_odometry().position[2]
    rig.start("balance")
    rig.run(0.1)
    rig.emulator.hoist.release()
    rig.run(2)
    assert (rig.supervisor.mode, rig.supervisor.faults) == (Mode.BALANCE, {})
    assert rig.emulator.plant.true_odometry().position[2] > 0.9 * standing
    assert 0.9 < rig.latest(topics.BATTERY) < 1


@pytest.mark.parametrize("command", ["position", "effort"])
def test_the_drives_give_the_torque_that_other_gains_ask_for(tmp_path, command):
    robot, wire = stack_of(tmp_path, "wheeled", command).robot, Wire()
    assert (robot.kp == 0).any()  # the wheels, which follow a velocity
    emulator, driver = Ros2ControlEmulator(robot, wire), load_driver("ros2_control", robot, "")
    driver.connect(wire)
    driver.take_control()
    for _ in range(20):
        emulator.step()
    state = driver.read(0)
    wish = np.random.default_rng(0).uniform(0, 1, (5, len(robot.joints)))
    driver.write(wish)
    emulator.step()

    def torque(setpoint):
        spring = setpoint[KP] * (setpoint[POSITION] - state.position)
        return spring + setpoint[KD] * (setpoint[VELOCITY] - state.velocity) + setpoint[TORQUE]

    assert torque(emulator.setpoint) == pytest.approx(torque(wish))


@pytest.mark.parametrize("cause", ["deactivated", "no states"])
def test_no_effort_is_left_on_without_feedback(tmp_path, cause):
    rig = new_rig(stack_of(tmp_path, "test_stand", "effort")).bring_up()
    rig.finish("hold")
    assert np.abs(rig.emulator.setpoint[TORQUE]).max() > 1
    if cause == "deactivated":
        rig.node.deactivate()
    else:
        rig.wire.filters[STATES] = lambda _: None
    rig.run(0.02)
    assert not rig.emulator.setpoint.any()


def test_an_estop_lets_position_drives_sink(tmp_path):
    rig = new_rig(stack_of(tmp_path, "test_stand", "position")).bring_up()
    rig.finish("hold")
    elbow = rig.robot.indices(["left_elbow"])
    held = rig.emulator.plant.position[elbow]
    rig.bus.call(topics.ESTOP)
    rig.run(1)
    assert 0.05 < rig.emulator.plant.position[elbow] - held < 0.5


def test_joints_go_by_name(biped_stack):
    rig = new_rig(biped_stack)
    rig.wire.filters[STATES] = lambda state: arranged_state(state, ("extra", *state.names[::-1]))
    rig.bring_up()
    measured = rig.latest(topics.JOINT_STATES).position
    assert measured == pytest.approx(rig.emulator.plant.position, abs=0.005)


@pytest.mark.parametrize(
    ("topic", "spoil", "message"),
    [
        (STATES, lambda state: arranged_state(state, state.names[1:]), "lacks"),
        (STATES, lambda state: replace(state, velocity=state.velocity * np.nan), "no finite"),
        (STATES, lambda _: None, "no state came on /robot_joint_states"),
        (IMU, lambda _: None, "no IMU sample came"),
    ],
)
def test_a_robot_that_reports_too_little_is_refused(biped_stack, topic, spoil, message):
    rig = new_rig(biped_stack)
    rig.wire.filters[topic] = spoil
    with pytest.raises(AtlasError, match=message):
        rig.node.configure()


@pytest.mark.parametrize(("theirs", "ours"), [(STATES, topics.JOINT_STATES), (IMU, topics.IMU)])
def test_a_repeated_message_is_not_news(biped_stack, theirs, ours):
    rig = new_rig(biped_stack).bring_up()
    stamp, old = rig.time, rig.wire.latest[theirs]
    rig.wire.filters[theirs] = lambda _: old
    rig.run(0.05)
    assert rig.latest(ours).stamp == stamp
