"""The plant: one simulated robot with its command latency, drives, sensor noise and battery."""

import math
from collections import deque
from collections.abc import Callable, Iterable
from typing import TypeAlias

import mujoco
import numpy as np
from transforms3d.quaternions import quat2mat

from atlas_core.arrays import Floats
from atlas_core.errors import AtlasError, naming
from atlas_core.msgs.plant_port import damping
from atlas_core.msgs.types import KD, KP, TORQUE, ImuSample, JointState, Odometry, SceneState
from atlas_core.robot import Robot
from atlas_sim.model import (
    IMU_SITE,
    KD_COLUMN,
    KP_COLUMN,
    joint_addresses,
    robot_spec,
    set_pose,
)
from atlas_sim.scenes import add_scene
from atlas_sim.scenes.backdrop import keep_near_things_in_view
from atlas_sim.scenes.mjcf import ignoring_attach_warnings
from atlas_sim.scenes.placement import Scatter, check_clear, scatter, starting_height
from atlas_sim.scenes.terrain import share_floor_contacts

SUPPORT = "support"
IDLE_POWER = 200.0  # W drawn by computers and drives at rest

SpecEdit: TypeAlias = Callable[[mujoco.MjSpec], None]  # adds bodies, or alters the robot


def build_model(
    robot: Robot, scene: str, edit_spec: SpecEdit | None = None, seed: int = 0
) -> mujoco.MjModel:
    """Compiles the robot in a scene, with its IMU and a support that can hold the base."""
    spec = robot_spec(robot)
    spec.option.disableflags |= int(mujoco.mjtDisableBit.mjDSBL_AUTORESET)  # no silent teleport
    sensor, site = mujoco.mjtSensor, mujoco.mjtObj.mjOBJ_SITE
    for kind in (sensor.mjSENS_FRAMEQUAT, sensor.mjSENS_GYRO, sensor.mjSENS_ACCELEROMETER):
        spec.add_sensor(type=kind, objtype=site, objname=IMU_SITE)
    try:
        geoms = add_scene(spec, robot, scene, seed)
        with ignoring_attach_warnings():
            if robot.file.feet:
                spec.body(robot.urdf.base).pos = [0, 0, starting_height(spec.compile(), robot)]
            if edit_spec:
                edit_spec(spec)
            share_floor_contacts(spec)
            if robot.file.floating:
                weld, body = mujoco.mjtEq.mjEQ_WELD, mujoco.mjtObj.mjOBJ_BODY
                support = spec.add_equality(name=SUPPORT, type=weld, objtype=body)
                support.name1, support.solref = robot.urdf.base, [4 * robot.period, 1]
                support.data[:7] = 0  # no anchor and no relative pose: as the model is built
            model = spec.compile()
    except ValueError as error:
        problem = f"MuJoCo cannot compile it in the scene {scene}: {error}"
        raise AtlasError(f"{robot.file.model}: {problem}") from None
    keep_near_things_in_view(model)
    if geoms or model.nflex:
        with naming(scene):
            check_clear(model, robot, [geom.id for geom in geoms])
    return model


class Plant:
    """Simulates a robot in MuJoCo, one control period at a time. It starts out supported."""

    def __init__(
        self, robot: Robot, scene: str = "flat", seed: int = 0, edit_spec: SpecEdit | None = None
    ) -> None:
        self.robot = robot
        self.model = build_model(robot, scene, edit_spec, seed)
        self.data = mujoco.MjData(self.model)
        self._rng = np.random.default_rng(seed)
        self.scattered: dict[str, Scatter] = {}  # by name, at each reset
        self._positions, self._velocities = joint_addresses(self.model, robot.joints)
        self._controls = self.data.ctrl.reshape(-1, 3).T  # position, velocity and torque rows
        self._gains = self.model.actuator_gainprm.T
        resistance, torque_constant = self._gains[:2]
        self._loss_per_torque_squared = resistance / torque_constant**2
        noise, each = robot.file.noise, np.ones(len(robot.joints))
        joint_noise = [
            noise.position * each,
            noise.velocity * each,
            noise.torque * robot.peak_torque * ~robot.passive,
        ]
        imu_noise = [noise.orientation / 2] * 4 + [noise.gyro] * 3 + [noise.accelerometer] * 3
        self._noise = np.concatenate([*joint_noise, imu_noise])
        self._miscalibrated = bool((robot.torque_constant_ratio != 1).any())
        self._has_load_friction = bool(robot.load_friction.any())
        # A saturated drive's damping is integrated explicitly, and chatters above this kd.
        self._stable_kd = 2 / (self.model.dof_invweight0[self._velocities] * robot.period)
        self._stable_kd[robot.passive] = np.inf
        self._has_passive = bool(robot.passive.any())
        self._friction = robot.friction.copy()
        self._ticks = 0
        self.reset()

    @property
    def time(self) -> float:
        """Runs on through a reset, since ROS nodes take a clock that goes back badly."""
        return self._ticks * self.robot.period

    @property
    def position(self) -> Floats:
        return self.data.qpos[self._positions]

    @property
    def temperatures(self) -> Floats:
        return self.robot.file.ambient_temperature + self.data.act[self.model.actuator_actadr]

    @property
    def velocity(self) -> Floats:
        return self.data.qvel[self._velocities]

    @property
    def torque(self) -> Floats:
        """The joint torques as the drives would report them, with any miscalibration."""
        force = self.data.actuator_force
        return force / self.robot.torque_constant_ratio if self._miscalibrated else force

    def reset(self) -> None:
        """Returns to the home pose, supported, cool and charged, with the objects laid out anew."""
        mujoco.mj_resetData(self.model, self.data)
        set_pose(self.model, self.data.qpos, self.robot, self.robot.home)
        scatter(self.model, self.data, self.scattered, self._rng)
        if self._has_load_friction:
            self._load_gears()
        self.supported, self.charge = self.robot.file.floating, 1.0
        self.applied = self.holding_home()
        self._in_flight = deque([self.applied] * round(self.robot.file.latency / self.robot.period))
        self._actuate()
        mujoco.mj_forward(self.model, self.data)

    def resume(self, position: Floats, velocity: Floats, sent: Iterable[Floats]) -> None:
        """Go on from a recorded state. The last of the setpoints `sent` are still on their way."""
        self.data.qpos[self._positions], self.data.qvel[self._velocities] = position, velocity
        for setpoint in sent:
            self._in_flight.append(setpoint)
            self.applied = self._in_flight.popleft()
        self._actuate()
        mujoco.mj_forward(self.model, self.data)

    def pose_as(self, scene: SceneState) -> None:
        """Takes another plant's pose and time. The velocity is the mean since the last pose."""
        model, data, elapsed = self.model, self.data, scene.stamp - self.time
        data.qvel = 0
        if elapsed > 0:
            mujoco.mj_differentiatePos(model, data.qvel, elapsed, data.qpos, scene.qpos)
        data.qpos, self._ticks = scene.qpos, round(scene.stamp / self.robot.period)
        mujoco.mj_step1(model, data)

    def lag(self, seconds: float) -> None:
        """Add to the latency, in whole ticks, until the next reset."""
        self._in_flight.extendleft([self.applied] * round(seconds / self.robot.period))

    def set_friction(self, joint: int, torque: float) -> None:
        """Give a joint this Coulomb friction (N·m) in place of the robot file's."""
        dof = self._velocities[joint]
        self._friction[joint] = self.model.dof_frictionloss[dof] = torque
        self.model.dof_solimp[dof, :2] = 0.999  # or a light joint creeps under much less

    def holding_home(self) -> Floats:
        """Returns a setpoint that holds the home pose with the robot's own gains."""
        setpoint = damping(self.robot, self.robot.home)
        setpoint[KP] = self.robot.kp
        return setpoint

    def release(self) -> None:
        """Removes the support that holds a floating base."""
        if self.supported:
            self.data.eq_active[self.model.equality(SUPPORT).id] = self.supported = False

    def step(self, setpoint: Floats) -> None:
        """Advance one period. The whole setpoint is delayed, gains included."""
        self._in_flight.append(setpoint)
        self.applied = self._in_flight.popleft()
        self._actuate()
        if (substeps := self._substeps()) == 1:
            self._integrate()
        else:
            self.model.opt.timestep = self.robot.period / substeps
            for _ in range(substeps):
                self._integrate()
            self.model.opt.timestep = self.robot.period
        self._ticks += 1

    def drain(self, seconds: float) -> None:
        """Take the present power from the battery for this long. Braking returns nothing."""
        torque = self.data.actuator_force
        motors = torque * self.data.actuator_velocity + self._loss_per_torque_squared * torque**2
        joules = seconds * (IDLE_POWER + np.maximum(motors, 0).sum())
        self.charge = max(0.0, self.charge - joules / (3600 * self.robot.file.battery_capacity))

    def sense(self) -> tuple[JointState, ImuSample]:
        """Returns the joint state and the IMU sample, with the robot file's sensor noise."""
        data, count = self.data, len(self.robot.joints)
        exact = self.position, self.velocity, self.torque, data.sensordata[:10]
        noisy = np.concatenate(exact) + self._noise * self._rng.standard_normal(len(self._noise))
        position, velocity, torque = noisy[:-10].reshape(3, count)
        orientation, gyro, acceleration = noisy[-10:-6], noisy[-6:-3], noisy[-3:]
        mujoco.mju_normalize4(orientation)
        return (
            JointState(self.time, self.robot.joints, position, velocity, torque),
            ImuSample(self.time, self.robot.file.imu.frame, orientation, gyro, acceleration),
        )

    def true_odometry(self) -> Odometry:
        base = self.data.body(self.robot.urdf.base)
        linear, angular = np.zeros(3), np.zeros(3)
        if self.robot.file.floating:
            free = self.data.qvel[self.model.body_dofadr[base.id] :]
            linear, angular = free[:3] @ quat2mat(base.xquat.tolist()), free[3:6].copy()
        pose = base.xpos.copy(), base.xquat.copy()
        return Odometry(self.time, self.robot.urdf.base, *pose, linear, angular)

    def check_damping(self, names: list[str], kd: Floats, owner: object) -> None:
        """Refuse gains with which a saturated drive chatters: kd above 2 * inertia / time step."""
        substeps = self.robot.file.max_substeps
        limits = substeps * self._stable_kd[self.robot.indices(names)]
        for name, gain, limit in zip(names, kd, limits, strict=True):
            if gain > limit:
                raise AtlasError(
                    f"{owner}: kd {gain:g} would make '{name}' chatter; "
                    f"at {self.robot.file.rate:g} Hz its inertia allows {limit:.3g}, "
                    f"unless the robot file's max_substeps is more than {substeps}"
                )

    def _substeps(self) -> int:
        """As few as keep the applied kd from chattering, up to the robot file's limit."""
        if (most := self.robot.file.max_substeps) == 1:
            return 1
        needed = float((self.applied[KD] / self._stable_kd).max())
        return math.ceil(min(needed, most)) if needed > 1 else 1

    def _integrate(self) -> None:
        # The halves in this order leave positions, contacts and sensors current.
        mujoco.mj_step2(self.model, self.data)
        if self._has_load_friction:
            self._load_gears()
        mujoco.mj_step1(self.model, self.data)

    def _actuate(self) -> None:
        setpoint = self.applied
        if self._miscalibrated or self._has_passive:
            setpoint = setpoint.copy()
            setpoint[[TORQUE, KP, KD]] *= self.robot.torque_constant_ratio * ~self.robot.passive
        self._controls[:] = setpoint[: TORQUE + 1]
        self._gains[KP_COLUMN], self._gains[KD_COLUMN] = setpoint[KP], setpoint[KD]

    def _load_gears(self) -> None:
        """MuJoCo's dry friction is a constant, so it is set from the last tick's torque."""
        loaded = self.robot.load_friction * np.abs(self.data.actuator_force)
        self.model.dof_frictionloss[self._velocities] = self._friction + loaded
