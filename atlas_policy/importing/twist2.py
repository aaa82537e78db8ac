"""The general motion tracker of TWIST2 (Ze et al., 2025), for a Unitree G1 with 29 joints.

Its graph describes nothing. The layout is that of deploy_real/server_low_level_g1_real.py and
server_motion_lib.py in amazon-far/TWIST2, and the gains are those of its real robot.
"""

from typing import Any

from atlas_core.errors import AtlasError
from atlas_policy.importing.draft import ContractDraft
from atlas_policy.importing.network import ExportedNetwork

WIDTH, HISTORY = 1432, 10
# In the order of the motors: each leg, the waist and each arm.
DEFAULTS = [-0.2, 0, 0, 0.4, -0.2, 0] * 2 + [0] * 3
DEFAULTS += [0, 0.4, 0, 1.2, 0, 0, 0, 0, -0.4, 0, 1.2, 0, 0, 0]
KP = [100, 100, 100, 150, 40, 40] * 2 + [150] * 3 + [40, 40, 40, 40, 20, 20, 20] * 2
KD = [2, 2, 2, 4, 2, 2] * 2 + [4] * 3 + [5, 5, 5, 5, 1, 1, 1] * 2
ANKLES = 4, 5, 10, 11  # it is blind to their velocities

REFERENCE: list[dict[str, Any]] = [
    {"term": "reference_linear_velocity", "select": [0, 1]},
    {"term": "reference_height"},
    {"term": "reference_roll_pitch"},
    {"term": "reference_angular_velocity", "select": [2]},
    {"term": "reference_joint_position"},
]
ROBOT: list[dict[str, Any]] = [
    {"term": "angular_velocity", "scale": 0.25},
    {"term": "roll_pitch"},
    {"term": "joint_position"},
    {"term": "joint_velocity", "scale": [0.05 * (i not in ANKLES) for i in range(len(KP))]},
    {"term": "last_action"},
]


def built(network: ExportedNetwork) -> bool:
    """Whether a graph has the input and the encoders of TWIST2's student."""
    names = {
        tensor.name.split(".")[1]
        for tensor in network.model.graph.initializer
        if "." in tensor.name
    }
    return network.width == WIDTH and names >= {"motion_encoder", "history_encoder"}


def read(draft: ContractDraft) -> None:
    """Fill in the draft. The input is this step, the ten before it, and the reference again."""
    if draft.network.width != WIDTH:
        raise AtlasError(f"TWIST2's tracker takes {WIDTH} values, and this {draft.network.width}")
    joints = draft.joints_in_slots(range(len(KP)), "TWIST2's G1")
    draft.add_joints(joints, default=DEFAULTS, scale=0.5, kp=KP, kd=KD)
    past = [row | {"frame": "past", "history": HISTORY, "delay": 1} for row in REFERENCE + ROBOT]
    draft.contract |= {
        "observations": [dict(row) for row in (*REFERENCE, *ROBOT, *past, *REFERENCE)],
        "anchor": draft.robot.urdf.base,
        "reference_stream": True,
        "reference_lead": 1,
        "action_clip": 10,
    }
    draft.assume_rate()
    draft.assume_imu()
    draft.assume("kp", "the gains and the default pose are those of TWIST2's real robot")
