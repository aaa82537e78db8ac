"""The mission file. Every complaint about it names a line."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, ValidationError, model_validator
from ruamel.yaml import YAML, MappingNode, Node, SequenceNode

from atlas_captain.navigation import Pose2D
from atlas_captain.playback import MotionSource
from atlas_core.errors import AtlasError
from atlas_core.files import MAX_YAML_BYTES, Record, UnknownKey, parse, read_text, read_yaml

MAX_STEPS = 1000
VERBS = ("start", "do", "go_to", "approach", "prompt", "play", "wait", "stop", "home")
BARE_VERBS = ("stop", "home")
TIMED_VERBS = ("do", "go_to", "approach", "prompt")

Seconds = Annotated[float, Field(strict=True, gt=0, le=86_400)]
Metres = Annotated[float, Field(strict=True, ge=-1000, le=1000)]
Degrees = Annotated[float, Field(strict=True, ge=-360, le=360)]


class GoToGoal(Record):
    """The pose of a `go_to` step, and the frame that it is in."""

    x: Metres
    y: Metres
    yaw: Annotated[float, Field(strict=True)] | None = None  # rad
    yaw_degrees: Degrees | None = None
    frame: Literal["odom", "start", "heading"] = "odom"
    tolerance: Annotated[Metres, Field(gt=0)] | None = None
    yaw_tolerance_degrees: Annotated[Degrees, Field(gt=0)] | None = None

    @model_validator(mode="after")
    def _has_one_yaw(self) -> Self:
        if (self.yaw is None) == (self.yaw_degrees is None):
            raise ValueError("give either yaw, in radians, or yaw_degrees")
        if abs(self.radians) > math.tau + 0.01:
            raise ValueError(f"yaw is in radians; for {self.yaw:g}°, write yaw_degrees")
        return self

    @property
    def radians(self) -> float:
        return self.yaw if self.yaw is not None else math.radians(self.yaw_degrees or 0)

    def in_odom(self, start: Pose2D, here: Pose2D) -> Pose2D:
        """Return the goal in `odom`, for a robot that began at `start` and is now `here`."""
        origin = {"odom": Pose2D(0, 0, 0), "start": start, "heading": here}[self.frame]
        return origin.moved(Pose2D(self.x, self.y, self.radians))


class MissionStep(Record):
    """One step of a mission, which has exactly one verb."""

    start: str | None = None
    do: str | None = None
    go_to: GoToGoal | None = None
    approach: str | None = None
    prompt: Annotated[str, Field(pattern=r"\S", max_length=500)] | None = None
    play: MotionSource | None = None
    wait: Seconds | None = None
    stop: Literal[True] | None = None
    home: Literal[True] | None = None
    timeout: Seconds | None = None

    @model_validator(mode="wrap")
    @classmethod
    def _has_one_verb(cls, data: Any, build: Any) -> Self:
        data = next(({verb: True} for verb in BARE_VERBS if data in (verb, {verb: None})), data)
        if not isinstance(data, dict):
            raise ValueError(f"a step is 'stop', or 'key: value' with one of {', '.join(VERBS)}")
        is_short = isinstance(data.get("play"), str)
        step = build(data | {"play": {"file": data["play"]}} if is_short else data)
        verbs = [verb for verb in VERBS if verb in data]
        if len(verbs) != 1:
            raise ValueError(f"a step has exactly one of {', '.join(VERBS)}")
        if data[verbs[0]] is None:
            raise ValueError(f"{verbs[0]} needs a value")
        if "timeout" in data and verbs[0] not in TIMED_VERBS:
            raise ValueError(f"only {', '.join(TIMED_VERBS)} take a timeout")
        return step

    def __str__(self) -> str:
        if goal := self.go_to:
            return f"go_to {goal.x:g}, {goal.y:g}, {math.degrees(goal.radians):.0f}°"
        if self.play:
            return f"play {self.play.file.name}"
        verb = next(verb for verb in VERBS if getattr(self, verb) is not None)
        return verb if verb in BARE_VERBS else f"{verb} {getattr(self, verb)}"

    @property
    def in_words(self) -> str:
        """The step as a captain would say it."""
        if goal := self.go_to:
            where = {"odom": "", "start": " from the start", "heading": " from here"}[goal.frame]
            facing = round(math.degrees(goal.radians))
            return f"go to {round(goal.x, 2):g}, {round(goal.y, 2):g} m{where}, facing {facing}°"
        if self.prompt:
            return f"prompt “{self.prompt}”"
        if self.play:
            return str(self)
        return f"wait {self.wait:g} s" if self.wait else str(self).replace("_", " ")


class MissionFile(Record):
    """The keys of a mission's YAML file."""

    version: Literal[1] = 1
    timeout: Seconds = 120.0  # of each step that has none of its own
    steps: list[MissionStep] = Field(min_length=1, max_length=MAX_STEPS)
    on_failure: list[MissionStep] = Field(default=[], max_length=MAX_STEPS)


@dataclass(frozen=True)
class NumberedStep:
    """A step with its line number in the file, and the timeout that applies to it."""

    number: int
    step: MissionStep
    timeout: float  # s


@dataclass(frozen=True)
class Mission:
    """A mission that is ready to run: its steps, and those that follow a failure."""

    path: Path
    steps: list[NumberedStep]
    on_failure: list[NumberedStep]


def read_mission(path: Path, folder: Path | None = None) -> Mission:
    """Read and validate a mission file. An error names the line.

    Its motions lie beside it, or in `folder`.
    """
    data = read_yaml(path)
    root = YAML(typ="safe", pure=True).compose(read_text(path, MAX_YAML_BYTES))
    if isinstance(data.get("on_failure"), str | dict):
        data["on_failure"] = [data["on_failure"]]
    try:
        file = MissionFile.model_validate(data)
    except ValidationError as error:
        first = error.errors()[0]
        cause = first.get("ctx", {}).get("error")
        named = cause.key if isinstance(cause, UnknownKey) else ""
        try:
            parse(MissionFile, data, f"{path}, line {_line_of(root, [*first['loc'], named])}")
        except AtlasError as complaint:
            list_index = ".".join(map(str, first["loc"][:2]))  # the line says it better
            text = str(complaint).replace(f" {list_index}:", "", len(first["loc"]) == 2)
            raise AtlasError(text.replace(f" {list_index}.", " ", 1)) from None
        raise

    def lines(key: str) -> list[NumberedStep]:
        steps: list[MissionStep] = [
            step.model_copy(update={"play": step.play and step.play.within(folder or path.parent)})
            for step in getattr(file, key)
        ]
        return [
            NumberedStep(_line_of(root, [key, i]), step, step.timeout or file.timeout)
            for i, step in enumerate(steps)
        ]

    return Mission(path, lines("steps"), lines("on_failure"))


def _line_of(node: Node, keys: Sequence[str | int]) -> int:
    """The line number of the deepest of these nested keys that the file has."""
    mark = node.start_mark
    for key in keys:
        if isinstance(node, SequenceNode) and isinstance(key, int):
            node = node.value[key]
            mark = node.start_mark
        elif isinstance(node, MappingNode):
            for name, value in node.value:
                if name.value == key:
                    node, mark = value, name.start_mark
    return mark.line + 1
