"""What every node's process has: a ROS node, options, diagnostics, and a way to end."""

import logging
import math
import os
import signal
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace

from atlas_bringup.exclusive import claim
from atlas_core.msgs import topics
from atlas_core.msgs.topics import DIAGNOSTICS_PERIOD
from atlas_core.msgs.types import Mode, Reply, Status
from atlas_core.realtime import enter_real_time
from atlas_core.ros.transport import RosBus
from atlas_core.timing import Every, LoopMeter
from atlas_stack.options import Options
from atlas_stack.processes import PARK_TIMEOUT, PARKING, Process

WAIT_TIMEOUT = 0.01  # s; a node without states still answers its services this often

logger = logging.getLogger(__name__)


class NodeContext:
    """A node's loop is given one of these, and asks it on each pass whether to go on."""

    def __init__(self, process: Process, arguments: Sequence[str]) -> None:
        self.process = process
        self.bus = RosBus(process.name, arguments=arguments, lifecycle=process.lifecycle)
        self.options = Options.from_values(self.bus.parameters(asdict(Options())))
        self._lock = claim(process, self.bus.node.get_namespace())
        self.identity = f"{process.name}-{os.getpid()}"
        # The monotonic time of the first Ctrl-C, which may have come before this process began.
        self.interrupted_at = time.monotonic() if PARKING in arguments else math.inf
        self.ending = self.has_run = False
        self._send_diagnostics = self.bus.publisher(topics.DIAGNOSTICS)
        self._diagnostics_due = Every(DIAGNOSTICS_PERIOD)
        self._modes = self.bus.reader(topics.MODE) if self.options.driver else lambda: None
        self._mode: str = "" if PARKING in arguments else Mode.PASSIVE
        self._privileges: dict[str, str] = {}
        self.meter = LoopMeter(math.inf)

    def begin(self, period: float) -> None:
        """Call once everything is loaded. `period` is that of the loop, in plant time."""
        options = self.options
        self.meter = LoopMeter(period / options.real_time_factor)
        self.bus.service(topics.ping_service(self.process.name), lambda: Reply(True, ""))
        signal.signal(signal.SIGINT, self._interrupt)
        signal.signal(signal.SIGTERM, self._terminate)
        # A loop that cannot keep up never sleeps, and would starve all below its priority.
        if self.process.priority and options.real_time_factor <= 1 and not options.viewer:
            cpus = {int(cpu) for cpu in options.cpus.split(",") if cpu}
            self._privileges = enter_real_time(self.process.priority, cpus)
        refused = [name for name, outcome in self._privileges.items() if outcome == "not allowed"]
        if refused and self.process.name == "controller":
            logger.warning("no real-time %s: not allowed; see `atlas doctor`", " or ".join(refused))

    def running(self) -> bool:
        """A real robot parks on the first Ctrl-C, so its nodes stay until it is passive."""
        self.has_run = True
        self._mode = self._modes() or self._mode  # now, since a dead controller's messages vanish
        if self.interrupted_at == math.inf:
            return not self.ending
        limp = self._mode in (Mode.PASSIVE, Mode.ESTOP)
        return not (self.ending or limp or time.monotonic() - self.interrupted_at > PARK_TIMEOUT)

    def report(self, now: float, plant_time: float, status: Callable[[], Status]) -> None:
        """Publish the node's diagnostics, if they are due."""
        if self._diagnostics_due(now):
            own = status()
            values = {**own.values, **self.meter.read(now), **self._privileges}
            entry = replace(own, values=values, stack=self.bus.node.get_namespace())
            self._send_diagnostics((plant_time, [entry]))

    def _interrupt(self, *_: object) -> None:
        now = time.monotonic()
        # One Ctrl-C can arrive twice, from the terminal and from a launcher that passes it on.
        self.ending |= now - self.interrupted_at > 0.2
        self.interrupted_at = min(self.interrupted_at, now)

    def _terminate(self, *_: object) -> None:
        self.ending = True
