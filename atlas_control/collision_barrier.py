"""Keeps a gait from striking the pelvis with a thigh, or a hand with a leg.

A virtual spring and damper acts across each gap d, once it is about to close:
torque = Jᵀ · stiffness · max(margin - d - LOOKAHEAD · ḋ, 0), where J = dd/dq.
"""

import numpy as np

from atlas_control.whole_body.clearance import NEIGHBOURS, Clearance
from atlas_control.whole_body.obstacles import LIMB_APART
from atlas_core.arrays import Floats
from atlas_core.msgs.types import KP, POSITION, JointState
from atlas_core.robot import Robot
from atlas_core.timing import Every

PERIOD = 0.01  # s between two measurements of the gaps
MARGIN, LOOKAHEAD = 0.012, 0.06  # m and s
NEAR = 0.04  # m, beyond which a gap is not measured
STIFFNESS = 3.0  # times the joints' own, along the gap


class CollisionBarrier:
    """Shifts position targets, most at the softest joints.

    It does not keep the two legs apart, since they pass each other too closely and too fast.
    """

    def __init__(self, robot: Robot) -> None:
        self._clearance = clearance = Clearance(robot)
        legs = np.isin(robot.joints, robot.leg_joints)
        joints, of_legs = clearance.joints_between, clearance.moved_only_by(legs)
        clearance.watch_only(np.where(of_legs, joints <= NEIGHBOURS, joints >= LIMB_APART))
        self._margins = clearance.allowing_home(np.full(len(clearance.names), MARGIN))
        self._due = Every(PERIOD)
        self._shift: Floats = np.zeros(len(robot.joints))

    def apply(self, setpoint: Floats, state: JointState) -> None:
        """Shift the position targets of `setpoint` in place, to open the gaps that are closing."""
        if self._due(state.stamp):
            self._shift = self._target_shift(state, setpoint[KP])
        setpoint[POSITION] += self._shift

    def _target_shift(self, state: JointState, kp: Floats) -> Floats:
        gaps = self._clearance.near(state.position, NEAR)
        if not len(gaps.pairs):
            return np.zeros(len(kp))
        coming = gaps.distances + LOOKAHEAD * gaps.jacobian.dot(state.velocity)
        depths = np.maximum(self._margins[gaps.pairs] - coming, 0)
        yielding = gaps.jacobian * (kp >= 1) / np.maximum(kp, 1)  # rad for each N across a gap
        forces = STIFFNESS * depths / ((yielding * gaps.jacobian).sum(axis=1) + 1e-9)
        return np.asarray(forces.dot(yielding))
