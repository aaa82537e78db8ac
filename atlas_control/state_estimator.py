"""The state estimator: the base's velocity and position, from the IMU and the legs.

It is a complementary filter with leg odometry. The accelerometer predicts the velocity. The feet
that bear weight, by the legs' torques, are taken to be at rest, which makes the legs a second
measurement, and the filter joins the two. The orientation is the IMU's own.
"""

import math
from typing import NamedTuple

import numpy as np
import pinocchio
from transforms3d.quaternions import mat2quat, qmult, quat2mat

from atlas_control.ground_tracker import GroundTracker
from atlas_core.arrays import Floats
from atlas_core.behavior import Envelope
from atlas_core.msgs.types import ImuSample, JointState, Odometry
from atlas_core.robot import GRAVITY, Robot
from atlas_core.robot.imu import Mount
from atlas_core.robot.rigid_body import RigidBody
from atlas_core.timing import Every

GRAVITY_WORLD = np.array([0.0, 0.0, -GRAVITY])  # m/s²
LEG_PERIOD = 0.01  # s between corrections from the legs
LEG_TIME_CONSTANT = 0.08  # s; longer trusts the accelerometer more
CONTACT_DEPTH = 0.003  # m above a foot's lowest point at which a point counts 1/e as much
SLIP_SPEED = 0.3  # m/s of disagreement at which a point counts half as much
# On stairs a foot lands sliding, or both are in the air, so all the points can be wrong at once.
STEP_SLIP_SPEED = 0.2  # m/s of disagreement at which the legs then count half as much
PLANTED_HEIGHT = 0.005  # m
LOWEST_LOAD = 0.15  # of the robot's weight that the lowest foot is granted, whatever the torques
LOAD_TIME_CONSTANT = 0.025  # s; torques jump with each step of a policy
UPRIGHT = 0.7  # rad of tilt, beyond which feet may be pressing on anything
FOOT_RADIUS, SHORTEST_LEVER = 0.1, 0.02  # m; they regularize a foot's wrench, as on a straight leg
MAX_STEP = 0.05  # s; nothing is integrated across a longer gap


class InertialMotion(NamedTuple):
    """The base's motion by the IMU alone, and the correction that leg odometry has found."""

    rotation: Floats
    velocity_world: Floats  # m/s, integrated since the start
    spin: Floats  # rad/s
    drift_world: Floats  # m/s by which the legs say that this velocity is off


class StateEstimator:
    """Estimates the base's pose and velocity in `odom`, for the controller and for the policies.

    The z of `position` is the height above the ground underfoot, which is what control needs.
    `odometry` adds the height of that ground above the start.
    """

    def __init__(self, robot: Robot) -> None:
        self._robot = robot
        feet = robot.file.feet if robot.file.floating else []
        self._legs = RigidBody(robot, floating=False, joints=robot.leg_joints)
        self._feet = [
            (self._legs.model.getFrameId(foot, pinocchio.BODY), robot.urdf.contact_spheres(foot))
            for foot in feet
        ]
        counts = [len(spheres) for _, spheres in self._feet]
        self._starts = np.cumsum([0, *counts[:-1]])
        self._foot_of = np.repeat(np.arange(len(counts)), counts)
        self._weight = GRAVITY * sum(inertia.mass for inertia in self._legs.model.inertias)
        self._levers = np.array([1, 1, 1, *[FOOT_RADIUS] * 3])[:, None]
        self._damping = SHORTEST_LEVER**2 * np.eye(6)
        self._mount = Mount(robot, robot.file.imu.frame)
        self._base_in_imu = mat2quat(robot.imu_rotation.T).tolist()
        self._legs_due = Every(LEG_PERIOD)
        still = np.zeros(len(robot.joints))
        contacts = self._contacts(robot.home, still, np.eye(3), np.zeros(3))
        self.standing_height = -float(contacts[0].min()) if feet else 0.0
        self.reset()

    def reset(self) -> None:
        self._imu: ImuSample | None = None
        self._rotation: Floats = np.eye(3)  # of the base in the world
        self._imu_velocity_world: Floats = np.zeros(3)
        self._inertial_velocity: Floats = np.zeros(3)  # the same, never corrected
        self._impulse_imu, self._elapsed = np.zeros(3), 0.0  # since the last correction
        self._velocity_world: Floats = np.zeros(3)
        self.position = np.array([0.0, 0.0, self.standing_height])
        self._ground, self._loads = GroundTracker(), np.zeros(len(self._feet))
        self._soles: Floats = np.zeros(len(self._feet))  # m, of each foot's lowest point

    def lowest_point(self, estimate: Odometry, state: JointState) -> float:
        """The z in `odom` of the feet's lowest point, by another estimator's result."""
        rotation = quat2mat(estimate.orientation.tolist())
        heights, _ = self._contacts(state.position, state.velocity, rotation, np.zeros(3))
        return float(estimate.position[2] + heights.min()) if self._feet else 0.0

    def resume(self, estimate: Odometry, time: float, elevation: float) -> None:
        """Carry on from another estimator's last result, on ground at this z in `odom`."""
        rotation = quat2mat(estimate.orientation.tolist())
        swing = np.cross(estimate.angular_velocity, self._robot.imu_position)
        self._velocity_world = rotation @ estimate.linear_velocity
        self._imu_velocity_world = self._velocity_world + rotation @ swing
        age = min(max(time - estimate.stamp - LEG_PERIOD, 0.0), MAX_STEP)
        self.position = estimate.position + age * self._velocity_world
        self.position[2] -= elevation
        self._ground.elevation = elevation

    def breach(self, envelope: Envelope, elapsed: float) -> str | None:
        """How the robot has left the envelope of a behavior that is this old (s), if it has."""
        height = self.position[2]
        if envelope.contains(elapsed, self.tilt, height / self.standing_height):
            return None
        return f"tilted by {self.tilt:.2f} rad at a height of {height:.2f} m"

    @property
    def tilt(self) -> float:
        return math.acos(max(-1.0, min(1.0, self._rotation[2, 2])))

    @property
    def speed(self) -> float:
        return math.hypot(*self._velocity_world)

    @property
    def spin(self) -> float:
        return math.hypot(*self._imu.angular_velocity) if self._imu else 0.0

    def is_planted(self) -> bool:
        """Whether every foot is on one level floor."""
        return not self._feet or bool(np.ptp(self._soles) < PLANTED_HEIGHT)

    def update(self, state: JointState, imu: ImuSample) -> bool:
        """Take a joint state and an IMU sample. Returns whether the estimate was renewed."""
        elapsed = min(max(imu.stamp - self._imu.stamp, 0.0), MAX_STEP) if self._imu else 0.0
        self._imu = imu = self._mount.on_base(state, imu)
        self._impulse_imu += imu.acceleration * elapsed  # it hardly turns within a period
        self._elapsed += elapsed
        if not self._legs_due(state.stamp):
            return False
        imu_rotation = quat2mat(imu.orientation.tolist())  # faster on plain floats
        gained = imu_rotation @ self._impulse_imu + GRAVITY_WORLD * self._elapsed
        self._imu_velocity_world += gained
        self._inertial_velocity += gained
        self._impulse_imu[:] = self._elapsed = 0.0
        self._rotation = imu_rotation @ self._robot.imu_rotation.T
        if self._feet:
            self._correct(state, imu_rotation @ imu.angular_velocity)
        return True

    def odometry(self) -> Odometry:
        assert self._imu is not None, "update() comes first"
        return Odometry(
            self._imu.stamp,
            self._robot.urdf.base,
            self.position + np.array([0, 0, self._ground.elevation]),
            qmult(self._imu.orientation.tolist(), self._base_in_imu),
            self._velocity_world @ self._rotation,
            self._robot.imu_rotation @ self._imu.angular_velocity,
        )

    def inertial(self) -> InertialMotion:
        """Return the base's motion as the IMU alone gives it, as of its last sample."""
        assert self._imu is not None, "update() comes first"
        robot, imu_rotation = self._robot, quat2mat(self._imu.orientation.tolist())
        rotation = imu_rotation.dot(robot.imu_rotation.T)
        spin = robot.imu_rotation.dot(self._imu.angular_velocity)
        gained = imu_rotation.dot(self._impulse_imu) + GRAVITY_WORLD * self._elapsed
        swing = rotation.dot(pinocchio.skew(spin).dot(robot.imu_position))
        drift = self._inertial_velocity - self._imu_velocity_world
        return InertialMotion(rotation, self._inertial_velocity + gained - swing, spin, drift)

    def _correct(self, state: JointState, spin_world: Floats) -> None:
        heights, velocities = self._contacts(
            state.position, state.velocity, self._rotation, spin_world
        )
        swing = pinocchio.skew(spin_world) @ self._rotation @ self._robot.imu_position
        errors = swing - velocities - self._imu_velocity_world
        self._soles = soles = np.minimum.reduceat(heights, self._starts)
        loads = self._loads
        loads += (self._measure_loads(state) - loads) * (LEG_PERIOD / LOAD_TIME_CONSTANT)
        trust = np.square(loads) + LOWEST_LOAD**2 * np.exp((soles.min() - soles) / CONTACT_DEPTH)
        weights = trust[self._foot_of] * np.exp((soles[self._foot_of] - heights) / CONTACT_DEPTH)
        weights /= 1 + (errors * errors).sum(axis=1) / SLIP_SPEED**2
        error = weights @ errors / weights.sum()
        if self._ground.is_on_steps:
            error /= 1 + error @ error / STEP_SLIP_SPEED**2
        self._imu_velocity_world += error * (LEG_PERIOD / LEG_TIME_CONSTANT)
        self._velocity_world = self._imu_velocity_world - swing
        self.position += self._velocity_world * LEG_PERIOD
        bearing = loads * (self.tilt < UPRIGHT)
        climbs = float(self._velocity_world[2]), float(self._inertial_velocity[2] - swing[2])
        self.position[2] = self._ground.step(LEG_PERIOD, soles.tolist(), bearing.tolist(), *climbs)

    def _measure_loads(self, state: JointState) -> Floats:
        """Each foot's share of the robot's weight, from the torques by damped least squares."""
        model, data, axes = self._legs.model, self._legs.data, pinocchio.LOCAL_WORLD_ALIGNED
        pinocchio.computeJointJacobians(model, data)
        jacobians = [pinocchio.getFrameJacobian(model, data, foot, axes) for foot, _ in self._feet]
        rows, torque = self._levers * jacobians, self._legs.velocity(state.torque)
        normal = rows @ rows.transpose(0, 2, 1) + self._damping
        wrenches = np.linalg.solve(normal, rows.dot(torque)[..., None])
        loads = wrenches[:, :3, 0].dot(self._rotation[2]) / -self._weight
        return np.fmax(loads, 0.0)  # also where a driver reports no torques

    def _contacts(
        self, position: Floats, velocity: Floats, rotation: Floats, spin_world: Floats
    ) -> tuple[Floats, Floats]:
        """Heights and velocities of the feet's possible contacts, from the base, in world axes."""
        legs, heights, velocities = self._legs, [np.empty(0)], [np.empty((0, 3))]
        model, data = legs.model, legs.data
        pinocchio.forwardKinematics(
            model, data, legs.configuration(position), legs.velocity(velocity)
        )
        turning = pinocchio.skew(spin_world)
        for frame, spheres in self._feet:
            foot = pinocchio.updateFramePlacement(model, data, frame)
            motion = pinocchio.getFrameVelocity(model, data, frame, pinocchio.WORLD)
            points = (spheres[:, :3].dot(foot.rotation.T) + foot.translation).dot(rotation.T)
            points[:, 2] -= spheres[:, 3]
            spin = turning + pinocchio.skew(rotation.dot(motion.angular))
            heights.append(points[:, 2])
            velocities.append(points.dot(spin.T) + rotation.dot(motion.linear))
        return np.concatenate(heights), np.concatenate(velocities)
