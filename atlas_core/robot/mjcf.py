"""An MJCF model, restated as URDF for pinocchio and ROS."""

import xml.etree.ElementTree as ET
from pathlib import Path
from typing import Any

import mujoco
import numpy as np
from transforms3d.euler import quat2euler
from transforms3d.quaternions import axangle2quat, qmult, quat2mat

from atlas_core.arrays import Floats, Mask, as_text
from atlas_core.robot.constraints import actuated_joints, add_constraints, bodies_above
from atlas_core.robot.specs import read_mjcf


def mjcf_as_urdf(path: Path, imu_frame: str) -> ET.Element:
    """The largest tree of bodies, with inertias and primitive collisions. Sites become links."""
    model = read_mjcf(path)[0].compile()
    if model.nbody < 2:
        raise ValueError("it has no body")
    root, members = _robot_bodies(model, imu_frame)
    robot = ET.Element("robot", name=path.stem)
    for body in np.flatnonzero(members).tolist():
        _add_link(robot, model, body)
        if body != root:
            _add_joints(robot, model, body)
    bodies = {model.body(i).name for i in range(model.nbody)}
    for site in map(model.site, np.flatnonzero(members[model.site_bodyid])):
        if site.name and site.name not in bodies:
            ET.SubElement(robot, "link", name=site.name)
            parent = _link_name(model, site.bodyid[0])
            _connect(robot, f"{site.name}_mount", "fixed", parent, site.name, site.pos, site.quat)
    add_constraints(robot, model)
    return robot


def _robot_bodies(model: mujoco.MjModel, imu_frame: str) -> tuple[int, Mask]:
    """The base, and the bodies of its tree.

    Where several limbs hinge on the world, that is the base, unless the IMU is on the largest.
    """
    root = int(np.bincount(model.body_rootid[1:]).argmax())
    hinged = model.jnt_bodyid[model.jnt_type == mujoco.mjtJoint.mjJNT_HINGE]
    limbs = set(hinged[model.body_parentid[hinged] == 0].tolist())
    tree = model.body_rootid == root
    frames = [_link_name(model, body) for body in np.flatnonzero(tree).tolist()]
    frames += [model.site(site).name for site in np.flatnonzero(tree[model.site_bodyid])]
    if root in limbs and len(limbs) > 1 and imu_frame not in filter(None, frames):
        return 0, np.isin(model.body_rootid, [0, *limbs])
    return root, tree


def _add_link(robot: ET.Element, model: mujoco.MjModel, body: int) -> None:
    link = ET.SubElement(robot, "link", name=_link_name(model, body))
    inertial = ET.SubElement(link, "inertial")
    ET.SubElement(inertial, "origin", xyz=as_text(model.body_ipos[body]))
    ET.SubElement(inertial, "mass", value=as_text([model.body_mass[body]]))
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
        return ET.Element("box", size=as_text(2 * size))
    if kind == mujoco.mjtGeom.mjGEOM_SPHERE:
        return ET.Element("sphere", radius=str(size[0]))
    if kind in (mujoco.mjtGeom.mjGEOM_CAPSULE, mujoco.mjtGeom.mjGEOM_CYLINDER):
        return ET.Element("cylinder", radius=str(size[0]), length=str(2 * size[1]))
    return None


def _add_joints(robot: ET.Element, model: mujoco.MjModel, body: int) -> None:
    """In URDF a link has one joint, at its origin. Others get a link without mass in between."""
    child, parent = _link_name(model, body), _link_name(model, model.body_parentid[body])
    position, orientation = model.body_pos[body], model.body_quat[body]
    sources = [model.joint(i) for i in np.flatnonzero(model.jnt_bodyid == body)]
    balls = [source for source in sources if source.type[0] == mujoco.mjtJoint.mjJNT_BALL]
    # URDF has no ball joints, so they become fixed.
    sources = [source for source in sources if source.type[0] != mujoco.mjtJoint.mjJNT_BALL]
    for ball in balls:
        if any(_carries(model, body, joint) for joint in actuated_joints(model)) or not model.nu:
            raise ValueError(f"the ball joint '{ball.name}' may carry only passive parts, as a rod")
    for source in sources:
        is_last = source is sources[-1] and not source.pos.any()
        link = child if is_last else f"{source.name}_pivot"
        if not is_last:
            ET.SubElement(robot, "link", name=link)
        position = position + quat2mat(orientation) @ source.pos
        kind, reference = _joint_type(source, child), source.qpos0[0]
        if reference and kind == "prismatic":  # the body is drawn with its joint at `ref`
            position = position - quat2mat(orientation) @ source.axis * reference
        elif reference:
            orientation = qmult(orientation, axangle2quat(source.axis, -reference))
        joint = _connect(robot, source.name, kind, parent, link, position, orientation)
        _add_figures(joint, model, source.id)
        parent, position, orientation = link, -source.pos, np.array([1.0, 0, 0, 0])
    if parent != child:
        _connect(robot, f"{child}_mount", "fixed", parent, child, position, orientation)


def _carries(model: mujoco.MjModel, body: int, joint: int) -> bool:
    return body in bodies_above(model, model.jnt_bodyid[joint])


def _joint_type(source: Any, body: str) -> str:
    if source.name:
        if source.type[0] == mujoco.mjtJoint.mjJNT_HINGE:
            return "revolute" if source.limited[0] else "continuous"
        if source.type[0] == mujoco.mjtJoint.mjJNT_SLIDE and source.limited[0]:
            return "prismatic"
    raise ValueError(f"each joint of body '{body}' must be a named hinge or limited slide")


def actuators_of(model: mujoco.MjModel, joint: int) -> list[int]:
    """The indices of the actuators that drive a joint."""
    on_joint = model.actuator_trntype == mujoco.mjtTrn.mjTRN_JOINT
    return np.flatnonzero(on_joint & (model.actuator_trnid[:, 0] == joint)).tolist()


def _peak_torque(model: mujoco.MjModel, joint: int) -> float:
    """The tightest limit on the joint or on its actuators; 0 if there is none."""
    limits = [model.jnt_actfrcrange[joint, 1]]
    for actuator in map(model.actuator, actuators_of(model, joint)):
        gear = abs(actuator.gear[0])
        limits.append(gear * actuator.forcerange[1])
        is_plain_motor = not (actuator.biastype[0] or actuator.gaintype[0] or actuator.dyntype[0])
        limits.append(gear * actuator.gainprm[0] * actuator.ctrlrange[1] * is_plain_motor)
    return min((float(limit) for limit in limits if limit > 0), default=0.0)


def _add_figures(joint: ET.Element, model: mujoco.MjModel, index: int) -> None:
    source, effort = model.joint(index), str(_peak_torque(model, index))
    ET.SubElement(joint, "axis", xyz=as_text(source.axis))
    lower, upper = map(str, source.range)
    ET.SubElement(joint, "limit", lower=lower, upper=upper, effort=effort, velocity="0")
    ET.SubElement(
        joint,
        "dynamics",
        armature=as_text(source.armature),
        friction=as_text(source.frictionloss),
        damping=as_text(source.damping),
        stiffness=as_text(source.stiffness),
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
    ET.SubElement(element, "origin", xyz=as_text(pos), rpy=as_text(quat2euler(quat)))


def _link_name(model: mujoco.MjModel, body: int) -> str:
    return str(model.body(body).name or f"body_{body}")
