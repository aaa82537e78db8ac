"""The walking stack's speed: in lockstep, and as real processes with the flight log on."""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from rig import (
    add_beside,
    cores_used,
    drive,
    figures_of,
    live_stack,
    resident_megabytes,
    show,
    show_cores,
    show_latency,
    show_rates,
)

from atlas_captain.client import Client
from atlas_core.msgs.types import Level
from atlas_core.realtime import end_with_parent
from atlas_core.robot import Robot
from atlas_eval.scenarios.walk import COMMAND_TIME, WalkTrial
from atlas_eval.trial import EvalRequest
from atlas_sim.command_ranges import WALKING
from atlas_stack.options import Options
from atlas_stack.stack import Stack

RATES = {"sim": 500, "controller": 500, "policy": 50}  # Hz
WARM_UP, PEER_TIME = 10.0, 15.0  # s


def lockstep() -> None:
    trial = WalkTrial(Stack(Options(policy=("walk",))), EvalRequest("walk", Options()))
    started = time.perf_counter()
    outcome = trial.run(seed=0, index=0)
    speed = trial.settings.duration / (time.perf_counter() - started)
    assert outcome.failure is None, outcome.failure
    show("lockstep", speed, "x real time", 3, at_least=True)


def wander(client: Client, seconds: float) -> None:
    rng = np.random.default_rng(0)
    for _ in range(round(seconds / COMMAND_TIME)):
        drive(client, WALKING.sample(rng).tolist(), COMMAND_TIME)


def beside_the_echo(client: Client, controller: int) -> None:
    script, namespace = Path(__file__).with_name("echo_node.py"), client.bus.namespace
    echo = subprocess.Popen(
        [sys.executable, script, "--ros-args", "-r", f"__ns:={namespace}"],
        preexec_fn=end_with_parent,
    )
    try:
        wander(client, COMMAND_TIME)
        pids = {"controller": controller, "echo": echo.pid}
        cores = cores_used(pids, lambda: wander(client, PEER_TIME))
    finally:
        echo.kill()  # it has nothing to save, and rclpy may raise as it shuts down
        echo.wait()
    show("controller's CPU, beside an echo's", cores["controller"], "cores", cores["echo"])


def live(minutes: float, logs: Path, robot: str = "") -> float:
    with live_stack(Options(robot=robot, logs=str(logs))) as (runner, client):
        pids = {name: child.pid for name, child in runner.children.items()}
        client.start("walk")
        wander(client, WARM_UP)
        memory = {name: resident_megabytes(pid) for name, pid in pids.items()}
        first = client.nodes()
        cores = cores_used(pids, lambda: wander(client, 60 * minutes))
        last = client.nodes()
        controller = last["controller"]
        print(f"{minutes:g} min of walking; scheduler: {controller.values['scheduler']}")
        show_rates(RATES, first, last)
        growth = max(resident_megabytes(pid) - memory[name] for name, pid in pids.items())
        show("largest growth of a node's memory", growth, "MB", 10)
        show_cores(cores, 1)
        if controller.values["mode"] != "walk" or controller.level == Level.ERROR:
            sys.exit(f"the walk ended early: {dict(controller.values)}; its log is in {logs}")
    show_latency(logs)
    return sum(cores.values())


def beside(checkout: Path, minutes: float) -> None:
    """The first release had no perception, so this biped has no range sensors."""
    theirs = figures_of(checkout, "stack", "--minutes", str(minutes))["whole stack's CPU"]
    blind = {"extends": "biped", "range_sensors": dict.fromkeys(Robot("biped").file.range_sensors)}
    with tempfile.TemporaryDirectory() as folder:
        (robot := Path(folder, "blind.yaml")).write_text(json.dumps(blind))
        ours = live(minutes, Path(folder, "logs"), str(robot))
    show("blind, beside 75% of their CPU", ours, "cores", 0.75 * theirs)


def peer() -> None:
    with tempfile.TemporaryDirectory() as logs, live_stack(Options(logs=logs)) as (runner, client):
        client.start("walk")
        beside_the_echo(client, runner.children["controller"].pid)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=1.0, help="of the live walk")
    add_beside(parser)
    arguments = parser.parse_args()
    lockstep()
    peer()
    folder = Path(tempfile.mkdtemp())
    live(arguments.minutes, folder)
    shutil.rmtree(folder)  # the log of a walk that went wrong is kept
    if arguments.beside:
        beside(arguments.beside, arguments.minutes)
