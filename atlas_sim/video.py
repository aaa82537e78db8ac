"""Filming a plant with a camera that follows it."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import mujoco
import numpy as np

from atlas_core.errors import AtlasError, missing_extra
from atlas_core.files import replacing
from atlas_core.timing import Every
from atlas_sim.gl import new_gl_context
from atlas_sim.model import COLLISION_GROUP
from atlas_sim.plant import Plant
from atlas_sim.viewer import following_camera

WIDTH, HEIGHT, FRAME_RATE = 640, 480, 25
MAX_DECORATIONS = 1000  # shapes that are no geoms, such as sites and inertia boxes
CAMERA = "video"  # a scene's camera of this name films, since its walls may hide the robot
SUFFIXES = (".mp4", ".mkv", ".mov")

try:
    import av
except ModuleNotFoundError:
    raise missing_extra("video", "video") from None


class VideoWriter:
    """Renders a plant from a camera that follows the robot, and encodes the frames as H.264."""

    def __init__(self, container: Any) -> None:
        self._container = container
        self._stream = container.add_stream("libx264", rate=FRAME_RATE)
        codec = self._stream.codec_context
        codec.width, codec.height, codec.pix_fmt = WIDTH, HEIGHT, "yuv420p"
        self._due, self._camera = Every(1 / FRAME_RATE), mujoco.MjvCamera()
        self._options = mujoco.MjvOption()
        self._window, self._context = new_gl_context(), mujoco.MjrContext()
        self._model: mujoco.MjModel | None = None

    def watch(self, plant: Plant) -> None:
        """Takes a frame if one is due. Call it after every step."""
        if not self._due(plant.time):
            return
        self._window.make_current()  # the robot's cameras have a context of their own
        if self._model is not plant.model:
            self._load(plant)
        shown = self._options, None, self._camera, mujoco.mjtCatBit.mjCAT_ALL
        mujoco.mjv_updateScene(plant.model, plant.data, *shown, self._scene)
        area, pixels = mujoco.MjrRect(0, 0, WIDTH, HEIGHT), np.empty((HEIGHT, WIDTH, 3), np.uint8)
        mujoco.mjr_render(area, self._scene, self._context)
        mujoco.mjr_readPixels(pixels, None, area, self._context)
        frame = av.VideoFrame.from_ndarray(pixels[::-1].copy(), format="rgb24")
        self._container.mux(self._stream.encode(frame))

    def close(self) -> None:
        self._container.mux(self._stream.encode())
        self._window.make_current()
        self._context.free()
        self._window.free()

    def _load(self, plant: Plant) -> None:
        self._context.free()
        self._model, view = plant.model, plant.model.vis
        view.global_.offwidth, view.global_.offheight = WIDTH, HEIGHT
        view.quality.shadowsize = 1024  # shadows are most of a software renderer's time
        self._context = mujoco.MjrContext(plant.model, mujoco.mjtFontScale.mjFONTSCALE_50)
        mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, self._context)
        self._scene = mujoco.MjvScene(plant.model, plant.model.ngeom + MAX_DECORATIONS)
        following_camera(self._camera, plant)
        if (own := mujoco.mj_name2id(plant.model, mujoco.mjtObj.mjOBJ_CAMERA, CAMERA)) >= 0:
            self._camera.type, self._camera.fixedcamid = mujoco.mjtCamera.mjCAMERA_FIXED, own
        self._options.flags[mujoco.mjtVisFlag.mjVIS_INERTIA] = _lacks_shapes(plant)


def _lacks_shapes(plant: Plant) -> bool:
    """Whether most of the robot would be invisible, as when its mesh files are missing."""
    model = plant.model
    ours = model.body_rootid == model.body(plant.robot.urdf.base).id
    shown = (model.geom_group < COLLISION_GROUP) & (model.geom_rgba[:, 3] > 0)
    drawn = model.body_weldid[model.geom_bodyid[shown]]
    hidden = ours & ~np.isin(model.body_weldid, drawn)
    return bool(model.body_mass[hidden].sum() > model.body_mass[ours].sum() / 2)


@contextmanager
def open_video(path: Path) -> Iterator[VideoWriter]:
    """Yields a writer for a video file, which appears only once it is complete."""
    if path.suffix.lower() not in SUFFIXES:
        raise AtlasError(f"{path}: a video's name must end in {', '.join(SUFFIXES)}")
    with replacing(path) as scratch:
        scratch.touch()  # so that an unwritable folder shows before the first trial
        with (
            av.open(str(scratch.absolute()), "w") as container,
            closing(VideoWriter(container)) as writer,
        ):
            yield writer
