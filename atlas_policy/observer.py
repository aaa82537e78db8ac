"""Turns senses into a policy's input, as its contract says."""

from collections.abc import Sequence
from typing import Any

import array_api_compat.numpy
import numpy as np

from atlas_core.arrays import Array
from atlas_core.errors import AtlasError, unknown
from atlas_core.robot import Robot
from atlas_policy.contract import Contract, Observation
from atlas_policy.terms import TERMS, Binding, Senses


class Observer:
    def __init__(
        self,
        contract: Contract,
        robot: Robot,
        sensed_joints: Sequence[str],
        xp: Any = array_api_compat.numpy,
        device: Any = None,
    ) -> None:
        """`sensed_joints` names the columns of `Senses`, whose arrays belong to `xp`."""
        self._xp, self._device = xp, device
        self._terms = []
        for observation in contract.observations:
            if observation.term not in TERMS:
                raise AtlasError(unknown("observation term", observation.term, TERMS))
            joints = observation.joints or [n for n in contract.driven if n in sensed_joints]
            continuous = robot.continuous[robot.indices(joints)]
            binding = Binding(
                xp=xp,
                columns=xp.asarray([sensed_joints.index(name) for name in joints], device=device),
                defaults=self._floats([contract.defaults[name] for name in joints]),
                continuous=self._floats(continuous),
                period=observation.period,
                radius=observation.radius,
            )
            self._terms.append((TERMS[observation.term], binding))

        sizes = [len(sensed_joints)] * 2 + [3, 3, 3, 3, 1, len(contract.joints), 1, 3]
        blank = Senses(*(self._floats(np.zeros((1, size))) for size in sizes))
        self.term_widths = [term(blank, binding).shape[1] for term, binding in self._terms]
        sized = list(zip(contract.observations, self.term_widths, strict=True))
        self._offset = self._floats([x for o, width in sized for x in _spread(o, "offset", width)])
        self._scale = self._floats([x for o, width in sized for x in _spread(o, "scale", width)])
        bounds = [o.integral or 0.0 for o, width in sized for _ in range(width)]
        self._bounds = self._floats(bounds) if any(bounds) else None
        self._period = 1 / contract.rate
        self._sums: Array = 0.0

        # The past is kept as whole frames, newest first; one gather puts it in the policy's order.
        frame_width = sum(self.term_widths)
        starts = np.cumsum([0, *self.term_widths])
        order = [
            age * frame_width + int(start) + column
            for (observation, width), start in zip(sized, starts, strict=False)
            for age in reversed(range(observation.history))
            for column in range(width)
        ]
        self.width = len(order)
        self._order = xp.asarray(order, device=device)
        self._depth = max(observation.history for observation in contract.observations)
        self._past: Array = None

    def frame(self, senses: Senses) -> Array:
        """Every term's current value, without history. Sums are those of the last `observe`."""
        return self._scaled(self._values(senses))

    def observe(self, senses: Senses, fresh: Array) -> Array:
        """The next input. In rows where `fresh` is true, history is filled with this sample."""
        xp, values = self._xp, self._values(senses)
        if self._bounds is not None:
            sums = xp.where(fresh[:, None], 0.0, self._sums + self._period * values)
            self._sums = xp.minimum(xp.maximum(sums, -self._bounds), self._bounds)
        frame = self._scaled(values)
        filled = xp.concat([frame] * self._depth, axis=1)
        if self._past is None:
            self._past = filled
        shifted = xp.concat([frame, self._past[:, : -frame.shape[1]]], axis=1)
        self._past = xp.where(fresh[:, None], filled, shifted)
        return self._past[:, self._order]

    def _values(self, senses: Senses) -> Array:
        return self._xp.concat([term(senses, binding) for term, binding in self._terms], axis=1)

    def _scaled(self, values: Array) -> Array:
        if self._bounds is not None:
            values = self._xp.where(self._bounds > 0, self._sums, values)
        return self._xp.astype((values - self._offset) * self._scale, self._xp.float32)

    def _floats(self, values: Any) -> Array:
        return self._xp.asarray(np.asarray(values, dtype=np.float32), device=self._device)


def _spread(observation: Observation, field: str, width: int) -> list[float]:
    value: float | list[float] = getattr(observation, field)
    if not isinstance(value, list):
        return [value] * width
    if len(value) != width:
        raise AtlasError(
            f"'{observation.term}' has {width} values, but its {field} has {len(value)}"
        )
    return value
