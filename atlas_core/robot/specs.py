"""Models as MuJoCo specifications, read as they are passed around: often without their assets."""

import logging
import os
import xml.etree.ElementTree as ET
from pathlib import Path

import mujoco

from atlas_core.robot.packages import find_mesh

FLOOR = "floor"
MESH_FORMATS = (".stl", ".obj", ".msh")  # what MuJoCo reads

logger = logging.getLogger(__name__)


def read_mjcf(path: Path) -> tuple[mujoco.MjSpec, list[str]]:
    """Load an MJCF model. Returns its spec, and the mesh files that were missing."""
    if path.suffix == ".xml":
        spec = mujoco.MjSpec.from_file(str(path))
    else:  # MuJoCo picks its reader by the suffix, but includes a file of any name
        include = ET.tostring(ET.Element("include", file=str(path.absolute())), encoding="unicode")
        spec = mujoco.MjSpec.from_string(f"<mujoco>{include}</mujoco>")
        spec.modelfiledir = f"{path.absolute().parent}/"
    spec.compiler.fusestatic = False
    _name_the_floor(spec)
    _drop_missing_textures(spec, path.parent)
    return spec, _drop_missing_meshes(spec, path.parent)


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
    spec = mujoco.MjSpec.from_string(ET.tostring(root, encoding="unicode"))
    for geom in spec.geoms:
        if not geom.meshname and geom.size[0] == 0:  # a marker, which MuJoCo would refuse
            spec.delete(geom)
    return spec, _drop_missing_meshes(spec, path.parent)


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


def _drop_missing_textures(spec: mujoco.MjSpec, folder: Path) -> None:
    for texture in spec.textures:
        if texture.file and not os.path.isfile(folder / spec.texturedir / texture.file):
            texture.file, texture.builtin = "", mujoco.mjtBuiltin.mjBUILTIN_FLAT
            texture.width = texture.height = 1


def _drop_missing_meshes(spec: mujoco.MjSpec, folder: Path) -> list[str]:
    def is_usable(file: str) -> bool:
        return file.lower().endswith(MESH_FORMATS) and os.path.isfile(folder / spec.meshdir / file)

    missing = [mesh for mesh in spec.meshes if mesh.file and not is_usable(mesh.file)]
    files, names = [m.file for m in missing], {m.name or Path(m.file).stem for m in missing}
    geoms = [geom for geom in spec.geoms if geom.meshname in names]
    gone = {geom.name for geom in geoms} - {""}
    pairs = [pair for pair in spec.pairs if gone & {pair.geomname1, pair.geomname2}]
    for element in [*pairs, *geoms, *missing]:
        spec.delete(element)
    if missing:
        logger.info("%d mesh files are missing, so their shapes are left out", len(missing))
    return files
