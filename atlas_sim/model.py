"""The MuJoCo model of a robot, derived from its model file and its robot file."""

from fnmatch import fnmatchcase

import mujoco
import numpy as np
from transforms3d.euler import euler2quat
from transforms3d.quaternions import quat2mat

from atlas_core.arrays import Floats, Indices
from atlas_core.errors import AtlasError
from atlas_core.robot import RATED_AMBIENT, Robot
from atlas_core.robot.file import Surface
from atlas_core.robot.plant_figures import by_joint_and_name
from atlas_core.robot.specs import RIGID_IMPEDANCE, RIGID_TIME, read_mjcf, read_urdf

BUS_VOLTAGE = 100.0  # V; only ratios matter, since a drive is given by torque and speed
KP_COLUMN, KD_COLUMN = 4, 6  # of a dcmotor's actuator_gainprm
COLLISION_GROUP = 3  # hidden by default in MuJoCo's viewer and renderer
IMU_SITE = "atlas_imu"


def robot_spec(robot: Robot, *, heat: bool = True) -> mujoco.MjSpec:
    """Returns the robot without a scene. Its actuators are in the order of `robot.joints`.

    A passive joint has one too, which keeps that order, but a gear ratio of zero disconnects it.
    """
    try:
        spec = _read_mjcf(robot) if robot.urdf.from_mjcf else _read_urdf(robot)
    except ValueError as error:
        raise AtlasError(f"{robot.file.model}: MuJoCo cannot read it: {error}") from None
    spec.option.timestep = robot.period
    spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    spec.option.iterations, spec.option.ls_iterations, spec.option.tolerance = 30, 30, 1e-7
    spec.option.disableflags = 0
    for geom in spec.geoms:
        for pattern, surface in robot.file.surfaces.items():
            if fnmatchcase(geom.name, pattern):
                _apply_surface(geom, surface)
    for i in range(len(robot.joints)):
        _add_motor(spec, robot, i, heat)
    _add_sensors(spec, robot)
    if not robot.urdf.from_mjcf:
        _exclude_overlaps(spec, robot)
    return spec


def joint_addresses(model: mujoco.MjModel, names: tuple[str, ...]) -> tuple[Indices, Indices]:
    """Returns the indices of these joints in `qpos`, and in `qvel`."""
    ids = [model.joint(name).id for name in names]
    return model.jnt_qposadr[ids].astype(np.intp), model.jnt_dofadr[ids].astype(np.intp)


def model_figures(model: mujoco.MjModel, robot: Robot) -> dict[str, float]:
    """Reads back those of `plant_figures` that a compiled MuJoCo model holds."""
    dofs, delivered = joint_addresses(model, robot.joints)[1], robot.torque_constant_ratio
    resistance, torque_constant = model.actuator_gainprm.T[:2]
    peak, no_load = model.actuator_forcerange[:, 1], BUS_VOLTAGE / torque_constant
    columns = {
        "peak_torque": peak / delivered,
        "no_load_speed": no_load,
        "corner_speed": no_load - peak * resistance / torque_constant**2,
        "armature": model.dof_armature[dofs],
        "friction": model.dof_frictionloss[dofs],
        "damping": model.dof_damping[dofs],
        "kp": model.actuator_gainprm[:, KP_COLUMN] / delivered,
        "kd": model.actuator_gainprm[:, KD_COLUMN] / delivered,
    }
    mass = model.body(robot.urdf.base).subtreemass[0]
    whole = {"mass": float(mass), "rate": 1 / model.opt.timestep}
    return whole | by_joint_and_name(robot, columns)


def standing_height(model: mujoco.MjModel, robot: Robot, pose: Floats) -> float:
    """Returns the height of the upright base when the feet just touch the floor in this pose."""
    data = at_pose(model, robot, pose)
    lowest = min((lowest_point(data, robot, foot) for foot in robot.file.feet), default=np.inf)
    return float(data.body(robot.urdf.base).xpos[2] - lowest)


def set_pose(model: mujoco.MjModel, qpos: Floats, robot: Robot, pose: Floats) -> None:
    """Writes the joints' positions into `qpos`, and with them the ball joints of closed loops."""
    qpos[joint_addresses(model, robot.joints)[0]] = pose
    if loops := robot.linkage.loops:
        for name, orientation in loops.ball_joints(pose).items():
            qpos[model.joint(name).qposadr[0] :][:4] = orientation


def lowest_point(data: mujoco.MjData, robot: Robot, link: str) -> float:
    """Returns the height (m) of the lowest point of a link's collision shapes."""
    body, spheres = data.body(link), robot.urdf.contact_spheres(link)
    return float((body.xpos[2] + spheres[:, :3] @ quat2mat(body.xquat)[2] - spheres[:, 3]).min())


def at_pose(model: mujoco.MjModel, robot: Robot, pose: Floats) -> mujoco.MjData:
    """Returns the kinematics and contacts of the model with its joints in this pose."""
    data = mujoco.MjData(model)
    set_pose(model, data.qpos, robot, pose)
    mujoco.mj_fwdPosition(model, data)
    return data


def _read_urdf(robot: Robot) -> mujoco.MjSpec:
    spec = read_urdf(robot.urdf.text, robot.file.model)[0]
    for geom in spec.geoms:
        if geom.contype:
            geom.group = COLLISION_GROUP
    if robot.file.floating:
        spec.body(robot.urdf.base).add_freejoint()
    return spec


def _read_mjcf(robot: Robot) -> mujoco.MjSpec:
    spec = read_mjcf(robot.file.model)[0]
    for element in [*spec.sensors, *spec.keys, *spec.actuators]:
        spec.delete(element)
    for mimic in list(spec.equalities):
        ends = {mimic.name1, mimic.name2} if mimic.type == mujoco.mjtEq.mjEQ_JOINT else set()
        if ends & robot.urdf.locked:
            spec.delete(mimic)
        elif ends & robot.urdf.mimics.keys():
            mimic.solref[0], mimic.solimp[:2] = RIGID_TIME, RIGID_IMPEDANCE
    for name in robot.urdf.locked:
        if spec.joint(name).ref:
            raise ValueError(f"locked_joints: '{name}' has a 'ref', so it cannot be fixed at zero")
        spec.delete(spec.joint(name))
    for name, frame in robot.file.frames.items():
        if (body := spec.body(frame.link)) is None:
            raise ValueError(f"frames: '{frame.link}' is no body")
        body.add_body(name=name, pos=frame.position, quat=euler2quat(*frame.rpy))
    for link, sole in robot.file.soles.items():
        if (body := spec.body(link)) is None:
            raise ValueError(f"soles: '{link}' is no body")
        kind = mujoco.mjtGeom.mjGEOM_BOX if np.ndim(sole.size) else mujoco.mjtGeom.mjGEOM_SPHERE
        shape = body.add_geom(type=kind, size=np.full(3, sole.size) / 2, pos=sole.position)
        shape.quat, shape.mass, shape.group = euler2quat(*sole.rpy), 0, COLLISION_GROUP
        shape.contype = shape.conaffinity = 1
    base = spec.body(robot.urdf.base)
    for joint in list(base.joints):
        spec.delete(joint)
    if robot.file.floating:
        base.add_freejoint()
    return spec


def _apply_surface(geom: mujoco.MjsGeom, surface: Surface) -> None:
    if surface.friction is not None:
        geom.friction[0] = surface.friction
    if surface.shape is not None:
        if geom.type == mujoco.mjtGeom.mjGEOM_CYLINDER and surface.shape == "ellipsoid":
            geom.size = geom.size[[0, 0, 1]]
        geom.type = getattr(mujoco.mjtGeom, f"mjGEOM_{surface.shape.upper()}")


def _add_motor(spec: mujoco.MjSpec, robot: Robot, i: int, heat: bool) -> None:
    name, delivered = robot.joints[i], robot.torque_constant_ratio[i]
    peak, no_load = delivered * robot.peak_torque[i], robot.no_load_speed[i]
    joint = spec.joint(name)
    joint.armature, joint.frictionloss = robot.armature[i], robot.friction[i]
    joint.damping[0] = robot.damping[i]
    joint.actfrclimited = mujoco.mjtLimited.mjLIMITED_FALSE

    # The voltage line runs from this stall torque to the no-load speed, through the corner.
    stall = peak * no_load / (no_load - robot.corner_speed[i])
    torque_constant = BUS_VOLTAGE / no_load
    resistance = torque_constant * BUS_VOLTAGE / stall
    continuous_loss = resistance * (delivered * robot.continuous_torque[i] / torque_constant) ** 2
    kelvin_per_watt = (robot.max_temperature[i] - RATED_AMBIENT) / continuous_loss
    thermal = [kelvin_per_watt, 0, robot.thermal_time[i], 0, *[robot.file.ambient_temperature] * 2]
    inputs = mujoco.mjtCtrlInput
    motor = spec.add_actuator(name=name, target=name, trntype=mujoco.mjtTrn.mjTRN_JOINT)
    motor.gear[0] = not robot.passive[i]
    motor.ctrllimited = mujoco.mjtLimited.mjLIMITED_FALSE  # whatever the model's defaults say
    motor.set_to_dcmotor(
        motorconst=[torque_constant, torque_constant],
        resistance=resistance,
        saturation=[peak, 0, 0],
        controller=[delivered * robot.kp[i], 0, delivered * robot.kd[i], 0, 0, BUS_VOLTAGE],
        thermal=thermal if heat else [0] * 6,
        ctrlspec=int(inputs.mjINPUT_POS) | int(inputs.mjINPUT_VEL) | int(inputs.mjINPUT_FF),
    )


def _add_sensors(spec: mujoco.MjSpec, robot: Robot) -> None:
    def mount(frame: str) -> tuple[mujoco.MjsBody, Floats, Floats]:
        if body := spec.body(frame):
            return body, np.zeros(3), np.array([1.0, 0, 0, 0])
        site = spec.site(frame)
        return site.parent, site.pos, site.quat

    body, pos, quat = mount(robot.file.imu.frame)
    body.add_site(name=IMU_SITE, pos=pos, quat=quat, group=COLLISION_GROUP)
    for name, camera in robot.file.cameras.items():
        body, pos, quat = mount(camera.frame)
        looking_down_minus_z = np.empty(4)  # MuJoCo's convention, half a turn from the optical one
        mujoco.mju_mulQuat(looking_down_minus_z, quat, np.array([0.0, 1, 0, 0]))
        fovy = np.degrees(camera.vertical_fov)
        body.add_camera(name=name, pos=pos, quat=looking_down_minus_z, fovy=fovy)


def _exclude_overlaps(spec: mujoco.MjSpec, robot: Robot) -> None:
    """URDF cannot say that parts nest, so those that overlap at home never collide."""
    model = spec.compile()
    touching = model.geom_bodyid[at_pose(model, robot, robot.home).contact.geom]
    for first, second in sorted({tuple(pair) for pair in touching}):
        spec.add_exclude(bodyname1=model.body(first).name, bodyname2=model.body(second).name)
