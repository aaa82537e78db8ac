"""Reads the moments that criteria are measured on from the simulator."""

import math
from collections.abc import Iterable

import mujoco
import numpy as np

from atlas_sim.criteria import TrialSample
from atlas_sim.ground_truth import frame_pose, geoms_below
from atlas_sim.model import standing_height
from atlas_sim.plant import Plant
from atlas_sim.scenes import FLOOR


class SampleReader:
    def __init__(self, plant: Plant, links: Iterable[str]) -> None:
        self._plant, self._links, model, robot = plant, set(links), plant.model, plant.robot
        self._standing_height = standing_height(model, robot, robot.home)
        self._ours = geoms_below(model, robot, robot.urdf.base)
        self._owners = np.array([model.body(body).name for body in model.geom_bodyid], object)
        for limb in (*robot.file.feet, *robot.file.hands):
            self._owners[geoms_below(model, robot, limb)] = limb

    def read(self, time: float) -> TrialSample:
        plant, model, data = self._plant, self._plant.model, self._plant.data
        base, pairs = plant.true_odometry(), data.contact.geom
        on_floor = (pairs == model.geom(FLOOR).id).any(axis=1)
        contacts, sides = np.nonzero(self._ours[pairs] & on_floor[:, None])
        geoms, jacobian, slips = pairs[contacts, sides], np.empty((3, model.nv)), []
        for point, body in zip(data.contact.pos[contacts], model.geom_bodyid[geoms], strict=True):
            mujoco.mj_jac(model, data, jacobian, None, point, body)
            slips.append(math.hypot(*jacobian[:2] @ data.qvel))
        return TrialSample(
            time=time,
            position=base.position,
            speed=math.hypot(*base.linear_velocity),
            stature=base.position[2] / self._standing_height,
            orientation=base.orientation,
            link_orientations={n: frame_pose(model, data, n).orientation for n in self._links},
            on_floor=frozenset(self._owners[geoms]),
            slip=float(np.mean(slips)) if slips else 0.0,
        )
