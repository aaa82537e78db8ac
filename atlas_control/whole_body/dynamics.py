"""Rigid-body dynamics: the terms of M a + h = Sᵀ τ + Σ Jᵀ f, for the joints that the QP drives."""

import math
from typing import NamedTuple

import numpy as np
import pinocchio

from atlas_control.kernels import IndexVector, Matrix, OutMatrix, OutVector, Vector, kernel
from atlas_control.linalg import assign, dot, quaternion
from atlas_control.whole_body.frames import FrameKinematics
from atlas_core.arrays import Floats
from atlas_core.errors import AtlasError
from atlas_core.msgs.topics import FEET
from atlas_core.robot import GRAVITY, Robot
from atlas_core.robot.rigid_body import RigidBody

PERIOD = 0.004  # s between ticks
BASE = "base"
FLAT = 0.005  # m within which points are of one sole, and that it must extend to each side


class Dynamics:
    """Computes the mass matrix, bias forces, frame Jacobians and centroidal terms of a state.

    The accelerations `a` are those of a base that stands on its own feet, then of `joints`. Fingers
    and neck are locked at zero. A base that others carry, and its legs, count as coasting.
    An update overwrites the arrays of the last.
    """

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
        soles = {name: sole.frame for name, sole in self.soles.items()}
        self._model, self._data = self.body.model, self.body.data
        row_of = dict(zip(moving, self.body.velocity_rows.tolist(), strict=True))
        self.joints.sort(key=row_of.__getitem__)
        self.columns = robot.indices(self.joints)  # of `joints` in the robot's arrays
        self.joint_rows = np.array([row_of[name] for name in self.joints], int)  # in the velocity
        self.free = np.arange(self._model.nv) if self.stands else self.joint_rows  # those of a
        self.size = len(self.joints) + 6 * self.stands  # of a
        self.driven = slice(6 * self.stands, self.size)  # the joints' part of a
        self.mass = float(pinocchio.computeTotalMass(self._model))
        links = {name: link for name, link in links.items() if name not in soles}
        self._motions = FrameKinematics(
            self.body, soles | links | {BASE: robot.urdf.base}, self.free
        )
        self.frames = self._motions.frames
        self.feet = [self.frames[name] for name in FEET] if self.stands else []
        self.contact_jacobian = self._motions.jacobians[: len(self.feet)].reshape(
            6 * len(self.feet), self.size
        )
        self.floating = robot.file.floating

        # These are live views of pinocchio's results. M and h are those of the whole velocity.
        self.inertia: Floats = np.atleast_2d(self._data.M)
        self.bias: Floats = self._data.nle  # h: gravity, Coriolis and centrifugal terms
        self.com: Floats = self._data.com[0]  # m, the centre of mass
        self.centroidal_map = np.zeros((6, self._model.nv))  # per kg, in odom's axes
        self.com_velocity, self.com_drift = np.zeros((2, 3))
        self.joint_position, self.joint_velocity = np.zeros((2, len(self.joints)))
        self._centroidal = self.centroidal_map, self.com_velocity, self.com_drift, self._data.Ag
        self._joint_state = self.joint_position, self.joint_velocity, self.columns, self.joint_rows
        self._configuration = np.zeros(self._model.nq)
        self.update(robot.home, np.zeros(self._model.nv), np.zeros(3), np.eye(3))

    def update(
        self, position: Floats, velocity: Floats, base_position: Floats, base_rotation: Floats
    ) -> None:
        """Compute all terms. `position` has every joint, and `velocity` is pinocchio's."""
        self.velocity, configuration = velocity, self._configuration
        configure(configuration, position, self.body.picks)
        if self.floating:
            _place_base(configuration, base_position, base_rotation)
        _gather(*self._joint_state, position, velocity)
        pinocchio.computeAllTerms(self._model, self._data, configuration, velocity)
        self._motions.update(velocity)
        if self.stands:
            _centroidal(*self._centroidal, self.mass, velocity, base_rotation, self.bias)

    @property
    def com_xy(self) -> complex:
        """The centre of mass over the floor, as x + iy."""
        x, y, _ = self.com.tolist()
        return complex(x, y)


@kernel
def configure(configuration: OutVector, position: Vector, picks: IndexVector) -> None:
    """Do what `RigidBody.configuration` does, in place."""
    for i, pick in enumerate(picks):
        part, joint = divmod(pick, len(position))
        angle = position[joint]
        if part == 0:
            configuration[i] = angle
        elif part < 3:
            configuration[i] = math.cos(angle) if part == 1 else math.sin(angle)
        else:
            configuration[i] = pick - 3 * len(position)


@kernel
def _place_base(configuration: OutVector, position: Vector, rotation: Matrix) -> None:
    assign(configuration, position)
    assign(configuration[3:], quaternion(rotation))


@kernel
def _gather(
    angles: OutVector,
    speeds: OutVector,
    columns: IndexVector,
    rows: IndexVector,
    position: Vector,
    velocity: Vector,
) -> None:
    for i in range(len(columns)):
        angles[i], speeds[i] = position[columns[i]], velocity[rows[i]]


@kernel
def _centroidal(
    per_kg: OutMatrix,
    com_velocity: OutVector,
    com_drift: OutVector,
    centroidal_map: Matrix,
    mass: float,
    velocity: Vector,
    base_rotation: Matrix,
    bias: Vector,
) -> None:
    for row, column in np.ndindex(per_kg.shape):
        per_kg[row, column] = centroidal_map[row, column] / mass
    for axis in range(3):
        com_velocity[axis] = dot(per_kg[axis], velocity)
        com_drift[axis] = dot(base_rotation[axis], bias) / mass
    com_drift[2] -= GRAVITY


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
