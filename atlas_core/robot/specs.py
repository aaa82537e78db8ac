"""Reads MJCF and URDF models as MuJoCo specifications, even if their assets are missing."""

import xml.etree.ElementTree as ET
from pathlib import Path

import mujoco

from atlas_core.robot.lines import relocated
from atlas_core.robot.packages import find_mesh
from atlas_core.robot.visuals import drop_faulty_assets, drop_faulty_visuals, without_looks

FLOOR = "floor"
# A mimic joint is a linkage. MuJoCo's usual constraint gives way, and most at a light fingertip.
RIGID_TIME, RIGID_IMPEDANCE = 0.004, 0.9999  # s, and of 1


def read_mjcf(path: Path) -> tuple[mujoco.MjSpec, list[str]]:
    """Load an MJCF model. Returns its spec, and the mesh files that were missing or damaged."""
    try:
        spec = _parse_mjcf(path)
    except ValueError as error:
        try:
            spec = mujoco.MjSpec.from_string(without_looks(path))
        except (ValueError, OSError, ET.ParseError):
            raise error from None  # it has a line of the user's file
    spec.modelfiledir = f"{path.absolute().parent}/"
    spec.compiler.fusestatic = False
    for index, joint in enumerate(spec.joints):
        if joint.type == mujoco.mjtJoint.mjJNT_BALL and not joint.name:
            joint.name = f"ball_{index}"
    _name_the_floor(spec)
    return spec, drop_faulty_assets(spec, path.parent)


def read_urdf(text: str, path: Path) -> tuple[mujoco.MjSpec, list[str]]:
    """Like `read_mjcf`, for the URDF that came from `path`. Its base is fixed."""
    root = ET.fromstring(text)
    for extension in root.findall("mujoco"):
        root.remove(extension)
    for mesh in root.iterfind("link/*/geometry/mesh"):
        mesh.set("filename", str(find_mesh(mesh.get("filename", ""), path)))
    options = {"discardvisual": "false", "fusestatic": "false", "strippath": "false"}
    options["balanceinertia"] = "true"  # CAD exports give sensors and covers impossible inertias
    ET.SubElement(ET.SubElement(root, "mujoco"), "compiler", options)
    try:
        spec = mujoco.MjSpec.from_string(ET.tostring(root, encoding="unicode"))
    except ValueError:
        drop_faulty_visuals(root)
        ET.indent(root)
        try:
            spec = mujoco.MjSpec.from_string(text := ET.tostring(root, encoding="unicode"))
        except ValueError as error:
            raise ValueError(relocated(str(error), text, path)) from None
    for geom in spec.geoms:
        if not geom.meshname and geom.size[0] == 0:  # a marker, which MuJoCo would refuse
            spec.delete(geom)
    for mimic in spec.equalities:
        mimic.solref[0], mimic.solimp[:2] = RIGID_TIME, RIGID_IMPEDANCE
    return spec, drop_faulty_assets(spec, path.parent)


def _parse_mjcf(path: Path) -> mujoco.MjSpec:
    if path.suffix == ".xml":
        return mujoco.MjSpec.from_file(str(path))
    # MuJoCo picks its reader by the suffix, but includes a file of any name.
    include = ET.tostring(ET.Element("include", file=str(path.absolute())), encoding="unicode")
    return mujoco.MjSpec.from_string(f"<mujoco>{include}</mujoco>")


def _name_the_floor(spec: mujoco.MjSpec) -> None:
    """Judges know the floor by name. A model may call it otherwise, or leave it to a scene."""
    plane = mujoco.mjtGeom.mjGEOM_PLANE
    paired = {name for pair in spec.pairs for name in (pair.geomname1, pair.geomname2)}
    absent = [name for name in paired if not spec.geom(name)]
    floor = next((geom for geom in spec.worldbody.geoms if geom.type == plane), None)
    if spec.geom(FLOOR) or (floor is None and len(absent) != 1):
        return
    floor = floor or spec.worldbody.add_geom(name=absent[0], type=plane, size=[0, 0, 1])
    for pair in spec.pairs:
        names = [pair.geomname1, pair.geomname2]
        pair.geomname1, pair.geomname2 = (FLOOR if name == floor.name else name for name in names)
    for sensor in spec.sensors:
        if floor.name and floor.name in (sensor.objname, sensor.refname):
            spec.delete(sensor)
    floor.name = FLOOR
