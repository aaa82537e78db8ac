"""MuJoCo Playground's joystick policies. Their files say nothing; their model holds the figures."""

from dataclasses import dataclass
from pathlib import Path

import mujoco
import numpy as np

from atlas_core.errors import AtlasError
from atlas_core.files import check_file
from atlas_core.robot.specs import read_mjcf
from atlas_core.robot.urdf import MAX_MODEL_BYTES
from atlas_policy.importing.draft import BOTH_AT_PI, ContractDraft

BASE = ["base_lin_vel", "base_ang_vel", "projected_gravity"]
JOINTS = ["dof_pos", "dof_vel", "last_action"]
KEYFRAMES = ("knees_bent", "home")
GAIT_PERIOD = 1 / 1.5  # s
NEEDS_MODEL = "give the scene that it was trained in with --model"


@dataclass(frozen=True)
class JoystickTask:
    """How one robot's joystick task differs from the usual one."""

    scale: float = 0.5
    stands: bool = False  # its clock stops at zero command
    marches: bool = False  # its clock stopped too, but it is safer kept running
    unseen: int = 0  # leading joints that are observed as zero


TASKS = {
    "AAHead_yaw": JoystickTask(1.0, stands=True, unseen=2),  # T1
    # Apollo. With its clock stopped, the published policy topples from its own default pose.
    "l_hip_ie": JoystickTask(marches=True),
}


def read(draft: ContractDraft) -> None:
    """Fill in the draft from the MJCF scene that the policy was trained in."""
    path = draft.request.model or draft.robot.file.model
    model = _compiled(path)
    hinges = np.flatnonzero(model.jnt_type == mujoco.mjtJoint.mjJNT_HINGE)
    names, kp = [model.joint(joint).name for joint in hinges], model.actuator_gainprm[:, 0]
    are_servos = np.array_equal(model.actuator_biasprm[:, 1], -kp)
    if not (are_servos and np.array_equal(model.actuator_trnid[:, 0], hinges)):
        raise AtlasError(f"{path} has no position actuator for each joint in turn: {NEEDS_MODEL}")
    keys = [model.key(index).name for index in range(model.nkey)]
    if (key := next((name for name in KEYFRAMES if name in keys), None)) is None:
        raise AtlasError(f"{path} has no keyframe {' or '.join(KEYFRAMES)}: {NEEDS_MODEL}")

    # There the joints' passive damping is the kd. What the robot has of it must not act twice.
    damping = model.dof_damping[model.jnt_dofadr[hinges]] - model.actuator_biasprm[:, 2]
    passive = draft.robot.damping[draft.robot.indices(names)]
    task = next((task for joint, task in TASKS.items() if joint in names), JoystickTask())
    draft.add_joints(
        names,
        default=model.key(key).qpos[model.jnt_qposadr[hinges]].tolist(),
        scale=task.scale,
        kp=kp.tolist(),
        kd=np.maximum(damping - passive, 0).round(6).tolist(),
    )
    draft.assume("kd", f"kp is from the actuators of {path.name}, and kd from its joints' damping")
    if (passive > damping / 2).mean() > 0.5:
        draft.assume(
            "kd",
            "the joints' own damping stands in for kd, which holds in simulation only: "
            "for a real robot, set `damping: 0` on its actuators and import again",
        )
    draft.assume("default", f"the default pose is the keyframe '{key}' (`joints` in --contract)")
    draft.assume("scale", f"the action scale is {task.scale:g} (`joints` in --contract)")
    draft.assume_rate()
    _assume_imu(draft, model)
    _observe(draft, task, len(names))
    draft.contract["commands"] = {"forward": (-1, 1), "sideways": (-0.5, 0.5), "turn": (-1, 1)}
    draft.assume("commands", "commands have the ranges of the G1's task (`commands` in --contract)")


def _assume_imu(draft: ContractDraft, model: mujoco.MjModel) -> None:
    """The tasks read the model's gyro, and of the G1's two the one in the pelvis."""
    sites = model.sensor_objid[model.sensor_type == mujoco.mjtSensor.mjSENS_GYRO]
    if not len(sites):
        return draft.assume_imu()
    site = model.site(min(sites, key=lambda site: model.site_bodyid[site]))
    body = model.body(site.bodyid[0]).name
    # Other models of the robot have the body too, but seldom the site.
    is_aligned = abs(site.quat[0]) > 1 - 1e-9 and body in draft.robot.urdf.links
    return draft.assume_imu(body, site.pos.tolist()) if is_aligned else draft.assume_imu(site.name)


def _observe(draft: ContractDraft, task: JoystickTask, joints: int) -> None:
    """Bipeds have a clock, and their command before the joints. The Go1 has it last."""
    has_clock, command = draft.network.width != 12 + 3 * joints, "velocity_commands"
    seen = [float(index >= task.unseen) for index in range(joints)]
    for name in [*BASE, command, *JOINTS] if has_clock else [*BASE, *JOINTS, command]:
        draft.add_observation(name, scale=seen if task.unseen and name.startswith("dof") else None)
    draft.assume("observations", "the terms are the joystick task's (`observations` in --contract)")
    if has_clock:
        clock = {"term": "gait_clock", "period": draft.request.gait_period or GAIT_PERIOD}
        draft.contract["observations"].append(
            clock | {"standing": BOTH_AT_PI if task.stands else None}
        )
        if task.marches:
            text = "its clock runs on at zero command, since it can topple when it does not step"
            draft.assume("observations", text)
        if not draft.request.gait_period:
            draft.assume("observations", "the gait's clock runs at 1.5 Hz (--gait-period)")


def _compiled(path: Path) -> mujoco.MjModel:
    check_file(path, MAX_MODEL_BYTES)
    if path.suffix.lower() in (".urdf", ".xacro"):
        raise AtlasError(f"{path} holds no gains: {NEEDS_MODEL}")
    try:
        return read_mjcf(path)[0].compile()
    except ValueError as error:
        raise AtlasError(
            f"{path}: not a usable MJCF model: {' '.join(str(error).split())}"
        ) from None
