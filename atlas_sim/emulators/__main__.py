"""An emulator as a process: `python -m atlas_sim.emulators PROTOCOL ROBOT`.

It takes orders on standard input, a line each, and answers each with a line of JSON.
"""

import argparse
import json
import os
import select
import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing

from atlas_core.errors import AtlasError
from atlas_core.realtime import end_with_parent, enter_real_time
from atlas_core.robot import Robot
from atlas_core.ros.dds_profile import limit_discovery
from atlas_core.timing import Ticker
from atlas_core.wire.link import LOOPBACK
from atlas_core.wire.unitree_settings import read_settings
from atlas_sim.emulators.emulator import Emulator
from atlas_sim.emulators.ros2_control import Ros2ControlEmulator
from atlas_sim.emulators.unitree import UnitreeEmulator

PRIORITY = 50  # under SCHED_FIFO, above every node: a robot does not wait for its computer

Serve = Callable[[], None]


def main(words: Sequence[str]) -> int:
    """Run an emulator until it is interrupted, and return the exit status."""
    parser = argparse.ArgumentParser(prog="python -m atlas_sim.emulators", description=__doc__)
    parser.add_argument("protocol", choices=("unitree", "ros2_control"))
    parser.add_argument("robot", help="a robot file, or a configuration such as biped")
    parser.add_argument("--interface", default=LOOPBACK, help=f"only {LOOPBACK} is allowed")
    parser.add_argument("--namespace", default="", help="of ros2_control's relative topics")
    arguments = parser.parse_args(words)
    try:
        with ExitStack() as links:
            _run(*_build(arguments, links))
    except AtlasError as error:
        print(f"emulator: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        pass
    return 0


def _build(arguments: argparse.Namespace, links: ExitStack) -> tuple[Emulator, list[Serve]]:
    """The emulator, and for each of its ROS nodes the function that answers requests."""
    if arguments.interface != LOOPBACK:
        raise AtlasError(
            f"it runs on '{LOOPBACK}' only: on '{arguments.interface}' "
            "its states could be taken for a real robot's"
        )
    robot = Robot(arguments.robot)
    if arguments.protocol == "unitree":
        from atlas_core.wire.unitree_dds import UnitreeLink  # each protocol has its own extra

        return UnitreeEmulator(robot, UnitreeLink(LOOPBACK, read_settings(robot)[0].domain)), []
    limit_discovery("localhost")
    from atlas_core.ros.transport import RosBus

    bus = links.enter_context(closing(RosBus("emulator", arguments.namespace)))
    emulator, servers = Ros2ControlEmulator(robot, bus), list[Serve]()
    for name, controller in emulator.controllers.items():
        namespace, _, name = name.rpartition("/")
        node = links.enter_context(closing(RosBus(name, namespace)))
        node.parameters(controller.parameters)
        servers.append(node.serve)
    return emulator, servers


def _run(emulator: Emulator, servers: list[Serve]) -> None:
    end_with_parent()
    enter_real_time(PRIORITY, set())
    print("emulator: the robot hangs on its hoist, and takes orders", file=sys.stderr, flush=True)
    ticker, inputs, pending = Ticker(emulator.plant.robot.period), [sys.stdin.fileno()], b""
    while True:
        ticker.sleep()
        emulator.step()
        for serve in servers:
            serve()
        if not select.select(inputs, [], [], 0)[0]:
            continue
        if not (text := os.read(inputs[0], 4096)):
            inputs.clear()  # nobody will give orders, and the robot hangs on
        *lines, pending = (pending + text).split(b"\n")
        for line in lines:
            try:
                answer = emulator.obey(line.decode(errors="replace"))
            except AtlasError as error:
                answer = {"error": str(error)}
            print(json.dumps(answer), flush=True)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
