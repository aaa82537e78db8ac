"""Reads the simulator's exact state, for judges and scripted demonstrators. No policy sees it."""

import copy
import math
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from operator import itemgetter
from typing import NamedTuple

import mujoco
import numpy as np
from transforms3d.euler import euler2quat
from transforms3d.quaternions import qmult, rotate_vector

from atlas_core.arrays import Floats, Indices, Mask
from atlas_core.errors import AtlasError, unknown
from atlas_core.msgs.types import POSITION
from atlas_core.robot import Robot
from atlas_core.rotations import gravity_in_body, heading, in_heading_frame, tilt_of
from atlas_sim.deformables import deformables_of, flex_name
from atlas_sim.model import joint_addresses, standing_height
from atlas_sim.plant import Plant
from atlas_sim.scenes.terrain import UP, ground_geoms, ground_level

MAX_TILT = math.radians(60)  # of the base, beyond which the robot has fallen
MAX_BENT_TILT = math.radians(115)  # where it must bend down: the fridge's lift passes 90°
LIFTED = 0.04  # m above where an object lay
BEARING = 0.5  # the least upward share of a contact's normal, for it to bear a body


class Pose(NamedTuple):
    """A position and a wxyz orientation, in the world unless its user says otherwise."""

    position: Floats  # m
    orientation: Floats

    def errors(self, other: "Pose") -> tuple[float, float]:
        """Returns the distance (m) and the angle (rad) between the two poses."""
        alike = min(abs(float(self.orientation @ other.orientation)), 1.0)
        return math.dist(self.position, other.position), 2 * math.acos(alike)

    def rotated_about_z(self, yaw: float, centre: Floats) -> "Pose":
        """Returns the pose after a rotation about the vertical through `centre`."""
        turn = euler2quat(0, 0, yaw)
        position = centre + rotate_vector(self.position - centre, turn)
        return Pose(position, qmult(turn, self.orientation))


def frame_pose(model: mujoco.MjModel, data: mujoco.MjData, frame: str) -> Pose:
    """Returns the pose of a body, or of a site of an MJCF model."""
    if mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_BODY, frame) >= 0:
        return Pose(data.body(frame).xpos.copy(), data.body(frame).xquat.copy())
    orientation = np.empty(4)
    mujoco.mju_mat2Quat(orientation, data.site(frame).xmat)
    return Pose(data.site(frame).xpos.copy(), orientation)


def geoms_below(model: mujoco.MjModel, robot: Robot, link: str) -> Mask:
    """Returns a mask of the geoms of a link, and of all the links that it carries."""
    urdf = robot.urdf
    links = [other for other in urdf.links if link in (other, *urdf.links_above(other))]
    ids = [mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_BODY, name) for name in links]
    return np.isin(model.geom_bodyid, ids)


def subtree_geoms(model: mujoco.MjModel, body: str) -> Mask:
    """Returns a mask of the geoms of any body, and of those that it carries."""
    first = model.body(body).id
    beyond = (i for i in range(first + 1, model.nbody) if model.body_parentid[i] < first)
    end = next(beyond, model.nbody) if first else 1  # bodies are in depth-first order
    return np.asarray((first <= model.geom_bodyid) & (model.geom_bodyid < end))


class GroundTruth:
    """Answers questions about a plant as it is now: poses, velocities, contacts and falls.

    A `part` is a key of the robot file's `targets`, such as `left_hand`. Masks are over geoms.
    The floor includes any terrain. A `thing` is a body, or a deformable such as a rope.
    """

    def __init__(self, plant: Plant) -> None:
        robot, model = plant.robot, plant.model
        self.robot = robot
        self._plant, self._model, self._data = plant, model, plant.data
        self._base = plant.data.body(robot.urdf.base)
        self.standing_height = float(model.body(robot.urdf.base).pos[2])  # m, of the base at home
        if robot.file.floating:  # the ground may start higher or lower than 0
            self.standing_height = standing_height(model, robot, robot.home)
        self._subtrees: dict[str, Mask] = {}
        self._first_heights = plant.data.xpos[:, 2].copy()
        self.deformables = deformables_of(model)
        self._first_shapes = {name: self.vertices(name) for name in self.deformables}

        self.floor = ground_geoms(model)
        self.robot_geoms = geoms_below(model, robot, robot.urdf.base)
        self.hands = [geoms_below(model, robot, link) for link in robot.file.hands]
        self._feet = [geoms_below(model, robot, link) for link in robot.file.feet]
        self._soles = self.welded_to(robot.file.feet)
        self._must_not_meet = np.outer(self.robot_geoms, self.robot_geoms)
        for hand in self.hands:  # fingers are meant to meet
            self._must_not_meet &= ~np.outer(hand, hand)

    @property
    def time(self) -> float:
        return self._plant.time

    @property
    def base(self) -> Pose:
        return Pose(self._base.xpos.copy(), self._base.xquat.copy())

    @property
    def tilt(self) -> float:
        """The base's angle from upright, in rad."""
        return float(tilt_of(self._base.xquat))

    @property
    def base_velocity(self) -> Floats:
        """A floating base's velocity in the form of a command: forward, sideways and yaw rate."""
        orientation, free = self._base.xquat, self._free_velocity(self.robot.urdf.base)
        forward, sideways, _ = in_heading_frame(free[:3], heading(orientation))
        return np.array([forward, sideways, -gravity_in_body(orientation) @ free[3:]])

    @property
    def base_speed(self) -> float:
        return math.hypot(*self._plant.true_odometry().linear_velocity)

    @property
    def planar_pose(self) -> Floats:
        """The base's x, y and heading."""
        return np.array([*self._base.xpos[:2], heading(self._base.xquat)])

    @property
    def weight(self) -> float:
        """The force of gravity on the robot, in N."""
        return self.weight_of(self.robot.urdf.base)

    def weight_of(self, body: str) -> float:
        """Returns the force of gravity (N) on a body and on those that it carries."""
        return float(-self._model.opt.gravity[2] * self._model.body(body).subtreemass[0])

    @property
    def charge(self) -> float:
        """The share of the battery's capacity that is left."""
        return self._plant.charge

    @property
    def configuration(self) -> Floats:
        """MuJoCo's whole `qpos`."""
        return self._data.qpos.copy()

    @property
    def joint_targets(self) -> Floats:
        """The position targets that the drives have now."""
        return self._plant.applied[POSITION].copy()

    def speed(self) -> float:
        """Returns the speed of the robot's centre of mass."""
        mujoco.mj_subtreeVel(self._model, self._data)
        return math.hypot(*self._base.subtree_linvel)

    def drives(self) -> Floats:
        """Returns rows of speed (rad/s), torque (N·m) and temperature (°C), a column a joint."""
        data = self._data
        return np.array([data.actuator_velocity, data.actuator_force, self._plant.temperatures])

    def pose(self, part: str) -> Pose:
        return self.frame_pose(self.robot.target_frames[part])

    def frame_pose(self, frame: str) -> Pose:
        if frame in self.deformables:
            return Pose(self.position(frame), np.array([1.0, 0, 0, 0]))
        return frame_pose(self._model, self._data, frame)

    def position(self, thing: str) -> Floats:
        """Returns a body's origin, or the mean of a deformable's vertices."""
        if thing in self.deformables:
            return self.vertices(thing).mean(axis=0)
        try:
            return self._data.body(thing).xpos.copy()
        except KeyError:
            bodies = [self._model.body(i).name for i in range(self._model.nbody)]
            raise AtlasError(unknown("body", thing, [*bodies, *self.deformables])) from None

    def vertices(self, deformable: str) -> Floats:
        """Returns the places of a deformable's vertices, in the order of the scene's file."""
        return self.deformables[deformable].vertices(self._data)

    def vertex_velocities(self, deformable: str) -> Floats:
        return self.deformables[deformable].velocities(self._data)

    def usual_position(self, body: str) -> Floats:
        """Returns where the scene's file has a loose body, before any scatter."""
        return self._model.body(body).pos.copy()

    def centre_of_mass(self, thing: str) -> Floats:
        if thing in self.deformables:
            return self.position(thing)
        return self._data.body(thing).xipos.copy()

    def axes(self, body: str) -> Floats:
        """Returns a body's x, y and z axes in the world, a row each."""
        return self._data.body(body).xmat.reshape(3, 3).copy().T

    def velocity(self, body: str) -> tuple[Floats, Floats]:
        """Returns a body's linear and angular velocity, along the world's axes.

        A deformable has its mean velocity, and no angular one.
        """
        if body in self.deformables:
            return self.vertex_velocities(body).mean(axis=0), np.zeros(3)
        twist, frame = np.empty(6), mujoco.mjtObj.mjOBJ_XBODY
        mujoco.mj_objectVelocity(
            self._model, self._data, frame, self._model.body(body).id, twist, 0
        )
        return twist[3:], twist[:3]

    def joint_position(self, joint: str) -> float:
        return float(self._data.joint(joint).qpos[0])

    def body_joint_position(self, body: str) -> float:
        """Returns the position (rad or m) of the hinge or the slide that a body is on."""
        return float(self._data.joint(self._model.body(body).jntadr[0]).qpos[0])

    def half_size(self, geom: str) -> Floats:
        return self._model.geom(geom).size.copy()

    def copy_of_simulation(self) -> tuple[mujoco.MjModel, mujoco.MjData]:
        """Returns a model and data in the present pose, which the caller may change."""
        data = mujoco.MjData(model := copy.copy(self._model))
        data.qpos[:] = self._data.qpos
        return model, data

    def geom(self, name: str) -> Mask:
        return np.arange(self._model.ngeom) == self._model.geom(name).id

    def geoms_of(self, body: str) -> Mask:
        """Returns the geoms of a body, and of those that it carries."""
        if body not in self._subtrees:
            self._subtrees[body] = subtree_geoms(self._model, body)
        return self._subtrees[body].copy()

    def welded_to(self, links: Iterable[str]) -> Mask:
        """Returns the geoms of these links, and of whatever no joint separates from them."""
        welds = self._model.body_weldid
        chosen = welds[[self._model.body(link).id for link in links]]
        return np.isin(welds[self._model.geom_bodyid], chosen)

    def touches(self, these: Mask, those: Mask) -> bool:
        pairs = self._pairs
        return bool((these[pairs] & those[pairs[:, ::-1]]).any())

    def is_on_floor(self, foot: str) -> bool:
        return self.touches(self._feet[self._foot_index(foot)], self.floor)

    def lowest_point(self, foot: str) -> float:
        """Returns the least height (m) of a foot's corners above the ground."""
        link = self.robot.file.feet[self._foot_index(foot)]
        spheres = self.robot.urdf.contact_spheres(link)
        centres = self.position(link) + spheres[:, :3] @ self.axes(link)
        return float(min(map(self.height, centres - np.outer(spheres[:, 3], UP))))

    def height(self, point: Floats) -> float:
        """Returns the height (m) of a point above the ground that is straight under it."""
        return float(point[2]) - ground_level(self._model, self._data, self.floor, point)

    def links_on_floor(self) -> frozenset[str]:
        """Returns the links that touch the floor. A finger counts as its hand."""
        file = self.robot.file
        limbs = list(zip((*file.hands, *file.feet), (*self.hands, *self._feet), strict=True))
        return frozenset(
            next((name for name, mask in limbs if mask[geom]), self._link_of(geom))
            for geom in self._floor_contacts()[1]
        )

    def slip(self) -> float:
        """Returns the mean speed (m/s) at which the robot's contacts slide over the floor."""
        model, data = self._model, self._data
        jacobian, speeds = np.empty((3, model.nv)), []
        for contact, geom in zip(*self._floor_contacts(), strict=True):
            point, body = data.contact.pos[contact], model.geom_bodyid[geom]
            mujoco.mj_jac(model, data, jacobian, None, point, body)
            tangents = data.contact.frame[contact, 3:].reshape(2, 3)
            speeds.append(math.hypot(*tangents @ jacobian @ data.qvel))
        return float(np.mean(speeds)) if speeds else 0.0

    def stray_contact(self, allowed: Mask) -> str | None:
        """Returns a link that touches the floor with a geom that is not allowed to, if any does."""
        geoms = self._floor_contacts()[1]
        return next(map(self._link_of, geoms[~allowed[geoms]]), None)

    def fall(self, max_tilt: float = MAX_TILT) -> str | None:
        """Describes how the robot has fallen, if it has. Every judge uses this definition.

        A floating robot has fallen when anything but a foot touches the floor, or when its base
        tilts by more than `max_tilt`.
        """
        if not self.robot.file.floating:
            return None
        if link := self.stray_contact(self._soles):
            return f"fell on its {link}"
        return "fell over" if self._base.xmat[8] < math.cos(max_tilt) else None

    def has_fallen(self, max_tilt: float = MAX_TILT) -> bool:
        return self.fall(max_tilt) is not None

    def self_collision(self) -> str | None:
        """Names two links of the robot that touch each other, if any do."""
        pairs = self._pairs
        if not (wrong := self._must_not_meet[pairs[:, 0], pairs[:, 1]]).any():
            return None
        return "self-collision of {} and {}".format(*map(self._link_of, pairs[wrong.argmax()]))

    def hardest_self_contact(self) -> tuple[str, float]:
        """Names the two links of the robot that press hardest on each other, with the force (N)."""
        pairs = self._pairs
        bodies, force = self._hardest(self._must_not_meet[pairs[:, 0], pairs[:, 1]])
        return " and ".join(bodies), force

    def hardest_landing(self) -> tuple[str, float]:
        """Names the link, other than a foot, that presses hardest on the floor, and the force."""
        pairs = self._pairs
        landed = (self.robot_geoms & ~self._soles)[pairs] & self.floor[pairs[:, ::-1]]
        bodies, force = self._hardest(landed[:, 0] | landed[:, 1])
        return "".join(bodies[-1:]), force

    def outside_force(self) -> float:
        """Returns the size (N) of the sum of the pushes that act now."""
        return math.hypot(*self._data.xfrc_applied[:, :3].sum(axis=0))

    def fall_or_collision(self) -> str | None:
        """Describes what has gone wrong, if anything, with a robot that may bend down."""
        return self.fall(MAX_BENT_TILT) or self.self_collision()

    def is_path_clear(self, start: Floats, goal: Floats) -> bool:
        """Returns whether all joints can go to `goal`, at one speed, without a self-collision."""
        model, data = self._model, mujoco.MjData(self._model)
        positions = joint_addresses(model, self.robot.joints)[0]
        for reach in np.linspace(0, np.abs(goal - start).max(), 9)[1:]:
            data.qpos[positions] = start + np.clip(goal - start, -reach, reach)
            mujoco.mj_kinematics(model, data)
            mujoco.mj_flex(model, data)
            mujoco.mj_collision(model, data)
            geoms = data.contact.geom
            if (self.robot_geoms[geoms] & (geoms >= 0)).all(axis=1).any():
                return False
        return True

    def rise(self, thing: str) -> float:
        """Returns the height (m) of a thing above where it was when this reader was made.

        That of a deformable is its vertices' greatest.
        """
        if thing in self.deformables:
            return float((self.vertices(thing) - self._first_shapes[thing])[:, 2].max())
        return float(self.position(thing)[2] - self._first_heights[self._model.body(thing).id])

    def is_touched(self, thing: str) -> bool:
        """Returns whether a hand touches a thing."""
        geoms = np.any(self.hands, axis=0)
        return bool((self._sides(geoms) & self._sides_of(thing)[:, ::-1]).any())

    def is_lifted(self, thing: str) -> bool:
        return self.rise(thing) > LIFTED and self.is_touched(thing)

    def is_handled(self, thing: str) -> bool:
        """Returns whether any part of the robot touches a thing."""
        return bool((self._sides(self.robot_geoms) & self._sides_of(thing)[:, ::-1]).any())

    def is_inside(self, body: str, place: str) -> bool:
        """Returns whether a body's centre of mass is in a site, or in a body's bounding box."""
        model, data, point = self._model, self._data, self.centre_of_mass(body)
        if (site := mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_SITE, place)) >= 0:
            return bool(mujoco.mj_insideSite(model, data, site, point))
        geoms = self.geoms_of(place) & ((model.geom_contype | model.geom_conaffinity) > 0)
        to_place, boxes = self.axes(place), model.geom_aabb[geoms].reshape(-1, 2, 3, 1)
        axes = to_place @ data.geom_xmat[geoms].reshape(-1, 3, 3)
        centres = (data.geom_xpos[geoms] - point) @ to_place.T + (axes @ boxes[:, 0])[..., 0]
        halves = (np.abs(axes) @ boxes[:, 1])[..., 0]
        return bool(((centres < halves).any(axis=0) & (centres > -halves).any(axis=0)).all())

    def is_borne_by(self, thing: str, support: str) -> bool:
        """Returns whether another thing, or else a geom, touches a thing from below."""
        is_body = mujoco.mj_name2id(self._model, mujoco.mjtObj.mjOBJ_BODY, support) >= 0
        is_thing = is_body or support in self.deformables
        under = self._sides_of(support) if is_thing else self._sides(self.geom(support))
        normals = self._data.contact.frame[:, :3]  # which leave the first side
        upward = np.outer(normals[:, 2], (1, -1)) > BEARING
        return bool((under & self._sides_of(thing)[:, ::-1] & upward).any())

    def contact_forces(self, contacts: Mask | None = None) -> dict[tuple[str, ...], float]:
        """Sums the normal forces (N) of these contacts, or of all, for each pair of things."""
        if contacts is None:
            contacts = np.ones(self._data.ncon, bool)
        if not contacts.any():
            return {}
        model, data = self._model, self._solved()
        forces, wrench = defaultdict[tuple[str, ...], float](float), np.empty(6)
        for contact in np.flatnonzero(contacts):
            mujoco.mj_contactForce(model, data, contact, wrench)
            geoms, flexes = data.contact.geom[contact], data.contact.flex[contact]
            names = [model.body(body).name for body in sorted(model.geom_bodyid[geoms[geoms >= 0]])]
            names += [flex_name(model, flex) for flex in sorted(flexes[flexes >= 0])]
            forces[tuple(names)] += float(wrench[0])
        return dict(forces)

    def forces_on(self, body: str) -> dict[str, Floats]:
        """Returns the force (N, in the world) on an object from each link that presses on it."""
        pairs, forces = self._pairs, defaultdict[str, Floats](lambda: np.zeros(3))
        contacts, sides = np.nonzero(self.robot_geoms[pairs] & self.geoms_of(body)[pairs[:, ::-1]])
        data, wrench = self._solved() if contacts.size else self._data, np.empty(6)
        for contact, side in zip(contacts, sides, strict=True):
            mujoco.mj_contactForce(self._model, data, contact, wrench)
            if wrench[0] > 0:  # it acts on the second geom
                force = wrench[:3] @ data.contact.frame[contact].reshape(3, 3)
                forces[self._link_of(pairs[contact, side])] += -force if side else force
        return dict(forces)

    def _solved(self) -> mujoco.MjData:
        """The plant leaves its contacts unsolved, and solving them there would change the run."""
        mujoco.mj_copyData(self._scratch, self._model, self._data)
        mujoco.mj_forwardSkip(self._model, self._scratch, mujoco.mjtStage.mjSTAGE_VEL, 1)
        return self._scratch

    def _hardest(self, contacts: Mask) -> tuple[tuple[str, ...], float]:
        return max(self.contact_forces(contacts).items(), key=itemgetter(1), default=((), 0.0))

    def _sides(self, geoms: Mask) -> Mask:
        """For each contact, which of its two sides are among these geoms."""
        pairs = self._data.contact.geom
        return np.asarray(geoms[pairs] & (pairs >= 0))

    def _sides_of(self, thing: str) -> Mask:
        if thing in self.deformables:
            return np.asarray(self._data.contact.flex == self.deformables[thing].id)
        return self._sides(self.geoms_of(thing))

    @property
    def _pairs(self) -> Indices:
        """The two geoms of each contact. A flex is none, so its contacts read as floor on floor."""
        pairs = self._data.contact.geom
        if self._model.nflex:
            return np.where((pairs < 0).any(axis=1, keepdims=True), self.floor.argmax(), pairs)
        return pairs

    @cached_property
    def _scratch(self) -> mujoco.MjData:
        return mujoco.MjData(self._model)

    def _free_velocity(self, body: str) -> Floats:
        return self._data.qvel[self._model.body(body).dofadr[0] :][:6]

    def _floor_contacts(self) -> tuple[Indices, Indices]:
        """Returns the indices of the robot's contacts with the floor, and its geom in each."""
        pairs = self._pairs
        contacts, sides = np.nonzero(self.robot_geoms[pairs] & self.floor[pairs[:, ::-1]])
        return contacts, pairs[contacts, sides]

    def _link_of(self, geom: int) -> str:
        return str(self._model.body(self._model.geom_bodyid[geom]).name)

    def _foot_index(self, foot: str) -> int:
        frame = self.robot.target_frames[foot]
        links = [frame, *self.robot.urdf.links_above(frame)]
        return next(i for i, link in enumerate(self.robot.file.feet) if link in links)
