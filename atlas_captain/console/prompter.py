"""The prompt box: it gives the LBM a task, gives way to a teleoperator, and logs the outcome."""

from atlas_captain.client import UNDER_WAY, Client, Interrupted
from atlas_captain.console.coroutine import ClientSpawner, Coroutine
from atlas_captain.console.event_log import EventLog
from atlas_captain.console.wording import plain
from atlas_core.errors import AtlasError
from atlas_core.msgs import topics
from atlas_core.msgs.bus import Bus, unread
from atlas_core.msgs.types import Status


class Prompter:
    """Prompts as the Python client does, and follows every prompt, whoever gave it."""

    def __init__(self, bus: Bus, spawner: ClientSpawner, log: EventLog) -> None:
        self._spawner, self._log = spawner, log
        self._send, self._statuses = bus.publisher(topics.PROMPT), bus.reader(topics.PROMPT_STATUS)
        self.status: Status | None = None  # None without a Large Behavior Model
        self._giving: Coroutine | None = None
        self._begun: Status | None = None  # the prompt that the LBM is working at
        self._cancelled = ""  # the number of a run

    @property
    def is_under_way(self) -> bool:
        return self.status is not None and self.status.values["state"] in UNDER_WAY

    def give(self, text: str) -> None:
        if self.status is None:
            raise AtlasError(
                "no Large Behavior Model is loaded; bring the stack up with --scene workshop, "
                "or --lbm FILE"
            )

        def work(client: Client) -> None:
            try:
                client.prompt(text)
            except AtlasError as error:
                if not (isinstance(error, Interrupted) or str(error).startswith("the prompt")):
                    self._log.tell(f"prompt “{text}” failed: {plain(str(error))}", ok=False)

        self.forget()
        self._giving = self._spawner.spawn(work)

    def forget(self) -> None:
        """Drop a prompt that has not reached the LBM yet."""
        if self._giving:
            self._giving.cancel("it was withdrawn")

    def cancel(self) -> None:
        """End what the LBM is doing, too."""
        self.forget()
        if self.status and self.is_under_way and self.status.values["run"] != self._cancelled:
            self._cancelled = self.status.values["run"]
            self._send("")

    def step(self, now: float) -> None:
        for status in unread(self._statuses):
            self._hear(status)
        if self._giving:
            self._giving.resume(now)

    def _hear(self, status: Status) -> None:
        values, state = status.values, status.values["state"]
        if self._begun and self._begun.values["run"] != values["run"]:
            self._log.tell(f"prompt “{self._begun.name}” was cancelled")
            self._begun = None
        if values["reason"] == f"start {values['needs']} first":  # a client asks before it starts
            status = Status("", values={**values, "state": "idle", "reason": ""})
        elif state in ("finished", "failed"):
            self._log.tell(f"prompt “{status.name}” {status.message}", ok=state == "finished")
            self._begun = None
        elif state in ("running", "holding") and not self._begun:
            self._log.tell(f"prompt “{status.name}” started")
            self._begun = status
        self.status = status
