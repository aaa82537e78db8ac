"""Robustness margins: bisection finds how far each stress can go before the policy fails."""

import math
from bisect import bisect_left
from dataclasses import dataclass, field

import numpy as np
from pydantic import Field

from atlas_core.files import Record
from atlas_core.robot.plant_figures import plant_figures
from atlas_eval.check.result import CheckResult, Verdict
from atlas_eval.check.rollout import Rollout, RolloutRunner, Stress

PAYLOAD_SHARE = 0.05  # of the robot's mass, which it must carry
PUSH_SPEED = 0.2  # m/s that a push which it must take would give the robot
SIDES = {"forward": 0, "left": 90, "back": 180, "right": 270}  # degrees
DRAWS = {f"draw {n}": n for n in range(1, 5)}  # the tracking trial picks the side itself
DIAGONALS = {"forward and left": 45, "back and right": 225}


class Requirements(Record):
    """The stresses that a policy must survive, in the units of `Stress`. See `--require`."""

    delay: float = Field(default=10.0, ge=0, le=1000)
    tilt_error: float = Field(default=0.02, ge=0, le=1)
    velocity_error: float = Field(default=0.1, ge=0, le=10)
    friction: float = Field(default=0.5, ge=0.01, le=10)
    payload: float | None = Field(default=None, ge=0, le=1e4)  # by default, a share of the mass
    push: float | None = Field(default=None, ge=0, le=1e4)


@dataclass(frozen=True)
class Sweep:
    """The levels and directions at which one kind of stress is tried."""

    name: str  # a field of `Stress`
    unit: str
    required: float
    levels: tuple[float, ...]  # from mild to severe
    directions: dict[str, int] = field(default_factory=lambda: {"": 0})

    def severity(self, level: float) -> float:
        """Return a key that sorts levels from mild to severe. For friction, less is worse."""
        return level if self.levels[0] < self.levels[-1] else -level

    def amount(self, level: float) -> str:
        """Describe a level in words, with its unit."""
        what = self.name.replace("_", " ")
        return f"{level:g} {self.unit} of {what}" if self.unit else f"a {what} of {level:g}"


RolloutsByLevel = dict[float, Rollout]


def sweeps_for(runner: RolloutRunner, required: Requirements) -> dict[str, Sweep]:
    """Return the sweeps that can affect this policy. One that does not balance gets only delay."""
    mass, tick = plant_figures(runner.robot)["mass"], 1000 * runner.robot.period
    payload = _rounded(PAYLOAD_SHARE * mass, 2) if required.payload is None else required.payload
    push = _rounded(PUSH_SPEED * mass, 2) if required.push is None else required.push
    ticks = tick * math.ceil(2 / tick)  # ms; a delay is a whole number of them
    sides = DRAWS if runner.tracking else SIDES
    sweeps = [
        Sweep("delay", "ms", required.delay, _levels(ticks, round(100 / ticks))),
        Sweep("tilt_error", "rad", required.tilt_error, _levels(0.02, 16), DIAGONALS),
        Sweep("velocity_error", "m/s", required.velocity_error, _levels(0.1, 16), DIAGONALS),
        Sweep("friction", "", required.friction, _levels(0.05, 16)[::-1]),
        Sweep("payload", "kg", payload, _levels(_rounded(mass / 32, 2), 32)),
        Sweep("push", "N·s", push, _levels(_rounded(mass / 10, 2), 17), sides),
    ]
    irrelevant = () if runner.policy.needs_estimate else ("velocity_error",)
    return {s.name: s for s in sweeps[: None if runner.balances else 1] if s.name not in irrelevant}


def search(
    runner: RolloutRunner, sweep: Sweep, direction: str, seed: int, *, quick: bool
) -> RolloutsByLevel:
    """Bisect for the mildest level that fails in one direction, and return the rollouts made.

    The required level is tried first, so the verdict never rests on the search.
    """
    by_level: RolloutsByLevel = {}

    def fails(level: float) -> bool:
        stress = Stress(**{sweep.name: level}, direction=math.radians(sweep.directions[direction]))
        by_level[level] = runner.run(stress, seed, runner.short_script())
        return by_level[level].failure is not None

    onwards = -1 if fails(sweep.required) else 1
    if not quick:
        rest = [x for x in sweep.levels if np.sign(sweep.severity(x - sweep.required)) == onwards]
        bisect_left(rest, True, key=fails)
    return dict(sorted(by_level.items(), key=lambda item: sweep.severity(item[0])))


def margin(sweep: Sweep, by_direction: dict[str, RolloutsByLevel]) -> CheckResult:
    """Judge a sweep by its worst direction."""
    failures = [
        (sweep.severity(level), level, direction, rollout.failure)
        for direction, by_level in by_direction.items()
        for level, rollout in by_level.items()
        if rollout.failure
    ]
    severity, fails, direction, why = min(failures, default=(math.inf, None, "", ""))
    tried = by_direction[direction] if failures else next(iter(by_direction.values()))
    passed = [level for level in tried if sweep.severity(level) < severity]
    passes = passed[-1] if passed else None
    fell = fails is not None and tried[fails].fell
    verb, side = "falls" if fell else "fails", f" ({direction})" * bool(direction)
    if fails is None:
        summary = f"comes through {sweep.amount(passed[-1])}, the harshest that was tried"
    elif passes is None:
        summary = f"{verb} at {sweep.amount(fails)}{side}"
    else:
        summary = f"{verb} {'beyond' if sweep.unit else 'below'} {sweep.amount(passes)}{side}"
    summary += f"; needs {sweep.required:g}"
    if why and verb == "fails":
        summary += f" ({why})"
    verdict = Verdict.FAIL if severity <= sweep.severity(sweep.required) else Verdict.PASS
    figures = {"unit": sweep.unit, "required": sweep.required, "passes": passes, "fails": fails}
    return CheckResult(verdict, summary, figures)


def _levels(step: float, count: int) -> tuple[float, ...]:
    return tuple(_rounded(step * k) for k in range(1, count + 1))


def _rounded(value: float, digits: int = 6) -> float:
    return float(f"{value:.{digits}g}")
