"""Notices a mission or a program that moves the robot from outside the console."""

import math

from atlas_captain.console.event_log import EventLog
from atlas_captain.console.wording import plain
from atlas_core.msgs import topics
from atlas_core.msgs.bus import Bus, unread
from atlas_core.msgs.topics import VELOCITY_TIMEOUT
from atlas_core.msgs.types import Status

OWN = "console"  # the sender of the console's own missions
SILENCE = 2.0  # s after which a mission's process counts as gone


class ExternalControlMonitor:
    """Listens to `mission_status` and to the velocity commands. Times are monotonic."""

    def __init__(self, bus: Bus, log: EventLog) -> None:
        self._log, self._statuses = log, bus.reader(topics.MISSION_STATUS)
        self._velocities = [bus.reader(topic) for topic in topics.VELOCITY_COMMANDS.values()]
        self.mission: Status | None = None  # while it runs
        self._heard = self._driven = self._explained = -math.inf

    def listen(self, now: float, *, explained: bool) -> None:
        """A velocity has no sender, so it is a stranger's unless it is `explained` otherwise."""
        for status in unread(self._statuses):
            if status.values.get("sender") != OWN:
                self._hear(status, now)
        if self.mission and now - self._heard > SILENCE:
            self._log.tell(f"mission {self.mission.name} has gone silent", ok=False)
            self.mission = None
        if explained or self.mission:
            self._explained = now
        moving = [velocity.any() for read in self._velocities for velocity in unread(read)]
        if any(moving) and now - self._explained > VELOCITY_TIMEOUT:
            self._driven = now

    def view(self, now: float) -> str:
        """Say who is driving, or nothing if no outsider is."""
        if mission := self.mission:
            step = "step {} of {}".format(*map(mission.values.get, ("step", "steps")))
            return f"Mission {mission.name} runs from elsewhere, {step}: {mission.message}"
        return "Another program is driving" if now - self._driven < VELOCITY_TIMEOUT else ""

    def _hear(self, status: Status, now: float) -> None:
        state = status.values.get("state")
        if state == "running" and not self.mission:
            self._log.tell(f"mission {status.name} started from elsewhere")
        elif state != "running":
            outcome = ": ".join(filter(None, [state, plain(status.message)]))
            self._log.tell(f"mission {status.name} {outcome}", ok=state == "succeeded")
        self.mission, self._heard = status if state == "running" else None, now
