"""MJCF models: read without their missing meshes, and restated as URDF for pinocchio and ROS."""

import logging
import xml.etree.ElementTree as ET
from collections.abc import Iterable
from pathlib import Path

import mujoco
import numpy as np
from transforms3d.euler import quat2euler
from transforms3d.quaternions import quat2mat

from atlas_core.arrays import Floats

logger = logging.getLogger(__name__)


def drop_missing_meshes(spec: mujoco.MjSpec, folder: Path) -> None:
    """Models are often passed around without their meshes, which are mostly for show."""
    missing = [m for m in spec.meshes if m.file and not (folder / spec.meshdir / m.file).is_file()]
    names = {mesh.name or Path(mesh.file).stem for mesh in missing}
    for element in [*(geom for geom in spec.geoms if geom.meshname in names), *missing]:
        spec.delete(element)
    if missing:
        logger.info("%d mesh files are missing, so their shapes are left out", len(missing))


def read_mjcf(path: Path) -> mujoco.MjSpec:
    spec = mujoco.MjSpec.from_file(str(path))
    drop_missing_meshes(spec, path.parent)
    spec.compiler.fusestatic = False
    return spec


def mjcf_as_urdf(path: Path) -> ET.Element:
    """The largest tree of bodies, with inertias and primitive collisions. Sites become links."""
    model = read_mjcf(path).compile()
    root = np.bincount(model.body_rootid[1:]).argmax()
    robot = ET.Element("robot", name=path.stem)
    for body in np.flatnonzero(model.body_rootid == root).tolist():
        _add_link(robot, model, body)
        if body != root:
            _add_joint(robot, model, body)
    bodies = {model.body(i).name for i in range(model.nbody)}
    for site in map(model.site, np.flatnonzero(model.body_rootid[model.site_bodyid] == root)):
        if site.name and site.name not in bodies:
            ET.SubElement(robot, "link", name=site.name)
            parent = _link_name(model, site.bodyid[0])
            _connect(robot, f"{site.name}_mount", "fixed", parent, site.name, site.pos, site.quat)
    return robot


def _add_link(robot: ET.Element, model: mujoco.MjModel, body: int) -> None:
    link = ET.SubElement(robot, "link", name=_link_name(model, body))
    inertial = ET.SubElement(link, "inertial")
    ET.SubElement(inertial, "origin", xyz=_text(model.body_ipos[body]))
    ET.SubElement(inertial, "mass", value=_text([model.body_mass[body]]))
    axes = quat2mat(model.body_iquat[body])
    tensor = axes @ np.diag(model.body_inertia[body]) @ axes.T
    moments = map(str, tensor[np.triu_indices(3)])
    names = ["ixx", "ixy", "ixz", "iyy", "iyz", "izz"]
    ET.SubElement(inertial, "inertia", dict(zip(names, moments, strict=True)))

    paired = {*model.pair_geom1, *model.pair_geom2}
    for geom in map(model.geom, np.flatnonzero(model.geom_bodyid == body)):
        shape = _shape(mujoco.mjtGeom(geom.type[0]), geom.size)
        if shape is not None and (geom.contype[0] or geom.conaffinity[0] or geom.id in paired):
            collision = ET.SubElement(link, "collision")
            _add_origin(collision, geom.pos, geom.quat)
            ET.SubElement(collision, "geometry").append(shape)


def _shape(kind: mujoco.mjtGeom, size: Floats) -> ET.Element | None:
    if kind == mujoco.mjtGeom.mjGEOM_BOX:
        return ET.Element("box", size=_text(2 * size))
    if kind == mujoco.mjtGeom.mjGEOM_SPHERE:
        return ET.Element("sphere", radius=str(size[0]))
    if kind in (mujoco.mjtGeom.mjGEOM_CAPSULE, mujoco.mjtGeom.mjGEOM_CYLINDER):
        return ET.Element("cylinder", radius=str(size[0]), length=str(2 * size[1]))
    return None


def _add_joint(robot: ET.Element, model: mujoco.MjModel, body: int) -> None:
    child, parent = _link_name(model, body), _link_name(model, model.body_parentid[body])
    placement = model.body_pos[body], model.body_quat[body]
    if model.body_jntnum[body] == 0:
        _connect(robot, f"{child}_mount", "fixed", parent, child, *placement)
        return
    source = model.joint(model.body_jntadr[body])
    hinge = source.type[0] == mujoco.mjtJoint.mjJNT_HINGE
    if model.body_jntnum[body] > 1 or not hinge or source.pos.any() or source.qpos0[0]:
        raise ValueError(f"body '{child}' must have one hinge, at its origin and without 'ref'")
    kind = "revolute" if source.limited[0] else "continuous"
    joint = _connect(robot, source.name, kind, parent, child, *placement)
    ET.SubElement(joint, "axis", xyz=_text(source.axis))
    lower, upper = map(str, source.range)
    effort = str(model.jnt_actfrcrange[source.id, 1])
    ET.SubElement(joint, "limit", lower=lower, upper=upper, effort=effort, velocity="0")
    ET.SubElement(
        joint,
        "dynamics",
        armature=_text(source.armature),
        friction=_text(source.frictionloss),
        damping=_text(source.damping),
    )


def _connect(
    robot: ET.Element, name: str, kind: str, parent: str, child: str, pos: Floats, quat: Floats
) -> ET.Element:
    joint = ET.SubElement(robot, "joint", name=name, type=kind)
    ET.SubElement(joint, "parent", link=parent)
    ET.SubElement(joint, "child", link=child)
    _add_origin(joint, pos, quat)
    return joint


def _add_origin(element: ET.Element, pos: Floats, quat: Floats) -> None:
    ET.SubElement(element, "origin", xyz=_text(pos), rpy=_text(quat2euler(quat)))


def _link_name(model: mujoco.MjModel, body: int) -> str:
    return str(model.body(body).name or f"body_{body}")


def _text(numbers: Iterable[float]) -> str:
    return " ".join(repr(float(number)) for number in numbers)
