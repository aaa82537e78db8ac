"""What happened in a run: changes of mode, behavior and control, missions' steps, and faults."""

from dataclasses import dataclass

from atlas_core.msgs import topics
from atlas_core.msgs.types import Status
from atlas_data.flight_log.format import LogEntry
from atlas_data.flight_log.reader import decode


@dataclass(frozen=True)
class Event:
    """A change of mode, behavior or control, a mission's step, or a fault raised or cleared."""

    time: float  # s since the log began
    kind: str  # mode, control, behavior, mission, fault or cleared
    name: str
    detail: str = ""


class EventList:
    """Extracts events from a log's messages, and lists each fault once until it is cleared."""

    def __init__(self) -> None:
        self.found: list[Event] = []
        self._faults: set[str] = set()  # those already listed
        self._latched: set[str] = set()  # in the controller's last diagnostics
        self._mission: Status | None = None  # which is repeated while it runs

    def add(self, time: float, entry: LogEntry) -> None:
        match entry.topic:
            case topics.MODE.name:
                self.found.append(Event(time, "mode", decode(topics.MODE, entry)))
            case topics.IN_CONTROL.name:
                owners = decode(topics.IN_CONTROL, entry)
                self.found.append(Event(time, "control", owners or "no policy"))
            case topics.BEHAVIOR_STATUS.name:
                if (status := decode(topics.BEHAVIOR_STATUS, entry)).name:
                    self.found.append(Event(time, "behavior", status.name, status.message))
            case topics.MISSION_STATUS.name:
                self._follow_mission(time, decode(topics.MISSION_STATUS, entry))
            case topics.FAULTS.name:
                for name, cause in decode(topics.FAULTS, entry).values.items():
                    self._raise(time, name, cause)
            case topics.DIAGNOSTICS.name:
                for status in decode(topics.DIAGNOSTICS, entry)[1]:
                    if status.name == "controller":
                        self._compare(time, status)

    def _follow_mission(self, time: float, mission: Status) -> None:
        if mission != self._mission:
            self._mission, state = mission, mission.values.get("state", "")
            detail = ": ".join(filter(None, [state, mission.message]))
            self.found.append(Event(time, "mission", mission.name, detail))

    def _compare(self, time: float, controller: Status) -> None:
        latched = controller.faults
        for name, cause in latched.items():
            self._raise(time, name, cause)
        if cleared := sorted(self._latched - latched.keys()):
            self.found += [Event(time, "cleared", name) for name in cleared]
            self._faults = set(latched)
        self._latched = set(latched)

    def _raise(self, time: float, name: str, cause: str) -> None:
        if name not in self._faults:
            self._faults.add(name)
            self.found.append(Event(time, "fault", name, cause))
