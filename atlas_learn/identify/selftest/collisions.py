"""How near a robot's links are to each other in a pose."""

import mujoco
import numpy as np
from transforms3d.quaternions import mat2quat

from atlas_control.collision_guard import CollisionGuard
from atlas_core.arrays import Floats
from atlas_core.robot import Robot
from atlas_sim.model import joint_addresses, robot_spec

CLEARANCE = 0.02  # m; links that are farther apart are not reported

Gaps = dict[tuple[int, int], float]  # m between two bodies, negative where they overlap


class CollisionChecker:
    """The robot's collision shapes. A box of a link's inertia stands for a mesh that is missing."""

    def __init__(self, robot: Robot) -> None:
        self.guard = CollisionGuard(robot)  # the controller's, whose shapes are coarser
        self._robot, spec = robot, robot_spec(robot)
        for body in spec.bodies[1:]:
            if body.name in robot.urdf.links and not any(g.contype for g in body.geoms):
                for solid in robot.urdf.solids(body.name):
                    box = body.add_geom(type=mujoco.mjtGeom.mjGEOM_BOX, size=solid.half_size)
                    box.pos, box.quat = solid.position, mat2quat(solid.rotation)
        for geom in spec.geoms:
            geom.margin = CLEARANCE / 2  # those of a pair add up
            if geom.contype or geom.conaffinity:  # a model for training may collide only its feet
                geom.contype = geom.conaffinity = 1
        self._model = model = spec.compile()
        self._data = mujoco.MjData(model)
        self._positions, dofs = joint_addresses(model, robot.joints)
        self.revolute = model.jnt_type[model.dof_jntid[dofs]] == mujoco.mjtJoint.mjJNT_HINGE
        self._nested: set[tuple[int, int]] = set()
        self._nested = {pair for pair, gap in self.gaps(robot.home).items() if gap < 0}

    def gaps(self, pose: Floats) -> Gaps:
        """The pairs within CLEARANCE, but for those that overlap at home. End stops apply."""
        model, data, robot = self._model, self._data, self._robot
        data.qpos[self._positions] = np.minimum(np.maximum(pose, robot.lower), robot.upper)
        mujoco.mj_kinematics(model, data)
        mujoco.mj_collision(model, data)
        gaps: Gaps = {}
        bodies = np.sort(model.geom_bodyid[data.contact.geom]).tolist()
        for (first, second), gap in zip(bodies, data.contact.dist.tolist(), strict=True):
            if first and (first, second) not in self._nested:  # body 0 is the world
                gaps[first, second] = min(gap, gaps.get((first, second), CLEARANCE))
        return gaps

    def touches(self, pose: Floats) -> bool:
        """Whether two links overlap."""
        return min(self.gaps(pose).values(), default=0) < 0
