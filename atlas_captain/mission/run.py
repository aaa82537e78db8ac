"""Carrying out a mission."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

from atlas_captain.client import Client, Interrupted
from atlas_captain.mission.check import check_mission
from atlas_captain.mission.file import Line, Mission
from atlas_captain.navigation import Place
from atlas_core.errors import AtlasError

SETTLING = 0.3  # s after a start, in which a policy has answered or failed


@dataclass(frozen=True)
class Done:
    line: int
    step: str
    seconds: float
    pose: Place | None  # after it, in `odom`
    failure: str | None = None


@dataclass
class Outcome:
    steps: list[Done] = field(default_factory=list)
    on_failure: list[Done] = field(default_factory=list)

    @property
    def failed(self) -> Done | None:
        return next((done for done in self.steps if done.failure), None)


def run_mission(
    mission: Mission, client: Client, tell: Callable[[Done], None] = lambda _: None
) -> Outcome:
    """A wrong mission is raised before anything moves. A step that fails stops the robot.

    The steps for failure follow, unless it was a person who stopped the robot.
    """
    check_mission(mission, client)
    outcome, origin = Outcome(), client.pose()

    halts = client.halts_by_others()

    def heed() -> None:
        if client.halts_by_others() > halts:
            raise Interrupted("the mission was interrupted: somebody stopped the robot")

    def carry_out(lines: list[Line], log: list[Done]) -> AtlasError | None:
        for line in lines:
            try:
                began = client.odometry().stamp
                heed()
                _take(line, client, origin)
                now = client.odometry()
            except AtlasError as error:
                if not isinstance(error, Interrupted):
                    _halt(client)
                log.append(Done(line.number, str(line.step), 0.0, None, str(error)))
                tell(log[-1])
                return error
            log.append(Done(line.number, str(line.step), now.stamp - began, Place.of(now)))
            tell(log[-1])
        return None

    try:
        error = carry_out(mission.steps, outcome.steps)
        if error and not isinstance(error, Interrupted) and client.halts_by_others() <= halts:
            carry_out(mission.on_failure, outcome.on_failure)
    except BaseException:  # Ctrl-C
        _halt(client)
        raise
    return outcome


def _take(line: Line, client: Client, origin: Place) -> None:
    step = line.step
    if step.start:
        client.start(step.start)
        client.sleep(SETTLING)
    elif step.do:
        client.do(step.do, line.timeout)
    elif goal := step.go_to:
        place = Place(goal.x, goal.y, goal.radians)
        if goal.frame == "start":
            client.go_to(*origin.moved(place), timeout=line.timeout)
        else:
            client.go_to(*place, goal.frame, line.timeout)
    elif step.prompt:
        client.prompt(step.prompt)
        client.wait_for_prompt(line.timeout)
    elif step.wait:
        client.sleep(step.wait)
    else:
        client.stop()


def _halt(client: Client) -> None:
    with suppress(AtlasError):  # a stack that does not answer is what is being reported
        client.stop()
