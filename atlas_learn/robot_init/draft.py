"""Puts a robot file together, with each guess marked, and tries it out."""

import glob
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import mujoco
import numpy as np
from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq

from atlas_core.errors import AtlasError
from atlas_core.files import read_yaml, replacing
from atlas_core.robot import Robot
from atlas_core.robot.file import BUILT_IN, RobotFile
from atlas_core.robot.mjcf import actuators_of
from atlas_core.robot.plant_figures import some_of
from atlas_learn.robot_init.body import Body
from atlas_learn.robot_init.drives import REASONS, Drive, drives, rounded
from atlas_learn.robot_init.stance import home_pose, soles
from atlas_sim.ground_truth import GroundTruth
from atlas_sim.plant import Plant
from atlas_stack.options import Options
from atlas_stack.preflight import preflight

HEADER = "From `atlas robot init`. Check each GUESS against the real robot, then delete the mark."
STANDING_TIME, UPRIGHT = 3.0, 0.15  # s, and rad of tilt
SAG = 0.7  # of the base's height, which a robot that stands keeps


@dataclass
class Draft:
    content: CommentedMap = field(default_factory=CommentedMap)
    guesses: dict[str, str] = field(default_factory=dict)  # what, and on which grounds
    warnings: list[str] = field(default_factory=list)

    def guess(self, key: str, value: object, reason: str, within: Any = None) -> None:
        parent = self.content if within is None else within
        parent[key] = value
        parent.yaml_add_eol_comment(f"GUESS: {reason}", key, column=0)
        self.guesses[key] = reason


def draft(
    model: Path, output: Path, arguments: dict[str, str], keyframe: str | None, *, fixed: bool
) -> Draft:
    body, result = Body(model, arguments, fixed=fixed), Draft()
    home, origin = home_pose(body, keyframe)
    body.place(home)
    figures = drives(body, 1 / RobotFile.model_fields["rate"].default)
    content, known = result.content, None if fixed else _shipped_file(body)
    content.yaml_set_start_comment(HEADER)
    if known:
        result.guess("extends", known, "its joints are this robot's, which brings the driver too")
    else:
        content.update(version=1, name=_name(model))
    whole = model.parent.resolve() / model.name
    relative = Path(os.path.relpath(whole, output.parent.resolve()))
    content["model"] = str(relative if relative.parts.count("..") < 3 else whole)
    if arguments:
        content["model_arguments"] = arguments
    if known:
        _add_to_shipped(result, known, figures)
    else:
        _add_drives(result, figures)
        _add_limbs(result, body)
    if keyframe or not known:
        # Every joint is listed, since a shipped file's patterns would fill the gaps.
        angles = {
            glob.escape(n): round(a, 3) + 0 for n, a in zip(body.joints, home.tolist(), strict=True)
        }
        content["poses"] = CommentedMap()
        result.guess("home", angles, origin, content["poses"])
    frame, reason = _imu(body)
    result.guess("imu", _inline({"frame": frame}), reason)
    if shapes := {link: _inline(sole) for link, sole in soles(body).items()}:
        result.guess("soles", shapes, "from the feet's meshes, or else from their inertia")
    result.warnings += _warnings(body)
    return result


def write(result: Draft, output: Path) -> Robot:
    """Nothing is written unless the stack can load it."""
    yaml = YAML()
    yaml.width = 4096  # a folded line would part a value from its mark
    with replacing(output) as scratch:
        yaml.dump(result.content, scratch)
        try:
            preflight(Options(robot=str(scratch), standby="none"))
        except AtlasError as error:
            raise AtlasError(str(error).replace(str(scratch), str(output))) from None
    return Robot(output)


def stands_unaided(robot: Robot) -> bool:
    """Whether it stays up on the floor with nothing but its gains."""
    plant = Plant(robot)
    plant.release()
    holding, height = plant.holding_home(), plant.true_odometry().position[2]
    for _ in range(round(STANDING_TIME / robot.period)):
        plant.step(holding)
    truth = GroundTruth(plant)
    return (
        truth.tilt < UPRIGHT
        and not truth.is_grounded()
        and bool(truth.base.position[2] > SAG * height)
    )


def _name(model: Path) -> str:
    """A scene's own name says little, so the folder's is as good."""
    stem = model.name.partition(".")[0]
    folders = [
        f.name for f in model.absolute().parents if f.name not in ("urdf", "xml", "xmls", "mjcf")
    ]
    return folders[0] if stem == "robot" or stem.startswith("scene") else stem


def _shipped_file(body: Body) -> str | None:
    """The one that ships without a model, for a driver whose motors are these joints."""
    for path in sorted(BUILT_IN.glob("*.yaml")):
        data = read_yaml(path)
        motors = [set(driver.get("motors", ())) for driver in data.get("drivers", {}).values()]
        if set(body.joints) in motors and set(data["feet"]) == set(body.feet):
            return path.stem
    return None


def _add_to_shipped(result: Draft, known: str, figures: dict[str, Drive]) -> None:
    """It has one type of drive for all joints, which gets what the model lacks on average."""
    ((kind, given),) = read_yaml(BUILT_IN / f"{known}.yaml")["actuators"].items()
    row = CommentedMap()
    for key, reason in REASONS.items():
        guessed = [drive.guesses[key] for drive in figures.values() if key in drive.guesses]
        if guessed and key not in given:
            result.guess(key, rounded(float(np.median(guessed))), reason, row)
    if row:
        result.content["actuators"] = {kind: row}


def _add_drives(result: Draft, figures: dict[str, Drive]) -> None:
    kinds: dict[str, CommentedMap] = {}
    rows = {}
    for joint, drive in figures.items():
        row, kind = CommentedMap(), f"drive_{drive.peak_torque:.0f}"
        for key, value in drive.guesses.items():
            result.guess(key, value, REASONS[key], row)
        while kinds.setdefault(kind, row) != row:
            kind += "b"
        rows[glob.escape(joint)] = _inline({"actuator": kind, "kp": drive.kp, "kd": drive.kd})
    result.content["actuators"] = kinds
    own = all(drive.has_own_gains for drive in figures.values())
    origin = "the model's position actuators" if own else "peak torque, weight and inertia"
    result.guess("joints", rows, f"gains from {origin}")


def _add_limbs(result: Draft, body: Body) -> None:
    groups = {name: _inline(list(map(glob.escape, js))) for name, js in body.groups().items()}
    result.guess("groups", groups, "by where each limb is")
    if body.feet:
        result.guess("feet", _inline(body.feet), "the lowest ends of its limbs")
    else:
        result.guess("floating", False, "it is anchored, or has no two limbs to stand on")
    if body.wheels or not body.feet:
        result.content["configuration"] = "wheeled" if body.wheels else "test_stand"
    if hands := body.hands():
        result.guess("hands", _inline(hands), "the ends of its arms")


def _imu(body: Body) -> tuple[str, str]:
    model, urdf = body.model, body.urdf
    gyros = model.sensor_objid[model.sensor_type == mujoco.mjtSensor.mjSENS_GYRO]
    options = [(model.site(site).name, "the site of the model's gyro") for site in gyros]
    options += [(link, "by its name") for link in urdf.links if "imu" in link.lower()]
    for frame, reason in options:
        if frame in urdf.links and not urdf.joints_above(frame):
            return frame, f"{reason}; policies see rotation and gravity in this frame"
    return urdf.base, "the base itself, since the model has no IMU that is fixed to it"


def _warnings(body: Body) -> list[str]:
    model, warnings = body.model, []
    if files := sorted({Path(file).name for file in body.missing_meshes}):
        warnings.append(
            f"{some_of(files)}: mesh files that are missing, or neither STL nor OBJ. "
            "Their shapes are not drawn, and do not collide"
        )
    idle = [
        n for n, joint in zip(body.joints, body.ids, strict=True) if not actuators_of(model, joint)
    ]
    if model.nu and idle:
        warnings.append(f"{some_of(idle)}: without an actuator in the model, but driven here")
    if "<mimic " in body.urdf.text:
        warnings.append("joints that mimic another are driven on their own here")
    return warnings


def _inline(value: dict[str, Any] | list[str]) -> CommentedMap | CommentedSeq:
    node = CommentedMap(value) if isinstance(value, dict) else CommentedSeq(value)
    node.fa.set_flow_style()
    return node
