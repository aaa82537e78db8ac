"""Turns a policy's output into joint targets, as its contract says."""

from typing import Any

import array_api_compat.numpy

from atlas_core.arrays import Array
from atlas_policy.contract import Contract


class Actions:
    def __init__(self, contract: Contract, xp: Any = array_api_compat.numpy) -> None:
        self._xp = xp
        self._limit = xp.asarray(contract.action_clip, dtype=xp.float32)
        self.defaults = xp.asarray([joint.default for joint in contract.joints])
        self._scales = xp.asarray([joint.scale for joint in contract.joints])

    def clipped(self, output: Array) -> Array:
        """The action, which is also what the term `last_action` sees next."""
        return self._xp.minimum(self._xp.maximum(output, -self._limit), self._limit)

    def targets(self, action: Array) -> Array:
        return self.defaults + self._scales * action
