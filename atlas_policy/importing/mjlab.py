"""The metadata that mjlab and BeyondMimic put in an ONNX file: lists, separated by commas."""

from collections.abc import Mapping
from typing import Any

from pydantic import Field, NonNegativeInt

from atlas_core.errors import AtlasError, unknown
from atlas_core.files import parse
from atlas_policy.importing.draft import Bounds, ContractDraft, ForeignRecord, bounded, per_joint
from atlas_policy.importing.isaac_lab import centre_of_base
from atlas_policy.importing.motions import embedded_tables
from atlas_policy.importing.network import TIME_STEP
from atlas_policy.reference import ReferenceFrames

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
    angles = per_joint(file.default_joint_pos, file.joint_names, "default_joint_pos")
    defaults, driven = dict(zip(file.joint_names, angles, strict=True)), _driven(draft, file)
    if len(defaults) < len(angles):
        raise AtlasError("joint_names has a joint twice")
    kp, kd = (
        [gains[file.joint_names.index(name)] for name in driven]
        if len(gains) == len(angles)
        else gains
        for gains in (file.joint_stiffness, file.joint_damping)
    )
    draft.add_joints(
        driven,
        default=[defaults[name] for name in driven],
        scale=file.action_scale if len(file.action_scale) > 1 else file.action_scale[0],
        kp=kp,
        kd=kd,
    )
    follows_motion = bool(file.anchor_body_name) or "motion" in file.command_names
    _observe(draft, file, defaults, "motion_command" if follows_motion else "velocity_commands")
    draft.set_command_ranges(None)
    if file.observation_history_lengths:
        draft.assume_imu(point=centre_of_base(draft.robot))
    else:
        draft.assume_imu(point=draft.robot.imu_position.tolist())
        if "base_lin_vel" in file.observation_names and "imu" not in draft.given:
            frame = draft.robot.file.imu.frame
            text = f"'base_lin_vel' is that of the IMU at '{frame}' (`base_point` in --contract)"
            draft.assume("base_point", text)
    if file.anchor_body_name:
        # An episode begins on one frame, and its first observation is already of the next.
        draft.contract |= {"anchor": file.anchor_body_name[0], "reference_lead": 1}
    if TIME_STEP in network.inputs:
        draft.reference = _reference(draft, file)


def _driven(draft: ContractDraft, file: MjlabMetadata) -> list[str]:
    """The file names every joint, but has an output only for each that has an actuator."""
    names, network = file.joint_names, draft.network
    count = len(names) if network.is_open else network.results[network.action].size
    if count >= len(names):
        return names
    idle = draft.given.get("watched") or draft.robot.urdf.passive
    if len(driven := [name for name in names if name not in idle]) != count:
        raise AtlasError(
            f"it names {len(names)} joints and has {count} outputs, so {len(names) - count} had no "
            "actuator in training. Say which, as `watched: {JOINT: DEFAULT_ANGLE}` in --contract, "
            "or under `passive_joints` in the robot file if the robot has no motor there"
        )
    return driven


def _entries(text: str) -> list[Any]:
    """An entry with several numbers has semicolons between them."""
    entries = [entry.strip(" '\"") for entry in text.strip("()[] \n").split(",")]
    return [entry.split(";") if ";" in entry else entry for entry in entries if entry]


def _observe(
    draft: ContractDraft, file: MjlabMetadata, defaults: dict[str, float], command: str
) -> None:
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
        draft.add_joint_observation(
            defaults,
            name if name in draft.request.terms else own_names.get(name, name),
            scale=scales[index],
            clip=bounded(clips[index]),
            history=lengths[index] or 1,
            frame=None if flat[index] else "history",
        )


def _reference(draft: ContractDraft, file: MjlabMetadata) -> ReferenceFrames:
    anchor = next(iter(file.anchor_body_name), "")
    if anchor not in file.body_names:
        raise AtlasError(f"anchor_body_name: {unknown('body', anchor, file.body_names)}")
    angles, speeds, positions, orientations = embedded_tables(draft.network, TABLES)
    if {table.shape[1:-1] for table in (positions, orientations)} != {(len(file.body_names),)}:
        raise AtlasError(f"the reference does not have the {len(file.body_names)} body_names")
    body = file.body_names.index(anchor)
    return ReferenceFrames(angles, speeds, positions[:, body], orientations[:, body])
