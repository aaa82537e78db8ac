"""Counterfactual episodes: a demonstration's start without its thing, and its end without success.

The robot does not touch the thing in either, so its motion needs no new simulation. And since only
the images differ from the demonstration's, only they can tell a model how the task stands.
"""

import math

import mujoco
import numpy as np

from atlas_core.arrays import Floats, Mask
from atlas_core.msgs.topics import FRAME_RATE
from atlas_learn.lbm.demonstration import Trajectory
from atlas_policy.lbm.contract import UNKNOWN, TaskVerdict
from atlas_sim.appearance import first_hit, surface_below
from atlas_sim.ground_truth import subtree_geoms
from atlas_sim.plant import Plant
from atlas_sim.scenes.placement import loose_things

STOP_SHORT = 0.5, 1.2  # s before the demonstration's first contact, at least and as a rule
NOTICING = 0.4  # s from the first sight of the thing's empty place, before it stops
CLEAR = 0.3  # s after the thing is let go, when the fingers are clear of it
ASTRAY = 0.5  # m either way from its place, within which a thing is dropped instead
HIDDEN = -50.0  # m, the height of a thing that is not to be drawn
LEAST_ANGLE = 0.075  # rad that a visible thing spans
FIELD = 0.9  # the share of the field of view that it is within
LENS = 0.05  # m from a camera, within which its own housing lies


class Counterfactuals:
    """Makes the counterfactuals of demonstrations, with a plant of their scene as scratch."""

    def __init__(self, plant: Plant, cameras: list[str], rng: np.random.Generator) -> None:
        self._plant, self._cameras, self._rng = plant, cameras, rng
        self._loose = loose_things(plant.model, plant.robot)

    def absent(self, taken: Trajectory, thing: str, elsewhere: Plant | None) -> Trajectory | None:
        """The start, with the thing hidden or in another scene. It is absent once it would show."""
        address = self._loose.get(thing)
        if address is None or taken.first_contact is None:
            return None
        if taken.verdicts[0] == TaskVerdict.FAILED:
            return None  # without its thing, a retry's start would look just like a success's end
        latest, usual = (max(taken.first_contact - round(s * FRAME_RATE), 0) for s in STOP_SHORT)
        replay = taken.part(slice(latest))
        for frame, scene in enumerate(replay.scenes):
            if self._shows(scene, thing):
                replay.verdicts[frame] = TaskVerdict.ABSENT
            if elsewhere:
                replay.scenes[frame] = moved = elsewhere.data.qpos.copy()
                moved[robot_positions(elsewhere)] = scene[robot_positions(self._plant)]
            else:
                replay.scenes[frame] = hidden(scene, [address])
        if TaskVerdict.ABSENT not in replay.verdicts:
            return None
        noticed = replay.verdicts.index(TaskVerdict.ABSENT) + round(NOTICING * FRAME_RATE)
        return replay.part(slice(max(usual, noticed)))

    def failed(self, taken: Trajectory, thing: str) -> Trajectory | None:
        """The end, with the thing where it began or dropped elsewhere, wherever that would show."""
        address = self._loose.get(thing)
        undone = np.flatnonzero(np.array(taken.verdicts) != TaskVerdict.DONE)
        if address is None or not len(undone):
            return None
        replay = taken.part(slice(undone[-1] + round(CLEAR * FRAME_RATE), None))
        pose = self._dropped(taken.scenes[-1], thing, address) if self._rng.random() < 0.5 else None
        for frame, scene in enumerate(replay.scenes):
            replay.scenes[frame] = moved = scene.copy()
            moved[address:][:7] = taken.scenes[0][address:][:7] if pose is None else pose
            shows = self._shows(scene, thing) or self._shows(moved, thing)
            replay.verdicts[frame] = TaskVerdict.FAILED if shows else UNKNOWN
        return replay if TaskVerdict.FAILED in replay.verdicts else None

    def _dropped(self, scene: Floats, thing: str, address: int) -> Floats | None:
        """A pose near the thing's, if that is on another body than the one that bears it."""
        plant, pose = self._plant, scene[address:][:7].copy()
        set_scene(plant, scene)
        body, aside = plant.model.body(thing).id, (*self._rng.uniform(-ASTRAY, ASTRAY, 2), 0.3)
        (below, support), (there, other) = (
            surface_below(plant, pose[:3] + shift, body) for shift in ((0, 0, 0), aside)
        )
        roots = plant.model.body_rootid[plant.model.geom_bodyid[[support, other]]]
        if other < 0 or roots[1] in (roots[0], plant.model.body(plant.robot.urdf.base).rootid):
            return None
        pose[:3] += there - below
        return pose

    def _shows(self, scene: Floats, thing: str) -> bool:
        set_scene(self._plant, scene)
        return any(place_in_image(self._plant, name, thing) is not None for name in self._cameras)


def place_in_image(plant: Plant, camera: str, thing: str) -> Floats | None:
    """A body's centre in a camera's middle square, in shares of its side down and to the right.

    There is none unless one of the body's geoms is in clear view, and large enough.
    """
    model, data, view = plant.model, plant.data, plant.data.camera(camera)
    if mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_BODY, thing) < 0:
        return None
    slope = math.tan(math.radians(model.camera(camera).fovy[0]) / 2)
    right, up, behind = (data.body(thing).xipos - view.xpos) @ view.xmat.reshape(3, 3)
    if max(abs(right), abs(up)) >= -FIELD * slope * behind:
        return None
    geoms = subtree_geoms(model, thing)
    for geom in np.flatnonzero(geoms):
        way = data.geom_xpos[geom] - view.xpos
        way /= (distance := math.hypot(*way))
        hit = first_hit(plant, view.xpos + LENS * way, way)[1]
        if hit >= 0 and geoms[hit] and 2 * model.geom_rbound[geom] > LEAST_ANGLE * distance:
            return 0.5 + np.array([up, -right]) / (2 * slope * behind)
    return None


def robot_positions(plant: Plant) -> Mask:
    """A mask of the entries of `qpos` that are the robot's."""
    model = plant.model
    ours = model.body_rootid[model.jnt_bodyid] == model.body(plant.robot.urdf.base).rootid
    return np.repeat(ours, np.diff(model.jnt_qposadr, append=model.nq))


def hidden(scene: Floats, addresses: list[int]) -> Floats:
    """The scene without the loose things at these addresses."""
    scene = scene.copy()
    scene[[address + 2 for address in addresses]] = HIDDEN
    return scene


def set_scene(plant: Plant, scene: Floats) -> None:
    """Poses a plant that is only drawn, and never stepped."""
    plant.data.qpos = scene
    for stage in (mujoco.mj_kinematics, mujoco.mj_comPos, mujoco.mj_camlight):
        stage(plant.model, plant.data)
