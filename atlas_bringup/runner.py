"""Runs the table of processes where ROS's launch is not installed."""

import logging
import signal
import subprocess
import sys
import time
from contextlib import suppress
from typing import Self

from atlas_core.errors import AtlasError
from atlas_core.realtime import end_with_parent
from atlas_stack import processes
from atlas_stack.options import Options
from atlas_stack.processes import Process

EXIT_TIME = 2.0  # s that a node has to end before it is killed

logger = logging.getLogger(__name__)


class Runner:
    """Starts each node as a child process, restarts one that dies, and ends them all on exit."""

    def __init__(self, options: Options, *, quiet: bool = False) -> None:
        self._options, self._quiet = options, quiet
        self.children: dict[str, subprocess.Popen[bytes]] = {}
        self._started: dict[str, float] = {}
        self._restarted: set[str] = set()

    def __enter__(self) -> Self:
        for process in processes.processes(self._options):
            self._spawn(process)
        return self

    def __exit__(self, *_: object) -> None:
        self._signal(signal.SIGTERM)
        self._signal(signal.SIGCONT)  # a frozen node cannot act on it
        self._await_exit(EXIT_TIME)
        self._signal(signal.SIGKILL)
        self._await_exit(EXIT_TIME)

    def tend(self) -> None:
        """Restart what has ended, unless it never could start."""
        for name, child in self.children.items():
            status, age = child.poll(), time.monotonic() - self._started[name]
            if status == processes.BAD_INPUT and name not in self._restarted:
                raise AtlasError(f"the {name} node could not start")
            if status is not None and age > processes.RESTART_DELAY:
                logger.warning("the %s node ended with status %d; restarting it", name, status)
                self._restarted.add(name)
                self._spawn(processes.ALL[name])

    def park(self) -> None:
        """Pass a Ctrl-C on, and wait until the nodes have brought the robot down and ended."""
        self._signal(signal.SIGINT)
        self._signal(signal.SIGCONT)
        deadline, controller = time.monotonic() + processes.PARK_TIMEOUT + 1, processes.CONTROLLER
        plant = self.children[processes.plant(self._options).name]
        while plant.poll() is None and time.monotonic() < deadline:
            if self.children[controller.name].poll():  # it failed, and only it can park the robot
                self._spawn(controller, processes.PARKING)
            time.sleep(0.1)
        self._await_exit(deadline - time.monotonic())

    def _spawn(self, process: Process, *flags: str) -> None:
        command = [sys.executable, "-P", "-m", "atlas_bringup.node", process.name]
        command += [processes.WITH_PARENT, *flags] + ["--quiet"] * self._quiet
        command += ["--ros-args", *processes.ros_arguments(process, self._options)]
        self._started[process.name] = time.monotonic()
        self.children[process.name] = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=sys.__stderr__,  # standard output is for the command's own report
            process_group=0,  # the terminal's Ctrl-C reaches the runner alone
            preexec_fn=end_with_parent,  # already, in case the runner dies while Python loads
        )

    def _signal(self, number: int) -> None:
        for child in self.children.values():
            child.send_signal(number)

    def _await_exit(self, timeout: float) -> None:
        deadline = time.monotonic() + timeout
        for child in self.children.values():
            with suppress(subprocess.TimeoutExpired):
                child.wait(max(deadline - time.monotonic(), 0))
