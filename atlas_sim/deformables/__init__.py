"""Ropes, cloths and soft solids. Each is a MuJoCo flex, and goes by its flex's name."""

import mujoco
import numpy as np

from atlas_core.arrays import Floats, Indices

SLIDES = [mujoco.mjtJoint.mjJNT_SLIDE] * 3


class Deformable:
    """One flex of a model: its mesh, and the small bodies that carry it.

    There is a body for each vertex, or for each node of an interpolated flex. A pinned vertex has
    none of its own.
    """

    def __init__(self, model: mujoco.MjModel, at_rest: mujoco.MjData, flex: int) -> None:
        self._model, self.id = model, flex
        self.name = flex_name(model, flex)
        self.dim = int(model.flex_dim[flex])
        self._vertices = model.flex_vertadr[flex] + np.arange(model.flex_vertnum[flex])
        corners = model.flex_elem[model.flex_elemdataadr[flex] :]
        count = model.flex_elemnum[flex] * (self.dim + 1)
        self.elements: Indices = corners[:count].reshape(-1, self.dim + 1).astype(np.intp)
        self.rest_shape = self.vertices(at_rest)  # as the scene's file has it
        self.is_interpolated = bool(model.flex_interp[flex])
        self.bodies: Indices = model.flex_vertbodyid[self._vertices].astype(np.intp)
        if self.is_interpolated:
            nodes = model.flex_nodeadr[flex] + np.arange(model.flex_nodenum[flex])
            self.bodies = model.flex_nodebodyid[nodes].astype(np.intp)
        self.free = np.array([self._slides_freely(body) for body in self.bodies])
        self.rest_points = at_rest.xpos[self.bodies] if self.is_interpolated else self.rest_shape
        joints = model.body_jntadr[self.bodies[self.free], None] + np.arange(3)
        self._qpos, self._dofs = model.jnt_qposadr[joints], model.jnt_dofadr[joints]
        self._axes = at_rest.xaxis[joints]

    @property
    def is_rope(self) -> bool:
        """Whether it is a chain with two ends, and has its vertices in order."""
        chain = np.arange(len(self.rest_shape) - 1)[:, None] + (0, 1)
        return np.array_equal(self.elements, chain)

    @property
    def is_cloth(self) -> bool:
        return self.dim == 2

    @property
    def is_loose(self) -> bool:
        """Whether it lies in the world, with at most one point tied down, so it can be laid out."""
        model, moving = self._model, self.bodies[self.free]
        in_the_world = not model.body_weldid[model.body_parentid[moving]].any()
        return in_the_world and (self.is_interpolated or int((~self.free).sum()) <= 1)

    @property
    def pin(self) -> int | None:
        """The first vertex that is tied down, if there is one."""
        return None if self.is_interpolated or self.free.all() else int(self.free.argmin())

    def vertices(self, data: mujoco.MjData) -> Floats:
        return data.flexvert_xpos[self._vertices]

    def velocities(self, data: mujoco.MjData) -> Floats:
        """Returns the velocity of each of its bodies."""
        twists = data.cvel[self.bodies]  # at the centre of mass of each one's tree
        levers = data.xpos[self.bodies] - data.subtree_com[self._model.body_rootid[self.bodies]]
        return twists[:, 3:] + np.cross(twists[:, :3], levers)

    def lay_out(self, data: mujoco.MjData, points: Floats) -> None:
        """Puts a loose one at rest, with `points` in the place of `rest_points`."""
        moves = (points - self.rest_points)[self.free]
        data.qpos[self._qpos] = np.einsum("vij,vj->vi", self._axes, moves)
        data.qvel[self._dofs] = 0

    def _slides_freely(self, body: int) -> bool:
        model = self._model
        joints = model.jnt_type[model.body_jntadr[body] :][: model.body_jntnum[body]]
        return joints.tolist() == SLIDES


def flex_name(model: mujoco.MjModel, flex: int) -> str:
    return mujoco.mj_id2name(model, mujoco.mjtObj.mjOBJ_FLEX, flex) or ""


def deformables_of(model: mujoco.MjModel) -> dict[str, Deformable]:
    """Returns a model's flexes by name. A rigid one only stands for its body's shape."""
    if not model.nflex:
        return {}
    mujoco.mj_kinematics(model, data := mujoco.MjData(model))
    mujoco.mj_flex(model, data)
    found = (Deformable(model, data, int(flex)) for flex in np.flatnonzero(model.flex_rigid == 0))
    return {each.name: each for each in found if each.name}
