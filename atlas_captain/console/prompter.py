"""The prompt box: it starts the behavior that the LBM needs, and gives way to a teleoperator."""

from atlas_captain.client import UNDER_WAY
from atlas_captain.console.service_calls import ServiceCalls
from atlas_captain.console.telemetry import Telemetry
from atlas_core.errors import AtlasError
from atlas_core.msgs import topics
from atlas_core.msgs.bus import Bus

LEAD = 0.1  # s by which the LBM must have heard of its behavior
PATIENCE = 2.0  # s for that behavior to start


class Prompter:
    """Sends a prompt to the LBM once the behavior that it needs is running."""

    def __init__(self, bus: Bus, telemetry: Telemetry, calls: ServiceCalls) -> None:
        self._telemetry, self._calls, self._send = telemetry, calls, bus.publisher(topics.PROMPT)
        self._send_speed = bus.publisher(topics.PROMPT_SPEED)
        self._waiting: tuple[str, str, float] | None = None  # text, behavior, and its expiry
        self._due, self._cancelled = 0.0, ""

    def give(self, text: str, now: float) -> None:
        if (status := self._telemetry.prompt) is None:
            raise AtlasError(
                "no Large Behavior Model is loaded; bring the stack up with --scene workshop, "
                "or --lbm FILE"
            )
        needs = status.values["needs"]
        self._waiting, self._due = (text, needs, now + PATIENCE), now + LEAD
        self._send_speed(1.0)  # or the last client's would hold
        if not self._runs(needs):
            self._calls.call(topics.start_service(needs))

    def forget(self) -> None:
        self._waiting = None

    def cancel(self) -> None:
        """Ends what the LBM is doing, whoever prompted it."""
        status = self._telemetry.prompt
        busy = status.values["run"] if status and status.values["state"] in UNDER_WAY else ""
        if busy not in ("", self._cancelled):
            self._cancelled = busy
            self._send("")

    def step(self, now: float) -> None:
        if self._waiting is None:
            return
        text, needs, expiry = self._waiting
        if now > expiry:
            self.forget()
        elif not self._runs(needs):
            self._due = now + LEAD
        elif now >= self._due:
            self.forget()
            self._send(text)

    def _runs(self, behavior: str) -> bool:
        return self._telemetry.running is not None and self._telemetry.running.name == behavior
