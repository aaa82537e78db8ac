"""Visual domain randomization (Tobin et al., 2017): light, textures, colours, clutter, cameras.

It changes only what is drawn. `random` is for training data, and `unseen` for judging: they share
no pattern and no shape of clutter.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, TypeAlias

import mujoco
import numpy as np
from transforms3d.euler import euler2quat
from transforms3d.quaternions import axangle2quat, qmult

from atlas_core.arrays import Floats
from atlas_sim.model import COLLISION_GROUP
from atlas_sim.plant import Plant
from atlas_sim.scenes import FLOOR
from atlas_sim.scenes.mjcf import HEADLIGHT

Appearance: TypeAlias = Literal["usual", "random", "unseen"]
Pattern: TypeAlias = Callable[[Floats, Floats, np.random.Generator], Floats]  # x and y are 0 to 1

TEXTURES, TEXTURE_SIZE, DARKEST = 12, 64, 0.5  # the last is the share of its colour that is left
REPEATS = (1.0, 6.0)  # of a texture, in a metre
CLUTTER, CLUTTER_SIZES = 12, (0.012, 0.045)  # pieces at most, and their half sizes in m
SPOTS, SPREAD = 400, 0.45  # places tried for clutter, and their deviation (m) from a loose thing
CLEARANCE = 0.06  # m between clutter and a loose thing's bounds
OTHER_COLOUR = 0.35  # the least distance in RGB from clutter to a loose thing, which prompts name
TINT, THING_TINT = 0.35, 0.12  # the most of a random colour that is mixed into furniture and things
PREFIX = "atlas_appearance_"
_SHAPES = mujoco.mjtGeom


def _checks(x: Floats, y: Floats, rng: np.random.Generator) -> Floats:
    across, along = rng.integers(1, 4, 2)
    return (np.floor(2 * across * x) + np.floor(2 * along * y)) % 2


def _blotches(x: Floats, y: Floats, rng: np.random.Generator) -> Floats:
    waves = zip(rng.integers(-4, 5, (8, 2)), rng.random(8), strict=True)
    return np.sum([np.sin(math.tau * (a * x + b * y + phase)) for (a, b), phase in waves], axis=0)


def _mosaic(x: Floats, y: Floats, rng: np.random.Generator) -> Floats:
    cells = int(rng.integers(3, 17))
    return rng.random((cells, cells))[(cells * x).astype(int), (cells * y).astype(int)]


def _stripes(x: Floats, y: Floats, rng: np.random.Generator) -> Floats:
    return np.floor(2 * (rng.integers(1, 4) * x + rng.integers(-2, 3) * y)) % 2


def _dots(x: Floats, y: Floats, rng: np.random.Generator) -> Floats:
    count = rng.integers(1, 4)
    return 1.0 * (np.hypot(count * x % 1 - 0.5, count * y % 1 - 0.5) > rng.uniform(0.2, 0.4))


def _rings(x: Floats, y: Floats, rng: np.random.Generator) -> Floats:
    return np.sin(rng.uniform(15, 40) * np.hypot(x - 0.5, y - 0.5))


@dataclass(frozen=True)
class AppearanceRanges:
    """What the looks of one appearance are drawn from."""

    patterns: tuple[Pattern, ...]
    shapes: tuple[mujoco.mjtGeom, ...]  # of the clutter
    pieces: tuple[int, int]  # of clutter, at least and at most
    light: tuple[float, float]  # times the scene's own
    turn_degrees: tuple[float, float]  # of each camera, about a random axis
    shift: tuple[float, float]  # m, of each camera in a random direction
    usual: float  # the chance of the scene's own look


VARIATIONS = {
    "random": AppearanceRanges(
        patterns=(_checks, _blotches, _mosaic),
        shapes=(_SHAPES.mjGEOM_BOX, _SHAPES.mjGEOM_SPHERE, _SHAPES.mjGEOM_CYLINDER),
        pieces=(0, CLUTTER),
        light=(0.3, 1.8),
        turn_degrees=(0.0, 4.0),
        shift=(0.0, 0.03),
        usual=0.15,
    ),
    "unseen": AppearanceRanges(
        patterns=(_stripes, _dots, _rings),
        shapes=(_SHAPES.mjGEOM_CAPSULE, _SHAPES.mjGEOM_ELLIPSOID),
        pieces=(6, 6),
        light=(0.4, 1.6),
        turn_degrees=(3.0, 3.0),
        shift=(0.02, 0.02),
        usual=0.0,
    ),
}
CHANGED = ["geom_rgba", "geom_matid", "geom_group", "cam_pos", "cam_quat", "light_dir"]
CHANGED += [f"light_{kind}" for kind in HEADLIGHT[1:]]


class AppearanceRandomizer:
    """Draws one look after another for a plant, whose model must have had `add_assets`."""

    def __init__(self, appearance: Appearance, rng: np.random.Generator) -> None:
        self._variation, self._rng = VARIATIONS.get(appearance), rng
        self._model: mujoco.MjModel | None = None
        self._own: list[tuple[np.ndarray, np.ndarray]] = []  # the model's arrays, and their copies

    def add_assets(self, spec: mujoco.MjSpec) -> None:
        """Adds textures, and hidden geoms for the clutter, which nothing collides with."""
        if not self._variation:
            return
        x, y = np.mgrid[:TEXTURE_SIZE, :TEXTURE_SIZE] / TEXTURE_SIZE
        patterns = self._variation.patterns
        for i in range(TEXTURES):
            values = patterns[i % len(patterns)](x, y, self._rng)
            darkest = self._rng.uniform(DARKEST, 0.9)
            grey = 255 * np.interp(values, (values.min(), values.max()), (darkest, 1))
            texture = spec.add_texture(name=f"{PREFIX}{i}", type=mujoco.mjtTexture.mjTEXTURE_2D)
            texture.width, texture.height, texture.nchannel = TEXTURE_SIZE, TEXTURE_SIZE, 3
            texture.data = np.repeat(grey.astype(np.uint8), 3).tobytes()
            material = spec.add_material(name=texture.name, texuniform=True)
            material.textures[mujoco.mjtTextureRole.mjTEXROLE_RGB] = texture.name
        for i in range(CLUTTER):
            # MuJoCo would ignore later moves of a geom that is compiled in its body's frame.
            piece = spec.worldbody.add_geom(name=f"{PREFIX}{i}", pos=[0, 0, -1], quat=[1, 0, 0, 1])
            piece.size, piece.group = [CLUTTER_SIZES[0]] * 3, COLLISION_GROUP
            piece.contype = piece.conaffinity = 0

    def draw(self, plant: Plant) -> None:
        """Gives the plant's model a new look, with the clutter clear of where its things are."""
        if not (variation := self._variation):
            return
        model, rng = plant.model, self._rng
        if model is not self._model:
            self._survey(plant)
        self.restore()
        if rng.random() < variation.usual:
            return
        self._light(model, rng.uniform(*variation.light))
        self._paint(model)
        self._litter(plant, variation)
        for camera in range(model.ncam):
            axis, way = (v / np.linalg.norm(v) for v in rng.standard_normal((2, 3)))
            turn = axangle2quat(axis, math.radians(rng.uniform(*variation.turn_degrees)))
            model.cam_quat[camera] = qmult(model.cam_quat[camera], turn)
            model.cam_pos[camera] += rng.uniform(*variation.shift) * way

    def restore(self) -> None:
        """Gives the model its own look again."""
        for array, own in self._own:
            array[:] = own

    def _survey(self, plant: Plant) -> None:
        self._model = model = plant.model
        arrays = [getattr(model, name) for name in CHANGED]
        arrays += [getattr(model.vis.headlight, kind) for kind in HEADLIGHT[1:]]
        self._own = [(array, array.copy()) for array in arrays]
        self._materials = np.array([model.material(f"{PREFIX}{i}").id for i in range(TEXTURES)])
        self._clutter = [model.geom(f"{PREFIX}{i}").id for i in range(CLUTTER)]
        roots = model.body_rootid[model.geom_bodyid]
        scene = roots != model.body(plant.robot.urdf.base).rootid
        is_free = np.isin(roots, model.jnt_bodyid[model.jnt_type == mujoco.mjtJoint.mjJNT_FREE])
        self._loose, self._furniture = scene & is_free, scene & ~is_free
        fixed = self._furniture & (model.body_weldid[model.geom_bodyid] == 0)
        centres = plant.data.geom_xpos[self._loose] if self._loose.any() else np.ones((1, 3))
        aside = self._rng.normal(0, (SPREAD, SPREAD, 0), (SPOTS, 3))
        above = self._rng.choice(centres, SPOTS) + aside
        hits = [surface_below(plant, np.add(point, (0, 0, 0.3))) for point in above]
        self._spots = np.array([point for point, geom in hits if geom >= 0 and fixed[geom]])

    def _light(self, model: mujoco.MjModel, brightness: float) -> None:
        colour = brightness * self._rng.uniform(0.9, 1.1, 3)
        for kind in HEADLIGHT[1:]:
            getattr(model, f"light_{kind}")[:] *= colour
            getattr(model.vis.headlight, kind)[:] *= colour
        model.light_dir[:, :2] += self._rng.uniform(-0.5, 0.5, (model.nlight, 2))

    def _paint(self, model: mujoco.MjModel) -> None:
        """Each body keeps most of its colour, since prompts may name that. The floor keeps none."""
        rng, bodies, furniture = self._rng, model.geom_bodyid, self._furniture
        colours, dressed = model.geom_rgba, model.geom_matid >= 0
        colours[dressed & furniture] = model.mat_rgba[model.geom_matid[dressed & furniture]]
        most = TINT * furniture + THING_TINT * (self._loose & ~dressed)
        share = (most * rng.random(model.nbody)[bodies])[:, None]
        colours[:, :3] += share * (rng.random((model.nbody, 3))[bodies] - colours[:, :3])
        colours[model.geom(FLOOR).id, :3] = rng.uniform(0.2, 0.8) + rng.uniform(-0.2, 0.2, 3)
        model.geom_matid[furniture] = rng.choice(self._materials, model.nbody)[bodies[furniture]]
        model.mat_texrepeat[self._materials] = rng.uniform(*REPEATS, (TEXTURES, 1))

    def _litter(self, plant: Plant, variation: AppearanceRanges) -> None:
        model, rng, loose, spots = plant.model, self._rng, self._loose, self._spots.reshape(-1, 3)
        gaps = np.linalg.norm(spots[:, None] - plant.data.geom_xpos[loose], axis=2)
        spots = rng.permutation(spots[(gaps > model.geom_rbound[loose] + CLEARANCE).all(axis=1)])
        colours = rng.random((8 * CLUTTER, 3))
        unlike = np.linalg.norm(colours[:, None] - model.geom_rgba[loose, :3], axis=2)
        colours = colours[(unlike > OTHER_COLOUR).all(axis=1)]
        pieces = self._clutter[: rng.integers(*variation.pieces, endpoint=True)]
        for piece, spot, colour in zip(pieces, spots, colours, strict=False):
            size = model.geom_size[piece] = rng.uniform(*CLUTTER_SIZES, 3)
            model.geom_type[piece] = variation.shapes[rng.integers(len(variation.shapes))]
            model.geom_pos[piece] = np.add(spot, (0, 0, size[0]))
            model.geom_quat[piece] = euler2quat(0, math.pi / 2, rng.uniform(0, math.tau))
            model.geom_rgba[piece], model.geom_matid[piece] = (*colour, 1), -1
            model.geom_group[piece] = 0


def surface_below(plant: Plant, point: Floats, ignored: int = -1) -> tuple[Floats, int]:
    """Returns the first drawn surface under a point, and its geom. `ignored` is a body."""
    distance, geom = first_hit(plant, point, np.array([0.0, 0.0, -1.0]), ignored)
    return point - (0, 0, distance), geom


def first_hit(plant: Plant, start: Floats, way: Floats, ignored: int = -1) -> tuple[float, int]:
    """Casts a ray among the geoms that are drawn. Returns its length and the geom, or -1 twice."""
    drawn = (np.arange(mujoco.mjNGROUP) < COLLISION_GROUP).astype(np.uint8)
    geom = np.array([-1], np.int32)
    distance = mujoco.mj_ray(plant.model, plant.data, start, way, drawn, True, ignored, geom)
    return distance, int(geom[0])
