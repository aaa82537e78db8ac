"""Reads a scene's MJCF file, and attaches it to a robot's model under the file's own names."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import mujoco
import numpy as np

from atlas_core.errors import AtlasError, naming
from atlas_core.files import read_text
from atlas_core.robot.specs import FLOOR
from atlas_sim.scenes.backdrop import SKYBOX
from atlas_sim.scenes.terrain import GROUND_BIT

MAX_BYTES = 64 * 1024**2
# The motors and the control rate depend on the other options, so a scene cannot set them.
OPTIONS = ["cone", "impratio", "noslip_iterations", "noslip_tolerance", "ccd_iterations"]
OPTIONS += ["ccd_tolerance", "gravity", "wind", "density", "viscosity"]
HEADLIGHT = ("active", "ambient", "diffuse", "specular")
NAMED = {"body": "bodies", "joint": "joints", "geom": "geoms", "site": "sites", "camera": "cameras"}
ADVICE = "a scene is a world without a robot; give the robot with --robot"


def attach_scene(spec: mujoco.MjSpec, path: Path) -> list[mujoco.MjsGeom]:
    """Adds the scene in this file to a model that has the robot. Returns the scene's geoms."""
    scene = read_scene(path)
    geoms, displaced = list(scene.geoms), _make_way(spec, scene)
    with naming(path):
        _check_names(spec, scene)
    _rename_assets(spec, scene)
    _take_settings(spec, scene)
    _choose_integrator(spec, scene)
    for key in scene.keys:
        scene.delete(key)
    for shape in [*geoms, *scene.flexes]:
        if spec.pairs and (shape.contype or shape.conaffinity):
            shape.conaffinity |= GROUND_BIT
    with ignoring_attach_warnings():
        spec.attach(scene, frame=spec.worldbody.add_frame(), prefix="")
    for element in displaced:  # only now, or the pairs that name the floor would go with it
        spec.delete(element)
    return geoms


def read_scene(path: Path) -> mujoco.MjSpec:
    """Returns a scene that compiles by itself, and holds nothing that is driven."""
    text = read_text(path, MAX_BYTES)
    if "<mujoco" not in text or "<robot" in text.partition("<mujoco")[0]:
        raise AtlasError(f"{path}: not an MJCF file; {ADVICE}")
    # MuJoCo picks its reader by the suffix, and would take an included file of that name for this.
    name = f"{path.absolute()}.xml"
    try:
        scene = mujoco.MjSpec.from_file(name, include={name: text.encode()})
        if not scene.actuators:
            scene.compiler.fusestatic = scene.compiler.discardvisual = False
            _choose_integrator(scene, scene)
            _name_floor(scene, scene.compile())
    except ValueError as error:
        problem = " ".join(str(error).split())
        raise AtlasError(f"{path}: MuJoCo cannot compile this scene: {problem}") from None
    if scene.actuators:
        raise AtlasError(f"{path}: it has actuators, so it holds a robot of its own; {ADVICE}")
    return scene


@contextmanager
def ignoring_attach_warnings() -> Iterator[None]:
    """MuJoCo warns of an empty prefix and of unmerged options, and again at each compilation."""
    handler = mujoco.get_mju_user_warning()
    mujoco.set_mju_user_warning(lambda _: None)  # or it writes MUJOCO_LOG.TXT
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Attach")
            yield
    finally:
        mujoco.set_mju_user_warning(handler)


def _name_floor(scene: mujoco.MjSpec, model: mujoco.MjModel) -> None:
    """Takes a solid plane at z = 0 for the floor. One added there would overrule its friction."""
    mujoco.mj_kinematics(model, data := mujoco.MjData(model))
    fits = model.geom_type == mujoco.mjtGeom.mjGEOM_PLANE
    fits &= np.isclose(data.geom_xpos[:, 2], 0) & np.isclose(data.geom_xmat[:, 8], 1)
    fits &= (model.geom_contype | model.geom_conaffinity) & 1 > 0
    if fits.any() and not scene.geom(FLOOR):
        plane = next(geom for geom in scene.geoms if fits[geom.id])
        for pair in scene.pairs:
            names = pair.geomname1, pair.geomname2
            pair.geomname1, pair.geomname2 = (FLOOR if n == plane.name else n for n in names)
        plane.name = FLOOR


def _make_way(spec: mujoco.MjSpec, scene: mujoco.MjSpec) -> list[mujoco.MjsElement]:
    """Returns the floor, sky and lights of a robot's MJCF model that the scene replaces."""
    displaced = list(spec.lights) if scene.lights else []
    if scene.geom(FLOOR) and spec.geom(FLOOR):
        displaced.append(spec.geom(FLOOR))
    if any(texture.type == SKYBOX for texture in scene.textures):
        displaced += [texture for texture in spec.textures if texture.type == SKYBOX]
    for element in displaced:
        element.name = ""
    return displaced


def _check_names(spec: mujoco.MjSpec, scene: mujoco.MjSpec) -> None:
    for kind, plural in NAMED.items():
        taken = {each.name for each in getattr(spec, plural)} - {"", "world"}
        if shared := [each.name for each in getattr(scene, plural) if each.name in taken]:
            raise AtlasError(
                f"the robot has a {kind} '{shared[0]}' too. Rename the scene's, "
                f"or remove it if the scene holds a robot of its own"
            )


def _rename_assets(spec: mujoco.MjSpec, scene: mujoco.MjSpec) -> None:
    """Renames the robot's assets whose names the scene uses too, as many do `black` or `grid`."""

    def renamed(kind: str) -> dict[str, str]:
        taken, changes = {asset.name for asset in getattr(scene, kind)} - {""}, dict[str, str]()
        for asset in getattr(spec, kind):
            if asset.name in taken:
                asset.name = changes.setdefault(asset.name, f"robot/{asset.name}")
        return changes

    meshes, materials, textures = map(renamed, ("meshes", "materials", "textures"))
    for geom in spec.geoms:
        geom.meshname = meshes.get(geom.meshname, geom.meshname)
    for user in [*spec.geoms, *spec.sites, *spec.tendons]:
        user.material = materials.get(user.material, user.material)
    for material in spec.materials:
        material.textures = [textures.get(name, name) for name in material.textures]


def _choose_integrator(spec: mujoco.MjSpec, scene: mujoco.MjSpec) -> None:
    """`implicitfast` refuses elasticity and IPC contact, and `discrete` the dual NoSlip solver."""
    if any(flex.young > 0 or flex.ipc for flex in scene.flexes):
        spec.option.integrator = mujoco.mjtIntegrator.mjINT_DISCRETE
        spec.option.solver = mujoco.mjtSolver.mjSOL_NEWTON
        spec.option.enableflags |= int(mujoco.mjtEnableBit.mjENBL_PRIMALNOSLIP)


def _take_settings(spec: mujoco.MjSpec, scene: mujoco.MjSpec) -> None:
    defaults = mujoco.MjSpec()
    for name in OPTIONS:
        if not np.array_equal(value := getattr(scene.option, name), getattr(defaults.option, name)):
            setattr(spec.option, name, value)
    for name in HEADLIGHT if scene.lights else ():
        setattr(spec.visual.headlight, name, getattr(scene.visual.headlight, name))
    spec.memory = max(spec.memory, scene.memory)
