"""The MuJoCo model for training: for speed, some joints are locked and few contacts are kept."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import mujoco
import numpy as np
from transforms3d.quaternions import qconjugate, quat2mat

from atlas_core.arrays import Floats
from atlas_core.errors import AtlasError
from atlas_core.robot import Robot
from atlas_learn.envs.terrain import Slab
from atlas_policy.trained_plant import SLIGHT_FRICTION
from atlas_sim.loads.file import LoadSupport
from atlas_sim.model import at_pose, robot_spec
from atlas_sim.props import PROP, Box, add_box, pad_box
from atlas_sim.scenes import FLOOR

FLOOR_BIT, BOX_BIT, OWN_BITS = 1, 2, 2  # the model's own collision masks are shifted past these
FIRM_GRIP = 10.0  # friction is so much stiffer than usual, or a held box creeps by 8 mm/s
GRIP_ITERATIONS = 30  # of the solver; cut short, it lets the box slide as the robot walks


@dataclass(frozen=True)
class Grasp:
    """Describes a squeezed box, which collides only with the floor, the legs and these shapes."""

    sensed: Sequence[str]  # shapes whose contact with it is sensed
    others: Sequence[str]
    size_error: tuple[float, float, float]  # m at most, of its edges
    centre_shift: float  # m at most, of its centre of mass on each axis
    supports: Sequence[LoadSupport] = ()  # which collide with the box, and with all that it does


@dataclass(frozen=True)
class ModelConfig:
    """What a task keeps of the full model. Heat and slight dry friction are always left out."""

    moving: Collection[str]  # joints
    pose: Floats  # at which the other joints are locked
    touching: Sequence[str]  # links whose contact with the floor is sensed
    # Only the base and what these joints move collide, and only `touching` with the ground.
    colliding: Collection[str] = ()  # if empty, everything collides
    timestep: float = 0.005  # s
    terrain: Sequence[Slab] = ()
    box: Box | None = None
    grasp: Grasp | None = None


def training_model(robot: Robot, config: ModelConfig) -> mujoco.MjModel:
    """Compile the reduced model. A box's joint comes after the robot's.

    Its sensors are, in order: the centre of mass; the positions of base, feet and hands; the
    soles' normals; the robot's contacts with itself; the contacts of `config.touching` with the
    ground; and those of a grasp. The ground is the world's geoms: the floor, then the terrain.
    """
    spec = robot_spec(robot, heat=False)
    option = spec.option
    option.timestep, option.iterations, option.tolerance = config.timestep, 8, 1e-6
    if not config.box:  # a robot alone is one island, and is solved a quarter sooner like this
        option.tolerance = 1e-4
        option.disableflags |= int(mujoco.mjtDisableBit.mjDSBL_ISLAND)
        option.jacobian = mujoco.mjtJacobian.mjJAC_SPARSE
    _add_sensors(spec, robot, config.touching)
    if robot.urdf.from_mjcf:
        _state_inertias(spec)
    moving = _with_linkages(spec, robot, config)
    slight = robot.friction <= SLIGHT_FRICTION * robot.peak_torque
    for name, angle, left_out in zip(robot.joints, config.pose, slight, strict=True):
        if left_out:  # it costs the solver a row for each joint
            spec.joint(name).frictionloss = 0
        if name not in moving:
            _lock(spec, name, angle)
    for element in [*spec.cameras, *spec.lights]:
        spec.delete(element)
    _keep_contacts(spec, robot, config)
    floor = spec.worldbody.add_geom(name=FLOOR, type=mujoco.mjtGeom.mjGEOM_PLANE, size=[0, 0, 1])
    for geom in [floor, *(slab.add_to(spec.worldbody) for slab in config.terrain)]:
        geom.contype, geom.conaffinity, geom.priority = 0, FLOOR_BIT, 1
    if config.box:
        add_box(spec, config.box, config.box.mass[1], 1.0, np.array([1.0, 0, 1, 1, 0, 0, 0]))
        spec.geom(PROP).contype, spec.geom(PROP).conaffinity = FLOOR_BIT, BOX_BIT
    if config.grasp:
        _prepare_grasp(spec, config.grasp)
    spec.compiler.fusestatic = True
    return spec.compile()


def _state_inertias(spec: mujoco.MjSpec) -> None:
    """An MJCF body may take its mass from its shapes, most of which are about to be deleted."""
    model = spec.compile()
    spec.compiler.inertiafromgeom = mujoco.mjtInertiaFromGeom.mjINERTIAFROMGEOM_AUTO
    for body in spec.bodies[1:]:
        own = model.body(body.id)
        body.mass, body.inertia, body.ipos, body.iquat = (
            own.mass[0],
            own.inertia,
            own.ipos,
            own.iquat,
        )
        body.fullinertia[0], body.explicitinertial = np.nan, True


def _with_linkages(spec: mujoco.MjSpec, robot: Robot, config: ModelConfig) -> set[str]:
    """Return the joints that move. A linkage moves as a whole, or is locked and loses its ties."""
    urdf = robot.urdf
    moving = set(config.moving) - robot.linkage.dependent | urdf.passive & set(robot.leg_joints)
    for loop in urdf.loops * len(urdf.loops):
        moving.update(loop if moving.intersection(loop) else ())
    moving |= {name for name, mimic in urdf.mimics.items() if mimic.leader in moving}
    balls = robot.linkage.loops.ball_joints(config.pose) if robot.linkage.loops else {}
    for name, turn in balls.items():
        if name in moving:
            raise AtlasError(f"training cannot move a closed loop with a ball joint, as '{name}'")
        _weld(spec, spec.joint(name), turn)
    for tie in list(spec.equalities):
        joints = {tie.name1, tie.name2}
        if tie.type != mujoco.mjtEq.mjEQ_JOINT:
            joints = set(urdf.joints_above(tie.name1)) ^ set(urdf.joints_above(tie.name2))
        if tie.type != mujoco.mjtEq.mjEQ_TENDON and not joints & moving:
            spec.delete(tie)
    return moving


def _lock(spec: mujoco.MjSpec, name: str, position: float) -> None:
    joint, turn = spec.joint(name), np.array([1.0, 0, 0, 0])
    axis = joint.axis / np.linalg.norm(joint.axis)
    spec.delete(spec.actuator(name))
    if joint.type == mujoco.mjtJoint.mjJNT_SLIDE:
        _weld(spec, joint, turn, axis * (position - joint.ref))
    else:
        reference = np.radians(joint.ref) if spec.compiler.degree else joint.ref
        mujoco.mju_axisAngle2Quat(turn, axis, position - reference)
        _weld(spec, joint, turn)


def _weld(
    spec: mujoco.MjSpec, joint: mujoco.MjsJoint, turn: Floats, shift: Floats | float = 0.0
) -> None:
    """Delete a joint, and leave its body turned about it and shifted, along the body's axes."""
    body, as_quaternion = joint.parent, mujoco.mjtOrientation.mjORIENTATION_QUAT
    if body.alt.type != as_quaternion:  # MJCF's `euler` and the like, which override `quat`
        body.quat = spec.resolve_orientation(spec.compiler.degree, spec.compiler.eulerseq, body.alt)
        body.alt.type = as_quaternion
    body.pos += quat2mat(body.quat) @ (shift + joint.pos - quat2mat(turn) @ joint.pos)
    mujoco.mju_mulQuat(body.quat, body.quat.copy(), turn)
    spec.delete(joint)


def _keep_contacts(spec: mujoco.MjSpec, robot: Robot, config: ModelConfig) -> None:
    """Among themselves, the shapes that are kept collide as they do in the full model."""
    urdf, joints = robot.urdf, set(config.colliding or robot.joints)
    links = {link for link in urdf.links if joints & set(urdf.joints_above(link))}
    links |= {link for link in urdf.links if not urdf.joints_above(link)}
    paired = {name for pair in spec.pairs for name in (pair.geomname1, pair.geomname2)}
    gripping = (*config.grasp.sensed, *config.grasp.others) if config.grasp else ()
    for geom in list(spec.geoms):
        link, collides = geom.parent.name, geom.contype or geom.conaffinity or geom.name in paired
        if geom.name in gripping:
            geom.contype, geom.conaffinity = BOX_BIT, 0
        elif collides and link in links:
            on_floor = not config.colliding or link in (*robot.file.feet, *config.touching)
            geom.contype = geom.contype << OWN_BITS | FLOOR_BIT * on_floor | BOX_BIT
            geom.conaffinity <<= OWN_BITS
        else:
            spec.delete(geom)
    for pair in list(spec.pairs):
        if not (spec.geom(pair.geomname1) and spec.geom(pair.geomname2)):
            spec.delete(pair)
    for exclude in list(spec.excludes):  # which would keep its bodies from being fused
        if not {exclude.bodyname1, exclude.bodyname2} <= links:
            spec.delete(exclude)


def _prepare_grasp(spec: mujoco.MjSpec, grasp: Grasp) -> None:
    box = spec.geom(PROP)
    box.size += np.divide(grasp.size_error, 2)  # its bounds are compiled, so it may only shrink
    pad_box(spec)
    spec.option.impratio, spec.option.iterations = FIRM_GRIP, GRIP_ITERATIONS
    spec.option.disableflags |= int(mujoco.mjtDisableBit.mjDSBL_MIDPHASE)  # a shape to a body
    for geom in (support.add_to(spec.worldbody) for support in grasp.supports):
        geom.contype, geom.conaffinity = 0, FLOOR_BIT | BOX_BIT
    shapes = [geom.name for geom in spec.geoms]
    for shape in {*grasp.sensed, *grasp.others} - set(shapes):
        raise AtlasError(f"the robot has no shape named '{shape}'")
    for shape in grasp.sensed:
        _sense_contact(spec, mujoco.mjtObj.mjOBJ_GEOM, shape, PROP)


def _add_sensors(spec: mujoco.MjSpec, robot: Robot, touching: Sequence[str]) -> None:
    """A body that a sensor names is not fused into its parent, so a hand can take a load."""
    sensor, obj, base = mujoco.mjtSensor, mujoco.mjtObj, robot.urdf.base
    at_home = at_pose(spec.compile(), robot, robot.home)
    spec.add_sensor(type=sensor.mjSENS_SUBTREECOM, objtype=obj.mjOBJ_BODY, objname=base)
    for link in [base, *robot.file.feet, *robot.file.hands]:
        spec.add_sensor(type=sensor.mjSENS_FRAMEPOS, objtype=obj.mjOBJ_XBODY, objname=link)
    for foot in robot.file.feet:  # a foot's own z axis may point anywhere
        level = qconjugate(at_home.body(foot).xquat)
        site = spec.body(foot).add_site(name=f"{foot}/level", quat=level)
        spec.add_sensor(type=sensor.mjSENS_FRAMEZAXIS, objtype=obj.mjOBJ_SITE, objname=site.name)
    _sense_contact(spec, obj.mjOBJ_XBODY, base, base)
    for link in touching:
        _sense_contact(spec, obj.mjOBJ_BODY, link, "world")


def _sense_contact(spec: mujoco.MjSpec, kind: mujoco.mjtObj, name: str, other: str) -> None:
    spec.add_sensor(
        type=mujoco.mjtSensor.mjSENS_CONTACT,
        objtype=kind,
        objname=name,
        reftype=kind,
        refname=other,
        intprm=[1 << int(mujoco.mjtConDataField.mjCONDATA_FOUND), 0, 1],
    )
