"""rl_sar's config.yaml, over the base.yaml of its robot in a folder above."""

from pathlib import Path
from typing import Any, Literal

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from atlas_core.errors import AtlasError
from atlas_core.files import parse, read_yaml
from atlas_policy.importing.draft import ContractDraft, ForeignRecord, per_joint

MAX_LEVELS = 3  # of folders from config.yaml up to base.yaml
PHASE = "RoboMimic_Deploy/phase"  # the share of a motion that has been played
NAMES = {  # its terms, by the other frameworks' names
    "lin_vel": "base_lin_vel",
    "ang_vel": "base_ang_vel",
    "ang_vel_body": "base_ang_vel",
    "gravity_vec": "projected_gravity",
    "commands": "velocity_commands",
    "whole_body_tracking/motion_command": "motion_command",
    "whole_body_tracking/motion_anchor_ori_b": "motion_anchor_ori_b",
}


class SarFile(ForeignRecord):
    """The keys of both files. All lists but `joint_names` are in the policy's order."""

    dt: PositiveFloat | None = None
    decimation: PositiveInt = 1
    joint_names: list[str] = []  # in the order of the motors
    joint_mapping: list[NonNegativeInt] = Field(min_length=1)  # the motor of each output
    wheel_indices: list[NonNegativeInt] = []
    rl_kp: list[float]
    rl_kd: list[float]
    default_dof_pos: list[float]
    action_scale: float | list[float]
    clip_actions_lower: list[float] = []
    clip_actions_upper: list[float] = []
    observations: list[str] = Field(min_length=1)
    observations_history: list[NonNegativeInt] = []  # ages, of which 0 is the newest
    observations_history_priority: Literal["time", "term"] = "time"
    clip_obs: PositiveFloat
    lin_vel_scale: float = 1.0
    ang_vel_scale: float
    dof_pos_scale: float
    dof_vel_scale: float
    commands_scale: list[float]
    motion_file: Path | None = None


def read(draft: ContractDraft) -> None:
    """Fill in the draft from its config.yaml."""
    assert draft.description is not None
    path = draft.description
    bases = [folder / "base.yaml" for folder in path.absolute().parents[:MAX_LEVELS]]
    base = next((_section(base) for base in bases if base.is_file()), {})
    file = parse(SarFile, base | _section(path), path)
    joints = _joints(draft, file)
    wheels = [index in file.wheel_indices for index in range(len(joints))]
    draft.add_joints(
        joints,
        target=["velocity" if wheel else "position" for wheel in wheels],
        default=file.default_dof_pos,
        scale=file.action_scale,
        kp=file.rl_kp,
        kd=file.rl_kd,
    )
    if file.dt:
        draft.contract["rate"] = round(1 / (file.dt * file.decimation), 9)
    else:
        draft.assume_rate()
    draft.assume_imu()
    _observe(draft, file, wheels, _clip_actions(draft, file, joints))
    draft.set_command_ranges(None)
    if file.motion_file:
        draft.assume_anchor()
        draft.motion = path.parent / file.motion_file


def _section(path: Path) -> dict[str, Any]:
    """Each file has one key, which is its own folder's name."""
    [section, *others] = read_yaml(path).values() or [None]
    if others or not isinstance(section, dict):
        raise AtlasError(f"{path}: expected one key, with all of rl_sar's settings below it")
    return section


def _joints(draft: ContractDraft, file: SarFile) -> list[str]:
    if not file.joint_names:
        return draft.joints_in_slots(file.joint_mapping, "joint_mapping")
    if max(file.joint_mapping) >= len(file.joint_names):
        raise AtlasError(f"joint_mapping goes beyond the {len(file.joint_names)} joint_names")
    draft.motion_columns = file.joint_names
    return [file.joint_names[slot] for slot in file.joint_mapping]


def _clip_actions(
    draft: ContractDraft, file: SarFile, joints: list[str]
) -> list[tuple[float, float]]:
    """Return the range of each output, unless one bound serves for all."""
    if not (file.clip_actions_lower and file.clip_actions_upper):
        return []
    keys = "clip_actions_lower", "clip_actions_upper"
    ranges = list(zip(*(per_joint(getattr(file, key), joints, key) for key in keys), strict=True))
    if set(ranges) == {(-ranges[0][1], ranges[0][1])}:
        draft.contract["action_clip"] = ranges[0][1]
        return []
    for row, bounds in zip(draft.contract["joints"], ranges, strict=True):
        offset = row["default"] * (row["target"] == "position")
        row["limits"] = sorted(offset + row["scale"] * bound for bound in bounds)
    return ranges


def _observe(
    draft: ContractDraft, file: SarFile, wheels: list[bool], clips: list[tuple[float, float]]
) -> None:
    ages = file.observations_history or [0]
    if list(range(len(ages))) not in (ages, ages[::-1]):
        raise AtlasError("observations_history must count from 0 without a gap, up or down")
    history = {"history": len(ages), "newest_first": ages[0] < ages[-1], "padding": "zeros"}
    by_time = file.observations_history_priority == "time"
    scales = {
        "base_lin_vel": file.lin_vel_scale,
        "base_ang_vel": file.ang_vel_scale,
        "velocity_commands": file.commands_scale,
        "dof_pos": [file.dof_pos_scale * (not wheel) for wheel in wheels],
        "dof_vel": file.dof_vel_scale,
    }
    for own in file.observations:
        name = own if own in draft.request.terms else NAMES.get(own, own)
        settings = history | {"frame": "history" if by_time else own, "scale": scales.get(name)}
        settings |= {"clip": (-file.clip_obs, file.clip_obs), "scale_first": True}
        if name == PHASE and own not in draft.request.terms:
            duration = draft.given.get("duration")
            if not isinstance(duration, int | float) or duration <= 0:
                raise AtlasError(
                    f"'{own}' needs the motion's length in s, as `duration` in --contract"
                )
            draft.contract["observations"].append(
                settings | {"term": "time", "scale": 1 / duration}
            )
        elif name == "actions" and clips:  # it sees its last action as clipped
            for index, bounds in enumerate(clips):
                draft.add_observation(name, **settings | {"select": [index], "clip": bounds})
        else:
            draft.add_observation(name, **settings)
