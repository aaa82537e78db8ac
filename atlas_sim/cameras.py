"""The simulated cameras. They draw a copy of the scene, and so never hold up the plant."""

import math
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import mujoco
import numpy as np

from atlas_core.arrays import Floats, Mask, Pixels
from atlas_core.msgs import topics
from atlas_core.msgs.bus import Bus
from atlas_core.msgs.types import CameraInfo, Image
from atlas_core.robot import Robot
from atlas_sim.gl import new_gl_context
from atlas_sim.model import COLLISION_GROUP
from atlas_sim.scenes.mjcf import HEADLIGHT

NEAR = 0.02  # m; nothing nearer to a lens is drawn
SLICES, STACKS = 12, 6  # of round shapes: a software renderer's time goes into triangles
FLOOR_REACH = 100.0  # m from the origin; an endless floor takes most of a frame's time
UPLOADED = ("tex_data", "hfield_data", "mesh_vert")  # a change to these needs a new context
APPEARANCE = [
    name
    for name in dir(mujoco.MjModel)
    if name.startswith(("geom_", "site_", "mat_", "light_", "cam_", "flex_rgba", "flex_matid"))
    or name in ("body_pos", "body_quat")
]


class CameraRenderer:
    """Renders a model's cameras offscreen. A process shares one, since a context takes a second."""

    def __init__(self) -> None:
        self._window = new_gl_context()
        self._model: mujoco.MjModel | None = None
        self._context: Any = None

    def render(
        self, model: mujoco.MjModel, camera: str, size: tuple[int, int], qpos: Floats
    ) -> Pixels:
        self._window.make_current()
        if model is not self._model or self._has_new_assets(model):
            self._load(model)
        self._refresh(model)
        plain, data, view = self._plain, self._data, mujoco.MjvCamera()
        data.qpos = qpos
        mujoco.mj_kinematics(plain, data)
        mujoco.mj_comPos(plain, data)
        mujoco.mj_camlight(plain, data)
        mujoco.mj_flex(plain, data)
        view.type, view.fixedcamid = mujoco.mjtCamera.mjCAMERA_FIXED, plain.camera(camera).id
        in_view = self._in_view(view.fixedcamid, size[1] / size[0])
        plain.geom_group = np.where(in_view, model.geom_group, COLLISION_GROUP)
        everything = mujoco.mjtCatBit.mjCAT_ALL
        mujoco.mjv_updateScene(plain, data, mujoco.MjvOption(), None, view, everything, self._scene)
        if (self._context.offHeight, self._context.offWidth) != size:
            mujoco.mjr_resizeOffscreen(*size[::-1], self._context)
        frame, pixels = mujoco.MjrRect(0, 0, *size[::-1]), np.empty((*size, 3), np.uint8)
        mujoco.mjr_render(frame, self._scene, self._context)
        mujoco.mjr_readPixels(pixels, None, frame, self._context)
        return pixels[::-1].copy()

    def _in_view(self, camera: int, aspect: float) -> Mask:
        """Returns a mask of the planes, and of the geoms whose bounds reach into the frustum."""
        model, data = self._plain, self._data
        places = (data.geom_xpos - data.cam_xpos[camera]) @ data.cam_xmat[camera].reshape(3, 3)
        slopes = math.tan(math.radians(model.cam_fovy[camera]) / 2) * np.array([aspect, 1])
        outside = (np.abs(places[:, :2]) + slopes * places[:, 2:]) / np.hypot(1, slopes)
        # A user who enlarges a geom leaves its bounding radius as it was.
        radii = np.maximum(model.geom_rbound, np.linalg.norm(model.geom_size, axis=1))
        return (outside.max(axis=1) < radii) | (model.geom_rbound == 0)

    def _has_new_assets(self, model: mujoco.MjModel) -> bool:
        return not all(np.array_equal(getattr(model, n), getattr(self._plain, n)) for n in UPLOADED)

    def _refresh(self, model: mujoco.MjModel) -> None:
        """Takes over what a user may have changed in the model since the last image."""
        plain = self._plain
        for name in APPEARANCE:
            getattr(plain, name)[:] = getattr(model, name)
        for name in HEADLIGHT:
            setattr(plain.vis.headlight, name, getattr(model.vis.headlight, name))
        endless = (plain.geom_type == mujoco.mjtGeom.mjGEOM_PLANE) & (plain.geom_size[:, 0] == 0)
        plain.geom_size[endless] = FLOOR_REACH

    def _load(self, model: mujoco.MjModel) -> None:
        if self._context:
            self._context.free()
        plain = model.__copy__()
        plain.vis.map.znear = NEAR / model.stat.extent
        quality = plain.vis.quality
        quality.shadowsize = quality.offsamples = 0
        quality.numslices, quality.numstacks, quality.numquads = SLICES, STACKS, 1
        self._model, self._plain, self._data = model, plain, mujoco.MjData(plain)
        self._refresh(model)
        self._context = mujoco.MjrContext(plain, mujoco.mjtFontScale.mjFONTSCALE_50)
        mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, self._context)
        self._scene = mujoco.MjvScene(model, model.ngeom + model.nsite + model.nflex + 100)
        for flag in ("SHADOW", "REFLECTION", "HAZE"):
            self._scene.flags[getattr(mujoco.mjtRndFlag, f"mjRND_{flag}")] = False


camera_renderer = cache(CameraRenderer)


class CameraNode:
    """Publishes each camera's image and intrinsics. An image is rendered only once it is read."""

    def __init__(self, robot: Robot, model: mujoco.MjModel, bus: Bus) -> None:
        self._model, self._cameras = model, robot.file.cameras
        self._scenes = bus.reader(topics.SCENE_STATE)
        self._senders = {
            name: (bus.publisher(topics.camera(name)), bus.publisher(topics.camera_info(name)))
            for name in self._cameras
        }

    def step(self, is_wanted: Callable[[str], bool] = lambda _: True) -> bool:
        """Returns whether there was a new state of the scene."""
        if (scene := self._scenes()) is None or len(scene.qpos) != self._model.nq:
            return False
        for name in filter(is_wanted, self._cameras):
            camera, (send_image, send_info) = self._cameras[name], self._senders[name]
            rgb = cache(partial(self._render, name, scene.qpos))
            send_image(Image(scene.stamp, camera.frame, rgb))
            focal_length = camera.size[0] / 2 / math.tan(camera.vertical_fov / 2)
            send_info(CameraInfo(scene.stamp, camera.frame, *camera.size, focal_length))
        return True

    def _render(self, name: str, qpos: Floats) -> Pixels:
        return camera_renderer().render(self._model, name, self._cameras[name].size, qpos)
