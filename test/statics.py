"""A robot that holds one pose in the full MuJoCo plant, and what can be measured on it."""

from fnmatch import fnmatchcase
from functools import cache

import mujoco
import numpy as np
from transforms3d.euler import euler2quat

from atlas_core.robot import Robot
from atlas_sim.model import KD_COLUMN, KP_COLUMN, joint_addresses, robot_spec
from atlas_sim.scenes import FLOOR, flat

LOAD = "load"

# Gains as multiples of peak torque, stiff enough to stand without a balance controller.
STIFFNESS = 20.0  # 1/rad
DAMPING = 0.4  # s/rad

load_robot = cache(Robot)


class Rig:
    """The robot in a pose, pitched about its base and set down on the floor.

    `load` is the side lengths (m) and the mass (kg) of a loose box, which `put_load` places.
    """

    def __init__(self, configuration, angles, *, pitch=0.0, load=None):
        self.robot = load_robot(configuration)
        spec = robot_spec(self.robot)
        flat(spec)
        if load:
            sides, mass = load
            body = spec.worldbody.add_body(name=LOAD, pos=[5, 0, 1])
            body.add_freejoint(name=LOAD)
            box = mujoco.mjtGeom.mjGEOM_BOX
            geom = body.add_geom(name=LOAD, type=box, size=np.divide(sides, 2), mass=mass)
            geom.friction[0] = 0  # a contact takes the greater friction, so the robot's counts
        self.model = spec.compile()
        self.model.actuator_gainprm[:, KP_COLUMN] = STIFFNESS * self.robot.peak_torque
        self.model.actuator_gainprm[:, KD_COLUMN] = DAMPING * self.robot.peak_torque
        self.data = mujoco.MjData(self.model)
        self.qpos, self.dofs = joint_addresses(self.model, self.robot.joints)
        self.target, _, self.feed_forward = self.data.ctrl.reshape(-1, 3).T
        self.pose(angles, pitch)

    def pose(self, angles, pitch=0.0):
        self.target[:] = self.data.qpos[self.qpos] = self.robot.posed(angles)
        if self.robot.file.floating:
            self.data.qpos[:7] = [0, 0, 3, *euler2quat(0, pitch, 0)]
            mujoco.mj_kinematics(self.model, self.data)
            self.data.qpos[2] -= self.clearance("*")
        mujoco.mj_forward(self.model, self.data)

    def put_load(self, link, offset):
        frame = self.data.body(link)
        position = frame.xpos + frame.xmat.reshape(3, 3) @ offset
        self.data.joint(LOAD).qpos = [*position, *frame.xquat]
        mujoco.mj_forward(self.model, self.data)

    def load_in(self, link):
        frame = self.data.body(link)
        return (self.data.body(LOAD).xpos - frame.xpos) @ frame.xmat.reshape(3, 3)

    def run(self, seconds):
        mujoco.mj_step(self.model, self.data, round(seconds / self.model.opt.timestep))

    def clearance(self, pattern):
        """Height (m) above the floor of the lowest of the robot's solid shapes that match."""
        floor = self.model.geom(FLOOR).id
        return min(
            mujoco.mj_geomDistance(self.model, self.data, floor, geom, 10.0, None)
            for geom in np.flatnonzero(self.model.geom_contype)
            if fnmatchcase(name := self.model.geom(geom).name, pattern)
            and name not in (FLOOR, LOAD)
        )

    def contacts(self):
        """For each contact, the names of its two shapes and its normal force (N)."""
        wrench = np.empty(6)
        for i, geoms in enumerate(self.data.contact.geom):
            mujoco.mj_contactForce(self.model, self.data, i, wrench)
            yield {self.model.geom(geom).name for geom in geoms}, wrench[0]

    def pressing(self, shape):
        """The normal force (N) of every shape that touches this one."""
        forces = {}
        for names, force in self.contacts():
            if shape in names:
                (other,) = names - {shape}
                forces[other] = forces.get(other, 0.0) + force
        return forces

    def self_collisions(self):
        return [names for names, _ in self.contacts() if not names & {FLOOR, LOAD}]

    def at_end_stops(self):
        """Joints that are out of range, or so near its end that the stop may bear load."""
        angles = self.data.qpos[self.qpos]
        room = np.minimum(angles - self.robot.lower, self.robot.upper - angles)
        return [name for name, gap in zip(self.robot.joints, room, strict=True) if gap < 0.02]

    def torque_share(self):
        """The torque of each drive, as a share of its peak."""
        return np.abs(self.data.actuator_force) / self.robot.peak_torque

    def equilibrium(self, shapes):
        """Statics on one floor contact for each shape, for a pose that needs active balance.

        Solves g(q) = Jᵀf + τ, with τ = 0 in the base's six rows, by least squares. Returns the
        contact forces (N), the joint torques (N·m) and the base wrench that is left unbalanced.
        """
        floor, ends = self.model.geom(FLOOR).id, np.empty(6)
        jacobians = np.empty((len(shapes), 3, self.model.nv))
        for shape, jacobian in zip(shapes, jacobians, strict=True):
            geom = self.model.geom(shape)
            mujoco.mj_geomDistance(self.model, self.data, floor, geom.id, 1.0, ends)
            mujoco.mj_jac(self.model, self.data, jacobian, None, ends[3:], geom.bodyid[0])
        transposed = np.vstack(jacobians).T
        forces = np.linalg.lstsq(transposed[:6], self.data.qfrc_bias[:6], rcond=1e-6)[0]
        needed = self.data.qfrc_bias - transposed @ forces
        return forces.reshape(-1, 3), needed[self.dofs], needed[:6]
