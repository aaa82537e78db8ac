"""Checks a mission against the running stack, and carries it out."""

import math
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from typing import Any

from atlas_captain.approach import pickup_of
from atlas_captain.client import Client, Interrupted
from atlas_captain.mission.file import Mission, NumberedStep
from atlas_captain.mission.prompts import PromptChecker
from atlas_captain.mission.status import MissionProgress, broadcasting
from atlas_captain.navigation import Pose2D, follows_cmd_vel, gaits
from atlas_captain.playback import gait_around
from atlas_core.errors import AtlasError, unknown
from atlas_core.msgs.types import FINITE_MODES, ODOM, Mode

SETTLING = 0.3  # s after a start, in which a policy has answered or failed


@dataclass(frozen=True)
class StepReport:
    """How one step went: how long it took and where it ended, or why it failed."""

    line: int
    step: str
    seconds: float
    pose: Pose2D | None  # after it, in `odom`
    failure: str | None = None


@dataclass
class MissionResult:
    """The reports of the steps that were run, and of those that followed a failure."""

    steps: list[StepReport] = field(default_factory=list)
    on_failure: list[StepReport] = field(default_factory=list)

    @property
    def failed(self) -> StepReport | None:
        return next((done for done in self.steps if done.failure), None)


def run_mission(
    mission: Mission,
    client: Client,
    tell: Callable[[StepReport], None] = lambda _: None,
    follow: Callable[[MissionProgress], None] = lambda _: None,
    sender: str = "script",
) -> MissionResult:
    """Check a mission before anything moves, and run it. A step that fails stops the robot.

    The steps for failure follow, unless it was a person who stopped the robot. `tell` hears how
    each step ended, and `follow` hears the progress that `sender` publishes on `mission_status`.
    """
    halts = client.halts_by_others()  # first, since a check may rehearse for a while
    check_mission(mission, client)
    outcome, origin, progress = MissionResult(), client.pose(), MissionProgress()

    def check_not_stopped() -> None:
        if client.halts_by_others() > halts:
            raise Interrupted("the mission was interrupted: somebody stopped the robot")

    def announce(**changes: Any) -> None:
        nonlocal progress
        progress = replace(progress, **changes)
        publish(progress)
        follow(progress)

    def carry_out(
        lines: list[NumberedStep], log: list[StepReport], first: int = 0
    ) -> AtlasError | None:
        for index, line in enumerate(lines, first):
            try:
                began, go_to = client.odometry(), line.step.go_to
                check_not_stopped()
                goal = go_to.in_odom(origin, Pose2D.of(began)) if go_to else None
                announce(step=index, doing=line.step.in_words, goal=goal)
                _take(line, client, goal)
                now = client.odometry()
            except AtlasError as error:
                if not isinstance(error, Interrupted):
                    _halt(client)
                log.append(StepReport(line.number, str(line.step), 0.0, None, str(error)))
                tell(log[-1])
                reason = f"{progress.reason}; then {error}" if progress.reason else str(error)
                announce(step=index, failed=(*progress.failed, index), reason=reason, goal=None)
                return error
            seconds = now.stamp - began.stamp
            log.append(StepReport(line.number, str(line.step), seconds, Pose2D.of(now)))
            tell(log[-1])
        return None

    with broadcasting(client.bus, mission, sender) as publish:
        state = "stopped"
        try:
            if (error := carry_out(mission.steps, outcome.steps)) is None:
                state = "succeeded"
            elif not isinstance(error, Interrupted) and client.halts_by_others() <= halts:
                state = "failed"
                carry_out(mission.on_failure, outcome.on_failure, len(mission.steps))
        except BaseException:  # Ctrl-C
            _halt(client)
            raise
        finally:
            announce(state=state, goal=None)
    return outcome


def _take(line: NumberedStep, client: Client, goal: Pose2D | None) -> None:
    step = line.step
    if step.start:
        client.start(step.start)
        client.sleep(SETTLING)
    elif step.do:
        client.do(step.do, line.timeout)
    elif step.go_to and goal:
        metres, degrees = step.go_to.tolerance, step.go_to.yaw_tolerance_degrees
        client.go_to(*goal, ODOM, line.timeout, metres, degrees and math.radians(degrees))
    elif step.approach:
        client.approach(step.approach, line.timeout)
    elif step.prompt:
        client.prompt(step.prompt)
        client.wait_for_prompt(line.timeout)
    elif step.play:
        client.play(**dict(step.play))
    elif step.wait:
        client.sleep(step.wait)
    elif step.home:
        client.home()
    else:
        client.stop()


def _halt(client: Client) -> None:
    with suppress(AtlasError):  # a stack that does not answer is what is being reported
        client.stop()


def check_mission(mission: Mission, client: Client) -> None:
    """Raise if the stack cannot do some step. Those for failure begin with no behavior running."""
    with closing(PromptChecker(client)) as prompts:
        for lines, running in ((mission.steps, client.running()), (mission.on_failure, None)):
            for line in lines:
                try:
                    running = _after(line, client, prompts, running)
                except AtlasError as error:  # which stays `Interrupted`, if it is that
                    raise type(error)(f"{mission.path}, line {line.number}: {error}") from None


def _after(
    line: NumberedStep, client: Client, prompts: PromptChecker, running: str | None
) -> str | None:
    """The behavior that runs once the step is done."""
    step, timeout, records = line.step, line.timeout, client.records()
    name = step.do if step.start is None else step.start
    if name is not None and name not in records:
        raise AtlasError(unknown("behavior", name, records))
    if name == Mode.SET_DOWN:
        lifts = [records[running]] if running else [r for r in records.values() if r.pauses]
        if not (lifts and lifts[0].way_out):
            raise AtlasError("set_down needs a behavior that has lifted a load before it")
        return lifts[0].successor if step.do else None
    if step.do:
        record = records[step.do]
        if record.duration is None and step.do not in FINITE_MODES:
            raise AtlasError(f"{step.do} has no end to wait for; write 'start: {step.do}'")
        if (record.duration or 0) >= timeout:
            raise AtlasError(f"{step.do} takes {record.duration:g} s; its timeout is {timeout:g} s")
        return record.successor
    if step.approach is not None:
        pickup_of(step.approach, records)
        if running and records[running].load:
            raise AtlasError("approach needs empty arms; write 'do: set_down' before it")
    if (step.go_to or step.approach) and not (running and follows_cmd_vel(records[running])):
        verb, able = "go_to" if step.go_to else "approach", gaits(records)
        starts = " or ".join(f"'start: {name}'" for name in able)
        raise AtlasError(
            f"{verb} needs {starts} before it"
            if able
            else f"{verb} needs a behavior that follows cmd_vel, and this stack has none"
        )
    if step.home and running and records[running].whole_body_groups:
        raise AtlasError(f"home cannot take the arms from {running}; start another behavior first")
    if step.play:
        gait = gait_around(records, running)
        client.rehearse(**dict(step.play))
        return gait
    if step.prompt:
        client.prompted_behavior()  # or it would wait for an LBM that is not loaded
        return prompts.needs(step.prompt) or running
    return None if step.stop else step.start or running
