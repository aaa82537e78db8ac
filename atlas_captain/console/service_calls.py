"""Service calls that do not block the console, keep their order, and never delay an e-stop."""

from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from queue import SimpleQueue

from atlas_captain.link import StackLink
from atlas_core.msgs.topics import ESTOP, LINK_LOST, STOP
from atlas_core.msgs.types import Reply

TIMEOUT = 3.0  # s
UNANSWERED = "got no answer, and may still take effect"


class ServiceCalls:
    """Calls services on one worker thread, and the e-stop on another.

    Without `threads`, as in lockstep, the calls are made in `replies`.
    """

    def __init__(self, link: StackLink, services: Iterable[str], *, threads: bool) -> None:
        self._link, self.estops = link, 0
        self._lanes = [ThreadPoolExecutor(1), ThreadPoolExecutor(1)] if threads else []
        self._waiting: SimpleQueue[Callable[[], object]] = SimpleQueue()
        self._replies: SimpleQueue[tuple[str, Reply]] = SimpleQueue()
        self._halts = 0
        for service in services:
            link.call(service, 0.0)  # asks nothing, but begins to look for it

    def call(self, service: str) -> Future[Reply]:
        """Queue a call. A stop cancels the calls that wait, and follows the one on its way."""
        if service in (STOP, LINK_LOST):
            self._halts += 1
        reply = Future[Reply]()
        self._submit(0, partial(self._unless_halted, service, self._halts, reply))
        return reply

    def estop(self) -> None:
        """Call the e-stop, and cancel the calls that wait. Any thread may do this."""
        self.estops += 1
        self._halts += 1
        self._submit(1, partial(self._call, ESTOP))

    def replies(self) -> list[tuple[str, Reply]]:
        while not self._waiting.empty():
            self._waiting.get()()
        return [self._replies.get() for _ in range(self._replies.qsize())]

    def close(self) -> None:
        for lane in self._lanes:
            lane.shutdown()

    def _submit(self, lane: int, job: Callable[[], object]) -> None:
        if self._lanes:
            self._lanes[lane].submit(job)
        else:
            self._waiting.put(job)

    def _unless_halted(self, service: str, halts: int, reply: Future[Reply]) -> None:
        if halts != self._halts:
            reply.set_result(Reply(False, "the robot was stopped first"))
            return
        estops = self.estops
        reply.set_result(self._call(service))
        if estops != self.estops:  # this call may have been a reset, and have arrived later
            self._submit(1, partial(self._call, ESTOP))

    def _call(self, service: str) -> Reply:
        reply = self._link.call(service, TIMEOUT) or Reply(False, f"{service} {UNANSWERED}")
        self._replies.put((service, reply))
        return reply
