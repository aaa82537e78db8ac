"""Generates a robot file from a model, with each guess marked, and tries it out."""

import glob
import os
from pathlib import Path

import mujoco
from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap

from atlas_core.arrays import Floats
from atlas_core.errors import AtlasError
from atlas_core.files import replacing
from atlas_core.robot import Robot
from atlas_core.robot.file import RobotFile
from atlas_core.robot.plant_figures import some_of
from atlas_core.robot.unitree_motors import recognise
from atlas_learn.robot_init import unitree_g1
from atlas_learn.robot_init.draft import ExplicitNulls, RobotDraft, inline
from atlas_learn.robot_init.drives import add_drives, guess_drives
from atlas_learn.robot_init.morphology import Morphology
from atlas_learn.robot_init.stance import guess_soles, home_pose, parked_pose
from atlas_sim.ground_truth import GroundTruth
from atlas_sim.plant import Plant
from atlas_stack.options import NO_STANDBY, Options
from atlas_stack.preflight import preflight

HEADER = "From `atlas robot init`. Check each GUESS against the real robot, then delete the mark."
STANDING_TIME, UPRIGHT = 3.0, 0.15  # s, and rad of tilt
SAG = 0.7  # of the base's height, which a robot that stands keeps
BENT = 0.01  # rad from home, from which a pose lists a joint
GENERIC_FOLDERS = ("urdf", "xml", "xmls", "mjcf")


def draft_robot_file(
    model: Path, output: Path, arguments: dict[str, str], keyframe: str | None, *, fixed: bool
) -> RobotDraft:
    """Draft the robot file for a model, which it names relative to `output`.

    `arguments` are for xacro, `keyframe` names the home pose, and `fixed` bolts the base down.
    """
    body, draft = Morphology(model, arguments, fixed=fixed), RobotDraft()
    if (is_g1 := unitree_g1.is_g1(body)) and not unitree_g1.has_legs(body):
        body = Morphology(model, arguments, fixed=True)  # or its hanging arms pass for legs
    home, origin = home_pose(body, keyframe)
    body.place(home)
    drives = guess_drives(body, 1 / RobotFile.model_fields["rate"].default)
    content = draft.content
    content.yaml_set_start_comment(HEADER)
    if is_g1:
        draft.guess("extends", unitree_g1.FILE, "it has a G1's joints and size")
    else:
        content.update(version=1, name=_name(model))
    whole = model.parent.resolve() / model.name
    relative = Path(os.path.relpath(whole, output.parent.resolve()))
    content["model"] = str(relative if relative.parts.count("..") < 3 else whole)
    if arguments:
        content["model_arguments"] = arguments
    if passive := list(map(glob.escape, body.guessed_passive)):
        draft.guess("passive_joints", inline(passive), "the model gives them no actuator")
    if is_g1:
        unitree_g1.describe_variant(draft, body, drives)
    else:
        add_drives(draft, drives)
        _add_limbs(draft, body)
    if keyframe or not is_g1:
        # Every joint is listed, since a shipped file's patterns would fill the gaps.
        joints = [name for name in body.joints if name not in content.get("locked_joints", ())]
        angles = _angles(body, body.pose, joints)
        poses = content.setdefault("poses", CommentedMap())
        draft.guess("home", {**poses.get("home", {}), **angles}, origin, poses)
        if not is_g1 and (squat := parked_pose(body, home)) is not None:
            bent = [
                name for name, by in zip(body.joints, squat - home, strict=True) if abs(by) > BENT
            ]
            reason = "a deep squat, with the centre of mass over the feet"
            draft.guess("parked", _angles(body, squat, bent), reason, poses)
    frame, reason = _imu(body)
    draft.guess("imu", inline({"frame": frame}), reason)
    if shapes := {link: inline(sole) for link, sole in guess_soles(body).items()}:
        draft.guess("soles", shapes, "from the feet's meshes, or else from their inertia")
    draft.warnings += _warnings(body)
    return draft


def check_output(output: Path, *, force: bool) -> None:
    """Refuse a name that is not a robot file's, or one that exists unless `force` is set."""
    if output.suffix.lower() not in (".yaml", ".yml"):  # so that a slip never overwrites the model
        raise AtlasError(f"{output}: a robot file's name must end in .yaml")
    if os.path.lexists(output) and not force:
        raise AtlasError(f"{output} exists; --force replaces it")


def write_robot_file(draft: RobotDraft, output: Path) -> Robot:
    """Write the draft and return its robot. Nothing is written unless the stack can load it."""
    yaml = YAML()
    yaml.Representer = ExplicitNulls
    yaml.width = 4096  # a folded line would part a value from its mark
    with replacing(output) as scratch:
        yaml.dump(draft.content, scratch)
        try:
            preflight(Options(robot=str(scratch), standby=NO_STANDBY))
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
    has_sagged = truth.base.position[2] <= SAG * height
    return truth.tilt < UPRIGHT and not (truth.has_fallen() or has_sagged)


def _name(model: Path) -> str:
    """Name the robot after its file, or after its folder if the file is `scene` or `robot`."""
    stem = model.name.partition(".")[0]
    folders = [f.name for f in model.absolute().parents if f.name not in GENERIC_FOLDERS]
    return folders[0] if stem == "robot" or stem.startswith("scene") else stem


def _angles(body: Morphology, pose: Floats, joints: list[str]) -> dict[str, float]:
    angles = dict(zip(body.joints, pose.tolist(), strict=True))
    return {glob.escape(name): round(angles[name], 3) + 0 for name in joints}


def _add_limbs(draft: RobotDraft, body: Morphology) -> None:
    groups = {name: inline(list(map(glob.escape, js))) for name, js in body.groups().items()}
    draft.guess("groups", groups, "by where each limb is")
    if body.feet:
        draft.guess("feet", inline(body.feet), "the lowest ends of its limbs")
    else:
        draft.guess("floating", False, "it is anchored, or has no two limbs to stand on")
    if body.wheels or not body.feet:
        draft.content["configuration"] = "wheeled" if body.wheels else "test_stand"
    if hands := body.hands():
        draft.guess("hands", inline(hands), "the ends of its arms")


def _imu(body: Morphology) -> tuple[str, str]:
    model, urdf = body.model, body.urdf
    gyros = model.sensor_objid[model.sensor_type == mujoco.mjtSensor.mjSENS_GYRO]
    options = [(model.site(site).name, "the site of the model's gyro") for site in gyros]
    options += [(link, "by its name") for link in urdf.links if "imu" in link.lower()]
    for frame, reason in options:
        if frame in urdf.links and not urdf.joints_above(frame):
            return frame, f"{reason}; policies see rotation and gravity in this frame"
    movable = next((frame for frame, _ in options if frame in urdf.links), None)
    if movable and recognise(urdf):
        return movable, "where Unitree mounts it, above the waist"
    if movable:
        return urdf.base, f"the base itself; name '{movable}' if the real robot reports that one"
    return urdf.base, "the base itself, since the model has no IMU"


def _warnings(body: Morphology) -> list[str]:
    warnings = []
    if files := sorted({Path(file).name for file in body.missing_meshes}):
        warnings.append(
            f"{some_of(files)}: mesh files that are missing, damaged, or neither STL nor OBJ. "
            "Their shapes are not drawn, and do not collide"
        )
    if body.idle and not body.guessed_passive:
        warnings.append(
            f"{some_of(body.idle)}: without an actuator in the model, but driven here. "
            "List any that have no motor under `passive_joints`"
        )
    if body.urdf.loops and not body.model.nu:
        warnings.append(
            "it has closed loops: list their joints without a motor under `passive_joints`"
        )
    return warnings
