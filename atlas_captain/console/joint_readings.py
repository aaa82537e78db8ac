"""The newest reading of any joint, for a page to plot."""

import math
from collections.abc import Sequence

import numpy as np

from atlas_core.msgs import topics
from atlas_core.msgs.bus import Bus
from atlas_core.msgs.joint_order import arranged, arranged_state


class JointReadings:
    """Subscribes to the joint states and the temperatures, and keeps the newest of each."""

    def __init__(self, joints: Sequence[str], bus: Bus) -> None:
        self._joints, self._states = tuple(joints), bus.reader(topics.JOINT_STATES)
        self._temperatures = bus.reader(topics.TEMPERATURES)
        self._values, self._stamp = np.full((4, len(joints)), math.nan), math.nan

    def listen(self) -> None:
        if heard := self._states():
            state, self._stamp = arranged_state(heard, self._joints), heard.stamp
            self._values[:3] = state.position, state.velocity, state.torque
        if reading := self._temperatures():
            self._values[3] = arranged(reading.values, reading.names, self._joints)

    def view(self, joint: str) -> dict[str, object] | None:
        """Return the plant time, and the joint's angle, speed, torque and temperature if known."""
        if joint not in self._joints or not math.isfinite(self._stamp):
            return None
        values = self._values[:, self._joints.index(joint)].tolist()
        known = [round(value, 4) if math.isfinite(value) else None for value in values]
        return {"name": joint, "time": self._stamp, "values": known}
