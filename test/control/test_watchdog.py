"""Which commands the plant obeys, and how the robot fares when they stop."""

from dataclasses import replace

import numpy as np
import pytest
from hardware_rig import FakeDriver, Rig, Wire, damped
from task_runs import following, place

from atlas_control.hardware.registry import load_driver
from atlas_control.watchdog import Watchdog
from atlas_core.msgs import topics
from atlas_core.msgs.plant_port import PlantPort, damping, is_passive
from atlas_core.msgs.types import KP, POSITION, ImuSample, JointCommand, JointState, torque_of
from atlas_sim.emulators.ros2_control import Ros2ControlEmulator
from atlas_sim.loads import read_load
from atlas_sim.loads.placed import PlacedLoad
from atlas_sim.props import PROP
from atlas_stack.lockstep import LocalBus, Lockstep
from atlas_stack.options import Options
from atlas_stack.stack import Stack


@pytest.fixture
def offer_to_plant(biped):
    bus, still = LocalBus(), np.zeros(len(biped.joints))
    watchdog = Watchdog(biped, bus, PlantPort(biped, bus, "sim"))

    def offer(time, sender="first", kp=0.0, speed=0.0, **changes):
        imu = ImuSample(time, "", np.array([1.0, 0, 0, 0]), np.zeros(3), np.zeros(3))
        watchdog.publish(JointState(time, biped.joints, biped.home, still + speed, still), imu)
        setpoint = damping(biped, biped.home)
        setpoint[KP] = kp
        command = JointCommand(time, biped.joints, setpoint, sender)
        bus.publisher(topics.JOINT_COMMAND)(replace(command, **changes))
        return watchdog.setpoint(time)

    return offer


def test_a_sender_must_begin_passive_and_wait_its_turn(offer_to_plant):
    assert offer_to_plant(0.0, kp=100) is None
    assert offer_to_plant(0.002) is not None
    assert offer_to_plant(0.004, kp=100)[KP, 0] == 100
    assert offer_to_plant(0.006, "second")[KP, 0] == 100
    assert offer_to_plant(0.05, "second")[KP, 0] == 100
    assert offer_to_plant(0.052, kp=50)[KP, 0] == 50, "a hiccup must not cost the first its place"
    assert offer_to_plant(0.3, "second") is None
    assert offer_to_plant(0.302, kp=100) is None
    assert offer_to_plant(0.304, "second", kp=100) is None
    assert offer_to_plant(0.306, "second") is not None


@pytest.mark.parametrize(
    "flaw", [{"kp": np.nan}, {"kp": -1}, {"stamp": 0.5}, {"stamp": 9.0}, {"names": ("x",) * 45}]
)
def test_the_plant_ignores_a_flawed_command(flaw, offer_to_plant):
    offer_to_plant(0.99)
    assert is_passive(offer_to_plant(1.0, **{"kp": 100} | flaw))


def test_the_plant_takes_joints_by_name(offer_to_plant, biped):
    backwards = damping(biped, biped.home)[:, ::-1]
    setpoint = offer_to_plant(0.0, names=biped.joints[::-1], setpoint=backwards)
    np.testing.assert_equal(setpoint, damping(biped, biped.home))


def drive(run, seconds, speed=0.8):
    for _ in range(round(seconds / 0.02)):
        run.send_velocity(np.array([speed, 0, 0]))
        run.run(0.02)


def moving(stack, behavior="walk", seconds=1.0):
    run = Lockstep(stack)
    run.start(behavior)
    drive(run, seconds)
    return run


def without_a_controller(run, seconds):
    run.frozen.add("controller")
    drive(run, seconds)
    return run


def assert_at_rest(run):
    assert run.truth.tilt < 0.2
    assert np.abs(run.truth.base_velocity[:2]).max() < 0.2


@pytest.mark.parametrize(
    ("options", "behavior", "is_killed"),
    [
        ({}, "walk", True),
        ({}, "walk_and_reach", False),
        ({}, "whole_body", True),
        ({"standby": "none"}, "whole_body", False),
        ({"configuration": "wheeled"}, "drive", False),
    ],
)
def test_the_robot_comes_to_rest_and_only_reset_resumes(options, behavior, is_killed, biped_stack):
    stack = Stack(Options(**options)) if options else biped_stack
    run = without_a_controller(moving(stack, behavior), 1.5)
    run.restart("controller") if is_killed else run.frozen.clear()
    drive(run, 1.0)
    assert_at_rest(run)
    fault = "controller_lost" if is_killed else "controller_stalled"
    assert (run.mode, list(run.faults)) == ("fallback", [fault])
    assert "reset first" in run.try_start(behavior).message

    before = run.plant.position[run.robot.groups["left_arm"]]
    place_before = run.bus.latest["odom"].position
    assert run.call(topics.RESET).success
    drive(run, 0.5)
    assert_at_rest(run)
    assert run.bus.latest["odom"].position == pytest.approx(place_before, abs=0.12)
    assert (run.mode, run.faults, run.bus.latest["joint_states"].takeover) == ("balance", {}, "")
    assert run.plant.position[run.robot.groups["left_arm"]] == pytest.approx(before, abs=0.03)


@pytest.mark.parametrize(
    "lost",
    [
        ["joint_states", "imu"],
        ["imu"],
        ["joint_command"],
        ["controller"],
        ["policy", "standby"],
        ["controller", "policy", "standby"],
    ],
    ids="+".join,
)
def test_a_gap_of_100_ms_is_ridden_through(lost, biped_stack):
    run = moving(biped_stack)
    run.frozen.update(lost)
    run.bus.filters |= dict.fromkeys(lost, lambda _: None)
    drive(run, 0.1)
    run.frozen.clear()
    run.bus.filters.clear()
    drive(run, 1.0)
    assert (run.mode, run.faults, run.truth.tilt < 0.2) == ("walk", {}, True)


def test_odom_keeps_the_grounds_height_without_a_controller(biped_stack):
    run = Lockstep(biped_stack)
    run.bus.filters["odom"] = lambda o: replace(o, position=o.position + np.array([0, 0, 2.0]))
    run.start("balance")
    run.run(1.1)
    run.bus.filters.clear()
    before = run.bus.latest["odom"]
    after = without_a_controller(run, 0.06).bus.latest["odom"]
    assert after.stamp > before.stamp
    assert after.position == pytest.approx(before.position, abs=0.01)


def test_a_squatting_robot_rises_without_a_jump(biped_stack):
    run, _ = following(biped_stack)
    place(run, "torso", (0, 0, 0.7))
    run.run(2.0)
    heights = [without_a_controller(run, 0.1).truth.base.position[2] for _ in range(20)]
    assert heights[0] < 0.6 < 0.9 < max(heights) < 1.0
    assert_at_rest(run)


def test_lost_states_are_not_blamed_on_the_controller(biped_stack):
    run = moving(biped_stack, seconds=0.2)
    run.bus.filters["joint_states"] = lambda _: None
    run.run(0.13)
    run.bus.filters.clear()
    run.run(0.1)
    assert (run.mode, list(run.faults)) == ("fallback", ["state_late"])


def test_a_frozen_controller_does_not_blame_those_that_it_could_not_hear(biped_stack):
    run = moving(biped_stack, seconds=0.2)
    run.send(topics.HEARTBEAT, True)
    run.run(0.04)
    without_a_controller(run, 1.1).frozen.clear()
    run.run(0.1)
    assert list(run.faults) == ["controller_stalled"]
    run.run(1.0)
    assert "heartbeat_lost" in run.faults


def test_a_restarted_controller_shows_the_faults_from_before(biped_stack):
    run = moving(biped_stack, seconds=0.2)
    run.frozen.add("policy")
    run.run(0.1)
    without_a_controller(run, 0.2).frozen.add("standby")
    run.run(0.4)
    assert is_passive(run.plant.applied)
    run.restart("controller")
    run.run(0.1)
    assert (run.mode, *run.faults) == ("passive", "policy_lost", "controller_lost", "no_balance")


def test_the_standby_is_followed_once_the_policy_node_fails_too(biped_stack):
    run = without_a_controller(moving(biped_stack), 0.3)
    run.bus.filters["offers/policy"] = lambda o: replace(o, setpoint=o.setpoint * np.nan)
    drive(run, 2.2)
    assert_at_rest(run)
    assert run.bus.latest["joint_states"].takeover == "standby"


def test_a_fall_without_a_controller_is_damped(biped_stack):
    run = without_a_controller(moving(biped_stack, seconds=0.2), 0.2)
    run.perturbations.push(np.array([3000.0, 0, 0]))
    while not is_passive(run.plant.applied):
        assert run.time < 2
        run.step()
    run.restart("controller")
    run.run(0.1)
    assert (run.mode, *run.faults) == ("passive", "controller_lost", "fall")


@pytest.mark.parametrize("is_killed", [True, False])
@pytest.mark.parametrize("after", [0.04, 0.3])
def test_an_estop_needs_no_controller_and_outlasts_its_return(is_killed, after, biped_stack):
    run = without_a_controller(moving(biped_stack, seconds=0.2), after)
    assert run.call(topics.ESTOP).success
    run.run(run.robot.period + run.robot.file.latency)
    assert is_passive(run.plant.applied)
    run.restart("controller") if is_killed else run.frozen.clear()
    run.call(topics.RESET)  # it has waited for the controller since before the e-stop
    run.run(0.1)
    assert (run.mode, is_passive(run.plant.applied)) == ("estop", True)
    run.call(topics.RESET)
    run.run(0.1)
    assert (run.mode, run.faults) == ("passive", {})


def test_no_stale_command_and_no_stranger_takes_the_robot(biped_stack):
    run = moving(biped_stack, seconds=0.2)
    last = run.bus.latest[topics.JOINT_COMMAND.name]
    without_a_controller(run, 0.2)
    limp, now = damping(run.robot, run.robot.home), run.plant.time
    for changes in ({"resuming": True}, {"stamp": now}, {"stamp": now, "setpoint": limp}):
        for sender in (last.sender, "stranger"):
            run.send(topics.JOINT_COMMAND, replace(last, sender=sender, **changes))
    run.run(0.01)
    assert run.bus.latest["joint_states"].takeover == "policy"


def test_an_empty_battery_does_not_wait_for_reset(biped_stack):
    run = without_a_controller(moving(biped_stack, seconds=0.2), 0.2)
    run.restart("controller")
    run.plant.charge = 0.04
    run.run(0.4)
    assert (run.mode, run.bus.latest["joint_states"].takeover) == ("park", "")


def test_a_flip_is_finished_without_a_controller(biped_stack):
    run = moving(biped_stack, "balance", 2.0)
    run.start("backflip")
    run.run(1.2)
    without_a_controller(run, 1.0).restart("controller")
    run.run(0.1)
    assert "backflip must first end" in run.call(topics.RESET).message
    run.run(2.5)
    assert_at_rest(run)


def test_a_load_is_set_down_without_a_controller(biped_stack):
    run = Lockstep(biped_stack, edit_spec=PlacedLoad.average(read_load("fridge")).build)
    run.start("balance")
    run.run(0.5)
    run.start("fridge")
    run.run(7.5)
    assert run.plant.data.body(PROP).xpos[2] > 0.5
    assert_at_rest(without_a_controller(run, 8.5))
    assert run.plant.data.body(PROP).xpos[2] == pytest.approx(0.325, abs=0.005)


@pytest.fixture
def abandoned(biped_stack):
    """A hardware node whose controller has died while its hoisted robot balanced."""
    driver = FakeDriver(biped_stack.robot)
    rig = Rig(biped_stack, driver).bring_up()
    rig.start("balance")
    rig.run(0.08)
    rig.bus.frozen.add("controller")
    rig.run(0.3)
    assert "following the policy node" in rig.node.status().message
    assert "controller_lost" in rig.node.status().faults
    return rig, driver


def test_the_fallback_is_limited_and_derated(abandoned):
    (rig, driver), robot = abandoned, abandoned[1].robot

    def strain(offer):
        setpoint = offer.setpoint.copy()
        setpoint[POSITION, 3], setpoint[KP, 3] = 1.5, 5000
        return replace(offer, setpoint=setpoint)

    rig.bus.filters["offers/policy"] = strain
    for temperatures, limit in (
        (None, robot.peak_torque),
        (robot.max_temperature, robot.continuous_torque),
    ):
        driver.extras = {"temperatures": temperatures}
        rig.run(0.25)
        torque = torque_of(driver.written, rig.latest(topics.JOINT_STATES))
        assert torque[3] == pytest.approx(limit[3])


@pytest.mark.parametrize(
    ("end", "mode"),
    [
        (lambda rig, driver: driver.extras.update(estop=True), "estop"),
        (lambda rig, driver: rig.bus.call(topics.ESTOP), "estop"),
        (lambda rig, driver: driver.extras.update(failure="a drive tripped"), "passive"),
        (lambda rig, driver: (rig.node.deactivate(), rig.node.activate()), "passive"),
        (lambda rig, driver: setattr(rig, "time", rig.time + 1), "passive"),  # the node stalled
    ],
)
def test_the_hardware_node_ends_the_fallback_at_once_and_for_good(abandoned, end, mode):
    rig, driver = abandoned
    end(rig, driver)
    rig.run(rig.robot.period)
    assert damped(driver)
    driver.extras.clear()
    rig.run(0.1)
    rig.start_controller("controller-2")
    rig.run(0.2)
    assert (rig.latest(topics.MODE), damped(driver)) == (mode, True)


def test_the_remotes_estop_outlasts_a_controller_that_dies_while_it_is_held(biped_stack):
    driver = FakeDriver(biped_stack.robot)
    rig = Rig(biped_stack, driver).bring_up()
    driver.extras["estop"] = True
    rig.run(0.1)
    rig.bus.frozen.add("controller")
    driver.extras.clear()
    rig.run(0.2)
    rig.start_controller("controller-2")
    rig.run(0.2)
    assert rig.latest(topics.MODE) == "estop"


@pytest.mark.parametrize("last", [{"kp": 100, "estopped": True}, {"speed": 1000.0}])
def test_damping_is_never_bridged_with_a_torque(last, offer_to_plant):
    offer_to_plant(0.0)
    offer_to_plant(0.002, **last)
    setpoint = offer_to_plant(0.05, "second", speed=last.get("speed", 0.0))
    assert setpoint is None or is_passive(setpoint)


def test_position_drives_keep_their_last_command_through_a_gap_in_the_states(biped_stack):
    robot, wire = biped_stack.robot, Wire()
    emulator = Ros2ControlEmulator(robot, wire)
    rig = Rig(biped_stack, load_driver("ros2_control", robot, ""), emulator, wire).bring_up()
    rig.start("hold")
    rig.run(0.6)
    wire.filters["/robot_joint_states"] = lambda _: None
    rig.run(2 * robot.period)
    last = emulator.setpoint.copy()
    rig.run(0.09)
    assert emulator.setpoint == pytest.approx(last)
    rig.run(0.05)
    assert emulator.setpoint[POSITION] == pytest.approx(rig.latest(topics.JOINT_STATES).position)
