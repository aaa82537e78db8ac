"""The success criteria in a recipe's `judge`: measures of a trial, and their allowed ranges."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Annotated, NamedTuple, Self

import numpy as np
from pydantic import AfterValidator, NonNegativeFloat, PositiveFloat, model_validator

from atlas_core.arrays import Floats
from atlas_core.errors import unknown
from atlas_core.files import Record
from atlas_core.rotations import in_heading_frame, pitch_of, quaternion_yaw, tilt_of

UPRIGHT, UPSIDE_DOWN = math.radians(20), math.radians(135)  # of the base's tilt
TALL = 0.85  # of standing height
AT_REST = 0.3  # m/s


@dataclass(frozen=True)
class TrialSample:
    """The ground truth at one time. A trial's samples are evenly spaced, from its start."""

    time: float  # s
    position: Floats  # m, of the base
    speed: float  # m/s, of the base
    relative_height: float  # the base's height, as a share of its height at home
    orientation: Floats  # of the base
    link_orientations: Mapping[str, Floats]  # of the links that the criteria name
    on_floor: frozenset[str]  # links; a finger counts as its hand
    slip: float  # m/s, the mean over what is on the floor

    @property
    def tilt(self) -> float:
        return float(tilt_of(self.orientation))


Samples = Sequence[TrialSample]
Links = frozenset[str]


def _period(samples: Samples) -> float:
    return samples[1].time - samples[0].time


def _longest(samples: Samples, holds: Callable[[TrialSample], bool]) -> Samples:
    runs = [list(run) for held, run in groupby(samples, holds) if held]
    return max(runs, key=len, default=[])


def _flight(samples: Samples) -> Samples:
    return _longest(samples, lambda sample: not sample.on_floor)


def _travel(samples: Samples) -> Floats:
    first, last = samples[0], samples[-1]
    return in_heading_frame(
        last.position - first.position, np.asarray(quaternion_yaw(first.orientation))
    )


def _turns(samples: Samples, links: Links) -> Floats:
    """Returns the yaw to the left since the first sample, in degrees by sample and link."""
    if not samples:
        return np.zeros((1, len(links)))
    rows = np.array([[sample.link_orientations[n] for n in sorted(links)] for sample in samples])
    headings = np.unwrap(quaternion_yaw(rows), axis=0)
    return np.degrees(headings - headings[0])


def _turn_to_landing(samples: Samples, links: Links) -> Floats:
    if not (flight := _flight(samples)):
        return np.full(len(links), math.nan)
    return _turns([sample for sample in samples if sample.time <= flight[-1].time], links)[-1]


def _flip(samples: Samples) -> float:
    """Returns the backward rotation in degrees, by the angle of gravity about the y axis."""
    if not samples:
        return 0.0
    pitch = np.unwrap(pitch_of(np.array([sample.orientation for sample in samples])))
    return math.degrees(pitch[0] - pitch[-1])


def _time_inverted_on(samples: Samples, links: Links) -> float:
    run = _longest(samples, lambda s: frozenset() < s.on_floor <= links and s.tilt > UPSIDE_DOWN)
    return run[-1].time - run[0].time if run else 0.0


def _time_to_stand(samples: Samples, links: Links) -> float:
    def stands(s: TrialSample) -> bool:
        return s.on_floor <= links and s.tilt < UPRIGHT and s.relative_height > TALL

    if not stands(samples[-1]) or samples[-1].speed > AT_REST:
        return math.inf
    return max((s.time + _period(samples) for s in samples if not stands(s)), default=0.0)


class Measure(NamedTuple):
    """A figure that can be computed from a trial's samples, and its unit."""

    unit: str
    of: Callable[[Samples, Links], float | Floats]  # one figure, or one for each link
    takes_links: bool = False
    is_handed: bool = False  # it changes sign in a mirror


MEASURES: dict[str, Measure] = {
    "forward": Measure("m", lambda ss, _: _travel(ss)[0]),
    "leftward": Measure("m", lambda ss, _: _travel(ss)[1], is_handed=True),
    "distance": Measure("m", lambda ss, _: math.hypot(*_travel(ss)[:2])),
    "speed": Measure("m/s", lambda ss, _: max(s.speed for s in ss)),
    "slip": Measure("m", lambda ss, _: _period(ss) * sum(s.slip for s in ss)),
    "swivel": Measure("°", lambda ss, links: np.abs(_turns(ss, links)).max(axis=0), True),
    "turn_to_landing": Measure("°", _turn_to_landing, True, is_handed=True),
    "turn_in_flight": Measure("°", lambda ss, links: _turns(_flight(ss), links)[-1], True, True),
    "flip": Measure("°", lambda ss, _: _flip(ss)),
    "flip_in_flight": Measure("°", lambda ss, _: _flip(_flight(ss))),
    "time_off": Measure(
        "s", lambda ss, links: _period(ss) * sum(not links <= s.on_floor for s in ss), True
    ),
    "time_on_others": Measure(
        "s", lambda ss, links: _period(ss) * sum(not s.on_floor <= links for s in ss), True
    ),
    "time_inverted_on": Measure("s", _time_inverted_on, True),
    "time_to_stand": Measure("s", _time_to_stand, True),
}


class Criterion(Record):
    """The range that a measure must be in, over a part of the trial or all of it."""

    min: float | None = None
    max: float | None = None
    since: NonNegativeFloat = 0.0  # s from the behavior's start
    until: PositiveFloat | None = None
    links: list[str] = []

    @model_validator(mode="after")
    def _can_be_met_and_missed(self) -> Self:
        if self.min is None and self.max is None:
            raise ValueError("give a min, a max or both")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("min is above max")
        if self.until is not None and self.until <= self.since:
            raise ValueError("until must come after since")
        return self


def _known(criteria: dict[str, Criterion]) -> dict[str, Criterion]:
    for name, criterion in criteria.items():
        if name not in MEASURES:
            raise ValueError(unknown("measure", name, MEASURES))
        if MEASURES[name].takes_links != bool(criterion.links):
            raise ValueError(f"{name} {'takes no' if criterion.links else 'needs'} links")
    return criteria


Criteria = Annotated[dict[str, Criterion], AfterValidator(_known)]


def measured(criteria: Criteria, samples: Samples) -> dict[str, Floats]:
    """Computes the measure of each criterion whose part of the trial has been sampled."""
    figures = {}
    for name, criterion in criteria.items():
        since, until = criterion.since - 1e-6, (criterion.until or math.inf) + 1e-6
        if len(part := [sample for sample in samples if since < sample.time < until]) > 1:
            figures[name] = np.atleast_1d(MEASURES[name].of(part, frozenset(criterion.links)))
    return figures


def unmet(criteria: Criteria, samples: Samples) -> str | None:
    """Describes the first criterion that the samples do not meet, if there is one."""
    figures = measured(criteria, samples)
    for name, criterion in criteria.items():
        if name not in figures:
            return f"{name} was not measured: the trial has too little between since and until"
        for figure in figures[name]:
            found = f"{name} is {figure:.3g} {MEASURES[name].unit}"
            if criterion.min is not None and not figure >= criterion.min:
                return f"{found}, and must be at least {criterion.min:g}"
            if criterion.max is not None and not figure <= criterion.max:
                return f"{found}, and must be at most {criterion.max:g}"
    return None
