"""The frameworks' names for observation terms, in ours."""

import re
from collections.abc import Mapping
from typing import Any

from atlas_core.errors import AtlasError, unknown
from atlas_policy.terms import TERMS, term_names

NAMES = {
    "linear_velocity": ["base_lin_vel", "imu_lin_vel"],
    "angular_velocity": ["base_ang_vel", "imu_ang_vel"],
    "gravity": ["projected_gravity", "imu_projected_gravity"],
    "acceleration": ["imu_lin_acc"],
    "joint_position": ["joint_pos_rel", "dof_pos"],
    "joint_angle": ["joint_pos"],
    "joint_velocity": ["joint_vel_rel", "joint_vel", "dof_vel"],
    "joint_torque": ["joint_effort"],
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


def translated(name: str, renamed: Mapping[str, str]) -> list[dict[str, Any]]:
    """`renamed` is the user's, from a name in the file to one of ours or of the frameworks'."""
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
            f"it observes '{name}', which this robot cannot sense: it has only its joints and an "
            "IMU. Train without that term"
        )
    raise AtlasError(
        f"it observes '{name}', which is no term known here. Say which it is with "
        f"--term {name}=TERM, or add it by entry point (see docs/policies.md)"
    )
