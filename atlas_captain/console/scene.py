"""The robot and its world, for a page to draw: shapes once, and then poses and vertices."""

import base64
from typing import Any

import mujoco
import numpy as np

from atlas_core.arrays import Floats
from atlas_core.msgs import topics
from atlas_core.msgs.bus import Bus
from atlas_core.robot import Robot
from atlas_core.rotations import heading

LAST_VISIBLE_GROUP = 2  # as in MuJoCo's viewer
SHAPES = ("sphere", "capsule", "ellipsoid", "cylinder", "box", "plane", "mesh", "hfield")
PLAIN = (0.5, 0.5, 0.5, 1.0)  # the colour of a geom that names none
LEVEL = 0.9999  # the cosine of a floor's slope
ENDLESS = 20.0  # m that are drawn, either way, of a plane without a size
FINEST = 200  # points along a side of a height field, at most


def packed(values: Any, kind: str = "<f4") -> str:
    """Encode an array as base64, for a typed array in the browser."""
    return base64.b64encode(np.asarray(values, kind).tobytes()).decode()


def shapes_of(model: mujoco.MjModel) -> dict[str, Any]:
    """Return the shapes to draw, and the height of an endless floor if there is one.

    A body that has no visible shape shows its collision shapes.
    """
    kinds = {int(getattr(mujoco.mjtGeom, f"mjGEOM_{name.upper()}")): name for name in SHAPES}
    visible = model.geom_group <= LAST_VISIBLE_GROUP
    welds = model.body_weldid[model.geom_bodyid]
    visible |= ~np.isin(welds, welds[visible])
    mujoco.mj_kinematics(model, data := mujoco.MjData(model))
    shapes, meshes, floor = [], {}, None
    for geom in map(model.geom, np.flatnonzero(visible)):
        kind, size = kinds.get(int(geom.type[0])), geom.size.tolist()
        mesh, colour = f"{kind} {geom.dataid[0]}", _colour(model, geom.rgba, geom.matid[0])
        if kind is None or colour[3] == 0:
            continue
        if kind == "plane" and floor is None and data.geom_xmat[geom.id, 8] > LEVEL:
            floor = float(data.geom_xpos[geom.id, 2])
            continue
        if kind == "plane":  # a wall or a slope
            kind, size = "box", [size[0] or ENDLESS, size[1] or ENDLESS, 1e-3]
        if kind in MESHES:
            if mesh not in meshes:
                points, faces = MESHES[kind](model, int(geom.dataid[0]))
                meshes[mesh] = {"points": packed(points), "faces": packed(faces, "<u4")}
            kind = "mesh"
        place = {"body": int(geom.bodyid[0]), "pose": [*geom.pos.tolist(), *geom.quat.tolist()]}
        looks = {"size": size, "colour": colour[:3].tolist(), "mesh": mesh}
        shapes.append({"kind": kind, **place, **looks})
    shown = (model.flex_group <= LAST_VISIBLE_GROUP) & (model.flex_rgba[:, 3] > 0)
    flexes = [_flex(model, int(flex)) for flex in np.flatnonzero(shown)]
    return {"shapes": shapes, "meshes": meshes, "flexes": flexes, "floor": floor}


def _flex(model: mujoco.MjModel, flex: int) -> dict[str, Any]:
    """A rope's segments, or the triangles of a surface. They index all the scene's vertices."""
    dim, first = int(model.flex_dim[flex]), model.flex_elemadr[flex]
    corners = model.flex_elem[model.flex_elemdataadr[flex] :][
        : (dim + 1) * model.flex_elemnum[flex]
    ]
    if dim == 3:
        corners = model.flex_shell[model.flex_shelldataadr[flex] :][: 3 * model.flex_shellnum[flex]]
    return {
        "segments" if dim == 1 else "faces": (model.flex_vertadr[flex] + corners).tolist(),
        "radius": float(model.flex_radius[flex]),
        "colour": _colour(model, model.flex_rgba[flex], model.flex_matid[first])[:3].tolist(),
    }


def _colour(model: mujoco.MjModel, own: Floats, material: int) -> Floats:
    """As in MuJoCo, a shape's own colour wins over its material's. A texture is averaged."""
    if material < 0:
        return own
    colour = np.array(model.mat_rgba[material] if (own == PLAIN).all() else own)
    if (texture := model.mat_texid[material, mujoco.mjtTextureRole.mjTEXROLE_RGB]) >= 0:
        shape = model.tex_height[texture] * model.tex_width[texture], model.tex_nchannel[texture]
        pixels = model.tex_data[model.tex_adr[texture] :][: shape[0] * shape[1]].reshape(shape)
        colour[:3] *= pixels[:: 1 + len(pixels) // 997, :3].mean(axis=0) / 255
    return colour


def _mesh(model: mujoco.MjModel, mesh: int) -> tuple[Floats, Floats]:
    points = model.mesh_vert[model.mesh_vertadr[mesh] :][: model.mesh_vertnum[mesh]]
    return points, model.mesh_face[model.mesh_faceadr[mesh] :][: model.mesh_facenum[mesh]]


def _height_field(model: mujoco.MjModel, field: int) -> tuple[Floats, Any]:
    """Its surface, thinned to `FINEST` points along a side. Rows run along y."""
    shape = int(model.hfield_nrow[field]), int(model.hfield_ncol[field])
    heights = model.hfield_data[model.hfield_adr[field] :][: shape[0] * shape[1]].reshape(shape)
    kept = (np.linspace(0, count - 1, min(count, FINEST)).round().astype(int) for count in shape)
    row, column = np.meshgrid(*kept, indexing="ij")
    unit = 2 * column / (shape[1] - 1) - 1, 2 * row / (shape[0] - 1) - 1, heights[row, column]
    corner, up = np.arange(row.size).reshape(row.shape)[:-1, :-1].reshape(-1, 1), row.shape[1]
    faces = corner + np.array([0, 1, up + 1, 0, up + 1, up])
    return np.stack(unit, axis=-1) * model.hfield_size[field, :3], faces


MESHES = {"mesh": _mesh, "hfield": _height_field}


class SceneView:
    """Gives the bodies' poses: ground truth in simulation, otherwise the robot's own estimate."""

    def __init__(self, robot: Robot, model: mujoco.MjModel, bus: Bus, *, simulated: bool) -> None:
        self._robot, self._model, self._data = robot, model, mujoco.MjData(model)
        self._addresses = {name: model.joint(name).qposadr[0] for name in robot.joints}
        self._data.qpos[list(self._addresses.values())] = robot.home
        self._base = model.body(robot.urdf.base)
        is_robots = model.body_rootid[model.geom_bodyid] == self._base.rootid
        self._geoms = np.flatnonzero(is_robots)
        self._scenes = bus.reader(topics.SCENE_STATE) if simulated else lambda: None
        self._states = (lambda: None) if simulated else bus.reader(topics.JOINT_STATES)
        self._estimates = (lambda: None) if simulated else bus.reader(topics.ODOMETRY)

    def view(self) -> dict[str, Any]:
        data = self._data
        self._listen(qpos := data.qpos.copy())
        if np.isfinite(qpos).all():
            data.qpos = qpos
        mujoco.mj_kinematics(self._model, data)
        mujoco.mj_flex(self._model, data)
        base, frames = data.body(self._base.id), self._robot.target_frames
        return {
            "bodies": packed(np.hstack([data.xpos, data.xquat])),
            "vertices": packed(data.flexvert_xpos),
            "base": base.xpos.tolist(),
            "ground": self._lowest() if self._robot.file.floating else 0.0,
            "heading": float(heading(base.xquat)),
            "parts": {part: self._place(frame).tolist() for part, frame in frames.items()},
        }

    def _lowest(self) -> float:
        """The height of the robot's lowest point, by its geoms' bounding boxes."""
        up, boxes = self._data.geom_xmat[self._geoms, 6:], self._model.geom_aabb[self._geoms]
        below = (up * boxes[:, :3] - np.abs(up) * boxes[:, 3:]).sum(axis=1)
        return float(min(self._data.geom_xpos[self._geoms, 2] + below, default=0.0))

    def _listen(self, qpos: Floats) -> None:
        if (scene := self._scenes()) and len(scene.qpos) == len(qpos):
            qpos[:] = scene.qpos
        if state := self._states():
            for name, angle in zip(state.names, state.position, strict=False):
                if name in self._addresses:
                    qpos[self._addresses[name]] = angle
        if (estimate := self._estimates()) and self._robot.file.floating:
            start = self._model.jnt_qposadr[self._base.jntadr[0]]
            qpos[start : start + 7] = *estimate.position, *estimate.orientation

    def _place(self, frame: str) -> Floats:
        is_body = mujoco.mj_name2id(self._model, mujoco.mjtObj.mjOBJ_BODY, frame) >= 0
        return (self._data.body if is_body else self._data.site)(frame).xpos
