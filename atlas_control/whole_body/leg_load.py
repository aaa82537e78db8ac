"""Keeps a standing robot from sinking to where a leg's drive could no longer bear it.

The QP's torque limits look only at the present tick, and it could meet them by letting the body
drop. So the base's height has a velocity damper, whose distance is the torque that is to spare.
"""

import numpy as np

from atlas_control.kernels import IndexVector, Vector, kernel
from atlas_control.whole_body.constraints import velocity_damper
from atlas_control.whole_body.dynamics import BASE, Dynamics
from atlas_control.whole_body.footsteps import LegGeometry
from atlas_control.whole_body.problem import Qp
from atlas_core.arrays import Floats
from atlas_core.robot import Robot

SLOWING_LOAD, MAX_LOAD = 0.6, 0.75  # of peak torque: it sinks more slowly, and then rises
TRAVEL = 0.3  # m of height that are taken to change a load by the whole peak torque
LOAD_TIME = 0.1  # s over which torques are averaged


class LegLoadLimit:
    """Watches hips and knees. An ankle's torque depends on the lean, and not on the height."""

    def __init__(self, robot: Robot, dynamics: Dynamics, legs: LegGeometry) -> None:
        self._base, self._load = dynamics.frames[BASE], 0.0
        self._joints = np.setdiff1d(np.concatenate(legs.joints), np.concatenate(legs.ankles))
        self._joints = self._joints[~robot.passive[dynamics.columns[self._joints]]]
        self._peak = robot.peak_torque[dynamics.columns[self._joints]]

    def observe(self, torque: Floats, elapsed: float) -> None:
        """Take the torques (N·m) that the QP has chosen for its joints."""
        load = _largest_load(torque, self._joints, self._peak)
        self._load += (load - self._load) * elapsed / LOAD_TIME

    def add(self, qp: Qp, highest: float) -> None:
        """The base never has to rise above `highest` (m)."""
        if self._load > SLOWING_LOAD:
            base = self._base
            room = max(TRAVEL * (MAX_LOAD - self._load), base.position[2] - highest)
            velocity_damper(qp, base.jacobian[2:3], np.array([room]), base.velocity[2:3])


@kernel
def _largest_load(torque: Vector, joints: IndexVector, peak: Vector) -> float:
    largest = 0.0
    for i, joint in enumerate(joints):
        largest = max(largest, abs(torque[joint]) / peak[i])
    return largest
