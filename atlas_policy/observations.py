"""Builds a policy's input from its senses, as its contract says: terms, scaling and history.

Where each value comes from is worked out once, so that a step only gathers. The senses that terms
pick from, and the values that other terms compute, are laid side by side in a pool. A frame is a
gather from the pool, and the input is a gather from the latest frames.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields
from itertools import groupby
from operator import attrgetter
from typing import Any, cast

import array_api_compat.numpy
import numpy as np

from atlas_core.arrays import Array
from atlas_core.errors import AtlasError
from atlas_core.robot import Robot
from atlas_policy.contract import OF_REFERENCE, Contract, Observation
from atlas_policy.terms import TERMS, Binding, Picked, Reader, Senses, find_term, sense_widths

SHAPING = {"term", "joints", "period", "radius", "parameters", "standing"}  # what a term reads


@dataclass(frozen=True)
class Column:
    """One value of a frame."""

    source: int  # in the pool
    offset: float
    scale: float
    lowest: float  # once scaled
    highest: float
    observation: Observation


class ObservationBuilder:
    """Computes the observation of one robot, or of a batch of them in training."""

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
        self._readers: list[Reader] = []  # of the pool's parts, in order
        self.senses: set[str] = set()  # those that its terms are known to read
        self._parts: dict[str, range] = {}
        self._window = window = contract.reference_window
        widths = sense_widths(len(sensed_joints), len(contract.joints), contract.scan, len(window))
        self._blank = Senses(**{name: floats([0.0] * size)[None] for name, size in widths.items()})
        terms = []
        for observation in contract.observations:
            joints = observation.joints or [n for n in contract.driven if n in sensed_joints]
            binding = Binding(
                observation,
                xp,
                floats,
                columns=[sensed_joints.index(name) for name in joints],
                defaults=[contract.defaults[name] for name in joints],
                continuous=robot.continuous[robot.indices(joints)].tolist(),
            )
            terms.append(_shaped(observation, self._locate(binding)))
        self.term_widths = [len(columns) for columns in terms]
        self.columns = columns = [column for term in terms for column in term]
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
        order = [age * len(columns) + column for age, column in self.order()]
        self.width = len(order)
        self._order = xp.asarray(order, device=device)
        self._depth = max(each.delay + each.history for each in contract.observations)
        padded = floats([column.observation.padding == "first" for column in columns])
        self._padded = xp.astype(padded, xp.float32)
        self._past: Array = None

    def blank_senses(self, count: int) -> Senses:
        """Return senses of zeros for a batch of this size."""
        rows = {field.name: getattr(self._blank, field.name) for field in fields(Senses)}
        return Senses(**{name: self._xp.tile(row, (count, 1)) for name, row in rows.items()})

    def order(self) -> list[tuple[int, int]]:
        """For each value of the input, its age in steps and its column in a frame."""
        terms = np.repeat(range(len(self.term_widths)), self.term_widths).tolist()
        blocks = [c.observation.frame or term for c, term in zip(self.columns, terms, strict=True)]
        order = []
        for _, members in groupby(range(len(blocks)), blocks.__getitem__):
            indices = list(members)
            first = self.columns[indices[0]].observation
            ages = range(first.delay, first.delay + first.history)[
                :: 1 if first.newest_first else -1
            ]
            order += [(age, index) for age in ages for index in indices]
        return order

    def frame(self, senses: Senses) -> Array:
        """Every term's current value, without history. Sums are those of the last `observe`."""
        return self._scaled(self._values(senses))

    def observe(self, senses: Senses, reset: Array | bool) -> Array:
        """Return the next input. Where `reset` is true, the history is forgotten."""
        xp, values = self._xp, self._values(senses)
        if self._bounds is not None:
            sums = self._where(reset, 0.0 * self._bounds, self._sums + self._period * values)
            self._sums = xp.minimum(xp.maximum(sums, -self._bounds), self._bounds)
        frame = self._scaled(values)
        if self._depth == 1:
            return frame
        filled = None
        if reset is not False or self._past is None:
            filled = xp.concat([frame, *[frame * self._padded] * (self._depth - 1)], axis=-1)
        if self._past is None:
            self._past = filled
        else:
            shifted = xp.concat([frame, self._past[..., : -frame.shape[-1]]], axis=-1)
            self._past = self._where(reset, filled, shifted)
        return self._gather(self._past, self._order)

    def _locate(self, binding: Binding) -> list[tuple[int, float]]:
        """The place in the pool of each of a term's values, and what is subtracted from it."""
        observation = binding.observation
        term = find_term(observation.term)(binding)
        if isinstance(term, Picked) and not observation.standing:
            self.senses.add(term.sense)
            part = self._part(term.sense, attrgetter(term.sense))
            places = part if term.columns is None else [part[column] for column in term.columns]
            if term.sense.startswith(OF_REFERENCE):
                frames = [self._window.index(step) for step in observation.steps or [0]]
                places = np.reshape(part, (len(self._window), -1))[frames].ravel().tolist()
            return list(zip(places, term.offsets or [0.0] * len(places), strict=True))
        if isinstance(term, Picked):
            raise AtlasError(f"'standing' is for a clock, not for '{observation.term}'")
        if observation.standing:
            term = _unless_standing(term, binding, term(self._blank).shape[-1])
        if observation.term in TERMS:
            self.senses |= _senses_read_by(term, self._blank)
        key = observation.model_dump_json(include=SHAPING)
        return [(place, 0.0) for place in self._part(key, term)]

    def _part(self, key: str, reader: Reader) -> range:
        if key not in self._parts:
            start = sum(map(len, self._parts.values()))
            self._parts[key] = range(start, start + reader(self._blank).shape[-1])
            self._readers.append(reader)
        return self._parts[key]

    def _values(self, senses: Senses) -> Array:
        pool = self._xp.concat([read(senses) for read in self._readers], axis=-1)
        return self._gather(pool, self._sources) - self._offset

    def _scaled(self, values: Array) -> Array:
        xp = self._xp
        if self._bounds is not None:
            values = xp.where(self._bounds > 0, self._sums, values)
        values = values * self._scale
        if self._clip is not None:
            values = xp.minimum(xp.maximum(values, self._clip[0]), self._clip[1])
        return xp.astype(values, xp.float32)

    def _where(self, reset: Array | bool, if_reset: Array, otherwise: Array) -> Array:
        if isinstance(reset, bool):
            return if_reset if reset else otherwise
        return self._xp.where(reset[:, None], if_reset, otherwise)

    def _gather(self, values: Array, columns: Array) -> Array:
        """Indexing is the quicker for one robot, and `take` for a batch."""
        return values[columns] if values.ndim == 1 else self._xp.take(values, columns, axis=1)


def _senses_read_by(reader: Reader, blank: Senses) -> set[str]:
    """Find the senses that a term reads by running it, so that no table need list them."""
    names: set[str] = set()

    class Noting:
        def __getattr__(self, name: str) -> Array:
            names.add(name)
            return getattr(blank, name)

    reader(cast(Senses, Noting()))
    return names


def _unless_standing(reader: Reader, term: Binding, width: int) -> Reader:
    standing = term.observation.standing
    assert standing is not None
    value = term.floats(_spread(term.observation.term, "standing value", standing.value, width))
    xp, below = term.xp, standing.below

    def read(senses: Senses) -> Array:
        command = senses.velocity_command
        if command.ndim == 1:  # one robot, for which a branch is quicker
            return value if math.hypot(*command.tolist()) < below else reader(senses)
        stands = xp.sum(command * command, axis=-1, keepdims=True) < below**2
        return xp.where(stands, value, reader(senses))

    return read


def _shaped(observation: Observation, sources: list[tuple[int, float]]) -> list[Column]:
    if select := observation.select:
        if max(select) >= len(sources):
            raise AtlasError(
                f"'{observation.term}' has the values 0 to {len(sources) - 1}, "
                f"but it selects {max(select)}"
            )
        sources = [sources[index] for index in select]
    offsets = _spread(observation.term, "offset", observation.offset, len(sources))
    scales = _spread(observation.term, "scale", observation.scale, len(sources))
    columns = []
    for (source, default), offset, scale in zip(sources, offsets, scales, strict=True):
        factor = 1.0 if observation.scale_first else scale
        ends = [factor * end for end in observation.clip] if observation.clip else [-np.inf, np.inf]
        columns.append(Column(source, default + offset, scale, min(ends), max(ends), observation))
    return columns


def _spread(term: str, field: str, value: float | list[float], width: int) -> list[float]:
    if not isinstance(value, list):
        return [value] * width
    if len(value) != width:
        raise AtlasError(f"'{term}' has {width} values, but its {field} has {len(value)}")
    return value
