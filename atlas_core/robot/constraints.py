"""Restates an MJCF model's equality constraints, and the joints that have no drive, in its URDF.

A linear coupling becomes URDF's own `<mimic>`. The rest has no such form, so a joint gets a
`<passive/>`, and the robot a `<loop>` for each closed loop. Other readers of URDF ignore both.
"""

import xml.etree.ElementTree as ET

import mujoco
import numpy as np


def add_constraints(robot: ET.Element, model: mujoco.MjModel) -> None:
    """Mark the mimic joints, the loops, and the joints without an actuator in a loop or sprung."""
    elements = {e.get("name"): e for e in robot.findall("joint") if e.get("type") != "fixed"}
    actuated = actuated_joints(model)
    held = set(np.flatnonzero(model.jnt_stiffness).tolist())
    for equality in np.flatnonzero(model.eq_active0).tolist():
        joints = _joints_of(model, equality)
        names = [model.joint(joint).name for joint in joints]
        balls = model.jnt_type[joints] == mujoco.mjtJoint.mjJNT_BALL
        if not names or not all(n in elements or b for n, b in zip(names, balls, strict=True)):
            continue  # it ties the robot to the scene, or is none of the robot's
        offset, ratio, *curve = model.eq_data[equality, :5]
        is_gear = model.eq_type[equality] == mujoco.mjtEq.mjEQ_JOINT and len(joints) == 2
        if is_gear and ratio and not any(curve):
            first, second = model.qpos0[model.jnt_qposadr[joints]]
            offset += first - ratio * second
            if joints[0] in actuated and joints[1] not in actuated:
                names, ratio, offset = names[::-1], 1 / ratio, -offset / ratio
            figures = {"joint": names[1], "multiplier": str(ratio), "offset": str(offset)}
            ET.SubElement(elements[names[0]], "mimic", figures)
        else:
            loop = ET.SubElement(robot, "loop")
            loop.extend([ET.Element("member", name=name) for name in names])
            held.update(joints)
    for joint in held - actuated if actuated else ():
        if (name := model.joint(joint).name) in elements:
            ET.SubElement(elements[name], "passive")


def actuated_joints(model: mujoco.MjModel) -> set[int]:
    """Return the joints that an actuator pushes on, directly or through a tendon."""
    kinds, found = mujoco.mjtTrn, set[int]()
    for kind, target in zip(
        map(kinds, model.actuator_trntype), model.actuator_trnid[:, 0].tolist(), strict=True
    ):
        if kind in (kinds.mjTRN_JOINT, kinds.mjTRN_JOINTINPARENT):
            found.add(target)
        elif kind == kinds.mjTRN_TENDON:
            found.update(_along_tendon(model, target))
    return found


def bodies_above(model: mujoco.MjModel, body: int) -> set[int]:
    """Return a body and all that carry it."""
    return {int(body)} | (bodies_above(model, model.body_parentid[body]) if body else set())


def _joints_of(model: mujoco.MjModel, equality: int) -> list[int]:
    kind, kinds = mujoco.mjtEq(model.eq_type[equality]), mujoco.mjtEq
    ends = [int(end) for end in (model.eq_obj1id[equality], model.eq_obj2id[equality]) if end >= 0]
    if kind == kinds.mjEQ_JOINT:
        return ends
    if kind == kinds.mjEQ_TENDON:
        return sorted({joint for tendon in ends for joint in _along_tendon(model, tendon)})
    if kind not in (kinds.mjEQ_CONNECT, kinds.mjEQ_WELD):
        return []
    at_sites = model.eq_objtype[equality] == mujoco.mjtObj.mjOBJ_SITE
    return _between(model, model.site_bodyid[ends].tolist() if at_sites else ends)


def _along_tendon(model: mujoco.MjModel, tendon: int) -> list[int]:
    path = slice(start := model.tendon_adr[tendon], start + model.tendon_num[tendon])
    kinds, objects = model.wrap_type[path], model.wrap_objid[path]
    sites = objects[kinds == mujoco.mjtWrap.mjWRAP_SITE]
    joints = objects[kinds == mujoco.mjtWrap.mjWRAP_JOINT].tolist()
    return joints or _between(model, model.site_bodyid[sites].tolist())


def _between(model: mujoco.MjModel, bodies: list[int]) -> list[int]:
    """The joints that move some of these bodies and not all."""
    chains = [bodies_above(model, body) for body in bodies]
    apart = set.union(*chains) - set.intersection(*chains)
    return np.flatnonzero(np.isin(model.jnt_bodyid, list(apart))).tolist()
