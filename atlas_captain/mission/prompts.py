"""Asks the LBM in advance whether it would take a mission's prompts."""

from collections.abc import Callable
from functools import cached_property

from atlas_captain.client import TIMEOUT, Client
from atlas_captain.link import ScopedBus
from atlas_core.errors import AtlasError
from atlas_core.msgs import topics
from atlas_core.msgs.bus import unread
from atlas_core.msgs.types import Level, Status

REPEAT_TIME = 0.05  # s; a new publisher's first messages are lost


class PromptChecker:
    """Asks on `prompt_check`, once for each prompt. Nothing moves, and a running task goes on."""

    def __init__(self, client: Client) -> None:
        self._client, self._bus = client, ScopedBus(client.bus)
        self._verdicts: dict[str, Status] = {}

    def needs(self, prompt: str) -> str:
        """Return the behavior that this prompt starts, or nothing if it only says to stop."""
        for _ in range(round(TIMEOUT / REPEAT_TIME)):
            self._verdicts |= {verdict.name: verdict for verdict in unread(self._read)}
            if verdict := self._verdicts.get(prompt):
                if verdict.level == Level.ERROR:
                    raise AtlasError(f"the LBM refuses “{prompt}”: {verdict.message}")
                return verdict.values["task"] and verdict.values["needs"]
            self._send(prompt)
            self._client.sleep(REPEAT_TIME)
        raise AtlasError(f"the LBM did not say within {TIMEOUT:g} s whether it knows this prompt")

    def close(self) -> None:
        self._bus.close()

    @cached_property
    def _read(self) -> Callable[[], Status | None]:
        return self._bus.reader(topics.PROMPT_VERDICT)

    @cached_property
    def _send(self) -> Callable[[str], None]:
        return self._bus.publisher(topics.PROMPT_CHECK)
