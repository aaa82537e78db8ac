"""The hardware node and an emulator, each in its own process, on loopback."""

import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager

import numpy as np
import pytest
from hardware_rig import emulating, g1_file, robot_file
from lifecycle_msgs.srv import ChangeState
from live import PATIENCE, atlas_up, eventually, node_pids, private_namespace, watching

from atlas_core.msgs import topics
from atlas_core.msgs.plant_port import damping
from atlas_core.msgs.types import KP, JointCommand, Mode
from atlas_core.robot import Robot

UNITREE = ("--driver", "unitree", "--interface", "lo", "--logs", "none")
# The hardware node alone, with a bug that strikes on SIGUSR1.
BUGGY_NODE = """
import signal, sys
from atlas_bringup.node import main
signal.signal(signal.SIGUSR1, lambda *_: 1 / 0)
sys.exit(main(sys.argv[1:]))
"""
# Two of these, with topics of different types, ask each other what those types are.
PUBLISHER = """
import sys, time
from atlas_core.msgs import topics
from atlas_core.ros.transport import RosBus
bus = RosBus("publisher", sys.argv[1])
bus.publisher(getattr(topics, sys.argv[2]))
time.sleep(3)
bus.close()
"""


@pytest.fixture
def g1(g1_playground, tmp_path):
    pytest.importorskip("cyclonedds", reason="the extra 'unitree' is not installed")
    robot = g1_file(tmp_path, g1_playground)
    with emulating("unitree", robot) as order:
        yield robot, order


def damped(answer):
    return answer["max_kp"] == answer["max_feed_forward"] == 0 and answer["min_kd"] > 0


def hold(watcher):
    watcher.latest(topics.JOINT_COMMAND)
    watcher.client.start("hold")
    outcome = watcher.client.wait()
    assert outcome.values["state"] == "succeeded", outcome.message


@contextmanager
def lone_node(robot, *parameters):
    namespace = private_namespace()
    command = [sys.executable, "-c", BUGGY_NODE, "hardware", "--ros-args"]
    command += ["-r", f"__ns:=/{namespace}"]
    for parameter in ("driver:=unitree", "interface:=lo", f"robot:={robot}", *parameters):
        command += ["-p", parameter]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as node:
        try:
            with watching(namespace) as watcher:
                yield node, watcher
        finally:
            node.kill()


def change_state(watcher, label):
    client = watcher.bus.node.create_client(ChangeState, "hardware/change_state")
    eventually(client.service_is_ready, "the lifecycle service")
    request = ChangeState.Request()
    request.transition.label = label
    client.handle.send_request(request)
    return eventually(lambda: client.handle.take_response(ChangeState.Response)[1], label).success


def stiffen(watcher, robot, order):
    """Play the controller: passive first, then stiff, until the robot is."""
    send = watcher.bus.publisher(topics.JOINT_COMMAND)

    def obeyed():
        for kp in (0, *[10] * 10):
            state = watcher.latest(topics.JOINT_STATES)
            setpoint = damping(robot, state.position)
            setpoint[KP] = kp
            send(JointCommand(state.stamp, robot.joints, setpoint, "test"))
            time.sleep(robot.period)
        return order()["max_kp"] == 10

    eventually(obeyed, "a stiff robot")


def test_sharing_a_domain_with_ros_prints_no_errors(g1_playground, tmp_path, capfd):
    pytest.importorskip("cyclonedds", reason="the extra 'unitree' is not installed")
    robot = g1_file(tmp_path, g1_playground, domain=int(os.environ["ROS_DOMAIN_ID"]))
    command = [sys.executable, "-c", PUBLISHER, private_namespace()]
    with emulating("unitree", robot):
        nodes = [subprocess.Popen([*command, topic]) for topic in ("JOINT_STATES", "ODOMETRY")]
        assert [node.wait(PATIENCE) for node in nodes] == [0, 0]
    assert "invalid type object" not in capfd.readouterr().err


@pytest.mark.parametrize("controller_dies", [False, True])
def test_the_g1_walks_through_the_driver_and_the_first_ctrl_c_parks(
    g1, g1_playground, controller_dies
):
    robot, order = g1
    policy = g1_playground / "joystick.yaml"
    with atlas_up("--robot", robot, "--policy", policy, *UNITREE) as (runner, watcher):
        hold(watcher)
        order("lower")
        eventually(lambda: order()["hoist"] == "holding", "the hoist")
        watcher.latest(topics.OFFERS[topics.POLICY])
        watcher.client.start("balance")
        order("release")
        watcher.client.start("joystick")
        start = order()
        watcher.follow(4, velocity=(0.5, 0, 0), topic=topics.ODOMETRY)
        end = order()
        assert watcher.latest(topics.MODE) == "joystick"
        travel = np.subtract(end["position"], start["position"])
        assert travel[0] > 1.0
        assert abs(travel[2]) < 0.1
        assert end["refused"] == 0

        if controller_dies:
            os.kill(node_pids(watcher.namespace)["controller"], signal.SIGKILL)
        runner.send_signal(signal.SIGINT)
        watcher.await_mode(Mode.PARK)
        watcher.await_mode(Mode.SETTLE)
        order("lower")  # the hoist takes up its slack
        assert not damped(order())
        runner.wait(PATIENCE)
        assert damped(order())


def test_a_second_ctrl_c_damps_at_once(g1):
    robot, order = g1
    with atlas_up("--robot", robot, *UNITREE) as (runner, watcher):
        hold(watcher)
        runner.send_signal(signal.SIGINT)
        watcher.await_mode(Mode.SETTLE)
        time.sleep(0.3)  # two signals close together count as one
        assert not damped(order())
        runner.send_signal(signal.SIGINT)
        runner.wait(PATIENCE)
        assert watcher.latest(topics.MODE) == Mode.SETTLE  # parking never finished
        assert damped(order())


def test_the_lifecycle_and_a_crash_damp(g1):
    path, order = g1
    robot = Robot(path)
    with lone_node(path) as (node, watcher):
        stiffen(watcher, robot, order)
        assert change_state(watcher, "deactivate")
        assert damped(order())
        assert change_state(watcher, "activate")
        stiffen(watcher, robot, order)
        node.send_signal(signal.SIGUSR1)
        assert "ZeroDivisionError" in node.communicate(timeout=PATIENCE)[1]
        assert damped(order())


def test_a_dry_run_sends_nothing_and_refuses_activation(g1):
    robot, order = g1
    with lone_node(robot, "dry_run:=true") as (node, watcher):
        assert watcher.latest(topics.JOINT_STATES).plant == f"hardware-{node.pid}"
        assert not change_state(watcher, "activate")
        node.terminate()
        assert "cannot be activated" in node.communicate(timeout=PATIENCE)[1]
    assert order()["received"] == 0


@pytest.mark.parametrize("stock", [False, True])
def test_our_biped_balances_through_ros2_control(tmp_path, stock):
    prefix = f"/{private_namespace()}"
    names = {key: f"{prefix}/robot_{key}" for key in ("states", "commands", "imu", "battery")}
    if stock:
        del names["commands"]
        names["controllers"] = {f"{prefix}/forward_position_controller": "position"}
    robot = robot_file(tmp_path, "biped", drivers={"ros2_control": names})
    with (
        emulating("ros2_control", robot) as order,
        atlas_up("--robot", robot, "--driver", "ros2_control", "--logs", "none") as (_, watcher),
    ):
        for topic in topics.OFFERS.values():
            watcher.latest(topic)
        watcher.latest(topics.ODOMETRY)  # the IMU's topic may connect after the joints'
        hold(watcher)
        order("lower")
        eventually(lambda: order()["hoist"] == "holding", "the hoist")
        watcher.client.start("balance")
        standing = order("release")["position"][2]
        watcher.follow(2, topic=topics.ODOMETRY)
        assert watcher.latest(topics.MODE) == Mode.BALANCE
        assert order()["position"][2] > 0.9 * standing
