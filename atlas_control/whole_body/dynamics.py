"""The terms of M a + h = Sᵀ τ + Σ Jᵀ f, for the joints that carry a target frame."""

from typing import Any

import numpy as np
import pinocchio

from atlas_control.whole_body.goals import FEET, Pose
from atlas_control.whole_body.sole import add_sole
from atlas_core.arrays import Floats, Indices
from atlas_core.robot import GRAVITY, Robot
from atlas_core.robot.rigid_body import RigidBody

PERIOD = 0.004  # s between ticks
BASE = "base"
WORLD_AXES = pinocchio.LOCAL_WORLD_ALIGNED


class Frame:
    """A link's motion in odom's axes, linear part first. Its acceleration is jacobian a + drift."""

    def __init__(self, body: RigidBody, link: str, free: slice | Indices) -> None:
        self._where = body.model, body.data, body.model.getFrameId(link, pinocchio.BODY)
        self._free = free

    def update(self, velocity: Floats) -> None:
        self.pose: Pose = pinocchio.updateFramePlacement(*self._where)
        matrix = self.pose.homogeneous
        self.position: Floats = matrix[:3, 3]
        self.rotation: Floats = matrix[:3, :3]
        jacobian = pinocchio.getFrameJacobian(*self._where, WORLD_AXES)
        self.jacobian: Floats = jacobian[:, self._free]
        self.velocity: Floats = jacobian.dot(velocity)

    @property
    def drift(self) -> Floats:
        return pinocchio.getFrameClassicalAcceleration(*self._where, WORLD_AXES).vector


class Dynamics:
    """The accelerations `a` are those of a base that stands on its own feet, then of `joints`.

    Fingers and neck are locked at zero. A base that others carry, and its legs, count as coasting.
    """

    inertia: Floats  # M
    bias: Floats  # h: gravity, Coriolis and centrifugal terms

    def __init__(self, robot: Robot, *, legs: bool) -> None:
        self.stands = legs and robot.file.floating
        links = robot.target_frames
        carrying = {joint for link in links.values() for joint in robot.urdf.joints_above(link)}
        self.joints = [
            name
            for name in robot.joints
            if (self.stands if name in robot.leg_joints else name in carrying)
        ]
        moving = [name for name in robot.joints if name in self.joints + robot.leg_joints]
        self.body = RigidBody(robot, floating=robot.file.floating, joints=moving)
        self.soles = {
            name: add_sole(robot, self.body, links[name])
            for name in FEET
            if name in links and robot.file.floating
        }
        links = links | {name: sole.frame for name, sole in self.soles.items()}
        self._model, self._data = self.body.model, self.body.data
        row_of = dict(zip(moving, self.body.velocity_rows.tolist(), strict=True))
        self.joints.sort(key=row_of.__getitem__)
        self.columns = robot.indices(self.joints)  # of `joints` in the robot's arrays
        self.joint_rows = np.array([row_of[name] for name in self.joints])  # in the velocity
        self.free: slice | Indices = slice(None) if self.stands else self.joint_rows
        self.size = len(self.joints) + 6 * self.stands  # of a
        self.driven = slice(6 * self.stands, self.size)  # the joints' part of a
        self.mass = float(pinocchio.computeTotalMass(self._model))
        self.frames = {name: Frame(self.body, link, self.free) for name, link in links.items()}
        self.frames[BASE] = Frame(self.body, robot.urdf.base, self.free)
        self.feet = [self.frames[name] for name in FEET] if self.stands else []
        self.floating, self._zero = robot.file.floating, np.zeros(self._model.nv)
        self.update(robot.home, self._zero, np.zeros(3), np.eye(3))

    def update(
        self, position: Floats, velocity: Floats, base_position: Floats, base_rotation: Floats
    ) -> None:
        """`position` is of all the robot's joints, and `velocity` is as pinocchio has it."""
        model, data, free = self._model, self._data, self.free
        configuration = self.body.configuration(position)
        if self.floating:
            configuration[:3] = base_position
            configuration[3:7] = pinocchio.Quaternion(base_rotation).coeffs()
        pinocchio.computeAllTerms(model, data, configuration, velocity)
        pinocchio.forwardKinematics(model, data, configuration, velocity, self._zero)
        self.inertia, self.bias = data.M, data.nle
        if not self.stands:
            self.inertia, self.bias = self.inertia[free][:, free], self.bias[free]
        self.velocity = velocity
        self.joint_position, self.joint_velocity = position[self.columns], velocity[self.joint_rows]
        for frame in self.frames.values():
            frame.update(velocity)
        if self.stands:
            self._update_centre(data, base_rotation)

    @property
    def level_centre(self) -> complex:
        """Of mass, as x + iy."""
        x, y, _ = self._data.com[0].tolist()
        return complex(x, y)

    def generalised(self, wrench: Floats) -> Floats:
        """For a wrench per kg, whose force acts on all the mass and its moment on the base."""
        forces = wrench[:3].dot(self.momentum_map[:3])
        forces[3:6] += wrench[3:].dot(self.frames[BASE].rotation)
        return self.mass * forces

    def _update_centre(self, data: Any, base_rotation: Floats) -> None:
        self.centre: Floats = data.com[0].copy()  # of mass
        self.momentum_map: Floats = data.Ag / self.mass  # per kg, about the centre, in odom's axes
        self.centre_velocity: Floats = self.momentum_map[:3].dot(self.velocity)
        self.centre_drift: Floats = base_rotation.dot(self.bias[:3]) / self.mass
        self.centre_drift[2] -= GRAVITY
