"""Runs the blocking Python client, for a mission or a prompt, in turns with the console's loop."""

import math
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from contextlib import closing
from typing import Any, TypeVar

from atlas_captain.client import POLL_PERIOD, Client, Interrupted
from atlas_captain.console.service_calls import ServiceCalls
from atlas_captain.link import ScopedBus, StackLink
from atlas_captain.playback import RehearsedMotion, Rehearser
from atlas_core.msgs.topics import Topic
from atlas_core.msgs.types import Reply

MAX_REHEARSED = 32  # motions that the clients share, so that a run repeats no check

T = TypeVar("T")


class Coroutine:
    """A thread that runs only during `resume`, until it next sleeps. It is its own `Clock`.

    So it shares the loop's bus without locks, and keeps the loop's time, in lockstep too.
    """

    def __init__(self, work: Callable[["Coroutine"], None]) -> None:
        self._resumed, self._paused = threading.Semaphore(0), threading.Semaphore(0)
        self._now = self._wake = -math.inf
        self._outcome = Future[None]()
        self._cancelled = ""
        threading.Thread(target=self._run, args=[work], daemon=True).start()

    @property
    def is_done(self) -> bool:
        return self._outcome.done()

    def resume(self, now: float) -> None:
        """Give it a turn if it has slept for long enough. What it raises is raised here."""
        self._now = now
        if not self.is_done and (now >= self._wake or self._cancelled):
            self._resumed.release()
            self._paused.acquire()
            if self.is_done:
                self._outcome.result()

    def cancel(self, why: str) -> None:
        """Run it to its end now. Each of its sleeps raises `Interrupted`."""
        self._cancelled = why
        self.resume(self._now)

    def monotonic(self) -> float:
        return self._now

    def sleep(self, seconds: float, /) -> None:
        if not self._cancelled:
            self._wake = self._now + seconds
            self._paused.release()
            self._resumed.acquire()
        self.raise_if_cancelled()

    def raise_if_cancelled(self) -> None:
        if self._cancelled:
            raise Interrupted(self._cancelled)

    def _run(self, work: Callable[["Coroutine"], None]) -> None:
        self._resumed.acquire()
        try:
            work(self)
            self._outcome.set_result(None)
        except BaseException as error:
            self._outcome.set_exception(error)
        self._paused.release()


class CoroutineLink(ScopedBus):
    """A client's link inside a coroutine. Its calls join the console's, so an e-stop drops them."""

    def __init__(
        self, link: StackLink, calls: ServiceCalls, clock: Coroutine, publishers: dict[str, Any]
    ) -> None:
        """`publishers` outlive it, by topic, since a bus cannot drop one."""
        super().__init__(link)
        self.namespace, self._calls, self._clock = link.namespace, calls, clock
        self._publishers = publishers

    def publisher(self, topic: Topic[T]) -> Callable[[T], None]:
        if topic.name not in self._publishers:
            self._publishers[topic.name] = super().publisher(topic)
        return self._publishers[topic.name]

    def call(self, name: str, timeout: float) -> Reply | None:
        self._clock.raise_if_cancelled()
        reply, end = self._calls.call(name), self._clock.monotonic() + timeout
        while not reply.done() and self._clock.monotonic() < end:
            self._clock.sleep(POLL_PERIOD)
        return reply.result() if reply.done() else None

    def ping(self, nodes: Iterable[str], timeout: float) -> None:
        """Does nothing: the nodes found the console as they came up."""


class ClientSpawner:
    """Makes coroutines that each have a `Client` of their own, on the console's link."""

    def __init__(self, link: StackLink, calls: ServiceCalls, rehearser: Rehearser | None) -> None:
        self._link, self._calls, self._publishers = link, calls, dict[str, Any]()
        self._rehearser, self._rehearsed = rehearser, dict[Any, RehearsedMotion]()

    def spawn(self, work: Callable[[Client], None]) -> Coroutine:
        def with_client(clock: Coroutine) -> None:
            with closing(CoroutineLink(self._link, self._calls, clock, self._publishers)) as link:
                client = Client(link, clock=clock)
                client.rehearser, client.rehearsed = self._rehearser, self._rehearsed
                work(client)

        if len(self._rehearsed) > MAX_REHEARSED:
            self._rehearsed = {}
        return Coroutine(with_client)
