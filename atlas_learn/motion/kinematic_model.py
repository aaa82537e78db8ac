"""A robot's MuJoCo model on a flat floor, for kinematics and distance queries without physics."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import mujoco
import numpy as np

from atlas_core.arrays import Floats, Indices, Mask
from atlas_core.errors import AtlasError, unknown
from atlas_core.robot import Robot
from atlas_data.motion import Motion
from atlas_learn import RATE
from atlas_learn.motion.geometry import cross
from atlas_sim.model import joint_addresses, robot_spec, standing_height
from atlas_sim.scenes import FLOOR, flat

CONTACT_MARGIN = 0.03  # m; shapes are seen to be near each other from here
BODY = mujoco.mjtObj.mjOBJ_BODY
TOUCHING = 0.005  # m from the floor


class NearContacts(NamedTuple):
    """The pairs of geoms that are within `CONTACT_MARGIN` of each other. The floor is body 0."""

    bodies: Indices  # (N, 2)
    widths: Floats  # m; negative for an overlap
    points: Floats
    normals: Floats  # from the first to the second


class KinematicModel:
    """Forward kinematics, Jacobians and distances, at the configuration last given to `set_qpos`.

    A configuration is MuJoCo's qpos.
    """

    def __init__(self, robot: Robot) -> None:
        spec = robot_spec(robot, heat=False)
        flat(spec)
        for geom in spec.geoms:
            geom.margin, geom.gap = CONTACT_MARGIN / 2, 0
        for pair in spec.pairs:
            pair.margin, pair.gap = CONTACT_MARGIN, 0
        self.robot, self.model = robot, spec.compile()
        model, self.data = self.model, mujoco.MjData(self.model)
        self.floating = robot.file.floating
        self.base, self.floor = model.body(robot.urdf.base).id, model.geom(FLOOR).id
        self.qpos_of, self.dof_of = joint_addresses(model, robot.joints)
        self.moved_by = np.zeros((model.nbody, model.nv))  # 1 where a dof moves a body
        for body in range(1, model.nbody):
            self.moved_by[body] = self.moved_by[model.body_parentid[body]]
            self.moved_by[body, model.dof_bodyid == body] = 1
        self.solid = (model.geom_contype | model.geom_conaffinity) > 0
        self.solid[np.r_[model.pair_geom1, model.pair_geom2]] = True
        solids = np.unique(model.geom_bodyid[self.solid])
        self.solid_links = [model.body(body).name for body in solids if body]
        self.home = model.qpos0.copy()
        self.home[self.qpos_of] = robot.home
        if self.floating:
            self.home[:7] = 0, 0, standing_height(model, robot, robot.home), 1, 0, 0, 0
        self.set_qpos(self.home)

    def set_qpos(self, qpos: Floats) -> None:
        self.data.qpos[:] = qpos
        mujoco.mj_kinematics(self.model, self.data)
        mujoco.mj_comPos(self.model, self.data)

    def body(self, link: str) -> int:
        if link not in self.robot.urdf.links or mujoco.mj_name2id(self.model, BODY, link) < 0:
            raise AtlasError(unknown("link", link, self.robot.urdf.links))
        return int(self.model.body(link).id)

    def position(self, body: int) -> Floats:
        return self.data.xpos[body].copy()

    def height(self, body: int) -> float:
        """How far a body's lowest point is above the floor."""
        return self.lowest_point(body)[2]

    def rotation(self, bodies: int | Indices) -> Floats:
        return self.data.xmat.reshape(-1, 3, 3)[bodies].copy()

    def body_poses(self, configurations: Floats, bodies: list[int]) -> tuple[Floats, Floats]:
        """The positions (T, N, 3) and rotations (T, N, 3, 3) of bodies along a trajectory."""
        positions = np.empty((len(configurations), len(bodies), 3))
        rotations = np.empty((*positions.shape, 3))
        for i, qpos in enumerate(configurations):
            self.set_qpos(qpos)
            positions[i], rotations[i] = self.data.xpos[bodies], self.rotation(np.array(bodies))
        return positions, rotations

    def com(self) -> Floats:
        """The whole robot's centre of mass."""
        return self.data.subtree_com[self.base].copy()

    def com_path(self, configurations: Floats) -> Floats:
        com_path = np.empty((len(configurations), 3))
        for i, qpos in enumerate(configurations):
            self.set_qpos(qpos)
            com_path[i] = self.com()
        return com_path

    def jacobian_along(self, bodies: Indices, points: Floats, directions: Floats) -> Floats:
        """The Jacobian (N, nv) of points on bodies, each projected on its direction."""
        moments = cross(points - self.data.subtree_com[self.base], directions)
        return np.hstack([moments, directions]) @ self.data.cdof.T * self.moved_by[bodies]

    def geoms(self, body: int) -> Indices:
        return np.flatnonzero(self.solid & (self.model.geom_bodyid == body))

    def support_centre(self, links: Iterable[str]) -> Floats:
        """The mean position of these links' geoms, to the same bits in any order of `links`."""
        shapes = [self.geoms(self.body(link)) for link in sorted(links)]
        return np.mean([self.data.geom_xpos[each].mean(0) for each in shapes], axis=0)

    def lowest_point(self, body: int) -> Floats:
        """The lowest point of a body that has shapes."""
        points, line = [], np.empty(6)
        for shape in self.geoms(body):
            mujoco.mj_geomDistance(self.model, self.data, self.floor, shape, 1e3, line)
            points.append(line[3:].copy())
        return min(points, key=lambda point: point[2])

    def near_contacts(self) -> NearContacts:
        mujoco.mj_collision(self.model, self.data)
        found = self.data.contact
        bodies = self.model.geom_bodyid[found.geom].reshape(-1, 2)
        return NearContacts(bodies, found.dist.copy(), found.pos.copy(), found.frame[:, :3].copy())

    def motion(
        self, qpos: Floats, contacts: Mapping[str, Mask], object_pose: Floats | None = None
    ) -> Motion:
        """Wrap a trajectory of configurations as a `Motion`. Mimic joints follow their leaders."""
        base = np.tile([0.0, 0, 0, 1, 0, 0, 0], (len(qpos), 1))
        if self.floating:
            base = qpos[:, :7]
        file = self.robot.file
        joints = self.robot.linkage.completed(qpos[:, self.qpos_of], self.robot.urdf.mimics)
        names = file.name, file.configuration, self.robot.joints
        return Motion(*names, RATE, base[:, :3], base[:, 3:], joints, dict(contacts), object_pose)

    def configurations(self, motion: Motion) -> Floats:
        """The inverse of `motion`: a qpos for each frame."""
        configurations = np.tile(self.home, (motion.frames, 1))
        configurations[:, self.qpos_of] = motion.joint_position
        if self.floating:
            configurations[:, :7] = np.hstack([motion.base_position, motion.base_orientation])
        return configurations
