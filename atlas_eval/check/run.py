"""Runs the checks of `atlas check` in turn, with the rollouts spread over all cores."""

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from atlas_core.errors import AtlasError, unknown
from atlas_eval.check.result import CheckResult, Verdict
from atlas_eval.check.rollout import Rollout, RolloutRunner, Stress, runner_for
from atlas_eval.check.static_checks import STATIC_CHECKS
from atlas_eval.check.sweeps import Requirements, RolloutsByLevel, Sweep, margin, search, sweeps_for
from atlas_eval.check.tracking_checks import HEADINGS, check_commands, check_headings
from atlas_eval.runner import spread
from atlas_eval.trial import EvalRequest

COMMANDS, HEADING = "commands", "heading"
CHECKS = (*STATIC_CHECKS, COMMANDS, *Requirements.model_fields, HEADING)
COLUMNS = ("check", "verdict", "finding")

Job = tuple[Sweep, str] | int  # a search in one direction, or a heading in degrees


@dataclass
class CheckReport:
    """Every check's result, and the rollouts that the page plots."""

    runner: RolloutRunner
    sweeps: dict[str, Sweep]
    results: dict[str, CheckResult] = field(default_factory=dict)
    nominal: Rollout | None = None  # the undisturbed rollout
    searches: dict[str, dict[str, RolloutsByLevel]] = field(default_factory=dict)
    headings: dict[int, Rollout] = field(default_factory=dict)

    @property
    def failed(self) -> list[str]:
        return [name for name, found in self.results.items() if found.verdict == Verdict.FAIL]

    def rows(self, names: Collection[str] = CHECKS) -> list[tuple[str, str, str]]:
        """Return a table row for each of these checks, under `COLUMNS`."""
        return [(n, r.verdict.upper(), r.summary) for n, r in self.results.items() if n in names]

    def figures(self) -> dict[str, Any]:
        """Return the report as `--json` prints it."""
        checks = {
            name: {"verdict": found.verdict, "summary": found.summary, **found.figures}
            for name, found in self.results.items()
        }
        paths = {"policy": str(self.runner.policy.path), "robot": str(self.runner.robot.path)}
        return paths | {"passed": not self.failed, "checks": checks}


def select_checks(only: Collection[str], skip: Collection[str]) -> set[str]:
    """Return the names of the checks that `--only` and `--skip` leave."""
    for name in {*only, *skip} - set(CHECKS):
        raise AtlasError(unknown("check", name, CHECKS))
    if not (chosen := set(only or CHECKS) - set(skip)):
        raise AtlasError("--skip leaves nothing to check")
    return chosen


def run_checks(
    request: EvalRequest,
    chosen: Collection[str],
    required: Requirements,
    seed: int,
    progress: Callable[[str], None],
    *,
    quick: bool,
) -> CheckReport:
    """Run the `chosen` checks on a policy, and mark the others as skipped.

    With `quick`, each stress is tried only at its required level, so no margin is found.
    """
    runner_for.cache_clear()  # the files may have changed
    runner = runner_for(request)
    report = CheckReport(runner, sweeps_for(runner, required))
    policy, robot = runner.policy, runner.robot
    found = {name: check(policy, robot) for name, check in STATIC_CHECKS.items() if name in chosen}
    if COMMANDS in chosen:
        progress("trying it undisturbed")
        report.nominal = rollout = runner.run(Stress(), seed, segments := runner.full_script())
        found[COMMANDS] = check_commands(robot, segments, rollout, commanded=runner.takes_velocity)

    sweeps = [sweep for name, sweep in report.sweeps.items() if name in chosen]
    jobs: list[Job] = [(sweep, direction) for sweep in sweeps for direction in sweep.directions]
    if HEADING in chosen and runner.balances:
        jobs += HEADINGS
    skip_reason = "does not bear on this policy"
    if report.nominal and report.nominal.failure:
        jobs, skip_reason = [], "it fails even undisturbed"
    outcomes = spread(partial(_run_job, request, seed, quick), jobs)
    for count, (job, outcome) in enumerate(zip(jobs, outcomes, strict=True), 1):
        if isinstance(job, int):
            report.headings[job], done = outcome, f"{HEADING} {job}°"
        else:
            name, direction = job[0].name, job[1]
            report.searches.setdefault(name, {})[direction], done = outcome, f"{name} {direction}"
        progress(f"{count} of {len(jobs)}: {done}".strip())

    found |= {name: margin(report.sweeps[name], each) for name, each in report.searches.items()}
    if report.headings:
        found[HEADING] = check_headings(report.headings)
    for name in CHECKS:
        skipped = CheckResult(Verdict.SKIP, skip_reason if name in chosen else "not asked for")
        report.results[name] = found.get(name, skipped)
    return report


def _run_job(request: EvalRequest, seed: int, quick: bool, job: Job) -> Any:
    """Runs in a worker, and returns a heading's rollout or a search's rollouts."""
    runner = runner_for(request)
    if isinstance(job, int):
        return runner.run(Stress(heading=math.radians(job)), seed, runner.short_script())
    return search(runner, *job, seed, quick=quick)
