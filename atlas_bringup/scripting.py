"""The Python client: `connect` to a running stack, or `simulate` one in lockstep."""

import os
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import fields, replace
from typing import TYPE_CHECKING, Any

from atlas_captain.client import TIMEOUT, Client
from atlas_core.errors import AtlasError, unknown
from atlas_core.msgs import topics
from atlas_core.msgs.topics import DIAGNOSTICS_PERIOD
from atlas_core.msgs.types import Reply
from atlas_core.ros.dds_profile import limit_discovery
from atlas_core.timing import Every
from atlas_stack.options import Options

if TYPE_CHECKING:
    from atlas_stack.lockstep import Lockstep

__all__ = ["AtlasError", "connect", "simulate"]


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
def simulate(configuration: str = "biped", **options: Any) -> Iterator[Client]:
    """A client of a stack of its own, with the options of `atlas up`. It needs no ROS."""
    from atlas_stack.lockstep import Lockstep
    from atlas_stack.stack import Stack

    known = [option.name for option in fields(Options)]
    if strange := [name for name in options if name not in known]:
        raise AtlasError(unknown("option", strange[0], known))
    stack = Stack(Options.from_values({"configuration": configuration, **options}))
    yield LockstepLink(Lockstep(stack, stack.options.seed)).client()


class LockstepLink:
    """A lockstep run as a captain's link and clock: its time passes while the captain sleeps."""

    namespace = "/"

    def __init__(self, run: "Lockstep") -> None:
        self.run, self.publisher, self.reader = run, run.bus.publisher, run.bus.reader
        self._report = self.publisher(topics.DIAGNOSTICS)
        self._report_due = Every(DIAGNOSTICS_PERIOD)

    def client(self) -> Client:
        return Client(self, clock=self)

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
