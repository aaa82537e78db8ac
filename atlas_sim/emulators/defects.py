"""What can be wrong with a joint after a repair, whatever protocol the robot speaks."""

import math
from dataclasses import replace

import numpy as np

from atlas_core.arrays import Floats
from atlas_core.errors import AtlasError
from atlas_core.msgs.types import POSITION, TORQUE, JointState
from atlas_sim.plant import Plant


class Defects:
    """Stands between the protocol and the plant. A joint reads sign * true angle + zero."""

    def __init__(self, plant: Plant) -> None:
        self._plant, count = plant, len(plant.robot.joints)
        self._signs, self._zeros, self._alive = np.ones(count), np.zeros(count), np.ones(count)
        self.orders = {
            "dead": self._kill,
            "reverse": self._reverse,
            "offset": self._offset,
            "stiff": self._stiffen,
        }

    def applied(self, setpoint: Floats) -> Floats:
        """A setpoint as the true joints get it."""
        true = setpoint.copy()
        true[POSITION] -= self._zeros
        true[: TORQUE + 1] *= self._signs
        true[TORQUE:] *= self._alive
        return true

    def sensed(self, state: JointState) -> JointState:
        """The true state as the drives report it."""
        signs = self._signs
        position, velocity = signs * state.position + self._zeros, signs * state.velocity
        return replace(state, position=position, velocity=velocity, torque=signs * state.torque)

    def _kill(self, words: list[str]) -> None:
        self._alive[self._parse(words, "dead JOINT")[0]] = 0

    def _reverse(self, words: list[str]) -> None:
        self._signs[self._parse(words, "reverse JOINT")[0]] *= -1

    def _offset(self, words: list[str]) -> None:
        joint, degrees = self._parse(words, "offset JOINT DEGREES")
        self._zeros[joint] = math.radians(degrees)

    def _stiffen(self, words: list[str]) -> None:
        joint, torque = self._parse(words, "stiff JOINT NEWTON_METRES")
        self._plant.set_friction(joint, self._plant.robot.friction[joint] + abs(torque))

    def _parse(self, words: list[str], form: str) -> tuple[int, float]:
        try:
            amount = float(words[1]) if words[1:] else 0.0
        except ValueError:
            amount = math.nan
        if len(words) != form.count(" ") or not math.isfinite(amount):
            raise AtlasError(f"the order is: {form}")
        return int(self._plant.robot.indices(words[:1])[0]), amount
