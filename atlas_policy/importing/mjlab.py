"""The metadata that mjlab and BeyondMimic put in an ONNX file: lists, separated by commas."""

from collections.abc import Mapping
from typing import Any

from pydantic import Field, NonNegativeInt

from atlas_core.errors import AtlasError, unknown
from atlas_core.files import parse
from atlas_policy.importing.draft import Bounds, ContractDraft, ForeignRecord, bounded
from atlas_policy.importing.isaac_lab import centre_of_base
from atlas_policy.importing.motions import embedded_tables
from atlas_policy.importing.network import TIME_STEP
from atlas_policy.reference import EmbeddedReference

TABLES = ("joint_pos", "joint_vel", "body_pos_w", "body_quat_w")


class MjlabMetadata(ForeignRecord):
    """The keys of the ONNX metadata, each split into its list."""

    joint_names: list[str] = Field(min_length=1)
    joint_stiffness: list[float]
    joint_damping: list[float]
    default_joint_pos: list[float]
    action_scale: list[float] = Field(min_length=1)
    command_names: list[str] = []
    observation_names: list[str] = Field(min_length=1)
    observation_history_lengths: list[NonNegativeInt] = []  # BeyondMimic's
    observation_terms_history_length: list[NonNegativeInt] = []
    observation_terms_flatten_history_dim: list[float] = []
    observation_terms_scale: list[float | list[float]] = []
    observation_terms_clip: list[Bounds] = []
    anchor_body_name: list[str] = []
    body_names: list[str] = []


def describes(metadata: Mapping[str, str]) -> bool:
    """Whether mjlab or BeyondMimic wrote this ONNX metadata."""
    return bool(metadata.keys() & {"observation_names", "joint_stiffness"})


def read(draft: ContractDraft) -> None:
    """Fill in the draft from the graph's mjlab or BeyondMimic metadata."""
    network = draft.network
    file = parse(
        MjlabMetadata, {k: _entries(text) for k, text in network.metadata.items()}, "metadata"
    )
    draft.assume_rate()
    draft.add_joints(
        file.joint_names,
        default=file.default_joint_pos,
        scale=file.action_scale if len(file.action_scale) > 1 else file.action_scale[0],
        kp=file.joint_stiffness,
        kd=file.joint_damping,
    )
    follows_motion = bool(file.anchor_body_name) or "motion" in file.command_names
    _observe(draft, file, "motion_command" if follows_motion else "velocity_commands")
    draft.set_command_ranges(None)
    if file.observation_history_lengths:
        draft.contract["base_point"] = centre_of_base(draft.robot)
    else:
        draft.contract["base_point"] = draft.robot.imu_position.tolist()
        if "base_lin_vel" in file.observation_names:
            frame = draft.robot.file.imu.frame
            text = f"'base_lin_vel' is that of the IMU at '{frame}' (`base_point` in --contract)"
            draft.assume("base_point", text)
    if file.anchor_body_name:
        # An episode begins on one frame, and its first observation is already of the next.
        draft.contract |= {"anchor": file.anchor_body_name[0], "reference_lead": 1}
    if TIME_STEP in network.inputs:
        draft.reference = _reference(draft, file)


def _entries(text: str) -> list[Any]:
    """An entry with several numbers has semicolons between them."""
    entries = [entry.strip(" '\"") for entry in text.strip("()[] \n").split(",")]
    return [entry.split(";") if ";" in entry else entry for entry in entries if entry]


def _observe(draft: ContractDraft, file: MjlabMetadata, command: str) -> None:
    names = file.observation_names

    def of_terms(key: str, default: Any) -> list[Any]:
        values = getattr(file, key) or [default] * len(names)
        if len(values) != len(names):
            raise AtlasError(f"{key} has {len(values)} entries for {len(names)} observation_names")
        return values

    history = "history_lengths" if file.observation_history_lengths else "terms_history_length"
    lengths = of_terms(f"observation_{history}", 1)
    flat = of_terms("observation_terms_flatten_history_dim", True)
    scales, clips = of_terms("observation_terms_scale", 1), of_terms("observation_terms_clip", None)
    if not file.observation_terms_scale:
        draft.assume("observations", "no term is scaled or clipped (`observations` in --contract)")
    own_names = {"command": command, "joint_pos": "joint_pos_rel"}  # a task's keys, not functions
    for index, name in enumerate(names):
        draft.add_observation(
            name if name in draft.request.terms else own_names.get(name, name),
            scale=scales[index],
            clip=bounded(clips[index]),
            history=lengths[index] or 1,
            frame=None if flat[index] else "history",
        )


def _reference(draft: ContractDraft, file: MjlabMetadata) -> EmbeddedReference:
    anchor = next(iter(file.anchor_body_name), "")
    if anchor not in file.body_names:
        raise AtlasError(f"anchor_body_name: {unknown('body', anchor, file.body_names)}")
    angles, speeds, positions, orientations = embedded_tables(draft.network, TABLES)
    if {table.shape[1:-1] for table in (positions, orientations)} != {(len(file.body_names),)}:
        raise AtlasError(f"the reference does not have the {len(file.body_names)} body_names")
    body = file.body_names.index(anchor)
    return EmbeddedReference(angles, speeds, positions[:, body], orientations[:, body])
