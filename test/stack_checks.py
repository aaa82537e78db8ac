"""What must hold of a running biped, however it was started.

Both the launch_testing tests and the tests of `atlas up` run these, in this order, on one stack.
"""

import json
import subprocess

import numpy as np
from live import ATLAS, eventually, node_pids

from atlas_captain.client import ALWAYS_UP
from atlas_core.msgs import topics
from atlas_core.msgs.types import KP


def atlas(watcher, *arguments):
    command = [*ATLAS, *arguments, "--namespace", watcher.namespace]
    return subprocess.run(command, capture_output=True, text=True, timeout=60)


def waits_supported_in_a_pose(watcher):
    watcher.await_mode("hold")
    assert {"sim", "controller", "policy", "standby", "mapper"} <= node_pids(
        watcher.namespace
    ).keys()
    assert all(watcher.client.call(topics.ping_service(node)) == "" for node in ALWAYS_UP)
    assert "<robot" in watcher.latest(topics.ROBOT_DESCRIPTION)
    state = watcher.latest(topics.JOINT_STATES)
    assert watcher.latest(topics.JOINT_COMMAND).names == state.names
    assert watcher.latest(topics.IMU).acceleration[2] > 9
    assert watcher.latest(topics.CLOCK) > 0
    first, *_, last = watcher.follow(0.5)
    assert np.abs(last.position - first.position).max() < 0.005


def walks_at_the_commanded_speed(watcher):
    watcher.client.start("walk")
    watcher.follow(2.0, (0.8, 0, 0))
    true = [sample.linear_velocity[0] for sample in watcher.follow(2.2, (0.8, 0, 0))]
    assert abs(np.mean(true) - 0.8) < 0.15
    estimated = watcher.follow(1.5, (0.8, 0, 0), topics.ODOMETRY)
    assert abs(np.mean([sample.linear_velocity[0] for sample in estimated]) - np.mean(true)) < 0.1


def drives_at_the_commanded_speed(watcher):
    watcher.client.start("drive")
    watcher.follow(3.0, (1.5, 0, 0))
    true = [sample.linear_velocity[0] for sample in watcher.follow(1.0, (1.5, 0, 0))]
    assert abs(np.mean(true) - 1.5) < 0.25


def stands_when_cmd_vel_falls_silent(watcher):
    watcher.follow(2.5)
    first, *_, last = watcher.follow(1.0)
    assert np.linalg.norm(last.position - first.position) < 0.05
    assert last.position[2] > 0.85
    assert watcher.latest(topics.MODE) == "walk"


def is_operated_from_the_command_line(watcher):
    assert "walk" in json.loads(atlas(watcher, "behaviors", "--json").stdout)["behaviors"]
    wrong = atlas(watcher, "start", "wakl")
    assert wrong.returncode == 1
    assert "did you mean 'walk'" in wrong.stderr
    assert atlas(watcher, "stop").returncode == 0
    status = json.loads(atlas(watcher, "status", "--json").stdout)
    assert (status["mode"], status["faults"]) == ("balance", {})
    assert status["behavior"]["state"] == "succeeded"
    assert {"sim", "controller", "policy", "standby"} <= status["nodes"].keys()


def latches_an_estop_until_reset(watcher):
    assert atlas(watcher, "estop").returncode == 0
    eventually(lambda: not watcher.latest(topics.JOINT_COMMAND).setpoint[KP].any(), "damping")
    refused = atlas(watcher, "start", "walk")
    assert refused.returncode == 1
    assert "e-stop" in refused.stderr
    watcher.client.call(topics.SIM_RESET)
    watcher.follow(0.2)
    assert watcher.latest(topics.MODE) == "estop"
    assert atlas(watcher, "reset").returncode == 0
    watcher.await_mode("hold")
    assert "succeeded" in atlas(watcher, "start", "hold", "--wait").stdout
    watcher.client.start("walk")
    assert watcher.follow(1.5)[-1].position[2] > 0.85


CHECKS = [
    waits_supported_in_a_pose,
    walks_at_the_commanded_speed,
    stands_when_cmd_vel_falls_silent,
    is_operated_from_the_command_line,
    latches_an_estop_until_reset,
]
