"""Runs the checks in turn, and the trials over all cores."""

import math
from collections import defaultdict
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from atlas_eval.check.conduct import HEADINGS, indifference, obedience
from atlas_eval.check.exercise import Attempt, Exercise, exercise_for
from atlas_eval.check.finding import Finding, Verdict
from atlas_eval.check.inspection import INSPECTIONS
from atlas_eval.check.stress import Stress
from atlas_eval.check.sweeps import Requirements, Sweep, Tries, margin, search, sweeps_for
from atlas_eval.runner import spread
from atlas_eval.trial import EvalRequest

COMMANDS, HEADING = "commands", "heading"
CHECKS = (*INSPECTIONS, COMMANDS, *Requirements.model_fields, HEADING)


@dataclass
class Examination:
    exercise: Exercise
    sweeps: dict[str, Sweep]
    findings: dict[str, Finding] = field(default_factory=dict)
    tour: Attempt | None = None
    tries: dict[str, dict[str, Tries]] = field(default_factory=lambda: defaultdict(dict))
    headings: dict[int, Attempt] = field(default_factory=dict)

    @property
    def failed(self) -> list[str]:
        return [name for name, found in self.findings.items() if found.verdict == Verdict.FAIL]

    def figures(self) -> dict[str, Any]:
        checks = {
            name: {"verdict": found.verdict, "summary": found.summary, **found.figures}
            for name, found in self.findings.items()
        }
        paths = {"policy": str(self.exercise.policy.path), "robot": str(self.exercise.robot.path)}
        return paths | {"passed": not self.failed, "checks": checks}


def examine(
    request: EvalRequest,
    chosen: Collection[str],
    required: Requirements,
    seed: int,
    progress: Callable[[str], None],
    *,
    quick: bool,
) -> Examination:
    exercise_for.cache_clear()  # the files may have changed
    exercise = exercise_for(request)
    result = Examination(exercise, sweeps_for(exercise, required))
    found = {
        name: inspect(exercise.policy, exercise.robot)
        for name, inspect in INSPECTIONS.items()
        if name in chosen
    }
    if COMMANDS in chosen:
        progress("trying it undisturbed")
        result.tour = exercise.attempt(Stress(), seed, spells := exercise.tour())
        found[COMMANDS] = obedience(
            exercise.robot, spells, result.tour, steered=exercise.is_steered
        )
    excuse = "does not bear on this policy"
    if result.tour and result.tour.failure:
        excuse = "it fails even undisturbed"
    else:
        _run_trials(result, partial(_run, request, seed, quick), chosen, progress)
    found |= {name: margin(result.sweeps[name], tries) for name, tries in result.tries.items()}
    if result.headings:
        found[HEADING] = indifference(result.headings)
    for name in CHECKS:
        result.findings[name] = found.get(name) or Finding(
            Verdict.SKIP, excuse if name in chosen else "not asked for"
        )
    return result


Job = tuple[Sweep, str] | int  # a search in one direction, or a heading


def _run_trials(
    result: Examination,
    run: Callable[[Job], Any],
    chosen: Collection[str],
    progress: Callable[[str], None],
) -> None:
    sweeps = [sweep for name, sweep in result.sweeps.items() if name in chosen]
    jobs: list[Job] = [(sweep, direction) for sweep in sweeps for direction in sweep.directions]
    if HEADING in chosen and result.exercise.carries:
        jobs += HEADINGS
    for count, (job, outcome) in enumerate(zip(jobs, spread(run, jobs), strict=True), 1):
        if isinstance(job, int):
            result.headings[job], done = outcome, f"{HEADING} {job}°"
        else:
            result.tries[job[0].name][job[1]], done = outcome, f"{job[0].name} {job[1]}"
        progress(f"{count} of {len(jobs)}: {done}".strip())


def _run(request: EvalRequest, seed: int, quick: bool, job: Job) -> Attempt | Tries:
    exercise = exercise_for(request)
    if isinstance(job, int):
        return exercise.attempt(Stress(heading=math.radians(job)), seed, exercise.short())
    return search(exercise, *job, seed, quick=quick)
