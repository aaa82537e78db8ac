"""What an importer is asked, and the contract that it fills in."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import AllowInfNan, model_validator

from atlas_core.errors import AtlasError
from atlas_core.files import Record
from atlas_core.robot import Robot
from atlas_policy.importing.network import Network
from atlas_policy.importing.vocabulary import translated
from atlas_policy.reference import Reference

USUAL_RATE = 50.0  # Hz
MODEST_COMMANDS = {"forward": (-1, 1), "sideways": (-0.5, 0.5), "turn": (-0.5, 0.5)}
SAME_ANGLE = 0.02  # rad; some exports round, or add a calibration error
UNBOUNDED = 1e30  # stands for an infinite end of a range, which JSON cannot hold

Bounds = tuple[Annotated[float, AllowInfNan()], Annotated[float, AllowInfNan()]]


class Foreign(Record):
    """Part of another framework's file, which holds much that is of no concern here."""

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        return {key: value for key, value in data.items() if key in cls.model_fields}


@dataclass(frozen=True)
class Request:
    """The arguments of `atlas import`."""

    source: Path
    format: str | None = None
    contract: Path | None = None
    description: Path | None = None
    model: Path | None = None
    motion: Path | None = None
    motion_rate: float | None = None
    rate: float | None = None
    gait_period: float | None = None
    terms: Mapping[str, str] = field(default_factory=dict)  # theirs to ours
    robot_gains: bool = False
    force: bool = False


@dataclass
class Draft:
    request: Request
    robot: Robot
    network: Network
    given: dict[str, Any]  # keys of the contract that the user has set, which win
    description: Path | None = None  # the YAML file that it is read from
    contract: dict[str, Any] = field(default_factory=lambda: {"joints": [], "observations": []})
    assumptions: list[str] = field(default_factory=list)
    reference: Reference | None = None
    motion: Path | None = None  # a file that holds the reference
    motion_columns: Sequence[str] = ()  # its joints, if they are not the robot's

    def assume(self, key: str, text: str) -> None:
        """Say what was taken for a key of the contract, unless the user has set it."""
        changes = self.given.get("joints")
        rows = changes.values() if isinstance(changes, dict) else changes or []
        is_set = key in self.given or any(key in row for row in rows)
        if not is_set and text not in self.assumptions:
            self.assumptions.append(text)

    def assume_rate(self) -> None:
        self.contract["rate"] = USUAL_RATE
        self.assume("rate", f"the rate is the framework's usual {USUAL_RATE:g} Hz (--rate)")

    def steer(self, ranges: Sequence[Bounds] | None) -> None:
        """Set the ranges of the velocity command, if any term reads it."""
        if ranges:
            self.contract["commands"] = dict(zip(MODEST_COMMANDS, ranges, strict=True))
        elif any(row.get("term") == "velocity_command" for row in self._observations):
            self.contract["commands"] = MODEST_COMMANDS
            self.assume(
                "commands",
                "it was trained up to 1 m/s ahead and back, 0.5 m/s sideways and 0.5 rad/s "
                "(`commands` in --contract)",
            )

    def drive(self, names: Sequence[str], **columns: Any) -> None:
        """Add joints. Each column is a list with a value for each, or one value for all."""
        spread = {key: each(values, names, key) for key, values in columns.items()}
        for index, name in enumerate(names):
            row = {key: values[index] for key, values in spread.items()}
            row = {key: value for key, value in row.items() if value is not None}
            self.contract["joints"].append({"name": name, **row})

    def act(
        self,
        names: Sequence[str],
        target: str,
        offset: float | list[float],
        defaults: Mapping[str, float],
        **columns: Any,
    ) -> None:
        """Add the joints of an action in Isaac Lab's manner: target = offset + scale * action."""
        offsets, angles = each(offset, names, "offset"), [defaults[name] for name in names]
        if target == "velocity":
            if any(offsets):
                raise AtlasError("a velocity action with an offset is not supported")
            offsets = angles
        elif max(map(abs, np.subtract(offsets, angles))) > SAME_ANGLE:
            if np.allclose(sorted(offsets), sorted(angles), atol=SAME_ANGLE):
                raise AtlasError("the action's offset is default_joint_pos in another order")
            self.assume("", "the action's offset is meant to differ from default_joint_pos")
        self.drive(names, target=target, default=offsets, **columns)

    def observe(self, name: str, **settings: Any) -> None:
        """Add the term that the frameworks know by this name. Settings of None are left out."""
        if "observations" in self.given:
            return
        settings = {key: value for key, value in settings.items() if value is not None}
        rows = [row | settings for row in translated(name, self.request.terms)]
        for index, row in enumerate(rows):
            if len(rows) > 1:  # together they are one term, with one history and one list of scales
                row.setdefault("frame", name)
                if isinstance(scale := row.get("scale"), list) and len(scale) % len(rows) == 0:
                    share = len(scale) // len(rows)
                    row["scale"] = scale[index * share : (index + 1) * share]
            if row["term"] == "gait_clock":
                row["period"] = self.request.gait_period or row.get("period")
                if row["period"] is None:
                    raise AtlasError(f"the period of '{name}' is not stated: give --gait-period")
            self.contract["observations"].append(row)

    def observe_from(self, defaults: Mapping[str, float], name: str, **settings: Any) -> None:
        """Like `observe`, for a term that may be of these joints, measured from these angles."""
        first = len(self.contract["observations"])
        self.observe(name, **settings)
        driven = {row["name"]: row.get("default") for row in self.contract["joints"]}
        for row in self.contract["observations"][first:]:
            if not row["term"].startswith("joint_"):
                continue
            if list(defaults) != list(driven):
                row["joints"] = list(defaults)
            if watched := {name: angle for name, angle in defaults.items() if name not in driven}:
                self.contract["watched"] = watched | self.contract.get("watched", {})
            offsets = [angle - (watched | driven)[name] for name, angle in defaults.items()]
            if row["term"] == "joint_position" and any(abs(offset) > 1e-6 for offset in offsets):
                row["offset"] = offsets

    def drop_lone_frames(self) -> None:
        """For a single term, history by frame is history by term."""
        names = [row.get("frame") for row in self.contract["observations"]]
        for row in self.contract["observations"]:
            if names.count(row.get("frame")) == 1:
                row["frame"] = None

    @property
    def _observations(self) -> list[dict[str, Any]]:
        return self.given.get("observations", self.contract["observations"])


def each(values: Any, names: Sequence[str], what: str) -> list[Any]:
    """A value for each of the joints."""
    if not isinstance(values, list):
        return [values] * len(names)
    if len(values) != len(names):
        raise AtlasError(f"{what} has {len(values)} values for {len(names)} joints")
    return values


def bounded(bounds: Bounds | None) -> tuple[float, float] | None:
    """A clip as the contract has it."""
    if bounds is None or bounds == (-math.inf, math.inf):
        return None
    return max(bounds[0], -UNBOUNDED), min(bounds[1], UNBOUNDED)
