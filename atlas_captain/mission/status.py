"""A mission's progress, and its publication on `mission_status`."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from atlas_captain.mission.file import Mission
from atlas_captain.navigation import Pose2D
from atlas_core.msgs import topics
from atlas_core.msgs.bus import Bus
from atlas_core.msgs.topics import DIAGNOSTICS_PERIOD
from atlas_core.msgs.types import Level, Status


@dataclass(frozen=True)
class MissionProgress:
    """How far a mission has come. Steps count from 0, and those for failure follow the others."""

    state: str = "running"  # or succeeded, failed, or stopped by a person
    reason: str = ""
    step: int | None = None  # the latest to begin
    failed: tuple[int, ...] = ()
    doing: str = ""  # that step, in words
    goal: Pose2D | None = None  # in `odom`, during a `go_to`


@contextmanager
def broadcasting(
    bus: Bus, mission: Mission, sender: str
) -> Iterator[Callable[[MissionProgress], None]]:
    """Yield a function that publishes progress.

    A thread repeats it while the mission runs, so that silence shows a process that was killed.
    """
    send, lock, ended = bus.publisher(topics.MISSION_STATUS), threading.Lock(), threading.Event()
    running: Status | None = None

    def publish(progress: MissionProgress) -> None:
        nonlocal running
        state, step = progress.state, (progress.step or 0) + 1
        steps = len(mission.steps) + len(mission.on_failure) * (step > len(mission.steps))
        values = {"state": state, "step": str(step), "steps": str(steps), "sender": sender}
        level = Level.ERROR if state == "failed" else Level.OK
        message = progress.doing if state == "running" else progress.reason
        status = Status(mission.path.name, level, message, values)
        with lock:
            running = status if state == "running" else None
            send(status)

    def repeat() -> None:
        while not ended.wait(DIAGNOSTICS_PERIOD):
            with lock:
                if running:
                    send(running)

    threading.Thread(target=repeat, daemon=True).start()
    try:
        yield publish
    finally:
        ended.set()
