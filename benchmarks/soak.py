"""The live biped under a random operator, with the map, the console and the flight log on."""

import argparse
import shutil
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress

import numpy as np
from rig import cores_used, drive, live_stack, resident_megabytes, show, show_cores, show_rates
from transforms3d.euler import euler2quat

from atlas_captain.client import Client
from atlas_core.errors import AtlasError
from atlas_core.msgs import topics
from atlas_core.msgs.types import Mode
from atlas_core.timing import Every
from atlas_eval.random_operator import OperatorCommand, RandomOperator
from atlas_stack.options import Options
from atlas_stack.stack import Stack

RATES = {"sim": 500, "controller": 500}  # Hz
REPORTS = 6  # of the memory, of which the first is the baseline
STANDING_HEIGHT = 0.95  # m
CHECK_PERIOD = 10.0  # s; faults latch, so none is missed
MOST_IN_BALANCE = 65  # %; about half is usual, and more means that starts are being refused


class LiveOperator:
    """Gives the commands of `atlas eval random_commands`, but for the athletics and `park`."""

    def __init__(self, client: Client, seed: int) -> None:
        stack, self._client = Stack(Options()), client
        stack.behaviors = {
            n: b for n, b in stack.behaviors.items() if not (b.duration or n == Mode.PARK)
        }
        self._operator = RandomOperator(stack, STANDING_HEIGHT, np.random.default_rng(seed))
        self._velocity: tuple[float, ...] = (0.0, 0.0, 0.0)
        self._held_until = 0.0
        self.faults, self.modes = Counter[str](), Counter[str]()
        self._check_due = Every(CHECK_PERIOD)

    def operate(self, seconds: float) -> None:
        client, end = self._client, time.monotonic() + seconds
        while (now := time.monotonic()) < end:
            if (command := self._operator.after(0.0, is_limp=False)).names == (Mode.PARK,):
                continue
            drive(client, self._velocity, min(command.time, self._held_until - now))
            time.sleep(max(now + command.time - time.monotonic(), 0))
            with suppress(AtlasError):  # a refusal
                self._give(command)
            if self._check_due(now):
                self._check()

    def _check(self) -> None:
        controller = self._client.nodes()["controller"]
        self.modes[controller.values["mode"]] += 1
        if controller.faults:
            print(controller.faults, flush=True)
            self.faults.update(list(controller.faults))
            self._recover()

    def _give(self, command: OperatorCommand) -> None:
        client, (_, kind, names, values) = self._client, command
        if kind == "start":
            client.start(names[0])
        elif kind == "stop":
            client.stop()
        elif kind == "velocity":
            self._velocity, self._held_until = values[:3], time.monotonic() + values[3]
        elif kind == "height":
            client.set_height(values[0])
        elif kind == "pose":
            client.place(names[0], values[:3], euler2quat(*values[3:]))
        else:
            client.aim(dict(zip(names, values, strict=True)))

    def _recover(self) -> None:
        """So that the run goes on, and finds what else there is."""
        for service in (topics.SIM_RESET, topics.RESET, topics.start_service(Mode.BALANCE)):
            self._client.call(service)
            time.sleep(3)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=60.0)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    logs = tempfile.mkdtemp()
    with live_stack(Options(logs=logs)) as (runner, client):
        pids = {name: child.pid for name, child in runner.children.items()}
        operator, memories = LiveOperator(client, arguments.seed), []
        client.start(Mode.BALANCE)

        def soak() -> None:
            for _ in range(REPORTS):
                operator.operate(60 * arguments.minutes / REPORTS)
                memories.append([round(resident_megabytes(pid), 1) for pid in pids.values()])
                print("MB:", dict(zip(pids, memories[-1], strict=True)), flush=True)

        first = client.nodes()
        cores = cores_used(pids, soak)
        last = client.nodes()
        print(f"scheduler: {last['controller'].values['scheduler']}; modes seen: {operator.modes}")
        show_rates(RATES, first, last)
        in_balance = 100 * operator.modes[Mode.BALANCE] / operator.modes.total()
        show("time in balance", in_balance, "%", MOST_IN_BALANCE)
        show("faults on the way, falls included", operator.faults.total(), "", 0)
        show(
            "largest growth of a node's memory",
            np.subtract(memories[-1], memories[0]).max(),
            "MB",
            10,
        )
        show_cores(cores, 2)
    if operator.faults:
        sys.exit(f"the log of those faults is in {logs}")
    shutil.rmtree(logs)


if __name__ == "__main__":
    main()
