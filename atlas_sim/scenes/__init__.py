"""The worlds that a robot can be put in. Each is an MJCF file, except for terrain and loads."""

from pathlib import Path

import mujoco

from atlas_core.errors import AtlasError, unknown
from atlas_core.robot import Robot
from atlas_core.robot.specs import FLOOR
from atlas_sim.loads import LOADS, read_load
from atlas_sim.loads.placed import PlacedLoad
from atlas_sim.scenes.backdrop import flat
from atlas_sim.scenes.mjcf import attach_scene
from atlas_sim.scenes.terrain import Staircase, add_rough, add_stairs

__all__ = ["FLOOR", "SCENES", "add_scene", "flat"]

FOLDER = Path(__file__).parent
LOAD_SCENES = tuple(name for name in LOADS if not (FOLDER / f"{name}.xml").exists())
GENERATED = ("flat", "rough", "stairs", *LOAD_SCENES)
SCENES = (*GENERATED, "workshop", *sorted(file.stem for file in FOLDER.glob("*.xml")))


def add_scene(spec: mujoco.MjSpec, robot: Robot, scene: str, seed: int) -> list[mujoco.MjsGeom]:
    """Adds a scene, by name or file, to a robot's model. Returns the geoms that its file has."""
    geoms = [] if scene in GENERATED else attach_scene(spec, _file_of(scene, robot))
    flat(spec)
    if scene == "rough":
        add_rough(spec, robot, seed)
    elif scene == "stairs":
        add_stairs(spec, Staircase())
    elif scene in LOAD_SCENES:
        PlacedLoad.average(read_load(scene)).build(spec)
    return geoms


def _file_of(scene: str, robot: Robot) -> Path:
    if scene == "workshop":
        scene = "workshop_aisle" if robot.file.floating else "workshop_bench"
    if scene in SCENES:
        return FOLDER / f"{scene}.xml"
    path = Path(scene).expanduser()
    if not (path.suffix or path.is_file()):
        raise AtlasError(unknown("scene", scene, [*SCENES, "FILE.xml"]))
    return path
