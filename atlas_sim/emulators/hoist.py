"""A hoist that holds the base upright, or lets it go."""

import math

import mujoco
import numpy as np

from atlas_core.rotations import heading
from atlas_sim.plant import SUPPORT, Plant

CLEARANCE = 0.15  # m between the soles and the floor, when raised in the home pose
SPEED, TURN_SPEED = 0.3, 1.0  # m/s and rad/s


class Hoist:
    """Moves the weld that supports a floating base, starting raised. A fixed base ignores it."""

    def __init__(self, plant: Plant) -> None:
        self._plant, self._base = plant, plant.data.body(plant.robot.urdf.base)
        self._standing_height = self._goal = float(self._base.xpos[2])
        self.moving = False
        if plant.robot.file.floating:
            free = plant.model.jnt_qposadr[plant.model.body_jntadr[self._base.id]]
            plant.data.qpos[free + 2] += CLEARANCE
            mujoco.mj_forward(plant.model, plant.data)
            self.lift()

    def lift(self) -> None:
        self._move_to(self._standing_height + CLEARANCE)

    def lower(self) -> None:
        """Lowers the robot until its feet are on the floor, and still steadies it."""
        self._move_to(self._standing_height)

    def release(self) -> None:
        self._plant.release()
        self.moving = False

    def step(self) -> None:
        if not self.moving:
            return
        period, turn = self._plant.robot.period, np.empty(3)
        rise = self._goal - self._position[2]
        self._position[2] += min(max(rise, -SPEED * period), SPEED * period)
        mujoco.mju_subQuat(turn, self._upright, self._orientation)
        angle = float(np.linalg.norm(turn))
        mujoco.mju_quatIntegrate(
            self._orientation, turn, min(1, TURN_SPEED * period / (angle + 1e-9))
        )
        self.moving = abs(rise) + angle > 1e-6
        # A weld is given the anchor in the world, and the world's rotation as the base sees it.
        weld = self._plant.model.equality(SUPPORT).data
        weld[:3], weld[3:6], weld[6:10] = self._position, 0, self._orientation * [1, -1, -1, -1]

    def _move_to(self, height: float) -> None:
        plant = self._plant
        if not plant.robot.file.floating:
            return
        self._position, self._orientation = self._base.xpos.copy(), self._base.xquat.copy()
        half = float(heading(self._orientation)) / 2
        self._upright = np.array([math.cos(half), 0, 0, math.sin(half)])
        self._goal, self.moving = height, True
        plant.data.eq_active[plant.model.equality(SUPPORT).id] = plant.supported = True
        self.step()
