"""Kills or freezes a node at random moments of a walk, with real processes.

In the simulator it does so to the controller, the policy node and the standby. Given a G1's files,
it kills the controller on the Unitree emulator instead.
"""

import argparse
import signal
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from rig import drive, live_stack, show

from atlas_bringup.runner import Runner
from atlas_captain.client import Client
from atlas_core.arrays import Floats
from atlas_core.errors import AtlasError
from atlas_core.msgs import topics
from atlas_stack.options import NO_LOG, Options

sys.path.append(str(Path(__file__).parents[1] / "test"))
from hardware_rig import DDS_DOMAIN, emulating, robot_file

VELOCITY = (0.8, 0.0, 0.0)
WALKING_TIME = 1.5, 2.3  # s, which differ by more than a stride
STOPPING_TIME = 3.0  # s
LOOK_TIME = 0.5  # s over which a speed is measured
AT_REST, WALKING = 0.2, 0.4  # m/s
STANDING = 0.9  # of the height at which it walked
FALLEN = 0.5  # m, below which nothing will start
RESTART_TIME = 30.0  # s


@dataclass
class Walker:
    """A live stack whose robot can be made to walk, watched by ground truth."""

    runner: Runner
    client: Client
    gait: str
    locate: Callable[[], tuple[float, Floats]]  # the true time and position
    stand_up: Callable[[], object]  # from wherever the robot is
    at_rest: float = AT_REST
    stopping_time: float = STOPPING_TIME

    def walk(self, seconds: float) -> tuple[float, float]:
        """Send the velocity for this long. Returns the speed and the height at the end."""
        end = time.monotonic() + seconds - LOOK_TIME
        while time.monotonic() < end:
            self.runner.tend()
            drive(self.client, VELOCITY, 0.02)
        then, before = self.locate()
        drive(self.client, VELOCITY, LOOK_TIME)
        now, after = self.locate()
        return float(np.linalg.norm(after - before)) / (now - then), after[2]

    def reset(self) -> None:
        """As soon as every node is back, which is when no fault latches again."""
        deadline = time.monotonic() + RESTART_TIME
        while time.monotonic() < deadline:
            self.runner.tend()
            self.client.bus.call(topics.RESET, 0.3)  # a request may go to the dead process
            reply = self.client.bus.call(topics.start_service("balance"), 0.3)
            if reply and (reply.success or self.locate()[1][2] < FALLEN):
                return
        raise AtlasError(f"the stack is not back: {reply}")

    def survives(self, node: str, blow: signal.Signals, delay: float) -> bool:
        """Whether the robot stands at rest after the blow, and still does after `reset`."""
        self.client.call(topics.start_service(self.gait))
        speed, height = self.walk(delay)
        assert speed > WALKING, "it was not walking"
        victim = self.runner.children[node]
        victim.send_signal(blow)
        stopped = self.walk(self.stopping_time)
        victim.send_signal(signal.SIGCONT)
        time.sleep(0.1)  # for a thawed controller to find out what has happened
        self.reset()
        looks = stopped, self.walk(LOOK_TIME)
        return all(speed < self.at_rest and now > STANDING * height for speed, now in looks)

    def count(self, node: str, blow: signal.Signals, runs: int) -> None:
        standing = 0
        for delay in np.random.default_rng(0).uniform(*WALKING_TIME, runs):
            if self.survives(node, blow, delay):
                standing += 1
            else:
                self.stand_up()
        show(
            f"{node}: standing after {blow.name}",
            standing,
            f"of {runs}",
            0.95 * runs,
            at_least=True,
        )


def in_simulation(nodes: list[str], runs: int) -> None:
    def locate() -> tuple[float, Floats]:
        while (odometry := truth()) is None:
            time.sleep(0.002)
        return odometry.stamp, odometry.position

    def stand_up() -> None:
        client.call(topics.SIM_RESET)
        time.sleep(0.2)
        walker.reset()

    with live_stack(Options(logs=NO_LOG)) as (runner, client):
        truth = client.bus.reader(topics.TRUE_ODOMETRY)
        walker = Walker(runner, client, "walk", locate, stand_up)
        walker.reset()
        for node in nodes:
            for blow in (signal.SIGKILL, signal.SIGSTOP):
                walker.count(node, blow, runs)


def on_emulator(robot: Path, policy: Path, runs: int) -> None:
    def locate() -> tuple[float, Floats]:
        answer = order()
        return answer["time"], np.array(answer["position"])

    def hoist(way: str) -> None:
        order(way)
        while order()["hoist"] == "moving":
            time.sleep(0.1)

    def stand_up() -> None:
        client.call(topics.ESTOP)
        hoist("raise")
        time.sleep(1.0)
        client.call(topics.RESET)
        client.do("hold")
        hoist("lower")
        walker.reset()
        order("release")

    with tempfile.TemporaryDirectory() as folder:
        robot = robot_file(Path(folder), robot, drivers={"unitree": {"domain": DDS_DOMAIN}})
        options = Options(
            robot=str(robot), policy=(str(policy),), driver="unitree", interface="lo", logs=NO_LOG
        )
        with emulating("unitree", robot) as order, live_stack(options) as (runner, client):
            client.odometry()
            # Playground's policy brakes slowly, and then steps on the spot at nearly AT_REST.
            walker = Walker(
                runner, client, policy.stem, locate, stand_up, WALKING, stopping_time=5.0
            )
            stand_up()
            walker.count("controller", signal.SIGKILL, runs)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--nodes", nargs="+", default=["controller", *topics.OFFERS])
    parser.add_argument("--g1", nargs=2, type=Path, metavar=("ROBOT", "POLICY"))
    arguments = parser.parse_args()
    if arguments.g1:
        on_emulator(arguments.g1[0].absolute(), arguments.g1[1], arguments.runs)
    else:
        in_simulation(arguments.nodes, arguments.runs)
