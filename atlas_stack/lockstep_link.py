"""The Python client of a lockstep run."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

from atlas_captain.client import Client
from atlas_core.msgs import topics
from atlas_core.msgs.topics import DIAGNOSTICS_PERIOD
from atlas_core.msgs.types import Reply, Status
from atlas_core.timing import Every

if TYPE_CHECKING:  # a client of a live stack loads no simulator
    from atlas_stack.lockstep import Lockstep
    from atlas_stack.simulation import Simulation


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

    def ping(self, nodes: Iterable[str], timeout: float) -> None:
        """Does nothing: in lockstep there is no discovery."""

    def drop(self, reader: Callable[[], object]) -> None:
        self.run.bus.drop(reader)

    def monotonic(self) -> float:
        return self.run.time

    def sleep(self, seconds: float, /) -> None:
        run = self.run
        run.run(max(seconds, run.stack.robot.period))
        if self._report_due(run.time) and "controller" not in run.frozen:
            self._report((run.time, [replace(run.controller.status(), stack=self.namespace)]))
