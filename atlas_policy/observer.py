"""Turns senses into a policy's input, as its contract says."""

from collections.abc import Sequence
from typing import Any

import array_api_compat.numpy
import numpy as np

from atlas_core.arrays import Array
from atlas_core.robot import Robot
from atlas_policy.contract import Contract
from atlas_policy.layout import Layout
from atlas_policy.terms import Senses


class Observer:
    """Senses may have a batch axis or none. A stage that no term asks for is skipped."""

    def __init__(
        self,
        contract: Contract,
        robot: Robot,
        sensed_joints: Sequence[str],
        xp: Any = array_api_compat.numpy,
        device: Any = None,
    ) -> None:
        """`sensed_joints` names the columns of `Senses`, whose arrays belong to `xp`."""
        # Constants have the type of the senses, since mixing types is slow.
        dtype = np.float64 if xp is array_api_compat.numpy else np.float32

        def floats(values: Sequence[float]) -> Array:
            return xp.asarray(np.array(values, dtype), device=device)

        self._xp, self._period = xp, 1 / contract.rate
        self.layout = layout = Layout(contract, robot, sensed_joints, xp, floats)
        self.term_widths, columns = layout.term_widths, layout.columns
        self._readers = layout.readers
        self._sources = xp.asarray([column.source for column in columns], device=device)
        self._offset = floats([column.offset for column in columns])
        self._scale = floats([column.scale for column in columns])
        self._clip = None
        if any(observation.clip for observation in contract.observations):
            self._clip = floats([c.lowest for c in columns]), floats([c.highest for c in columns])
        bounds = [column.observation.integral or 0.0 for column in columns]
        self._bounds = floats(bounds) if any(bounds) else None
        self._sums: Array = 0.0

        # The past is kept as whole frames, newest first; one gather puts it in the policy's order.
        order = [age * len(columns) + column for age, column in layout.order()]
        self.width = len(order)
        self._order = xp.asarray(order, device=device)
        self._depth = max(observation.history for observation in contract.observations)
        padded = floats([column.observation.padding == "first" for column in columns])
        self._padded = xp.astype(padded, xp.float32)
        self._past: Array = None

    def frame(self, senses: Senses) -> Array:
        """Every term's current value, without history. Sums are those of the last `observe`."""
        return self._scaled(self._values(senses))

    def observe(self, senses: Senses, fresh: Array | bool) -> Array:
        """The next input. Where `fresh` is true, the past is forgotten."""
        xp, values = self._xp, self._values(senses)
        if self._bounds is not None:
            sums = self._where(fresh, 0.0 * self._bounds, self._sums + self._period * values)
            self._sums = xp.minimum(xp.maximum(sums, -self._bounds), self._bounds)
        frame = self._scaled(values)
        if self._depth == 1:
            return frame
        filled = None
        if fresh is not False or self._past is None:
            filled = xp.concat([frame, *[frame * self._padded] * (self._depth - 1)], axis=-1)
        if self._past is None:
            self._past = filled
        else:
            shifted = xp.concat([frame, self._past[..., : -frame.shape[-1]]], axis=-1)
            self._past = self._where(fresh, filled, shifted)
        return self._gathered(self._past, self._order)

    def _values(self, senses: Senses) -> Array:
        pool = self._xp.concat([read(senses) for read in self._readers], axis=-1)
        return self._gathered(pool, self._sources) - self._offset

    def _scaled(self, values: Array) -> Array:
        xp = self._xp
        if self._bounds is not None:
            values = xp.where(self._bounds > 0, self._sums, values)
        values = values * self._scale
        if self._clip is not None:
            values = xp.minimum(xp.maximum(values, self._clip[0]), self._clip[1])
        return xp.astype(values, xp.float32)

    def _where(self, fresh: Array | bool, anew: Array, otherwise: Array) -> Array:
        if isinstance(fresh, bool):
            return anew if fresh else otherwise
        return self._xp.where(fresh[:, None], anew, otherwise)

    def _gathered(self, values: Array, columns: Array) -> Array:
        """Each way is the quicker one for its case."""
        return values[columns] if values.ndim == 1 else self._xp.take(values, columns, axis=1)
