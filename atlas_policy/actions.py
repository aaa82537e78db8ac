"""Turns a policy's output into joint targets, as its contract says."""

import math
from typing import Any

import array_api_compat.numpy

from atlas_core.arrays import Array
from atlas_policy.contract import Contract


class Actions:
    """Clips, scales and offsets a policy's output, in training and on the robot alike."""

    def __init__(
        self, contract: Contract, xp: Any = array_api_compat.numpy, device: Any = None
    ) -> None:
        def column(values: list[float]) -> Array:
            return xp.asarray(values, device=device)

        joints = contract.joints
        self._xp = xp
        self._limit = xp.asarray(contract.action_clip, dtype=xp.float32, device=device)
        self.defaults = column([joint.default for joint in joints])
        self._offsets = column([joint.default * (joint.target == "position") for joint in joints])
        self._scales = column([joint.scale for joint in joints])
        ranges = [joint.limits or (-math.inf, math.inf) for joint in joints]
        self._limits = [column(list(side)) for side in zip(*ranges, strict=True)]
        self._is_limited = any(joint.limits for joint in joints)

    def clipped(self, output: Array) -> Array:
        """Return the clipped action, which is also what the term `last_action` sees next."""
        return self._xp.minimum(self._xp.maximum(output, -self._limit), self._limit)

    def targets(self, action: Array) -> Array:
        """A position, or a velocity, for each joint."""
        targets = self._offsets + self._scales * action
        if self._is_limited:
            return self._xp.minimum(self._xp.maximum(targets, self._limits[0]), self._limits[1])
        return targets
