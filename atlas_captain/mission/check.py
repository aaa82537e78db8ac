"""Whether the stack at hand can do every step of a mission."""

from atlas_captain.client import Client
from atlas_captain.mission.file import Line, Mission
from atlas_captain.navigation import steers
from atlas_core.errors import AtlasError, unknown
from atlas_core.msgs.types import FINITE_MODES, Mode


def check_mission(mission: Mission, client: Client) -> None:
    """The steps for failure begin with no behavior running."""
    for lines, running in ((mission.steps, client.running()), (mission.on_failure, None)):
        for line in lines:
            try:
                running = _after(line, client, running)
            except AtlasError as error:
                raise AtlasError(f"{mission.path}, line {line.number}: {error}") from None


def _after(line: Line, client: Client, running: str | None) -> str | None:
    """The behavior that runs once the step is done."""
    step, timeout, records = line.step, line.timeout, client.records()
    name = step.do if step.start is None else step.start
    if name is not None and name not in records:
        raise AtlasError(unknown("behavior", name, records))
    if name == Mode.SET_DOWN:
        if not (running and records[running].load):
            raise AtlasError("set_down needs a behavior that has lifted a load before it")
        return records[running].successor if step.do else None
    if step.do:
        record = records[step.do]
        if record.duration is None and step.do not in FINITE_MODES:
            raise AtlasError(f"{step.do} has no end to wait for; write 'start: {step.do}'")
        if (record.duration or 0) >= timeout:
            raise AtlasError(f"{step.do} takes {record.duration:g} s; its timeout is {timeout:g} s")
        return record.successor
    if step.go_to and not (running and steers(records[running])):
        able = [f"'start: {n}'" for n, each in records.items() if steers(each) and not each.load]
        raise AtlasError(
            f"go_to needs {' or '.join(able)} before it"
            if able
            else "go_to needs a behavior that follows cmd_vel, and this stack has none"
        )
    if step.prompt:
        return client.prompted_behavior()
    return None if step.stop else step.start or running
