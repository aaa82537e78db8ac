"""Recognises a Unitree G1, and writes how its variant differs from the shipped file."""

import glob
import math
import re
from fnmatch import fnmatchcase
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from ruamel.yaml.comments import CommentedMap

from atlas_core.files import read_yaml
from atlas_core.robot.file import BUILT_IN
from atlas_core.robot.plant_figures import some_of
from atlas_learn.robot_init.body import Body
from atlas_learn.robot_init.document import Draft, inline
from atlas_learn.robot_init.drives import REASONS, Drive, add_drives


class Variant(NamedTuple):
    """What tells one `mode_machine` from another in a model. Torques are in N·m, or 0 if absent."""

    joints: int
    hip_pitch: float
    hip_roll: float
    wrist_pitch: float


FILE = "unitree_g1"
VARIANTS = {  # by mode_machine, from g1_description in unitree_ros
    1: Variant(23, 88, 88, 0),
    2: Variant(29, 88, 88, 5),
    3: Variant(27, 88, 88, 5),
    4: Variant(23, 88, 139, 0),
    5: Variant(29, 88, 139, 5),
    6: Variant(27, 88, 139, 5),
    9: Variant(14, 0, 0, 5),
    10: Variant(23, 139, 139, 0),
    11: Variant(29, 139, 139, 5),
    12: Variant(27, 139, 139, 5),
    13: Variant(29, 88, 139, 13.4),
    14: Variant(27, 88, 139, 13.4),
    15: Variant(29, 139, 139, 13.4),
    16: Variant(27, 139, 139, 13.4),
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


def is_g1(body: Body) -> bool:
    """Whether it has the joints of a variant and a G1's size. It may carry hands or a head."""
    urdf, joints = body.urdf, _motor_joints(body)
    ends = ["left_elbow_joint", "left_wrist_roll_joint"]
    if len(joints) not in USUAL or not set(ends) <= set(joints):
        return False
    carrying = {above for joint in joints for above in urdf.joints_above(_link(body, joint))}
    forearm = math.dist(*(body.data.joint(joint).xanchor for joint in ends))
    return carrying == set(joints) and math.isclose(forearm, FOREARM, rel_tol=0.02)


def has_legs(body: Body) -> bool:
    """False for the variant that is a torso with two arms."""
    return set(_shipped()["feet"]) <= set(body.urdf.links)


def describe(result: Draft, body: Body, figures: dict[str, Drive]) -> None:
    """Write all that a file needs beside `extends`, the model and the IMU."""
    content, joints = result.content, _motor_joints(body)
    if not body.feet:
        result.guess("floating", False, "it is anchored, or has no legs")
        content.update(configuration="test_stand", feet=inline([]))
    if any("damping" in figures[joint].guesses for joint in joints):
        content["actuators"] = {"motor": CommentedMap()}
        result.guess("damping", 0.0, REASONS["damping"], content["actuators"]["motor"])
    for pattern, motor in OTHER_MOTORS.items():
        if _peak_torque(body, pattern) == motor["peak_torque"]:
            _table(content, "model_defaults")[pattern] = inline(motor)
    wrists = {side: _wrist(body, side) for side in ("left", "right")}
    _add_hands(result, body, figures, wrists)
    _drop_absent_joints(content, body)
    _add_frames(result, body, wrists)
    _add_driver(result, body)


@cache
def _shipped() -> dict[str, Any]:
    return read_yaml(BUILT_IN / f"{FILE}.yaml")


def _motor_joints(body: Body) -> list[str]:
    return [name for name in _shipped()["drivers"]["unitree"]["motors"] if name in body.joints]


def _link(body: Body, joint: str) -> str:
    return str(body.model.body(body.model.joint(joint).bodyid[0]).name)


def _wrist(body: Body, side: str) -> str:
    """An arm's last joint."""
    return [joint for joint in _motor_joints(body) if joint.startswith(side)][-1]


def _peak_torque(body: Body, pattern: str) -> float:
    joints = body.urdf.joints
    return max((joints[n].peak_torque for n in joints if fnmatchcase(n, pattern)), default=0.0)


def _table(content: CommentedMap, *keys: str) -> CommentedMap:
    for key in keys:
        content = content.setdefault(key, CommentedMap())
    return content


def _add_hands(
    result: Draft, body: Body, figures: dict[str, Drive], wrists: dict[str, str]
) -> None:
    """Fingers get groups of their own. Other joints without a motor slot, such as a neck, lock."""
    fingers, motors = {}, _motor_joints(body)
    for joint in (joint for joint in body.joints if joint not in motors):
        above = body.urdf.joints_above(_link(body, joint))
        side = next((side for side, wrist in wrists.items() if wrist in above), None)
        limits = body.urdf.joints[joint]
        if side and (limits.lower or limits.upper):  # some fingertips are joints with no travel
            fingers[joint], pattern = figures[joint], glob.escape(joint)
            _table(result.content, "groups").setdefault(f"{side}_hand", inline([])).append(pattern)
            if angle := float(np.clip(0, limits.lower, limits.upper)):
                _table(result.content, "poses", "home")[pattern] = angle
    if fingers:
        add_drives(result, fingers)
        result.warnings.append(
            f"{some_of(list(fingers))}: in none of the body's motor slots. They move in "
            "simulation, but the unitree driver neither reads nor moves them"
        )
    if others := [joint for joint in body.joints if joint not in (*motors, *fingers)]:
        result.guess("locked_joints", inline(others), "the unitree driver cannot reach them")


def _drop_absent_joints(content: CommentedMap, body: Body) -> None:
    """Take back each of the shipped file's patterns that fits no joint."""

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


def _add_frames(result: Draft, body: Body, wrists: dict[str, str]) -> None:
    """A hand's frame is as on the built-in body: x out of the palm, and the fingers along -z."""

    def frame(link: str, position: list[float], rpy: list[float]) -> object:
        return inline({"link": link, "position": position, "rpy": np.round(rpy, 4).tolist()})

    frames, targets, quarter = {}, {}, math.pi / 2
    for (side, wrist), turn in zip(wrists.items(), (quarter, -quarter), strict=True):
        offset = next(x for name, x in HAND_OFFSETS.items() if name in wrist)
        frames[f"{side}_hand_target"] = frame(_link(body, wrist), [offset, 0, 0], [turn, 0, -turn])
        targets[f"{side}_hand"] = f"{side}_hand_target"
    optical = [-quarter - CAMERA_PITCH, 0, -quarter]
    shoulder = body.model.body(_link(body, "left_shoulder_pitch_joint"))
    torso, position = body.model.body(shoulder.parentid[0]).name, shoulder.pos + CAMERA_OFFSET
    frames["head_camera_optical"] = frame(torso, position.round(4).tolist(), optical)
    if body.feet:
        left, right = _shipped()["feet"]
        targets |= {"left_foot": left, "right_foot": right, "torso": torso}
    result.guess("frames", frames, "the middle of each hand, and the head's camera as designed")
    camera = {"frame": "head_camera_optical", "vertical_fov": CAMERA_FOV, "size": CAMERA_SIZE}
    result.content.update(
        hands=inline([_link(body, wrist) for wrist in wrists.values()]),
        targets=targets,
        cameras={"head": inline(camera)},
    )


def _add_driver(result: Draft, body: Body) -> None:
    driver, slots = _table(result.content, "drivers", "unitree"), _shipped()["drivers"]["unitree"]
    mode, reason = _mode_machine(body)
    result.guess(
        "variants", inline([mode]), f"{reason}; Unitree's app calls it Machine Type", driver
    )
    if mode in DEPRECATED:
        result.warnings.append(
            f"this is Unitree's deprecated model for mode_machine {mode}. The driver refuses a "
            "robot of any other, so take your robot's own model from unitree_ros"
        )
    if _motor_joints(body) != slots["motors"]:  # a motor keeps its slot in every variant
        driver["motors"] = [name if name in body.joints else None for name in slots["motors"]]


def _mode_machine(body: Body) -> tuple[int, str]:
    """With the grounds. The name comes first, as one of Unitree's has another's wrist torques."""
    count, named = len(_motor_joints(body)), re.search(r"mode_(\d+)", body.urdf.name)
    fitting = {mode: variant for mode, variant in VARIANTS.items() if variant.joints == count}
    if named and int(named[1]) in fitting:
        return int(named[1]), "the mode_machine that the model is named for"
    torques = [_peak_torque(body, f"*_{name}_joint") for name in Variant._fields[1:]]
    for mode, variant in fitting.items():
        if variant == (count, *torques):
            return mode, "the mode_machine with these joints and motors"
    return USUAL[count], "the usual mode_machine with these joints, as no variant has these motors"
