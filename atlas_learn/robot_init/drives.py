"""Guesses the drive parameters that a model leaves out, and PD gains that hold a pose."""

import glob
from dataclasses import dataclass

import mujoco
import numpy as np
from ruamel.yaml.comments import CommentedMap

from atlas_core.robot import GRAVITY
from atlas_core.robot.mjcf import actuators_of
from atlas_learn.robot_init.draft import RobotDraft, inline
from atlas_learn.robot_init.morphology import Morphology

SPEED = 30.0  # rad/s, usual for a humanoid's drives
ARMATURE_PER_TORQUE, GEARED_ARMATURE = 2e-4, 0.01  # kg·m² for each N·m, and at least with a gearbox
STIFFNESS, MAX_STIFFNESS = 2.0, 8.0  # peak torques for each rad
SPRING_MARGIN = 2.0  # since ankle, knee and hip give way in series
DAMPING_TIME = 0.04  # s, kd over kp
WHEEL_DAMPING = 0.03  # peak torques for each rad/s
CHATTER_SHARE = 0.5  # of the kd at which a drive would chatter

REASONS = {
    "peak_torque": "from the weight that the joint carries",
    "no_load_speed": "usual for such drives; the model has none",
    "armature": "from the peak torque; the model has none",
    "damping": "the model's passive damping is taken for the drive's kd",
}


@dataclass(frozen=True)
class DriveGuess:
    """One joint's gains, and the parameters that had to be guessed for it."""

    peak_torque: float
    guesses: dict[str, float]  # by the keys of REASONS
    kp: float
    kd: float
    has_own_gains: bool  # they come from the model's position actuator


def guess_drives(body: Morphology, period: float) -> dict[str, DriveGuess]:
    """Guess each driven joint's drive. The guessed armatures are also added to `body.model`."""
    model, driven = body.model, [name for name in body.joints if name not in body.urdf.passive]
    guesses = {name: _missing_parameters(body, name) for name in driven}
    dofs = [model.joint(name).dofadr[0] for name in driven]
    model.dof_armature[dofs] += [guessed.get("armature", 0) for guessed in guesses.values()]
    mujoco.mj_setConst(model, mujoco.MjData(model))
    # A robot that holds a pose is an inverted pendulum, on springs that must outweigh this.
    floor = min((body.outline(foot)[:, 2].min() for foot in body.feet), default=0.0)
    toppling = body.mass * GRAVITY * (body.centre[2] - floor) * (not body.wheels)

    found = {}
    for name, dof in zip(driven, dofs, strict=True):
        guessed, joint = guesses[name], body.urdf.joints[name]
        peak, (kp, kd) = guessed.get("peak_torque", joint.peak_torque), _own_gains(body, name)
        has_own_gains = kp > 0 and name not in body.wheels
        if name in body.wheels:
            kp, kd = 0.0, WHEEL_DAMPING * peak
        elif not has_own_gains:
            needed = SPRING_MARGIN * toppling * (name in body.legs)
            kp = np.clip(needed, STIFFNESS * peak, MAX_STIFFNESS * peak)
        elif kd == 0 and joint.damping > 0:
            kd, guessed["damping"] = joint.damping, 0.0
        chatters = 2 / (model.dof_invweight0[dof] * period)
        kd = min(kd or DAMPING_TIME * kp, CHATTER_SHARE * chatters)
        found[name] = DriveGuess(peak, guessed, rounded(kp, 3), rounded(kd), has_own_gains)
    return found


def add_drives(draft: RobotDraft, drives: dict[str, DriveGuess]) -> None:
    """Write a type of actuator for each set of figures, and a row of gains for each joint."""
    kinds: dict[str, CommentedMap] = {}
    rows = {}
    for joint, drive in drives.items():
        row, kind = CommentedMap(), f"drive_{drive.peak_torque:.0f}"
        for key, value in drive.guesses.items():
            draft.guess(key, value, REASONS[key], row)
        while kinds.setdefault(kind, row) != row:
            kind += "b"
        rows[glob.escape(joint)] = inline({"actuator": kind, "kp": drive.kp, "kd": drive.kd})
    draft.content.setdefault("actuators", {}).update(kinds)
    own = all(drive.has_own_gains for drive in drives.values())
    origin = "the model's position actuators" if own else "peak torque, weight and inertia"
    draft.guess("joints", rows, f"gains from {origin}")


def rounded(value: float, digits: int = 2) -> float:
    """Round to this many significant digits."""
    return float(f"{value:.{digits}g}")


def _missing_parameters(body: Morphology, name: str) -> dict[str, float]:
    joint, guessed = body.urdf.joints[name], {}
    if not 0 < joint.peak_torque < np.inf:
        load = body.mass if name in body.legs else body.link_of(name).subtreemass[0]
        guessed["peak_torque"] = max(rounded(load * GRAVITY * body.height / 4, 1), 1.0)
    if not 0 < joint.no_load_speed < np.inf:
        guessed["no_load_speed"] = SPEED
    if joint.armature == 0:
        armature = ARMATURE_PER_TORQUE * guessed.get("peak_torque", joint.peak_torque)
        guessed["armature"] = rounded(max(armature, GEARED_ARMATURE * (name not in body.wheels)))
    return guessed


def _own_gains(body: Morphology, name: str) -> tuple[float, float]:
    model = body.model
    actuators = actuators_of(model, model.joint(name).id)
    affine = model.actuator_biastype[actuators] == mujoco.mjtBias.mjBIAS_AFFINE
    gearing = affine * model.actuator_gear[actuators, 0] ** 2
    kp, kd = -gearing @ model.actuator_biasprm[actuators, 1:3]
    return max(float(kp), 0.0), max(float(kd), 0.0)
