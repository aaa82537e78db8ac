"""Checks and runs missions for the pages. A click on the floor, or an approach, is one too."""

import json
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from atlas_captain.approach import pickup_of
from atlas_captain.client import TASK_TIMEOUT, Client, Interrupted
from atlas_captain.console.clients import Page
from atlas_captain.console.coroutine import ClientSpawner, Coroutine
from atlas_captain.console.event_log import EventLog
from atlas_captain.console.external_control import OWN
from atlas_captain.console.wording import plain
from atlas_captain.mission.file import GoToGoal, Mission, MissionStep, NumberedStep
from atlas_captain.mission.run import check_mission, run_mission
from atlas_captain.mission.status import MissionProgress
from atlas_captain.navigation import Pose2D, gaits
from atlas_core.behavior import Behavior
from atlas_core.errors import AtlasError


def mission_to(goal: Pose2D) -> Mission:
    """Return a mission that only goes to a pose in `odom`."""
    return mission_of(MissionStep(go_to=GoToGoal(x=goal.x, y=goal.y, yaw=goal.yaw)))


def mission_to_load(
    behavior: str, records: Mapping[str, Behavior], running: Behavior | None
) -> Mission:
    """Return a mission that approaches a behavior's load, and first starts a gait if none runs."""
    pickup_of(behavior, records)
    if running and running.load:
        raise AtlasError("set the load down first")
    able = gaits(records)
    starts = [] if running and running.name in able else able[:1]
    return mission_of(*(MissionStep(start=name) for name in starts), MissionStep(approach=behavior))


def mission_of(*steps: MissionStep) -> Mission:
    """Return a mission that has no file."""
    return Mission(Path(), [NumberedStep(1, step, TASK_TIMEOUT) for step in steps], [])


class MissionRunner:
    """Runs one mission at a time, and checks others meanwhile."""

    def __init__(self, spawner: ClientSpawner, log: EventLog) -> None:
        self._spawner, self._log = spawner, log
        self._run: Coroutine | None = None
        self._checks: dict[Page, Coroutine] = {}
        self._key = self._name = ""  # of the latest mission's file; a click on the floor has none
        self._progress = MissionProgress()

    @property
    def is_running(self) -> bool:
        return self._run is not None and not self._run.is_done

    def check(self, mission: Mission, key: str, page: Page) -> None:
        """Tell the page whether the stack can do every step. Nothing moves."""

        def work(client: Client) -> None:
            problem = ""
            try:
                check_mission(mission, client)
            except Interrupted:
                return
            except AtlasError as error:
                problem = plain(str(error))
            page.send(json.dumps({"type": "checked", "key": key, "problem": problem}))

        if earlier := self._checks.get(page):
            earlier.cancel("another check was asked for")
        self._checks[page] = self._spawner.spawn(work)

    def run(self, mission: Mission, key: str = "") -> None:
        """Start a mission. Only one without a file gives way to the next."""
        if self.is_running and self._key:
            raise AtlasError(f"mission {self._name} is running; stop it first")
        self.cancel("another goal took its place")
        self._key, self._name, self._progress = key, mission.path.name, MissionProgress()
        title = f"mission {self._name}" if key else f"“{mission.steps[-1].step.in_words}”"

        def follow(progress: MissionProgress) -> None:
            self._progress = replace(progress, reason=plain(progress.reason))

        def work(client: Client) -> None:
            try:
                run_mission(mission, client, follow=follow, sender=OWN)
            except AtlasError as error:
                state = "stopped" if isinstance(error, Interrupted) else "failed"
                follow(MissionProgress(state, str(error)))
            state, reason = self._progress.state, self._progress.reason
            self._log.tell(f"{title} {state}{reason and ': '}{reason}", ok=state != "failed")

        self._log.tell(f"{title} started")
        self._run = self._spawner.spawn(work)

    def cancel(self, why: str) -> None:
        """End the mission that runs, without its steps for failure. The behavior goes on."""
        if self._run:
            self._run.cancel(why)

    def step(self, now: float) -> None:
        for each in filter(None, [self._run, *self._checks.values()]):
            each.resume(now)
        self._checks = {page: check for page, check in self._checks.items() if not check.is_done}

    def view(self) -> dict[str, Any] | None:
        """Return the progress of the mission that runs, or that ran last."""
        return {"key": self._key, "name": self._name, **vars(self._progress)} if self._run else None
