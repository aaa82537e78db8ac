"""The deployment YAML of unitree_rl_gym, Unitree's legged_gym, for MuJoCo or for the robot.

The observation's layout is in its scripts and not in the file, and is the same in both.
"""

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from atlas_core.errors import AtlasError
from atlas_core.files import parse, read_yaml
from atlas_core.robot.unitree_motors import recognise
from atlas_core.robot.urdf import Urdf
from atlas_policy.importing.draft import USUAL_COMMANDS, ContractDraft, ForeignRecord

GAIT_PERIOD = 0.8  # s


class GymFile(ForeignRecord):
    """The keys of both kinds of file. Its lists are in the policy's order."""

    kps: list[float]
    kds: list[float]
    default_angles: list[float] = Field(min_length=1)
    ang_vel_scale: float
    dof_pos_scale: float
    dof_vel_scale: float
    action_scale: float
    cmd_scale: tuple[float, float, float]
    num_obs: PositiveInt
    simulation_dt: PositiveFloat | None = None  # these two are for MuJoCo
    control_decimation: PositiveInt = 1
    control_dt: PositiveFloat | None = None  # and the rest for the robot
    leg_joint2motor_idx: list[NonNegativeInt] | None = None
    max_cmd: tuple[PositiveFloat, PositiveFloat, PositiveFloat] | None = None


def read(draft: ContractDraft) -> None:
    """Fill in the draft from its YAML file."""
    assert draft.description is not None
    file = parse(GymFile, read_yaml(draft.description), draft.description)
    joints = _joints(draft, file)
    draft.add_joints(
        joints, default=file.default_angles, scale=file.action_scale, kp=file.kps, kd=file.kds
    )
    if period := file.control_dt or (file.simulation_dt or 0) * file.control_decimation:
        draft.contract["rate"] = round(1 / period, 9)
    else:
        draft.assume_rate()
    draft.assume_imu()  # for an IMU in the torso, its script works out the pelvis's readings
    _observe(draft, file, len(joints))
    if file.max_cmd:
        tops = zip(USUAL_COMMANDS, file.max_cmd, strict=True)
        draft.contract["commands"] = {name: (-top, top) for name, top in tops}
    else:
        draft.set_command_ranges(None)
    if len(joints) < len(draft.robot.joints) - len(draft.robot.urdf.passive):
        draft.assume("", "its other joints may rest at home; in training they were fixed at zero")


def _joints(draft: ContractDraft, file: GymFile) -> list[str]:
    if file.leg_joint2motor_idx:
        return draft.joints_in_slots(file.leg_joint2motor_idx, "leg_joint2motor_idx")
    if draft.request.model:
        return list(Urdf(draft.request.model, {}).joints)
    known = recognise(draft.robot.urdf)
    if known is None or len(known.legs) != len(file.default_angles):
        raise AtlasError(
            "its joints are in the order of the model under `xml_path`, which is known here only "
            "for the legs of Unitree's robots. Give that model with --model, or the motor slots "
            "as `leg_joint2motor_idx`"
        )
    draft.assume(
        "", f"it drives the left and then the right leg of Unitree's {known.name} (--model)"
    )
    return known.legs


def _observe(draft: ContractDraft, file: GymFile, joints: int) -> None:
    scales = {
        "base_ang_vel": file.ang_vel_scale,
        "projected_gravity": 1.0,
        "velocity_commands": list(file.cmd_scale),
        "dof_pos": file.dof_pos_scale,
        "dof_vel": file.dof_vel_scale,
        "actions": 1.0,
    }
    for name, scale in scales.items():
        draft.add_observation(name, scale=scale)
    draft.assume("observations", "the terms are unitree_rl_gym's (`observations` in --contract)")
    spare = file.num_obs - 9 - 3 * joints
    if spare not in (0, 2) and "observations" not in draft.given:
        raise AtlasError(
            f"num_obs is {file.num_obs}, but unitree_rl_gym's terms add up to {9 + 3 * joints}, "
            "or 2 more with a clock: give `observations` in --contract"
        )
    if spare:
        draft.add_observation("gait_phase", period=GAIT_PERIOD)
        if not draft.request.gait_period:
            draft.assume("observations", f"the gait's period is {GAIT_PERIOD:g} s (--gait-period)")
