"""The robot and its world, for a page to draw: shapes once, and then the bodies' poses."""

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
SHAPES = ("sphere", "capsule", "ellipsoid", "cylinder", "box", "mesh")


def packed(values: Any, kind: str = "<f4") -> str:
    """Encode an array as base64, for a typed array in the browser."""
    return base64.b64encode(np.asarray(values, kind).tobytes()).decode()


def shapes_of(model: mujoco.MjModel) -> dict[str, Any]:
    """Return the shapes to draw. A body that has no visible one shows its collision shapes."""
    kinds = {int(getattr(mujoco.mjtGeom, f"mjGEOM_{name.upper()}")): name for name in SHAPES}
    visible = model.geom_group <= LAST_VISIBLE_GROUP
    welds = model.body_weldid[model.geom_bodyid]
    visible |= ~np.isin(welds, welds[visible])
    shapes, meshes = [], {}
    for geom in map(model.geom, np.flatnonzero(visible)):
        colour = geom.rgba if geom.matid[0] < 0 else model.mat_rgba[geom.matid[0]]
        if (kind := kinds.get(int(geom.type[0]))) is None or colour[3] == 0:
            continue
        mesh = int(geom.dataid[0])
        place = {"body": int(geom.bodyid[0]), "pose": [*geom.pos.tolist(), *geom.quat.tolist()]}
        looks = {"size": geom.size.tolist(), "colour": colour[:3].tolist(), "mesh": mesh}
        shapes.append({"kind": kind, **place, **looks})
        if kind == "mesh" and mesh not in meshes:
            points = model.mesh_vert[model.mesh_vertadr[mesh] :][: model.mesh_vertnum[mesh]]
            faces = model.mesh_face[model.mesh_faceadr[mesh] :][: model.mesh_facenum[mesh]]
            meshes[mesh] = {"points": packed(points), "faces": packed(faces, "<u4")}
    return {"shapes": shapes, "meshes": meshes}


class SceneView:
    """Gives the bodies' poses: ground truth in simulation, otherwise the robot's own estimate."""

    def __init__(self, robot: Robot, model: mujoco.MjModel, bus: Bus, *, simulated: bool) -> None:
        self._robot, self._model, self._data = robot, model, mujoco.MjData(model)
        self._addresses = {name: model.joint(name).qposadr[0] for name in robot.joints}
        self._data.qpos[list(self._addresses.values())] = robot.home
        self._base = model.body(robot.urdf.base)
        self._scenes = bus.reader(topics.SCENE_STATE) if simulated else lambda: None
        self._states = (lambda: None) if simulated else bus.reader(topics.JOINT_STATES)
        self._estimates = (lambda: None) if simulated else bus.reader(topics.ODOMETRY)

    def view(self) -> dict[str, Any]:
        data = self._data
        self._listen(qpos := data.qpos.copy())
        if np.isfinite(qpos).all():
            data.qpos = qpos
        mujoco.mj_kinematics(self._model, data)
        base, frames = data.body(self._base.id), self._robot.target_frames
        return {
            "bodies": packed(np.hstack([data.xpos, data.xquat])),
            "base": base.xpos.tolist(),
            "heading": float(heading(base.xquat)),
            "parts": {part: self._place(frame).tolist() for part, frame in frames.items()},
        }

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
