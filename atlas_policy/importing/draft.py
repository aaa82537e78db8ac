"""The contract that an importer fills in, and the frameworks' names for our observation terms."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import AllowInfNan, model_validator

from atlas_core.errors import AtlasError, unknown
from atlas_core.files import Record
from atlas_core.robot import Robot
from atlas_core.robot.unitree_motors import motor_slots
from atlas_policy.importing.network import ExportedNetwork
from atlas_policy.importing.torchscript import is_torchscript
from atlas_policy.reference import ReferenceFrames
from atlas_policy.terms import TERMS, term_names

USUAL_RATE, USUAL_ANCHOR = 50.0, "torso_link"  # Hz, and a link
USUAL_COMMANDS = {"forward": (-1, 1), "sideways": (-0.5, 0.5), "turn": (-0.5, 0.5)}
SAME_ANGLE = 0.02  # rad; some exports round, or add a calibration error
UNBOUNDED = 1e30  # stands for an infinite end of a range, which JSON cannot hold

Bounds = tuple[Annotated[float, AllowInfNan()], Annotated[float, AllowInfNan()]]

NAMES = {
    "linear_velocity": ["base_lin_vel", "imu_lin_vel"],
    "angular_velocity": ["base_ang_vel", "imu_ang_vel"],
    "gravity": ["projected_gravity", "imu_projected_gravity"],
    "acceleration": ["imu_lin_acc"],
    "joint_position": ["joint_pos_rel", "dof_pos"],
    "joint_angle": ["joint_pos"],
    "joint_velocity": ["joint_vel_rel", "joint_vel", "dof_vel"],
    "joint_torque": ["joint_effort"],
    "height_scan": ["height_scan"],
    "last_action": ["last_action", "actions"],
    "velocity_command": ["velocity_commands", "keyboard_velocity_commands"],
    "reference_joint_position": ["motion_joint_pos"],
    "reference_joint_velocity": ["motion_joint_vel"],
    "reference_offset": ["motion_anchor_pos_b", "motion_ref_pos_b"],
    "reference_orientation": ["motion_anchor_ori_b", "motion_ref_ori_b"],
}
LEFT_PHASE = {"term": "gait_clock", "select": [2, 0]}  # its sine, then its cosine
GATED_PHASE = LEFT_PHASE | {"standing": {"below": 0.1, "value": 0}}
BOTH_AT_PI = {"below": 0.01, "value": [-1, -1, 0, 0]}

VOCABULARY: dict[str, list[dict[str, Any]]] = {
    **{theirs: [{"term": ours}] for ours, names in NAMES.items() for theirs in names},
    "motion_command": [{"term": "reference_joint_position"}, {"term": "reference_joint_velocity"}],
    "command_lin_vel": [{"term": "velocity_command", "select": [0, 1]}],
    "command_ang_vel": [{"term": "velocity_command", "select": [2]}],
    "cos_phase": [{"term": "gait_clock", "select": [0, 1], "standing": BOTH_AT_PI}],
    "sin_phase": [{"term": "gait_clock", "select": [2, 3], "standing": BOTH_AT_PI}],
    "gait_phase": [LEFT_PHASE],
    "gait_phase_my": [GATED_PHASE],  # unitree_rl_mjlab's name in deploy.yaml
    "phase": [GATED_PHASE],  # and in its training
}

BEYOND_SENSES = re.compile(
    r"scan|height_map|(foot|feet|base)_height|contact|air_time|wrench|base_pos|root_\w+_w$"
    r"|image|camera|depth|lidar|^obj|terrain|friction|mass"
)


class ForeignRecord(Record):
    """Part of another framework's file, which holds much that is of no concern here."""

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, data: Any) -> Any:
        """Override `Record`'s check, and drop unknown keys instead."""
        if not isinstance(data, dict):
            return data
        return {key: value for key, value in data.items() if key in cls.model_fields}


@dataclass(frozen=True)
class ImportRequest:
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
    imu: str | None = None
    robot_gains: bool = False
    trust: bool = False  # TorchScript may run
    force: bool = False


@dataclass
class ContractDraft:
    """A contract in the making, with the assumptions made wherever the export is silent."""

    request: ImportRequest
    robot: Robot
    graph: Path  # an ONNX or TorchScript file
    given: dict[str, Any]  # keys of the contract that the user has set, which win
    description: Path | None = None  # the YAML file that it is read from
    contract: dict[str, Any] = field(default_factory=lambda: {"joints": [], "observations": []})
    assumptions: list[str] = field(default_factory=list)
    reference: ReferenceFrames | None = None
    motion: Path | None = None  # a file that holds the reference
    motion_columns: Sequence[str] = ()  # its joints, if they are not the robot's

    @cached_property
    def network(self) -> ExportedNetwork:
        """The ONNX graph. TorchScript is set here later, once the contract has given its width."""
        if is_torchscript(self.graph):
            raise AtlasError(
                f"{self.graph}: this format is read from an ONNX export, not TorchScript"
            )
        return ExportedNetwork(self.graph)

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

    def assume_imu(self, frame: str | None = None, point: Sequence[float] | None = None) -> None:
        """Take it to have sensed in this frame, or the base's, with the velocity of this point."""
        frame = frame or self.robot.urdf.base
        if "imu" not in self.given:
            self.contract |= {"imu": frame, "base_point": point}
            self.assume("", f"it was trained with an IMU in the frame of '{frame}' (--imu)")

    def assume_anchor(self) -> None:
        """Take the reference motion to place the torso, as the frameworks' G1 tasks do."""
        self.contract["anchor"] = USUAL_ANCHOR
        self.assume("anchor", f"the motion places '{USUAL_ANCHOR}' (`anchor` in --contract)")

    def assume_height_scan(self, link: str | None = None) -> None:
        """Take a height scan to have the frameworks' usual grid, round this link or the base."""
        self.contract.setdefault("height_scan", {"link": link})
        self.assume(
            "height_scan",
            "its height scan is 1.6 m by 1 m in steps of 0.1 m, round "
            f"'{self.contract['height_scan']['link'] or self.robot.urdf.base}', and steps over "
            "8 cm are obstacles to it (`height_scan` in --contract)",
        )
        if not self.robot.file.range_sensors:
            self.assume("", "the floor is level, since the robot file has no `range_sensors`")

    def set_command_ranges(self, ranges: Record | None) -> None:
        """Set the velocity command's ranges from a record of three: forward, sideways and turn."""
        if ranges:
            bounds = vars(ranges).values()
            self.contract["commands"] = dict(zip(USUAL_COMMANDS, bounds, strict=True))
        elif any(row.get("term") == "velocity_command" for row in self._observations):
            self.contract["commands"] = USUAL_COMMANDS
            self.assume(
                "commands",
                "it was trained up to 1 m/s ahead and back, 0.5 m/s sideways and 0.5 rad/s "
                "(`commands` in --contract)",
            )

    def joints_in_slots(self, slots: Sequence[int], key: str) -> list[str]:
        """Return the joints in these motor slots, which the export lists under `key`."""
        if len(set(slots)) != len(slots):
            raise AtlasError(f"{key} names a motor twice")
        motors, known_as = motor_slots(self.robot)
        if known_as:
            self.assume(
                "", f"the motor slots are those of Unitree's {known_as}, whose joints it has"
            )
        if empty := [slot for slot in slots if slot >= len(motors) or not motors[slot]]:
            raise AtlasError(
                f"{key} has the motor slot {empty[0]}, in which {self.robot.path} has no joint. "
                "If it has, list the joint in each slot there, as `drivers.unitree.motors`"
            )
        self.motion_columns = [name for name in motors if name]
        return [str(motors[slot]) for slot in slots]

    def add_joints(self, names: Sequence[str], **columns: Any) -> None:
        """Add joints. Each column is a list with a value for each, or one value for all."""
        spread = {key: per_joint(values, names, key) for key, values in columns.items()}
        for index, name in enumerate(names):
            row = {key: values[index] for key, values in spread.items()}
            row = {key: value for key, value in row.items() if value is not None}
            self.contract["joints"].append({"name": name, **row})

    def add_action(
        self,
        names: Sequence[str],
        target: str,
        offset: float | list[float],
        defaults: Mapping[str, float],
        **columns: Any,
    ) -> None:
        """Add the joints of an action in Isaac Lab's manner: target = offset + scale * action."""
        offsets, angles = per_joint(offset, names, "offset"), [defaults[name] for name in names]
        if target == "velocity":
            if any(offsets):
                raise AtlasError("a velocity action with an offset is not supported")
            offsets = angles
        elif max(map(abs, np.subtract(offsets, angles))) > SAME_ANGLE:
            if np.allclose(sorted(offsets), sorted(angles), atol=SAME_ANGLE):
                raise AtlasError("the action's offset is default_joint_pos in another order")
            self.assume("", "the action's offset is meant to differ from default_joint_pos")
        self.add_joints(names, target=target, default=offsets, **columns)

    def add_observation(self, name: str, **settings: Any) -> None:
        """Add the term that the frameworks know by this name. Settings of None are left out."""
        if "observations" in self.given:
            return
        settings = {key: value for key, value in settings.items() if value is not None}
        rows = [row | settings for row in translate_term(name, self.request.terms)]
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
            if row["term"] == "height_scan":
                self.assume_height_scan()
            self.contract["observations"].append(row)

    def add_joint_observation(
        self, defaults: Mapping[str, float], name: str, **settings: Any
    ) -> None:
        """Like `add_observation`, for a term that may be of these joints, from these angles."""
        first = len(self.contract["observations"])
        self.add_observation(name, **settings)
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
        """Remove frames of a single term, for which history by frame is history by term."""
        names = [row.get("frame") for row in self.contract["observations"]]
        for row in self.contract["observations"]:
            if names.count(row.get("frame")) == 1:
                row["frame"] = None

    @property
    def _observations(self) -> list[dict[str, Any]]:
        return self.given.get("observations", self.contract["observations"])


def per_joint(values: Any, names: Sequence[str], what: str) -> list[Any]:
    """Return a value for each joint, from one value or from a list of the right length."""
    if not isinstance(values, list):
        return [values] * len(names)
    if len(values) != len(names):
        raise AtlasError(f"{what} has {len(values)} values for {len(names)} joints")
    return values


def bounded(bounds: Bounds | None) -> tuple[float, float] | None:
    """Return a clip as the contract stores it: finite, or None for no clip."""
    if bounds is None or bounds == (-math.inf, math.inf):
        return None
    return max(bounds[0], -UNBOUNDED), min(bounds[1], UNBOUNDED)


def translate_term(name: str, renamed: Mapping[str, str]) -> list[dict[str, Any]]:
    """Return our observation rows for a framework's term. `renamed` is the user's `--term`."""
    meant = renamed.get(name, name)
    if meant in VOCABULARY:
        return VOCABULARY[meant]
    # A file's term that merely shares a name with one of ours may mean something else.
    if meant in term_names() and (name in renamed or name not in TERMS):
        return [{"term": meant}]
    if name in renamed:
        raise AtlasError(f"--term: {unknown('term', meant, [*term_names(), *VOCABULARY])}")
    if BEYOND_SENSES.search(name):
        raise AtlasError(
            f"it observes '{name}', which this robot cannot sense: it has only its joints, an "
            "IMU and a height scan. Train without that term"
        )
    raise AtlasError(
        f"it observes '{name}', which is no term known here. Say which it is with "
        f"--term {name}=TERM, or add it by entry point (see docs/reference/policies.md)"
    )
