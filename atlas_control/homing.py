"""Decides when the posture moves unasked: after a policy, before parking, and to shed heat."""

from collections.abc import Mapping

import numpy as np

from atlas_control.arbiter import Arbiter
from atlas_control.faults import WHOLE_BODY
from atlas_control.posture import Posture
from atlas_control.supervisor import Supervisor
from atlas_core.arrays import Floats
from atlas_core.behavior import Entry
from atlas_core.msgs.types import Mode
from atlas_core.robot import Robot

# K below a winding's limit at which the robot is unloaded. A gait gets the first chance to ease
# the joints that it drives, by rising and slowing down.
UNLOAD_AT, UNLOAD_GAIT_AT = 18.0, 6.0
# `balance` takes no targets, so a limb that stayed too hot for any start could never be moved.
UNLOAD_IN_BALANCE_AT = Entry().heat_margin


class Homing:
    """Brings the joints that hold their posture to a safe pose, on a robot that balances."""

    def __init__(self, robot: Robot, posture: Posture, supervisor: Supervisor) -> None:
        self._robot, self._posture, self._supervisor = robot, posture, supervisor
        self._by_policy, self._by_posture = np.zeros((2, len(robot.joints)), bool)
        self._owners: Mapping[str, str] | None = None  # as `follow` last saw them, like `_mode`
        self._mode = ""
        self.stepping = False  # a policy has the legs
        self.too_hot = ""  # names the hot winding, for as long as the robot must be unloaded

    def follow(self, arbiter: Arbiter) -> None:
        """Bring home what a policy has let go of, and keep the rest clear of legs that may step."""
        robot, posture, supervisor = self._robot, self._posture, self._supervisor
        if arbiter.owners is self._owners and supervisor.mode == self._mode:
            return
        self._owners, self._mode = arbiter.owners, supervisor.mode
        by_posture = ~np.isin(range(len(robot.joints)), arbiter.claimed)
        by_policy = ~by_posture
        for group in (group for group, source in arbiter.owners.items() if source == WHOLE_BODY):
            by_policy[robot.groups[group]] = False
        stepping = bool(by_policy[robot.indices(robot.leg_joints)].any())
        if supervisor.balancing:
            posture.return_home(by_posture & self._by_policy)
            if supervisor.mode == Mode.PARK:  # the way down begins at home
                posture.return_home(by_posture & robot.limbs)
            elif stepping and (not self.stepping or (by_posture > self._by_posture).any()):
                posture.retreat(by_posture & robot.limbs)
        self._by_policy, self._by_posture, self.stepping = by_policy, by_posture, stepping

    def check_heat(self, temperatures: Floats) -> None:
        """Set `too_hot`. A behavior that is not at a safe point has a margin of its own."""
        robot, supervisor = self._robot, self._supervisor
        spare = robot.max_temperature - temperatures
        unload_at = UNLOAD_IN_BALANCE_AT if supervisor.mode == Mode.BALANCE else UNLOAD_AT
        spare -= np.where(self._by_policy, UNLOAD_GAIT_AT, unload_at)
        joint, self.too_hot = np.where(robot.limbs, spare, np.inf).argmin(), ""
        if spare[joint] < 0 and supervisor.balancing and not supervisor.committed:
            self.too_hot = f"{robot.joints[joint]} is too hot, at {temperatures[joint]:.0f} °C"

    def unload_if_hot(self) -> None:
        if self.too_hot:
            self._posture.return_home(self._by_posture & self._robot.limbs)
