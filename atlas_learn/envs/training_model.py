"""The MuJoCo model for training: for speed, some joints are locked and few contacts are kept."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import mujoco
import numpy as np

from atlas_core.arrays import Floats
from atlas_core.errors import AtlasError
from atlas_core.robot import Robot
from atlas_policy.trained_plant import SLIGHT_FRICTION
from atlas_sim.model import robot_spec
from atlas_sim.props import PROP, Box, add_box, pad_box
from atlas_sim.scenes import FLOOR

TIMESTEP = 0.005  # s
FLOOR_BIT, LEG_BIT, BOX_BIT = 1, 2, 4
FIRM_GRIP = 10.0  # friction is so much stiffer than usual, or a held box creeps by 8 mm/s
GRIP_ITERATIONS = 30  # of the solver; cut short, it lets the box slide as the robot walks


@dataclass(frozen=True)
class Grasp:
    """Describes a squeezed box, which collides only with the floor, the legs and these shapes."""

    sensed: Sequence[str]  # shapes whose contact with it is sensed
    others: Sequence[str]
    size_error: tuple[float, float, float]  # m at most, of its edges
    centre_shift: float  # m at most, of its centre of mass on each axis


@dataclass(frozen=True)
class ModelConfig:
    """What a task keeps of the full model. Heat and slight dry friction are always left out."""

    moving: Collection[str]  # joints
    pose: Floats  # at which the other joints are locked
    touching: Sequence[str]  # links whose contact with the floor is sensed
    all_contacts: bool = False  # else the feet meet the floor, and each leg the other
    box: Box | None = None
    grasp: Grasp | None = None


def training_model(robot: Robot, config: ModelConfig) -> mujoco.MjModel:
    """Compile the reduced model. A box's joint comes after the robot's.

    Its sensors are, in order: the centre of mass; the positions of base, feet and hands; the feet's
    z axes; the contacts of `config.touching`; and those of a grasp.
    """
    spec = robot_spec(robot, heat=False)
    spec.option.timestep, spec.option.iterations, spec.option.tolerance = TIMESTEP, 8, 1e-6
    if robot.urdf.from_mjcf:
        _state_inertias(spec)
    moving = _with_linkages(spec, robot, config)
    slight = robot.friction <= SLIGHT_FRICTION * robot.peak_torque
    for name, angle, left_out in zip(robot.joints, config.pose, slight, strict=True):
        if left_out:  # it costs the solver a row for each joint
            spec.joint(name).frictionloss = 0
        if name not in moving:
            _lock(spec, name, angle)
    for element in [*spec.cameras, *spec.lights, *spec.pairs]:
        spec.delete(element)
    for geom in list(spec.geoms):
        if not (geom.contype or geom.conaffinity) or geom.parent.name == "world":
            spec.delete(geom)
    if not config.all_contacts:
        _keep_leg_contacts(spec, robot, config.grasp)
    floor = spec.worldbody.add_geom(name=FLOOR, type=mujoco.mjtGeom.mjGEOM_PLANE, size=[0, 0, 1])
    floor.contype, floor.conaffinity, floor.priority = 0, FLOOR_BIT, 1
    if config.box:
        add_box(spec, config.box, config.box.mass[1], 1.0, np.array([1.0, 0, 1, 1, 0, 0, 0]))
    _add_sensors(spec, robot, config.touching)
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
        body = spec.joint(name).parent
        mujoco.mju_mulQuat(body.quat, body.quat.copy(), turn)
        spec.delete(spec.joint(name))
    for tie in list(spec.equalities):
        joints = {tie.name1, tie.name2}
        if tie.type != mujoco.mjtEq.mjEQ_JOINT:
            joints = set(urdf.joints_above(tie.name1)) ^ set(urdf.joints_above(tie.name2))
        if tie.type != mujoco.mjtEq.mjEQ_TENDON and not joints & moving:
            spec.delete(tie)
    return moving


def _lock(spec: mujoco.MjSpec, name: str, angle: float) -> None:
    joint, turn = spec.joint(name), np.empty(4)
    reference = np.radians(joint.ref) if spec.compiler.degree else joint.ref
    mujoco.mju_axisAngle2Quat(turn, joint.axis, angle - reference)
    mujoco.mju_mulQuat(joint.parent.quat, joint.parent.quat.copy(), turn)
    spec.delete(spec.actuator(name))
    spec.delete(joint)


def _keep_leg_contacts(spec: mujoco.MjSpec, robot: Robot, grasp: Grasp | None) -> None:
    legs: dict[str, int] = {}
    for side, foot in enumerate(robot.file.feet):
        body = spec.body(foot)
        while body.parent.name != robot.urdf.base:
            legs[body.name] = side
            body = body.parent
    for exclude in list(spec.excludes):
        spec.delete(exclude)
    for geom in list(spec.geoms):
        if grasp and geom.name in (*grasp.sensed, *grasp.others):
            geom.contype, geom.conaffinity = BOX_BIT, 0
            continue
        if (side_of_geom := legs.get(geom.parent.name)) is None:
            spec.delete(geom)
            continue
        geom.contype = FLOOR_BIT * (geom.parent.name in robot.file.feet) | LEG_BIT * side_of_geom
        geom.conaffinity = LEG_BIT * (1 - side_of_geom)
        geom.contype |= BOX_BIT * bool(grasp)


def _prepare_grasp(spec: mujoco.MjSpec, grasp: Grasp) -> None:
    box = spec.geom(PROP)
    box.contype, box.conaffinity = FLOOR_BIT, BOX_BIT
    box.size += np.divide(grasp.size_error, 2)  # its bounds are compiled, so it may only shrink
    pad_box(spec)
    spec.option.impratio, spec.option.iterations = FIRM_GRIP, GRIP_ITERATIONS
    spec.option.disableflags |= int(mujoco.mjtDisableBit.mjDSBL_MIDPHASE)  # a shape to a body
    for shape in grasp.sensed:
        _sense_contact(spec, mujoco.mjtObj.mjOBJ_GEOM, shape, PROP)


def _add_sensors(spec: mujoco.MjSpec, robot: Robot, touching: Sequence[str]) -> None:
    """A body that a sensor names is not fused into its parent, so a hand can take a load."""
    sensor, obj, feet = mujoco.mjtSensor, mujoco.mjtObj, robot.file.feet
    spec.add_sensor(type=sensor.mjSENS_SUBTREECOM, objtype=obj.mjOBJ_BODY, objname=robot.urdf.base)
    for link in [robot.urdf.base, *feet, *robot.file.hands]:
        spec.add_sensor(type=sensor.mjSENS_FRAMEPOS, objtype=obj.mjOBJ_XBODY, objname=link)
    for foot in feet:
        spec.add_sensor(type=sensor.mjSENS_FRAMEZAXIS, objtype=obj.mjOBJ_XBODY, objname=foot)
    for link in touching:
        _sense_contact(spec, obj.mjOBJ_BODY, link, FLOOR)


def _sense_contact(spec: mujoco.MjSpec, kind: mujoco.mjtObj, name: str, shape: str) -> None:
    spec.add_sensor(
        type=mujoco.mjtSensor.mjSENS_CONTACT,
        objtype=kind,
        objname=name,
        reftype=mujoco.mjtObj.mjOBJ_GEOM,
        refname=shape,
        intprm=[1 << int(mujoco.mjtConDataField.mjCONDATA_FOUND), 0, 1],
    )
