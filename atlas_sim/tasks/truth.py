"""What judges and scripts read from the simulator about a scene's loose things."""

import numpy as np

from atlas_core.arrays import Floats, Mask
from atlas_core.rotations import heading
from atlas_sim.ground_truth import GroundTruth
from atlas_sim.plant import Plant
from atlas_sim.scenes.furniture import Cuboid

LIFTED = 0.04  # m above where it lay
RESTING_SPEED = 0.03  # m/s


class Truth:
    def __init__(self, plant: Plant) -> None:
        self.plant, self.witness = plant, GroundTruth(plant)
        self._hands = np.any(self.witness.hands, axis=0)
        self._first_heights = plant.data.xpos[:, 2].copy()

    def position(self, thing: str) -> Floats:
        return self.plant.data.body(thing).xpos.copy()

    def axes(self, thing: str) -> Floats:
        """Its x, y and z, a row each."""
        return self.plant.data.body(thing).xmat.reshape(3, 3).T.copy()

    def opening(self, joint: str) -> float:
        return float(self.plant.data.joint(joint).qpos[0])

    def rise(self, thing: str) -> float:
        body = self.plant.data.body(thing)
        return float(body.xpos[2] - self._first_heights[body.id])

    def heading(self) -> Floats:
        """The robot's x, y and yaw."""
        base = self.plant.data.body(self.plant.robot.urdf.base)
        return np.array([*base.xpos[:2], heading(base.xquat)])

    def is_touched(self, thing: str) -> bool:
        return self.witness.touches(self._hands, self._shapes(thing))

    def is_lifted(self, thing: str) -> bool:
        return self.rise(thing) > LIFTED and self.is_touched(thing)

    def rests_in(self, thing: str, place: Cuboid) -> bool:
        """Its middle is inside, it is still, and no part of the robot touches it."""
        still = np.linalg.norm(self.plant.data.joint(thing).qvel[:3]) < RESTING_SPEED
        inside = still and place.holds(self.position(thing))
        return bool(inside and not self.witness.touches(self.witness.ours, self._shapes(thing)))

    def _shapes(self, thing: str) -> Mask:
        return self.plant.model.geom_bodyid == self.plant.model.body(thing).id
