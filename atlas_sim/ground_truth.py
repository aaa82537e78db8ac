"""What the judges of whole-body control read from the simulator."""

import math
from typing import NamedTuple

import mujoco
import numpy as np

from atlas_core.arrays import Floats, Mask
from atlas_core.robot import Robot
from atlas_sim.model import lowest_point
from atlas_sim.plant import Plant
from atlas_sim.scenes import FLOOR


class Pose(NamedTuple):
    position: Floats  # m
    orientation: Floats

    def errors(self, other: "Pose") -> tuple[float, float]:
        """The distance (m) and the angle (rad) between the two."""
        alike = min(abs(float(self.orientation @ other.orientation)), 1.0)
        return math.dist(self.position, other.position), 2 * math.acos(alike)


def frame_pose(model: mujoco.MjModel, data: mujoco.MjData, frame: str) -> Pose:
    """Of a link, or of a site of an MJCF model."""
    if mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_BODY, frame) >= 0:
        return Pose(data.body(frame).xpos.copy(), data.body(frame).xquat.copy())
    orientation = np.empty(4)
    mujoco.mju_mat2Quat(orientation, data.site(frame).xmat)
    return Pose(data.site(frame).xpos.copy(), orientation)


def geoms_below(model: mujoco.MjModel, robot: Robot, link: str) -> Mask:
    """The shapes of a link, and of all that it carries."""
    urdf = robot.urdf
    links = [other for other in urdf.links if link in (other, *urdf.links_above(other))]
    ids = [mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_BODY, name) for name in links]
    return np.isin(model.geom_bodyid, ids)


class GroundTruth:
    def __init__(self, plant: Plant) -> None:
        robot, model = plant.robot, plant.model
        self._robot, self._model, self._data = robot, model, plant.data
        self._floor = np.arange(model.ngeom) == model.geom(FLOOR).id
        self.ours = geoms_below(model, robot, robot.urdf.base)
        self.hands = [geoms_below(model, robot, link) for link in robot.file.hands]
        self._feet = [geoms_below(model, robot, link) for link in robot.file.feet]
        limbs = np.any([self._floor, *self.hands, *self._feet], axis=0)
        self._collides = np.outer(self.ours, self.ours)
        for hand in self.hands:  # fingers are meant to meet
            self._collides &= ~np.outer(hand, hand)
        self._grounding = self.ours & ~limbs & robot.file.floating
        falls = np.outer(self._floor, self._grounding)
        self._mishaps = self._collides | falls | falls.T

    def pose(self, part: str) -> Pose:
        return frame_pose(self._model, self._data, self._robot.target_frames[part])

    def mishap(self) -> str | None:
        """A self-collision, or the floor touched by anything but a hand or a foot."""
        pairs = self._data.contact.geom
        if not (wrong := self._mishaps[pairs[:, 0], pairs[:, 1]]).any():
            return None
        pair = pairs[wrong.argmax()]
        links = [self._model.body(body).name for body in self._model.geom_bodyid[pair]]
        if self._collides[*pair]:
            return f"self-collision of {links[0]} and {links[1]}"
        return f"fell on its {links[self.ours[pair].argmax()]}"

    def has_fallen(self) -> bool:
        return self.touches(self._floor, self._grounding)

    def touches(self, these: Mask, those: Mask) -> bool:
        pairs = self._data.contact.geom
        return bool((these[pairs] & those[pairs[:, ::-1]]).any())

    def is_on_floor(self, foot: str) -> bool:
        return self.touches(self._feet[self._foot_index(foot)], self._floor)

    def lowest_point(self, foot: str) -> float:
        link = self._robot.file.feet[self._foot_index(foot)]
        return lowest_point(self._data, self._robot, link)

    def speed(self) -> float:
        """Of the centre of mass."""
        mujoco.mj_subtreeVel(self._model, self._data)
        return math.hypot(*self._data.body(self._robot.urdf.base).subtree_linvel)

    def _foot_index(self, foot: str) -> int:
        frame = self._robot.target_frames[foot]
        links = [frame, *self._robot.urdf.links_above(frame)]
        return next(i for i, link in enumerate(self._robot.file.feet) if link in links)
