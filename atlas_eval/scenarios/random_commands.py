"""`atlas eval random_commands`: no legal command, at any moment, may drop or hurt the robot."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from pydantic import Field, NonNegativeFloat

from atlas_core.files import Record
from atlas_core.msgs.types import Mode
from atlas_eval.random_operator import (
    CommandPlayer,
    OperatorCommand,
    RandomOperator,
    as_text,
    parse_commands,
)
from atlas_eval.trial import TRIAL_PERIOD, EvalRequest, TrialResult
from atlas_sim.ground_truth import MAX_BENT_TILT
from atlas_stack.lockstep import Lockstep, Watcher
from atlas_stack.preflight import preflight
from atlas_stack.stack import Stack

MAX_SELF_CONTACT = 50.0  # N
MAX_LANDING = 4.0  # times the robot's weight, on one link, while it lies down
LONGEST_RUN = 300.0  # s, after which a fresh robot takes over, with a full battery
FIRST_TAIL = 3.0  # s before a failure, whose commands shrinking tries first
SLACK = 2.0  # s by which a failure may come later in a shrunk sequence
FALL, FAULT, SELF_CONTACT, ATHLETIC_FALL = "falls", "faults", "self_contacts", "athletic_falls"
LYING_MODES = (Mode.SETTLE, Mode.PASSIVE)


class RandomCommandsSettings(Record):
    """The `--set` keys of the trial of random commands."""

    minutes: float = Field(default=1.0, gt=0, le=1440)  # simulated, in each trial
    policy: str | None = None  # a behavior to load beside the shipped ones
    shrink: NonNegativeFloat = 3.0  # simulated minutes to spend on a trial's first failure
    replay: str | None = None  # commands to give in place of random ones


class Incident(NamedTuple):
    """What went wrong in a run, and when."""

    kind: str  # the metric that counts it
    description: str
    time: float  # s


class OperatedRun(Lockstep):
    """A lockstep run that is given an operator's commands, until the first incident."""

    def __init__(self, stack: Stack, seed: int = 0) -> None:
        super().__init__(stack, seed)
        self.given: list[OperatorCommand] = []
        self.athletic_starts = 0
        self.athletic_contacts: set[int] = set()  # the starts that led to a self-contact
        self._player, self._began, self._last_mode = CommandPlayer(self), self.time, self.mode
        self._athletic = {name for name, each in stack.behaviors.items() if each.duration}

    @property
    def elapsed(self) -> float:
        return self.time - self._began

    def play(self, commands: Iterable[OperatorCommand]) -> Incident | None:
        """Gives each command at its time. Returns the first incident, if there is one."""
        for command in commands:
            while self.elapsed < command.time - TRIAL_PERIOD / 2:
                self._player.repeat_velocity()
                if incident := self._judged_period():
                    return incident
            self.given.append(command)
            self._player.give(command)
        return None

    def _judged_period(self) -> Incident | None:
        for _ in range(round(TRIAL_PERIOD / self.robot.period)):
            self.step()
            self.athletic_starts += self.mode != self._last_mode and self.mode in self._athletic
            # A fault has changed the mode by now, so the mode of the tick before counts.
            mode, self._last_mode = self._last_mode, self.mode
            if problem := self._problem(mode):
                return Incident(problem[0], f"{problem[1]} in {mode}", self.elapsed)
        return None

    def _problem(self, mode: str | None) -> tuple[str, str] | None:
        truth, is_athletic = self.truth, mode in self._athletic
        for name, cause in self.faults.items():
            fall = ATHLETIC_FALL if is_athletic else FALL
            return fall if name == "fall" else FAULT, f"{name}: {cause}"
        if mode in LYING_MODES:
            link, force = truth.hardest_landing()
            too_hard = force > MAX_LANDING * truth.weight
            return (FALL, f"its {link} landed with {force:.0f} N") if too_hard else None
        if not is_athletic and (fall_in_words := truth.fall(MAX_BENT_TILT)):
            return FALL, fall_in_words
        links, force = truth.hardest_self_contact()
        if force <= MAX_SELF_CONTACT:
            return None
        if is_athletic:  # the run goes on, so that the landing and the hand-over are judged too
            self.athletic_contacts.add(self.athletic_starts)
            return None
        return SELF_CONTACT, f"{links} met with {force:.0f} N"


class RandomCommandsTrial:
    """Counts the falls, faults and self-contacts that a random operator causes."""

    units = dict.fromkeys((FALL, FAULT, SELF_CONTACT), "in a trial")
    units |= dict.fromkeys(("athletic_starts", ATHLETIC_FALL, "athletic_contacts"), "counted apart")

    def __init__(self, request: EvalRequest) -> None:
        self._settings = settings = request.settings(RandomCommandsSettings)
        policies = (settings.policy,) if settings.policy else request.options.policy
        self._stack = preflight(replace(request.options, policy=policies))
        self._replay = parse_commands(settings.replay, self._stack) if settings.replay else None

    def run(self, seed: int, index: int, watch: Watcher | None = None) -> TrialResult:
        counts, failure = Counter(dict.fromkeys(self.units, 0)), None
        for run, incident in self.runs(seed, index, watch):
            counts["athletic_starts"] += run.athletic_starts
            counts["athletic_contacts"] += len(run.athletic_contacts)
            if incident is None:
                continue
            counts[incident.kind] += 1
            if failure is None and incident.kind != ATHLETIC_FALL:
                budget = 0 if self._replay else 60 * self._settings.shrink
                commands, incident = shrink(self._stack, seed, run.given, incident, budget)
                failure = (
                    f"{incident.description}; --seed {seed} --set replay='{as_text(commands)}'"
                )
        return TrialResult(failure, {name: float(count) for name, count in counts.items()})

    def runs(
        self, seed: int, index: int, watch: Watcher | None = None
    ) -> Iterator[tuple[OperatedRun, Incident | None]]:
        """Yields a trial's runs as they end. Each has a fresh robot, whose noise is of `seed`."""
        left, number = 60 * self._settings.minutes, 0
        while left > TRIAL_PERIOD:
            run, rng = OperatedRun(self._stack, seed), np.random.default_rng([seed, index, number])
            run.observe(watch)
            yield run, run.play(self._replay or _random_commands(run, rng, min(left, LONGEST_RUN)))
            left, number = 0 if self._replay else left - run.elapsed, number + 1


def _random_commands(
    run: OperatedRun, rng: np.random.Generator, seconds: float
) -> Iterator[OperatorCommand]:
    operator = RandomOperator(run.stack, run.truth.standing_height or 1.0, rng)
    command, was_limp = operator.first(), False
    while command.time < seconds and command.kind != "end":
        yield command
        is_limp = run.mode == Mode.PASSIVE
        if is_limp and was_limp:  # it refuses to get up
            return
        command, was_limp = operator.after(command.time, is_limp=is_limp), is_limp
    yield OperatorCommand(min(command.time, seconds), "end")


def shrink(
    stack: Stack, seed: int, given: Sequence[OperatorCommand], incident: Incident, budget: float
) -> tuple[list[OperatorCommand], Incident]:
    """Finds a short sequence with an incident of the same kind, within `budget` simulated seconds.

    It tries ever longer tails of the sequence, and then leaves out ever smaller parts of the rest,
    as delta debugging does. The first command, which takes the robot off its support, always stays.
    """
    first, *rest = given

    def ended(commands: list[OperatorCommand], time: float) -> list[OperatorCommand]:
        return [first, *commands, OperatorCommand(round(time + SLACK, 2), "end")]

    def fails(commands: list[OperatorCommand], earlier: float = 0.0) -> bool:
        nonlocal budget, rest, incident
        if (time := incident.time - earlier) + SLACK > budget:
            return False
        moved = [each._replace(time=round(max(each.time - earlier, 1), 2)) for each in commands]
        run = OperatedRun(stack, seed)
        again = run.play(ended(moved if earlier else commands, time))
        budget -= run.elapsed
        if again is None or again.kind != incident.kind:
            return False
        rest, incident = run.given[1:], again
        return True

    tail = FIRST_TAIL
    while (cut := incident.time - tail) > FIRST_TAIL:
        if fails(
            _standing_orders(rest, cut) + [c for c in rest if c.time >= cut], cut - FIRST_TAIL
        ):
            break
        tail *= 3
    size = len(rest)
    while size := size // 2 + (size == 3):
        for end in range(len(rest), 0, -size):
            fails(rest[: max(end - size, 0)] + rest[end:])
    return ended(rest, incident.time), incident


def _standing_orders(commands: Sequence[OperatorCommand], time: float) -> list[OperatorCommand]:
    """Returns what may still act at `time`: the last start, and then each joint's last target."""
    before = [command for command in commands if command.time < time]
    starts = [command for command in before if command.kind == "start"][-1:]
    last = {name: c for c in before if c.kind in ("joints", "height") for name in c.names or [""]}
    return [c._replace(time=0.0) for c in starts + sorted(set(last.values()))]
