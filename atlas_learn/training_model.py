"""The plant, cut down for speed: some joints locked, and only the contacts that walking has."""

from collections.abc import Collection

import mujoco
import numpy as np

from atlas_core.robot import Robot
from atlas_sim.model import robot_spec
from atlas_sim.scenes import FLOOR

TIMESTEP = 0.005  # s


def training_model(robot: Robot, moving: Collection[str]) -> mujoco.MjModel:
    """Joints that are not `moving` are locked at home. Heat and dry friction are left out.

    Its sensors are the centre of mass, and then for each foot: contact, position and z axis.
    """
    spec = robot_spec(robot, heat=False)
    spec.option.timestep, spec.option.iterations, spec.option.tolerance = TIMESTEP, 8, 1e-6
    for name, angle in zip(robot.joints, robot.home, strict=True):
        spec.joint(name).frictionloss = 0
        if name not in moving:
            _lock(spec, name, angle)
    _keep_leg_contacts(spec, robot)
    _add_sensors(spec, robot)
    spec.compiler.fusestatic = True
    return spec.compile()


def _lock(spec: mujoco.MjSpec, name: str, angle: float) -> None:
    joint, turn = spec.joint(name), np.empty(4)
    mujoco.mju_axisAngle2Quat(turn, joint.axis, angle)
    mujoco.mju_mulQuat(joint.parent.quat, joint.parent.quat.copy(), turn)
    spec.delete(spec.actuator(name))
    spec.delete(joint)


def _keep_leg_contacts(spec: mujoco.MjSpec, robot: Robot) -> None:
    """Feet meet the floor, and each leg meets the other."""
    floor_bit, leg_bit = 1, 2
    legs: dict[str, int] = {}
    for side, foot in enumerate(robot.file.feet):
        body = spec.body(foot)
        while body.parent.name != robot.urdf.base:
            legs[body.name] = side
            body = body.parent
    for element in [*spec.excludes, *spec.cameras]:
        spec.delete(element)
    for geom in list(spec.geoms):
        side_of_geom = legs.get(geom.parent.name)
        if side_of_geom is None or not geom.contype:
            spec.delete(geom)
            continue
        geom.contype = floor_bit * (geom.parent.name in robot.file.feet) | leg_bit * side_of_geom
        geom.conaffinity = leg_bit * (1 - side_of_geom)
    plane = mujoco.mjtGeom.mjGEOM_PLANE
    spec.worldbody.add_geom(
        name=FLOOR, type=plane, size=[0, 0, 1], contype=0, conaffinity=floor_bit, priority=1
    )


def _add_sensors(spec: mujoco.MjSpec, robot: Robot) -> None:
    sensor, obj = mujoco.mjtSensor, mujoco.mjtObj
    spec.add_sensor(type=sensor.mjSENS_SUBTREECOM, objtype=obj.mjOBJ_BODY, objname=robot.urdf.base)
    for foot in robot.file.feet:
        found = 1 << int(mujoco.mjtConDataField.mjCONDATA_FOUND)
        spec.add_sensor(
            type=sensor.mjSENS_CONTACT,
            objtype=obj.mjOBJ_BODY,
            objname=foot,
            reftype=obj.mjOBJ_GEOM,
            refname=FLOOR,
            intprm=[found, 0, 1],
        )
        for kind in (sensor.mjSENS_FRAMEPOS, sensor.mjSENS_FRAMEZAXIS):
            spec.add_sensor(type=kind, objtype=obj.mjOBJ_XBODY, objname=foot)
    for hand in robot.file.hands:  # a body that a sensor names is not fused, so it can take a load
        spec.add_sensor(type=sensor.mjSENS_FRAMEPOS, objtype=obj.mjOBJ_XBODY, objname=hand)
