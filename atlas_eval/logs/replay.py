"""Feeds a flight log to a policy node, and compares its offers with the logged ones."""

import copy
import heapq
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

import array_api_compat.numpy
import numpy as np

from atlas_core.behavior_clock import BehaviorClock
from atlas_core.errors import AtlasError
from atlas_core.files import Record
from atlas_core.msgs import topics
from atlas_core.msgs.joint_order import arranged
from atlas_core.msgs.topics import VELOCITY_TIMEOUT, Topic
from atlas_core.msgs.types import KD, KP, POSITION, Mode, Offer, Reply
from atlas_core.robot import Robot
from atlas_core.timing import ROUNDING
from atlas_data.flight_log.format import RECORDED, LogEntry
from atlas_data.flight_log.policy_ticks import PolicyTick, policy_ticks
from atlas_data.flight_log.reader import FlightLog, decode
from atlas_policy.graph import Graph
from atlas_policy.library import LoadedBehavior
from atlas_policy.node import LIFETIME, PolicyNode

T = TypeVar("T")

MAX_VIEWS = 16  # tried for one tick
MAX_BRANCHES = 4
RECOVERY = 2.0  # s for a policy's memory of its own output to fade, after a hole in the log
RECOVERED = 10  # offers in a row that agree; a fading difference dips below the tolerance early


@dataclass(frozen=True)
class OfferDifference:
    """The joint whose target differs most between a logged offer and its replay."""

    time: float  # s since the log began
    stamp: float  # s of plant time
    joint: str
    size: float  # rad between the targets; infinite if only one of them is a number


@dataclass
class Comparison:
    """The running tally of how a replay's offers differ from the logged ones."""

    compared: int = 0  # offers
    differing: int = 0
    skipped: int = 0  # since the log lacks what led to them
    first: OfferDifference | None = None
    worst: OfferDifference | None = None
    joints: dict[str, float] = field(default_factory=dict)  # the largest difference of each
    other_gains: set[str] = field(default_factory=set)  # joints whose kp or kd differ
    unshared: set[str] = field(default_factory=set)  # joints that only one of the two drives

    @property
    def agrees(self) -> bool:
        return not (self.differing or self.other_gains or self.unshared)

    def add(self, time: float, logged: Offer, replayed: Offer, tolerance: float) -> None:
        sizes = _sizes(logged, replayed)
        joint = max(sizes, key=sizes.__getitem__)
        difference = OfferDifference(time, logged.stamp, joint, sizes[joint])
        self.compared += 1
        if difference.size > tolerance:
            self.differing += 1
            self.first = self.first or difference
        if self.worst is None or difference.size > self.worst.size:
            self.worst = difference
        self.joints |= {name: max(size, self.joints.get(name, 0)) for name, size in sizes.items()}
        self.unshared |= set(logged.names) ^ set(replayed.names)
        gains = arranged(replayed.setpoint, replayed.names, logged.names)[[KP, KD]]
        changed = np.flatnonzero((np.abs(gains - logged.setpoint[[KP, KD]]) > 0).any(axis=0))
        self.other_gains |= {logged.names[column] for column in changed}


class Branch:
    """A replayed policy node with its bus, under one hypothesis of which messages it had received.

    A log shows when a message was sent, but not whether the node read it before a given step.
    """

    def __init__(self, source: str, behaviors: Sequence[LoadedBehavior], robot: Robot) -> None:
        self.read = {topics.MODE.name}  # the topics that the node listens to
        self.offer: Offer | None = None
        self.commanded_at = -math.inf  # plant time at which it last took a velocity
        self._waiting: dict[str, LogEntry] = {}
        self._taken: dict[str, int] = {}  # when the last message of each topic was sent
        self._records = {loaded.behavior.name: loaded.behavior for loaded in behaviors}
        self._clock = BehaviorClock(Mode.BALANCE, 0.0)  # as the modes imply it
        self._node = PolicyNode(source, behaviors, robot, self)
        # Forks share what never changes, some of which cannot be copied.
        parts = [
            part
            for loaded in behaviors
            for part in (loaded.behavior, *vars(loaded.policy).values())
        ]
        shared = [part for part in parts if isinstance(part, Graph | Record)]
        self._constants = {id(part): part for part in (robot, array_api_compat.numpy, *shared)}

    def publisher(self, topic: Topic[T]) -> Callable[[T], None]:
        return partial(setattr, self, "offer" if topic in topics.OFFERS.values() else "_other")

    def reader(self, topic: Topic[T]) -> Callable[[], Any]:
        self.read.add(topic.name)
        if topic is topics.BEHAVIOR_CLOCK:
            return self._read_clock
        return partial(_take, self._waiting, topic.name)

    def drop(self, reader: Callable[[], object]) -> None:
        """Does nothing: a replay has no subscription to end."""

    def service(self, name: str, handler: Callable[[], Reply], *, urgent: bool = False) -> None:
        """Does nothing: a replayed node gets no requests."""

    def outcomes(self, tick: PolicyTick, state: LogEntry) -> Iterator["Branch"]:
        """Yields a branch for each view of this tick, likeliest first, and consumes this one."""
        options = [self._news(name, views) for name, views in tick.views.items()]
        ranks = itertools.product(*(range(len(option)) for option in options))
        # A view with one unlikely input comes before any with two, so that no input goes untried.
        tried = heapq.nsmallest(MAX_VIEWS, ranks, key=lambda it: (sum(map(bool, it)), sum(it)))
        for ranked in tried:
            branch = self if ranked is tried[-1] else self._fork()
            view = (option[rank] for option, rank in zip(options, ranked, strict=True))
            branch._step([state, *filter(None, view)])
            yield branch

    def _read_clock(self) -> BehaviorClock | None:
        """A log from release 0.1.0 has no clock. Its nodes started theirs as they heard a mode.

        They also started each gait's clock anew.
        """
        mode = _take(self._waiting, topics.MODE.name)
        time = self._node.time - 2 * ROUNDING  # so that this step is the first to follow it
        logged: BehaviorClock | None = _take(self._waiting, topics.BEHAVIOR_CLOCK.name)
        if logged:
            self.read.discard(topics.MODE.name)
        self._node.carries_gait_clock = topics.MODE.name not in self.read
        if logged or not mode:
            return logged
        started = BehaviorClock.start(mode, self._records.get(mode), time)
        self._clock = self._clock.leaving(time) if mode == Mode.SET_DOWN else started
        return self._clock

    def _news(self, name: str, views: list[LogEntry | None]) -> list[LogEntry | None]:
        taken = self._taken.get(name) if name in self.read else math.inf
        fresh = (view if view and view.sent > (taken or 0) else None for view in views)
        return list(dict.fromkeys(fresh))

    def _step(self, entries: list[LogEntry]) -> None:
        self._waiting.update({entry.topic: entry for entry in entries})
        self._taken.update({entry.topic: entry.sent for entry in entries})
        self.offer, self._node.schedule.due = None, -math.inf  # the log says when it acted
        self._node.step()
        if any(entry.topic in topics.VELOCITY_COMMANDS for entry in entries):
            self.commanded_at = self._node.time

    @property
    def keeps_in_step(self) -> bool:
        """Whether the policy keeps its state while not in control, and is not reset each step."""
        return self._node.keeps_in_step

    def _fork(self) -> "Branch":
        constants = self._constants
        return copy.deepcopy(self, {**constants, id(constants): constants})


def replay(
    log: FlightLog, source: str, behaviors: Sequence[LoadedBehavior], robot: Robot, tolerance: float
) -> Comparison:
    """Runs the policies on the inputs that node `source` logged, and compares their offers.

    It is a beam search over the hypotheses of `Branch`, which keeps those that agree with the log.
    """
    branches, comparison = [Branch(source, behaviors, robot)], Comparison()
    # A log may begin while the policy runs, with a memory and a clock that are then unknown.
    unsure_until, last_stamp, streak = math.inf, math.inf, 0
    for tick in policy_ticks(log, source):
        logged = decode(topics.OFFERS[source], tick.offer)
        follows = 0 < logged.stamp - last_stamp < 1.5 * logged.lifetime / LIFETIME
        if tick.lacks_imu or not follows:
            unsure_until, streak = max(unsure_until, tick.time + RECOVERY), 0
        if tick.state is None:
            comparison.skipped += bool(logged.names)
            continue
        last_stamp = logged.stamp
        outcomes = [new for branch in branches for new in branch.outcomes(tick, tick.state)]
        agreeing = [new for new in outcomes if _distance(logged, new.offer) <= tolerance]
        branches = _distinct(agreeing, logged) or [_likeliest(outcomes, logged)]
        streak = streak + 1 if agreeing else 0
        has_past = _in_control(source, tick) or branches[0].keeps_in_step
        remembers = logged.names and (tick.lacks_imu or has_past)
        if streak >= RECOVERED or not remembers:
            unsure_until = -math.inf
        if not logged.names:
            continue
        if (replayed := branches[0].offer) is None or (tick.time < unsure_until and not agreeing):
            comparison.skipped += 1
            continue
        _check_comparable(logged, replayed)
        comparison.add(tick.time, logged, replayed, tolerance)
    if not comparison.compared:
        why = "no policy ran on that node"
        if comparison.skipped:
            why = "it lacks the moment at which the policy took over"
        raise AtlasError(f"{log.path}: nothing to replay for '{source}': {why}")
    return comparison


def _take(waiting: dict[str, LogEntry], name: str) -> Any:
    return decode(RECORDED[name], waiting.pop(name)) if name in waiting else None


def _in_control(source: str, tick: PolicyTick) -> bool:
    grants = tick.views[topics.IN_CONTROL.name]
    return any(not grant or source in decode(topics.IN_CONTROL, grant).split() for grant in grants)


def _sizes(logged: Offer, replayed: Offer) -> dict[str, float]:
    """Returns the difference between the targets (rad) of each joint that both offers drive."""
    ours = dict(zip(replayed.names, replayed.setpoint[POSITION].tolist(), strict=True))
    sizes = {}
    for name, theirs in zip(logged.names, logged.setpoint[POSITION].tolist(), strict=True):
        if name in ours:
            broken = [not math.isfinite(target) for target in (theirs, ours[name])]
            sizes[name] = (
                0.0 if all(broken) else math.inf if any(broken) else abs(theirs - ours[name])
            )
    return sizes


def _distance(logged: Offer, replayed: Offer | None) -> float:
    if replayed is None or replayed.behavior != logged.behavior:
        return math.inf
    return max(_sizes(logged, replayed).values(), default=math.inf if logged.names else 0.0)


def _distinct(agreeing: list[Branch], logged: Offer) -> list[Branch]:
    """A repeated velocity shows when it was heard only when it times out, so those guesses stay."""
    kept: dict[float, Branch] = {}
    for branch in sorted(agreeing, key=lambda branch: _distance(logged, branch.offer)):
        kept.setdefault(max(branch.commanded_at, logged.stamp - 2 * VELOCITY_TIMEOUT), branch)
    return list(kept.values())[:MAX_BRANCHES]


def _likeliest(outcomes: list[Branch], logged: Offer) -> Branch:
    """Another policy agrees with no view, but the offer still tells which mode was heard."""
    fitting = (new for new in outcomes if new.offer and new.offer.behavior == logged.behavior)
    return next(fitting, outcomes[0])


def _check_comparable(logged: Offer, replayed: Offer) -> None:
    if not replayed.names:
        wanted = "a balancing policy" if logged.behavior == Mode.BALANCE else f"'{logged.behavior}'"
        raise AtlasError(f"the log ran {wanted}, which is not loaded: name it with --policy")
    if not set(logged.names) & set(replayed.names):
        raise AtlasError("the policy drives none of the joints that the logged one drove")
    if not math.isclose(logged.lifetime, replayed.lifetime, rel_tol=1e-3):
        raise AtlasError(
            f"the policy runs at {LIFETIME / replayed.lifetime:g} Hz and the logged one did not, "
            "so their outputs cannot be compared"
        )
