"""Where each value of a policy's input comes from, worked out once so that a step only gathers.

The senses that terms pick from, and the values that other terms compute, are laid side by side in
a pool. A frame is a gather from the pool, and the input is a gather from the latest frames.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby
from operator import attrgetter
from typing import Any, cast

import numpy as np

from atlas_core.arrays import Array
from atlas_core.errors import AtlasError
from atlas_core.robot import Robot
from atlas_policy.contract import Contract, Observation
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


class Layout:
    def __init__(
        self,
        contract: Contract,
        robot: Robot,
        sensed_joints: Sequence[str],
        xp: Any,
        floats: Callable[[Sequence[float]], Array],
    ) -> None:
        self.readers: list[Reader] = []  # of the pool's parts, in order
        self.senses: set[str] = set()  # those that its terms are known to read
        self._parts: dict[str, range] = {}
        widths = sense_widths(len(sensed_joints), len(contract.joints))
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
            terms.append(_shaped(observation, self._sources(binding)))
        self.term_widths = [len(columns) for columns in terms]
        self.columns = [column for columns in terms for column in columns]

    def order(self) -> list[tuple[int, int]]:
        """For each value of the input, its age in steps and its column in a frame."""
        terms = np.repeat(range(len(self.term_widths)), self.term_widths).tolist()
        blocks = [c.observation.frame or term for c, term in zip(self.columns, terms, strict=True)]
        order = []
        for _, members in groupby(range(len(blocks)), blocks.__getitem__):
            indices = list(members)
            first = self.columns[indices[0]].observation
            ages = range(first.history)[:: 1 if first.newest_first else -1]
            order += [(age, index) for age in ages for index in indices]
        return order

    def _sources(self, binding: Binding) -> list[tuple[int, float]]:
        """The place in the pool of each of a term's values, and what is subtracted from it."""
        observation = binding.observation
        term = find_term(observation.term)(binding)
        if isinstance(term, Picked) and not observation.standing:
            self.senses.add(term.sense)
            part = self._part(term.sense, attrgetter(term.sense))
            places = part if term.columns is None else [part[column] for column in term.columns]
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
            self.readers.append(reader)
        return self._parts[key]


def _senses_read_by(reader: Reader, blank: Senses) -> set[str]:
    """Found by trying it, so that a new term need be listed nowhere else."""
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
