"""Real processes and real DDS, through `atlas up` and `atlas demo`."""

import json
import os
import signal
import subprocess

import numpy as np
import pytest
from live import ATLAS, atlas_up, eventually, node_pids
from stack_checks import CHECKS, atlas, drives_at_the_commanded_speed, waits_supported_in_a_pose

from atlas_core.msgs import topics
from atlas_sim.gl import working_backend


def test_the_biped_passes_its_checks_and_ends_on_ctrl_c():
    with atlas_up("biped") as (runner, watcher):
        for check in CHECKS:
            check(watcher)
        second = atlas(watcher, "up")
        assert (second.returncode, "already running" in second.stderr) == (1, True)
        os.kill(node_pids(watcher.namespace)["standby"], signal.SIGSTOP)
        runner.send_signal(signal.SIGINT)
        assert runner.wait(30) == 0
        assert not node_pids(watcher.namespace)


def test_the_wheeled_robot_drives_and_no_node_outlives_the_runner():
    with atlas_up("wheeled") as (runner, watcher):
        waits_supported_in_a_pose(watcher)
        drives_at_the_commanded_speed(watcher)
        runner.kill()
        eventually(lambda: not node_pids(watcher.namespace), "the nodes to end")


def test_the_robot_stays_up_when_a_process_is_killed_or_frozen():
    with atlas_up() as (_, watcher):
        outlives_the_policy_node(watcher)
        outlives_the_controller_and_still_takes_an_estop(watcher)


def stays_up_through(watcher, blow, node):
    watcher.client.start("walk")
    watcher.follow(2.0, (0.8, 0, 0))
    os.kill(node_pids(watcher.namespace)[node], blow)
    assert watcher.follow(3.0, (0.8, 0, 0))[-1].position[2] > 0.85
    if blow == signal.SIGSTOP:
        os.kill(node_pids(watcher.namespace)[node], signal.SIGCONT)


def outlives_the_policy_node(watcher):
    for blow in (signal.SIGKILL, signal.SIGSTOP):
        stays_up_through(watcher, blow, "policy")
        eventually(lambda: "waiting" not in watcher.client.nodes()["controller"].values, "it")

        first, *_, last = watcher.follow(0.5, (0.8, 0, 0))
        assert np.linalg.norm(last.position - first.position) < 0.05, "it resumed unasked"
        assert watcher.latest(topics.IN_CONTROL) == "standby"
        assert "FAULT       policy_lost" in atlas(watcher, "status").stdout
        watcher.client.call(topics.RESET)


def outlives_the_controller_and_still_takes_an_estop(watcher):
    faults = {signal.SIGKILL: "controller_lost", signal.SIGSTOP: "controller_stalled"}
    for blow, fault in faults.items():
        stays_up_through(watcher, blow, "controller")
        watcher.await_mode("fallback")
        assert list(json.loads(atlas(watcher, "status", "--json").stdout)["faults"]) == [fault]
        watcher.client.call(topics.RESET)
        first, *_, last = watcher.follow(1.0, (0.8, 0, 0))
        assert np.linalg.norm(last.position - first.position) < 0.05
        assert watcher.latest(topics.MODE) == "balance"

    controller = node_pids(watcher.namespace)["controller"]
    os.kill(controller, signal.SIGSTOP)
    assert "FAULT controller_lost" in atlas(watcher, "status").stderr
    assert atlas(watcher, "estop").returncode == 0
    assert watcher.follow(2.0)[-1].position[2] < 0.6
    os.kill(controller, signal.SIGKILL)
    watcher.await_mode("estop")


def test_the_demo_tours_and_sums_up():
    result = subprocess.run(
        [*ATLAS, "demo", "--json"], stdout=subprocess.PIPE, timeout=180, check=True
    )
    summary = json.loads(result.stdout)
    assert summary["velocity_error"] < 0.15
    assert summary["tour"]["turn"]["velocity"][2] > 0.6
    assert summary["tour"]["crouch"]["height"] < 0.75 < summary["tour"]["stop"]["height"]
    assert {"sim", "controller", "policy"} <= summary["rates"].keys()


def test_the_stands_demo_does_what_its_prompt_says():
    if working_backend() is None:
        pytest.skip("neither EGL nor OSMesa")
    command = [*ATLAS, "demo", "test_stand", "--prompt", "Put the leg on the shelf.", "--json"]
    result = subprocess.run(command, stdout=subprocess.PIPE, timeout=180, check=True)
    assert [each["done"] for each in json.loads(result.stdout)["prompts"]] == [["legs"]]
