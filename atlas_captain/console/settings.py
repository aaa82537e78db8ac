"""What the console is told of the stack that it belongs to."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from atlas_captain.playback import Rehearser
from atlas_core.msgs.bus import Bus
from atlas_core.robot import Robot

if TYPE_CHECKING:
    import mujoco


class EpisodeJudge(Protocol):
    """Says whether a demonstration has done its task."""

    usual_prompt: str

    @property
    def task(self) -> str: ...

    def begin(self, prompt: str) -> None: ...

    def watch(self) -> None: ...

    def failure(self) -> str | None: ...


@dataclass(frozen=True)
class ConsoleSettings:
    """The robot, its model, and where the console finds cameras and files."""

    robot: Robot
    model: Callable[[], "mujoco.MjModel"]  # of the robot in its scene; called for the first page
    simulated: bool
    demonstrations: Path  # the folder of the datasets
    missions: Path  # the folder of those that are on offer
    logs: Path  # the folder of the flight logs
    camera_topics: Mapping[str, str] = field(default_factory=dict)
    judge: Callable[[Bus], EpisodeJudge] | None = None  # if the stack has a task
    rehearser: Rehearser | None = None
