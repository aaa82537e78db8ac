"""Rigid-body dynamics: the terms of M a + h = Sᵀ τ + Σ Jᵀ f, for the joints that the QP drives."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pinocchio

from atlas_core.arrays import Floats, Indices
from atlas_core.errors import AtlasError
from atlas_core.msgs.topics import FEET
from atlas_core.robot import GRAVITY, Robot
from atlas_core.robot.rigid_body import RigidBody

PERIOD = 0.004  # s between ticks
BASE = "base"
WORLD_AXES = pinocchio.LOCAL_WORLD_ALIGNED
Pose: TypeAlias = Any  # a pinocchio.SE3

FLAT = 0.005  # m within which points are of one sole, and that it must extend to each side


class FrameMotion:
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
    """Computes the mass matrix, bias forces, frame Jacobians and centroidal terms of a state.

    The accelerations `a` are those of a base that stands on its own feet, then of `joints`. Fingers
    and neck are locked at zero. A base that others carry, and its legs, count as coasting.
    """

    inertia: Floats  # M
    bias: Floats  # h: gravity, Coriolis and centrifugal terms

    def __init__(self, robot: Robot, *, legs: bool) -> None:
        self.stands = legs and robot.file.floating
        links = robot.target_frames
        carrying = {joint for link in links.values() for joint in robot.urdf.joints_moving(link)}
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
        self.frames = {
            name: FrameMotion(self.body, link, self.free) for name, link in links.items()
        }
        self.frames[BASE] = FrameMotion(self.body, robot.urdf.base, self.free)
        self.feet = [self.frames[name] for name in FEET] if self.stands else []
        self.floating, self._zero = robot.file.floating, np.zeros(self._model.nv)
        self.update(robot.home, self._zero, np.zeros(3), np.eye(3))

    def update(
        self, position: Floats, velocity: Floats, base_position: Floats, base_rotation: Floats
    ) -> None:
        """Compute all terms. `position` has every joint, and `velocity` is pinocchio's."""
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
            self._update_com(data, base_rotation)

    @property
    def com_xy(self) -> complex:
        """The centre of mass over the floor, as x + iy."""
        x, y, _ = self._data.com[0].tolist()
        return complex(x, y)

    def generalised(self, wrench: Floats) -> Floats:
        """Return the generalised force of a wrench per kg, whose moment acts on the base."""
        forces = wrench[:3].dot(self.centroidal_map[:3])
        forces[3:6] += wrench[3:].dot(self.frames[BASE].rotation)
        return self.mass * forces

    def _update_com(self, data: Any, base_rotation: Floats) -> None:
        self.com: Floats = data.com[0].copy()  # m, the centre of mass
        self.centroidal_map: Floats = data.Ag / self.mass  # per kg, in odom's axes
        self.com_velocity: Floats = self.centroidal_map[:3].dot(self.velocity)
        self.com_drift: Floats = base_rotation.dot(self.bias[:3]) / self.mass
        self.com_drift[2] -= GRAVITY


class SoleFrame(NamedTuple):
    """The model's frame in the middle of a foot's flat underside, and that sole's size."""

    frame: str
    half_size: complex  # m: half its length + i half its width


def add_sole(robot: Robot, body: RigidBody, link: str) -> SoleFrame:
    """Give the model a frame in the middle of the sole of the foot with `link`, in its axes."""
    model, above = body.model, robot.urdf.joints_above(link)
    target, points = model.frames[model.getFrameId(link, pinocchio.BODY)], [np.empty((0, 3))]
    for foot in robot.file.feet:
        if robot.urdf.joints_above(foot) == above:
            placement = model.frames[model.getFrameId(foot, pinocchio.BODY)].placement
            pose, spheres = target.placement.actInv(placement), robot.urdf.contact_spheres(foot)
            centres = spheres[:, :3] @ pose.rotation.T + pose.translation
            points.append(centres - np.outer(spheres[:, 3], [0, 0, 1]))
    corners = np.concatenate(points)
    corners = corners[corners[:, 2] < corners[:, 2].min(initial=np.inf) + FLAT]
    if not len(corners) or np.ptp(corners, axis=0)[:2].min() < 2 * FLAT:
        raise AtlasError(f"{robot.path}: the target '{link}' is on none of 'feet' with a flat sole")
    lowest, highest = corners.min(axis=0), corners.max(axis=0)
    middle = np.array([*(lowest + highest)[:2] / 2, lowest[2]])
    name, placement = f"sole under {link}", target.placement * pinocchio.SE3(np.eye(3), middle)
    model.addFrame(pinocchio.Frame(name, target.parentJoint, 0, placement, pinocchio.BODY))
    body.data = model.createData()
    return SoleFrame(name, complex(*(highest - lowest)[:2] / 2))
