"""Unitree's deploy.yaml, as unitree_rl_lab and unitree_rl_mjlab write and read it."""

from pathlib import Path
from typing import Any

from pydantic import Field, NonNegativeInt, PositiveFloat, field_validator

from atlas_core.errors import AtlasError, unknown
from atlas_core.files import parse, read_yaml
from atlas_policy.importing.draft import Bounds, ContractDraft, ForeignRecord, bounded, per_joint
from atlas_policy.importing.motions import SUFFIXES
from atlas_policy.importing.torchscript import is_torchscript

TARGETS = {"JointPositionAction": "position", "JointVelocityAction": "velocity"}
GROUP_OPTIONS = ("scale_first", "use_gym_history")  # they stand among the terms


class JointSubset(ForeignRecord):
    """The joints that an action or a term concerns, as indices in the policy's order."""

    joint_ids: list[NonNegativeInt] | None = None

    @field_validator("joint_ids", mode="before")
    @classmethod
    def _whole_slice_is_all(cls, ids: Any) -> Any:
        """Exports have it as a Python tag over three nulls, or as text."""
        whole = [None] * 3, "slice(None,None,None)", "slice(None, None, None)"
        return None if ids in whole else ids

    def of(self, joints: list[str]) -> list[str]:
        if max(self.joint_ids or [0]) >= len(joints):
            raise AtlasError(f"joint_ids goes beyond the {len(joints)} joints of joint_ids_map")
        return [joints[index] for index in self.joint_ids] if self.joint_ids else joints


class UnitreeAction(JointSubset):
    """One action term, which drives some joints."""

    scale: float | list[float] | None = None
    offset: float | list[float] | None = None
    clip: list[Bounds] | None = None


class TermParameters(ForeignRecord):
    """An observation term's `params`."""

    period: PositiveFloat | None = None
    asset_cfg: JointSubset = JointSubset()


class UnitreeTerm(ForeignRecord):
    """One observation term."""

    params: TermParameters | None = None
    clip: Bounds | None = None
    scale: float | list[float] | None = None
    history_length: NonNegativeInt | None = None


class GroupOptions(ForeignRecord):
    """The options that stand among the terms of an observation group."""

    scale_first: bool = False
    use_gym_history: bool = False


class UnitreeRanges(ForeignRecord):
    """The velocity commands of training: forward, sideways and turn, in this order."""

    lin_vel_x: Bounds
    lin_vel_y: Bounds
    ang_vel_z: Bounds


class UnitreeCommand(ForeignRecord):
    """One entry of `commands`."""

    ranges: UnitreeRanges | None = None


class DeployFile(ForeignRecord):
    """The whole of deploy.yaml."""

    joint_ids_map: list[NonNegativeInt] = Field(min_length=1)  # the motor of each of the policy's
    step_dt: PositiveFloat
    stiffness: list[float]  # in the order of the motors
    damping: list[float]
    default_joint_pos: list[float]  # in the policy's order
    commands: dict[str, UnitreeCommand] | None = None
    actions: dict[str, UnitreeAction] = Field(min_length=1)
    observations: dict[str, Any] = Field(min_length=1)


def read(draft: ContractDraft) -> None:
    """Fill in the draft from its deploy.yaml."""
    assert draft.description is not None
    file = parse(DeployFile, read_yaml(draft.description), draft.description)
    joints = draft.joints_in_slots(file.joint_ids_map, "joint_ids_map")
    angles = per_joint(file.default_joint_pos, joints, "default_joint_pos")
    defaults = dict(zip(joints, angles, strict=True))
    kp, kd = (_by_joint(draft, file, key, joints) for key in ("stiffness", "damping"))
    draft.contract["rate"] = 1 / file.step_dt
    draft.assume_imu()
    for kind, action in file.actions.items():
        if kind not in TARGETS:
            raise AtlasError(unknown("kind of action", kind, TARGETS))
        draft.add_action(
            action.of(joints),
            TARGETS[kind],
            action.offset or 0.0,
            defaults,
            scale=1.0 if action.scale is None else action.scale,
            kp=[kp[name] for name in action.of(joints)],
            kd=[kd[name] for name in action.of(joints)],
            limits=action.clip and [bounded(bounds) for bounds in action.clip],
        )
    _observe(draft, file.observations, defaults)
    ranges = (file.commands or {}).get("base_velocity", UnitreeCommand()).ranges
    draft.set_command_ranges(ranges)
    if any(row["term"].startswith("reference") for row in draft.contract["observations"]):
        _find_motion(draft, draft.description.parent)


def _by_joint(
    draft: ContractDraft, file: DeployFile, key: str, joints: list[str]
) -> dict[str, float]:
    gains, slots = getattr(file, key), file.joint_ids_map
    if len(gains) > max(slots):
        return {joint: gains[slot] for joint, slot in zip(joints, slots, strict=True)}
    by_slot = dict(zip(sorted(slots), per_joint(gains, joints, key), strict=True))
    draft.assume("kp", "the lists of gains skip the motors that are not in joint_ids_map")
    return {joint: by_slot[slot] for joint, slot in zip(joints, slots, strict=True)}


def _observe(draft: ContractDraft, entries: dict[str, Any], defaults: dict[str, float]) -> None:
    """Terms stand either directly under `observations`, or in a group for each input."""
    inputs = {} if is_torchscript(draft.graph) else draft.network.inputs
    named = [name for name in inputs if isinstance(entries.get(name), dict)]
    groups = {name: entries[name] for name in named} or {"observations": entries}
    switches = {name: parse(GroupOptions, group, name) for name, group in groups.items()}
    by_frame = any(switch.use_gym_history for switch in switches.values())  # one serves all
    for name, group in groups.items():
        scale_first = False  # it holds for the terms after it
        for key, entry in group.items():
            scale_first = switches[name].scale_first if key == "scale_first" else scale_first
            if key in GROUP_OPTIONS:
                continue
            term = parse(UnitreeTerm, entry, f"{name}.{key}")
            parameters = term.params or TermParameters()
            draft.add_joint_observation(
                {joint: defaults[joint] for joint in parameters.asset_cfg.of(list(defaults))},
                str(key),
                clip=bounded(term.clip),
                scale=term.scale,
                scale_first=scale_first,
                history=term.history_length or 1,
                frame=name if by_frame else None,
                period=parameters.period,
            )


def _find_motion(draft: ContractDraft, folder: Path) -> None:
    draft.assume_anchor()
    found = [path for path in folder.iterdir() if path.suffix.lower() in SUFFIXES]
    draft.motion = found[0] if len(found) == 1 else None
