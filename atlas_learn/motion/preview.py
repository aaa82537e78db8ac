"""A small video of a motion, with the links that are on the floor marked."""

from pathlib import Path

import mujoco
import numpy as np

from atlas_core.arrays import Floats
from atlas_core.errors import missing_extra
from atlas_core.files import replacing
from atlas_data.motion import Motion
from atlas_learn.motion.geometry import Z, from_quaternions
from atlas_learn.motion.kinematic_model import KinematicModel
from atlas_learn.motion.signals import smoothed

WIDTH, HEIGHT, FRAME_RATE = 400, 304, 25
COMMENT = "A preview by atlas retarget"
GREEN, AMBER, GREY = np.array([[0.2, 0.9, 0.3, 1], [0.9, 0.6, 0.1, 1], [0.8, 0.8, 0.8, 1]], "f")

try:
    import av
except ModuleNotFoundError:
    raise missing_extra("video", "video") from None


def render_preview(motion: Motion, kinematics: KinematicModel, path: Path, seconds: float) -> None:
    """Write a video of a motion's first `seconds`."""
    model, shown = kinematics.model, mujoco.MjvOption()
    model.vis.quality.offsamples = 0
    shown.geomgroup[3] = kinematics.solid.sum() > model.ngeom / 2  # there is little else to see
    kinematics.set_qpos(kinematics.home)
    size = max(kinematics.data.geom_xpos[:, 2].max(), 1.0)
    camera = mujoco.MjvCamera()
    camera.distance, camera.azimuth, camera.elevation = 2.1 * size, 135, -12
    focus = smoothed(motion.base_position * [1, 1, 0], 0.4, motion.rate) + 0.6 * size * Z
    configurations = kinematics.configurations(motion)
    times = np.arange(0, min(seconds, motion.duration) + 1e-6, 1 / FRAME_RATE)
    with (
        replacing(path) as scratch,
        av.open(str(scratch.absolute()), "w") as container,
        mujoco.Renderer(model, HEIGHT, WIDTH) as renderer,
    ):
        container.metadata["comment"] = COMMENT
        stream = container.add_stream("libx264", FRAME_RATE, {"preset": "veryfast"})
        codec = stream.codec_context
        codec.width, codec.height, codec.pix_fmt = WIDTH, HEIGHT, "yuv420p"
        for i in np.round(times * motion.rate).astype(int):
            kinematics.set_qpos(configurations[i])
            mujoco.mj_camlight(model, kinematics.data)
            camera.lookat[:] = focus[i]
            renderer.update_scene(kinematics.data, camera, shown)
            scene = renderer.scene
            for costly in (mujoco.mjtRndFlag.mjRND_SHADOW, mujoco.mjtRndFlag.mjRND_REFLECTION):
                scene.flags[costly] = 0
            for link in (link for link, down in motion.contacts.items() if down[i]):
                under = kinematics.data.xpos[kinematics.body(link)] * [1, 1, 0]
                _mark(scene, [0.09 * size, 0.09 * size, 0.002], np.r_[under, 1, 0, 0, 0], GREEN)
            if model.ngeom < model.nbody:  # its meshes are missing
                _draw_bones(scene, kinematics)
            if motion.object_pose is not None:
                _mark(scene, [0.06 * size] * 3, motion.object_pose[i], AMBER)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(renderer.render(), "rgb24")))
        container.mux(stream.encode())


def is_preview(path: Path) -> bool:
    """Whether `render_preview` wrote this video, so that it may be overwritten."""
    try:
        with av.open(str(path.absolute())) as container:
            return container.metadata.get("comment") == COMMENT
    except (av.FFmpegError, ValueError):
        return False


def _draw_bones(scene: mujoco.MjvScene, kinematics: KinematicModel) -> None:
    at = kinematics.data.xpos
    for body, parent in enumerate(kinematics.model.body_parentid):
        if parent:
            _mark(scene, [0.0] * 3, np.r_[at[body], 1, 0, 0, 0], GREY)
            bone, capsule = scene.geoms[scene.ngeom - 1], mujoco.mjtGeom.mjGEOM_CAPSULE
            mujoco.mjv_connector(bone, capsule, 0.025, at[parent], at[body])


def _mark(scene: mujoco.MjvScene, half_sizes: list[float], pose: Floats, colour: Floats) -> None:
    box, axes = mujoco.mjtGeom.mjGEOM_BOX, from_quaternions(pose[3:]).ravel()
    mujoco.mjv_initGeom(scene.geoms[scene.ngeom], box, np.array(half_sizes), pose[:3], axes, colour)
    scene.ngeom += 1
