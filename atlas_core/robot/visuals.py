"""Finds the faults in how a model looks and in its asset files, and leaves those parts out."""

import logging
import math
import os
import xml.etree.ElementTree as ET
from collections.abc import Callable
from pathlib import Path

import mujoco

MESH_FORMATS = (".stl", ".obj", ".msh")  # what MuJoCo reads
LOOKS = {"visual", "texture", "material", "light", "camera", "skin"}  # elements of MJCF
MAX_INCLUDES = 100

logger = logging.getLogger(__name__)


def drop_faulty_visuals(urdf: ET.Element) -> None:
    """Remove each material, or else each visual, that MuJoCo cannot read on its own."""

    def is_readable(tag: str, part: ET.Element) -> bool:
        robot = ET.Element("robot", name="trial")
        ET.SubElement(ET.SubElement(robot, "mujoco"), "compiler", discardvisual="false")
        link = ET.SubElement(robot, "link", name="trial")
        (link if tag == "visual" else robot).append(part)
        return _succeeds(lambda: mujoco.MjSpec.from_string(ET.tostring(robot, "unicode")))

    for material in urdf.findall("material"):
        if not is_readable("material", material):
            urdf.remove(material)
    for link in urdf.findall("link"):
        for visual in link.findall("visual"):
            if not is_readable("visual", visual):
                visual[:] = [part for part in visual if part.tag != "material"]
                if not is_readable("visual", visual):
                    link.remove(visual)


def without_looks(path: Path) -> str:
    """Return an MJCF model in one text, without its colours, lights, cameras and textures."""
    root = ET.parse(path).getroot()
    for _ in range(MAX_INCLUDES):
        if (parent := root.find(".//include/..")) is None:
            break
        at = [child.tag for child in parent].index("include")
        parent[at : at + 1] = ET.parse(path.parent / parent[at].get("file", "")).getroot()
    for element in root.iter():
        element[:] = [child for child in element if child.tag not in LOOKS]
        element.attrib = {k: v for k, v in element.items() if k not in ("rgba", "material")}
    return ET.tostring(root, "unicode")


def drop_faulty_assets(spec: mujoco.MjSpec, folder: Path) -> list[str]:
    """Leave out what is missing or damaged, and what uses it. Returns the lost mesh files."""
    materials, textures = ({a.name for a in assets} for assets in (spec.materials, spec.textures))
    textures |= {Path(texture.file).stem for texture in spec.textures}
    for user in [*spec.geoms, *spec.sites]:
        if user.material not in materials:
            user.material = ""
    for material in spec.materials:
        material.textures = [name if name in textures else "" for name in material.textures]
    defined = {_name(mesh) for mesh in spec.meshes}
    for geom in spec.geoms:
        is_sized = geom.meshname in defined if geom.meshname else _has_size(geom)
        if not (is_sized or geom.contype or geom.conaffinity):
            spec.delete(geom)

    def drop(is_sound: Callable[[str, Path], bool]) -> list[str]:
        for texture in spec.textures:
            if texture.file and not is_sound("texture", folder / spec.texturedir / texture.file):
                texture.name = _name(texture)
                texture.file, texture.builtin = "", mujoco.mjtBuiltin.mjBUILTIN_FLAT
                texture.width = texture.height = 1
        files = [mesh for mesh in spec.meshes if mesh.file]
        return _drop(
            spec, [m for m in files if not is_sound("mesh", folder / spec.meshdir / m.file)]
        )

    lost = drop(_is_present)
    has_files = any(asset.file for asset in [*spec.meshes, *spec.textures])
    if has_files and not _succeeds(spec.copy().compile):
        lost += drop(_is_whole)
    if lost:
        logger.info("%d mesh files are unusable, so their shapes are left out", len(lost))
    return lost


def _has_size(geom: mujoco.MjsGeom) -> bool:
    kinds = mujoco.mjtGeom
    if geom.type in (kinds.mjGEOM_PLANE, kinds.mjGEOM_HFIELD):
        return True
    counts = {kinds.mjGEOM_BOX: 3, kinds.mjGEOM_ELLIPSOID: 3, kinds.mjGEOM_SPHERE: 1}
    has_ends = not math.isnan(geom.fromto[0])
    return bool((geom.size[: 1 if has_ends else counts.get(geom.type, 2)] > 0).all())


def _is_present(kind: str, file: Path) -> bool:
    return os.path.isfile(file) and (kind == "texture" or file.suffix.lower() in MESH_FORMATS)


def _is_whole(kind: str, file: Path) -> bool:
    trial = mujoco.MjSpec()
    if kind == "mesh":
        trial.add_mesh(name="trial", file=str(file.absolute()))
        trial.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_MESH, meshname="trial")
    else:
        trial.add_texture(
            name="trial", file=str(file.absolute()), type=mujoco.mjtTexture.mjTEXTURE_2D
        )
    return _succeeds(trial.compile)


def _drop(spec: mujoco.MjSpec, meshes: list[mujoco.MjsMesh]) -> list[str]:
    files, names = [mesh.file for mesh in meshes], set(map(_name, meshes))
    geoms = [geom for geom in spec.geoms if geom.meshname in names]
    gone = {geom.name for geom in geoms} - {""}
    pairs = [pair for pair in spec.pairs if gone & {pair.geomname1, pair.geomname2}]
    for element in [*pairs, *geoms, *meshes]:
        spec.delete(element)
    return files


def _name(asset: mujoco.MjsMesh | mujoco.MjsTexture) -> str:
    return str(asset.name or Path(asset.file).stem)


def _succeeds(attempt: Callable[[], object]) -> bool:
    try:
        attempt()
    except ValueError:
        return False
    return True
