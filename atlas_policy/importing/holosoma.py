"""The metadata that holosoma puts in an ONNX file, as JSON.

Newer files hold their whole experiment. For older ones, its published presets are assumed.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from pydantic import Field, PositiveFloat, PositiveInt

from atlas_core.errors import AtlasError, unknown
from atlas_core.files import decode_json, parse
from atlas_policy.importing.draft import (
    BOTH_AT_PI,
    Bounds,
    ContractDraft,
    ForeignRecord,
    bounded,
    per_joint,
)
from atlas_policy.importing.motions import FROM_XYZW, embedded_tables
from atlas_policy.importing.network import TIME_STEP
from atlas_policy.reference import ReferenceFrames

TABLES = ("joint_pos", "joint_vel", "ref_pos_xyz", "ref_quat_xyzw")
COMMON = ["actions", "base_ang_vel", "dof_pos", "dof_vel"]
WALKING = ["command_ang_vel", "command_lin_vel", "cos_phase", "projected_gravity", "sin_phase"]
TRACKING = ["motion_command", "motion_ref_ori_b"]
GAIT_PERIOD = 1.0  # s


@dataclass(frozen=True)
class HolosomaPreset:
    """holosoma's published settings for one robot, for files that do not hold their own."""

    robot: str
    first_joint: str  # by which it is recognised
    defaults: list[float]  # rad
    walking_scales: dict[str, float]


G1_LEG, T1_LEG = [-0.312, 0, 0, 0.669, -0.363, 0], [-0.2, 0, 0, 0.4, -0.25, 0]
G1_ARMS = [0.2, 0.2, 0, 0.6, 0, 0, 0, 0.2, -0.2, 0, 0.6, 0, 0, 0]
T1_ARMS = [0.2, -1.35, 0, -0.5, 0, 0, 0, 0.2, 1.35, 0, 0.5, 0, 0, 0]
G1_SCALES = {"base_ang_vel": 0.25, "dof_vel": 0.05}
PRESETS = [
    HolosomaPreset("G1", "left_hip_pitch_joint", [*G1_LEG, *G1_LEG, 0, 0, 0, *G1_ARMS], G1_SCALES),
    HolosomaPreset("T1", "AAHead_yaw", [0, 0, *T1_ARMS, 0, *T1_LEG, *T1_LEG], {"dof_vel": 0.1}),
]


class HolosomaTerm(ForeignRecord):
    """One observation term of an experiment."""

    func: str = ""
    scale: float | list[float] = 1.0
    clip: Bounds | None = None


class HolosomaGroup(ForeignRecord):
    """A group of observation terms that share a history."""

    terms: dict[str, HolosomaTerm]
    history_length: PositiveInt = 1


class HolosomaExperiment(ForeignRecord):
    """What is needed of `experiment_config`. `PATHS` says where each field is found in it."""

    groups: dict[str, HolosomaGroup | None]
    actor_groups: list[str] | None = None
    actor_keys: list[str] | None = None
    fps: PositiveFloat
    decimation: PositiveInt
    defaults: dict[str, float]
    efforts: list[float] = []
    control_type: str = "P"
    scale: float
    scales_by_effort: bool = False
    clips: bool = True
    clip: PositiveFloat = 100.0
    gait_period: PositiveFloat | None = None
    stand_phase: float | None = None
    anchors: list[str] = []


PATHS = {
    "groups": "observation.groups",
    "actor_groups": "algo.config.module_dict.actor.input_dim",
    "actor_keys": "algo.config.actor_obs_keys",
    "fps": "simulator.config.sim.fps",
    "decimation": "simulator.config.sim.control_decimation",
    "defaults": "robot.init_state.default_joint_angles",
    "efforts": "robot.dof_effort_limit_list",
    "control_type": "robot.control.control_type",
    "scale": "robot.control.action_scale",
    "scales_by_effort": "robot.control.action_scales_by_effort_limit_over_p_gain",
    "clips": "robot.control.clip_actions",
    "clip": "robot.control.action_clip_value",
    "gait_period": "command.setup_terms.locomotion_gait.params.gait_period",
    "stand_phase": "command.setup_terms.locomotion_gait.params.stand_phase_value",
    "anchors": "command.setup_terms.motion_command.params.motion_config.body_name_ref",
}


class HolosomaRanges(ForeignRecord):
    """The velocity commands of training: forward, sideways and turn, in this order."""

    lin_vel_x: Bounds
    lin_vel_y: Bounds
    ang_vel_yaw: Bounds


class HolosomaMetadata(ForeignRecord):
    """The keys of the ONNX metadata, each decoded from JSON."""

    dof_names: list[str] = Field(min_length=1)
    kp: list[float]
    kd: list[float]
    action_scale: float | list[float] | None = None
    command_ranges: HolosomaRanges | None = None
    experiment_config: dict[str, Any] | None = None


def describes(metadata: Mapping[str, str]) -> bool:
    """Whether holosoma wrote this ONNX metadata."""
    return "dof_names" in metadata


def read(draft: ContractDraft) -> None:
    """Fill in the draft from the graph's holosoma metadata."""
    texts, keys = draft.network.metadata, HolosomaMetadata.model_fields
    values = {
        k: decode_json(texts[k], f"metadata: {k}: not valid JSON") for k in keys if k in texts
    }
    file = parse(HolosomaMetadata, values, "metadata")
    if file.experiment_config:
        found = {key: _at(file.experiment_config, path) for key, path in PATHS.items()}
        stated = {key: value for key, value in found.items() if value is not None}
        _from_experiment(draft, file, parse(HolosomaExperiment, stated, "experiment_config"))
    else:
        _from_preset(draft, file)
    draft.set_command_ranges(file.command_ranges)
    draft.assume_imu()
    if TIME_STEP in draft.network.inputs:
        if "anchor" not in draft.contract:
            draft.assume_anchor()
        angles, speeds, position, orientation = embedded_tables(draft.network, TABLES)
        draft.reference = ReferenceFrames(angles, speeds, position, orientation[..., FROM_XYZW])


def _from_experiment(draft: ContractDraft, file: HolosomaMetadata, run: HolosomaExperiment) -> None:
    names = file.dof_names
    if run.control_type != "P":
        raise AtlasError(f"its control_type is '{run.control_type}', and only 'P' is supported")
    scale = run.scale if file.action_scale is None else file.action_scale
    if run.scales_by_effort and file.action_scale is None:
        efforts, gains = per_joint(run.efforts, names, "efforts"), per_joint(file.kp, names, "kp")
        scale = [kp and run.scale * effort / kp for effort, kp in zip(efforts, gains, strict=True)]
    defaults = [run.defaults.get(name) for name in names]
    draft.add_joints(names, default=defaults, scale=scale, kp=file.kp, kd=file.kd)
    draft.contract["rate"] = run.fps / run.decimation
    if run.clips:
        draft.contract["action_clip"] = run.clip
    if run.anchors:
        draft.contract["anchor"] = run.anchors[0]
    for name in run.actor_groups or run.actor_keys or ["actor_obs"]:
        if (group := run.groups.get(name)) is None:
            raise AtlasError(unknown("group of observations", name, run.groups))
        _observe(draft, group, run.gait_period, run.stand_phase)


def _from_preset(draft: ContractDraft, file: HolosomaMetadata) -> None:
    names, tracks = file.dof_names, TIME_STEP in draft.network.inputs
    fitting = (p for p in PRESETS if (p.first_joint, len(p.defaults)) == (names[0], len(names)))
    preset, scale = next(fitting, None), file.action_scale
    draft.assume_rate()
    if scale is None:
        scale = 1.0 if tracks else 0.25
        draft.assume("scale", f"the action scale is holosoma's {scale:g} (`joints` in --contract)")
    draft.add_joints(names, default=preset and preset.defaults, scale=scale, kp=file.kp, kd=file.kd)
    if preset is None:
        if "observations" not in draft.given:
            raise AtlasError(
                "it has no experiment_config, and is for neither a G1 nor a T1: give "
                "`observations`, and each joint's `default`, in --contract"
            )
        return
    whose = f"holosoma's for the {preset.robot}"
    draft.assume("default", f"the default pose is {whose} (`joints` in --contract)")
    draft.assume("observations", f"terms and scales are {whose} (`observations` in --contract)")
    scales = {} if tracks else preset.walking_scales
    terms = {
        n: HolosomaTerm(scale=scales.get(n, 1)) for n in COMMON + (TRACKING if tracks else WALKING)
    }
    frame = 5 * len(names) + 9 if tracks else 3 * len(names) + 13
    group = HolosomaGroup(terms=terms, history_length=max(draft.network.width // frame, 1))
    if not (tracks or draft.request.gait_period):
        draft.assume("observations", f"the gait's period is {GAIT_PERIOD:g} s (--gait-period)")
    _observe(draft, group, GAIT_PERIOD, None)


def _observe(
    draft: ContractDraft, group: HolosomaGroup, period: float | None, stand_phase: float | None
) -> None:
    standing = None
    if stand_phase is not None:
        cos, sin = math.cos(stand_phase), math.sin(stand_phase)
        standing = BOTH_AT_PI | {"value": [cos, cos, sin, sin]}
    for key, term in sorted(group.terms.items()):
        name = key if key in draft.request.terms else term.func.rpartition(":")[2] or key
        clock = {"period": period, "standing": standing} if name.endswith("_phase") else {}
        clip = {"clip": bounded(term.clip), "scale_first": True} if term.clip else {}
        history = {"history": group.history_length, "padding": "zeros"}
        draft.add_observation(name, scale=term.scale, **clip, **history, **clock)


def _at(data: Any, path: str) -> Any:
    for key in path.split("."):
        data = data.get(key) if isinstance(data, dict) else None
    return data
