"""Recognises a Unitree G1, and writes how its variant differs from the shipped file."""

import glob
import math
import re
from fnmatch import fnmatchcase
from functools import cache
from typing import Any

import numpy as np
from ruamel.yaml.comments import CommentedMap

from atlas_core.files import read_yaml
from atlas_core.robot.file import BUILT_IN
from atlas_core.robot.plant_figures import some_of
from atlas_learn.robot_init.draft import RobotDraft, inline
from atlas_learn.robot_init.drives import REASONS, DriveGuess, add_drives
from atlas_learn.robot_init.morphology import Morphology

FILE = "unitree_g1"
VARYING_JOINTS = ("hip_pitch", "hip_roll", "wrist_pitch")
# By mode_machine: the number of joints, then the peak torque (N·m, or 0 if absent) of each joint
# above. From g1_description in unitree_ros.
VARIANTS = {
    1: (23, 88, 88, 0),
    2: (29, 88, 88, 5),
    3: (27, 88, 88, 5),
    4: (23, 88, 139, 0),
    5: (29, 88, 139, 5),
    6: (27, 88, 139, 5),
    9: (14, 0, 0, 5),
    10: (23, 139, 139, 0),
    11: (29, 139, 139, 5),
    12: (27, 139, 139, 5),
    13: (29, 88, 139, 13.4),
    14: (27, 88, 139, 13.4),
    15: (29, 139, 139, 13.4),
    16: (27, 139, 139, 13.4),
}
DEPRECATED = (1, 2, 3)
USUAL = {23: 4, 29: 5, 27: 6, 14: 9}  # the mode_machine, by the number of joints
# The motors that the shipped file lacks at a joint, by the peak torque that a model gives it.
OTHER_MOTORS = {
    "*_hip_pitch_joint": {"peak_torque": 139, "no_load_speed": 20, "armature": 0.0251},
    "*_hip_roll_joint": {"peak_torque": 88, "no_load_speed": 32, "armature": 0.01018},
    "*_wrist_pitch_joint": {"peak_torque": 13.4, "no_load_speed": 27, "armature": 0.00218},  # 5010
    "*_wrist_yaw_joint": {"peak_torque": 13.4, "no_load_speed": 27, "armature": 0.00218},
}
FOREARM = 0.1005  # m from elbow to wrist roll. Unitree's larger robots have the same joint names
# m along x to the middle of the hand, from an arm's last joint
HAND_OFFSETS = {"wrist_yaw": 0.11, "wrist_roll": 0.19}
# The head's RealSense D435 as Unitree's URDF mounts it, and its colour image.
CAMERA_OFFSET = [0.0537, -0.0827, 0.1821]  # m from the left shoulder, which is so in every variant
CAMERA_PITCH = 0.8308  # rad below the horizon
CAMERA_FOV, CAMERA_SIZE = 0.74, [180, 320]  # rad from top to bottom, and pixels


def is_g1(body: Morphology) -> bool:
    """Whether a model has a G1 variant's joints and size. It may carry hands or a head."""
    joints = _motor_joints(body)
    ends = ["left_elbow_joint", "left_wrist_roll_joint"]
    if len(joints) not in USUAL or not set(ends) <= set(joints):
        return False
    carrying = {above for joint in joints for above in body.chain(joint)}
    forearm = math.dist(*(body.data.joint(joint).xanchor for joint in ends))
    return carrying == set(joints) and math.isclose(forearm, FOREARM, rel_tol=0.02)


def has_legs(body: Morphology) -> bool:
    """Whether this G1 has legs. One variant is a torso with two arms."""
    return set(_shipped()["feet"]) <= set(body.urdf.links)


def describe_variant(draft: RobotDraft, body: Morphology, drives: dict[str, DriveGuess]) -> None:
    """Add to the draft all that a G1's file needs beside `extends`, the model and the IMU."""
    content, joints = draft.content, _motor_joints(body)
    if not body.feet:
        draft.guess("floating", False, "it is anchored, or has no legs")
        content.update(configuration="test_stand", feet=inline([]))
    if any("damping" in drives[joint].guesses for joint in drives.keys() & joints):
        content["actuators"] = {"motor": CommentedMap()}
        draft.guess("damping", 0.0, REASONS["damping"], content["actuators"]["motor"])
    for pattern, motor in OTHER_MOTORS.items():
        if _peak_torque(body, pattern) == motor["peak_torque"]:
            _table(content, "model_defaults")[pattern] = inline(motor)
    wrists = {side: _wrist(body, side) for side in ("left", "right")}
    _add_hands(draft, body, drives, wrists)
    _drop_absent_joints(content, body)
    _add_frames(draft, body, wrists)
    _add_driver(draft, body)


@cache
def _shipped() -> dict[str, Any]:
    return read_yaml(BUILT_IN / f"{FILE}.yaml")


def _motor_joints(body: Morphology) -> list[str]:
    return [name for name in _shipped()["drivers"]["unitree"]["motors"] if name in body.joints]


def _wrist(body: Morphology, side: str) -> str:
    """An arm's last joint."""
    return [joint for joint in _motor_joints(body) if joint.startswith(side)][-1]


def _peak_torque(body: Morphology, pattern: str) -> float:
    joints = body.urdf.joints
    return max((joints[n].peak_torque for n in joints if fnmatchcase(n, pattern)), default=0.0)


def _table(content: CommentedMap, *keys: str) -> CommentedMap:
    for key in keys:
        content = content.setdefault(key, CommentedMap())
    return content


def _add_hands(
    draft: RobotDraft, body: Morphology, drives: dict[str, DriveGuess], wrists: dict[str, str]
) -> None:
    """Fingers get groups of their own. Other joints without a motor slot, such as a neck, lock."""
    fingers, motors = {}, _motor_joints(body)
    for joint in (joint for joint in body.joints if joint not in motors):
        side = next((side for side, wrist in wrists.items() if wrist in body.chain(joint)), None)
        limits = body.urdf.joints[joint]
        if joint in drives and side and (limits.lower or limits.upper):  # some have no travel
            fingers[joint], pattern = drives[joint], glob.escape(joint)
            _table(draft.content, "groups").setdefault(f"{side}_hand", inline([])).append(pattern)
            if angle := float(np.clip(0, limits.lower, limits.upper)):
                _table(draft.content, "poses", "home")[pattern] = angle
    if fingers:
        add_drives(draft, fingers)
        draft.warnings.append(
            f"{some_of(list(fingers))}: in none of the body's motor slots. They move in "
            "simulation, but the unitree driver neither reads nor moves them"
        )
    if others := [joint for joint in drives if joint not in (*motors, *fingers)]:
        draft.guess("locked_joints", inline(others), "the unitree driver cannot reach them")


def _drop_absent_joints(content: CommentedMap, body: Morphology) -> None:
    """Set to null each of the shipped file's patterns that matches no joint."""

    def fits(pattern: str) -> bool:
        return any(fnmatchcase(joint, pattern) for joint in body.joints)

    shipped = _shipped()
    tables: dict[tuple[str, ...], Any] = {(k,): shipped[k] for k in ("model_defaults", "joints")}
    tables |= {("poses", name): pose for name, pose in shipped["poses"].items()}
    for keys, table in tables.items():
        for pattern in table:
            if not fits(pattern):
                _table(content, *keys)[pattern] = None
    for name, patterns in shipped["groups"].items():
        if not all(map(fits, patterns)):
            _table(content, "groups")[name] = inline(list(filter(fits, patterns)))


def _add_frames(draft: RobotDraft, body: Morphology, wrists: dict[str, str]) -> None:
    """A hand's frame is as on the built-in body: x out of the palm, and the fingers along -z."""

    def frame(link: str, position: list[float], rpy: list[float]) -> object:
        return inline({"link": link, "position": position, "rpy": np.round(rpy, 4).tolist()})

    frames, targets, quarter = {}, {}, math.pi / 2
    for (side, wrist), turn in zip(wrists.items(), (quarter, -quarter), strict=True):
        offset = next(x for name, x in HAND_OFFSETS.items() if name in wrist)
        link = body.link_of(wrist).name
        frames[f"{side}_hand_target"] = frame(link, [offset, 0, 0], [turn, 0, -turn])
        targets[f"{side}_hand"] = f"{side}_hand_target"
    optical = [-quarter - CAMERA_PITCH, 0, -quarter]
    shoulder = body.link_of("left_shoulder_pitch_joint")
    torso, position = body.model.body(shoulder.parentid[0]).name, shoulder.pos + CAMERA_OFFSET
    frames["head_camera_optical"] = frame(torso, position.round(4).tolist(), optical)
    if body.feet:
        left, right = _shipped()["feet"]
        targets |= {"left_foot": left, "right_foot": right, "torso": torso}
    draft.guess("frames", frames, "the middle of each hand, and the head's camera as designed")
    camera = {"frame": "head_camera_optical", "vertical_fov": CAMERA_FOV, "size": CAMERA_SIZE}
    draft.content.update(
        hands=inline([body.link_of(wrist).name for wrist in wrists.values()]),
        targets=targets,
        cameras={"head": inline(camera)},
    )


def _add_driver(draft: RobotDraft, body: Morphology) -> None:
    driver, slots = _table(draft.content, "drivers", "unitree"), _shipped()["drivers"]["unitree"]
    mode, reason = _mode_machine(body)
    reason += "; Unitree's app calls it Machine Type"
    draft.guess("variants", inline([mode]), reason, driver)
    if mode in DEPRECATED:
        draft.warnings.append(
            f"this is Unitree's deprecated model for mode_machine {mode}. The driver refuses a "
            "robot of any other, so take your robot's own model from unitree_ros"
        )
    if _motor_joints(body) != slots["motors"]:  # a motor keeps its slot in every variant
        driver["motors"] = [name if name in body.joints else None for name in slots["motors"]]


def _mode_machine(body: Morphology) -> tuple[int, str]:
    """Return the variant's number, and the grounds for it.

    The model's name comes first, since one of Unitree's models has another's wrist torques.
    """
    count, named = len(_motor_joints(body)), re.search(r"mode_(\d+)", body.urdf.name)
    fitting = {mode: variant for mode, variant in VARIANTS.items() if variant[0] == count}
    if named and int(named[1]) in fitting:
        return int(named[1]), "the mode_machine that the model is named for"
    torques = [_peak_torque(body, f"*_{name}_joint") for name in VARYING_JOINTS]
    for mode, variant in fitting.items():
        if variant == (count, *torques):
            return mode, "the mode_machine with these joints and motors"
    return USUAL[count], "the usual mode_machine with these joints, as no variant has these motors"
