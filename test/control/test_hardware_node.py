"""The hardware node with a fake driver, under the real controller."""

import math

import numpy as np
import pytest
from hardware_rig import FakeDriver, Rig, damped

from atlas_core.errors import AtlasError
from atlas_core.msgs import topics
from atlas_core.msgs.types import KP, POSITION, Level, Mode
from atlas_core.rotations import wrap
from atlas_stack.options import Options
from atlas_stack.stack import Stack


@pytest.fixture(scope="module")
def stack():
    return Stack(Options("test_stand"))


@pytest.fixture
def driver(stack):
    return FakeDriver(stack.robot)


@pytest.fixture
def holding(stack, driver):
    rig = Rig(stack, driver).bring_up()
    rig.finish("hold")
    assert (driver.written[KP] == stack.robot.kp).all()
    return rig


def test_it_takes_control_passive_and_stays_so(stack, driver):
    rig = Rig(stack, driver)
    rig.node.configure()
    rig.run(0.1)
    assert driver.calls == []
    rig.node.activate()
    rig.run(0.5)
    assert driver.calls[0] == "take_control"
    assert damped(driver)
    assert rig.supervisor.mode == Mode.PASSIVE
    state = rig.latest(topics.JOINT_STATES)
    assert (state.stamp, state.plant, state.cradled) == (rig.time, "hardware-1", False)


def test_a_dry_run_publishes_and_sends_nothing(stack, driver):
    rig = Rig(stack, driver, dry_run=True)
    rig.node.configure()
    with pytest.raises(AtlasError, match="dry run"):
        rig.node.activate()
    rig.run(0.1)
    rig.start("hold")
    rig.run(0.1)
    rig.node.clean_up()
    assert "dry run" in rig.supervisor.faults["hardware"]
    assert driver.calls == []


def test_deactivating_damps_and_tells_the_controller(holding, driver):
    holding.node.deactivate()
    holding.run(0.1)
    assert driver.calls[-1] == "let_go"
    assert damped(driver)
    assert holding.supervisor.mode == Mode.PASSIVE
    assert "not active" in holding.supervisor.faults["hardware"]


def test_a_quick_reactivation_resumes_nothing(holding, driver):
    holding.node.deactivate()
    holding.node.activate()
    holding.run(0.1)
    assert damped(driver)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda d: setattr(d, "silent", True), "no state came from 'fake'"),
        (lambda d: setattr(d, "problem", "a wrong robot"), "a wrong robot"),
        (lambda d: setattr(d, "orientation", np.zeros(4)), "no unit quaternion"),
        (lambda d: d.position.put(d.robot.indices(["left_elbow"]), 9), "'left_elbow' reads 9"),
        (lambda d: d.position.put(d.robot.indices(["left_elbow"]), np.nan), "'left_elbow' has no"),
    ],
)
def test_a_robot_that_does_not_fit_is_refused(stack, driver, spoil, message):
    rig = Rig(stack, driver)
    spoil(driver)
    with pytest.raises(AtlasError, match=message):
        rig.node.configure()
    with pytest.raises(AtlasError, match="cannot be activated"):
        rig.node.activate()
    assert driver.calls == []


@pytest.mark.parametrize(
    "spoil",
    [
        lambda d: setattr(d, "silent", True),
        lambda d: setattr(d, "problem", "garbled"),
        lambda d: d.position.fill(np.inf),
    ],
)
def test_bad_readings_are_not_published_and_end_in_damping(holding, driver, spoil):
    last = holding.latest(topics.JOINT_STATES)
    spoil(driver)
    holding.run(0.124)
    assert damped(driver)
    assert np.isfinite(driver.written).all()
    holding.run(0.1)
    assert holding.latest(topics.JOINT_STATES) is last
    assert holding.supervisor.mode == Mode.PASSIVE
    assert holding.node.status().level == Level.ERROR


def test_a_bad_imu_leaves_the_last_sample_its_old_stamp(holding, driver):
    stamp, driver.orientation = holding.time, np.full(4, np.nan)
    holding.run(0.13)
    assert holding.latest(topics.IMU).stamp == stamp
    assert "imu_late" in holding.supervisor.faults


def test_a_reading_that_waited_through_a_stall_is_dropped(holding):
    holding.time += 1.0
    assert not holding.node.sense()
    holding.time += holding.robot.period
    assert holding.node.sense()


def test_a_supported_robot_keeps_its_pose_through_a_gap_and_is_then_damped(holding, driver):
    holding.bus.frozen.add("controller")
    holding.run(0.1)
    assert (driver.written[KP] == driver.robot.kp).all()
    holding.run(0.024)
    assert damped(driver)
    holding.bus.frozen.clear()
    holding.run(0.1)
    assert (holding.latest(topics.MODE), *holding.supervisor.faults) == (
        "passive",
        "controller_stalled",
    )
    assert damped(driver)


def test_an_estop_in_a_dry_run_can_be_reset(stack, driver):
    rig = Rig(stack, driver, dry_run=True)
    rig.node.configure()
    for service, mode in ((topics.ESTOP, Mode.ESTOP), (topics.RESET, Mode.PASSIVE)):
        rig.bus.call(service)
        rig.run(0.3)
        assert rig.supervisor.mode == mode
    assert driver.calls == []


def test_one_tick_of_the_remote_estop_damps_at_once_and_latches(holding, driver):
    holding.bus.filters[topics.FAULTS.name] = lambda _: None  # the controller does not hear yet
    driver.extras = {"estop": True}
    holding.run(holding.robot.period)
    assert damped(driver)
    driver.extras = {}
    holding.run(0.2)
    assert holding.supervisor.mode == Mode.HOLD
    assert damped(driver)

    holding.bus.filters.clear()
    holding.run(0.2)
    assert holding.supervisor.mode == Mode.ESTOP
    holding.bus.call(topics.RESET)
    holding.run(0.2)
    holding.finish("hold")
    assert not damped(driver)


def test_the_remotes_estop_counts_while_an_earlier_one_is_latched(holding, driver):
    holding.bus.call(topics.ESTOP)
    holding.run(0.1)
    driver.extras = {"estop": True}
    holding.run(holding.robot.period)
    driver.extras = {}
    holding.run(0.2)
    assert holding.latest(topics.HALTS) == holding.controller.estops == 2


def test_a_drivers_failure_damps_at_once(holding, driver):
    driver.extras = {"failure": "a drive tripped"}
    holding.run(holding.robot.period)
    assert damped(driver)
    holding.run(0.02)
    assert holding.supervisor.faults == {"hardware": "a drive tripped"}


def test_sticks_end_with_one_zero(holding, driver):
    assert holding.latest(topics.VELOCITY_COMMAND) is None
    driver.extras = {"sticks": np.array([0.3, 0, 0])}
    holding.run(0.05)
    assert holding.latest(topics.VELOCITY_COMMAND)[0] == 0.3
    driver.extras = {}
    holding.run(0.05)
    assert not holding.bus.latest.pop(topics.VELOCITY_COMMAND.name).any()
    holding.run(0.1)
    assert holding.latest(topics.VELOCITY_COMMAND) is None


def test_a_continuous_joint_is_unwrapped_and_commanded_in_the_robots_own_turn(stack, driver):
    rig, (neck,) = Rig(stack, driver).bring_up(), stack.robot.indices(["neck_yaw"])
    for angle in np.linspace(0, 2 * math.tau + 0.1, 50):
        driver.position[neck] = wrap(angle)
        rig.run(stack.robot.period)
        assert rig.latest(topics.JOINT_STATES).position[neck] == pytest.approx(angle)
    rig.finish("hold")
    assert rig.latest(topics.JOINT_COMMAND).setpoint[POSITION, neck] == pytest.approx(2 * math.tau)
    assert driver.written[POSITION, neck] == pytest.approx(0)
