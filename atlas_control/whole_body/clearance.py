"""Self-collision distances: how far the robot's parts are apart, and how the joints change that.

A gap d between two convex shapes, with nearest point p and normal n, changes as
dd/dq = ±(n · v + (p x n) · ω), for the twist (v, ω) of each joint between the two shapes.
"""

from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import combinations, product
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import coal
import numpy as np
import pinocchio

from atlas_control.kernels import IndexVector, Matrix, OutMatrix, Vector, kernel
from atlas_control.linalg import cross
from atlas_control.whole_body.broad_phase import BoundingBoxes
from atlas_control.whole_body.dynamics import configure
from atlas_control.whole_body.leg_sweep import crouched_floor, gait_poses
from atlas_core.arrays import Floats, Indices, Mask
from atlas_core.robot import Robot
from atlas_core.robot.rigid_body import RigidBody
from atlas_core.robot.urdf import Solid

CORNERS = np.array(list(product([-1.0, 1.0], repeat=3)))
REFIT_ANGLE = 0.03  # rad by which a finger moves before its hull is made anew

NEAR = 0.08  # m
HOME_PLAY = 0.008  # m by which a part may come nearer to the legs' sweep than it is at home
NEIGHBOURS = 3  # joints at most between two shapes for a search to prove that they never meet
SEARCH_STEPS = 9  # across each joint's range
GRAZE = 0.002  # m; neighbours that come closer than this in the search may meet
_PAIRS = WeakKeyDictionary[Robot, list[tuple[int, int]]]()  # that can meet, which is slow to find


@dataclass(slots=True, eq=False)
class CollisionShape:
    """One convex collision shape of the robot, as the library coal takes it."""

    name: str
    joint: int  # pinocchio's, which carries it
    placement: Any  # SE3, in that joint's frame
    geometry: Any
    corners: Floats  # of a box around it, in that joint's frame


class FingerHull:
    """One convex hull round all fingers of a hand, which makes a tenth of the pairs."""

    def __init__(
        self, name: str, wrist: int, phalanges: list[CollisionShape], body: RigidBody
    ) -> None:
        self._phalanges, self._data = phalanges, body.data
        self.shape = CollisionShape(name, wrist, pinocchio.SE3.Identity(), None, np.empty((0, 3)))
        self.refit()

    def refit(self) -> None:
        """Fit the hull to the finger positions that pinocchio last computed."""
        frames, corners = self._data.oMi, []
        wrist = frames[self.shape.joint]
        for phalanx in self._phalanges:
            pose = wrist.actInv(frames[phalanx.joint])
            corners.append(phalanx.corners @ pose.rotation.T + pose.translation)
        self.shape.corners = np.concatenate(corners)
        self.shape.geometry = _convex_hull(self.shape.corners)


def _shape_on_base(name: str, corners: Floats) -> CollisionShape:
    return CollisionShape(name, 0, pinocchio.SE3.Identity(), _convex_hull(corners), corners)


def _convex_hull(corners: Floats) -> Any:
    points = coal.StdVec_Vec3s()
    points.extend(list(corners))
    return coal.ConvexBase.convexHull(points, False, "")


def shapes_of(robot: Robot, body: RigidBody) -> list[CollisionShape]:
    """Return the collision shapes of all the robot's links, placed on the joints of `body`."""
    shapes = []
    for link in robot.urdf.links:
        frame = body.model.frames[body.model.getFrameId(link, pinocchio.BODY)]
        for solid in robot.urdf.solids(link):
            placement = frame.placement * pinocchio.SE3(solid.rotation, solid.position)
            geometry, half_size = _geometry(robot, solid)
            corners = CORNERS * half_size @ placement.rotation.T + placement.translation
            shapes.append(CollisionShape(link, frame.parentJoint, placement, geometry, corners))
    return shapes


def _geometry(robot: Robot, solid: Solid) -> tuple[Any, Floats]:
    """Rounded as the robot file's `surfaces` say, with the half size of the box around it."""
    kind, half_size = solid.kind, solid.half_size
    for pattern, surface in robot.file.surfaces.items():
        if surface.shape and fnmatchcase(solid.name, pattern):
            kind = surface.shape
    radius, length = half_size[0], 2 * half_size[2]
    if kind == "box":
        return coal.Box(*2 * half_size), half_size
    if kind == "sphere":
        return coal.Sphere(radius), half_size
    if kind == "ellipsoid":
        return coal.Ellipsoid(*half_size), half_size
    if kind == "cylinder" and not robot.urdf.from_mjcf:  # whose capsules are restated as cylinders
        return coal.Cylinder(radius, length), half_size
    return coal.Capsule(radius, length), np.array([radius, radius, length / 2 + radius])


class PairDistances(NamedTuple):
    """The pairs of shapes that are near each other, with their distances and Jacobians."""

    pairs: Indices  # into `Clearance.names`
    distances: Floats  # m, negative for an overlap
    jacobian: Floats  # m/rad, a row for each pair and a column for each of the robot's joints


class Clearance:
    """Finds the pairs of shapes that are near each other, and their distances.

    With `leg_sweep`, a convex hull of the space that a gait's legs sweep is a shape on the base,
    and so is the floor as it lies in a deep crouch.
    """

    def __init__(self, robot: Robot, *, leg_sweep: bool = False) -> None:
        self._robot = robot
        self._body = body = RigidBody(robot, floating=False)
        self._configuration = np.zeros(body.model.nq)
        self._request, self._result = coal.DistanceRequest(), coal.DistanceResult()
        self._ids = [body.model.getJointId(name) for name in robot.joints]
        pinocchio.forwardKinematics(body.model, body.data, body.configuration(robot.home))
        self._hands: list[tuple[FingerHull, Indices]] = []
        self._shapes = self._gather_fingers(shapes_of(robot, body))
        solid, legs = len(self._shapes), [self._ids[j] for j in robot.indices(robot.leg_joints)]
        if leg_sweep:
            self._shapes.append(self._sweep_of([s for s in self._shapes if s.joint in legs]))
            self._shapes.append(_shape_on_base("the floor", crouched_floor(robot, body)))
        self._scene = pinocchio.GeometryModel()
        for index, shape in enumerate(self._shapes):
            part = pinocchio.GeometryObject(
                f"{index}", shape.joint, shape.placement, shape.geometry
            )
            self._scene.addGeometryObject(part)
        self._placed = self._scene.createData()
        self._poses = [self._placed.oMg[i] for i in range(len(self._shapes))]  # live views

        chains = [np.isin(self._ids, body.model.supports[shape.joint]) for shape in self._shapes]
        self._moved_by = np.array(chains, bool).reshape(len(self._shapes), len(robot.joints))
        if robot not in _PAIRS:
            pairs = combinations(range(solid), 2)
            _PAIRS[robot] = [pair for pair in pairs if self._can_meet(*pair)]
        self._pairs = _PAIRS[robot]
        if leg_sweep:
            near_legs = {
                a
                for pair in self._pairs
                for a, b in (pair, pair[::-1])
                if self._shapes[b].joint in legs
            }
            others = [a for a in sorted(near_legs) if self._shapes[a].joint not in (0, *legs)]
            self._pairs = [*self._pairs, *product(range(solid, len(self._shapes)), others)]
        self.names = [(self._shapes[a].name, self._shapes[b].name) for a, b in self._pairs]
        first, second = np.array(self._pairs, dtype=np.intp).reshape(-1, 2).T
        self._signs = 1.0 * self._moved_by[second] - self._moved_by[first]
        self.is_sweep, self.joints_between = first >= solid, np.abs(self._signs).sum(axis=1)
        self._boxes = BoundingBoxes(self._poses, first, second)
        for shape in self._shapes:
            self._fit_box(shape)
        self._fitted, self._watched = robot.home.copy(), np.arange(len(self._pairs))
        self._fingers = np.array([j for _, joints in self._hands for j in joints], dtype=np.intp)
        self._points, self._normals = np.zeros((2, len(self._pairs), 3))  # of those that are near
        self._at_home = self.near(robot.home, np.inf).distances

    def allowing_home(self, margins: Floats) -> Floats:
        """Narrow each pair's margin as far as it takes to leave the home pose some play."""
        home = self._at_home
        return np.minimum(margins, np.where(self.is_sweep, home - HOME_PLAY, home / 2))

    def moved_only_by(self, joints: Mask) -> Mask:
        """The pairs whose distances depend on no other joints."""
        return np.asarray(~self._signs[:, ~joints].any(axis=1))

    def watch_only(self, pairs: Mask) -> None:
        """From now on, take all other pairs to be far apart."""
        self._watched = np.flatnonzero(pairs)

    def near(self, position: Floats, within: float = NEAR) -> PairDistances:
        """The pairs `within` this distance (m) at these joint positions, whatever the base does."""
        self._place(position)
        if _furthest(position, self._fitted, self._fingers) > REFIT_ANGLE:
            self._refit(position)
        pairs, distances, result = list[int](), list[float](), self._result
        for pair in self._boxes.nearer_than(within, self._watched):
            if (distance := self._distance(*self._pairs[pair])) < within:
                self._points[pair], self._normals[pair] = result.getNearestPoint1(), result.normal
                pairs.append(pair)
                distances.append(distance)
        found, jacobian = np.array(pairs, np.intp), np.zeros((len(pairs), len(position)))
        twists = self._body.data.J.reshape(6, -1), self._body.velocity_rows
        _gap_jacobian(jacobian, found, self._points, self._normals, *twists, self._signs)
        return PairDistances(found, np.array(distances), jacobian)

    def _place(self, position: Floats) -> None:
        model, data = self._body.model, self._body.data
        configure(self._configuration, position, self._body.picks)
        pinocchio.computeJointJacobians(model, data, self._configuration)
        pinocchio.updateGeometryPlacements(model, data, self._scene, self._placed)

    def _distance(self, a: int, b: int) -> float:
        self._result.clear()
        first, second, poses = self._shapes[a].geometry, self._shapes[b].geometry, self._poses
        return coal.distance(first, poses[a], second, poses[b], self._request, self._result)

    def _refit(self, position: Floats) -> None:
        moved = np.abs(position - self._fitted) > REFIT_ANGLE
        for fingers, joints in self._hands:
            if moved[joints].any():
                fingers.refit()
                self._fit_box(fingers.shape)
                self._fitted[joints] = position[joints]
                return  # one a tick, to spread the cost

    def _fit_box(self, shape: CollisionShape) -> None:
        corners = (shape.corners - shape.placement.translation) @ shape.placement.rotation
        self._boxes.fit(self._shapes.index(shape), corners)

    def _gather_fingers(self, shapes: list[CollisionShape]) -> list[CollisionShape]:
        robot, model = self._robot, self._body.model
        for hand in robot.file.hands:
            joints = robot.indices(robot.joints_below(hand))
            ids = {self._ids[joint] for joint in joints}
            if phalanges := [shape for shape in shapes if shape.joint in ids]:
                wrist = model.frames[model.getFrameId(hand, pinocchio.BODY)].parentJoint
                fingers = FingerHull(f"fingers of {hand}", wrist, phalanges, self._body)
                self._hands.append((fingers, joints))
                shapes = [shape for shape in shapes if shape.joint not in ids] + [fingers.shape]
        return shapes

    def _sweep_of(self, legs: list[CollisionShape]) -> CollisionShape:
        body, clouds = self._body, []
        for position in gait_poses(self._robot, body):
            pinocchio.forwardKinematics(body.model, body.data, body.configuration(position))
            for shape in legs:
                pose = body.data.oMi[shape.joint]
                clouds.append(shape.corners @ pose.rotation.T + pose.translation)
        return _shape_on_base("the legs' sweep", np.concatenate(clouds))

    def _can_meet(self, a: int, b: int) -> bool:
        """As in the simulator, parts that share a joint or overlap at home nest, and never meet."""
        robot, position = self._robot, self._robot.home.copy()
        between = np.flatnonzero(self._moved_by[a] != self._moved_by[b])
        self._place(position)
        if len(between) < 2 or self._distance(a, b) < 0:
            return False
        hulls = [fingers.shape for fingers, _ in self._hands]
        if len(between) > NEIGHBOURS or self._shapes[a] in hulls or self._shapes[b] in hulls:
            return True
        lowest, highest = np.maximum(robot.lower, -np.pi), np.minimum(robot.upper, np.pi)
        for angles in product(*np.linspace(lowest[between], highest[between], SEARCH_STEPS).T):
            position[between] = angles
            self._place(position)
            if self._distance(a, b) < GRAZE:
                return True
        return False


@kernel
def _furthest(position: Vector, before: Vector, joints: IndexVector) -> float:
    furthest = 0.0
    for joint in joints:
        furthest = max(furthest, abs(position[joint] - before[joint]))
    return furthest


@kernel
def _gap_jacobian(
    jacobian: OutMatrix,
    pairs: IndexVector,
    points: Matrix,
    normals: Matrix,
    twists: Matrix,
    columns: IndexVector,
    signs: Matrix,
) -> None:
    for row, pair in enumerate(pairs):
        moment = cross(points[pair], normals[pair])
        for joint, column in enumerate(columns):
            for i in range(3):
                rate = normals[pair, i] * twists[i, column] + moment[i] * twists[3 + i, column]
                jacobian[row, joint] += signs[pair, joint] * rate
