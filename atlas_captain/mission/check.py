"""Whether the stack at hand can do every step of a mission."""

from collections.abc import Mapping

from atlas_captain.mission.file import Line, Mission, Step
from atlas_captain.navigation import steers
from atlas_core.behavior import Behavior
from atlas_core.errors import AtlasError, unknown
from atlas_core.messages import Mode


def check_mission(mission: Mission, records: Mapping[str, Behavior], running: str | None) -> None:
    """`running` is the behavior that runs before it. A failure leaves none running."""
    _check(mission, mission.steps, records, running)
    _check(mission, mission.on_failure, records, None)


def _check(
    mission: Mission, lines: list[Line], records: Mapping[str, Behavior], running: str | None
) -> None:
    for line in lines:
        try:
            running = _after(line.step, line.timeout, records, running)
        except AtlasError as error:
            raise AtlasError(f"{mission.path}, line {line.number}: {error}") from None


def _after(
    step: Step, timeout: float, records: Mapping[str, Behavior], running: str | None
) -> str | None:
    """The behavior that runs once the step is done."""
    name = step.do if step.start is None else step.start
    if name is not None and name not in records:
        raise AtlasError(unknown("behavior", name, records))
    if step.do:
        record = records[step.do]
        if record.duration is None and step.do not in (Mode.HOLD, Mode.PARK):
            raise AtlasError(f"{step.do} has no end to wait for; write 'start: {step.do}'")
        if (record.duration or 0) >= timeout:
            raise AtlasError(f"{step.do} takes {record.duration:g} s; its timeout is {timeout:g} s")
        return record.successor
    if step.go_to and not (running and steers(records[running])):
        able = [f"'start: {name}'" for name, record in records.items() if steers(record)]
        raise AtlasError(
            f"go_to needs {' or '.join(able)} before it"
            if able
            else "go_to needs a behavior that follows cmd_vel, and this stack has none"
        )
    if step.prompt:
        raise AtlasError("a prompt needs a Large Behavior Model, and none is loaded")
    return None if step.stop else step.start or running
