"""The Python client: `connect` to a running stack, or `simulate` one in lockstep."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import fields, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from atlas_captain.client import TIMEOUT, Client
from atlas_core.errors import AtlasError, unknown
from atlas_core.msgs import topics
from atlas_core.msgs.topics import DIAGNOSTICS_PERIOD
from atlas_core.msgs.types import Reply, Status
from atlas_core.ros.dds_profile import limit_discovery
from atlas_core.timing import Every
from atlas_stack.options import NO_LOG, Options

if TYPE_CHECKING:
    from atlas_stack.lockstep import Lockstep
    from atlas_stack.simulation import Simulation

__all__ = ["AtlasError", "SimulatedClient", "connect", "simulate"]


@contextmanager
def connect(
    namespace: str = "", *, discovery: str = "localhost", timeout: float = TIMEOUT
) -> Iterator[Client]:
    """A client of the stack that `atlas up` runs."""
    limit_discovery(Options(namespace=namespace, discovery=discovery).discovery)
    from atlas_core.ros.transport import RosBus

    with closing(RosBus(f"captain_{os.getpid()}", namespace)) as bus:
        yield Client(bus, timeout)


@contextmanager
def simulate(
    configuration: str = "biped", *, video: str | Path | None = None, **options: Any
) -> Iterator["SimulatedClient"]:
    """A client of a stack of its own, with the options of `atlas up`. It needs no ROS.

    It films the run if `video` names a file, and writes a flight log if `logs` names a folder.
    Both are kept if the block ends with an exception.
    """
    from atlas_stack.lockstep import Lockstep
    from atlas_stack.stack import Stack

    known = [option.name for option in fields(Options)]
    if strange := [name for name in options if name not in known]:
        raise AtlasError(unknown("option", strange[0], known))
    stack = Stack(Options.from_values({"configuration": configuration, **options}))
    run = Lockstep(stack, stack.options.seed)
    with closing(ExitStack()) as outputs:  # which so never learn of an exception
        if video:
            from atlas_sim.video import open_video

            film = outputs.enter_context(open_video(Path(video)))
            film.watch(run.plant)
            run.observe(film.watch)
        if stack.options.logs not in ("", NO_LOG):
            from atlas_stack.lockstep_log import flight_log

            outputs.enter_context(flight_log(run))
        yield LockstepLink(run).client()


class SimulatedClient(Client):
    """The client of a lockstep run. `sim` reads and disturbs the simulated world."""

    def __init__(self, link: "LockstepLink") -> None:
        super().__init__(link, clock=link)
        self._lockstep = link.run

    @cached_property
    def sim(self) -> "Simulation":
        from atlas_stack.simulation import Simulation

        return Simulation(self._lockstep)

    def nodes(self) -> dict[str, Status]:
        return self._lockstep.statuses()


class LockstepLink:
    """A lockstep run as a captain's link and clock: its time passes while the captain sleeps."""

    namespace = "/"

    def __init__(self, run: "Lockstep") -> None:
        self.run, self.publisher, self.reader = run, run.bus.publisher, run.bus.reader
        self._report = self.publisher(topics.DIAGNOSTICS)
        self._report_due = Every(DIAGNOSTICS_PERIOD)

    def client(self) -> SimulatedClient:
        return SimulatedClient(self)

    def service(self, name: str, handler: Callable[[], Reply], *, urgent: bool = False) -> None:
        self.run.bus.service(name, handler, urgent=urgent)

    def call(self, name: str, timeout: float) -> Reply | None:
        return self.run.bus.call(name) if timeout > 0 else None

    def drop(self, reader: Callable[[], object]) -> None:
        self.run.bus.drop(reader)

    def monotonic(self) -> float:
        return self.run.time

    def sleep(self, seconds: float, /) -> None:
        run = self.run
        run.run(max(seconds, run.stack.robot.period))
        if self._report_due(run.time) and "controller" not in run.frozen:
            self._report((run.time, [replace(run.controller.status(), stack=self.namespace)]))
