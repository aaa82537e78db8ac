"""How far each stress can go before the policy fails, found by bisection."""

import math
from bisect import bisect_left
from dataclasses import dataclass, field

import numpy as np
from pydantic import Field

from atlas_core.files import Record
from atlas_core.robot.plant_figures import plant_figures
from atlas_eval.check.exercise import Attempt, Exercise
from atlas_eval.check.finding import Finding, Verdict
from atlas_eval.check.stress import Stress

PAYLOAD_SHARE = 0.05  # of the robot's mass, which it must carry
PUSH_SPEED = 0.2  # m/s that a push which it must take would give the robot
SIDES = {"forward": 0, "left": 90, "back": 180, "right": 270}  # degrees
DRAWS = {f"draw {n}": n for n in range(1, 5)}  # the tracking trial picks the side itself
DIAGONALS = {"forward and left": 45, "back and right": 225}


class Requirements(Record):
    """What a policy must come through, in the units of `Stress`. `--require` changes them."""

    delay: float = Field(default=10.0, ge=0, le=1000)
    tilt_error: float = Field(default=0.02, ge=0, le=1)
    velocity_error: float = Field(default=0.1, ge=0, le=10)
    friction: float = Field(default=0.5, ge=0.01, le=10)
    payload: float | None = Field(default=None, ge=0, le=1e4)  # by default, a share of the mass
    push: float | None = Field(default=None, ge=0, le=1e4)


@dataclass(frozen=True)
class Sweep:
    name: str  # a field of `Stress`
    unit: str
    required: float
    ladder: tuple[float, ...]  # from mild to harsh
    directions: dict[str, int] = field(default_factory=lambda: {"": 0})

    def harshness(self, level: float) -> float:
        return level if self.ladder[0] < self.ladder[-1] else -level

    def amount(self, level: float) -> str:
        what = self.name.replace("_", " ")
        return f"{level:g} {self.unit} of {what}" if self.unit else f"a {what} of {level:g}"


Tries = dict[float, Attempt]  # by level


def sweeps_for(exercise: Exercise, required: Requirements) -> dict[str, Sweep]:
    """Those that can matter to it."""
    mass, tick = plant_figures(exercise.robot)["mass"], 1000 * exercise.robot.period
    payload = _tidy(PAYLOAD_SHARE * mass, 2) if required.payload is None else required.payload
    push = _tidy(PUSH_SPEED * mass, 2) if required.push is None else required.push
    ticks = tick * math.ceil(2 / tick)  # ms; a delay is a whole number of them
    sides = DRAWS if exercise.tracking else SIDES
    sweeps = [
        Sweep("delay", "ms", required.delay, _ladder(ticks, round(100 / ticks))),
        Sweep("tilt_error", "rad", required.tilt_error, _ladder(0.02, 16), DIAGONALS),
        Sweep("velocity_error", "m/s", required.velocity_error, _ladder(0.1, 16), DIAGONALS),
        Sweep("friction", "", required.friction, _ladder(0.05, 16)[::-1]),
        Sweep("payload", "kg", payload, _ladder(_tidy(mass / 32, 2), 32)),
        Sweep("push", "N·s", push, _ladder(_tidy(mass / 10, 2), 17), sides),
    ]
    useless = () if exercise.policy.needs_estimate else ("velocity_error",)
    return {s.name: s for s in sweeps[: None if exercise.carries else 1] if s.name not in useless}


def search(exercise: Exercise, sweep: Sweep, direction: str, seed: int, *, quick: bool) -> Tries:
    """The required level comes first, so the verdict never rests on the search."""
    tries: Tries = {}

    def fails(level: float) -> bool:
        stress = Stress(**{sweep.name: level}, direction=math.radians(sweep.directions[direction]))
        tries[level] = exercise.attempt(stress, seed, exercise.short())
        return tries[level].failure is not None

    onwards = -1 if fails(sweep.required) else 1
    if not quick:
        rest = [x for x in sweep.ladder if np.sign(sweep.harshness(x - sweep.required)) == onwards]
        bisect_left(rest, True, key=fails)
    return dict(sorted(tries.items(), key=lambda item: sweep.harshness(item[0])))


def margin(sweep: Sweep, by_direction: dict[str, Tries]) -> Finding:
    """That of the worst direction."""
    failures = [
        (sweep.harshness(level), level, direction, attempt.failure)
        for direction, tries in by_direction.items()
        for level, attempt in tries.items()
        if attempt.failure
    ]
    harshness, fails, direction, why = min(failures, default=(math.inf, None, "", ""))
    tried = by_direction[direction] if failures else next(iter(by_direction.values()))
    passed = [level for level in tried if sweep.harshness(level) < harshness]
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
    verdict = Verdict.FAIL if harshness <= sweep.harshness(sweep.required) else Verdict.PASS
    figures = {"unit": sweep.unit, "required": sweep.required, "passes": passes, "fails": fails}
    return Finding(verdict, summary, figures)


def _ladder(step: float, count: int) -> tuple[float, ...]:
    return tuple(_tidy(step * rung) for rung in range(1, count + 1))


def _tidy(value: float, digits: int = 6) -> float:
    return float(f"{value:.{digits}g}")
